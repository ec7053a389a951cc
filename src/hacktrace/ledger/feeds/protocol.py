"""What a feed gives the index: a plan of which heights to add, and tasks that read them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from hacktrace.bitcoin.columns import Blocks, Hashes
from hacktrace.bitcoin.networks import Network
from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.runtime.progress import Progress
from hacktrace.runtime.workers import Workers

Piece = Callable[[], Blocks]
"""Reads some consecutive blocks. It may run on any thread, twice, or pickled on a Dask worker."""


@dataclass(frozen=True)
class HeldChain:
    """The blocks that the index has so far."""

    first_height: int
    hashes: Hashes

    @property
    def last_height(self) -> int:
        return self.first_height + len(self.hashes) - 1

    def hash_at(self, height: int) -> str | None:
        if not self.first_height <= height <= self.last_height:
            return None
        return self.hashes[height - self.first_height, ::-1].tobytes().hex()

    def height_of(self, block_hash: bytes) -> int | None:
        """`block_hash` is in stored order."""
        rows = np.flatnonzero(self.hashes.view("V32")[:, 0] == np.void(block_hash))
        return self.first_height + int(rows[0]) if len(rows) else None

    def first_difference(self, hash_at: Callable[[int], str | None], last_height: int) -> int:
        """The first height to read from a source whose chain ends at `last_height`.

        `hash_at` gives None below the source's first block. A source that merely lags behind
        the index undoes nothing.
        """
        height = top = min(last_height, self.last_height)
        while height >= self.first_height and hash_at(height) not in (None, self.hash_at(height)):
            height -= 1
        if height == top:
            return self.last_height + 1
        if height < self.first_height:
            raise InputError(
                f"The source shares no block with the index, which starts at height "
                f"{self.first_height}. Give it a new `index`."
            )
        return height + 1


@dataclass(frozen=True)
class FeedRequest:
    held: HeldChain | None
    """None for a new index."""
    from_height: int | None
    """Where a new index starts; None means at the source's first block. None if `held`."""
    to_height: int | None
    network: Network | None
    """That of the index, or the user's choice. For sources that do not name their own."""
    piece_bytes: int
    """About how many bytes of raw blocks, at 500 a transaction, one piece should stand for."""
    workers: Workers
    progress: Progress
    cache: Path | None = None
    """A folder for what a feed would otherwise work out again on each run."""
    scratch: Path | None = None
    """An empty folder that every worker sees. The index removes it after the run."""

    def require_network(self, network: Network, source: str) -> None:
        if self.network not in (None, network):
            wanted = "the index is for" if self.held else "`network` says"
            raise InputError(f"{source} holds {network} blocks, but {wanted} {self.network}.")

    def needs_spent_outputs(self, first_height: int) -> bool:
        """False if the index starts at the genesis block, and so holds every spent output."""
        return (self.held.first_height if self.held else first_height) > 0


@dataclass(frozen=True)
class FeedPlan:
    network: Network
    first_height: int
    """Held blocks from this height on are undone: that is how a feed reports a reorg."""
    last_height: int
    """Less than `first_height` if nothing is new."""
    pieces: Iterable[Piece]
    """In chain order, covering exactly those heights. Drawn lazily, a few ahead of the index."""
    paths: Sequence[Path] = ()
    """The absolute paths that the pieces read, which Dask workers must be able to see."""
    stays_here: bool = False
    """Run the pieces on this machine even with a cluster, as they hold a connection or secret."""
    sizes: Sequence[int] = ()
    """The bytes of each block, if known. Early blocks are tiny, so these tell the time left."""
    notices: list[Notice] = field(default_factory=list)
    """What the user should know, such as blocks left out. Read after the last piece."""


class ChainMoved(Exception):
    """Raised by a piece if the source reorganised while it was read. The index plans again."""


class Feed(Protocol):
    """The index itself checks heights, parent hashes, the network, amounts and double spends."""

    def describe(self) -> str:
        """What this source is, for messages. Never a credential."""

    def plan(self, request: FeedRequest) -> FeedPlan: ...
