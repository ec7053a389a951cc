"""Whether amounts count whole units of their asset, or its smallest unit, such as wei."""

import re
from dataclasses import dataclass, replace

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import COIN_FACTS, CONTRACTS, FIAT, SUBUNITS, coin_of
from hacktrace.subnetwork.importers.assets import is_valuation
from hacktrace.subnetwork.importers.layouts import FileLayout
from hacktrace.subnetwork.importers.signs import unsigned
from hacktrace.tables.amounts import MAX_DECIMALS, Amounts, read_amounts
from hacktrace.tables.columns import remark, words
from hacktrace.tables.table import Table

_SMALLEST = {"raw", "smallest", "minor", "atomic", "cents", "pence", "lamports", "drops", "sun"}
_MULTIPLES = {3: "thousands?|000s?|k", 6: "millions?|mio|mn|mm|m", 9: "billions?|bn"}
_MOST_OF_ANYTHING = 10**15
_LARGE_FOR_A_TOKEN = 10**6


@dataclass(frozen=True)
class _Sizes:
    """What the amounts look like."""

    row: int
    largest: int
    integers: bool


def read_whole_units(
    table: Table, layout: FileLayout, unit: str, *, alone: bool = True
) -> tuple[Table, str, Amounts]:
    """The amounts in whole units, and the name of those units."""
    amounts = unsigned(table, read_amounts(table, "amount", signed=True))
    row = amounts.values.arg_max() or 0
    sizes = _Sizes(row, amounts.values[row] // 10**amounts.decimals, not amounts.decimals)
    counts, shift = layout.counted_by(table.headers["amount"]), table.dialect.decimals
    if counts == "whole":
        table, shift = table.noting("decimals_unused") if shift else table, 0
    elif shift is None:
        shift = _stated_shift(table, layout, unit, sizes)
    elif not 0 <= shift <= MAX_DECIMALS:
        raise InputError(f"`decimals` must be from 0 to {MAX_DECIMALS}, not {shift}.")
    elif shift and not alone and not sizes.integers:
        raise InputError(
            f"{table.path} has amounts with fractions, so `decimals={shift}` seems to be meant for "
            "another file. Leave it out, and give each file that needs it a column named decimals."
        )
    if shift and coin_of(unit).decimals == shift:
        unit = coin_of(unit).name
    elif shift and unit.lower() in _SMALLEST:  # the header named them, and they are cents no more
        unit = ""
    whole = unit or "units"
    how = f"10^{-shift} {whole}" if shift else unit or "whole units"
    if amounts.decimals + shift < 0:
        amounts = replace(amounts, values=amounts.at(-shift), decimals=-shift)
    amounts = replace(amounts, decimals=amounts.decimals + shift)
    if "decimals" in table and (shift <= 0 or table.dialect.decimals is not None):
        table = table.renamed("decimals", "unused:decimals")
    return table.remarking("amount", f"in {how}"), unit, amounts.trimmed() if shift else amounts


def _stated_shift(table: Table, layout: FileLayout, unit: str, sizes: _Sizes) -> int:
    """How many decimals the file says that its amounts have. It is a question if that is open."""
    header = table.headers["amount"]
    # Beside a coin, m could as well be milli.
    said = [word for word in words(header) if len(word) > 6]
    said += words(remark(header)) if unit in FIAT or not unit else []
    for power, names in _MULTIPLES.items():
        if any(re.fullmatch(names, word) for word in said):
            return -power
    if unit in SUBUNITS and layout.counted_by(header) is None:
        return 0
    valued = is_valuation(table, unit)
    in_column = None if valued else _in_column(table)
    named = set(words(header))
    smallest = layout.counted_by(header) == "smallest" or "decimals" in table.dialect.columns
    smallest |= bool(named & _SMALLEST or {"base", "units"} <= named) and unit not in _SMALLEST
    if smallest and sizes.integers:
        decimals = _of_asset(table, layout, unit) if in_column is None else in_column
        if decimals is None:
            cause = "seems to count the smallest unit of an asset whose decimals are not known"
            raise _question(table, unit, sizes, cause)
        if decimals >= 18 and 0 < sizes.largest < 10**6 and "decimals" not in table.dialect.columns:
            cause = "is the largest amount, and next to nothing if it counts the smallest unit"
            raise _question(table, unit, sizes, cause, decimals)
        return decimals
    coin = COIN_FACTS.get(unit)
    impossible = sizes.largest > (coin.supply if coin else _MOST_OF_ANYTHING)
    if in_column and sizes.integers:
        if impossible:
            return in_column
        if sizes.largest >= 10 ** (in_column // 2 + 1):
            cause = f"could count whole units, or have the {in_column} decimals of its row"
            raise _question(table, unit, sizes, cause, in_column)
    if impossible:
        cause = f"is more {unit} than has ever existed" if coin else "is too large for whole units"
        raise _question(table, unit, sizes, cause, in_column)
    if sizes.integers and in_column != 0 and not valued and sizes.largest >= _large(table, unit):
        cause = "is very large, and no amount has a fraction, so it may count the smallest unit"
        raise _question(table, unit, sizes, cause, in_column)
    return 0


def _contract(table: Table, unit: str) -> str:
    written = str(table.frame["contract"][0] or "") if "contract" in table else ""
    return (written.strip() or (unit if unit.startswith("0x") else "")).lower()


def _large(table: Table, unit: str) -> int:
    """Rows that give a token's contract come from a chain, where amounts are in smallest units."""
    coin = COIN_FACTS.get(unit)
    if _contract(table, unit) and unit not in FIAT:
        return min(coin.large, 10**coin.decimals) if coin else _LARGE_FOR_A_TOKEN
    return coin.large if coin else _MOST_OF_ANYTHING


def _in_column(table: Table) -> int | None:
    if "decimals" not in table:
        return None
    cells = table.text("decimals")
    numbers = cells.cast(pl.Float64, strict=False)
    if not numbers.count():
        return None
    first = numbers.drop_nulls()[0]
    odd = (numbers != first).fill_null(True) | ~numbers.is_in([*map(float, range(37))])
    cause = (
        "is not the one number of decimals that these rows must share. If they hold several "
        "assets, name their column with `columns=asset=HEADER`. If the column holds something "
        f"else, pass over it with `ignored_columns={table.headers['decimals']}`"
    )
    table.refuse("decimals", odd, cause)
    return int(first)


def _of_asset(table: Table, layout: FileLayout, unit: str) -> int | None:
    """A token's symbol does not tell: USDT has 6 decimals on Ethereum, and 18 on BNB Chain."""
    contract, coin = _contract(table, unit), COIN_FACTS.get(coin_of(unit).name)
    if contract in CONTRACTS:
        return COIN_FACTS[CONTRACTS[contract]].decimals
    if layout.usual_decimals and coin:
        return coin.decimals
    if contract:
        return None
    if coin:
        return None if coin.contract else coin.decimals
    native = layout.unit in COIN_FACTS and not table.text("asset").count()
    return COIN_FACTS[layout.unit].decimals if native else None


def _question(
    table: Table, unit: str, sizes: _Sizes, cause: str, likely: int | None = None
) -> InputError:
    coin = COIN_FACTS.get(CONTRACTS.get(_contract(table, unit), unit))
    example = likely or (coin.decimals if coin else 2 if unit in FIAT else 18)
    return table.error(
        "amount",
        sizes.row,
        f"{cause}. Say how many decimals the amounts have, such as `decimals={example}`, or "
        "`decimals=0` if they are whole units",
    )
