"""Consecutive blocks as columns: the shape in which every feed hands them to the index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64]
Hashes = NDArray[np.uint8]
"""One row of 32 bytes a hash, in stored order: the reverse of what explorers show."""


def offsets(counts: NDArray[np.integer[Any] | np.bool_]) -> Numbers:
    """Where each group starts if they lie end to end, and then where the last one ends."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def ranges(starts: Numbers, ends: Numbers) -> Numbers:
    """The numbers of every range(start, end), end to end."""
    counts = ends - starts
    numbers: Numbers = np.repeat(ends - np.cumsum(counts, dtype=np.int64), counts)
    numbers += np.arange(len(numbers))
    return numbers


def hashes_from_hex(shown: Sequence[str]) -> Hashes:
    rows = np.frombuffer(bytes.fromhex("".join(shown)), np.uint8).reshape(len(shown), 32)
    return np.ascontiguousarray(rows[:, ::-1])


def hashes_to_hex(hashes: Hashes) -> list[str]:
    text = hashes[:, ::-1].tobytes().hex()
    return [text[at : at + 64] for at in range(0, len(text), 64)]


@dataclass(frozen=True)
class Scripts:
    """Script i is data[starts[i] : starts[i] + lengths[i]]. A length of -1 means unknown."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, scripts: Sequence[bytes | None]) -> Self:
        lengths = np.array([-1 if s is None else len(s) for s in scripts], np.int64)
        sizes = np.maximum(lengths, 0)
        data = np.frombuffer(bytearray().join(filter(None, scripts)), np.uint8)
        return cls(data, np.cumsum(sizes) - sizes, lengths)

    @classmethod
    def end_to_end(cls, data: Bytes, lengths: NDArray[np.integer[Any]]) -> Self:
        return cls(data, offsets(lengths)[:-1], lengths.astype(np.int64, copy=False))

    @classmethod
    def joined(cls, parts: Sequence[Scripts]) -> Self:
        shifts = offsets(np.array([len(part.data) for part in parts]))
        return cls(
            np.concatenate([part.data for part in parts]),
            np.concatenate([part.starts + shifts[at] for at, part in enumerate(parts)]),
            np.concatenate([part.lengths for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Numbers | slice) -> Scripts:
        return Scripts(self.data, self.starts[rows], self.lengths[rows])

    def opcodes(self) -> Bytes:
        """The first byte of each script, or 0xFF if it has none."""
        if not len(self.data):
            return np.full(len(self), 0xFF, np.uint8)
        return np.where(self.lengths > 0, self.data.take(self.starts, mode="clip"), np.uint8(0xFF))

    def pick(self, rows: NDArray[np.int64]) -> list[bytes]:
        """The scripts in these rows, which must be known."""
        view = self.data.data
        places = zip(self.starts[rows].tolist(), self.lengths[rows].tolist(), strict=True)
        return [view[start : start + length].tobytes() for start, length in places]


@dataclass(frozen=True)
class SpentOutputs:
    """For each input, what it spends. A value of -1 means unknown."""

    values: NDArray[np.int64]
    scripts: Scripts

    @classmethod
    def unknown(cls, count: int) -> Self:
        missing = np.full(count, -1, np.int64)
        return cls(missing, Scripts(np.empty(0, np.uint8), np.zeros_like(missing), missing))

    @classmethod
    def joined(cls, parts: Sequence[SpentOutputs]) -> Self:
        values = np.concatenate([part.values for part in parts])
        return cls(values, Scripts.joined([part.scripts for part in parts]))


@dataclass(frozen=True)
class SigningFacts:
    """What `signing` finds."""

    fingerprints: NDArray[np.uint16]
    signing: NDArray[np.uint8]
    shown: Scripts
    """For each input, the key or script of which its spent output holds a hash."""


@dataclass(frozen=True)
class Blocks:
    """Whole blocks at consecutive heights. A transaction comes after those that it spends."""

    first_height: int
    hashes: Hashes
    parents: Hashes | None
    """None if the source does not give each block's parent."""
    times: NDArray[np.int64]
    transaction_counts: NDArray[np.int64]

    txids: Hashes
    input_counts: NDArray[np.int64]
    """0 for a coinbase, whose input is left out."""
    output_counts: NDArray[np.int64]

    spent_txids: Hashes
    spent_vouts: NDArray[np.uint32]

    values: NDArray[np.int64]
    scripts: Scripts

    spent: SpentOutputs | None = None
    """Used only for inputs whose parent lies before the window."""
    facts: SigningFacts | None = None
    """None if the source leaves out input scripts and witnesses."""
