"""From raw blocks to columns. Every length in a block is checked before it is followed."""

from collections.abc import Sequence

import numpy as np

from hacktrace.bitcoin.columns import Blocks, Bytes, Numbers, Scripts, offsets
from hacktrace.bitcoin.hashing import merkle_roots, sha256d
from hacktrace.bitcoin.headers import HEADER_BYTES
from hacktrace.bitcoin.script_batches import packed
from hacktrace.compiled import kernel
from hacktrace.errors import InputError

SLACK = 128
"""Bytes after the last block in a buffer: the scan may read this far before it checks."""

_SMALLEST_INPUT, _SMALLEST_OUTPUT, _SMALLEST_TRANSACTION = 41, 9, 51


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
    """`parse_blocks` of blocks that lie end to end, followed by SLACK. Spoils the buffer."""
    bounds = offsets(sizes)
    counts = np.zeros(len(sizes), np.int64)
    transactions = np.empty((4, len(buffer) // _SMALLEST_TRANSACTION + 1), np.int64)
    outpoints = np.empty(len(buffer) // _SMALLEST_INPUT + 1, np.int64)
    outputs = np.empty((3, len(buffer) // _SMALLEST_OUTPUT + 1), np.int64)
    whole = _scan(buffer, bounds, counts, transactions, outpoints, outputs)
    if whole < len(sizes):
        raise BadBlock(whole, "its transactions do not fill it exactly")

    starts, ends, input_counts, output_counts = transactions[:, : counts.sum()]
    outpoints = outpoints[: input_counts.sum()]
    values, script_starts, script_lengths = outputs[:, : output_counts.sum()]
    txids, headers = sha256d(buffer, starts, ends), bounds[:-1]
    wrong = (merkle_roots(txids, counts) != _hashes_at(buffer, headers + 36)).any(axis=1)
    if wrong.any():
        raise BadBlock(int(wrong.argmax()), "its transactions do not match its merkle root")
    return Blocks(
        first_height=first_height,
        hashes=sha256d(buffer, headers, headers + HEADER_BYTES),
        parents=_hashes_at(buffer, headers + 4),
        times=_fields(buffer, "<u4")[headers + 68].astype(np.int64),
        transaction_counts=counts,
        txids=txids,
        input_counts=input_counts.copy(),
        output_counts=output_counts.copy(),
        spent_txids=_hashes_at(buffer, outpoints),
        spent_vouts=_fields(buffer, "<u4")[outpoints + 32],
        values=_fields(buffer, "<i8")[values],
        scripts=packed(Scripts(buffer, script_starts, script_lengths.copy())),
    )


def _fields(buffer: Bytes, kind: str) -> np.ndarray:
    """A view in which entry i is the field that starts at byte i."""
    return np.ndarray(len(buffer) - np.dtype(kind).itemsize + 1, kind, buffer, strides=(1,))


def _hashes_at(buffer: Bytes, starts: Numbers) -> Bytes:
    return _fields(buffer, "V32")[starts].view(np.uint8).reshape(-1, 32)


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
def _scan(
    data: Bytes,
    bounds: Numbers,
    counts: Numbers,
    transactions: Numbers,
    outpoints: Numbers,
    outputs: Numbers,
) -> int:
    """Note where every field lies. Returns how many blocks came before a malformed one."""
    tx = inputs_seen = outputs_seen = 0
    for block in range(len(counts)):
        at, end = bounds[block] + HEADER_BYTES, bounds[block + 1]
        if at >= end:
            return block
        counts[block], at = compact_size(data, at)
        for position in range(counts[block]):
            start = at
            segwit = data[at + 4] == 0 and data[at + 5] == 1
            input_count, at = compact_size(data, at + (6 if segwit else 4))
            for _ in range(input_count):
                outpoints[inputs_seen] = at
                inputs_seen += position > 0  # The coinbase's input spends nothing.
                length, at = compact_size(data, at + 36)
                at += length + 4
                if at > end:
                    return block
            output_count, at = compact_size(data, at)
            for _ in range(output_count):
                outputs[0, outputs_seen] = at
                length, at = compact_size(data, at + 8)
                outputs[1, outputs_seen] = at
                outputs[2, outputs_seen] = length
                outputs_seen += 1
                at += length
                if at > end:
                    return block
            body_end = at
            for _ in range(input_count if segwit else 0):
                items, at = compact_size(data, at)
                while items > 0 and at <= end:
                    length, at = compact_size(data, at)
                    at += length
                    items -= 1
                if at > end:
                    return block
            if at + 4 > end or input_count == 0:
                return block
            if segwit:
                # A txid covers neither marker nor witnesses, so close those two holes.
                for byte in range(4):
                    data[start + 5 - byte] = data[start + 3 - byte]
                    data[body_end + byte] = data[at + byte]
                start += 2
            at += 4
            transactions[0, tx] = start
            transactions[1, tx] = body_end + 4
            transactions[2, tx] = input_count if position else 0
            transactions[3, tx] = output_count
            tx += 1
        if at != end or counts[block] == 0:
            return block
    return len(counts)
