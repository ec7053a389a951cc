"""A binary heap of integers, and a search among sorted ones."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


def push(heap: Integers, key: int) -> None:
    """heap[0] is the number of keys, and heap[1] the least."""
    heap[0] += 1
    at = heap[0]
    while at > 1 and heap[at >> 1] > key:
        heap[at] = heap[at >> 1]
        at >>= 1
    heap[at] = key


def pop(heap: Integers) -> int:
    least: int = heap[1]
    key = heap[heap[0]]
    heap[0] -= 1
    at, size = 1, heap[0]
    while 2 * at <= size:
        child = 2 * at + (heap[2 * at + 1] < heap[2 * at])
        if heap[child] >= key:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = key
    return least


def count_below(ascending: Integers, size: int, key: int) -> int:
    low, high = 0, size
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low
