"""Price tables with a row for each period, whose close is not known until the period ends."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError

_DAY = timedelta(days=1)
_ANY_ZONE = timedelta(hours=14)
"""Added to a local midnight in UTC, it gives a time on the local date."""
_MINUTES_IN_NAME = re.compile(
    r"(?i)(?:usd[tc]?|eur|gbp|chf|cad|aud|jpy)_(1|5|15|30|60|240|720|1440)\b"
)
_FIRST_ROW = re.compile(r'^ *"?\d[^,;\t|\r\n]{7,}([,;\t|])[^\r\n]*', re.MULTILINE)
_HEAD = 2**14
_ORDERS = (("open", "high", "low", "close"), ("low", "high", "open", "close"))
"""Of Kraken and Binance, and of Coinbase."""


@dataclass(frozen=True)
class Period:
    length: timedelta = timedelta()
    months: int = 0

    @property
    def name(self) -> str:
        names = {timedelta(hours=1): "hour", _DAY: "day", 7 * _DAY: "week"}
        return "month" if self.months == 1 else names.get(self.length, "period")

    def after(self, times: pl.Series, periods: int = 1) -> pl.Series:
        if self.months:
            return (times + _ANY_ZONE).dt.offset_by(f"{periods * self.months}mo") - _ANY_ZONE
        return times + periods * self.length


def period_of(starts: pl.Series, file_name: str) -> Period:
    """What one row covers. Rows may be missing, and the last may be cut short."""
    if stated := _MINUTES_IN_NAME.search(file_name):
        return Period(timedelta(minutes=int(stated[1])))
    starts = starts.unique().sort()
    gaps = starts.diff().drop_nulls().sort()
    if gaps.is_empty():
        return Period(_DAY)
    usual: timedelta = gaps[len(gaps) // 2]
    is_first = (starts + _ANY_ZONE).dt.day() == 1
    if is_first.sum() >= 2 and is_first[int(len(starts) > 4) : -1].all():
        shortest = starts.filter(is_first).diff().drop_nulls().sort()[0]
        if shortest > 27 * _DAY:
            return Period(months=round(shortest / (30.4 * _DAY)))
    regular = (gaps == usual).sum() * 2 > len(gaps)
    if regular and (len(gaps) > 1 or usual <= 7 * _DAY) and usual.days in (0, 1, 3, 7, 14, 15):
        return Period(usual)
    # Clocks that change make one day an hour short.
    return Period(_DAY if gaps[0] >= timedelta(hours=23) else gaps[0])


def are_period_ends(times: pl.Series) -> bool:
    """As in 23:59:59.999."""
    return ((times.dt.minute() % 5 == 4) & (times.dt.second() == 59)).all()


def header_for(path: Path, text: str) -> tuple[int, str] | None:
    """For an exchange's download that has no header: where its rows start, and a header line."""
    first = _FIRST_ROW.search(text[:_HEAD])
    if first is None:
        return None
    separator = first[1]
    width = len(re.findall(rf'(?:^|[{separator}]) *(?:"[^"]*")?', first[0].rstrip(separator)))
    if width == 2:
        return first.start(), f"time{separator}price\n"
    lines = text[first.start() :][:_HEAD].splitlines()[:50]
    rows = [_numbers(line, separator) for line in lines if _FIRST_ROW.match(line)]
    rows = [row for row in rows if len(row) == 4]
    for order in _ORDERS if rows else ():
        if all(_is_candle(dict(zip(order, row, strict=True))) for row in rows):
            names = ["time", *order, *(f"other {at}" for at in range(5, width))]
            return first.start(), separator.join(names) + "\n"
    raise InputError(
        f"{path} has no header, and its rows are not a time with an open, high, low and close. Add "
        "a first line that names every column, and call two of them time and price."
    )


def _numbers(line: str, separator: str) -> list[float]:
    cells = re.findall(rf'(?:^|[{separator}]) *(?:"([^"]*)"|([^{separator}]*))', line)[1:5]
    try:
        numbers = [float((quoted or plain).replace(",", ".")) for quoted, plain in cells]
    except ValueError:
        return []
    return [number for number in numbers if math.isfinite(number)]


def _is_candle(row: dict[str, float]) -> bool:
    return row["low"] == min(row.values()) and row["high"] == max(row.values())
