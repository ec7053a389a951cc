import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance
from sklearn.metrics import adjusted_rand_score

from hacktrace.attribution import paper as method
from hacktrace.attribution.paper import compare_as_paper, consensus, cut_in_two, split
from hacktrace.attribution.partitions import adjusted_rand, named_groups, numbered, score
from hacktrace.attribution.results import similarity
from hacktrace.profile.model import FEATURES, TEMPORAL_FEATURES
from tests.attribution.thefts import several

NAMES = list("123456")
HALVES = (("1", "2", "3"), ("4", "5", "6"))


def test_the_published_vectors_give_the_papers_grouping():
    by_all = dict(zip(NAMES, (0.625, 0.5, 0.1875, 0.8125, 1, 1), strict=True))
    by_temporal = dict(zip(NAMES, (0.25, 0.5, 0, 1, 1, 1), strict=True))
    assert split(by_all, at_median=True) == HALVES
    assert split(by_temporal, at_median=False) == HALVES
    assert split(by_all, at_median=False) != HALVES


def test_a_majority_that_ties_with_the_anchor_is_still_split_off():
    p = dict(zip("abcd", (1, 1, 1, 0), strict=True))
    assert split(p, at_median=True) == (("a", "b", "c"), ("d",))


def test_the_anchor_is_the_most_decisive_case_and_ties_go_by_name():
    cuts = [np.array(cut) for cut in ([0, 0, 0, 1, 1], [1, 0, 0, 1, 1])]
    verdict = consensus("abcde", cuts, at_median=False)
    assert verdict.anchor == "b"
    assert verdict.p == {"a": 0.5, "b": 1, "c": 1, "d": 0, "e": 0}
    assert verdict.groups == (("a", "d", "e"), ("b", "c"))


def test_similarity_is_floored_and_has_no_self_loops():
    distances = np.array([[0, 1, 4], [1, 0, 2], [4, 2, 0.0]])
    assert similarity(distances).tolist() == [[0, 0.75, 1e-6], [0.75, 0, 0.5], [1e-6, 0.5, 0]]


@pytest.mark.parametrize("seed", range(5))
def test_greedy_modularity_gets_similarities_and_agrees_with_networkx(seed):
    points = np.random.default_rng(seed).normal(np.repeat([0, 5], [4, 5]))
    distances = np.abs(points[:, None] - points)
    assert is_greedy_cut(cut_in_two(distances)["modularity"], distances)


def is_greedy_cut(cut, distances):
    graph = nx.from_numpy_array(similarity(distances))
    expected = nx.community.greedy_modularity_communities(graph, "weight", cutoff=2, best_n=2)
    return {frozenset(np.flatnonzero(cut == side)) for side in (0, 1)} == set(expected)


@pytest.mark.parametrize("count", [3, 6, 25, 120])
def test_the_dense_algorithms_equal_igraphs_and_networkxs(count):
    for seed in range(10):
        points = np.random.default_rng(seed).lognormal(size=(count, 1, 3))
        distances = np.abs(points - points.swapaxes(0, 1)).sum(axis=2)
        expected = cut_in_two(distances)["walktrap"]
        assert adjusted_rand(method.dense_walktrap(similarity(distances)), expected) == 1
        assert is_greedy_cut(method.dense_modularity(similarity(distances)), distances)


@pytest.fixture(scope="module")
def features():
    return {c.name: c.features for c in several("steady_leak", 3) + several("wait_then_burst", 3)}


def test_distances_are_between_rescaled_samples(features):
    paper = compare_as_paper(features)
    for feature in FEATURES:
        first, last = (features[paper.names[at]][feature] for at in (0, -1))
        scaled = [(sample - sample.min()) / (np.ptp(sample) or 1) for sample in (first, last)]
        assert paper.distances[feature][0, -1] == pytest.approx(wasserstein_distance(*scaled))


def test_each_verdict_counts_its_own_partitions(features):
    paper = compare_as_paper(features)
    for verdict, used in ((paper.all, FEATURES), (paper.temporal, TEMPORAL_FEATURES)):
        sides = np.array([p.with_anchor for p in paper.partitions if p.feature in used])
        with_anchor = sides == sides[:, [paper.names.index(verdict.anchor)]]
        assert list(verdict.p.values()) == with_anchor.mean(axis=0).tolist()
        assert verdict.partitions == len(sides) >= len(used)


def test_a_feature_with_equal_distances_casts_no_vote(features):
    flat = {name: {**samples, "lda": np.zeros(3)} for name, samples in features.items()}
    voters = {partition.feature for partition in compare_as_paper(flat).partitions}
    assert "lda" not in voters and "ttn" in voters


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=20))
def test_the_adjusted_rand_index_equals_scikit_learns(pairs):
    first, second = map(numbered, zip(*pairs, strict=True))
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_a_score_covers_the_known_cases_and_counts_unplaced_ones_as_alone():
    groups = named_groups("abcd", np.array([0, 0, 1, 1]))
    assert score(groups, {"a": "x", "b": "x", "c": "y"}).exact
    assert not score(groups, {"a": "x", "c": "y", "unplaced": "y"}).exact
