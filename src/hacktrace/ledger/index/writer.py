"""Changing an index's files so that a kill at any moment leaves the last committed state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from operator import call
from pathlib import Path
from typing import Any, Self, SupportsInt

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from hacktrace.bitcoin.columns import Numbers
from hacktrace.bitcoin.networks import Network
from hacktrace.ledger.index.manifest import (
    CHECKSUM,
    COLUMNS,
    FORMAT,
    MANIFEST,
    SINCE_FORMAT_2,
    TABLES,
    TOTALS,
    Manifest,
    Run,
    kind_of,
)
from hacktrace.ledger.index.pages import page_bits, page_count
from hacktrace.ledger.index.store import Files, Store
from hacktrace.runtime.atomic import flush, flush_folder, write_file
from hacktrace.runtime.workers import Workers

_SLICE = 1 << 17
_BYTES_A_TASK = 16 << 20


class Writer:
    """It sets rows aside, which any worker may fill. Its manifest runs ahead until `commit`.

    Files never shrink, since a reader may have mapped them: what was undone is overwritten.
    """

    def __init__(self, folder: Path, manifest: Manifest, workers: Workers) -> None:
        self.folder, self.workers = folder, workers
        self.committed, self.manifest = manifest, manifest.copy()
        self._changed: defaultdict[str, list[Numbers]] = defaultdict(list)

    @classmethod
    def create(cls, folder: Path, network: Network, first_height: int, workers: Workers) -> Self:
        runs: dict[str, list[Run]] = {table: [] for table in TABLES}
        lengths = dict.fromkeys(COLUMNS, 0)
        checks = {"0.sums": xxh3_64_intdigest(b"")}
        empty = Manifest(network.name, first_height, lengths, runs, checks, 1, writing=True)
        write_file(folder / MANIFEST, empty.to_bytes())  # It marks the folder as an index.
        writer = cls(folder, empty, workers)
        for column in TOTALS:
            writer.append(column, np.zeros(1))
        return writer

    def upgrade(self) -> None:
        """From format 1. Its blocks stay without signing facts, and are trusted as they are."""
        old = Store(self.folder, self.committed)
        for column in SINCE_FORMAT_2:
            self.manifest.lengths[column] = 0
            for part in in_slices(old[column]):
                self.append(column, part)
        self.manifest.format = FORMAT

    def view(self) -> Store:
        """The state so far. Its pages leave this process's memory when it is dropped."""
        return Store(self.folder, self.manifest.copy(), self.committed)

    def length(self, column: str) -> int:
        return self.manifest.lengths[column]

    def reserve(self, column: str, rows: SupportsInt) -> int:
        """Returns the first of them."""
        first = self.length(column)
        if not first:
            (self.folder / column).touch()
        self.manifest.lengths[column] += int(rows)
        return first

    def append(self, column: str, rows: NDArray[Any]) -> None:
        if len(rows):
            Store(self.folder, self.committed).write(column, self.reserve(column, len(rows)), rows)

    def count(self, column: str, counts: Numbers) -> None:
        """Extend a running total."""
        self.append(column, np.cumsum(counts) + self.view()[column][-1])

    def changed(self, column: str, pages: Numbers) -> None:
        """Note the pages of committed marks that were changed in place."""
        self._changed[column].append(pages)

    def new_run(self, first_row: int, end_row: int, entries: int) -> Run:
        run = Run(self.manifest.next_serial, first_row, end_row, int(entries))
        self.manifest.next_serial += 1
        (self.folder / run.file).touch()
        return run

    def commit(self) -> None:
        before, rows = self.committed.rows(), self.manifest.rows()
        sums = np.concatenate(list(self._checksums()), dtype=CHECKSUM)
        name = f"{self.manifest.next_serial}.sums"
        self.manifest.next_serial += 1
        self.manifest.checks = {name: xxh3_64_intdigest(sums.data)}
        sums.tofile(self.folder / name)
        written = [file for file in rows if rows[file] > before.get(file, 0)]
        for file in {name, *written, *self._changed}:
            flush(self.folder / file)
        flush_folder(self.folder)
        write_file(self.folder / MANIFEST, self.manifest.to_bytes())
        flush_folder(self.folder)
        self.committed = self.manifest.copy()
        self._changed.clear()
        for path in [*self.folder.glob("*.run"), *self.folder.glob("*.sums")]:
            if path.name not in (*rows, name):
                with suppress(PermissionError):  # Windows keeps what a reader has mapped.
                    path.unlink()

    def _checksums(self) -> Iterable[NDArray[np.uint32]]:
        """Those of every page, of which only the new and the changed ones are read."""
        old, new = Files(self.folder, self.committed), self.manifest.copy()
        stored = old.stored_checksums if self.committed.format > 1 else {}
        sums, jobs = {}, []
        for file, rows in new.rows().items():
            sums[file] = np.zeros(count := page_count(file, rows), CHECKSUM)
            same = 0
            if file in stored:
                same = (
                    count
                    if rows == old.rows[file]
                    else min(rows, old.rows[file]) >> page_bits(file)
                )
                sums[file][:same] = stored[file][:same]
            pages = np.unique(
                np.concatenate([np.arange(same, count), *self._changed.get(file, [])])
            )
            pages = pages[pages < count]
            step = (_BYTES_A_TASK >> page_bits(file)) // kind_of(file).itemsize
            jobs += [(file, pages[at : at + step]) for at in range(0, len(pages), step)]
        batches = list(_batched(jobs))
        tasks = (partial(_sum_pages, self.view(), batch) for batch in batches)
        for batch, results in zip(batches, self.workers.map(call, tasks), strict=True):
            for (file, pages), found in zip(batch, results, strict=True):
                sums[file][pages] = found
        return sums.values()


def in_slices(column: Any) -> Iterator[NDArray[Any]]:
    return (column[at : at + _SLICE] for at in range(0, len(column), _SLICE))


def _batched(jobs: list[tuple[str, Numbers]]) -> Iterator[list[tuple[str, Numbers]]]:
    batch, size = [], 0
    for file, pages in jobs:
        batch.append((file, pages))
        size += (len(pages) << page_bits(file)) * kind_of(file).itemsize
        if size >= _BYTES_A_TASK // 2:
            yield batch
            batch, size = [], 0
    yield batch


def _sum_pages(store: Store, batch: list[tuple[str, Numbers]]) -> list[NDArray[np.uint32]]:
    """What a page held is checked first, so that damage never gets a valid checksum."""
    for file, pages in batch:
        held = page_count(file, store.committed.rows.get(file, 0))
        store.committed.check_pages(file, pages[pages < held])
    return [store.files.compute_checksums(file, pages.tolist()) for file, pages in batch]
