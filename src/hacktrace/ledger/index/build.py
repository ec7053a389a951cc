"""Making or extending an index: plan what to read, undo what was abandoned, add the rest."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hacktrace.bitcoin.networks import Network, network_named
from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.feeds.choose import feed_for
from hacktrace.ledger.feeds.protocol import ChainMoved, Feed, FeedRequest, HeldChain
from hacktrace.ledger.index.building.pipeline import add_blocks
from hacktrace.ledger.index.folder import CACHE, SCRATCH, claimed
from hacktrace.ledger.index.manifest import MANIFEST
from hacktrace.ledger.index.store import Store, open_store
from hacktrace.ledger.index.summary import IndexSummary, summarise
from hacktrace.ledger.index.undoing import clear_marks, drop_blocks_from
from hacktrace.ledger.index.writer import Writer
from hacktrace.notices import Notice
from hacktrace.runtime.atomic import writing
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads, Workers, task_scale

DEFAULT_MEMORY = 2 * 10**9

_PLANS = 5
_PIECE_BYTES = 8 << 20


@dataclass(frozen=True)
class Built:
    summary: IndexSummary
    added: int
    undone: int
    """Blocks that a reorg took out."""
    notices: list[Notice]


def build_index(
    source: str | Path | Feed,
    index: str | Path,
    *,
    from_height: int | None = None,
    to_height: int | None = None,
    network: Network | None = None,
    memory: int = DEFAULT_MEMORY,
    cookie: Path | None = None,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> Built:
    """Add what the source has and the index lacks, after undoing what the source has abandoned.

    `memory` is the budget in bytes. `from_height` is where a new index starts.
    """
    if not 0 <= (from_height or 0) <= (math.inf if to_height is None else to_height):
        raise InputError("Heights start at 0, and `to_height` cannot be below `from_height`.")
    feed = feed_for(source, cookie=cookie) if isinstance(source, str | Path) else source
    workers, folder = workers or Threads(), Path(index).absolute()
    request = FeedRequest(
        held=None,
        from_height=from_height,
        to_height=to_height,
        network=network,
        piece_bytes=min(_PIECE_BYTES * task_scale(workers), memory // (16 * workers.count) + 1),
        workers=workers,
        progress=progress,
        cache=folder / CACHE,
        scratch=folder / SCRATCH,
    )
    with claimed(folder):
        workers.require_shared(folder)
        run = _Run(feed, folder, request, memory)
        for _ in range(_PLANS):
            with suppress(ChainMoved):
                return run.update()
    raise SourceError(f"The chain of {feed.describe()} keeps changing. Run again later.")


class _Run:
    def __init__(self, feed: Feed, folder: Path, request: FeedRequest, memory: int) -> None:
        self.feed, self.folder, self.request, self.memory = feed, folder, request, memory
        self.blocks_before: int | None = None
        self.undone = 0

    def update(self) -> Built:
        stored = open_store(self.folder) if (self.folder / MANIFEST).exists() else None
        held = stored if stored and len(stored["block_hash"]) else None
        if self.blocks_before is None:
            self.blocks_before = len(held["block_hash"]) if held else 0
        request = _continuing(self.request, held) if held else self.request
        plan = self.feed.plan(request)
        request.require_network(plan.network, self.feed.describe())
        if not plan.stays_here:
            request.workers.require_visible(plan.paths)
        if not held and plan.last_height < plan.first_height:
            raise InputError(f"{self.feed.describe()} holds no block at the wanted heights.")
        if plan.first_height <= plan.last_height:
            with writing(self.folder):
                if held:
                    writer = self._reopen(held, plan.first_height)
                else:
                    writer = Writer.create(
                        self.folder, plan.network, plan.first_height, request.workers
                    )
                add_blocks(writer, plan, self.feed.describe(), self.memory, request.progress)

        summary = summarise(open_store(self.folder))
        added = summary.blocks - self.blocks_before + self.undone
        notices = list(dict.fromkeys([*plan.notices, *summary.notices]))
        if (request.to_height or 0) > summary.tip_height:
            notices.append(Notice("source_ends_early", height=summary.tip_height))
        return Built(summary, added, self.undone, notices)

    def _reopen(self, held: Store, height: int) -> Writer:
        """A writer whose state ends just below this height."""
        writer = Writer(self.folder, held.manifest, self.request.workers)
        undone = held.manifest.first_height + len(held["block_hash"]) - height
        if undone < 0:
            raise InputError(
                f"There is a gap: {self.feed.describe()} lacks block {height + undone}."
            )
        if held.manifest.format == 1:
            self.request.progress("Upgrading the index", 0, None)
            writer.upgrade()
            writer.commit()
        else:
            held.files.check_checksums()
        if undone:
            drop_blocks_from(writer, height)
            self.undone += undone
        writer.manifest.writing = True
        writer.commit()
        if undone or held.manifest.writing:
            self.request.progress("Undoing unfinished or abandoned blocks", 0, None)
            clear_marks(writer)
        return writer


def _continuing(request: FeedRequest, held: Store) -> FeedRequest:
    chain = HeldChain(held.manifest.first_height, held["block_hash"][:])
    network = network_named(held.manifest.network)
    if request.network not in (None, network):
        raise InputError(f"The index {held.folder} is for {network}, not {request.network}.")
    wanted = request.from_height
    if wanted is not None and not chain.first_height <= wanted <= chain.last_height + 1:
        raise InputError(
            f"The index {held.folder} holds the blocks {chain.first_height} to "
            f"{chain.last_height}, and can only grow at its end. To start at {wanted}, give it a "
            "new `index`."
        )
    return replace(request, held=chain, from_height=None, network=network)
