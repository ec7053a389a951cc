"""Passing records between tasks through scratch files, grouped into buckets on the way."""

import os
import secrets
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hacktrace.bitcoin.columns import Bytes, Numbers, offsets
from hacktrace.bitcoin.script_batches import copy_bytes
from hacktrace.errors import StoreError
from hacktrace.runtime.compiled import kernel

BUCKET_BITS = 8
BUCKETS = 1 << BUCKET_BITS
_GUIDE_BITS = 11
_THIS_MACHINE = secrets.token_hex(4)

Buckets = NDArray[np.uint16]
Part = tuple[str, int, int]
"""A file, and the bytes at which some records start and end in it."""


class Spill(NamedTuple):
    """What one task wrote."""

    file: str
    starts: Numbers
    """The byte at which each bucket starts, and then the end."""

    @property
    def whole(self) -> Part:
        return self.file, int(self.starts[0]), int(self.starts[-1])


class Scratch(NamedTuple):
    """Each thread appends to files of its own, so a task can safely run twice."""

    folder: Path

    def keep(self, name: str, records: NDArray[Any]) -> Part:
        if not len(records):
            return "", 0, 0
        file = f"{name}.{_THIS_MACHINE}-{os.getpid()}-{threading.get_ident()}.spill"
        with (self.folder / file).open("ab") as opened:
            start = opened.tell()
            return file, start, start + opened.write(np.ascontiguousarray(records).view("u1").data)

    def spill(self, name: str, records: NDArray[Any], buckets: Buckets, count: int) -> Spill:
        """The records of one bucket keep their order. Their size is a multiple of 4 bytes."""
        grouped, starts = np.empty_like(records), bucket_starts(buckets, count)
        _scatter(records.view("u1"), records.itemsize, buckets, starts.copy(), grouped.view("u1"))
        file, start, _ = self.keep(name, grouped)
        return Spill(file, start + starts * records.itemsize)

    def read(self, parts: Iterable[Part], kind: DTypeLike) -> NDArray[Any]:
        """The parts, end to end."""
        parts = [part for part in parts if part[1] < part[2]]
        places = offsets(np.array([end - start for _, start, end in parts], np.int64)).tolist()
        content = np.empty(places[-1], np.uint8)
        view = content.data
        for file, group in groupby(sorted(zip(parts, places, strict=False)), lambda p: p[0][0]):
            with (self.folder / file).open("rb", buffering=0) as opened:
                for (_, start, end), place in group:
                    opened.seek(start)
                    if opened.readinto(view[place : place + end - start]) != end - start:
                        raise StoreError(f"{self.folder / file} was cut short. Run again.")
        return content.view(kind)

    def remove(self, *names: str) -> None:
        for name in names or "*":
            for path in self.folder.glob(f"{name}.*.spill"):
                with suppress(OSError):
                    path.unlink()


class Shuffle:
    """The spills of one step, as the next step reads them."""

    def __init__(self, spills: Iterable[Spill], buckets: int) -> None:
        filled = [spill for spill in spills if spill.file]
        self._files = list(map(itemgetter(0), filled))
        self._starts = np.array([spill.starts for spill in filled], np.int64).reshape(
            -1, buckets + 1
        )
        self.sizes: Numbers = np.diff(self._starts).sum(axis=0)
        """The bytes in each bucket."""

    def parts(self, first: int, end: int | None = None) -> list[Part]:
        """Those of one bucket, or of a range of them."""
        edges = self._starts[:, [first, first + 1 if end is None else end]].T.tolist()
        return [part for part in zip(self._files, *edges, strict=True) if part[1] < part[2]]


def partitions(sizes: Sequence[int] | Numbers, limit: int) -> Iterator[tuple[int, int]]:
    """Ranges of buckets that each stay within the limit if they can. Empty ones are left out."""
    first = total = 0
    for bucket, size in enumerate(map(int, sizes)):
        if total and total + size > limit:
            yield first, bucket
            first, total = bucket, 0
        total += size
    if total:
        yield first, len(sizes)


def bucket_starts(buckets: Buckets, count: int) -> Numbers:
    starts = np.zeros(count + 1, np.int64)
    _count(buckets, starts[1:])
    return starts.cumsum()


def buckets_by_bits(numbers: NDArray[Any], shift: int) -> Buckets:
    buckets = np.empty(len(numbers), np.uint16)
    np.right_shift(numbers, shift, out=buckets, casting="unsafe")
    return buckets


def buckets_between(numbers: NDArray[Any], starts: Numbers) -> Buckets:
    """`starts` has the first number of each bucket, and then the end."""
    shift = max(0, int(starts[-1]).bit_length() - _GUIDE_BITS)
    guide = np.searchsorted(starts, np.arange((starts[-1] >> shift) + 1) << shift, "right") - 1
    buckets = np.empty(len(numbers), np.uint16)
    _find_ranges(np.ascontiguousarray(numbers, np.uint32), starts, guide, shift, buckets)
    return buckets


@kernel
def _count(buckets: Buckets, counts: Numbers) -> None:
    for bucket in buckets:
        counts[bucket] += 1


@kernel
def _scatter(records: Bytes, size: int, buckets: Buckets, places: Numbers, grouped: Bytes) -> None:
    for at in range(len(buckets)):
        start, to = size * at, size * places[buckets[at]]
        places[buckets[at]] += 1
        # A copy of a fixed size needs no call.
        for word in range(0, size - 7, 8):
            copy_bytes(grouped, to + word, records, start + word, 8)
        if size % 8:
            copy_bytes(grouped, to + size - 4, records, start + size - 4, 4)


@kernel
def _find_ranges(
    numbers: NDArray[np.uint32], starts: Numbers, guide: Numbers, shift: int, buckets: Buckets
) -> None:
    for at in range(len(numbers)):
        bucket = guide[numbers[at] >> shift]
        while starts[bucket + 1] <= numbers[at]:
            bucket += 1
        buckets[at] = bucket
