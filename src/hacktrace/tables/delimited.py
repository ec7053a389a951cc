"""CSV and its relatives: any usual separator, perhaps with a title above the header."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.tables.grid import HEAD_ROWS, EmptyFile, Grid, HeaderScore, check_shape
from hacktrace.tables.text import INVISIBLE

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 2**16
_SURELY_A_HEADER = 4
"""Known names in a first line, which spare the search."""
_LINE = re.compile(rb'(?:(?<![^,;\t|\n])"[^"]{0,200}"|[^\r\n])*(?:\r\n|\r|\n|$)')
"""A short quoted cell may hold a line break, as a wrapped header does."""


def read_delimited(path: Path, content: bytes, score: HeaderScore) -> Grid:
    """`content` is UTF-8. The header is the first line with the most known names."""
    header, row, separator, head = _find_header(path, content[:_HEAD_BYTES], score)
    line_end = b"\r" if head.endswith(b"\r") else b"\n"
    check_shape(path, content.count(line_end), len(header), len(content))
    cells = _read_standard(content, head, separator, len(header))
    if cells is None:
        cells = _read_lenient(path, content[len(head) :], separator, len(header), row + 1)
    return Grid(header, cells, row + 1, separator)


def _find_header(path: Path, start: bytes, score: HeaderScore) -> tuple[list[str], int, str, bytes]:
    """Its cells, its row, its separator, and the content up to its end."""
    candidates = []
    for row, line in enumerate(islice(_LINE.finditer(start), HEAD_ROWS), 1):
        for separator in _SEPARATORS:
            used = separator == "," or separator.encode() in line[0]
            if used and any(cells := _split(line[0].decode(errors="ignore"), separator)):
                rank = (score(cells), -row, len(cells))
                candidates.append((rank, (cells, row, separator, start[: line.end()])))
        if row == 1 and any(rank[0] >= _SURELY_A_HEADER for rank, _ in candidates):
            break
    if not candidates:
        error = InputError if start.strip() or len(start) == _HEAD_BYTES else EmptyFile
        raise error(f"{path} is empty, or its first {HEAD_ROWS} lines are.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _split(line: str, separator: str) -> list[str]:
    unwrapped = " ".join(line.splitlines())
    cells = next(csv.reader([unwrapped], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip(INVISIBLE) for cell in cells]


def _read_standard(content: bytes, head: bytes, separator: str, width: int) -> pl.DataFrame | None:
    """The cells, if the file keeps to the CSV standard. polars reads nothing else."""
    if re.search(b"\r(?!\n)", head) or not head.endswith(b"\n"):
        return None
    try:
        cells = pl.read_csv(
            content,
            has_header=False,
            skip_lines=head.count(b"\n"),
            separator=separator,
            schema=_schema(width + 1),
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        return None
    beyond = cells.drop_in_place(str(width))
    spaced_quotes = b'"' in content and any(c.str.contains('^ +"').any() for c in cells)
    return None if beyond.count() or spaced_quotes else cells


def _read_lenient(path: Path, body: bytes, separator: str, width: int, first: int) -> pl.DataFrame:
    """Takes stray quotes and old line ends as a spreadsheet does, and can say where a fault is."""
    lines = io.StringIO(body.decode(), newline="")
    rows: list[list[str | None]] = []
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            if any(map(str.strip, cells[width:])) and not cells[0].startswith("#"):
                raise InputError(
                    f"{path}, row {first + len(rows)}: it has {len(cells)} cells and the header "
                    f"has {width}; the first too many is {cells[width][:80]!r}. A value that "
                    f"holds {separator!r} must be in double quotes."
                )
            rows.append([cell or None for cell in cells[:width]] + [None] * (width - len(cells)))
    except csv.Error as error:
        cause = f"a double quote is misplaced or never closed ({error})"
        raise InputError(f"{path}, row {first + len(rows)}: {cause}.") from error
    return pl.DataFrame(rows, _schema(width), orient="row")


def _schema(width: int) -> dict[str, type[pl.String]]:
    return {str(at): pl.String for at in range(width)}
