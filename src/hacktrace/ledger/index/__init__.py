"""The index of a chain, or of a window of one. `build.build_index` makes and extends it."""

from hacktrace.ledger.index.reader import Index, open_index
from hacktrace.ledger.index.summary import IndexSummary

__all__ = ["Index", "IndexSummary", "open_index"]
