"""Holding one view of the chain, for the ledgers that ask a server."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from hacktrace.bitcoin.transaction import BlockRef


class HoldsView(ABC):
    _is_view_held = False

    @abstractmethod
    def tip(self) -> BlockRef:
        """It starts a fresh view, unless one is held."""

    @contextmanager
    def one_view(self) -> Iterator[BlockRef]:
        tip, was_held = self.tip(), self._is_view_held
        self._is_view_held = True
        try:
            yield tip
        finally:
            self._is_view_held = was_held
