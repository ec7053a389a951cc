"""Prices of one asset in one currency. A missing price is blank, never zero and never a guess."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

import polars as pl

from hacktrace.money.assets import coin_of
from hacktrace.money.columns import TIME
from hacktrace.money.unit import Unit
from hacktrace.notices import Notice

VALID_FOR = timedelta(days=1)
"""So a daily price covers its day, and a weekly one does not stand in for the rest of its week."""

_CENT = Decimal("0.01")
_EXACT = Context(prec=80, rounding=ROUND_HALF_UP)


@dataclass(frozen=True, eq=False)
class Prices:
    asset: str
    currency: str
    source: str
    table: pl.DataFrame
    """`price` (an exact decimal above zero) and the `time` from which it is known, oldest first."""
    notices: tuple[Notice, ...] = ()
    """About the file that they were just read from."""

    def at(self, times: pl.Series) -> pl.DataFrame:
        """For each time the last `price` before it and its `price_time`, unless that is too old."""
        known = self.table["time"].search_sorted(times.cast(TIME), side="right").cast(pl.Int64)
        found = self.table[(known - 1).clip(0)].rename({"time": "price_time"})
        usable = (known > 0) & (times.cast(TIME) - found["price_time"] < VALID_FOR)
        return found.select(pl.when(usable).then(pl.col("price", "price_time")))

    def values(self, amounts: pl.Series, unit: Unit, times: pl.Series) -> pl.Series:
        """What each integer amount of `unit` was worth at its time, to the cent."""
        whole = Unit(self.asset, unit.decimals + coin_of(unit.name).decimals)
        worth = [
            None
            if price is None or amount is None
            else _EXACT.quantize(_EXACT.multiply(whole.decimal(amount), price), _CENT)
            for amount, price in zip(amounts, self.at(times)["price"], strict=True)
        ]
        return pl.Series("value", worth, pl.Decimal(38, 2))

    def value(self, amount: int, unit: Unit, time: datetime | None) -> Decimal | None:
        amounts, times = pl.Series([amount], dtype=pl.Int128), pl.Series([time], dtype=TIME)
        worth: Decimal | None = self.values(amounts, unit, times)[0]
        return worth

    def latest(self, time: datetime) -> datetime | None:
        """The time of the newest price up to `time`. Show it beside any value taken there."""
        known = self.table.filter(pl.col("time") <= time)["time"]
        return known[-1] if len(known) else None
