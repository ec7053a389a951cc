"""Scripts on their way to be numbered."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Bytes, Numbers, Scripts
from hacktrace.bitcoin.script_batches import packed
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
    bucket_order,
    buckets_by_bits,
)
from hacktrace.ledger.index.manifest import KEY_SCRIPT_BYTES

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
    order, starts = bucket_order(buckets, BUCKETS)
    ordered, records = packed(scripts[order]), np.empty(len(order), RECORD)
    records["key"], records["slot"], records["length"] = keys[order], slots[order], ordered.lengths
    record_file, record_start, _ = scratch.keep(name, records)
    data_file, data_start, _ = scratch.keep(name, ordered.data)
    return ScriptSpill(
        Spill(record_file, record_start + starts * RECORD.itemsize),
        Spill(data_file, data_start + np.append(ordered.starts, len(ordered.data))[starts]),
    )


def read_scripts(
    scratch: Scratch, records: Iterable[Part], data: Iterable[Part]
) -> tuple[NDArray[Any], Scripts]:
    found = scratch.read(records, RECORD)
    return found, Scripts.end_to_end(scratch.read(data, np.uint8), found["length"])
