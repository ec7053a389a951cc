"""Numbering a round's owners in the order in which they first appear, one stretch at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Numbers, Scripts, offsets
from hacktrace.bitcoin.script_batches import packed
from hacktrace.bitcoin.scripts import OP_RETURN
from hacktrace.ledger.graph import NOBODY
from hacktrace.ledger.index.building.matching import PAIR, match_scripts, spill_pairs
from hacktrace.ledger.index.building.rounds import Job, Round, Stretch
from hacktrace.ledger.index.building.runs import Entries, NewEntries
from hacktrace.ledger.index.building.scripts import read_scripts
from hacktrace.ledger.index.building.shuffle import Part, Shuffle, Spill
from hacktrace.ledger.index.clusters import ALONE
from hacktrace.ledger.index.payments import later_payments


class _NewOwners(NamedTuple):
    slots: Numbers
    """Counted from the first of the stretch."""
    keys: Numbers
    scripts: Scripts
    owners: NDArray[np.uint32]
    """Of every slot, so far only where the index had them."""
    originals: NDArray[Any]


class _Counts(NamedTuple):
    owners: Numbers
    """By block."""
    data_owners: Numbers
    script_bytes: int


class _Numbered(NamedTuple):
    owners: Part
    repeats: Spill
    entries: Entries


def number_owners(round_: Round, outside_slots: dict[int, Part]) -> None:
    writer, stretches, matches = round_.writer, round_.stretches, match_scripts(round_)
    table, counted = NewEntries("owners", writer.length("link")), list[_Counts]()

    def assign(counts: _Counts) -> Callable[[_NewOwners], _Numbered]:
        counted.append(counts)
        first = writer.reserve("link", counts.owners.sum())
        writer.reserve("first_script_byte", counts.owners.sum())
        first_byte = writer.reserve("script_byte", counts.script_bytes)
        return partial(_number, round_.job(), len(counted) - 1, table, first, first_byte)

    tasks = (
        (round_.job(), at, stretch, [shuffle.parts(at) for shuffle in matches])
        for at, stretch in enumerate(stretches)
    )
    numbered = list(writer.workers.relay(_find_new, assign, tasks))
    round_.scratch.remove("scripts", "matches")
    new = np.concatenate([counts.owners for counts in counted])
    writer.count("first_owner", new)
    writer.count("data_owners_before", np.concatenate([counts.data_owners for counts in counted]))
    table.add_runs(round_, (each.entries for each in numbered), writer.length("link"))

    repeats = Shuffle((each.repeats for each in numbered), len(stretches))
    payments = NewEntries("payments", round_.start.outputs, writer.length("link").bit_length())
    block_owners = table.first_row + offsets(new)
    paid = round_.run(
        partial(
            _store,
            round_.job(),
            stretch,
            (numbered[at].owners, repeats.parts(at), outside_slots.get(at)),
            block_owners[stretch.blocks],
            payments,
        )
        for at, stretch in enumerate(stretches)
    )
    round_.scratch.remove("numbers", "slots")
    payments.add_runs(round_, paid, writer.length("value"))


def _find_new(task: tuple[Job, int, Stretch, list[list[Part]]]) -> tuple[_NewOwners, _Counts]:
    job, at, stretch, (repeats, originals, known) = task
    parts = ([each[side].whole for each in stretch.scripts] for side in (0, 1))
    records, scripts = read_scripts(job.scratch, *parts)
    first, edges, old = job.slot_edges[at], stretch.slots, job.scratch.read(known, PAIR)
    places = np.full(edges[-1], -1, np.int32)
    places[records["slot"] - first] = np.arange(len(records), dtype=np.int32)
    places[job.scratch.read(repeats, np.uint32) - first] = places[old["slot"] - first] = -1
    rows = places[slots := np.flatnonzero(places >= 0)].astype(np.int64)
    owners = np.full(edges[-1], NOBODY, np.uint32)
    owners[old["slot"] - first] = old["other"]
    added = packed(scripts[rows])
    new = _NewOwners(slots, records["key"][rows], added, owners, job.scratch.read(originals, PAIR))
    data = slots[added.opcodes() == OP_RETURN]
    by_block = np.diff(np.searchsorted(slots, edges)), np.diff(np.searchsorted(data, edges))
    return new, _Counts(*by_block, len(added.data))


def _number(
    job: Job, at: int, table: NewEntries, first: int, first_byte: int, new: _NewOwners
) -> _Numbered:
    numbers = np.arange(first, first + len(new.slots))
    new.owners[new.slots] = numbers
    job.store.write(
        "first_script_byte", first + 1, first_byte + new.scripts.starts + new.scripts.lengths
    )
    job.store.write("script_byte", first_byte, new.scripts.data)
    job.store.write("link", first, np.full(len(numbers), ALONE, np.uint32))
    repeated = new.owners[new.originals["slot"] - job.slot_edges[at]]
    return _Numbered(
        job.scratch.keep("numbers", new.owners),
        spill_pairs(job, "numbers", new.originals["other"], repeated),
        table.spill(job.scratch, new.keys, numbers),
    )


def _store(
    job: Job,
    stretch: Stretch,
    parts: tuple[Part, list[Part], Part | None],
    block_owners: Numbers,
    payments: NewEntries,
) -> Entries:
    by_slot, repeats = job.scratch.read([parts[0]], np.uint32), job.scratch.read(parts[1], PAIR)
    first = stretch.inputs[0] + stretch.outputs[0] - job.start.slots
    by_slot[repeats["slot"] - first] = repeats["other"]
    if parts[2]:
        outside = by_slot[job.scratch.read([parts[2]], np.int64) - first]
        job.store.write("outside_owner", stretch.outside.start, outside)
    sides = np.stack([np.diff(stretch.inputs), np.diff(stretch.outputs)], axis=1).reshape(-1)
    owners = by_slot[np.repeat(np.arange(len(sides)) % 2 == 1, sides)]
    job.store.write("owner", stretch.outputs[0], owners)
    later = later_payments(
        owners.astype(np.int64), stretch.outputs - stretch.outputs[0], block_owners
    )
    return payments.spill(job.scratch, owners[later].astype(np.int64), stretch.outputs[0] + later)
