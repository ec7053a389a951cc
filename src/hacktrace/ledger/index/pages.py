"""A mapped column whose every page is compared with its checksum before it is first read."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_64_intdigest

from hacktrace.bitcoin.columns import Numbers, ranges
from hacktrace.ledger.graph import NOBODY, PAGE_BITS


def page_bits(file: str) -> int:
    return PAGE_BITS + 3 * (file == "script_byte")


def page_count(file: str, rows: int) -> int:
    return -(-rows >> page_bits(file))


def checksums(
    file: str, rows: NDArray[Any], pages: Iterable[int], ceiling: int | None
) -> NDArray[np.uint32]:
    """Marks from `ceiling` up count as unset, so that a writer's work disturbs no reader."""
    bits = page_bits(file)
    parts: Iterable[Any] = (rows[page << bits : page + 1 << bits] for page in pages)
    if ceiling is not None:
        parts = (np.where(part < ceiling, part, NOBODY) for part in parts)
    return np.fromiter(map(xxh3_64_intdigest, parts), np.uint64).astype(np.uint32)


class Column:
    """It is read like an array. `unchecked` is for a kernel, and for what `require` has passed."""

    def __init__(
        self, file: str, rows: NDArray[Any], covered: int, check: Callable[[Numbers], None]
    ) -> None:
        """`check` fails if one of some pages is damaged. Only the first rows may be `covered`."""
        self.unchecked, self._bits, self._check = rows, page_bits(file), check
        self._pending = page_count(file, covered)
        self.passed = np.zeros(page_count(file, max(covered, len(rows))), np.bool_)
        self.passed[self._pending :] = True

    def __len__(self) -> int:
        return len(self.unchecked)

    def __getitem__(self, key: Any) -> Any:
        found, rows = self.unchecked[key], key[0] if isinstance(key, tuple) else key
        if not isinstance(rows, slice):
            self.require(rows)
        elif span := range(len(self))[rows]:
            self.require_pages(np.arange(span[0] >> self._bits, (span[-1] >> self._bits) + 1))
        return found

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self[:], dtype, copy=copy)

    def take(self, rows: Numbers) -> NDArray[Any]:
        """Quicker than indexing where a row has several numbers."""
        self.require(rows)
        return self.unchecked.take(rows, axis=0)

    def searchsorted(
        self, values: ArrayLike, side: Literal["left", "right"] = "left", sorter: None = None
    ) -> Any:
        places = np.searchsorted(self.unchecked, values, side)
        self.require_around(places)
        return places

    def require_around(self, places: ArrayLike) -> None:
        """A search that damage led astray ends beside the damage, so only that place counts."""
        if len(self) and self._pending:
            for shift in (1, 0):
                self.require(np.clip(np.subtract(places, shift), 0, len(self) - 1))

    def require(self, rows: ArrayLike) -> None:
        if self._pending and (wanted := np.atleast_1d(rows)).size:
            if wanted.dtype == np.bool_:
                wanted = np.flatnonzero(wanted)
            self.require_pages((wanted % len(self) if wanted.min() < 0 else wanted) >> self._bits)

    def require_spans(self, starts: Numbers, ends: Numbers) -> None:
        if self._pending:
            self.require_pages(ranges(starts >> self._bits, -(-ends >> self._bits)))

    def require_pages(self, pages: Numbers) -> None:
        if self._pending and len(new := pages[~self.passed[pages]]):
            first = int(new.min())
            new = first + np.flatnonzero(np.bincount(new - first))
            self._check(new)
            self.passed[new] = True
            self._pending = len(self.passed) - int(np.count_nonzero(self.passed))
