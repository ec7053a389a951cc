"""The ledger that asks a Bitcoin Core node."""

from hacktrace.ledger.node.ledger import NodeLedger

__all__ = ["NodeLedger"]
