"""Which asset a file's amounts count. Amounts of different assets are never added up."""

import polars as pl

from hacktrace.errors import InputError
from hacktrace.formats.amounts import units_beside
from hacktrace.formats.table import Table
from hacktrace.formats.units import FIAT, coin_of, unit_in_header, unit_name


def keep_one_asset(table: Table, default: str = "") -> tuple[Table, str]:
    """The rows whose amounts can be added up, and the name of their unit."""
    in_header = unit_in_header(table.headers["amount"])
    in_cells = units_beside(table, "amount")
    if in_cells is not None and (in_header or "asset" in table):
        written = in_cells.drop_nulls()[0]
        if in_header or written in FIAT:
            expected = in_header or written
            stray = (in_cells != expected) & ~((in_cells == "USD") & expected.endswith("D"))
            if in_header or not (_symbols(table) == in_cells).all():
                table.refuse("amount", stray, f"is not in {expected} like the rest of its column")
                in_header = expected
    symbols = _symbols(table) if "asset" in table else in_cells
    if symbols is None and "contract" in table:
        symbols = table.text("contract").str.to_lowercase()
    if symbols is None:
        if table.dialect.asset and unit_name(table.dialect.asset) != (in_header or default):
            raise InputError(
                f"{table.path} has no column of assets for --asset to choose from. Name one with "
                '--column "asset=HEADER".'
            )
        return table, _agreed(table, in_header, default)
    if symbols is in_cells and symbols.drop_nulls().n_unique() == 1:
        symbols = symbols.fill_null(symbols.drop_nulls()[0])
    assets = pl.DataFrame(
        {"symbol": symbols, "contract": table.text("contract").str.to_lowercase()}
    ).fill_null("")
    if wanted := table.dialect.asset:
        keep = _matching(table, assets, wanted)
        if not keep.all():
            notice = f"rows in other assets than {wanted} were left out: {(~keep).sum():,}."
            table, assets = table.filter(keep).noting(notice), assets.filter(keep)
    kinds = assets.unique()
    if kinds.height > 1 and (in_header not in FIAT or table.dialect.asset):
        raise InputError(
            f"{table.path} holds several assets, whose amounts cannot be added up: "
            f"{_listed(assets)}. Choose one with --asset, or a column that values them all in one "
            'currency with --column "amount=HEADER".'
        )
    if kinds.height > 1:
        table = table.noting(f"{kinds.height} assets are counted by their value in {in_header}.")
    return table, _agreed(table, in_header or (kinds["symbol"][0] if kinds.height else ""), default)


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
    if not table.dialect.unit:
        return stated or default
    given = unit_name(table.dialect.unit)
    narrows = coin_of(given).name == stated and not unit_in_header(table.headers["amount"])
    dollars = (
        stated == "USD" and given.endswith("D") and "usd" not in table.headers["amount"].lower()
    )
    if (
        stated in ("", given)
        or (narrows and "decimals" not in table)
        or dollars
        or stated.startswith("0x")
    ):
        return given
    raise InputError(
        f"{table.path}: its amounts are in {stated}, and --unit {table.dialect.unit} converts "
        "nothing. Leave the option out, or choose another column with --column."
    )
