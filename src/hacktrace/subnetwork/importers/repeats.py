"""Rows of one file that repeat: equal transfers, or one transfer listed under both its parties."""

import polars as pl

from hacktrace.subnetwork.importers.judging import could_matter, is_ignored
from hacktrace.subnetwork.importers.layouts import FileLayout
from hacktrace.subnetwork.importers.statements.layouts import PAYS, RECEIVES
from hacktrace.subnetwork.importers.statements.reading import StatementGrid
from hacktrace.tables.columns import Column
from hacktrace.tables.grid import Grid
from hacktrace.tables.names import node_names
from hacktrace.tables.table import ROW, Table, tidy


def without_relistings(
    table: Table, rows: pl.DataFrame, grid: Grid, layout: FileLayout
) -> tuple[Table, pl.DataFrame]:
    """Joined histories hold a transfer twice if it is between two of their addresses."""
    # Hashes are much quicker to compare than rows, and rule out nearly all of them.
    sketch = rows["time"].cast(pl.Int64).hash() ^ rows["receiver"].hash()
    suspect = sketch.is_duplicated()
    alike = rows.with_columns(table.rows).filter(suspect)
    alike = alike.filter(pl.struct(rows.columns).is_duplicated())
    if alike.is_empty():
        return table, rows
    # The two sides of a payment in statements are matched later, with their balances.
    if not isinstance(grid, StatementGrid):
        again = alike[ROW].filter(_listed_before(alike, table, grid, layout)).implode()
        drop, alike = table.rows.is_in(again), alike.filter(~pl.col(ROW).is_in(again))
        table, rows = table.without(drop, "listed_twice"), rows.filter(~drop)
    if repeats := alike.height - alike.drop(ROW).n_unique():
        table = table.noting("repeated_rows", count=repeats)
    return table, rows


def _listed_before(alike: pl.DataFrame, table: Table, grid: Grid, layout: FileLayout) -> pl.Series:
    """A transfer counts as often as under the party that lists it most."""
    places, transfer = alike[ROW] - grid.first_row, alike.drop(ROW).columns
    marks = [Column("", (name,)).fits(grid.header) for name in layout.whole_transactions]
    whole = alike["txid"].is_not_null() & bool(marks and all(marks))
    for at, *_ in filter(None, marks):
        whole &= tidy(grid.cells.to_series(at)[places]).is_not_null()
    sides = [pl.repeat(None, alike.height, dtype=pl.Int32, eager=True)] + [
        _side(alike, cells[places])
        for at, cells in enumerate(grid.cells)
        if at not in table.positions.values() and could_matter(cells)
        if not is_ignored(grid.header[at], table.dialect)
    ]
    nth = (
        pl.when("whole").then(0).otherwise(pl.int_range(pl.len()).over(*transfer, "whole", "side"))
    )
    seen = ~pl.struct(
        *transfer, "whole", pl.col("side").is_null(), nth.alias("nth")
    ).is_first_distinct()
    found = (
        alike.with_columns(whole=whole, side=side).select(seen).to_series()
        for at, side in enumerate(sides)
        if not at or side.drop_nulls().n_unique() > 1
    )
    return max(found, key=pl.Series.sum)


def _side(alike: pl.DataFrame, cells: pl.Series) -> pl.Series:
    """Under which party a column lists each row, by its name or by a word such as OUT."""
    name = pl.lit(node_names(cells))
    sends = (name == pl.col("sender")) | name.str.contains(f"(?i)^({PAYS})$")
    receives = (name == pl.col("receiver")) | name.str.contains(f"(?i)^({RECEIVES})$")
    return alike.select(pl.when(sends).then(0).when(receives).then(1)).to_series()
