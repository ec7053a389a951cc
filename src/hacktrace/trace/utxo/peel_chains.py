"""Peel chains. They are remarks, and alter no amount and no cluster."""

import numpy as np
from numpy.typing import NDArray

from hacktrace.ledger.graph import TransactionGraph
from hacktrace.trace.forest import nearest_marked
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import transactions_of

SHORTEST_PEEL_CHAIN = 3


def peel_chains(graph: TransactionGraph, touched: Integers, moved: NDArray[np.bool_]) -> Integers:
    """Each transaction's chain from 1, or 0. `moved` says which touched outputs were followed.

    A peel has one traced input and two outputs. In a chain each spends the last one's larger.
    """
    size = len(graph.first_output) - 1
    maker, value = transactions_of(graph, touched), graph.value[touched]
    parents, children = maker[moved], graph.spender[touched[moved]]
    peels = (np.bincount(children, minlength=size) == 1) & (np.bincount(maker, minlength=size) == 2)
    is_larger = 2 * value > np.bincount(maker, value, size)[maker]
    linked = is_larger[moved] & peels[parents] & peels[children]
    before = np.arange(size)
    before[children[linked]] = parents[linked]
    first = nearest_marked(before, np.zeros(size, np.bool_))
    long = np.bincount(first, minlength=size) >= SHORTEST_PEEL_CHAIN
    return np.where(long[first], long.cumsum()[first], 0)
