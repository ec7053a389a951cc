"""The questions that every ledger answers."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol, runtime_checkable

from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.transaction import BlockRef, Outpoint, Transaction
from hacktrace.errors import InputError, SourceError

LATEST = 50
"""How many transactions make a sample of an address's history."""
NO_HISTORIES = "no_histories"
"""Among the `lacks` of a ledger that cannot look up an address at all."""


class Ledger(Protocol):
    """A failure is a `SourceError` or `StoreError`, never an empty answer."""

    @property
    def network(self) -> Network: ...

    def describe(self) -> str:
        """What this is and what it covers, for messages and reports. Never a credential."""

    def tip(self) -> BlockRef: ...

    def block_at(self, height: int) -> BlockRef | None:
        """The best chain's block at this height, or None if the ledger does not cover it."""

    def transaction(self, txid: str) -> Transaction | None:
        """None if the ledger does not hold it."""

    def spenders(self, txid: str) -> tuple[str | None, ...]:
        """For each output of a transaction that it holds, the spender's txid, None if unspent."""

    def outputs_to(self, script: bytes) -> list[Outpoint]:
        """Every output that pays this script's owner, oldest first."""


class Spend(NamedTuple):
    txid: str
    block: BlockRef | None
    """The spender's block, None while it is unconfirmed and so can still be replaced."""


type Spends = tuple[Spend | None, ...]
"""One for each output of a transaction, None if it is unspent."""


@runtime_checkable
class RemoteLedger(Ledger, Protocol):
    """A ledger whose every answer costs a request, and which also sees unconfirmed spends.

    Each call of `tip` starts a fresh view of the chain. Where several things are asked at a time,
    a failure takes the place of its answer.
    """

    @property
    def lacks(self) -> tuple[str, ...]:
        """The codes of the notices that say what its answers in this view leave out."""

    def one_view(self) -> AbstractContextManager[BlockRef]:
        """Start a view that `tip` does not end, so that several cases share its answers."""

    def spends(self, txid: str) -> Spends:
        """`spenders` with each spender's block."""

    def fetch_transactions(self, txids: Sequence[str]) -> list[Transaction | SourceError | None]:
        """`transaction` of each, in as few requests as it can."""

    def fetch_spends(
        self, txids: Sequence[str], soon: Iterable[str] = ()
    ) -> list[Spends | SourceError]:
        """`spends` of each. It may ask ahead about those wanted `soon`, if that costs nothing."""

    def latest(self, script: bytes) -> list[Transaction]:
        """The script's newest LATEST transactions and any unconfirmed ones, oldest first."""

    def each[T, R](self, question: Callable[[T], R], items: Iterable[T]) -> list[R | SourceError]:
        """Ask several things at a time."""


def or_failure[T, R](question: Callable[[T], R], item: T) -> R | SourceError:
    try:
        return question(item)
    except SourceError as error:
        return error


def answered[T](answer: T | SourceError) -> T:
    if isinstance(answer, SourceError):
        raise answer
    return answer


def checked_txid(txid: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", txid):
        raise InputError(f"{txid!r:.80} is not a txid of 64 lower-case hex digits.")
    return txid
