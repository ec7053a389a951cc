"""Dates and clock times in words and digits. The order of day and month is never guessed."""

import re

import polars as pl

from hacktrace.tables.table import Table

_YEAR_FIRST = re.compile(
    r"\d{4}([-/])\d\d\1\d\d(?:([ T])\d\d:\d\d(:\d\d(?:\.\d+)?)?(Z| UTC|\+00:?00)?)?"
)
"""What programs write. If all cells are like the first, they need no taking apart."""
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: str(number)
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/., ]+)"
    r"(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?<c>[0-9]{1,4})"
    r"(?:(?:t|,? +(?:at +)?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)? *(?<half>[ap])?(?:\.?m\.?)?)?"
    r" *(?<utc>z|\+?utc|gmt|\(utc\))?"
    r"(?:(?<sign>[-+])(?<hours>[01]?[0-9]):?(?<minutes>[0-5][0-9])?(?: utc| \([a-z ]+\))?)?$"
)


def parse_dates(table: Table, key: str) -> tuple[pl.Series, pl.Series | None]:
    """The clock times as written, and the offset from UTC of those that state one."""
    cells = table.frame[key].cast(pl.String)
    if first := _YEAR_FIRST.fullmatch(cells[0]):
        mark, gap, seconds, utc = first.groups("")
        pattern = f"%Y{mark}%m{mark}%d{gap}{gap and '%H:%M'}{seconds and ':%S'}"
        for fraction in ["%.f"] if "." in seconds else ["", "%.f"]:
            if not (local := _parse_as(cells, pattern + fraction + utc)).has_nulls():
                return local, local - local if utc else None
    parts = table.text(key).str.normalize("NFKC").str.to_lowercase().str.extract_groups(_PARTS)
    fields = parts.struct.unnest()
    advice = "Write it like 2023-01-31 14:05:00, with an offset if it is not UTC"
    table.require(key, fields["a"], f"is not a time. {advice}")
    written, offsets = fields.select(local=_local(table, key, fields), offset=_offset())
    local = _parse_as(written, "%Y-%m-%d %H:%M:%S%.f")
    table.require(key, local, "is not a date and time that exists")
    return local, offsets if offsets.count() else None


def _parse_as(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _local(table: Table, key: str, fields: pl.DataFrame) -> pl.Expr:
    a, b, c = _number("a"), _number("b"), _number("c")
    year_first = a.is_not_null() & (pl.col("a").str.len_bytes() > 2)
    in_doubt = ~year_first & a.is_not_null() & b.is_not_null()
    order = table.dialect.date_order or _find_order(table, key, fields, in_doubt)
    year_first |= in_doubt & (order == "ymd") & (pl.col("c").str.len_bytes() <= 2)
    month_first = a.is_null() | (in_doubt & ~year_first & (order == "mdy"))
    year = pl.when(year_first).then("a").otherwise("c")
    full_year = year.cast(pl.Int64) + pl.when(year.str.len_bytes() == 2).then(2000).otherwise(0)
    month = pl.when(month_first).then("a").otherwise("b").replace(_MONTHS)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    hour = _number("hour").fill_null(0)
    afternoon = (pl.col("half") == "p").cast(pl.Int64) * 12
    hour = (
        pl.when(pl.col("half").is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + afternoon)
    )
    fraction = pl.col("fraction").fill_null("0").str.head(6)
    clock = [_number(name).fill_null(0) for name in ("minute", "second")]
    return pl.format("{}-{}-{} {}:{}:{}.{}", full_year, month, day, hour, *clock, fraction)


def _find_order(table: Table, key: str, fields: pl.DataFrame, in_doubt: pl.Expr) -> str:
    a, b = _number("a"), _number("b")
    day_first, month_first, differ, short = fields.select(
        day_first=in_doubt & (a > 12),
        month_first=in_doubt & (b > 12),
        # Nobody writes the month first with dots.
        differ=in_doubt & (a != b) & ~pl.col("mark").str.starts_with("."),
        short=in_doubt & (pl.col("c").str.len_bytes() <= 2) & (pl.col("mark") == "-"),
    )
    advice = "Say which with `date_order=dmy`, mdy or ymd"
    if short.any():
        raise table.error(key, short.arg_true()[0], f"could start or end with its year. {advice}")
    if day_first.any() or month_first.any():
        usual, odd = (
            ("dmy", month_first) if day_first.sum() >= month_first.sum() else ("mdy", day_first)
        )
        table.refuse(key, odd, f"does not fit the order of day and month in other rows ({usual})")
        return usual
    if differ.any():
        cause = "could have the day or the month first, and no other row tells which"
        raise table.error(key, differ.arg_true()[0], f"{cause}. {advice}")
    return "dmy"


def _offset() -> pl.Expr:
    minutes = _number("hours") * 60 + _number("minutes").fill_null(0)
    signed = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes)
    stated = signed.fill_null(pl.when(pl.col("utc").is_not_null()).then(0))
    return pl.duration(minutes=stated, time_unit="us")
