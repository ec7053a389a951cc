"""The questions that every ledger answers."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, runtime_checkable

from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.transaction import BlockRef, Outpoint, Transaction
from hacktrace.errors import SourceError

LATEST = 50
"""How many transactions make a sample of an address's history: two pages of a server."""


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


@runtime_checkable
class RemoteLedger(Ledger, Protocol):
    """A ledger whose every answer costs a request, and which also sees unconfirmed spends."""

    @property
    def parallel(self) -> int:
        """How many questions it puts at once."""

    def spends(self, txid: str) -> tuple[Spend | None, ...]:
        """`spenders` with each spender's block, from the same single request."""

    def latest(self, script: bytes) -> list[Transaction]:
        """Up to about LATEST of the script's newest transactions, oldest first."""

    def each[T, R](self, question: Callable[[T], R], items: Iterable[T]) -> list[R | SourceError]:
        """Ask several things at a time. A failure takes the place of its answer."""
