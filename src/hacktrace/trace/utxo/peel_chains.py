"""Peel chains. They are remarks, and alter no amount and no cluster."""

import numpy as np
import polars as pl

from hacktrace.trace.forest import nearest_marked
from hacktrace.trace.utxo.engine.heap import Integers

SHORTEST_PEEL_CHAIN = 3


def peel_chains(touched: pl.DataFrame, size: int) -> Integers:
    """For each of `size` transactions its chain from 1, or 0, given the touched outputs.

    A peel has one traced input and two outputs. In a chain each spends the last one's larger.
    """
    maker, value = touched["transaction"].to_numpy(), touched["value"].to_numpy()
    moved = (touched["fate"] == "moved").to_numpy()
    parents, children = maker[moved], touched["spender"].filter(moved).to_numpy()
    peels = (np.bincount(children, minlength=size) == 1) & (np.bincount(maker, minlength=size) == 2)
    is_larger = 2 * value > np.bincount(maker, value, size)[maker]
    linked = is_larger[moved] & peels[parents] & peels[children]
    before = np.arange(size)
    before[children[linked]] = parents[linked]
    first = nearest_marked(before, np.zeros(size, np.bool_))
    long = np.bincount(first, minlength=size) >= SHORTEST_PEEL_CHAIN
    return np.where(long[first], long.cumsum()[first], 0)
