"""The questions that every ledger answers."""

from typing import Protocol

from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.transaction import BlockRef, Outpoint, Transaction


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
