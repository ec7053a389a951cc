"""The legal rules for a mixed account: which part of each payment is stolen money."""

from collections import deque
from typing import Protocol

from hacktrace.trace.settings import ACCOUNT_POLICIES


class AccountRule(Protocol):
    """One account's money under one rule. It starts with a clean balance."""

    @property
    def stolen(self) -> int: ...

    def deposit(self, amount: int, stolen: int) -> None: ...

    def withdraw(self, amount: int) -> int:
        """Take out at most the balance, and return the stolen part."""


class _Pool:
    """For the rules that forget the order of deposits."""

    def __init__(self, clean: int) -> None:
        self.balance, self.stolen = clean, 0

    def deposit(self, amount: int, stolen: int) -> None:
        self.balance += amount
        self.stolen += stolen


class ProRata(_Pool):
    def withdraw(self, amount: int) -> int:
        part = amount * self.stolen // self.balance if amount else 0
        self.deposit(-amount, -part)
        return part


class LowestIntermediateBalance(_Pool):
    """Clean money leaves first, and later deposits do not replace stolen money that has left."""

    def withdraw(self, amount: int) -> int:
        part = max(0, amount - (self.balance - self.stolen))
        self.deposit(-amount, -part)
        return part


class FirstInFirstOut:
    """The rule in Clayton's Case. A deposit that is itself mixed is spent pro rata."""

    def __init__(self, clean: int) -> None:
        self.stolen = 0
        self._lots = deque([(clean, 0)])

    def deposit(self, amount: int, stolen: int) -> None:
        self.stolen += stolen
        self._lots.append((amount, stolen))

    def withdraw(self, amount: int) -> int:
        part = 0
        while amount:
            size, stolen = self._lots.popleft()
            if size > amount:
                share = amount * stolen // size
                self._lots.appendleft((size - amount, stolen - share))
                size, stolen = amount, share
            part += stolen
            amount -= size
        self.stolen -= part
        return part


class LastInFirstOut(FirstInFirstOut):
    def deposit(self, amount: int, stolen: int) -> None:
        self.stolen += stolen
        self._lots.appendleft((amount, stolen))


PARTS = (*ACCOUNT_POLICIES, "lower", "upper")


def start_rules(clean: int) -> tuple[AccountRule, ...]:
    """In the order of `ACCOUNT_POLICIES`."""
    return (
        ProRata(clean),
        FirstInFirstOut(clean),
        LastInFirstOut(clean),
        LowestIntermediateBalance(clean),
    )
