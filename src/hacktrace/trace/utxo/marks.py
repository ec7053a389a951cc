"""Peel chains and likely change. They are remarks, and alter no amount and no cluster."""

import numpy as np
import polars as pl

from hacktrace.ledger.graph import TransactionGraph
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers

SHORTEST_PEEL_CHAIN = 3


def mark(
    graph: TransactionGraph, rows: Integers, clusters: Integers
) -> tuple[pl.DataFrame, Integers]:
    """`change` and `peel_chain` for these touched rows, and each transaction's chain or 0."""
    size = len(graph.first_output) - 1
    maker, value = rows[:, col.TRANSACTION], rows[:, col.VALUE]
    moved = np.flatnonzero(rows[:, col.FATE] == col.MOVED)
    spender = graph.spender[rows[moved, col.OUTPUT]]
    arrivals = np.bincount(spender, minlength=size)
    paid = np.bincount(maker, minlength=size)
    is_larger = 2 * value > np.bincount(maker, value, size)[maker]
    chains = _peel_chains((arrivals == 1) & (paid == 2), maker[moved], spender, is_larger[moved])
    sender = np.full(size, -1)
    sender[spender] = np.where(graph.coinjoin[spender], -1, clusters[moved])
    goes_back = pl.lit((sender[maker] == clusters) & (paid[maker] > 1))
    marks = pl.select(
        change=pl.when(goes_back)
        .then(pl.lit("it stays in the sender's cluster"))
        .when(pl.lit((chains[maker] > 0) & is_larger))
        .then(pl.lit("it is the larger output in a peel chain")),
        peel_chain=pl.lit(chains[maker]).replace(0, None),
    )
    return marks, chains


def _peel_chains(
    peels: np.ndarray, parents: Integers, children: Integers, onward: np.ndarray
) -> Integers:
    """A peel has one traced input and two outputs. In a chain each spends the last one's larger."""
    linked = onward & peels[parents] & peels[children]
    first = np.arange(len(peels))
    first[children[linked]] = parents[linked]
    while (first != first[first]).any():
        first = first[first]
    long = np.bincount(first, minlength=len(peels)) >= SHORTEST_PEEL_CHAIN
    return np.where(long[first], long.cumsum()[first], 0)
