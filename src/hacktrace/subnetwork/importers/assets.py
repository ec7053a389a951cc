"""Which asset a file's amounts count. Amounts of different assets are never added up."""

import re
from collections.abc import Sequence

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import (
    COIN_FACTS,
    CONTRACTS,
    DOLLARS,
    FIAT,
    coin_of,
    is_known,
    unit_name,
)
from hacktrace.subnetwork.importers.layouts import FileLayout
from hacktrace.tables.amounts import units_beside
from hacktrace.tables.columns import squeeze
from hacktrace.tables.table import Table
from hacktrace.tables.units import unit_in_header
from hacktrace.wording import counted

UNNAMED = "unnamed"
"""What the setting `asset` calls the rows that name none."""
_VALUATION = re.compile(
    "usd|fiat|price|worth|market|historic|current(?!cy)|equiv|quote|counter|convert"
)


def keep_chosen_asset(table: Table, layout: FileLayout) -> Table:
    """The rows in the asset that the user chose, which may be none."""
    if not (wanted := table.dialect.asset):
        return table
    assets = _assets(table, layout)
    if assets is not None:
        return table.without(
            ~_matching(table, assets, wanted), "other_assets_left_out", asset=wanted
        )
    held = _agreed(table, _stated_unit(table), layout.unit)
    if not held:
        raise InputError(
            f"{table.path} does not say which asset it holds, so `asset` cannot choose. If it is "
            f"all in {wanted}, add `unit={wanted}`, or else name its column with "
            "`columns=asset=HEADER`."
        )
    if held in FIAT and unit_name(wanted) not in FIAT:
        raise InputError(
            f"{table.path} gives values in {held}, and has no column of assets for `asset` to "
            "choose from. Leave that out, or name the column with `columns=asset=HEADER`."
        )
    other = coin_of(held).name.lower() != coin_of(_symbol(wanted)).name.lower()
    drop = table.rows.is_not_null() & other
    return table.without(drop, "other_assets_left_out", asset=wanted)


def lacks_asset(table: Table, layout: FileLayout) -> str:
    """The message for a table that holds none of the chosen asset."""
    assets = _assets(table, layout)
    start = f"{table.path} has no rows in {table.dialect.asset!r}. It holds"
    # An explorer of another chain answers in the same words.
    coin = COIN_FACTS.get(wanted := unit_name(table.dialect.asset or ""))
    other_chain = layout.unit in COIN_FACTS and coin and coin.decimals == 18 and not coin.contract
    hint = f" If {wanted} is the coin of its chain, add `unit={wanted}`." if other_chain else ""
    if assets is None:
        held = _agreed(table, _stated_unit(table), layout.unit)
        return f"{start} {held}.{hint or f' Choose that with `asset={held}`.'}"
    return f"{start} {_listed(assets)}.{hint} {_choice(assets)}."


def one_unit(table: Table, layout: FileLayout, rivals: Sequence[str] = ()) -> tuple[Table, str]:
    """The name of the unit that all amounts count. `rivals` are further columns of assets."""
    stated, assets = _stated_unit(table), _assets(table, layout)
    name = stated
    if assets is not None and (kinds := assets.n_unique()):
        if kinds > 1 and (stated not in FIAT or table.dialect.asset):
            raise _several(table, assets)
        if kinds > 1:
            table = table.noting("assets_counted_by_value", count=kinds, unit=stated)
        name = stated or assets["symbol"][0] or _symbol(assets["contract"][0])
        shown = f"{kinds:,} assets, counted by value" if kinds > 1 else assets["symbol"][0]
        table = table.remarking("asset", shown)
    if stated not in FIAT and not (assets is not None and assets["contract"].first()):
        for key in rivals:
            _check_rival(table, key, "" if stated else name)
    return table, _agreed(table, name, layout.unit)


def is_valuation(table: Table, unit: str) -> bool:
    """The amounts say what the rows' assets were worth."""
    if unit not in FIAT:
        return False
    return bool((_symbols(table) != unit).any()) if "asset" in table else "contract" in table


def by_asset(table: Table, layout: FileLayout, most: int) -> list[Table]:
    """The rows of each of the commonest assets, unless their amounts can be added up anyway."""
    try:
        assets = None if _stated_unit(table) in FIAT else _assets(table, layout)
    except InputError:
        return []
    if assets is None:
        return [table]
    return [
        table.filter((assets["symbol"] == symbol) & (assets["contract"] == contract))
        for symbol, contract, _ in _counted(assets).head(most).rows()
    ]


def _several(table: Table, assets: pl.DataFrame) -> InputError:
    header = table.headers.get("asset") or table.headers.get("contract")
    otherwise = f" If {header!r} holds no assets, pass over it with `ignored_columns={header}`."
    known = any(map(is_known, assets["symbol"].unique()[:100]))
    return InputError(
        f"{table.path} holds several assets, whose amounts cannot be added up: {_listed(assets)}. "
        f"{_choice(assets)}, or a column that values them all in one currency with "
        f"`columns=amount=HEADER`.{otherwise if header and not known else ''}"
    )


def _check_rival(table: Table, key: str, name: str) -> None:
    header = table.headers[key]
    held = sorted({unit_name(value) for value in table.text(key).drop_nulls().unique()})
    coins = {coin_of(each).name for each in [*held, name] if is_known(each)}
    if len(held) > 1 or len(coins) > 1:
        shown = ", ".join(each[:42] for each in held[:10])
        raise InputError(
            f"{table.path}, column {header!r} names other assets ({shown}) in rows whose amounts "
            f"would be added up{f' as {name}' if name else ''}. If it says what the amounts "
            f"count, read it with `columns=asset={header}`. Otherwise pass over it with "
            f"`ignored_columns={header}`."
        )


def _stated_unit(table: Table) -> str:
    """What all amounts count whatever their asset, as in `value_usd`. Empty if nothing says so."""
    stated, in_cells = unit_in_header(table.headers["amount"]), units_beside(table, "amount")
    if in_cells is None:
        return stated or _of_chosen_column(table)
    if not stated and "asset" in table and not _agree(in_cells, _symbols(table)).all():
        stated = in_cells.drop_nulls()[0]
    if not stated and "contract" in table and in_cells.drop_nulls()[0] in FIAT:
        stated = in_cells.drop_nulls()[0]
    if stated:
        stray = ~_agree(in_cells, pl.Series([stated]))
        table.refuse("amount", stray, f"is not in {stated} like the rest of its column")
    return stated


def _of_chosen_column(table: Table) -> str:
    """A column that the user chooses may hold what the assets were worth, and not say in what."""
    if "amount" not in table.dialect.columns:
        return ""
    header, given = table.headers["amount"], unit_name(table.dialect.unit or "")
    if "asset" in table and _symbols(table).is_in(list(FIAT)).any():
        return ""
    if given in FIAT:
        return given
    if not given and ("other_amount" in table or _VALUATION.search(squeeze(header))):
        raise InputError(
            f"{table.path}, column {header!r} seems to hold what the transfers were worth, and "
            "does not say in which currency. Name it, such as `unit=USD`."
        )
    return ""


def _agree(in_cells: pl.Series, names: pl.Series) -> pl.Series:
    return (in_cells == names) | ((in_cells == "USD") & names.is_in(DOLLARS))


def _assets(table: Table, layout: FileLayout) -> pl.DataFrame | None:
    """Each row's `symbol` and `contract`, if the file has either."""
    contracts = table.text("contract").str.to_lowercase()
    if "asset" in table:
        symbols = _symbols(table)
    elif "contract" in table:
        symbols = contracts.replace(CONTRACTS)
    elif (in_cells := units_beside(table, "amount")) is not None and not _stated_unit(table):
        named = in_cells.drop_nulls().unique()
        symbols = in_cells.fill_null(named[0]) if len(named) == 1 else in_cells
    else:
        return None
    assets = pl.DataFrame({"symbol": symbols, "contract": contracts}).fill_null("")
    if not (native := _native_coin(table, layout)):
        return assets
    unnamed = (pl.col("symbol") == "") & (pl.col("contract") == "")
    return assets.with_columns(symbol=pl.when(unnamed).then(pl.lit(native)).otherwise("symbol"))


def _native_coin(table: Table, layout: FileLayout) -> str:
    """Among token transfers, a row with neither symbol nor contract moves the chain's own coin."""
    if "contract" not in table and not layout.unit:
        return ""
    given = coin_of(unit_name(table.dialect.unit or "")).name
    if given and given not in FIAT and not ("asset" in table and (_symbols(table) == given).any()):
        return given
    coin = COIN_FACTS.get(wanted := unit_name(table.dialect.asset or ""))
    of_a_chain_with_tokens = coin and coin.decimals == 18 and not coin.contract
    return layout.unit or (wanted if of_a_chain_with_tokens else "")


def _symbol(name: str) -> str:
    return CONTRACTS.get(name.strip().lower()) or unit_name(name)


def _symbols(table: Table) -> pl.Series:
    written = table.frame["asset"].cast(pl.String)
    names = {name: unit_name(name) for name in written.drop_nulls().unique()}
    return written.replace(names) if any(old != new for old, new in names.items()) else written


def _matching(table: Table, assets: pl.DataFrame, wanted: str) -> pl.Series:
    symbols, contracts = assets["symbol"], assets["contract"]
    if wanted == UNNAMED:
        return (symbols == "") & (contracts == "")
    keep = (symbols.str.to_lowercase() == unit_name(wanted).lower()) | (
        contracts == wanted.strip().lower()
    )
    if "contract" not in table:
        return keep | (symbols == _symbol(wanted))
    # A token that calls itself ETH has a contract, and the coin has none.
    coin, native = COIN_FACTS.get(unit_name(wanted)), keep & (contracts == "")
    return native if coin and not coin.contract and native.any() else keep


def _counted(assets: pl.DataFrame) -> pl.DataFrame:
    counts = assets.group_by("symbol", "contract").len()
    return counts.sort("len", "symbol", "contract", descending=[True, False, False])


def _choice(assets: pl.DataFrame) -> str:
    counts = _counted(assets)
    symbol, contract, _ = counts.row(0)
    shared = (counts["symbol"] == symbol).sum() > 1
    name = (contract or symbol if shared else symbol or contract) or UNNAMED
    return f"Choose one, such as `asset={name}`"


def _listed(assets: pl.DataFrame) -> str:
    counts = _counted(assets)
    shown = []
    for symbol, contract, rows in counts.head(10).rows():
        name = contract if symbol == contract else f"{symbol[:40]} {contract}".strip()
        shown.append(f"{name or UNNAMED} ({counted(rows, 'row')})")
    return ", ".join(shown) + (f" and {counts.height - 10} more" if counts.height > 10 else "")


def _agreed(table: Table, stated: str, default: str) -> str:
    """The setting `unit` may say what the file leaves open, but cannot contradict it."""
    if not table.dialect.unit:
        return stated or default
    given, in_header = unit_name(table.dialect.unit), unit_in_header(table.headers["amount"])
    unnamed = not stated or stated.startswith("0x")
    subunit = coin_of(given).name == stated and not in_header
    other_dollar = stated == "USD" and given in DOLLARS and "asset" not in table
    if given == stated or unnamed or subunit or (other_dollar and not in_header):
        return given
    raise InputError(
        f"{table.path}: its amounts are in {stated}, and `unit={table.dialect.unit}` converts "
        "nothing. Leave it out, or choose another column with `columns=amount=HEADER`."
    )
