"""Amounts that are signed as one account sees them, in rows that name both parties."""

from pathlib import Path

import polars as pl

from hacktrace.tables.amounts import Amounts
from hacktrace.tables.options import one_or_more
from hacktrace.tables.table import Table


def holder_of(sender: pl.Series, receiver: pl.Series, paid: pl.Series) -> str | None:
    """The one node that sends in every paid row and receives in every other."""
    holders = sender.zip_with(paid, receiver).drop_nulls().unique()
    return str(holders[0]) if len(holders) == 1 else None


def named_holder(table: Table) -> str | None:
    """As the user gave it, for this file with FILE=NAME or else for any."""
    given = [str(each).rpartition("=") for each in one_or_more(table.dialect.statement_of or ())]
    names = {Path(file).name: name for file, _, name in given}
    return names.get(table.path.name) or names.get("")


def unsigned(table: Table, amounts: Amounts) -> Amounts:
    """A minus could also reverse a transfer, so it is dropped only where it cannot mean that."""
    if not (paid := amounts.values < 0).any():
        return amounts
    moved = table.filter(amounts.values != 0)
    paid_out = paid.filter(amounts.values != 0)
    holder = holder_of(moved.text("sender"), moved.text("receiver"), paid_out)
    with_plus = moved.text("amount").filter(~paid_out).str.contains("+", literal=True)
    signed = len(with_plus) > 0 and with_plus.all()
    if not holder or not (signed or holder.lower() == (named_holder(table) or "").lower()):
        cure = (
            f"If the signs are as {holder:.100} sees them, say so with `statement_of={holder:.100}`"
            if holder
            else "If this is one account's statement, name the other party's column with "
            "`columns=counterparty=HEADER`, and choose no sender or receiver. Otherwise write it "
            "without its sign, with the node that paid as the sender"
        )
        table.refuse("amount", paid, f"is negative, which an amount here cannot be. {cure}")
    return Amounts(amounts.values.abs(), amounts.decimals, amounts.rounded)
