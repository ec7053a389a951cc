"""The least and the most stolen money that any rule could give, in any order of the transfers.

Transfers of one moment may have come in any order, with two exceptions: an account whose order is
known keeps it, and an account that is not overdrawn as booked is not overdrawn in any order. The
bounds always hold, and where every moment has one transfer they are the narrowest that do.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl

from hacktrace.profile.order import turns


@dataclass(slots=True)
class _Transfer:
    row: int
    sender: int
    receiver: int | None
    amount: int
    seed: bool
    lower: int = 0
    upper: int = 0

    def __post_init__(self) -> None:
        if self.seed:
            self.lower = self.upper = self.amount


@dataclass(slots=True)
class _Step:
    """Transfers of one account, among which the order is not known. They are listed as booked."""

    account: int
    transfers: list[_Transfer] = field(default_factory=list)


class Bounds:
    """`carried` and `repaid` are by row, and `held` is by node. Each has the lower bound first."""

    def __init__(
        self,
        transfers: pl.DataFrame,
        opening: Sequence[int],
        *,
        exits: Collection[int],
        ordered: Collection[int],
    ) -> None:
        """`transfers` has `row`, `moment`, `sender`, `receiver`, `amount` and `seed`."""
        self.carried: list[tuple[int, int, int]] = []
        self.repaid: list[tuple[int, int, int]] = []
        self.held: dict[int, tuple[int, int]] = {}
        self._balances, self._exits, self._ordered = list(opening), exits, ordered
        real = transfers.filter(
            pl.col("sender").ne_missing(pl.col("receiver")), pl.col("amount") > 0
        )
        rows = real.select("moment", "row", "sender", "receiver", "amount", "seed").iter_rows()
        for _, group in groupby(rows, itemgetter(0)):
            moment = list(group)
            if any(seed or sender in self.held for _, _, sender, _, _, seed in moment):
                self._follow([_Transfer(*row[1:]) for row in moment])
                continue
            for _, _, sender, receiver, amount, _ in moment:
                self._balances[sender] -= amount
                if receiver is not None:
                    self._balances[receiver] += amount

    def _follow(self, moment: list[_Transfer]) -> None:
        for steps in self._in_turn(moment):
            most = self._open_cycle(steps) if len(steps) > 1 else None
            for step in steps:
                self._take(step, most)
        for each in moment:
            if each.upper:
                self.carried.append((each.row, each.lower, each.upper))
                if each.receiver is not None and each.receiver in self._exits:
                    lower, upper = self.held.get(each.receiver, (0, 0))
                    self.held[each.receiver] = lower + each.lower, upper + each.upper

    def _in_turn(self, moment: list[_Transfer]) -> Iterable[list[_Step]]:
        """Steps after those that pay them. The steps of a cycle come together."""
        steps: list[_Step] = []
        latest: dict[int, int] = {}
        waits = []
        for each in moment:
            sides = [n for n in (each.sender, each.receiver) if n is not None]
            sides = [account for account in sides if account not in self._exits]
            for account in sides:
                if account not in latest or account in self._ordered:
                    waits += [(latest[account], len(steps))] if account in latest else []
                    latest[account] = len(steps)
                    steps.append(_Step(account))
                steps[latest[account]].transfers.append(each)
            if len(sides) == 2:
                waits.append((latest[sides[0]], latest[sides[1]]))
        if all(first < second for first, second in waits):
            return ([step] for step in steps)
        cycles = defaultdict(list)
        numbers = turns(np.array(waits), len(steps)).tolist()
        involved = {at for wait in waits for at in wait}
        for at, (turn, step) in enumerate(zip(numbers, steps, strict=True)):
            cycles[turn if at in involved else -1 - at].append(step)
        return (cycles[turn] for turn in sorted(cycles))

    def _open_cycle(self, steps: list[_Step]) -> int:
        """All the stolen money that can be in a cycle. Any payment inside it might carry that."""
        paid = {t.row for step in steps for t in step.transfers if t.sender == step.account}
        receipts = [t for step in steps for t in step.transfers if t.receiver == step.account]
        most = sum(self.held.get(account, (0, 0))[1] for account in {s.account for s in steps})
        most += sum(each.upper for each in receipts)
        for each in receipts:
            if each.row in paid and not each.seed:
                each.upper = min(each.amount, most)
        return most

    def _take(self, step: _Step, most: int | None) -> None:
        account = step.account
        start = end = lowest = self._balances[account]
        lower, upper = self.held.pop(account, (0, 0))
        received = 0
        for each in step.transfers:
            if each.sender == account:
                end -= each.amount
                lowest = min(lowest, end)
            else:
                end, received = end + each.amount, received + each.amount
                lower, upper = lower + each.lower, upper + each.upper
        self._balances[account] = end
        upper = upper if most is None else min(upper, most)
        funds = max(0, start) + received
        overdraft = received - end if lowest < 0 else 0  # at its deepest, with payments first
        for each in step.transfers:
            if each.sender != account:
                if overdraft and each.upper:
                    debt = min(each.amount, each.amount - start - received)
                    least = max(0, debt - (each.amount - each.lower))
                    self.repaid.append((each.row, least, min(each.upper, overdraft)))
            elif not each.seed:
                each.lower = max(0, each.amount - overdraft - (funds - lower))
                each.upper = min(each.amount, upper)
        if upper and end > 0:
            self.held[account] = max(0, lower - (funds - end)), min(upper, end)
