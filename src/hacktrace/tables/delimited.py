"""CSV and its relatives: any usual separator, perhaps with a title above the header."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.tables.grid import HEAD_ROWS, Grid, HeaderScore, check_shape, text_cells, text_schema
from hacktrace.tables.text import INVISIBLE

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 2**16
_SURELY_A_HEADER = 4
"""Known names in a first line, which spare the search."""
_LINE = re.compile(rb'(?:(?<![^,;\t|\n])"[^"]{0,200}"|[^\r\n])*(?:\r\n|\r|\n|$)')
"""A short quoted cell may hold a line break, as a wrapped header does."""


def read_delimited(path: Path, content: bytes, score: HeaderScore) -> Grid:
    """`content` is UTF-8. The header is the first line with the most known names."""
    lines = [found[0] for found in islice(_LINE.finditer(content[:_HEAD_BYTES]), HEAD_ROWS)]
    header, at, separator = _find_header(path, lines, score)
    line_end = b"\n" if lines[at].endswith(b"\n") else b"\r"
    check_shape(path, content.count(line_end), len(header), len(content))
    cells = _read_regular(content, lines[: at + 1], separator, len(header))
    if cells is None:
        body = content[sum(map(len, lines[: at + 1])) :].decode()
        cells = _read_irregular(path, body, separator, len(header), at + 2)
    return Grid(header, cells, at + 2, separator)


def _find_header(path: Path, lines: list[bytes], score: HeaderScore) -> tuple[list[str], int, str]:
    """Its cells, its line and its separator."""
    for tried in (lines[:1], lines):
        candidates = [
            (score(cells), -at, len(cells), cells, separator)
            for at, line in enumerate(tried)
            for separator in _SEPARATORS
            if separator == "," or separator.encode() in line
            if any(cells := _split(line.decode(errors="ignore"), separator))
        ]
        best = max(candidates, key=lambda candidate: candidate[:3], default=None)
        if best and (best[0] >= _SURELY_A_HEADER or tried is lines):
            return best[3], -best[1], best[4]
    raise InputError(f"{path} is empty, or its first {HEAD_ROWS} lines are.")


def _split(line: str, separator: str) -> list[str]:
    unwrapped = " ".join(line.splitlines())
    cells = next(csv.reader([unwrapped], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip(INVISIBLE) for cell in cells]


def _read_regular(
    content: bytes, above: list[bytes], separator: str, width: int
) -> pl.DataFrame | None:
    """The cells, read at speed, if the file keeps strictly to the CSV standard."""
    if not all(line.endswith(b"\n") for line in above):
        return None
    try:
        cells = pl.read_csv(
            content,
            has_header=False,
            skip_lines=b"".join(above).count(b"\n"),
            separator=separator,
            schema=text_schema(width + 1),
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        return None
    beyond = cells.drop_in_place(str(width))
    spaced_quotes = b'"' in content and any(c.str.contains('^ +"').any() for c in cells)
    return None if beyond.count() or spaced_quotes else cells


def _read_irregular(path: Path, body: str, separator: str, width: int, first: int) -> pl.DataFrame:
    """Takes stray quotes and old line ends as a spreadsheet does, and can say where a fault is."""
    lines = io.StringIO(body, newline="")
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
        raise InputError(
            f"{path}, row {first + len(rows)}: a double quote is misplaced or never closed "
            f"({error})."
        ) from error
    return text_cells(rows, width)
