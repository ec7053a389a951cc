"""Booking a ledger's transfers one by one, under all rules and both bounds at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from hacktrace.trace.accounts.account_rules import PARTS, AccountRule, start_rules

_CLEAN = (0,) * len(PARTS)
_PART_SCHEMA = dict.fromkeys(PARTS, pl.Int128())


@dataclass(frozen=True, eq=False)
class Booked:
    carried: pl.DataFrame
    """`row` and the stolen parts, for each transfer that could carry any."""
    repaid: pl.DataFrame
    """The same for what each transfer repaid of its receiver's overdraft, with that `amount`."""
    held: pl.DataFrame
    """The node's `row` and the stolen parts that it holds at the end."""


def book(
    transfers: pl.DataFrame,
    opening: Sequence[int],
    *,
    flagged: Collection[int],
    exits: Collection[int],
) -> Booked:
    """`transfers` has `sender`, `receiver`, `amount` and `seed`, which is true if it is stolen.

    an account has rules only while it could hold stolen money. What reaches an exit stays there.
    Stolen money that repays an overdraft is gone, since the account never holds it.
    """
    balances = list(opening)
    accounts: dict[int, tuple[AccountRule, ...]] = {}
    at_exits: dict[int, Sequence[int]] = {}
    carried, repaid = [], []
    columns = transfers.select("sender", "receiver", "amount", "seed")
    for row, (sender, receiver, amount, seed) in enumerate(columns.iter_rows()):
        if sender == receiver:
            continue
        parts: Sequence[int] = _CLEAN
        if paying := accounts.get(sender):
            covered = min(amount, balances[sender])
            parts = [rule.withdraw(covered) for rule in paying]
            if not paying[-1].stolen:
                del accounts[sender]
        if seed:
            parts = [amount] * len(PARTS)
        balances[sender] -= amount
        if parts[-1]:
            carried.append((row, *parts))
        if receiver is None:
            continue
        before = balances[receiver]
        balances[receiver] += amount
        if not parts[-1] and receiver not in accounts:
            continue
        if receiver in exits:
            so_far = at_exits.get(receiver, _CLEAN)
            at_exits[receiver] = [a + b for a, b in zip(so_far, parts, strict=True)]
            continue
        receiving = accounts[receiver] = accounts.get(receiver) or start_rules(max(0, before))
        for rule, part in zip(receiving, parts, strict=True):
            rule.deposit(amount, part)
        if before < 0:
            debt = min(amount, -before)
            repaid.append((row, debt, *(rule.withdraw(debt) for rule in receiving)))
            if not receiving[-1].stolen:
                del accounts[receiver]
    held = at_exits | {node: [rule.stolen for rule in own] for node, own in accounts.items()}
    held |= {node: [balances[node]] * len(PARTS) for node in flagged if balances[node] > 0}
    return Booked(
        _table(carried),
        _table(repaid, amount=pl.Int128()),
        _table([(node, *parts) for node, parts in held.items()]),
    )


def _table(rows: Sequence[tuple[int, ...]], **more: pl.DataType) -> pl.DataFrame:
    return pl.DataFrame(rows, {"row": pl.UInt32(), **more, **_PART_SCHEMA}, orient="row")
