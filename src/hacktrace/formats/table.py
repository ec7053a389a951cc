"""The one reader of tables, whatever they were saved as, and errors that point at a cell."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.formats.columns import Column, count_known, find_columns
from hacktrace.formats.delimited import read_delimited
from hacktrace.formats.grid import Grid, HeaderScore
from hacktrace.formats.options import PLAIN, Dialect
from hacktrace.formats.records import read_records
from hacktrace.formats.text import INVISIBLE, decode, read_bytes

MAX_ROWS = 50_000_000
ROW = "row"
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
_REMARK = r"^(#|//|```)"
_TOTAL = r"(?i)^(grand |sub)?(totals?|sum|summe|gesamt)\b"


@dataclass(frozen=True, eq=False)
class Table:
    """The wanted columns of a file, under their keys. Cells are text unless the file types them."""

    path: Path
    dialect: Dialect
    frame: pl.DataFrame
    """Also has `row`, the number that a spreadsheet or an editor shows."""
    headers: Mapping[str, str]
    """What the file calls each column that it has."""
    separator: str | None = None
    sheet: str | None = None
    notices: tuple[str, ...] = ()

    def __contains__(self, key: str) -> bool:
        return key in self.headers

    @property
    def rows(self) -> pl.Series:
        return self.frame[ROW]

    def text(self, key: str) -> pl.Series:
        """A column without stray spaces. Blank cells are null, as is all of an absent column."""
        if key not in self:
            return pl.repeat(None, self.frame.height, dtype=pl.String, eager=True).alias(key)
        return tidy(self.frame[key])

    def filter(self, keep: pl.Series) -> "Table":
        return replace(self, frame=self.frame.filter(keep))

    def noting(self, notice: str) -> "Table":
        return replace(self, notices=(*self.notices, f"{self.path.name}: {notice}"))

    def error(self, key: str, at: int, cause: str) -> InputError:
        """About the cell in row `at` of the frame. `cause` goes on from its value: "is not…"."""
        value = self.frame[key].slice(at, 1).cast(pl.String).item()
        shown = repr(value[:120]) if value and value.strip(INVISIBLE) else "an empty cell"
        if self.rows[at] == 0:
            return InputError(f"{self.headers[key]}: {shown} {cause}.")
        sheet = f", sheet {self.sheet!r}" if self.sheet else ""
        return InputError(
            f"{self.path}{sheet}, row {self.rows[at]}, column {self.headers[key]!r}: "
            f"{shown} {cause}."
        )

    def refuse(self, key: str, bad: pl.Series, cause: str) -> None:
        """Raise for the first cell where `bad` is true, if there is one."""
        if bad.any():
            found = bad.arg_true()
            others = f". Rows like it: {len(found) - 1:,} more" if len(found) > 1 else ""
            raise self.error(key, found[0], cause + others)


def tidy(cells: pl.Series) -> pl.Series:
    stripped = cells.cast(pl.String).str.strip_chars(INVISIBLE)
    return stripped.replace("", None) if (stripped == "").any() else stripped


def read_table(path: Path, columns: Sequence[Column], dialect: Dialect = PLAIN) -> Table:
    """Read CSV, TSV, Excel, Parquet or JSON, gzipped or not. The content tells which it is."""
    return parse_table(path, read_bytes(path), columns, dialect)


def parse_table(path: Path, content: bytes, columns: Sequence[Column], dialect: Dialect) -> Table:
    """The same for content that is already in memory. `path` names it in messages."""
    return pick_columns(path, read_grid(path, content, columns, dialect), columns, dialect)


def option_table(option: str, value: str, dialect: Dialect = PLAIN) -> Table:
    """A value typed after an option, as a table with one column, `value`, to read like any cell."""
    frame = pl.DataFrame({ROW: [0], "value": [value]})
    return Table(Path(option), dialect, frame, {"value": option})


def read_grid(path: Path, content: bytes, columns: Sequence[Column], dialect: Dialect) -> Grid:
    """Every cell under the row that looks most like a header for these columns."""
    return _parse(path, content, lambda row: count_known(row, columns, dialect.columns), dialect)


def pick_columns(path: Path, grid: Grid, columns: Sequence[Column], dialect: Dialect) -> Table:
    """Keep the wanted columns, and the rows that hold data."""
    positions = find_columns(path, grid.header, columns, dialect.columns)
    picked = [grid.cells.to_series(at).alias(key) for key, at in positions.items()]
    for cells in picked:
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
            header = grid.header[positions[cells.name]]
            raise InputError(
                f"{path}, column {header!r}: it holds {cells.dtype}, not plain values."
            )
    frame = pl.DataFrame(picked).with_row_index(ROW, grid.first_row)
    headers = {key: grid.header[at] for key, at in positions.items()}
    table = Table(path, dialect, frame, headers, grid.separator, grid.sheet)
    return _without_filler(table, grid, [column.key for column in columns if column.required])


def is_text(content: bytes) -> bool:
    """Lines of text, and not a workbook, Parquet or JSON."""
    return not content.startswith((_PARQUET, *_WORKBOOKS)) and not _JSON.match(content)


def _parse(path: Path, content: bytes, score: HeaderScore, dialect: Dialect) -> Grid:
    if content.startswith(_PARQUET):
        return _read_parquet(path, content)
    if content.startswith(_WORKBOOKS):
        from hacktrace.formats.workbook import read_workbook

        return read_workbook(path, content, score, dialect.sheet)
    # ASCII is UTF-8 already, and two copies of a large file are worth saving.
    if dialect.encoding != PLAIN.encoding or not content.isascii():
        content = decode(path, content, dialect.encoding).encode()
    if _JSON.match(content):
        return read_records(path, content)
    return read_delimited(path, content, score)


def _read_parquet(path: Path, content: bytes) -> Grid:
    try:
        scan = pl.scan_parquet(content)
        if scan.select(pl.len()).collect().item() > MAX_ROWS:
            raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")
        cells = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is a damaged or incomplete Parquet file ({cause}).") from error
    return Grid(cells.columns, cells, 1)


def _without_filler(table: Table, grid: Grid, required: Sequence[str]) -> Table:
    """Drop empty rows, comments, and a last row of totals. Only rows with gaps can be those."""
    keys = [key for key in required if key in table] or list(table.headers)
    gaps = [pl.col(key).is_null() for key in keys]
    if len(keys) == 1:
        gaps = [pl.lit(True)]
    suspects = table.frame.select(pl.arg_where(pl.any_horizontal(gaps) & pl.col(ROW).is_not_null()))
    if suspects.is_empty():
        return table
    places = suspects.to_series()
    texts = [tidy(cells) for cells in grid.cells[places] if cells.dtype == pl.String]
    others = [tidy(cells) for cells in table.frame[places].drop(ROW)]
    first = pl.select(pl.coalesce(*texts, *others)).to_series()
    filler = places.filter(first.str.contains(_REMARK).fill_null(True))
    table = table.filter(~(table.rows - grid.first_row).is_in(filler.implode()))
    totals = places.filter(first.str.contains(_TOTAL)) + grid.first_row
    if len(keys) > 1 and table.frame.height and table.rows[-1] in totals:
        table = table.noting(f"row {table.rows[-1]} holds totals, so it was left out.")
        return replace(table, frame=table.frame[:-1])
    return table
