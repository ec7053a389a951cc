"""Adding a round's entries to a look-up table. Each task sorts and writes one range of keys."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hacktrace.bitcoin.columns import Numbers, offsets
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.building.rounds import Job, Round
from hacktrace.ledger.index.building.shuffle import (
    BUCKET_BITS,
    BUCKETS,
    Part,
    Scratch,
    Shuffle,
    Spill,
    buckets_by_bits,
    partitions,
)
from hacktrace.ledger.index.manifest import ENTRY, Run
from hacktrace.ledger.index.tables import KEY_BITS, ROW, ROW_BITS

RUN_ROWS = 1 << ROW_BITS
_MERGED_AT_ONCE = 4

Entries = list[tuple[int, Spill]]
"""Spills by the first row of their run."""


class NewEntries(NamedTuple):
    table: str
    first_row: int
    key_bits: int = KEY_BITS

    @property
    def shift(self) -> int:
        return max(0, self.key_bits - BUCKET_BITS)

    def spill(self, scratch: Scratch, keys: Numbers, rows: Numbers) -> Entries:
        """The rows must rise."""
        spills = []
        while len(rows):
            first = int(rows[0] - (rows[0] - self.first_row) % RUN_ROWS)
            count = np.searchsorted(rows, first + RUN_ROWS)
            entries = tables.entries_of(keys[:count], rows[:count] - first)
            buckets = buckets_by_bits(keys[:count], self.shift)
            spills.append((first, scratch.spill(self.table, entries, buckets, BUCKETS)))
            keys, rows = keys[count:], rows[count:]
        return spills

    def add_runs(self, round_: Round, spilled: Iterable[Entries], end_row: int) -> None:
        spills = [each for entries in spilled for each in entries]
        for first in sorted({first for first, _ in spills}):
            shuffle = Shuffle((spill for start, spill in spills if start == first), BUCKETS)
            round_.run(list(self._tasks(round_, shuffle, first, min(end_row, first + RUN_ROWS))))
        round_.scratch.remove(self.table)

    def _tasks(
        self, round_: Round, shuffle: Shuffle, first_row: int, end_row: int
    ) -> Iterator[partial[None]]:
        runs, sizes = round_.writer.manifest.runs[self.table], shuffle.sizes // ENTRY.itemsize
        older, store = _worth_merging(runs, int(sizes.sum()), end_row), round_.writer.view()
        highest = (np.arange(BUCKETS) << self.shift + ROW_BITS) + ((1 << self.shift + ROW_BITS) - 1)
        edges = [np.append(0, store.entries(run).searchsorted(highest, "right")) for run in older]
        places = offsets(sizes) + sum(edges)
        run = round_.writer.new_run(older[0].first_row if older else first_row, end_row, places[-1])
        for first, end in partitions(np.diff(places), round_.task_size(8 * places[-1]) // 8):
            slices = [
                (old, slice(at[first], at[end])) for old, at in zip(older, edges, strict=True)
            ]
            parts = shuffle.parts(first, end)
            yield partial(_write, round_.job(), run, int(places[first]), first_row, parts, slices)
        runs[len(runs) - len(older) :] = [run]


def _worth_merging(runs: list[Run], entries: int, end_row: int) -> list[Run]:
    """The newest runs, once several are of a similar size."""
    for at, run in enumerate(runs):
        total = entries + sum(later.entries for later in runs[at:])
        if total >= _MERGED_AT_ONCE * run.entries and end_row - run.first_row <= ROW:
            return runs[at:]
    return []


def _write(
    job: Job,
    run: Run,
    place: int,
    first_row: int,
    parts: list[Part],
    older: list[tuple[Run, slice]],
) -> None:
    entries = job.scratch.read(parts, ENTRY)
    if older:
        merged = [job.store.entries(old)[rows] + (old.first_row - first_row) for old, rows in older]
        entries = np.concatenate([entries, *merged]) + (first_row - run.first_row)
    entries.sort()
    job.store.write(run.file, place, entries)
