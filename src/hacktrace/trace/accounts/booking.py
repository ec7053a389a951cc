"""Booking a ledger's transfers one by one, under all rules at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from hacktrace.trace.accounts.account_rules import PARTS, AccountRule, start_rules
from hacktrace.trace.accounts.bounds import Bounds
from hacktrace.trace.settings import ACCOUNT_POLICIES

_CLEAN = (0,) * len(ACCOUNT_POLICIES)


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
    bounds: Bounds,
    *,
    flagged: Collection[int],
    exits: Collection[int],
) -> Booked:
    """`transfers` has `sender`, `receiver`, `amount` and `seed`, which is true if it is stolen.

    An account has rules only while it could hold stolen money. What reaches an exit stays there.
    Stolen money that repays an overdraft is gone, since the account never holds it.
    """
    balances = list(opening)
    accounts: dict[int, tuple[AccountRule, ...]] = {}
    at_exits: dict[int, Sequence[int]] = {}
    carried, repaid, debts = [], [], {}
    may_repay = {row for row, _, _ in bounds.repaid}
    columns = transfers.select("sender", "receiver", "amount", "seed")
    for row, (sender, receiver, amount, seed) in enumerate(columns.iter_rows()):
        if sender == receiver:
            continue
        parts: Sequence[int] = _CLEAN
        if paying := accounts.get(sender):
            covered = min(amount, balances[sender])
            parts = [rule.withdraw(covered) for rule in paying]
            if not any(rule.stolen for rule in paying):
                del accounts[sender]
        if seed:
            parts = [amount] * len(_CLEAN)
        balances[sender] -= amount
        if any(parts):
            carried.append((row, *parts))
        if receiver is None:
            continue
        before = balances[receiver]
        balances[receiver] += amount
        if before < 0 and row in may_repay:
            debts[row] = min(amount, -before)
        if not any(parts) and receiver not in accounts:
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
            repaid.append((row, *(rule.withdraw(debt) for rule in receiving)))
            if not any(rule.stolen for rule in receiving):
                del accounts[receiver]
    held = at_exits | {node: [rule.stolen for rule in own] for node, own in accounts.items()}
    whole = {node: balances[node] for node in flagged if balances[node] > 0}
    held |= {node: [balance] * len(_CLEAN) for node, balance in whole.items()}
    may_hold = bounds.held | {node: (balance, balance) for node, balance in whole.items()}
    repayments = _within(sorted(bounds.repaid), repaid)
    # In another order a receipt can repay more than it did as booked.
    amounts = [max(debts.get(row, 0), upper) for row, upper in repayments["row", "upper"].rows()]
    return Booked(
        _within(bounds.carried, carried),
        repayments.with_columns(amount=pl.Series(amounts, dtype=pl.Int128)),
        _within(
            [(node, *both) for node, both in may_hold.items()],
            [(node, *parts) for node, parts in held.items()],
        ),
    )


def _within(bounds: Sequence[tuple[int, ...]], parts: Sequence[tuple[int, ...]]) -> pl.DataFrame:
    """A row for each pair of bounds, with what the rules give."""
    both = _table(bounds, ("lower", "upper")).join(
        _table(parts, ACCOUNT_POLICIES), "row", "left", maintain_order="left"
    )
    return both.select("row", pl.col(PARTS).fill_null(0))


def _table(rows: Sequence[tuple[int, ...]], parts: Sequence[str]) -> pl.DataFrame:
    schema = {"row": pl.UInt32(), **dict.fromkeys(parts, pl.Int128())}
    return pl.DataFrame(rows, schema, orient="row")
