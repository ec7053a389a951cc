"""Which way each row of a statement goes, and how much it moves."""

from dataclasses import dataclass

import polars as pl

from hacktrace.errors import InputError
from hacktrace.subnetwork.importers.statements.layouts import PAYS, RECEIVES
from hacktrace.tables.grid import float_text
from hacktrace.tables.table import Table, tidy
from hacktrace.tables.units import unit_in_header, units_named

_MINUS = r"^[^\d.,]*[-−–(]|\d\s*[-−–]$|(?i:[\d\s]dr\.?)$"
_PLUS = r"^[^\d.,]*\+|\d\s*\+$|(?i:[\d\s]cr\.?)$"
_SIGN = r"^([^\d.,]*?)[-−–+(]\s*|\)|\s*[-−–+]$"
_ZERO = r"^(\p{Sc}|[A-Z]{3})?\s*[.,]?0[0.,]*\s*(\p{Sc}|[A-Z]{3,4})?$"


@dataclass(frozen=True, eq=False)
class Movements:
    amounts: pl.Series
    """As they are written, without a sign. Null where a row moves nothing."""
    pays: pl.Series
    header: str
    """Of the column or columns that they come from."""
    unit: str
    assumed: bool = False
    """No amount has a sign, and nothing else says that all of them are receipts."""


def without_sign(table: Table, key: str) -> tuple[pl.Series, pl.Series]:
    """The digits of a column, and whether each is negative: `-5`, `(5)`, `5-` or `5 DR`."""
    cells = table.frame[key]
    text = tidy(float_text(cells) if cells.dtype == pl.Float64 else cells)
    digits = text.str.replace(r"(?i)([\d\s])[dc]r\.?$", "${1}").str.replace_all(_SIGN, "${1}")
    return tidy(digits), text.str.contains(_MINUS).fill_null(False)


def with_plain_sign(table: Table, key: str) -> pl.Series:
    """A column in which a negative number has a minus right before its first digit."""
    if table.frame[key].dtype != pl.String:
        return table.frame[key]
    digits, negative = without_sign(table, key)
    return digits.str.replace(r"[.,]?\d", "-${0}").zip_with(negative, digits)


def read_movements(table: Table) -> Movements:
    keys = [key for key in ("debit", "credit") if key in table] or ["amount"]
    headers = [table.headers[key] for key in keys]
    units = {unit_in_header(name) or min(units_named(name), default="") for name in headers} - {""}
    if len(units) > 1:
        raise InputError(
            f"{table.path}: the columns {' and '.join(map(repr, headers))} are in different units, "
            "so they are no statement of one account. Give each currency a file of its own."
        )
    header, unit = " or ".join(headers), min(units, default="")
    if len(keys) == 2:
        return Movements(*_from_two_columns(table), header, unit)
    (key,) = keys
    amounts, negative = _moving(table, key)
    moves = amounts.is_not_null()
    if key == "debit":
        pays = negative if negative.filter(moves).all() else ~negative
        return Movements(amounts, pays, header, unit)
    if key == "amount" and "direction" in table:
        return Movements(amounts, _directions(table, moves, negative), header, unit)
    signed = key == "credit" or negative.any() or table.text(key).str.contains(_PLUS).any()
    return Movements(amounts, negative, header, unit, assumed=not signed)


def unsigned_error(table: Table) -> InputError:
    header = table.headers["amount"]
    return InputError(
        f"{table.path}, column {header!r}: no amount has a sign, so the statement does not show "
        f"which way the money went. Use `columns=credit={header}` if all rows are receipts, or "
        f"`columns=debit={header}` if all are payments. If a column says which, name it with "
        "`columns=direction=HEADER`."
    )


def _moving(table: Table, key: str) -> tuple[pl.Series, pl.Series]:
    amounts, negative = without_sign(table, key)
    zero = amounts.str.contains(_ZERO).fill_null(False)
    return amounts.set(zero, None), negative & ~zero & amounts.is_not_null()


def _from_two_columns(table: Table) -> tuple[pl.Series, pl.Series]:
    (paid, paid_less), (got, got_less) = _moving(table, "debit"), _moving(table, "credit")
    table.refuse(
        "debit",
        paid.is_not_null() & got.is_not_null(),
        f"stands beside an amount in {table.headers['credit']!r}. Give each a row of its own",
    )
    # Some banks write every payment with a minus. Among others without one, it could be a reversal.
    for key, other, less in (("debit", "credit", paid_less), ("credit", "debit", got_less)):
        if key == "credit" or less.sum() != paid.count():
            cause = f"is negative. If it is a reversal, move it to {table.headers[other]!r}; "
            table.refuse(key, less, cause + "either way, take off its sign")
    return paid.fill_null(got), paid.is_not_null()


def _directions(table: Table, moves: pl.Series, negative: pl.Series) -> pl.Series:
    words = table.text("direction").str.to_lowercase().str.strip_suffix(".")
    pays, receives = (words.str.contains(f"^({w})$").fill_null(False) for w in (PAYS, RECEIVES))
    cause = "does not say whether money went in or out. Write 'in' or 'out'"
    table.refuse("direction", moves & ~pays & ~receives, cause)
    if negative.any():
        cause = f"does not fit the direction in {table.headers['direction']!r}. Correct one of them"
        table.refuse("amount", moves & (negative != pays), cause)
    return pays
