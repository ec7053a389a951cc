"""Finding the output that each input spends: first by ranges of keys, then by ranges of parents."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Blocks, Hashes, Numbers, hashes_to_hex, offsets
from hacktrace.errors import InputError
from hacktrace.ledger.graph import NOBODY, PAGE_BITS
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.building import probing
from hacktrace.ledger.index.building.rounds import Job, Round
from hacktrace.ledger.index.building.shuffle import (
    BUCKET_BITS,
    BUCKETS,
    Part,
    Scratch,
    Shuffle,
    Spill,
    buckets_between,
    buckets_by_bits,
    partitions,
)
from hacktrace.ledger.index.store import Store
from hacktrace.runtime.compiled import kernel

OUTPOINT = np.dtype(
    [("txid", "V32"), ("vout", "<u4"), ("input", "<u4"), ("spender", "<u4"), ("parent", "<u4")]
)
_BYTES_A_PARENT = 64


class Spends(NamedTuple):
    """Of the outputs in one range of parents."""

    inputs: Part
    outputs: Part


def spill_outpoints(scratch: Scratch, blocks: Blocks, rows: Numbers, first_input: int) -> Spill:
    records = np.empty(len(blocks.spent_vouts), OUTPOINT)
    records["txid"], records["vout"] = blocks.spent_txids.view("V32")[:, 0], blocks.spent_vouts
    records["input"] = np.arange(first_input, first_input + len(records), dtype=np.uint32)
    records["spender"] = np.repeat(rows.astype(np.uint32), blocks.input_counts)
    buckets = buckets_by_bits(tables.txid_keys(blocks.spent_txids), tables.KEY_BITS - BUCKET_BITS)
    return scratch.spill("outpoints", records, buckets, BUCKETS)


def txids_in(outpoints: NDArray[Any]) -> Hashes:
    return outpoints.view(np.uint8).reshape(-1, OUTPOINT.itemsize)[:, :32]


def link_inputs(round_: Round, spills: Iterable[Spill]) -> tuple[list[Spends], Shuffle]:
    """Mark what is spent. Also returns, by stretch, the outpoints that lie outside the index."""
    wanted, writer = Shuffle(spills, BUCKETS), round_.writer
    ranges = partitions(wanted.sizes, round_.task_size(wanted.sizes.sum()))
    guessed = round_.run(partial(_guess, round_.job(), wanted.parts(*each)) for each in ranges)
    round_.scratch.remove("outpoints")

    guesses, rows = Shuffle((found for found, _ in guessed), BUCKETS), writer.length("txid")
    shift = probing.row_shift(rows)
    # Each new output needs its mark, even if nothing spends it.
    counts = guesses.sizes // OUTPOINT.itemsize
    counts[round_.start.transactions >> shift : (rows - 1 >> shift) + 1] += 1
    sizes = guesses.sizes + probing.checking_sizes(counts, rows, _BYTES_A_PARENT)
    linked = round_.run(
        partial(
            _link, round_.job(), first << shift, min(rows, end << shift), guesses.parts(first, end)
        )
        for first, end in partitions(sizes, round_.task_size(sizes.sum()))
    )
    round_.scratch.remove("guesses")
    for _, _, pages in linked:
        writer.changed("spender", pages)
    missed = [spill for _, spill in guessed] + [spill for _, spill, _ in linked]
    return [spends for spends, _, _ in linked], Shuffle(missed, len(round_.stretches))


def _guess(job: Job, parts: list[Part]) -> tuple[Spill, Spill]:
    store, records = job.store, job.scratch.read(parts, OUTPOINT)
    txids = txids_in(records)
    wanted = tables.sorted_entries(tables.txid_keys(txids))
    parents = probing.guess_rows(store, "txids", wanted, len(records))
    if len(unsure := np.flatnonzero(parents == probing.SEVERAL)):
        earlier = tables.find_txids(store, txids[unsure], records["spender"][unsure])
        parents[unsure] = np.where(earlier < 0, tables.find_txids(store, txids[unsure]), earlier)
    records["parent"] = parents
    records, missed = _without(job, records, parents < 0)
    buckets = buckets_by_bits(records["parent"], probing.row_shift(len(store["txid"])))
    return job.scratch.spill("guesses", records, buckets, BUCKETS), missed


def _without(job: Job, records: NDArray[Any], outside: Any) -> tuple[NDArray[Any], Spill]:
    missed = records.take(np.flatnonzero(outside))
    buckets = buckets_between(missed["input"], job.input_edges)
    spill = job.scratch.spill("outside", missed, buckets, len(job.input_edges) - 1)
    return records.take(np.flatnonzero(~outside)) if len(missed) else records, spill


def _link(job: Job, first: int, end: int, parts: list[Part]) -> tuple[Spends, Spill, Numbers]:
    store, records = job.store, job.scratch.read(parts, OUTPOINT)
    right = tables.same_hashes(store["txid"].take(records["parent"]), txids_in(records))
    records, missed = _without(job, records, ~right)
    parents, spenders = records["parent"].astype(np.int64), records["spender"].copy()
    outputs = store["first_output"][parents] + records["vout"]
    _refuse(job, records[parents >= spenders], "which comes after it")
    _refuse(job, records[outputs >= store["first_output"][parents + 1]], "which does not exist")
    pages, twice = _mark(store, range(*store["first_output"][[first, end]]), outputs, spenders)
    if twice >= 0:
        rivals = np.sort(records[outputs == outputs[twice]], order="input")
        _refuse(job, rivals[min(1, len(rivals) - 1) :], "which is already spent")
    spends = Spends(
        job.scratch.keep("spends", records["input"]), job.scratch.keep("spends", outputs)
    )
    return spends, missed, pages


def _mark(
    store: Store, own: range, outputs: Numbers, spenders: NDArray[np.uint32]
) -> tuple[Numbers, int]:
    """Rewrite the pages that change, within these rows alone. Returns those pages, and the place
    of an output that is spent twice or -1."""
    held = Store(store.folder, store.committed.manifest)
    before, first_page = held["spender"], own.start >> PAGE_BITS
    pages = (outputs >> PAGE_BITS) - first_page
    changes = np.zeros((own.stop >> PAGE_BITS) + 1 - first_page, np.bool_)
    changes[pages] = True
    changes[max(0, (len(before) >> PAGE_BITS) - first_page) :] = True
    # Only those pages are in memory, end to end.
    shifts = offsets(changes)[:-1] - np.arange(len(changes)) - first_page << PAGE_BITS
    marks = np.full(np.count_nonzero(changes) << PAGE_BITS, NOBODY, np.uint32)
    stretches = []
    for first, end in np.flatnonzero(np.diff(changes, prepend=False, append=False)).reshape(-1, 2):
        start = max(own.start, first_page + first << PAGE_BITS)
        stop = min(own.stop, first_page + end << PAGE_BITS)
        stretches.append((start, part := marks[start + shifts[first] : stop + shifts[first]]))
        old = before[start:stop]  # It may hold the marks of this same task, if that ran before.
        np.copyto(part[: len(old)], old, where=old < len(held["txid"]))
    twice = _set_once(marks, outputs + shifts[pages], spenders)
    for start, part in stretches if twice < 0 else ():
        store.write("spender", start, part)
    return first_page + np.flatnonzero(changes), twice


def _refuse(job: Job, records: NDArray[Any], cause: str) -> None:
    if len(records):
        store, record = job.store, records[[records["input"].argmin()]]
        block = store["first_transaction"].searchsorted(record["spender"][0], "right") - 1
        height = store.manifest.first_height + block
        (txid,), (parent,) = map(
            hashes_to_hex, (store["txid"][record["spender"]], txids_in(record))
        )
        raise InputError(
            f"Block {height} is not valid: its transaction {txid} spends "
            f"{parent}:{record['vout'][0]}, {cause}. Stop before it with `to_height={height - 1}`."
        )


@kernel
def _set_once(marks: NDArray[np.uint32], places: Numbers, spenders: NDArray[np.uint32]) -> int:
    for at in range(len(places)):
        if marks[places[at]] != NOBODY:
            return at
        marks[places[at]] = spenders[at]
    return -1
