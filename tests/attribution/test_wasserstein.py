from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

from hacktrace import InputError
from hacktrace.attribution import wasserstein
from hacktrace.attribution.wasserstein import distance_matrix
from hacktrace.runtime.workers import Threads

values = st.one_of(st.floats(-5, 5), st.sampled_from([0.0, 1.0]))
sample_sets = st.lists(
    st.lists(values, min_size=1, max_size=12).map(np.array), min_size=1, max_size=4
)


def obvious(first, second, order):
    """Repeat each sample to a common length, and pair the values off in order."""
    gaps = np.repeat(np.sort(first), len(second)) - np.repeat(np.sort(second), len(first))
    return np.mean(np.abs(gaps) ** order) ** (1 / order)


@given(sample_sets, st.sampled_from([1, 1.5, 2, 3]))
def test_equals_the_obvious_twin(samples, order):
    expected = [obvious(a, b, order) for a, b in product(samples, samples)]
    assert distance_matrix(samples, order).ravel() == pytest.approx(expected, abs=1e-11)


def test_the_compiled_kernel_equals_scipy_and_the_interpreted_one():
    rng = np.random.default_rng(0)
    samples = [rng.random(size).round(2) ** 3 for size in rng.integers(1, 3_000, 30)]
    found = distance_matrix(samples, workers=Threads(3))
    assert wasserstein._compiled_fill.cache_info().currsize
    expected = [wasserstein_distance(a, b) for a, b in product(samples, samples)]
    assert found.ravel() == pytest.approx(expected, abs=1e-11)
    wasserstein._compiled_fill.cache_clear()
    assert (distance_matrix(samples[:3]) == found[:3, :3]).all()


def test_equal_samples_are_exactly_zero_apart():
    sample = np.random.default_rng(0).random(501)
    assert not distance_matrix([sample, sample[::-1], np.tile(sample, 3)]).any()


@pytest.mark.parametrize("order", [0.5, 21, float("nan")])
def test_a_meaningless_order_is_refused(order):
    with pytest.raises(InputError, match="order must be from 1 to 20"):
        distance_matrix([np.ones(2)], order)


@pytest.mark.parametrize("sample", [[], [np.nan]])
def test_an_unusable_sample_is_refused(sample):
    with pytest.raises(InputError, match="finite and not empty"):
        distance_matrix([np.ones(2), np.array(sample)])
