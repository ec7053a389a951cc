"""Storing the spent outputs that lie before the window, one stretch at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Numbers, Scripts, SpentOutputs, offsets
from hacktrace.ledger.index.building.parents import OUTPOINT, txids_in
from hacktrace.ledger.index.building.rounds import Job, Placed, Round, ScriptSpill, Stretch
from hacktrace.ledger.index.building.scripts import BareKeys, set_keys_aside, spill_by_key
from hacktrace.ledger.index.building.shuffle import Part, Shuffle

_COLUMNS = "outside_txid", "outside_vout", "outside_value", "outside_owner"
_TOTALS = "first_outside", "unknown_before", "ownerless_before"


class _Outside(NamedTuple):
    outpoints: NDArray[Any]
    values: Numbers
    keys: BareKeys
    scripts: ScriptSpill
    slots: Part


class _Counts(NamedTuple):
    by_block: Numbers
    bare_keys: int


def add_outside(round_: Round, pieces: list[list[Placed]], outpoints: Shuffle) -> dict[int, Part]:
    """Their scripts join those of each stretch. Returns their slots, by stretch."""
    writer, stretches = round_.writer, round_.stretches
    chosen = np.flatnonzero(outpoints.sizes).tolist()
    totals = np.zeros((len(_TOTALS), stretches[-1].blocks.stop), np.int64)
    waiting = (stretches[at] for at in chosen)

    def assign(counts: _Counts) -> Callable[[_Outside], tuple[ScriptSpill, Part]]:
        stretch, first = next(waiting), writer.length("outside_value")
        totals[:, stretch.blocks] = counts.by_block
        for column in _COLUMNS:
            writer.reserve(column, counts.by_block[0].sum())
        stretch.outside = range(first, writer.length("outside_value"))
        first_key = writer.reserve("outside_key_output", counts.bare_keys)
        writer.reserve("outside_key_script", counts.bare_keys)
        return partial(_store, round_.job(), first, first_key)

    tasks = (
        (
            round_.job(),
            stretches[at],
            [each.spent for each in pieces[at] if each.spent],
            outpoints.parts(at),
        )
        for at in chosen
    )
    slots = {}
    for at, found in zip(chosen, writer.workers.relay(_collect, assign, tasks), strict=True):
        stretches[at].scripts.append(found[0])
        slots[at] = found[1]
    for column, counts in zip(_TOTALS, totals, strict=True):
        writer.count(column, counts)
    round_.scratch.remove("outside", "spent")
    return slots


def _collect(
    task: tuple[Job, Stretch, list[tuple[Part, Part, Part]], list[Part]],
) -> tuple[_Outside, _Counts]:
    job, stretch, kept, parts = task
    outpoints = job.scratch.read(parts, OUTPOINT)
    outpoints = outpoints.take(np.argsort(outpoints["input"]))
    inputs = outpoints["input"].astype(np.int64) + job.start.inputs
    spent = SpentOutputs.unknown(len(inputs))
    if kept:
        kinds = np.int64, np.int32, np.uint8
        values, lengths, data = map(job.scratch.read, zip(*kept, strict=True), kinds, strict=True)
        scripts = Scripts(data, offsets(np.maximum(lengths, 0)), lengths.astype(np.int64))
        spent = SpentOutputs(
            values[inputs - stretch.inputs[0]], scripts[inputs - stretch.inputs[0]]
        )
    owners, keys = set_keys_aside(spent.scripts)
    edges, known = np.searchsorted(inputs, stretch.inputs), np.flatnonzero(owners.lengths >= 0)
    slots = inputs + np.repeat(stretch.outputs[:-1], np.diff(edges)) - job.start.slots
    unknown = (offsets(column < 0)[edges] for column in (spent.values, owners.lengths))
    outside = _Outside(
        outpoints,
        spent.values,
        keys,
        spill_by_key(job.scratch, owners[known], slots[known]),
        job.scratch.keep("slots", slots),
    )
    return outside, _Counts(np.diff(np.stack([edges, *unknown])), len(keys.positions))


def _store(job: Job, first: int, first_key: int, found: _Outside) -> tuple[ScriptSpill, Part]:
    job.store.write("outside_txid", first, txids_in(found.outpoints))
    job.store.write("outside_vout", first, found.outpoints["vout"])
    job.store.write("outside_value", first, found.values)
    job.store.write("outside_key_output", first_key, first + found.keys.positions)
    job.store.write("outside_key_script", first_key, found.keys.padded)
    return found.scripts, found.slots
