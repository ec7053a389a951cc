"""Finding which of a round's scripts repeat one another, and which the index already has."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Numbers, Scripts
from hacktrace.bitcoin.script_batches import equal
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.building import probing
from hacktrace.ledger.index.building.rounds import Job, Round, ScriptSpill
from hacktrace.ledger.index.building.scripts import RECORD, read_scripts, spill_scripts
from hacktrace.ledger.index.building.shuffle import (
    BUCKETS,
    Part,
    Shuffle,
    Spill,
    buckets_between,
    buckets_by_bits,
    partitions,
)
from hacktrace.ledger.index.tables import ROW, ROW_BITS

PAIR = np.dtype([("slot", "<u4"), ("other", "<u4")])
_BYTES_AN_OWNER = 36


class Matches(NamedTuple):
    """Each is grouped by the stretch of its `slot`."""

    repeats: Shuffle
    """The slots whose script came earlier in the round."""
    originals: Shuffle
    """Pairs of the slot at which such a script came first, and the one that repeats it."""
    known: Shuffle
    """Pairs of the slot at which a script came first, and its owner from before the round."""


def match_scripts(round_: Round) -> Matches:
    records, data = _shuffles([each for stretch in round_.stretches for each in stretch.scripts])
    sizes, stretches = records.sizes + data.sizes, len(round_.stretches)
    matched = round_.run(
        partial(_match, round_.job(), records.parts(*each), data.parts(*each))
        for each in partitions(sizes, round_.task_size(sizes.sum()))
    )
    records, data = _shuffles([guesses for _, _, guesses in matched])
    counts, owners = records.sizes // RECORD.itemsize, round_.writer.length("link")
    sizes = records.sizes + data.sizes + probing.checking_sizes(counts, owners, _BYTES_AN_OWNER)
    known = round_.run(
        partial(_confirm, round_.job(), records.parts(*each), data.parts(*each))
        for each in partitions(sizes, round_.task_size(sizes.sum()))
    )
    round_.scratch.remove("guesses")
    repeats, originals = [each[0] for each in matched], [each[1] for each in matched]
    return Matches(*(Shuffle(spills, stretches) for spills in (repeats, originals, known)))


def spill_pairs(job: Job, name: str, slots: NDArray[Any], others: NDArray[Any]) -> Spill:
    pairs = np.empty(len(slots), PAIR)
    pairs["slot"], pairs["other"] = slots, others
    return _by_stretch(job, name, pairs.view(np.int64), slots)


def _by_stretch(job: Job, name: str, records: NDArray[Any], slots: NDArray[Any]) -> Spill:
    buckets = buckets_between(slots, job.slot_edges)
    return job.scratch.spill(name, records, buckets, len(job.slot_edges) - 1)


def _shuffles(spills: list[ScriptSpill]) -> tuple[Shuffle, Shuffle]:
    return Shuffle((s.records for s in spills), BUCKETS), Shuffle((s.data for s in spills), BUCKETS)


def _match(
    job: Job, record_parts: list[Part], data: list[Part]
) -> tuple[Spill, Spill, ScriptSpill]:
    records, scripts = read_scripts(job.scratch, record_parts, data)
    entries = tables.sorted_entries(records["key"])
    repeats, originals = _repeats(scripts, entries)
    # Outside scripts are out of order, so the one that stands for the others may not be the first.
    slots = records["slot"].copy()
    later = slots[repeats]
    np.minimum.at(slots, originals, later)
    swapped = np.flatnonzero(later == slots[originals])
    later[swapped] = records["slot"][originals[swapped]]

    found, owners = np.empty(0, np.int64), np.empty(0, np.int64)
    if job.store.manifest.runs["owners"]:
        distinct = np.ones(len(records), np.bool_)
        distinct[repeats] = False
        owners = probing.guess_rows(
            job.store, "owners", entries[distinct[entries & ROW]], len(slots)
        )
        unsure = np.flatnonzero(owners == probing.SEVERAL)
        owners[unsure] = tables.find_scripts(job.store, scripts.pick(unsure))
        owners = owners[found := np.flatnonzero(owners >= 0)]
    buckets = buckets_by_bits(owners, probing.row_shift(job.store.manifest.lengths["link"]))
    return (
        _by_stretch(job, "matches", later, later),
        spill_pairs(job, "matches", slots[originals], later),
        spill_scripts(job.scratch, "guesses", scripts[found], owners, slots[found], buckets),
    )


def _repeats(scripts: Scripts, entries: Numbers) -> tuple[Numbers, Numbers]:
    """The positions of scripts that came earlier in the list, and where each first came."""
    later = np.flatnonzero((entries[1:] ^ entries[:-1]) >> ROW_BITS == 0) + 1
    opens_group = np.diff(later, prepend=-1) > 1
    first = np.maximum.accumulate(np.where(opens_group, later - 1, 0))
    repeats, originals = entries[later] & ROW, entries[first] & ROW
    # Different scripts can share a key.
    clashes = np.flatnonzero(~equal(scripts[repeats], scripts[originals]))
    seen: dict[bytes, int] = {}
    for at, script in zip(clashes.tolist(), scripts.pick(repeats[clashes]), strict=True):
        originals[at] = seen.setdefault(script, repeats[at])
    return repeats[repeats != originals], originals[repeats != originals]


def _confirm(job: Job, record_parts: list[Part], data: list[Part]) -> Spill:
    """Here a record's key is the owner that was guessed."""
    records, scripts = read_scripts(job.scratch, record_parts, data)
    right = equal(job.store.scripts(records["key"]), scripts)
    return spill_pairs(job, "matches", records["slot"][right], records["key"][right])
