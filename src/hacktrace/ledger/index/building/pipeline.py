"""The rounds of a build, and the steps of each."""

import time
from collections.abc import Iterator
from itertools import chain

import numpy as np

from hacktrace.bitcoin.columns import Numbers
from hacktrace.ledger.feeds.protocol import FeedPlan, Piece
from hacktrace.ledger.index.building.cospend import add_joins
from hacktrace.ledger.index.building.outside import add_outside
from hacktrace.ledger.index.building.owners import number_owners
from hacktrace.ledger.index.building.parents import link_inputs
from hacktrace.ledger.index.building.pieces import Unbroken
from hacktrace.ledger.index.building.placing import Placing
from hacktrace.ledger.index.building.rounds import Round
from hacktrace.ledger.index.building.runs import NewEntries
from hacktrace.ledger.index.building.senders import add_senders
from hacktrace.ledger.index.writer import Writer
from hacktrace.runtime.progress import Progress
from hacktrace.runtime.workers import Threads

COMMIT_SECONDS = 30
_ENOUGH = 8_000_000
"""Transactions. The scratch files of such a round still fit in the file cache."""
_LONGEST_SECONDS = 900
_GROWTH = 4
"""A round reads the tables of all rounds before it. So that the whole stays linear, it goes on
until it holds one part in so many of what came before."""


def add_blocks(
    writer: Writer, plan: FeedPlan, source: str, memory: int, progress: Progress
) -> None:
    """Add and commit them all."""
    readers = Threads() if plan.stays_here else writer.workers
    unbroken = Unbroken(plan, writer.view()["block_hash"][-1:].tobytes() or None, source)
    (stage, work), pieces, done = _work_by_block(plan), iter(plan.pieces), 0
    progress(stage, 0, int(work[-1]))
    following = next(pieces, None)
    while following:
        round_ = Round(writer, memory)
        placing = Placing(round_, unbroken)
        for blocks in placing.run(readers, chain([following], _while_room(round_, pieces))):
            done = min(done + blocks, len(work) - 1)
            progress(stage, int(work[done]), int(work[-1]))
        if not (following := next(pieces, None)):
            unbroken.require_complete()
        if round_.end != round_.start:
            _join(round_, placing, progress)
        progress("Saving the index", 0, None)
        writer.manifest.writing = following is not None
        writer.commit()
    unbroken.require_complete()


def _join(round_: Round, placing: Placing, progress: Progress) -> None:
    pieces, placed = placing.finish(), placing.placed
    progress("Linking inputs to outputs", 0, None)
    txids = NewEntries("txids", round_.start.transactions)
    txids.add_runs(round_, (piece.txids for piece in placed), round_.end.transactions)
    spends, outside = link_inputs(round_, (piece.outpoints for piece in placed))
    progress("Numbering addresses", 0, None)
    number_owners(round_, add_outside(round_, pieces, outside))
    progress("Clustering", 0, None)
    add_joins(round_, add_senders(round_, spends))
    round_.scratch.remove()


def _while_room(round_: Round, pieces: Iterator[Piece]) -> Iterator[Piece]:
    began, held = time.monotonic(), round_.start.transactions
    while not round_.is_full:
        seconds, added = time.monotonic() - began, round_.end.transactions - held
        if seconds > _LONGEST_SECONDS or (
            (seconds > COMMIT_SECONDS or added > _ENOUGH) and _GROWTH * added > held
        ):
            return
        if not (piece := next(pieces, None)):
            return
        yield piece


def _work_by_block(plan: FeedPlan) -> tuple[str, Numbers]:
    """What progress is counted in, and how much of it is done after each number of blocks."""
    megabytes = np.cumsum([0, *plan.sizes], dtype=np.int64) // 10**6
    if megabytes[-1] >= 100:
        return "Indexing megabytes", megabytes
    return "Indexing blocks", np.arange(plan.last_height - plan.first_height + 2)
