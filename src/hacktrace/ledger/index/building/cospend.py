"""Joining the owners that spend together: union by size, with links that are set only once."""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Numbers, offsets
from hacktrace.ledger.graph import NOBODY, PAGE_BITS
from hacktrace.ledger.index.building.rounds import Job, Round
from hacktrace.ledger.index.building.runs import Entries, NewEntries
from hacktrace.ledger.index.building.senders import Senders
from hacktrace.ledger.index.clusters import ALONE, ANCHOR, Clusters
from hacktrace.ledger.index.manifest import COLUMNS
from hacktrace.ledger.index.store import Store, mapped
from hacktrace.ledger.index.writer import in_slices
from hacktrace.runtime.compiled import kernel

Words = NDArray[np.uint32]

_AHEAD = 24


def add_joins(round_: Round, senders: list[Senders]) -> None:
    """This is one task, since each join depends on those before it."""
    writer = round_.writer
    table = NewEntries("joins", writer.reserve("join", 0), writer.length("link").bit_length())
    ((count, absorbed, pages, entries),) = round_.run(
        [partial(_cluster, round_.job(), senders, table)]
    )
    writer.reserve("join", count)
    writer.count("absorbed_before", absorbed)
    writer.changed("link", pages)
    table.add_runs(round_, [entries], writer.length("join"))


def join_clusters(
    link: Words, held: Words, survivors: Words, done: int, first_input: Numbers, senders: Words
) -> tuple[Words, Words]:
    """Update `link`, and `survivors`, which has the anchor of each join after those `held`, of
    which some are `done`. Returns the new joins, and how many clusters each absorbed.

    While an owner is an anchor, its link is ANCHOR plus the size of its cluster. A sender of
    NOBODY joins nothing.
    """
    most = min(len(first_input), len(senders) // 2)
    added, absorbed = np.empty((most, 3), np.uint32), np.empty(most, np.uint32)
    anchors = np.empty(len(senders), np.uint32)
    count = _join(link, held, survivors, done, first_input, senders, anchors, added, absorbed)
    return added[:count], absorbed[:count]


def _cluster(
    job: Job, stretches: list[Senders], table: NewEntries
) -> tuple[int, Numbers, Numbers, Entries]:
    store, done = job.store, 0
    link = mapped(store.folder / "link", COLUMNS["link"], len(store["link"]), writable=True)
    changed = np.zeros((len(link) >> PAGE_BITS) + 1, np.bool_)
    # No checksum covers the sizes in `link`, and this task may have run before.
    held = Store(store.folder, store.committed.manifest)
    for stretch in stretches if len(held["link"]) else ():
        senders = job.scratch.read([stretch.owners], np.uint32)
        clusters = Clusters(held)
        anchors = _distinct(clusters.anchors(_distinct(senders[senders < len(held["link"])])))
        link[anchors], changed[anchors >> PAGE_BITS] = ANCHOR + clusters.sizes(anchors), True
    for links in in_slices(link[len(held["link"]) :]):
        links[links != ALONE] = ALONE

    survivors = np.empty(sum(stretch.most_joins for stretch in stretches), np.uint32)
    by_block, entries = [], []
    for stretch in stretches:
        first, end = stretch.transactions[[0, -1]]
        first_input = store["first_input"][first : end + 1] - store["first_input"][first]
        senders = job.scratch.read([stretch.owners], np.uint32)
        joins, absorbed = join_clusters(
            link, held["join"].unchecked, survivors, done, first_input, senders
        )
        joins[:, 0] += np.uint32(first)
        store.write("join", table.first_row + done, joins)
        rows = table.first_row + done + np.arange(len(joins))
        entries += table.spill(job.scratch, joins[:, 1].astype(np.int64), rows)
        by_block.append(
            np.diff(offsets(absorbed)[np.searchsorted(joins[:, 0], stretch.transactions)])
        )
        done += len(joins)
        store.files.release()
    return done, np.concatenate(by_block), np.flatnonzero(changed), entries


def _distinct(numbers: NDArray[Any]) -> Numbers:
    ordered = np.sort(numbers).astype(np.int64)
    return ordered[np.diff(ordered, prepend=-1) > 0]


def _emit_prefetch(typing: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        options = [cgutils.int32_t(option) for option in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *3 * [cgutils.int32_t]])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        builder.call(prefetch, [address, *options])

    return types.void(array, types.intp), emit


_prefetch = intrinsic(_emit_prefetch)
"""Start fetching an element into the cache. A place out of bounds does no harm."""


@kernel
def _join(
    link: Words,
    held: Words,
    survivors: Words,
    done: int,
    first_input: Numbers,
    senders: Words,
    anchors: Words,
    added: Words,
    absorbed: Words,
) -> int:
    count = 0
    for transaction in range(len(first_input) - 1):
        start, end = first_input[transaction], first_input[transaction + 1]
        if end - start < 2:
            continue
        # The larger cluster keeps its anchor; of two equal ones, the older anchor stays.
        known = best = 0
        for at in range(start, end):
            if at + _AHEAD < len(senders):
                _prefetch(link, senders[at + _AHEAD])
            owner = senders[at]
            if owner == NOBODY or (at > start and owner == senders[at - 1]):
                continue
            while link[owner] < ANCHOR:
                join = link[owner]
                owner = held[join, 1] if join < len(held) else survivors[join - len(held)]
            anchors[known] = owner
            known += 1
            best = max(best, (link[owner] - ANCHOR) * 2**32 + (NOBODY - owner))
        largest, size, others = NOBODY - (best & NOBODY), best >> 32, 0
        for at in range(known):
            owner = anchors[at]
            if owner != largest and link[owner] >= ANCHOR:
                size += link[owner] - ANCHOR
                link[owner] = len(held) + done + count
                others += 1
        if others:
            link[largest] = ANCHOR + size
            added[count, 0] = transaction
            added[count, 1] = survivors[done + count] = largest
            added[count, 2] = size
            absorbed[count] = others
            count += 1
    return count
