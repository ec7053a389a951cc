"""The outputs that a block spent, from Bitcoin Core's undo files (rev*.dat)."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from hacktrace.bitcoin.blocks import SLACK, compact_size
from hacktrace.bitcoin.columns import Bytes, Numbers, Scripts, SpentOutputs
from hacktrace.bitcoin.headers import MAX_BLOCK_BYTES, hash_of
from hacktrace.ledger.feeds.records import FRAME_BYTES, DataFile
from hacktrace.runtime.compiled import kernel

_CHECKSUM_BYTES = 32
_FIELD = 2**256 - 2**32 - 977
_P2PKH, _P2SH, _FIRST_UNCOMPRESSED, _FIRST_RAW = 0, 1, 4, 6


class UndoFile:
    """Its records name no block, but each has a checksum that covers the parent's hash."""

    def __init__(self, source: DataFile) -> None:
        self._source, self._last_offset = source, 0
        status = source.path.stat()
        self._by_count = _list_records(source, status.st_size, status.st_mtime_ns)

    def spent_by(
        self, parent: bytes, input_counts: Numbers, contested: bool
    ) -> SpentOutputs | None:
        """`input_counts` leaves out the coinbase. A block is `contested` if another has the same
        parent: two fitting records then cannot be told apart, and neither is used."""
        fitting = {}
        for data in self._children_of(parent, len(input_counts)):
            if (spent := decode_undo(data, input_counts)) is not None:
                fitting[data] = spent
                if not contested:
                    break
        return fitting.popitem()[1] if len(fitting) == 1 else None

    def _children_of(self, parent: bytes, count: int) -> Iterator[bytes]:
        # Records lie in chain order, so the one after the last match is nearly always right.
        places = sorted(self._by_count.get(count, ()), key=lambda p: p[0] <= self._last_offset)
        with self._source.open() as file:
            for offset, size in places:
                record = self._source.read(file, offset, size + _CHECKSUM_BYTES)
                if hash_of(parent + record[:size]) == record[size:]:
                    self._last_offset = offset
                    yield record[:size]


@lru_cache(maxsize=8)
def _list_records(source: DataFile, end: int, changed: int) -> dict[int, list[tuple[int, int]]]:
    """Offsets and sizes, by the number of transactions. `changed` only renews the cache."""
    places, at = defaultdict(list), 0
    with source.open() as file:
        magic = source.read(file, 0, 4)
        while at + FRAME_BYTES + _CHECKSUM_BYTES < end:
            opening = np.frombuffer(bytearray(source.read(file, at, 2 * FRAME_BYTES)), np.uint8)
            size = int(opening.view("<u4")[1])
            if opening[:4].tobytes() != magic or not 0 < size <= 8 * MAX_BLOCK_BYTES:
                break
            places[compact_size(opening, FRAME_BYTES)[0]].append((at + FRAME_BYTES, size))
            at += FRAME_BYTES + size + _CHECKSUM_BYTES
    return places


def decode_undo(record: bytes, input_counts: Numbers) -> SpentOutputs | None:
    """None unless it describes transactions with exactly these numbers of inputs."""
    data = np.frombuffer(bytearray().join([record, bytes(SLACK)]), np.uint8)
    fields = np.empty((4, input_counts.sum()), np.int64)
    if _scan(data, len(record), input_counts, fields) != len(record):
        return None
    values, kinds, starts, lengths = fields
    uncompressed = np.flatnonzero((kinds >= _FIRST_UNCOMPRESSED) & (kinds < _FIRST_RAW))
    keys = [_full_key_script(int(kinds[at]), record[starts[at] :][:32]) for at in uncompressed]
    spread = np.empty(len(data) + 5 * len(values), np.uint8)
    _unpack_scripts(data, kinds, starts, lengths, spread)
    order = np.arange(len(values))
    order[uncompressed] = len(values) + np.arange(len(keys))
    scripts = Scripts.joined([Scripts(spread, starts, lengths), Scripts.of(keys)])
    return SpentOutputs(values, scripts[order])


def _full_key_script(kind: int, x: bytes) -> bytes:
    y = pow(int.from_bytes(x) ** 3 + 7, (_FIELD + 1) // 4, _FIELD)
    return b"\x41\x04" + x + (y if y % 2 == kind % 2 else _FIELD - y).to_bytes(32) + b"\xac"


@kernel
def _varint(data: Bytes, at: int) -> tuple[int, int]:
    number = 0
    for place in range(at, at + 8):
        number = number * 128 + data[place] % 128
        if data[place] < 128:
            return number, place + 1
        number += 1
    return 0, len(data) - SLACK + 1  # No amount is this large: leave the record.


@kernel
def _scan(data: Bytes, end: int, input_counts: Numbers, fields: Numbers) -> int:
    """Note each coin's value, and its packed script's kind, start and length. Returns where
    the record ends, or -1."""
    coin = 0
    _, at = compact_size(data, 0)
    for transaction in range(len(input_counts)):
        count, at = compact_size(data, at)
        if count != input_counts[transaction]:
            return -1
        for _ in range(count):
            height_and_flag, at = _varint(data, at)
            if height_and_flag > 1:
                _, at = _varint(data, at)
            packed, at = _varint(data, at)
            kind, at = _varint(data, at)
            length = 20 if kind <= _P2SH else 32 if kind < _FIRST_RAW else kind - _FIRST_RAW
            fields[0, coin] = _amount(packed)
            fields[1, coin] = kind
            fields[2, coin] = at
            fields[3, coin] = length
            coin += 1
            at += length
            if at > end:
                return -1
    return at


@kernel
def _amount(packed: int) -> int:
    if packed == 0:
        return 0
    rest, zeros = (packed - 1) // 10, (packed - 1) % 10
    amount = rest // 9 * 10 + rest % 9 + 1 if zeros < 9 else rest + 1
    for _ in range(zeros):
        amount *= 10
    return amount


@kernel
def _unpack_scripts(
    data: Bytes, kinds: Numbers, starts: Numbers, lengths: Numbers, out: Bytes
) -> None:
    """Put the opcodes back around each hash or key. `starts` and `lengths` then refer to `out`."""
    at = 0
    for coin in range(len(kinds)):
        kind, start = kinds[coin], at
        if kind == _P2PKH:
            out[at], out[at + 1], out[at + 2] = 0x76, 0xA9, 20
            at += 3
        elif kind < _FIRST_RAW:
            out[at], out[at + 1] = (0xA9, 20) if kind == _P2SH else (33, kind)
            at += 2
        for place in range(starts[coin], starts[coin] + lengths[coin]):
            out[at] = data[place]
            at += 1
        if kind == _P2PKH:
            out[at] = 0x88
            at += 1
        if kind < _FIRST_RAW:
            out[at] = 0x87 if kind == _P2SH else 0xAC
            at += 1
        starts[coin], lengths[coin] = start, at - start
