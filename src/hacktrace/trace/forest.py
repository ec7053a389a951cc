"""Forests held as an array of parents, in which a root is its own parent."""

import numpy as np
from numpy.typing import NDArray

from hacktrace.profile.model import Counts

Flags = NDArray[np.bool_]


def nearest_marked(parent: Counts, marked: Flags) -> Counts:
    """Each node itself if marked, else its nearest marked ancestor, else its root."""
    reach: Counts = np.where(marked, np.arange(len(parent)), parent)
    for _ in range(len(parent).bit_length()):
        if np.array_equal(further := reach[reach], reach):
            break
        reach = further
    return reach


def with_ancestors(parent: Counts, rows: Counts) -> Flags:
    marked = np.zeros(len(parent), dtype=np.bool_)
    for row in rows.tolist():
        while not marked[row]:
            marked[row] = True
            row = parent[row]
    return marked


def in_rings(parent: Counts) -> Counts:
    """The nodes that are their own ancestors, which keep the array from being a forest."""
    ends = nearest_marked(parent, np.zeros(len(parent), dtype=np.bool_))
    return np.unique(ends[parent[ends] != ends])


def without_rings(parent: Counts) -> Counts:
    """The members of a ring become roots."""
    forest, rings = parent.copy(), in_rings(parent)
    forest[rings] = rings
    return forest


def depths(parent: Counts) -> Counts:
    depth, reach = (parent != np.arange(len(parent))).astype(np.int64), parent
    while (step := depth[reach]).any():
        depth, reach = depth + step, reach[reach]
    return np.asarray(depth, dtype=np.int64)
