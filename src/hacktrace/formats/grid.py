"""What every kind of file becomes before its columns mean anything."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

HEAD_ROWS = 50
"""A header is looked for in this many rows."""
MAX_COLUMNS = 2_000

HeaderScore = Callable[[Sequence[str]], int]


@dataclass(frozen=True, eq=False)
class Grid:
    header: Sequence[str]
    cells: pl.DataFrame
    """One column for each header, in order."""
    first_row: int
    """The number that a spreadsheet would show beside the first row of cells."""
    separator: str | None = None
    sheet: str | None = None


def text_cells(rows: Sequence[Sequence[str | None]], width: int) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=text_schema(width), orient="row")


def text_schema(width: int) -> pl.Schema:
    return pl.Schema({str(at): pl.String() for at in range(width)})
