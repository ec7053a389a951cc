"""Whether a table is one account's statement, and in which layout."""

import polars as pl

from hacktrace.subnetwork.importers.layouts import USUAL, recognise
from hacktrace.subnetwork.importers.statements import layouts as known
from hacktrace.subnetwork.importers.statements.layouts import COLUMNS
from hacktrace.tables.columns import Column, squeeze
from hacktrace.tables.grid import Grid
from hacktrace.tables.options import Dialect
from hacktrace.tables.table import tidy


def layout_of(grid: Grid, dialect: Dialect) -> known.StatementLayout | None:
    """None for a table that is no statement."""
    layout = known.statement_layout(grid.header)
    if layout is not known.ANY_STATEMENT:
        return layout
    return _one_sided(grid, dialect) or (layout if _is_statement(grid, dialect) else None)


def _one_sided(grid: Grid, dialect: Dialect) -> known.StatementLayout | None:
    """Columns for both parties, of which no row fills more than one."""
    if dialect.columns.keys() & {"sender", "receiver", "counterparty"}:
        return None
    # Beside a payer's name, the payee's is better than an account number.
    found = [
        Column("", (f"{name}name", *usual_column(key).names)).fits(grid.header)
        for key, name in (("sender", "payer"), ("receiver", "payee"))
    ]
    if any(len(each) != 1 or grid.cells.dtypes[each[0]].is_nested() for each in found):
        return None
    (payer,), (payee,) = found
    for cells in (grid.cells.head(100), grid.cells):  # the first rows rule out nearly every file
        named = [tidy(cells.to_series(at)).is_not_null() for at in (payer, payee)]
        if (named[0] & named[1]).any():
            return None
    has_balance = any(c.key == "running_balance" and c.fits(grid.header) for c in COLUMNS)
    if recognise(grid.header)[0] is not USUAL or not (has_balance or _is_signed(grid)):
        return None
    return known.one_sided(grid.header[payer], grid.header[payee])


def usual_column(key: str) -> Column:
    return next(column for column in USUAL.columns if column.key == key)


def _is_statement(grid: Grid, dialect: Dialect) -> bool:
    """A table that names both parties never is. One that lacks a party must show other signs."""
    chosen = dialect.columns.keys()
    sides = [key in chosen or usual_column(key).fits(grid.header) for key in ("sender", "receiver")]
    names_party = squeeze(dialect.columns.get("counterparty", "")) in {
        *map(squeeze, grid.header)
    } - {""}
    if chosen & {"sender", "receiver"} or all(sides):
        return names_party and not chosen >= {"sender", "receiver"}
    if chosen & {column.key for column in COLUMNS}:
        return True
    has = {column.key for column in COLUMNS if column.fits(grid.header)}
    if has & {"counterparty", "counterparty_name", "direction"} or has >= {"debit", "credit"}:
        return True
    if not (known.NAME.fits(grid.header) or known.DESCRIPTION.fits(grid.header)):
        return False
    signs = _is_signed(grid) or dialect.statement_of or "running_balance" in has
    return bool(signs or kind_columns(grid))


def _is_signed(grid: Grid) -> bool:
    amounts = [grid.cells.to_series(at) for at in usual_column("amount").fits(grid.header)]
    return any(
        tidy(cells).str.contains(r"^\D{0,4}[-−(]\D{0,4}\d").any()
        for cells in amounts
        if not cells.dtype.is_nested()
    )


def kind_columns(grid: Grid) -> tuple[int, ...]:
    """A column such as `Type` gives the direction if it holds a word for paying."""
    return tuple(
        at
        for at in known.KIND.fits(grid.header)
        if grid.cells.dtypes[at] == pl.String
        and tidy(grid.cells.to_series(at)).str.contains(f"(?i)^({known.PAYS})$").any()
    )
