"""Numbering the owners of a batch's scripts in the order in which they first appear."""

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Numbers, Scripts
from hacktrace.bitcoin.script_batches import equal, packed
from hacktrace.bitcoin.scripts import owner_script
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.clusters import ALONE
from hacktrace.ledger.index.joins import join_scripts
from hacktrace.ledger.index.manifest import KEY_SCRIPT_BYTES
from hacktrace.ledger.index.tables import ROW, ROW_BITS
from hacktrace.ledger.index.writer import Writer
from hacktrace.runtime.workers import Workers


def set_keys_aside(writer: Writer, prefix: str, scripts: Scripts, first_row: int) -> Scripts:
    """The owners' scripts. Those that pay a bare key differ from them, and are stored apart."""
    rows = np.flatnonzero((scripts.lengths == 35) | (scripts.lengths == KEY_SCRIPT_BYTES))
    found = zip(rows.tolist(), scripts.pick(rows), strict=True)
    keys = [(row, key, owner) for row, key in found if (owner := owner_script(key)) != key]
    if not keys:
        return scripts
    rows = np.array([row for row, _, _ in keys])
    padded = b"".join(key.ljust(KEY_SCRIPT_BYTES, b"\0") for _, key, _ in keys)
    writer.append(f"{prefix}key_output", first_row + rows)
    writer.append(f"{prefix}key_script", np.frombuffer(padded, f"({KEY_SCRIPT_BYTES},)u1"))
    order = np.arange(len(scripts))
    order[rows] = len(scripts) + np.arange(len(rows))
    return Scripts.joined([scripts, Scripts.of([owner for _, _, owner in keys])])[order]


def number_owners(writer: Writer, scripts: Scripts, workers: Workers) -> tuple[Numbers, Numbers]:
    """Each script's owner, and the positions at which new owners appear. Stores those."""
    entries = tables.sorted_entries(tables.script_keys(scripts, compiled=True))
    repeats, originals = _repeats(scripts, entries)
    is_new: NDArray[np.bool_] = np.ones(len(scripts), np.bool_)
    is_new[repeats] = False
    entries = entries[is_new[entries & ROW]]

    owners = join_scripts(writer.view(), scripts, entries, workers)
    is_new &= owners < 0
    new, first_owner = np.flatnonzero(is_new), writer.length("link")
    owners[new] = np.arange(first_owner, first_owner + len(new))
    owners[repeats] = owners[originals]

    entries = entries[is_new[entries & ROW]]
    entries = entries & ~ROW | (owners[entries & ROW] - first_owner)
    writer.add_run("owners", first_owner, first_owner + len(new), entries)
    added = packed(scripts[new])
    writer.append("script_byte", added.data)
    writer.count("first_script_byte", added.lengths)
    writer.append("link", np.full(len(new), ALONE, np.uint32))
    return owners, new


def _repeats(scripts: Scripts, entries: Numbers) -> tuple[Numbers, Numbers]:
    """The positions of scripts that came earlier in the batch, and where each first came."""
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
