"""The feed that reads AWS public-blockchain, bitcoin-etl and BigQuery dumps."""

from hacktrace.ledger.feeds.dumps.feed import DumpFeed
from hacktrace.ledger.feeds.dumps.files import is_dump

__all__ = ["DumpFeed", "is_dump"]
