"""Times as people, spreadsheets and databases write them, read into UTC."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.columns import MAX_SPAN_DAYS, TIME
from hacktrace.tables.columns import remark
from hacktrace.tables.dates import parse_dates
from hacktrace.tables.options import PLAIN, Dialect, TimeUnit
from hacktrace.tables.table import Table, setting_table

_ZONE = "((in)?(utc|gmt)[0-9]*|unix|epoch|iso|local|ms|s)?"
_EVENT = "(block|tx|txn|tran|transaction|transfer|evtblock|unix|utc|event|booking|posting|payment)?"
DATE_NAME = f"{_EVENT}date{_ZONE}"
TIME_NAMES = (
    "unix(time|timestamp)|epoch",
    f"{_EVENT}(timestamp|datetime|dateandtime){_ZONE}|ts",
    f"{_EVENT}time{_ZONE}",
    DATE_NAME,
    "(created|executed|confirmed|blocksigned)(at)?|(sent|occurred)at|valuedate|when|day|step|datum",
)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS = range(1900, 2200)
_MICROSECONDS = {
    "milliseconds": 10**3,
    "seconds": 10**6,
    "hours": 3600 * 10**6,
    "days": 86400 * 10**6,
}
_LONE_DAYS = 2 * 365
_EXCEL_EPOCH = 25_569
_UNIX_SECONDS = (1e8, 5e9)
_Kind = Literal["days", "excel", "yyyymmdd", "unix"]
_RANGES: dict[_Kind, tuple[float, float]] = {
    "days": (0, 10_000),
    "excel": (_EXCEL_EPOCH, 73_051),  # 1970 to 2100
    "yyyymmdd": (19_700_101, 21_000_101),
    "unix": (_UNIX_SECONDS[0], 1e19),
}
_OFFSET = re.compile(r"(?:UTC|GMT)?\s*(?:([-+])([01]?\d):?([0-5]\d)?)?", re.IGNORECASE)
_UTC_IN_HEADER = re.compile(r"(?:UTC|GMT)(?:\s*[-+]\d\d?:?(?:\d\d)?)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Times:
    values: pl.Series
    counted_in: TimeUnit | None = None
    """Set if the file counts days or hours, so that the calendar dates are only a convention."""


def read_times(table: Table, key: str, *, origin: datetime = EPOCH) -> Times:
    """Read a column into UTC. Day and hour numbers count from `origin`."""
    cells = table.frame[key]
    table.refuse(key, cells.is_null(), "is not a time")
    if cells.is_empty():
        return Times(cells.clear().cast(pl.Int64).cast(TIME))
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        times = Times(cells.dt.convert_time_zone("UTC").cast(TIME))
    elif cells.dtype in (pl.Datetime, pl.Date):
        times = Times(_from_local(table, key, cells.cast(pl.Datetime("us"))))
    elif (numbers := _as_numbers(table, key)) is not None:
        times = _from_numbers(table, key, numbers, origin)
    else:
        local, offsets = parse_dates(table, key)
        if offsets is None:
            times = Times(_from_local(table, key, local))
        else:
            zoned = (local - offsets).dt.replace_time_zone("UTC")
            plain = local.set(offsets.is_not_null(), None)
            times = Times(zoned.fill_null(_from_local(table, key, plain)))
    _check_span(table, key, times.values)
    return Times(times.values.alias(key), times.counted_in)


def parse_time(setting: str, value: str, dialect: Dialect = PLAIN) -> datetime:
    """A time given as a setting, in any form that a column could have."""
    times = read_times(setting_table(setting, value, dialect), "value")
    if times.counted_in and re.fullmatch(r"\s*(199|2[01]\d)\d\s*", value):
        raise InputError(f"{setting}: {value!r} is only a year. Write a date like 2023-01-31.")
    time: datetime = times.values[0]
    return time.astimezone(UTC)


def lone_time(times: pl.Series) -> int | None:
    """The place of a first or last time that is years from its neighbour, and the rest are not."""
    days = times.to_physical() // _MICROSECONDS["days"]
    if len(days) < 4 or days[days.arg_max() or 0] - days[days.arg_min() or 0] < _LONE_DAYS:
        return None
    first, second, last_but_one, last = days.sort().gather([0, 1, -2, -1])
    if second - first > max(_LONE_DAYS, last - second):
        return days.arg_min()
    return days.arg_max() if last - last_but_one > max(_LONE_DAYS, last_but_one - first) else None


def _as_numbers(table: Table, key: str) -> pl.Series | None:
    """The column as numbers, if that is what most of it is."""
    cells = table.frame[key]
    if cells.dtype.is_numeric():
        numbers = cells.cast(pl.Float64)
    else:
        sample = _numbers_in(cells.head(101))
        if sample.null_count() * 2 > len(sample):
            return None
        numbers = cells.cast(pl.Float64, strict=False)
        numbers = _numbers_in(cells) if numbers.has_nulls() else numbers
    table.refuse(key, ~numbers.is_finite().fill_null(False), "is not a number like the other times")
    if cells.dtype == pl.String and (numbers.abs() > _UNIX_SECONDS[0]).all():
        cut = cells.str.contains(r"^\s*\d(?:[.,]\d{0,5})?[eE]\+?\d+\s*$")
        if cut.all():
            raise table.error(key, 0, "has lost its last digits in a spreadsheet. Export it again")
    return numbers


def _numbers_in(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String).str.strip_chars()
    grouped = text.str.contains(r"^\d{1,3}(?:[,. \u00a0\u202f]\d{3}){3,}$")
    text = text.str.replace_all(r"\D", "").zip_with(grouped, text)
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _from_numbers(table: Table, key: str, numbers: pl.Series, origin: datetime) -> Times:
    unit = table.dialect.time_unit or _kind_of_number(table, key, numbers)
    if unit == "unix":
        return Times(_from_unix(table, key, numbers))
    if unit == "yyyymmdd":
        days = numbers.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
        table.refuse(key, days.is_null(), "is not a date")
        return Times(_from_local(table, key, days.cast(pl.Datetime("us"))))
    if unit == "excel":
        # A serial number seldom has the digits for less than a second.
        seconds = ((numbers - _EXCEL_EPOCH) * 86_400).round()
        return Times(_from_local(table, key, _instants(table, key, seconds * 10**6)))
    counted = unit in ("days", "hours")
    start = (origin - EPOCH) // timedelta(microseconds=1) if counted else 0
    instants = _instants(table, key, numbers * float(_MICROSECONDS[unit]) + float(start))
    return Times(instants.dt.replace_time_zone("UTC"), unit if counted else None)


def _kind_of_number(table: Table, key: str, numbers: pl.Series) -> _Kind:
    middle = numbers.quantile(0.5, "lower") or 0.0
    kinds = (kind for kind, (low, high) in _RANGES.items() if low <= middle <= high)
    kind: _Kind = next(kinds, "unix")
    table.refuse(
        key,
        ~numbers.is_between(*_RANGES[kind]),
        "is not plainly a Unix time, an Excel date or a day number like the rest of its column. "
        "If it is right, say what the column counts with `time_unit`",
    )
    return kind


def _from_unix(table: Table, key: str, numbers: pl.Series) -> pl.Series:
    """Seconds, milliseconds, microseconds and nanoseconds differ a thousandfold in size."""
    number = pl.col(key)
    low, high = _UNIX_SECONDS
    scaled = pl.coalesce(
        pl.when(number.is_between(low * size, high * size)).then(number * (1e6 / size))
        for size in (1.0, 1e3, 1e6, 1e9)
    )
    microseconds = numbers.to_frame(key).select(scaled).to_series()
    return _instants(table, key, microseconds).dt.replace_time_zone("UTC")


def _instants(table: Table, key: str, microseconds: pl.Series) -> pl.Series:
    table.refuse(key, (microseconds.abs() > 7e15).fill_null(True), "is not a time in our era")
    return microseconds.round().cast(pl.Int64).cast(pl.Datetime("us"))


def _from_local(table: Table, key: str, local: pl.Series) -> pl.Series:
    zone = _zone(table, key)
    if fixed := _OFFSET.fullmatch(zone):
        sign, hours, minutes = fixed.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
        return (local - offset if offset else local).dt.replace_time_zone("UTC")
    try:
        zoned = local.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"`time_zone={zone}` is not a known zone. Write it like Europe/Berlin or +02:00."
        ) from error
    table.refuse(
        key,
        zoned.is_null() & local.is_not_null(),
        f"falls in the hour when clocks changed in {zone}. Add its offset, such as +02:00",
    )
    return zoned.dt.convert_time_zone("UTC")


def _zone(table: Table, key: str) -> str:
    """What the header says comes first, as an offset in a cell does."""
    header = table.headers[key]
    if stated := _UTC_IN_HEADER.search(header):
        return stated[0]
    if table.dialect.time_zone:
        return table.dialect.time_zone.strip()
    if re.fullmatch(r"[A-Z]{1,4}T|[A-Z][a-z]+/[A-Z]\w+|(?i:local.*)", remark(header)):
        raise InputError(
            f"{table.path}, column {header!r}: these times are not in UTC. Name their zone, such "
            "as `time_zone=Europe/Berlin` or `time_zone=+02:00`."
        )
    return "UTC"


def _check_span(table: Table, key: str, times: pl.Series) -> None:
    instants = times.to_physical()
    first, last = instants.arg_min() or 0, instants.arg_max() or 0
    for at in (first, last):
        if times.slice(at, 1).dt.year().item() not in _YEARS:
            raise table.error(key, at, "is not a time in our era. Check its year")
    if (instants[last] - instants[first]) // _MICROSECONDS["days"] > MAX_SPAN_DAYS:
        middle = instants.median()
        odd, other = (
            (first, last) if middle - instants[first] > instants[last] - middle else (last, first)
        )
        raise table.error(
            key,
            odd,
            f"is more than the limit of {MAX_SPAN_DAYS // 366} years from row "
            f"{table.rows[other]}. Check its year",
        )
