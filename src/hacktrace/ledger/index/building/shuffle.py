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

from hacktrace.bitcoin.columns import Numbers, offsets
from hacktrace.errors import StoreError
from hacktrace.runtime.compiled import kernel

BUCKET_BITS = 8
BUCKETS = 1 << BUCKET_BITS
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
        """The records of one bucket keep their order."""
        order, starts = bucket_order(buckets, count)
        file, start, _ = self.keep(name, records.take(order))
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


def bucket_order(buckets: Buckets, count: int) -> tuple[Numbers, Numbers]:
    """The order that groups them, and where in it each bucket starts."""
    order, starts = np.empty(len(buckets), np.int64), np.zeros(count + 2, np.int64)
    _count_and_place(buckets, starts, order)
    return order, starts[:-1]


def buckets_by_bits(numbers: NDArray[Any], shift: int) -> Buckets:
    return np.right_shift(numbers, shift, out=np.empty(len(numbers), np.uint16), casting="unsafe")


def buckets_between(numbers: NDArray[Any], starts: Numbers) -> Buckets:
    """`starts` has the first number of each bucket, and then the end."""
    buckets = np.empty(len(numbers), np.uint16)
    _find_ranges(np.ascontiguousarray(numbers, np.uint32), starts, buckets)
    return buckets


@kernel
def _count_and_place(buckets: Buckets, starts: Numbers, order: Numbers) -> None:
    for bucket in buckets:
        starts[bucket + 2] += 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    for at in range(len(buckets)):
        order[starts[buckets[at] + 1]] = at
        starts[buckets[at] + 1] += 1


@kernel
def _find_ranges(numbers: NDArray[np.uint32], starts: Numbers, buckets: Buckets) -> None:
    bucket = 0
    for at in range(len(numbers)):
        if not starts[bucket] <= numbers[at] < starts[bucket + 1]:
            bucket, left = 0, len(starts) - 1
            while left > 1:
                bucket += left // 2 * (starts[bucket + left // 2] <= numbers[at])
                left -= left // 2
        buckets[at] = bucket
