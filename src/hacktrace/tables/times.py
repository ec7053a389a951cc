"""Times as people, spreadsheets and databases write them, read into UTC."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.columns import MAX_SPAN_DAYS, TIME
from hacktrace.tables.columns import remark, words
from hacktrace.tables.dates import parse_dates
from hacktrace.tables.grid import repeated
from hacktrace.tables.options import PLAIN, Dialect, TimeUnit
from hacktrace.tables.table import Table, setting_table
from hacktrace.tables.zones import ABBREVIATIONS, zone_named

_ZONE = "((in)?(utc|gmt)[0-9]*|unix|epoch|iso|local|ms|s)?"
_EVENT = "(block|tx|txn|tran|transaction|transfer|evtblock|unix|utc|event|booking|posting|payment)?"
DATE_NAME = f"{_EVENT}date{_ZONE}"
TIME_NAMES = (
    "unix(time|timestamp)|epoch",
    f"{_EVENT}(timestamp|datetime|dateandtime){_ZONE}|ts",
    f"{_EVENT}time{_ZONE}",
    DATE_NAME,
    "(created|executed|confirmed|blocksigned)(at)?|(sent|occurred)at|valuedate|when|day|step|datum",
    "completeddate(utc)?|datecompleted(utc)?|buchungs(tag|datum)",
)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ERA = [datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1900, 2200)]
_MICROSECONDS = {
    "milliseconds": 10**3,
    "seconds": 10**6,
    "hours": 3600 * 10**6,
    "days": 86400 * 10**6,
}
_LONE_GAP = 2 * 365 * _MICROSECONDS["days"]
_EXCEL_EPOCH = 25_569
_UNIX_SECONDS = (1e8, 5e9)
_Kind = Literal["days", "excel", "yyyymmdd", "unix"]
_RANGES: dict[_Kind, tuple[float, float]] = {
    "days": (0, 10_000),
    "excel": (_EXCEL_EPOCH, 73_051),  # 1970 to 2100
    "yyyymmdd": (19_700_101, 21_000_101),
    "unix": (_UNIX_SECONDS[0], 1e19),
}
_GROUPED = r"\d{1,3}(?:[,. \u00a0\u202f]\d{3}){3,}"
_NUMBER = re.compile(rf"{_GROUPED}|[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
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
    table.require(key, cells, "is not a time")
    if cells.is_empty():
        return Times(cells.clear().cast(pl.Int64).cast(TIME))
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        times = Times(cells.dt.convert_time_zone("UTC").cast(TIME))
    elif cells.dtype in (pl.Datetime, pl.Date):
        times = Times(_from_local(table, key, cells.cast(pl.Datetime("us"))))
    elif (numbers := _as_numbers(table, key)) is not None:
        times = _from_numbers(table, key, numbers, origin)
    else:
        times = Times(_from_text(table, key, *parse_dates(table, key)))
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
    ticks = times.cast(pl.Int64)
    if len(ticks) < 4 or ticks[ticks.arg_max() or 0] - ticks[ticks.arg_min() or 0] < _LONE_GAP:
        return None
    first, second, last_but_one, last = ticks.sort().gather([0, 1, -2, -1])
    if second - first > max(_LONE_GAP, last - second):
        return ticks.arg_min()
    return ticks.arg_max() if last - last_but_one > max(_LONE_GAP, last_but_one - first) else None


def _from_text(table: Table, key: str, local: pl.Series, offsets: pl.Series | None) -> pl.Series:
    if offsets is None:
        return _from_local(table, key, local)
    zoned = (local - offsets).cast(TIME)
    if not zoned.has_nulls():
        return zoned
    return zoned.fill_null(_from_local(table, key, local.set(offsets.is_not_null(), None)))


def _as_numbers(table: Table, key: str) -> pl.Series | None:
    """The column as numbers, if that is what most of it is."""
    cells = table.frame[key]
    if not cells.dtype.is_numeric():
        cells = cells.cast(pl.String)
        sample = cells.head(101).to_list()
        if sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in sample) * 2 < len(sample):
            return None
    if (numbers := cells.cast(pl.Float64, strict=False)).has_nulls():
        text = cells.str.strip_chars()
        text = text.str.replace_all(r"\D", "").zip_with(text.str.contains(f"^{_GROUPED}$"), text)
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    table.refuse(key, ~numbers.is_finite().fill_null(False), "is not a number like the other times")
    if cells.dtype == pl.String and (numbers.abs() > _UNIX_SECONDS[0]).all():
        cut = cells.str.contains(r"^\s*\d(?:[.,]\d{0,5})?[eE]\+?\d+\s*$")
        if cut.all():
            raise table.error(key, 0, "has lost its last digits in a spreadsheet. Export it again")
    return numbers


def _from_numbers(table: Table, key: str, numbers: pl.Series, origin: datetime) -> Times:
    unit = table.dialect.time_unit or _kind_of_number(table, key, numbers)
    if unit == "unix":
        # Seconds, milliseconds, microseconds and nanoseconds differ a thousandfold in size.
        low, high = _UNIX_SECONDS
        scaled = pl.coalesce(
            pl.when(pl.first().is_between(low * size, high * size)).then(pl.first() * (1e6 / size))
            for size in (1.0, 1e3, 1e6, 1e9)
        )
        return Times(_instants(table, key, numbers.to_frame().select(scaled)[:, 0]).cast(TIME))
    if unit == "yyyymmdd":
        days = numbers.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
        table.require(key, days, "is not a date")
        return Times(_from_local(table, key, days.cast(pl.Datetime("us"))))
    if unit == "excel":
        # A serial number seldom has the digits for less than a second.
        seconds = ((numbers - _EXCEL_EPOCH) * 86_400).round()
        return Times(_from_local(table, key, _instants(table, key, seconds * 10**6)))
    counted = unit in ("days", "hours")
    start = (origin - EPOCH) // timedelta(microseconds=1) if counted else 0
    instants = _instants(table, key, numbers * float(_MICROSECONDS[unit]) + float(start))
    return Times(instants.cast(TIME), unit if counted else None)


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


def _instants(table: Table, key: str, microseconds: pl.Series) -> pl.Series:
    table.refuse(key, (microseconds.abs() > 7e15).fill_null(True), "is not a time in our era")
    return microseconds.round().cast(pl.Int64).cast(pl.Datetime("us"))


def _from_local(table: Table, key: str, local: pl.Series) -> pl.Series:
    """What the header says comes first, as an offset in a cell does. Then a column of zones."""
    if stated := _UTC_IN_HEADER.search(_time_headers(table, key)):
        return _in_zone(table, key, local, stated[0])
    if "time_zone" in table:
        return _by_column(table, key, local)
    return _in_zone(table, key, local, _zone(table, key))


def _by_column(table: Table, key: str, local: pl.Series) -> pl.Series:
    cells = table.text("time_zone").fill_null("")
    written = cells.filter(local.is_not_null()).unique(maintain_order=True)
    in_hours = "offset" in table.headers["time_zone"].lower()
    zones = {cell: zone_named(cell, in_hours=in_hours) for cell in written}
    unclear = [cell for cell, zone in zones.items() if zone is None]
    if unclear and (len(unclear) > 1 or not table.dialect.time_zone):
        cure = (
            "Write each zone like Europe/Berlin or +02:00"
            if len(unclear) > 1
            else "Say which is meant, such as `time_zone=Asia/Kolkata` or `time_zone=+02:00`"
        )
        table.refuse("time_zone", cells == unclear[0], f"does not name one time zone. {cure}")
    times = repeated(None, len(local), TIME)
    for cell, zone in zones.items():
        here = cells == cell
        part = _in_zone(table.filter(here), key, local.filter(here), zone or _zone(table, key))
        times.scatter(here.arg_true(), part)
    return times


def _in_zone(table: Table, key: str, local: pl.Series, zone: str) -> pl.Series:
    if fixed := _OFFSET.fullmatch(zone):
        sign, hours, minutes = fixed.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
        return (local - offset if offset else local).cast(TIME)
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


def _time_headers(table: Table, key: str) -> str:
    """Where a date and a clock time are apart, either can name the zone."""
    return (
        f"{table.headers[key]} {table.headers['date']}" if "date" in table else table.headers[key]
    )


def _zone(table: Table, key: str) -> str:
    if table.dialect.time_zone:
        return table.dialect.time_zone.strip()
    headers = _time_headers(table, key)
    in_remark = re.fullmatch(r"[A-Z]{1,4}T|[A-Z][a-z]+/[A-Z]\w+|(?i:local.*)", remark(headers))
    if in_remark or any(word.upper() in ABBREVIATIONS for word in words(headers)):
        raise InputError(
            f"{table.path}, column {table.headers[key]!r}: these times are not in UTC. Name their "
            "zone, such as `time_zone=Europe/Berlin` or `time_zone=+02:00`."
        )
    if other := table.headers.get("other_zone"):
        raise InputError(
            f"{table.path}, column {other!r} holds time zones, and the times state none. If they "
            f"are the zones of the times, say so with `columns=time_zone={other}`. Otherwise name "
            "the zone of the times, such as `time_zone=UTC`."
        )
    return "UTC"


def _check_span(table: Table, key: str, times: pl.Series) -> None:
    instants = times.cast(pl.Int64)
    first, last = instants.arg_min() or 0, instants.arg_max() or 0
    for at in (first, last):
        if not _ERA[0] <= instants[at] / 1e6 < _ERA[1]:
            raise table.error(key, at, "is not a time in our era. Check its year")
    if (instants[last] - instants[first]) // _MICROSECONDS["days"] > MAX_SPAN_DAYS:
        middle = instants.median()
        early = middle - instants[first] > instants[last] - middle
        odd, other = (first, last) if early else (last, first)
        cause = f"is more than the limit of {MAX_SPAN_DAYS // 366} years from row"
        raise table.error(key, odd, f"{cause} {table.rows[other]}. Check its year")
