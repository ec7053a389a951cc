"""Running the walk, and reading what it reached."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hacktrace.bitcoin.columns import ranges
from hacktrace.ledger.graph import TransactionGraph
from hacktrace.trace.engine import layout as col
from hacktrace.trace.engine.heap import Integers
from hacktrace.trace.engine.rules import Flags, Floors
from hacktrace.trace.engine.walk import OUT_OF_ROOM, Room, walk

_FIRST_ROOM = 1 << 14
_MOST_AT_FIRST = 1 << 22


@dataclass(frozen=True, eq=False)
class Reach:
    """Tables with the columns of `layout`, in chain order."""

    rows: Integers
    """All outputs of each transaction that was followed or holds a seed or a claim."""
    fees: Integers
    """Each followed transaction. Where ESTIMATED, the policies that need order lost their part."""
    entries: Integers

    @property
    def touched(self) -> Integers:
        """The rows that could hold stolen coins."""
        return self.rows[self.rows[:, col.UPPER] > 0]

    def transactions(self, graph: TransactionGraph) -> Integers:
        """The transactions that the result rests on."""
        examined = self.rows[self.rows[:, col.FATE] >= col.MOVED, col.OUTPUT]
        return np.union1d(self.rows[:, col.TRANSACTION], graph.spender[examined])


def follow(
    graph: TransactionGraph, seeds: ArrayLike, claims: ArrayLike, flags: Flags, floors: Floors
) -> Reach:
    """Trace these outputs through the graph."""
    # Read-only arrays throughout, so that every ledger shares one compiled walk.
    graph = TransactionGraph(*map(_read_only, graph))
    outputs = np.union1d(np.asarray(seeds, np.int64), np.asarray(claims, np.int64))
    entries = np.zeros((len(outputs), col.WIDTH), np.int64)
    entries[:, col.OUTPUT] = outputs
    entries[:, col.TRANSACTION] = transactions_of(graph, outputs)
    entries[~np.isin(outputs, seeds), col.FATE] = col.MIXED
    # Pages that stay zero cost no memory, so ample room is cheap.
    size = _FIRST_ROOM + min(len(graph.value), 4 * floors.transactions, _MOST_AT_FIRST)
    while True:
        room = _room(size)
        used, followed = walk(graph, entries, flags, floors, room)
        if used != OUT_OF_ROOM:
            return Reach(room.rows[:used], room.fees[:followed], entries)
        size *= 2


def transactions_of(graph: TransactionGraph, outputs: Integers) -> Integers:
    return np.searchsorted(graph.first_output, outputs, "right") - 1


def spans(starts: Integers, rows: Integers) -> tuple[Integers, Integers]:
    """All inputs or outputs of these transactions, and for each its position in `rows`."""
    first, end = starts[rows], starts[rows + 1]
    return ranges(first, end), np.repeat(np.arange(len(rows)), end - first)


def flag_table(flags: Mapping[int, int]) -> Integers:
    return np.array(sorted((key << col.FLAG_BITS) + flag for key, flag in flags.items()), np.int64)


def _room(size: int) -> Room:
    def zeros(*width: int) -> Integers:
        return np.zeros((size, *width), np.int64)

    rows, fees, inputs = zeros(col.WIDTH), zeros(col.FEE_WIDTH), zeros(col.WIDTH)
    mixed = np.zeros(col.WIDTH, np.int64)
    return Room(rows, fees, zeros(), zeros(), zeros(), inputs, zeros(), zeros(), mixed)


def _read_only(column: Integers) -> Integers:
    view = np.ascontiguousarray(column).view()
    view.flags.writeable = False
    return view
