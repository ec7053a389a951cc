"""Where the blocks lie in a file, as a node really leaves it: XORed, padded, perhaps torn."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from hacktrace.bitcoin.blocks import BadBlock, parse_blocks
from hacktrace.bitcoin.columns import Bytes
from hacktrace.bitcoin.headers import HEADER_BYTES, MAX_BLOCK_BYTES, hash_of
from hacktrace.errors import InputError
from hacktrace.notices import Notice

PLAIN = bytes(8)
FRAME_BYTES = 8
"""The magic and the length before each record."""

_WINDOW = 1 << 20


@dataclass(frozen=True)
class DataFile:
    path: Path
    key: bytes = PLAIN
    is_hex: bool = False
    """As `bitcoin-cli getblock HASH 0` prints a block."""

    def open(self) -> BinaryIO:
        if self.is_hex:
            try:
                return BytesIO(bytes.fromhex(self.path.read_text("ascii")))
            except ValueError as error:
                raise InputError(f"{self.path} is damaged: {error}.") from error
        return self.path.open("rb", buffering=0)

    def read(self, file: BinaryIO, offset: int, size: int) -> bytes:
        file.seek(offset)
        stored = file.read(size)
        return stored if self.key == PLAIN else self.decoded(stored, offset)

    def decoded(self, stored: bytes, offset: int) -> bytes:
        data = np.frombuffer(stored, np.uint8).copy()
        self.decode(data, offset)
        return data.tobytes()

    def decode(self, data: Bytes, offset: int) -> None:
        """Undo the XOR, in place, of bytes that were read from this offset."""
        if self.key != PLAIN:
            key = np.frombuffer(2 * self.key, np.uint8)[offset % 8 :][:8]
            whole = len(data) - len(data) % 8
            words = data[:whole].view(np.uint64)
            words ^= key.view(np.uint64)[0]
            data[whole:] ^= key[: len(data) - whole]


class Record(NamedTuple):
    """One block in a file. Its offset is that of its header."""

    hash: bytes
    parent: bytes
    bits: int
    offset: int
    size: int

    @classmethod
    def of(cls, header: bytes, offset: int, size: int) -> Record:
        bits = int.from_bytes(header[72:76], "little")
        return cls(hash_of(header[:HEADER_BYTES]), header[4:36], bits, offset, size)


class Flaw(NamedTuple):
    """Bytes that are neither a block nor padding."""

    path: Path
    offset: int
    torn: bool
    """Whether they are a record that was never written to its end."""
    parent: bytes
    """What would be the parent's hash if they were a block with a damaged frame."""

    def notice(self) -> Notice:
        code = "unfinished_block" if self.torn else "stray_bytes"
        return Notice(code, path=str(self.path), offset=self.offset)


def scan_file(source: DataFile, magic: bytes) -> tuple[list[Record], list[Flaw]]:
    records: list[Record] = []
    flaws: list[Flaw] = []
    with source.open() as file:
        at, end = 0, source.path.stat().st_size
        while at < end:
            opening = source.read(file, at, FRAME_BYTES + HEADER_BYTES)
            size = int.from_bytes(opening[4:8], "little")
            framed = opening[:4] == magic and HEADER_BYTES < size <= MAX_BLOCK_BYTES
            if framed and at + FRAME_BYTES + size <= end:
                records.append(Record.of(opening[FRAME_BYTES:], at + FRAME_BYTES, size))
                at += FRAME_BYTES + size
                continue
            following, blank = _next_magic(source, file, magic, at)
            if not blank:
                torn = framed or (len(opening) < FRAME_BYTES and magic.startswith(opening[:4]))
                flaws.append(Flaw(source.path, at, torn, opening[12:44]))
            at = following
        if records and _is_unfinished(source, file, magic, records[-1]):
            last = records.pop()
            flaws.append(Flaw(source.path, last.offset - FRAME_BYTES, True, last.parent))
    return records, flaws


def _next_magic(source: DataFile, file: BinaryIO, magic: bytes, start: int) -> tuple[int, bool]:
    """Where the next record could start, and whether only padding lies before it."""
    at, blank = start, True
    while True:
        file.seek(at)
        stored = file.read(_WINDOW + len(magic))
        # A node's padding is not XORed.
        if stored != bytes(len(stored)):
            found = source.decoded(stored, at).find(magic, 1)
            blank = blank and found > 0 and stored[:found] == bytes(found)
            if found > 0:
                return at + found, blank
        if len(stored) <= _WINDOW:
            return at + len(stored), blank
        at += _WINDOW


def _is_unfinished(source: DataFile, file: BinaryIO, magic: bytes, record: Record) -> bool:
    """A half-written record in a padded file has its full length, but ends in the padding."""
    file.seek(record.offset + record.size - 37)
    tail = file.read(37)
    # Without XOR, a whole block can end in a zero lock time, after a coinbase's zero witness.
    zeros = bytes(8 if source.key == PLAIN else 1)
    if not tail.endswith(zeros) or tail == b"\x20" + bytes(36):
        return False
    block = source.read(file, record.offset, record.size)
    try:
        parse_blocks([block], 0)
    except BadBlock:
        return magic not in block  # Or else a damaged length has swallowed later blocks.
    return False
