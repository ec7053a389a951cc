"""The paper's comparison: distances, communities in each feature's graph, and their consensus."""

from collections.abc import Mapping, Sequence

import numpy as np
lazy import igraph
lazy from scipy.cluster.hierarchy import fcluster, linkage

from hacktrace.attribution.partitions import named_groups, pairs
from hacktrace.attribution.results import Consensus, Groups, PaperComparison, Partition, similarity
from hacktrace.attribution.wasserstein import distance_matrix
from hacktrace.profile.model import FEATURES, TEMPORAL_FEATURES, Counts, Floats
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads, Workers

ALGORITHMS = ("walktrap", "modularity")
_EQUAL = 1e-10
_WALK = 4  # steps; `dense_walktrap` takes as many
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
    cuts: dict[tuple[str, str], Counts] = {}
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
    return PaperComparison(names, float(order), distances, partitions, by_all, by_temporal)


def rescale(sample: Floats) -> Floats:
    """To [0, 1] by its own minimum and maximum: our reading of "normalized histograms"."""
    low, high = sample.min(), sample.max()
    return np.asarray((sample - low) / (high - low) if high > low else np.zeros(len(sample)))


def cut_in_two(distances: Floats) -> dict[str, Counts]:
    """Walktrap and greedy modularity on the complete graph whose weights are similarities."""
    weights = similarity(distances)
    if len(weights) > _MANY_CASES:
        return {"walktrap": dense_walktrap(weights), "modularity": dense_modularity(weights)}

    graph, edges = igraph.Graph.Full(len(weights)), pairs(weights).tolist()
    trees = graph.community_walktrap(edges, _WALK), graph.community_fastgreedy(edges)
    walked, greedy = (np.array(tree.as_clustering(2).membership) for tree in trees)
    return {"walktrap": walked, "modularity": greedy}


def dense_modularity(weights: Floats) -> Counts:
    """Clauset, Newman and Moore's cut (2004), from a matrix of what each join would gain. igraph
    takes 50 times as long on 1,000 cases, and now and then makes a join that is not the best."""
    degree = weights.sum(axis=1)
    gains = weights - np.outer(degree, degree / degree.sum())
    np.fill_diagonal(gains, -np.inf)
    # No gain exceeds the bounds of both its rows, so a row is searched only when its bound leads.
    bounds, gone, labels = gains.max(axis=1), np.zeros(len(gains)), np.arange(len(gains))
    for _ in range(len(gains) - 2):
        while True:
            kept = bounds.argmax()
            joins = (gains[kept] + gone).argmax()
            if gains[kept, joins] >= bounds[kept]:
                break
            bounds[kept] = gains[kept, joins]
        gains[:, kept] = gains[kept] = gains[kept] + gains[joins]
        bounds[kept], bounds[joins], gone[joins] = np.inf, -np.inf, -np.inf
        labels[labels == joins] = kept
    return np.where(labels == labels[0], 0, 1)


def dense_walktrap(weights: Floats) -> Counts:
    """igraph's cut, from matrix products: on a complete graph, Walktrap is Ward's method on where
    short random walks end (Pons and Latapy, 2006). Each node has a loop of its mean weight."""
    looped = weights + np.diag(weights.sum(axis=1) / (len(weights) - 1))
    root = np.sqrt(looped.sum(axis=1))
    # Less what all long walks have in common, which would swamp the rest in rounding.
    step = looped / np.outer(root, root) - np.outer(root, root) / (root @ root)
    twice = step @ step.T  # a product with the transpose takes half the time
    ends = twice @ twice.T / root[:, None]
    products = ends @ ends.T
    squares = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    tree = linkage(np.sqrt(pairs(squares).clip(0)), "ward")
    return fcluster(tree, 2, "maxclust").astype(np.int64) - 1


def consensus(names: Sequence[str], cuts: Sequence[Counts], *, at_median: bool) -> Consensus:
    """p is the share of cuts that put a case with the anchor, whose company is most decisive."""
    if not cuts:
        return Consensus(dict.fromkeys(names, 1.0), (tuple(names),), names[0], 0)
    sides = np.where(cuts, 1.0, -1.0)
    lead = sides.T @ sides  # the cuts that put two cases together, less those that part them
    anchor = int(np.abs(lead).sum(axis=1).argmax())
    p = dict(zip(names, ((lead[anchor] + len(cuts)) / (2 * len(cuts))).tolist(), strict=True))
    return Consensus(p, split(p, at_median=at_median), names[anchor], len(cuts))


def split(p: Mapping[str, float], *, at_median: bool) -> Groups:
    """The cases above the median of p, or above ½, and the rest."""
    shares = np.array(list(p.values()))
    above = shares > (np.median(shares) if at_median else 0.5)
    if at_median and not above.any():  # over half of the cases tie with the anchor
        above = shares == shares.max()
    return named_groups(list(p), above.astype(np.int64))


def _informative(distances: Floats) -> bool:
    """Where all distances are equal, the algorithms would split the cases by their order."""
    return len(distances) > 2 and bool(np.ptp(pairs(distances)) > _EQUAL)
