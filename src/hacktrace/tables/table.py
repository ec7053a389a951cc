"""The one reader of tables, whatever they were saved as, and errors that point at a cell."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.tables.columns import Column, count_known, find_columns
from hacktrace.tables.delimited import read_delimited
from hacktrace.tables.grid import Grid, check_shape, repeated
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.tables.records import read_records
from hacktrace.tables.text import INVISIBLE, check_expansion, decode, read_bytes
lazy from hacktrace.tables.workbook import read_workbook

ROW = "row"
_PARQUET = b"PAR1"
_PARQUET_RATIO = 10
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(?:\s*(?:#|//|```).*\n){0,20}\s*(\{\s*["}]|\[\s*[\[{\]])')
# Neither a row number such as #12 nor an error such as #N/A starts a comment.
_REMARK = r"^(#([^\dA-Z]|[A-Z][a-z]|$)|//|```)"
_TOTAL = r"(?i)^(grand |sub)?(totals?|sum|summe|gesamt)\s*(:|\(.*\))?$"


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
    notices: tuple[Notice, ...] = ()
    positions: Mapping[str, int] = field(default_factory=dict)
    """Where in the file each of these columns is."""
    remarks: Mapping[str, str] = field(default_factory=dict)
    """How a column's cells were taken, for the user to check."""
    left_out: tuple[tuple[Notice, pl.DataFrame], ...] = ()

    def __contains__(self, key: str) -> bool:
        return key in self.headers

    @property
    def rows(self) -> pl.Series:
        return self.frame[ROW]

    def text(self, key: str) -> pl.Series:
        """A column without stray spaces. Blank cells are null, as is all of an absent column."""
        if key not in self:
            return repeated(None, self.frame.height, pl.String).alias(key)
        return tidy(self.frame[key])

    def filter(self, keep: pl.Series) -> Table:
        return replace(self, frame=self.frame.filter(keep))

    def with_cells(self, **columns: pl.Series) -> Table:
        """Columns changed or added. An added one has its key for a header."""
        headers = {key: key for key in columns} | dict(self.headers)
        return replace(self, frame=self.frame.with_columns(**columns), headers=headers)

    def noting(self, code: str, **fields: object) -> Table:
        return replace(self, notices=(*self.notices, Notice(code, file=self.path.name, **fields)))

    def without(self, drop: pl.Series, code: str, **fields: object) -> Table:
        """Leave rows out, with a notice that counts them."""
        if not drop.any():
            return self
        table = self.filter(~drop).noting(code, count=drop.sum(), **fields)
        left_out = (*self.left_out, (table.notices[-1], self.frame.filter(drop)))
        return replace(table, left_out=left_out)

    def remarking(self, key: str, remark: str) -> Table:
        return replace(self, remarks={**self.remarks, key: remark})

    def renamed(self, old: str, new: str) -> Table:
        """The same column under another key."""
        return replace(
            self,
            frame=self.frame.rename({old: new}),
            headers={new if key == old else key: name for key, name in self.headers.items()},
            positions={new if key == old else key: at for key, at in self.positions.items()},
        )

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

    def require(self, key: str, values: pl.Series, cause: str) -> None:
        """Raise for the first cell whose value is null, if there is one."""
        if values.has_nulls():
            self.refuse(key, values.is_null(), cause)


def tidy(cells: pl.Series) -> pl.Series:
    stripped = cells.cast(pl.String).str.strip_chars(INVISIBLE)
    return stripped.replace("", None) if (stripped == "").any() else stripped


def read_table(path: Path, columns: Sequence[Column], dialect: Dialect = PLAIN) -> Table:
    """Read CSV, TSV, Excel, Parquet or JSON, gzipped or not. The content tells which it is."""
    return parse_table(path, read_bytes(path), columns, dialect)


def parse_table(path: Path, content: bytes, columns: Sequence[Column], dialect: Dialect) -> Table:
    """The same for content that is already in memory. `path` names it in messages."""
    return pick_columns(path, read_grid(path, content, columns, dialect), columns, dialect)


def setting_table(setting: str, value: str, dialect: Dialect = PLAIN) -> Table:
    """The value of a setting, as a table with one column, `value`, to read like any cell."""
    frame = pl.DataFrame({ROW: [0], "value": [value]})
    return Table(Path(setting), dialect, frame, {"value": setting})


def read_grid(path: Path, content: bytes, columns: Sequence[Column], dialect: Dialect) -> Grid:
    """Every cell under the row that looks most like a header for these columns."""
    score = partial(count_known, columns=columns, chosen=dialect.columns)
    if content.startswith(_PARQUET):
        return _read_parquet(path, content)
    if content.startswith(_WORKBOOKS):
        return read_workbook(path, content, score, dialect.sheet)
    # ASCII is UTF-8 already, and two copies of a large file are worth saving.
    if dialect.encoding != PLAIN.encoding or not content.isascii():
        content = decode(path, content, dialect.encoding).encode()
    if _JSON.match(content):
        return read_records(path, content)
    return read_delimited(path, content, score)


def pick_columns(path: Path, grid: Grid, columns: Sequence[Column], dialect: Dialect) -> Table:
    """Keep the wanted columns, and the rows that hold data."""
    positions = find_columns(path, grid.header, columns, dialect.columns)
    picked = [grid.cells.to_series(at).alias(key) for key, at in positions.items()]
    for cells in picked:
        if not _is_plain(cells):
            header = grid.header[positions[cells.name]]
            raise InputError(f"{path}, column {header!r} holds {cells.dtype}, not plain values.")
    frame = pl.DataFrame(picked).with_row_index(ROW, grid.first_row)
    headers = {key: grid.header[at] for key, at in positions.items()}
    table = Table(path, dialect, frame, headers, grid.separator, grid.sheet, positions=positions)
    return _without_filler(table, grid, [column.key for column in columns if column.required])


def is_text(content: bytes) -> bool:
    """Lines of text, and not a workbook, Parquet or JSON."""
    return not content.startswith((_PARQUET, *_WORKBOOKS)) and not _JSON.match(content)


def _read_parquet(path: Path, content: bytes) -> Grid:
    try:
        scan = pl.scan_parquet(content)
        rows = scan.select(pl.len()).collect().item()
        check_shape(path, rows, len(scan.collect_schema()), _PARQUET_RATIO * len(content))
        cells = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is a damaged or incomplete Parquet file ({cause}).") from error
    check_expansion(path, len(content), int(cells.estimated_size()))
    return Grid(cells.columns, cells, 1)


def _is_plain(cells: pl.Series) -> bool:
    return not cells.dtype.is_nested() and cells.dtype not in (pl.Binary, pl.Duration)


def _without_filler(table: Table, grid: Grid, required: Sequence[str]) -> Table:
    """Drop empty rows, comments, the headers of joined files, and a last row of totals."""
    keys = [key for key in required if key in table] or list(table.headers)
    texts = [key for key in keys if table.frame[key].dtype == pl.String]
    if texts and (table.frame[texts[0]] == table.headers[texts[0]]).any():
        is_header = pl.all_horizontal(pl.col(key).eq_missing(table.headers[key]) for key in texts)
        table = replace(table, frame=table.frame.filter(~is_header))
    gaps = [table.frame[key] == "" for key in texts]
    gaps += [table.frame[key].is_null() for key in keys if table.frame[key].has_nulls()]
    # Filler leaves a gap in a table of transfers, but need not in a narrower one.
    if len(keys) > 2 and not any(gap.any() for gap in gaps):
        return table
    suspects = table.rows.filter(reduce(or_, gaps)) if len(keys) > 2 else table.rows
    places = suspects - grid.first_row
    cells = [column for column in grid.cells[places] if _is_plain(column)]
    first = tidy(cells[0])
    for column in cells[1:]:
        first = first.fill_null(tidy(column)) if first.has_nulls() else first
    filler = places.filter(first.str.contains(_REMARK).fill_null(True)) + grid.first_row
    totals = places.filter(first.str.contains(_TOTAL)) + grid.first_row
    table = table.filter(~table.rows.is_in(filler.implode()))
    if len(keys) > 1 and table.frame.height and table.rows[-1] in totals:
        table = table.noting("totals_left_out", row=table.rows[-1])
        return replace(table, frame=table.frame[:-1])
    return table
