"""Amounts as people write them, read into exact integers."""

from dataclasses import dataclass

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import unit_name
from hacktrace.money.unit import Unit
from hacktrace.tables.grid import float_text
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.tables.table import Table, setting_table
from hacktrace.tables.units import KNOWN_UNIT

MAX_DECIMALS = 24
MAX_DIGITS = 33
"""Of a column's sum, which leaves room within 128 bits."""

_SIGN = r"(?:US)?\p{Sc}|Ξ"
_BEFORE = rf"^([-+−]?)\s*({_SIGN}|(?i:{KNOWN_UNIT}))\s*([-+.\d])"
_AFTER = rf"([\d.])\s*({_SIGN}|(?i:{KNOWN_UNIT})|\s[A-Z][A-Z\d]{{2,9}})$"
_MULTIPLES = ["MLN", "MIO", "MIL", "MRD", "BLN", "MILLION", "BILLION", "THOUSAND"]
_EXPONENT = r"(?:[eE][-+]?\d{1,3})?"


@dataclass(frozen=True, eq=False)
class Amounts:
    values: pl.Series
    """Int128 counts of 10^-decimals. Null only where blank cells were allowed."""
    decimals: int
    """The fewest that hold every value."""
    rounded: bool = False
    """Some value had more decimals than fit."""

    def trimmed(self) -> Amounts:
        """Trailing zeros are a matter of spelling, so they must not change the result."""
        values, decimals, ten = self.values, self.decimals, pl.Series([10], dtype=pl.Int128)
        while decimals and not any((part % ten != 0).any() for part in (values[:99], values)):
            values, decimals = values // ten, decimals - 1
        return Amounts(values, decimals, self.rounded)

    def at(self, decimals: int) -> pl.Series:
        """The values as counts of a step that is at least as fine."""
        if decimals == self.decimals:
            return self.values
        factor = 10 ** (decimals - self.decimals)
        if self.values.cast(pl.Float64).abs().sum() * factor >= 10.0 ** (MAX_DIGITS + 1):
            raise InputError(
                f"With {decimals} decimals the amounts need over {MAX_DIGITS} digits, which is "
                "past the limit. Are they all in the same unit?"
            )
        return self.values * pl.Series([factor], dtype=pl.Int128)


def read_amounts(table: Table, key: str, *, blank: bool = False, signed: bool = False) -> Amounts:
    """Read a column exactly. Currency signs are passed over; `units_beside` tells what they are."""
    cells = table.frame[key]
    text = float_text(cells) if cells.dtype == pl.Float64 else cells.cast(pl.String)
    if not cells.dtype.is_numeric() and not _is_plain(table, text):
        text = _plain_numbers(table, key)
    if not blank:
        table.require(key, text, "is not an amount")
    amounts = _exact(table, key, text)
    if not signed:
        table.refuse(key, amounts.values < 0, "is negative, which an amount here cannot be")
    return amounts


def parse_amount(setting: str, value: str, unit: Unit, dialect: Dialect = PLAIN) -> int:
    """An amount given as a setting, as an integer of `unit`."""
    table = setting_table(setting, value, dialect)
    written = units_beside(table, "value")
    if written is not None and unit.name and written[0] != unit.name:
        raise table.error("value", 0, f"is not in {unit.name}, the unit of the transfers")
    amounts = read_amounts(table, "value")
    if amounts.decimals > unit.decimals:
        raise table.error(
            "value", 0, f"has more than the {unit.decimals} decimals of the transfers"
        )
    amount: int = amounts.values[0] * 10 ** (unit.decimals - amounts.decimals)
    if amount >= 10**MAX_DIGITS:
        raise table.error("value", 0, "is too large to be an amount")
    return amount


def units_beside(table: Table, key: str) -> pl.Series | None:
    """The currency written in each cell, as in `$5` or `1.5 ETH`, if any cell has one."""
    cells = table.frame[key]
    if cells.dtype != pl.String or _all_numbers(cells):
        return None
    text = table.text(key)
    written = text.str.extract(_BEFORE, 2).fill_null(text.str.extract(_AFTER, 2)).str.strip_chars()
    names = {name: unit_name(name) for name in written.drop_nulls().unique()}
    return written.replace(names) if names else None


def _all_numbers(text: pl.Series) -> bool:
    return text.cast(pl.Float64, strict=False).null_count() == text.null_count()


def _is_plain(table: Table, text: pl.Series) -> bool:
    # Where commas could not separate the cells, a point may well group thousands.
    mark = table.dialect.decimal_mark
    return (mark == "." or (mark is None and table.separator != ";")) and _all_numbers(text)


def _plain_numbers(table: Table, key: str) -> pl.Series:
    """Only digits, a sign, a decimal point and an exponent."""
    text = table.text(key).str.normalize("NFKC").str.replace("−", "-", literal=True)
    multiple = text.str.extract(_AFTER, 2).str.strip_chars().is_in(_MULTIPLES)
    table.refuse(key, multiple, "must be written out in digits")
    text = text.str.replace(_BEFORE, "${1}${3}").str.replace(_AFTER, "${1}")
    text = text.str.replace(r"^([-+])\s+", "${1}")
    fits = {mark: text.str.contains(_number_pattern(mark)) for mark in ".,"}
    table.refuse(key, ~fits["."] & ~fits[","], "is not an amount")
    mark = table.dialect.decimal_mark or _find_mark(table, key, text, fits)
    source = "`decimal_mark` gives" if table.dialect.decimal_mark else "other rows have"
    table.refuse(key, ~fits[mark], f"does not fit the decimal mark {mark!r} that {source}")
    return text.str.replace_all(rf"[^-\deE{mark}]", "").str.replace(",", ".", literal=True)


def _number_pattern(mark: str) -> str:
    other = "," if mark == "." else r"\."
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{other} '’][0-9]{{3}})+"
    lakhs = rf"[1-9][0-9]?(?:{other}[0-9]{{2}})+{other}[0-9]{{3}}"
    whole = f"(?:[0-9]+|{grouped}|{lakhs})"
    return rf"^[-+]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}$"


def _find_mark(table: Table, key: str, text: pl.Series, fits: dict[str, pl.Series]) -> str:
    points, commas = (fits["."] & ~fits[","]).sum(), (fits[","] & ~fits["."]).sum()
    if points or commas:
        return "." if points >= commas else ","
    if table.text(key).str.contains(r"^(US)?[$£]").any():  # only English puts these first
        return "."
    doubtful = text.str.contains("[.,]" if table.separator == ";" else ",")
    table.refuse(
        key,
        doubtful & doubtful.is_first_distinct(),
        "could have thousands or decimals after its mark, and no other row tells which. Say what "
        "starts the decimals with `decimal_mark=.` (a point) or `decimal_mark=,` (a comma)",
    )
    return "."


def _exact(table: Table, key: str, text: pl.Series) -> Amounts:
    sizes = text.cast(pl.Float64, strict=False).abs()
    table.refuse(key, sizes >= float("inf"), "is not an amount")  # as is NaN
    table.refuse(key, sizes >= 10.0**MAX_DIGITS, "is too large to be an amount")
    room = min(MAX_DECIMALS, MAX_DIGITS - len(f"{sizes.sum():.0f}"))
    written = _most_decimals(text)
    decimals = max(0, min(written, room))
    values = text.cast(pl.Decimal(38, decimals), strict=False).to_physical()
    if values.null_count() > text.null_count():
        table.refuse(key, values.is_null() & text.is_not_null(), "is not an amount")
    rounded = (
        written > decimals and _most_decimals(text.str.replace(r"(\.\d*?)0+$", "${1}")) > decimals
    )
    return Amounts(values, decimals, rounded).trimmed()


def _most_decimals(text: pl.Series) -> int:
    cell, cells = pl.col("text"), text.to_frame("text")
    after_point = cell.str.len_bytes() - cell.str.find(".", literal=True) - 1
    most, scientific = cells.select(after_point.max(), e=cell.str.contains("[eE]").any()).row(0)
    if scientific:
        fraction = cell.str.extract(r"\.(\d*)").str.len_bytes().cast(pl.Int64).fill_null(0)
        exponent = cell.str.extract(r"[eE](.*)").cast(pl.Int64, strict=False).fill_null(0)
        most = cells.select((fraction - exponent).max()).item()
    return int(most or 0)
