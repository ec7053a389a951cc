"""The paper's comparison: distances, communities in each feature's graph, and their consensus."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hacktrace.attribution.partitions import named_groups
from hacktrace.attribution.results import (
    Algorithm,
    Groups,
    Labels,
    PaperComparison,
    Partition,
    Verdict,
    similarity,
)
from hacktrace.attribution.wasserstein import distance_matrix
from hacktrace.profile.model import FEATURES, TEMPORAL_FEATURES, Floats
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads, Workers

ALGORITHMS: tuple[Algorithm, ...] = ("walktrap", "modularity")
_EQUAL = 1e-10
_WALK = 4
_MANY_CASES = 200


def compare_as_paper(
    features: Mapping[str, Mapping[str, Floats]],
    *,
    order: float = 1.0,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> PaperComparison:
    """Split cases in two as the paper does, from each case's eight samples."""
    names = tuple(sorted(features))
    workers = workers or Threads()
    distances = {}
    for done, feature in enumerate(FEATURES):
        progress("Measuring the paper's distances", done, len(FEATURES))
        samples = [rescale(features[name][feature]) for name in names]
        distances[feature] = distance_matrix(samples, order, workers)
    voting = [feature for feature in FEATURES if _informative(distances[feature])]
    cuts: dict[tuple[str, Algorithm], Labels] = {}
    for done, pair in enumerate(workers.map(cut_in_two, (distances[f] for f in voting))):
        progress("Finding the paper's communities", done + 1, len(voting))
        cuts |= {(voting[done], algorithm): pair[algorithm] for algorithm in ALGORITHMS}
    temporal = [cut for (feature, _), cut in cuts.items() if feature in TEMPORAL_FEATURES]
    by_all = consensus(names, list(cuts.values()), at_median=True)
    anchor = names.index(by_all.anchor)
    partitions = tuple(
        Partition(feature, algorithm, tuple((cut == cut[anchor]).tolist()))
        for (feature, algorithm), cut in cuts.items()
    )
    by_temporal = consensus(names, temporal, at_median=False)
    return PaperComparison(names, order, distances, partitions, by_all, by_temporal)


def rescale(sample: Floats) -> Floats:
    """To [0, 1] by its own minimum and maximum: our reading of "normalized histograms"."""
    low, high = sample.min(), sample.max()
    return np.asarray((sample - low) / (high - low) if high > low else np.zeros(len(sample)))


def cut_in_two(distances: Floats) -> dict[Algorithm, Labels]:
    """Walktrap and greedy modularity on the complete graph whose weights are similarities."""
    import igraph

    graph, weights = igraph.Graph.Full(len(distances)), similarity(distances)
    edges = weights[np.triu_indices(len(distances), 1)].tolist()
    if len(distances) > _MANY_CASES:
        walked = dense_walktrap(weights)
    else:
        walked = np.array(graph.community_walktrap(edges, _WALK).as_clustering(2).membership)
    greedy = graph.community_fastgreedy(edges).as_clustering(2).membership
    return {"walktrap": walked, "modularity": np.array(greedy)}


def dense_walktrap(weights: Floats) -> Labels:
    """igraph's cut, from matrix products: on a complete graph, Walktrap is Ward's method on where
    short random walks end (Pons and Latapy, 2006). Each node has a loop of its mean weight."""
    from scipy.cluster.hierarchy import fcluster, linkage

    count = len(weights)
    looped = weights + np.diag(weights.sum(axis=1) / (count - 1))
    degree = looped.sum(axis=1)
    ends = np.linalg.matrix_power(looped / degree[:, None], _WALK) / np.sqrt(degree)
    ends -= ends.mean(axis=0)  # the walks end much alike, and rounding would swamp the rest
    products = ends @ ends.T
    squares = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    tree = linkage(np.sqrt(squares[np.triu_indices(count, 1)].clip(0)), "ward")
    return fcluster(tree, 2, "maxclust").astype(np.int64) - 1


def consensus(names: Sequence[str], cuts: Sequence[Labels], *, at_median: bool) -> Verdict:
    """p is the share of cuts that put a case with the anchor, whose company is most decisive."""
    if not cuts:
        return Verdict(dict.fromkeys(names, 1.0), (tuple(names),), names[0], 0)
    together = sum((cut[:, None] == cut).astype(np.int64) for cut in cuts)
    anchor = int(np.abs(2 * np.asarray(together) - len(cuts)).sum(axis=1).argmax())
    p = dict(zip(names, (np.asarray(together)[anchor] / len(cuts)).tolist(), strict=True))
    return Verdict(p, split(p, at_median=at_median), names[anchor], len(cuts))


def split(p: Mapping[str, float], *, at_median: bool) -> Groups:
    """The cases above the median of p, or above ½, and the rest."""
    shares = np.array(list(p.values()))
    above: NDArray[np.bool_] = shares > (np.median(shares) if at_median else 0.5)
    if at_median and not above.any():  # over half of the cases tie with the anchor
        above = shares == shares.max()
    return named_groups(list(p), above.astype(np.int64))


def _informative(distances: Floats) -> bool:
    """Where all distances are equal, the algorithms would split the cases by their order."""
    pairs = distances[np.triu_indices(len(distances), 1)]
    return len(pairs) > 1 and bool(np.ptp(pairs) > _EQUAL)
