"""Dates and clock times in words and digits. The order of day and month is never guessed."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from hacktrace.tables.table import Table

_ISO = re.compile(
    r"\d{4}([-/])\d\d\1\d\d(?:([ T])\d\d:\d\d(:\d\d(?:\.\d+)?)?)?(Z| UTC|.\d\d:?\d\d)?"
)
"""What programs write. If all cells are like the first, they need no taking apart."""
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?<date>[0-9a-z]+[-/., ]+[0-9a-z]+[-/., ]+[0-9]{1,4})"
    r"(?:(?:t|,? +(?:at +)?)(?<clock>[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?"
    r"(?: *[ap]\.?m?\.?)?))? *(?<zone>(?:z|\+?utc|gmt|\(utc\))?"
    r"(?:[-+][01]?[0-9]:?(?:[0-5][0-9])?(?: utc| \([a-z ]+\))?)?)$"
)
_MONTH = (
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember|[urcito])?\b"
)
_PLAIN_DATES = ("%Y-%m-%d", "%Y-%b-%d", "%d-%b-%Y", "%d-%b-%y", "%b-%d-%Y", "%b-%d-%y")
_DATES = {"dmy": ("%d-%m-%Y", "%d-%m-%y"), "mdy": ("%m-%d-%Y", "%m-%d-%y")}
_DATES["ymd"] = ("%y-%m-%d", "%d-%m-%Y")
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p", "%H:%M:%S%.f%p", "%H:%M%p")
_SHAPES = {"%Y": "[0-9]{4}", "%y": "[0-9]{2}", "%m": "[0-9]+", "%d": "[0-9]{1,2}", "%b": "[a-z]+"}


def parse_dates(table: Table, key: str) -> tuple[pl.Series, pl.Series | None]:
    """The clock times as written, and the offset from UTC of those that state one."""
    if found := _as_iso(table.frame[key].cast(pl.String)):
        return found
    parts = table.text(key).str.normalize("NFKC").str.to_lowercase().str.extract_groups(_PARTS)
    date, clock, zone = parts.struct.unnest()
    advice = "Write it like 2023-01-31 14:05:00, with an offset if it is not UTC"
    table.require(key, date, f"is not a time. {advice}")
    formats = *_PLAIN_DATES, *_DATES[table.dialect.date_order or _find_order(table, key, date)]
    days = _each_once(date, partial(_days, formats=formats))
    local = days + _each_once(clock.fill_null("0:00"), _clocks)
    table.require(key, local, "is not a date and time that exists")
    offsets = _each_once(zone, _offsets)
    return local, offsets if offsets.count() else None


def _as_iso(cells: pl.Series) -> tuple[pl.Series, pl.Series | None] | None:
    if not (first := _ISO.fullmatch(cells[0])):
        return None
    mark, gap, seconds, zone = first.groups("")
    pattern = f"%Y{mark}%m{mark}%d{gap}{gap and '%H:%M'}{seconds and ':%S'}"
    offsets = None
    if zone:
        zones, cells = cells.str.tail(len(zone)), cells.str.head(-len(zone))
        offsets = _each_once(zones, lambda distinct: _offsets(distinct.str.to_lowercase()))
        if offsets.has_nulls():
            return None
    for fraction in ["%.f"] if "." in seconds else ["", "%.f"]:
        local = cells.str.to_datetime(pattern + fraction, time_unit="us", strict=False, cache=False)
        if not local.has_nulls():
            return local, offsets
    return None


def _each_once(cells: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    values = read(distinct := cells.unique())
    return cells.replace_strict(distinct, values, return_dtype=values.dtype)


def _dashed(dates: pl.Series) -> pl.Series:
    bare = dates.str.replace_all(r"([0-9])(?:st|nd|rd|th)", "$1").str.replace(_MONTH, "$1")
    return bare.str.replace_all("[-/., ]+", "-")


def _days(dates: pl.Series, formats: tuple[str, ...]) -> pl.Series:
    """A format is tried only on dates of its shape, since %Y would also take the year 23."""
    date, parsed = pl.col("date"), []
    for written in formats:
        shape = "-".join(_SHAPES[part] for part in written.split("-"))
        fitting = pl.when(date.str.contains(f"^{shape}$")).then(date)
        parsed.append(fitting.str.to_datetime(written, time_unit="us", strict=False))
    return _dashed(dates).to_frame("date").select(pl.coalesce(parsed)).to_series()


def _clocks(clocks: pl.Series) -> pl.Series:
    clock = pl.first().str.replace(r" *([ap])\.?m?\.?$", "${1}m").str.replace(",", ".")
    parsed = pl.coalesce(clock.str.to_time(written, strict=False) for written in _CLOCKS)
    return clocks.to_frame().select(pl.duration(microseconds=parsed.cast(pl.Int64) // 1000))[:, 0]


def _offsets(zones: pl.Series) -> pl.Series:
    zone = pl.first()
    stated = zone.str.extract_groups(r"([-+])([01]?[0-9]):?([0-5][0-9])?(?:$| )").struct
    hours, minutes = (stated.field(group).cast(pl.Int64) for group in "23")
    signed = pl.when(stated.field("1") == "-").then(-1).otherwise(1)
    utc = pl.when(zone.str.contains(r"^ ?(z|\+?utc|gmt|\(utc\))$")).then(0)
    total = pl.coalesce(signed * (60 * hours + minutes.fill_null(0)), utc)
    return zones.to_frame().select(pl.duration(minutes=total, time_unit="us"))[:, 0]


def _find_order(table: Table, key: str, dates: pl.Series) -> str:
    def where(pattern: str) -> pl.Series:
        return dates.str.contains(pattern)

    gap, large = "(?:st|nd|rd|th)?[-/., ]+", "(?:1[3-9]|[2-9][0-9])"
    advice = "Say which with `date_order=dmy`, mdy or ymd"
    if (short := where(rf"^[0-9]{{1,2}}-[0-9]+{gap}[0-9]{{1,2}}$")).any():
        raise table.error(key, short.arg_true()[0], f"could start or end with its year. {advice}")
    day_first, month_first = where(f"^{large}{gap}[0-9]"), where(f"^[0-9]{{1,2}}{gap}{large}{gap}")
    if day_first.any() or month_first.any():
        usual, odd = (
            ("dmy", month_first) if day_first.sum() >= month_first.sum() else ("mdy", day_first)
        )
        table.refuse(key, odd, f"does not fit the order of day and month in other rows ({usual})")
        return usual
    one, other = (_each_once(dates, partial(_days, formats=_DATES[o])) for o in ("dmy", "mdy"))
    # Nobody writes the month first with dots.
    if (differ := (one != other) & ~where(r"^[0-9]+\.")).any():
        cause = "could have the day or the month first, and no other row tells which"
        raise table.error(key, differ.arg_true()[0], f"{cause}. {advice}")
    return "dmy"
