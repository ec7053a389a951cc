"""A table that the page lets the reader sort and filter."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from hacktrace.money.columns import as_decimal
from hacktrace.money.unit import Unit

Kind = Literal["text", "code", "place", "number", "share", "time", "hidden"]
"""`code` is shown whole with a button to copy it. So is `place`, which also leads to the graph."""

MAX_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class PageColumn:
    title: str
    kind: Kind
    values: pl.Expr | str
    below: str | None = None
    """If given, it is shown as a further line of the column before it, after these words."""


@dataclass(frozen=True, eq=False)
class PageTable:
    title: str
    note: str
    rows: pl.DataFrame
    """Those that matter most come first, since a page holds only so many."""
    columns: tuple[PageColumn, ...]
    path_by: str = ""
    """The title of the column that the graph finds a row by, if not its `place`."""

    def cells(self, limit: int) -> list[tuple[PageColumn, pl.Series]]:
        """The first rows of each column that has anything in it."""
        values = self.rows.head(limit).select(
            (pl.col(c.values) if isinstance(c.values, str) else c.values).alias(str(position))
            for position, c in enumerate(self.columns)
        )
        pairs = zip(self.columns, values, strict=True)
        return [(column, cells) for column, cells in pairs if cells.null_count() < len(cells)]


def amount_column(title: str, values: str, unit: Unit, below: str | None = None) -> PageColumn:
    title += f", {unit.name}" if unit.name and below is None else ""
    return PageColumn(title, "number", as_decimal(pl.col(values), unit), below)


def outpoint() -> pl.Expr:
    """Or the id of a transfer."""
    return pl.coalesce(pl.format("{}:{}", "txid", "vout"), "txid")
