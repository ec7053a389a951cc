"""The summary statistics of the paper's Table 1."""

from dataclasses import dataclass

import numpy as np

from hacktrace.profile.model import Counts, Profile


@dataclass(frozen=True)
class Statistics:
    nodes: int
    edges: int
    """Pairs of sender and receiver, however many transfers each pair has."""
    mean_degree: float
    """Edges a node: the mean in-degree, which is also the mean out-degree."""
    clustering: float
    """The mean local clustering coefficient, ignoring direction; 0 below two neighbours."""
    amount: int
    days: int


def table_one(profile: Profile) -> Statistics:
    size = max(1, profile.nodes.height)
    senders, receivers = (profile.transfers[side].to_numpy() for side in ("sender", "receiver"))
    edges = _distinct(senders, receivers)
    return Statistics(
        nodes=profile.nodes.height,
        edges=len(edges),
        mean_degree=len(edges) / size,
        clustering=_mean_clustering(*_ends(edges), size),
        amount=profile.stolen,
        days=profile.days,
    )


def _mean_clustering(senders: Counts, receivers: Counts, size: int) -> float:
    """Counted on arrays, because building a graph object takes longer than the whole profile."""
    low, high = _ends(_distinct(np.minimum(senders, receivers), np.maximum(senders, receivers)))
    degree = np.bincount(low, minlength=size) + np.bincount(high, minlength=size)
    # Seen from its quieter end, no link has many siblings, even at an exchange's hot wallet.
    flip = degree[low] > degree[high]
    corner, far = _ends(_distinct(np.where(flip, high, low), np.where(flip, low, high)))
    links = _pair(low, high)
    sieve = np.zeros(16 * len(links) + 1, dtype=np.bool_)
    sieve[links % len(sieve)] = True
    triangles = np.zeros(size, dtype=np.int64)
    corner = np.append(corner, -1)
    first, gap = np.arange(len(far)), 1
    while len(first := first[corner[first + gap] == corner[first]]):
        closing = _pair(far[first], far[first + gap])
        likely = np.flatnonzero(sieve[closing % len(sieve)])
        found = links.take(np.searchsorted(links, closing[likely]), mode="clip")
        closed = first[likely[found == closing[likely]]]
        np.add.at(triangles, np.concatenate([corner[closed], far[closed], far[closed + gap]]), 1)
        gap += 1
    return float((2 * triangles / np.maximum(1, degree * (degree - 1))).mean())


def _pair(first: Counts, second: Counts) -> Counts:
    return first.astype(np.int64) << 32 | second


def _ends(pairs: Counts) -> tuple[Counts, Counts]:
    return pairs >> 32, pairs & 0xFFFFFFFF


def _distinct(first: Counts, second: Counts) -> Counts:
    pairs = np.sort(_pair(first, second))
    return np.compress(np.diff(pairs, prepend=-1), pairs)
