"""Running the walk, and reading what it reached."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hacktrace.bitcoin.columns import ranges
from hacktrace.ledger.graph import PAGE_BITS, TransactionGraph
from hacktrace.ledger.index.pages import Column
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.layout import Buffers, Flags, Limits
from hacktrace.trace.utxo.engine.walk import OUT_OF_ROOM, UNCHECKED, walk
lazy from hacktrace.trace.utxo.engine.native import native_walk

_LEAST_ROOM = 6_000
_MOST_AT_FIRST = 1 << 22


@dataclass(frozen=True, eq=False)
class WalkResult:
    """Tables with the columns of `layout`, in chain order."""

    rows: Integers
    """All outputs of each transaction that was followed or holds a seed or a claim."""
    fees: Integers
    """Each followed transaction. Where ESTIMATED, the policies that need order lost their part."""
    entries: Integers

    def transactions(self, graph: TransactionGraph) -> Integers:
        """The transactions that the result rests on."""
        examined = self.rows[self.rows[:, col.FATE] >= col.MOVED, col.OUTPUT]
        spenders = graph.spender[examined]  # a refunded output may be unspent
        return distinct(self.rows[:, col.TRANSACTION], spenders[spenders < len(graph.coinjoin)])


def run_walk(
    graph: TransactionGraph, seeds: ArrayLike, claims: ArrayLike, flags: Flags, limits: Limits
) -> WalkResult:
    """Trace these outputs through the graph."""
    outputs = distinct(seeds, claims)
    entries = np.zeros((len(outputs), col.WIDTH), np.int64)
    entries[:, col.OUTPUT] = outputs
    entries[:, col.TRANSACTION] = transactions_of(graph, outputs)
    entries[~np.isin(outputs, seeds), col.FATE] = col.MIXED
    size = interpreted_rows()
    if size and (reach := _walk(graph, entries, flags, limits, size, _interpreted)):
        return reach

    # Pages that stay zero cost no memory, so ample room is cheap.
    size = _LEAST_ROOM + min(len(graph.value), 4 * limits.transactions, _MOST_AT_FIRST)
    while not (reach := _walk(graph, entries, flags, limits, size, native_walk)):
        size *= 2
    return reach


def interpreted_rows() -> int:
    """A walk that reaches fewer outputs ends sooner than the compiler loads."""
    return 0 if "hacktrace.trace.utxo.engine.native" in sys.modules else _LEAST_ROOM


def _walk(
    graph: TransactionGraph,
    entries: Integers,
    flags: Flags,
    limits: Limits,
    size: int,
    run: Callable[..., tuple[int, int]],
) -> WalkResult | None:
    tables = (np.zeros((size, width), np.int64) for width in (col.WIDTH, col.FEE_WIDTH, col.WIDTH))
    lists = (np.zeros(length, np.int64) for length in (*[size] * 5, col.WIDTH, col.WIDTH))
    groups = [[getattr(graph, name) for name in names] for names in col.COLUMN_GROUPS]
    groups = [[each for each in group if isinstance(each, Column)] for group in groups]
    checked = np.ones(
        (len(groups), (max(len(getattr(graph, name)) for name in graph._fields) >> PAGE_BITS) + 1),
        np.bool_,
    )
    for pages, group in zip(checked, groups, strict=True):
        for column in group:
            pages[: len(column.passed)] &= column.passed
    buffers = Buffers._make([*tables, *lists, checked])
    # Read-only arrays throughout, so that every ledger shares one compiled walk.
    arrays = TransactionGraph(*map(_read_only, graph))
    while (outcome := run(arrays, entries, flags, limits, buffers))[0] == UNCHECKED:
        page, at = divmod(outcome[1], 4)
        for column in groups[at]:
            column[page << PAGE_BITS : page + 1 << PAGE_BITS]
        checked[at, page] = True
    used, followed = outcome
    return (
        None
        if used == OUT_OF_ROOM
        else WalkResult(buffers.rows[:used], buffers.fees[:followed], entries)
    )


def _interpreted(
    graph: Any, entries: Any, flags: Any, limits: Limits, buffers: Any
) -> tuple[int, int]:
    """Memory views give Python's own integers, several times faster than arrays give theirs."""
    graph, flags, buffers = (each._make(a.data for a in each) for each in (graph, flags, buffers))
    return walk(graph, entries.data, flags, limits, buffers)


def distinct(*numbers: ArrayLike) -> Integers:
    """Ascending, without -1. Sorting is many times quicker than the hashing of `np.unique`."""
    ordered = np.sort(np.concatenate([np.asarray(each, np.int64) for each in numbers]))
    return ordered[np.diff(ordered, prepend=-1) > 0]


def transactions_of(graph: TransactionGraph, outputs: Integers) -> Integers:
    return np.searchsorted(graph.first_output, outputs, "right") - 1


def spans(starts: Integers, rows: Integers) -> tuple[Integers, Integers]:
    """All inputs or outputs of these transactions, and for each its position in `rows`."""
    first, end = starts[rows], starts[rows + 1]
    return ranges(first, end), np.repeat(np.arange(len(rows)), end - first)


def flag_table(flags: Mapping[int, int]) -> Integers:
    return np.array(sorted((key << col.FLAG_BITS) + flag for key, flag in flags.items()), np.int64)


def flags_of(
    graph: TransactionGraph,
    owners: Mapping[int, int],
    outputs: Mapping[int, int],
    transactions: Mapping[int, int],
    refunds: Mapping[int, int],
) -> Flags:
    """`refunds` has the output that pays back each swapped one."""
    refunded = sorted(refunds)
    paid_back = np.array([refunds[output] for output in refunded], np.int64)
    return Flags(
        flag_table(owners),
        flag_table({**outputs, **dict.fromkeys(refunded, col.END | col.REFUNDED)}),
        flag_table(transactions),
        np.array(refunded, np.int64),
        transactions_of(graph, paid_back),
        paid_back,
    )


def _read_only(column: Any) -> Any:
    view = np.ascontiguousarray(column.unchecked if isinstance(column, Column) else column).view()
    view.flags.writeable = False
    return view
