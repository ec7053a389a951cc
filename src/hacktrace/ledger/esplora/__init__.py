"""The ledger that asks an Esplora or mempool server."""

from hacktrace.ledger.esplora.ledger import EsploraLedger

__all__ = ["EsploraLedger"]
