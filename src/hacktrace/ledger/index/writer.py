"""Changing an index's files so that a kill at any moment leaves the last committed state."""

import mmap
import os
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Numbers
from hacktrace.bitcoin.networks import Network
from hacktrace.ledger.index.manifest import COLUMNS, MANIFEST, MARKS, TABLES, TOTALS, Manifest, Run
from hacktrace.ledger.index.store import Store, checksums
from hacktrace.ledger.index.tables import ROW, ROW_BITS
from hacktrace.runtime.atomic import write_file

_MERGED_AT_ONCE = 4
_SLICE = 1 << 17


class Writer:
    """Its manifest runs ahead of the stored one until `commit`.

    Files never shrink, since a reader may have mapped them: what was undone is overwritten.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, deepcopy(manifest)
        self._committed = {run.file for runs in manifest.runs.values() for run in runs}
        self._marks: dict[str, NDArray[np.uint32]] = {}

    @classmethod
    def create(cls, folder: Path, network: Network, first_height: int) -> Self:
        runs: dict[str, list[Run]] = {table: [] for table in TABLES}
        empty = Manifest(
            network.name, first_height, dict.fromkeys(COLUMNS, 0), runs, {}, writing=True
        )
        writer = cls(folder, empty)
        writer.commit()  # The manifest comes first, as it marks the folder as an index.
        for column in TOTALS:
            writer.append(column, np.zeros(1))
        return writer

    def view(self) -> Store:
        """The state so far. Its pages leave this process's memory when it is dropped."""
        runs = {table: list(runs) for table, runs in self.manifest.runs.items()}
        state = replace(self.manifest, lengths=dict(self.manifest.lengths), runs=runs)
        return Store(self.folder, state, writable=True)

    def marks(self, column: str) -> NDArray[np.uint32]:
        """A column to change in place. Its mapping has room to grow and lasts until the next
        commit, because the first write to a newly mapped page is slow."""
        rows = self.length(column)
        if column not in self._marks or len(self._marks[column]) < rows:
            with (self.folder / column).open("a+b") as file:
                size = file.seek(0, os.SEEK_END)
                room = file.truncate(size // 4 * 16 + 4)
                self._marks[column] = np.frombuffer(mmap.mmap(file.fileno(), room), COLUMNS[column])
                file.truncate(size)
        return self._marks[column][:rows]

    def length(self, column: str) -> int:
        return self.manifest.lengths[column]

    def append(self, column: str, rows: NDArray[Any]) -> None:
        if len(rows):
            kind, path = COLUMNS[column], self.folder / column
            with path.open("r+b" if path.exists() else "wb") as file:
                file.seek(self.length(column) * kind.itemsize)
                file.write(np.ascontiguousarray(rows, kind.base).data)
            self.manifest.lengths[column] += len(rows)

    def count(self, column: str, counts: Numbers) -> None:
        """Extend a running total."""
        totals = np.cumsum(counts)
        totals += self.view()[column][-1]
        self.append(column, totals)

    def add_run(self, table: str, first_row: int, end_row: int, entries: Numbers) -> None:
        """Add sorted entries, and merge the newest runs once several are of a similar size."""
        if not len(entries):
            return
        runs = self.manifest.runs[table]
        runs.append(self._write_run(first_row, end_row, [entries]))
        for at, run in enumerate(runs):
            total = sum(later.entries for later in runs[at:])
            if total >= _MERGED_AT_ONCE * run.entries and end_row - run.first_row <= ROW:
                merged = self._write_run(run.first_row, end_row, _merged(self.view(), runs[at:]))
                for name in {old.file for old in runs[at:]} - self._committed:
                    (self.folder / name).unlink()
                runs[at:] = [merged]
                break

    def cut_table(self, table: str, end_row: int) -> None:
        runs = [run for run in self.manifest.runs[table] if run.first_row < end_row]
        if runs and runs[-1].end_row > end_row:
            last = runs.pop()
            parts = in_slices(self.view().entries(last))
            kept = (part[part & ROW < end_row - last.first_row] for part in parts)
            runs.append(self._write_run(last.first_row, end_row, kept))
        self.manifest.runs[table] = [run for run in runs if run.entries]

    def flush_columns(self) -> None:
        """Safe on another thread: the disk then works during the build, not after it."""
        for column in COLUMNS:
            if column not in MARKS and self.length(column):
                _flush(self.folder / column)

    def commit(self) -> None:
        self._marks.clear()
        sizes = self.manifest.sizes()
        for name, size in sizes.items():
            if size and name not in self._committed:
                _flush(self.folder / name)
        self.manifest.checks = checksums(self.folder, self.manifest)
        _flush(self.folder)
        write_file(self.folder / MANIFEST, self.manifest.to_bytes())
        _flush(self.folder)
        self._committed = sizes.keys() - COLUMNS.keys()
        for path in self.folder.glob("*.run"):
            if path.name not in sizes:
                path.unlink()

    def _write_run(self, first_row: int, end_row: int, parts: Iterable[Numbers]) -> Run:
        run = Run(self.manifest.next_serial, first_row, end_row, 0)
        self.manifest.next_serial += 1
        with (self.folder / run.file).open("wb") as file:
            return run._replace(entries=sum(file.write(part.data) for part in parts) // 8)


def in_slices(column: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (column[at : at + _SLICE] for at in range(0, len(column), _SLICE))


def _merged(store: Store, runs: list[Run]) -> Iterator[Numbers]:
    """All their entries in order, one range of keys at a time."""
    files = [store.entries(run) for run in runs]
    samples = np.sort(np.concatenate([entries[::_SLICE] for entries in files]))
    limits = samples >> ROW_BITS << ROW_BITS
    pieces = [np.split(entries, np.searchsorted(entries, limits)) for entries in files]
    shifts = [run.first_row - runs[0].first_row for run in runs]
    for parts in zip(*pieces, strict=True):
        merged = np.concatenate([part + shift for part, shift in zip(parts, shifts, strict=True)])
        merged.sort()
        yield merged


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
