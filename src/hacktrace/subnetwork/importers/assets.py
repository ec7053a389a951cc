"""Which asset a file's amounts count. Amounts of different assets are never added up."""

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import DOLLARS, FIAT, coin_of, unit_name
from hacktrace.tables.amounts import units_beside
from hacktrace.tables.table import Table
from hacktrace.tables.units import unit_in_header


def keep_one_asset(table: Table, default: str = "") -> tuple[Table, str]:
    """The rows whose amounts can be added up, and the name of their unit."""
    in_cells = units_beside(table, "amount")
    stated = _stated_unit(table, in_cells)
    assets, wanted = _assets(table, None if stated else in_cells), table.dialect.asset
    if assets is None:
        if wanted and unit_name(wanted) != (stated or default):
            raise InputError(
                f"{table.path} has no column of assets for `asset` to choose from. Name one with "
                "`columns=asset=HEADER`."
            )
        return table, _agreed(table, stated, default)
    if wanted and not (keep := _matching(table, assets, wanted)).all():
        table = table.noting("other_assets_left_out", asset=wanted, count=(~keep).sum())
        table, assets = table.filter(keep), assets.filter(keep)
    if (kinds := assets.n_unique()) > 1:
        if stated not in FIAT or wanted:
            raise InputError(
                f"{table.path} holds several assets, whose amounts cannot be added up: "
                f"{_listed(assets)}. Choose one with `asset`, or a column that values them all in "
                "one currency with `columns=amount=HEADER`."
            )
        table = table.noting("assets_counted_by_value", count=kinds, unit=stated)
    return table, _agreed(table, stated or (assets["symbol"][0] if kinds else ""), default)


def _stated_unit(table: Table, in_cells: pl.Series | None) -> str:
    """What all amounts count whatever their asset, as in `value_usd`. Empty if nothing says so."""
    stated = unit_in_header(table.headers["amount"])
    if in_cells is None:
        return stated
    if not stated and "asset" in table and not _agree(in_cells, _symbols(table)).all():
        stated = in_cells.drop_nulls()[0]
    if stated:
        stray = ~_agree(in_cells, pl.Series([stated]))
        table.refuse("amount", stray, f"is not in {stated} like the rest of its column")
    return stated


def _agree(in_cells: pl.Series, names: pl.Series) -> pl.Series:
    return (in_cells == names) | ((in_cells == "USD") & names.is_in(DOLLARS))


def _assets(table: Table, in_cells: pl.Series | None) -> pl.DataFrame | None:
    """Each row's `symbol` and `contract`, if the file has either."""
    if "asset" in table:
        symbols = _symbols(table)
    elif in_cells is not None:
        named = in_cells.drop_nulls().unique()
        symbols = in_cells.fill_null(named[0]) if len(named) == 1 else in_cells
    elif "contract" in table:
        symbols = table.text("contract").str.to_lowercase()
    else:
        return None
    contracts = table.text("contract").str.to_lowercase()
    return pl.DataFrame({"symbol": symbols, "contract": contracts}).fill_null("")


def _symbols(table: Table) -> pl.Series:
    written = table.frame["asset"].cast(pl.String)
    names = {name: unit_name(name) for name in written.drop_nulls().unique()}
    return written.replace(names) if any(old != new for old, new in names.items()) else written


def _matching(table: Table, assets: pl.DataFrame, wanted: str) -> pl.Series:
    keep = (assets["symbol"].str.to_lowercase() == unit_name(wanted).lower()) | (
        assets["contract"] == wanted.strip().lower()
    )
    if not keep.any():
        raise InputError(f"{table.path} has no rows in {wanted!r}. It holds {_listed(assets)}.")
    return keep


def _listed(assets: pl.DataFrame) -> str:
    counts = assets.group_by("symbol", "contract").len()
    counts = counts.sort("len", "symbol", "contract", descending=[True, False, False])
    shown = [
        " ".join(filter(None, [symbol[:40] or "none named", contract, f"({rows:,} rows)"]))
        for symbol, contract, rows in counts.head(10).rows()
    ]
    return ", ".join(shown) + (f" and {counts.height - 10} more" if counts.height > 10 else "")


def _agreed(table: Table, stated: str, default: str) -> str:
    """The setting `unit` may say what the file leaves open, but cannot contradict it."""
    if not table.dialect.unit:
        return stated or default
    given, in_header = unit_name(table.dialect.unit), unit_in_header(table.headers["amount"])
    unnamed = not stated or stated.startswith("0x")
    subunit = coin_of(given).name == stated and not in_header and "decimals" not in table
    other_dollar = stated == "USD" and given in DOLLARS and "asset" not in table
    if given == stated or unnamed or subunit or (other_dollar and not in_header):
        return given
    raise InputError(
        f"{table.path}: its amounts are in {stated}, and `unit={table.dialect.unit}` converts "
        "nothing. Leave it out, or choose another column with `columns=amount=HEADER`."
    )
