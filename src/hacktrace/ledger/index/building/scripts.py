"""Scripts on their way to be numbered."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Bytes, Numbers, Scripts
from hacktrace.bitcoin.script_batches import copy_bytes
from hacktrace.bitcoin.scripts import owner_script
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.building.rounds import ScriptSpill
from hacktrace.ledger.index.building.shuffle import (
    BUCKET_BITS,
    BUCKETS,
    Buckets,
    Part,
    Scratch,
    Spill,
    bucket_starts,
    buckets_by_bits,
)
from hacktrace.ledger.index.manifest import KEY_SCRIPT_BYTES
from hacktrace.runtime.compiled import kernel

RECORD = np.dtype([("key", "<i8"), ("slot", "<u4"), ("length", "<u4")])


class BareKeys(NamedTuple):
    """The scripts that pay a bare key. They differ from their owners', and are stored apart."""

    positions: Numbers
    padded: Bytes


def set_keys_aside(scripts: Scripts) -> tuple[Scripts, BareKeys]:
    """The owners' scripts."""
    rows = np.flatnonzero((scripts.lengths == 35) | (scripts.lengths == KEY_SCRIPT_BYTES))
    found = zip(rows.tolist(), scripts.pick(rows), strict=True)
    keys = [(row, key, owner) for row, key in found if (owner := owner_script(key)) != key]
    rows = np.array([row for row, _, _ in keys], np.int64)
    padded = b"".join(key.ljust(KEY_SCRIPT_BYTES, b"\0") for _, key, _ in keys)
    if keys:
        order = np.arange(len(scripts))
        order[rows] = len(scripts) + np.arange(len(rows))
        scripts = Scripts.joined([scripts, Scripts.of([owner for _, _, owner in keys])])[order]
    return scripts, BareKeys(rows, np.frombuffer(padded, f"({KEY_SCRIPT_BYTES},)u1"))


def spill_by_key(scratch: Scratch, scripts: Scripts, slots: Numbers) -> ScriptSpill:
    keys = tables.script_keys(scripts, compiled=True)
    buckets = buckets_by_bits(keys, tables.KEY_BITS - BUCKET_BITS)
    return spill_scripts(scratch, "scripts", scripts, keys, slots, buckets)


def spill_scripts(
    scratch: Scratch, name: str, scripts: Scripts, keys: Numbers, slots: Numbers, buckets: Buckets
) -> ScriptSpill:
    starts, edges = bucket_starts(buckets, BUCKETS), np.zeros(BUCKETS + 1, np.int64)
    records, data = np.empty(len(keys), RECORD), np.empty(scripts.lengths.sum(), np.uint8)
    columns = (
        scripts.data,
        scripts.starts,
        scripts.lengths,
        keys,
        slots.astype(np.int64, copy=False),
    )
    _scatter(*columns, buckets, starts.copy(), edges, records.view(np.int64), data)
    record_file, record_start, _ = scratch.keep(name, records)
    data_file, data_start, _ = scratch.keep(name, data)
    return ScriptSpill(
        Spill(record_file, record_start + starts * RECORD.itemsize),
        Spill(data_file, data_start + np.append(0, edges[:-1])),
    )


def read_scripts(
    scratch: Scratch, records: Iterable[Part], data: Iterable[Part]
) -> tuple[NDArray[Any], Scripts]:
    found = scratch.read(records, RECORD)
    lengths = found["length"].astype(np.int64)
    return found, Scripts.end_to_end(scratch.read(data, np.uint8), lengths)


@kernel
def _scatter(
    data: Bytes,
    starts: Numbers,
    lengths: Numbers,
    keys: Numbers,
    slots: Numbers,
    buckets: Buckets,
    places: Numbers,
    edges: Numbers,
    records: Numbers,
    grouped: Bytes,
) -> None:
    """It leaves in `edges` the byte at which each bucket ends."""
    for at in range(len(keys)):
        edges[buckets[at] + 1] += lengths[at]
    for bucket in range(1, len(edges)):
        edges[bucket] += edges[bucket - 1]
    for at in range(len(keys)):
        bucket = buckets[at]
        records[2 * places[bucket]] = keys[at]
        records[2 * places[bucket] + 1] = slots[at] | lengths[at] << 32
        copy_bytes(grouped, edges[bucket], data, starts[at], lengths[at])
        places[bucket] += 1
        edges[bucket] += lengths[at]
