"""What the columns that no header accounts for could change, judged by their values."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import COIN_FACTS, CONTRACTS, is_known, unit_name
from hacktrace.subnetwork.importers import states
from hacktrace.subnetwork.importers.layouts import FileLayout
from hacktrace.tables.columns import squeeze, words
from hacktrace.tables.grid import Grid
from hacktrace.tables.options import Dialect
from hacktrace.tables.table import Table, tidy
from hacktrace.tables.units import unit_in_header
from hacktrace.tables.zones import UTC, looks_like_a_zone, zone_named

UNUSED = "unused:"
"""Starts the key of a column that may matter, but has no use yet."""
_SAMPLE = 500
_FEW = 100
"""States, zones and decimals have fewer values than this in a sample. Ids and amounts have more."""

_ASSET = "(crypto|digital|virtual)?(asset|token|coin|currency|ccy|cur)s?|crypto|instrument|denom"
_ASSET_HEADER = re.compile(
    f"(tx|transaction|transfer|payment|sent)?({_ASSET})(name|symbol|code|ticker|type|sent|paid)?"
)
_ASSET_WORD = re.compile(f"{_ASSET}|symbol|ticker|contract|mint")
_FEE_WORDS = {"fee", "fees", "gas", "commission"}
_CHAIN_WORDS = {"chain", "blockchain", "network", "platform", "chainid"}
_CHAIN = re.compile(
    "(ethereum|eth|bsc|bnb|binance|polygon|arbitrum|optimism|base|avalanche|tron|solana|bitcoin)"
    "(smart)?(chain|mainnet|one)?|[bet][re][cp]20"
)
_BESIDE_WORDS = {"price", "fiat", "quote", "native", "local", "spot", "home", "preferred"}
_PLACE_WORDS = {"country", "nationality", "region", "city", "jurisdiction"}
_TICKER = re.compile(r"[A-Z][A-Z\d.]{1,9}")
_CONTRACT = re.compile(r"0x[0-9a-fA-F]{40}|[1-9A-HJ-NP-Za-km-z]{32,44}")
_DECIMALS_WORDS = {"decimals", "decimal", "precision", "scale", "exponent"}
_ZONE_HEADER = re.compile("(tx|transaction|time|date)?(timezone|tz|(utc|gmt|tz)offset)|zeitzone")


def is_ignored(header: str, dialect: Dialect) -> bool:
    return any(squeeze(header) == squeeze(name) for name in dialect.ignored_columns)


def heeded(header: Sequence[str], dialect: Dialect) -> list[str]:
    return ["" if is_ignored(name, dialect) else name for name in header]


def judge_columns(table: Table, grid: Grid, layout: FileLayout) -> tuple[Table, list[str]]:
    """The table with the columns that matter, and the keys of further columns of assets.

    A column of states gets a key that `states` knows.
    """
    assets = []
    for at, header in enumerate(grid.header):
        cells = grid.cells.to_series(at)
        if at in table.positions.values() or is_ignored(header, table.dialect):
            continue
        if squeeze(header) in layout.harmless or not could_matter(cells):
            continue
        if len(cells) != table.frame.height:
            cells = cells[table.rows - grid.first_row]
        values = _distinct(cells)
        header = header or f"column {at + 1}"
        if is_ignored(header, table.dialect) or not (kind := _kind(table, grid, header, values)):
            continue
        if (
            kind in table
            and kind in ("decimals", "time_zone")
            and kind not in table.dialect.columns
        ):
            raise _two(table, kind, table.headers[kind], header)
        key = f"{states.KEY}{at}" if kind == "state" else kind
        if kind == "asset" or key in table:
            key = f"{UNUSED}{at}"
            assets += [key] * (kind in ("asset", "contract"))
        table = replace(
            table.with_cells(**{key: cells}),
            headers={**table.headers, key: header},
            positions={**table.positions, key: at},
        )
    return _with_assets(_with_other_amount(table, grid, layout), assets)


def _with_other_amount(table: Table, grid: Grid, layout: FileLayout) -> Table:
    """Mark a chosen column of amounts that is out of all proportion to the file's usual one."""
    if "amount" not in table.dialect.columns or table.frame.is_empty():
        return table
    for at in next(column for column in layout.columns if column.key == "amount").fits(grid.header):
        cells = grid.cells.to_series(at)
        if unit_in_header(grid.header[at]) or not could_matter(cells):
            continue
        usual, chosen = (
            tidy(column).cast(pl.Float64, strict=False)
            for column in (
                cells[table.rows[:_SAMPLE] - grid.first_row],
                table.frame["amount"][:_SAMPLE],
            )
        )
        powers = (chosen / usual).abs().log10()
        power = powers.filter(powers.is_finite()).median()
        # Fees explain a small difference, and a smallest unit a large and round one.
        if isinstance(power, float) and abs(power) > 0.3 and abs(power - round(power)) > 0.01:
            return table.with_cells(other_amount=table.rows)
    return table


def could_matter(cells: pl.Series) -> bool:
    return not cells.dtype.is_nested() and cells.dtype not in (pl.Binary, pl.Duration, pl.Null)


def _distinct(cells: pl.Series) -> list[str]:
    """All the values of a column that has few. A sample of the values of any other."""
    values = cells.gather_every(max(1, len(cells) // _SAMPLE)).unique()
    if len(values) <= _FEW and len(cells) >= 2 * _SAMPLE:
        values = cells.unique()
    if len(values) > 20 * _FEW:  # a sparse memo, say
        values = cells.drop_nulls().head(_SAMPLE)
    return sorted(set(tidy(values).drop_nulls()))


def _kind(table: Table, grid: Grid, header: str, values: list[str]) -> str | None:
    if states.holds_states(header, values, grid.header, table.dialect):
        return "state"
    values = [value for value in values if not states.is_blank(value)]
    named = set(words(header))
    if not values or named & _FEE_WORDS:
        return None
    zones = all(map(looks_like_a_zone, values))
    if _ZONE_HEADER.fullmatch(squeeze(header)) or (zones and squeeze(header) in ("zone", "offset")):
        return "time_zone"
    if zones and any(zone_named(value) != UTC for value in values):
        return "other_zone"
    if _are_decimals(table, named, values):
        return "decimals"
    chains = [value for value in values if _CHAIN.fullmatch(squeeze(value))]
    if len(values) > 1 and (
        named & {"chain", "blockchain", "chainid"} or (chains and named & _CHAIN_WORDS)
    ):
        return "asset"
    hinted = any(map(_ASSET_WORD.fullmatch, named))
    contracts = [value for value in values if _CONTRACT.fullmatch(value)]
    if 2 * len(contracts) >= len(values):
        known = sum(value.lower() in CONTRACTS for value in contracts)
        party = named & {"from", "to", "sender", "receiver", "recipient", "owner", "account"}
        return "contract" if (hinted or 2 * known >= len(values)) and not party else None
    if named & _PLACE_WORDS and not hinted:  # POL is also Poland
        return None
    return "asset" if _are_assets(header, values, hinted=hinted) else None


def _are_decimals(table: Table, named: set[str], values: list[str]) -> bool:
    if not all(re.fullmatch(r"[0-3]?\d(\.0+)?", value) for value in values):
        return False
    numbers = {int(float(value)) for value in values}
    usual = {coin.decimals for coin in COIN_FACTS.values()}
    by_values = "asset" in table and "decimals" not in table and {18} <= numbers <= usual
    return bool(named & _DECIMALS_WORDS) or by_values


def _are_assets(header: str, values: list[str], *, hinted: bool) -> bool:
    known = [value for value in values if is_known(unit_name(value))]
    if _ASSET_HEADER.fullmatch(squeeze(header)):
        # One word such as "Crypto" under "Asset Type" names no asset.
        return bool(known) or len(values) > 1 or not squeeze(header).endswith("type")
    if not known:
        several = hinted and len(values) > 1 and not {"type", "standard"} & set(words(header))
        return several and all(map(_TICKER.fullmatch, values)) and not states.are_flags(values)
    if hinted or len(known) == len(values):
        return True
    if states.is_free_text(header):
        return False
    tickers = [value for value in values if _TICKER.fullmatch(value)]
    among_tickers = 2 * len(tickers) > len(values) and any(map(_TICKER.fullmatch, known))
    return among_tickers or len(set(map(unit_name, known))) > 1


def _with_assets(table: Table, keys: list[str]) -> tuple[Table, list[str]]:
    """Read the best of these columns as the asset, if the file has none. The rest are rivals."""
    if "asset" in table.dialect.columns:
        return table, []

    def says(key: str, among: set[str]) -> bool:
        return bool(among & set(words(table.headers[key])))

    if "asset" not in table:
        own = [key for key in keys if not says(key, _CHAIN_WORDS | _BESIDE_WORDS)]
        own.sort(key=lambda key: not _ASSET_HEADER.fullmatch(squeeze(table.headers[key])))
        if own:
            table, keys = table.renamed(own[0], "asset"), [key for key in keys if key != own[0]]
    if "asset" in table or unit_in_header(table.headers["amount"]):
        return table, [key for key in keys if not says(key, _CHAIN_WORDS | _BESIDE_WORDS)]
    # One chain does not say which asset moved on it, but two seldom share one.
    return table, [key for key in keys if table.text(key).drop_nulls().n_unique() > 1]


def _two(table: Table, key: str, one: str, other: str) -> InputError:
    return InputError(
        f"{table.path}: {one!r} and {other!r} could each be the {key.replace('_', ' ')} column. "
        f"Choose one, such as `columns={key}={one}`."
    )
