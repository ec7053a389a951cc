"""What every kind of file becomes before its columns mean anything."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError

HEAD_ROWS = 50
"""A header is looked for in this many rows."""
MAX_COLUMNS = 2_000
MAX_ROWS = 50_000_000
_CELLS_OF_ANY_FILE = 10_000_000

HeaderScore = Callable[[Sequence[str]], int]


class EmptyFile(InputError):
    """It has neither a header nor rows."""


@dataclass(frozen=True, eq=False)
class Grid:
    header: Sequence[str]
    cells: pl.DataFrame
    """One column for each header, in order."""
    first_row: int
    """The number that a spreadsheet would show beside the first row of cells."""
    separator: str | None = None
    sheet: str | None = None


def check_shape(path: Path, rows: int, columns: int, size: int) -> None:
    """Before any memory is taken: empty or equal cells cost a file of `size` bytes nothing."""
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise InputError(f"{path} has more than the limit of {limit:,} {what}.")
    if rows * columns > max(_CELLS_OF_ANY_FILE, size):
        raise InputError(
            f"{path} spans {rows:,} rows by {columns:,} columns, nearly all of them empty or "
            "alike, which is past the limit. Delete stray cells far from the table."
        )


def float_text(numbers: pl.Series) -> pl.Series:
    """Fifteen digits, as a spreadsheet shows them. Any further digits of a float are noise."""
    text = numbers.cast(pl.String)
    long = (text.str.len_bytes() > 16).arg_true()
    return text.scatter(long, [f"{number:.15g}" for number in numbers[long]]) if len(long) else text


def repeated(value: object, count: int, dtype: pl.DataType | type[pl.DataType]) -> pl.Series:
    """What `pl.repeat` gives, without the cost of a query."""
    return pl.Series([value], dtype=dtype).new_from_index(0, count)
