"""The summary statistics of the paper's Table 1."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse import csr_array

from hacktrace.profile.columns import Counts, ends
from hacktrace.profile.model import Profile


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
    senders, receivers = (end.astype(np.int32) for end in ends(profile.transfers, size))
    edges = csr_array((np.ones(len(senders), np.bool_), (senders, receivers)), (size, size))
    links = (edges + edges.T).astype(np.int32)
    degree = np.diff(links.indptr).astype(np.int64)
    # Each link is kept at its quieter end, so that an exchange's hot wallet fills no product.
    rank = degree * size + np.arange(size)
    links.data[rank.repeat(degree) > rank[links.indices]] = 0
    links.eliminate_zeros()
    outer, middle = (links @ links) * links, (links.T @ links) * links
    triangles: Counts = outer.sum(axis=0) + outer.sum(axis=1) + middle.sum(axis=1)
    clustering = float((2 * triangles / np.maximum(1, degree * (degree - 1))).mean())
    nodes, count = profile.nodes.height, edges.nnz
    return Statistics(nodes, count, count / size, clustering, profile.stolen, profile.days)
