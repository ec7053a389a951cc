"""The summary statistics of the paper's Table 1."""

from dataclasses import dataclass

import polars as pl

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
    import igraph

    size = profile.nodes.height
    edges = profile.transfers.select("sender", "receiver").unique()
    links = edges.select(
        low=pl.min_horizontal("sender", "receiver"), high=pl.max_horizontal("sender", "receiver")
    ).unique()
    graph = igraph.Graph(size, zip(*(c.to_list() for c in links), strict=True))
    return Statistics(
        nodes=size,
        edges=edges.height,
        mean_degree=edges.height / size if size else 0.0,
        clustering=graph.transitivity_avglocal_undirected(mode="zero") if size else 0.0,
        amount=profile.stolen,
        days=profile.days,
    )
