"""From raw blocks to columns. Every length in a block is checked before it is followed."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Blocks, Bytes, Numbers, Scripts, offsets
from hacktrace.bitcoin.hashing import merkle_roots, sha256d
from hacktrace.bitcoin.headers import HEADER_BYTES
from hacktrace.bitcoin.script_batches import copy_bytes
from hacktrace.bitcoin.signing import Bodies, Signed
from hacktrace.bitcoin.signing_batches import read_facts
from hacktrace.errors import InputError
from hacktrace.runtime.compiled import kernel

SLACK = 128
"""Bytes after the last block in a buffer: the scan may read this far before it checks."""

_SMALLEST_INPUT, _SMALLEST_OUTPUT, _SMALLEST_TRANSACTION = 41, 9, 51
_this_thread = threading.local()


class BadBlock(InputError):
    def __init__(self, position: int, cause: str) -> None:
        super().__init__(position, cause)
        self.position, self.cause = position, cause

    def __str__(self) -> str:
        return f"A block is damaged: {self.cause}."


def parse_blocks(raw: Sequence[bytes], first_height: int) -> Blocks:
    """Consecutive blocks. Raises `BadBlock` with the position of the first damaged one."""
    buffer = np.frombuffer(bytearray().join([*raw, bytes(SLACK)]), np.uint8)
    return parse_buffer(buffer, np.array([len(block) for block in raw], np.int64), first_height)


def parse_buffer(buffer: Bytes, sizes: Numbers, first_height: int) -> Blocks:
    """`parse_blocks` of blocks that lie end to end, followed by SLACK. It keeps the buffer."""
    bounds, counts, room = offsets(sizes), np.zeros(len(sizes), np.int64), _room_for(len(buffer))
    whole = _scan(buffer, bounds, counts, *room)
    if whole < len(sizes):
        raise BadBlock(whole, "its transactions do not fill it exactly")

    spans = room.transactions[: counts.sum()].T.copy()
    starts, ends, covered, input_counts, output_counts, versions, lock_times = spans
    txids = sha256d(buffer, starts, ends)
    _restore_witnesses(buffer, ends, covered)
    headers = buffer[bounds[:-1, None] + np.arange(HEADER_BYTES)]
    wrong = (merkle_roots(txids, counts) != headers[:, 36:68]).any(axis=1)
    if wrong.any():
        raise BadBlock(int(wrong.argmax()), "its transactions do not match its merkle root")
    inputs, outputs = input_counts.sum(), output_counts.sum()
    script_starts = room.script_starts[: outputs + 1].copy()
    bodies = Bodies(
        input_counts,
        output_counts,
        room.spent_txids[: 32 * inputs].copy(),
        room.spent_vouts[:inputs].copy(),
        room.values[:outputs].copy(),
        room.script_bytes[: script_starts[-1]].copy(),
        script_starts,
    )
    signed = Signed(versions, lock_times, room.sequences, buffer, *room[-5:])
    return Blocks(
        first_height=first_height,
        hashes=sha256d(buffer, bounds[:-1], bounds[:-1] + HEADER_BYTES),
        parents=headers[:, 4:36].copy(),
        times=headers.view("<u4")[:, 17].astype(np.int64),
        transaction_counts=counts,
        txids=txids,
        input_counts=input_counts,
        output_counts=output_counts,
        spent_txids=bodies.spent_txids.reshape(-1, 32),
        spent_vouts=bodies.spent_vouts,
        values=bodies.values,
        scripts=Scripts(bodies.script_bytes, script_starts[:-1], np.diff(script_starts)),
        facts=read_facts(signed, bodies),
    )


class _Room(NamedTuple):
    """As many rows as a buffer of hostile bytes could fill. Few of them are ever touched."""

    transactions: Numbers
    """Where the bytes of its txid start and end, the word that its locktime now covers, its numbers
    of inputs and outputs, its version and its locktime."""
    spent_txids: Bytes
    spent_vouts: NDArray[np.uint32]
    values: Numbers
    script_starts: Numbers
    script_bytes: Bytes
    sequences: Numbers
    input_starts: Numbers
    input_ends: Numbers
    first_item: Numbers
    item_starts: Numbers
    item_ends: Numbers


def _room_for(size: int) -> _Room:
    """Each thread keeps its own, since fresh memory costs more than the scan itself."""
    room: _Room | None = getattr(_this_thread, "room", None)
    if room is None or len(room.script_bytes) < size:
        size *= 2
        inputs, outputs = size // _SMALLEST_INPUT, size // _SMALLEST_OUTPUT
        room = _this_thread.room = _Room(
            np.empty((size // _SMALLEST_TRANSACTION, 7), np.int64),
            np.empty(32 * inputs, np.uint8),
            np.empty(inputs, "<u4"),
            np.empty(outputs, "<i8"),
            np.empty(outputs, np.int64),
            np.empty(size, np.uint8),
            *(np.empty(rows, np.int64) for rows in (*[inputs] * 4, size, size)),
        )
    return room


@kernel
def compact_size(data: Bytes, at: int) -> tuple[int, int]:
    """The number at this place, and the place after it. No block needs more than 32 bits."""
    first = data[at] + 0
    if first < 0xFD:
        return first, at + 1
    low = data[at + 1] + data[at + 2] * 0x100
    if first == 0xFD:
        return low, at + 3
    if first == 0xFE:
        return low + data[at + 3] * 0x10000 + data[at + 4] * 0x1000000, at + 5
    return 1 << 32, at + 9


@kernel
def _word(data: Bytes, at: int) -> int:
    return int(data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24)


@kernel
def _restore_witnesses(data: Bytes, ends: Numbers, covered: Numbers) -> None:
    for at in range(len(ends)):
        copy_bytes(data, ends[at] - 4, covered, 8 * at, 4)


@kernel
def _scan(
    data: Bytes,
    bounds: Numbers,
    counts: Numbers,
    transactions: Numbers,
    spent_txids: Bytes,
    spent_vouts: NDArray[np.uint32],
    values: Numbers,
    script_starts: Numbers,
    script_bytes: Bytes,
    sequences: Numbers,
    input_starts: Numbers,
    input_ends: Numbers,
    first_item: Numbers,
    item_starts: Numbers,
    item_ends: Numbers,
) -> int:
    """Fill a `_Room`. Returns how many blocks came before a malformed one."""
    tx = spent = made = item = script_starts[0] = first_item[0] = 0
    for block in range(len(counts)):
        at, end = bounds[block] + HEADER_BYTES, bounds[block + 1]
        if at >= end:
            return block
        counts[block], at = compact_size(data, at)
        for position in range(counts[block]):
            start, signer, counted = at, spent, position > 0  # A coinbase spends nothing.
            segwit = data[at + 4] == 0 and data[at + 5] == 1
            input_count, at = compact_size(data, at + (6 if segwit else 4))
            for _ in range(input_count):
                copy_bytes(spent_txids, 32 * spent, data, at, 32)
                copy_bytes(spent_vouts, 4 * spent, data, at + 32, 4)
                length, at = compact_size(data, at + 36)
                input_starts[spent], input_ends[spent] = at, at + length
                at += length + 4
                if at > end:
                    return block
                sequences[spent], first_item[spent + 1] = _word(data, at - 4), item
                spent += counted
            output_count, at = compact_size(data, at)
            for _ in range(output_count):
                copy_bytes(values, 8 * made, data, at, 8)
                length, at = compact_size(data, at + 8)
                if at + length > end:
                    return block
                copy_bytes(script_bytes, script_starts[made], data, at, length)
                script_starts[made + 1] = script_starts[made] + length
                made += 1
                at += length
            body_end = at
            for _ in range(input_count if segwit else 0):
                items, at = compact_size(data, at)
                while items > 0 and at <= end:
                    length, at = compact_size(data, at)
                    item_starts[item], item_ends[item] = at, at + length
                    at, item, items = at + length, item + counted, items - 1
                if at > end:
                    return block
                signer += counted
                first_item[signer] = item
            if at + 4 > end or input_count == 0:
                return block
            transactions[tx, 5], transactions[tx, 6] = _word(data, start), _word(data, at)
            transactions[tx, 2] = _word(data, body_end)
            if segwit:
                # A txid covers neither marker nor witnesses, so close those two holes.
                copy_bytes(data, start + 2, data, start, 4)
                copy_bytes(data, body_end, data, at, 4)
                start += 2
            transactions[tx, 0], transactions[tx, 1] = start, body_end + 4
            transactions[tx, 3], transactions[tx, 4] = input_count * counted, output_count
            at, tx = at + 4, tx + 1
        if at != end or counts[block] == 0:
            return block
    return len(counts)
