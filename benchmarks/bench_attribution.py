"""`compare`, `attribute` and `evaluate` on simulated thefts of 30 to 15,000 transfers.
Set HACKTRACE_RELEASED to the executable of release 0.1.0 to test `compare` against it."""

import os
import shutil
from itertools import islice

import numpy as np
from scipy.stats import wasserstein_distance

from benchmarks.measure import Cost, Row, time_call, time_command, time_process
from hacktrace import (
    attribute_theft,
    compare_thefts,
    evaluate_library,
    load_library,
    simulate_library,
)
from hacktrace.attribution.paper import rescale
from hacktrace.attribution.wasserstein import distance_matrix
from hacktrace.case.comparison import summarise_case
from hacktrace.profile.model import FEATURES
from hacktrace.runtime.home import cache_folder
from hacktrace.simulate.styles import STYLES

GROUPS = 10
SCIPY_PAIRS = 1_000


def library_folder(work, cases):
    folder = work / f"library-{cases}"
    if len(list(folder.glob("*/*.csv"))) != cases:
        simulate_library(folder, list(islice(STYLES, GROUPS)), cases // GROUPS, overwrite=True)
    return folder


def distances_row(summaries):
    """scipy would take most of an hour, so it is timed on pairs drawn at random, and scaled."""
    count = len(summaries)
    samples = [[rescale(case.features[name]) for case in summaries] for name in FEATURES]
    matrices, expected = [], []
    ours = time_call(lambda: matrices.append([distance_matrix(s) for s in samples]), repeat=1)
    first = np.random.default_rng(0).integers(count, size=SCIPY_PAIRS)
    second = (first + np.random.default_rng(1).integers(1, count, SCIPY_PAIRS)) % count
    pairs = list(zip(first, second, strict=True))
    drawn = time_call(
        lambda: expected.extend(
            [wasserstein_distance(s[a], s[b]) for a, b in pairs] for s in samples
        ),
        repeat=1,
    )
    np.testing.assert_allclose(np.array(matrices[0])[:, first, second], expected, atol=1e-10)
    scale = count * (count - 1) / 2 / SCIPY_PAIRS
    scipy = Cost(drawn.seconds * scale, drawn.cpu_seconds * scale)
    name, met = "The paper's eight distance matrices", 20 * ours.seconds <= scipy.seconds
    size, peer = f"{count:,} cases", f"scipy, pair by pair (scaled up from {SCIPY_PAIRS:,} pairs)"
    return Row(name, size, None, ours, peer, scipy, "20 times as fast, and equal", met)


def empty_cache():
    shutil.rmtree(cache_folder() / "summaries", ignore_errors=True)


def rows_for(folder):
    files = sorted(folder.glob("*/*.csv"))
    size, new, small = f"{len(files):,} cases", files[0], len(files) <= 100
    attribute = ("attribute", new, "--library", folder, "--json")
    first = time_command(*attribute, repeat=1, before=empty_cache)
    again = time_command(*attribute, repeat=1)
    api = time_call(lambda: attribute_theft(summarise_case(new), load_library(folder)), repeat=1)
    baseline = "the first run, which profiles the library"
    yield Row("`attribute`, library unchanged", size, again, api, baseline, first)
    library = load_library(folder)
    distance_matrix([np.arange(1_000.0)] * 30)  # compiles the kernel
    yield distances_row(library.cases)
    compare, released = ("compare", *files, "--json"), os.environ.get("HACKTRACE_RELEASED")
    old = time_process(released, *compare, repeat=1) if released and not small else None
    api = time_call(lambda: compare_thefts(library.cases), repeat=1) if small else None
    for name, times, before in (("`compare`", 5, empty_cache), ("`compare`, run again", 20, None)):
        cost = time_command(*compare, repeat=2, before=before)
        met = cost.peak_mb < 2_000 and (not old or times * cost.seconds <= old.seconds)
        target = f"{times} times as fast, under 2 GB" if old else "under 2 GB"
        name += " (API: on cases already profiled)" if api and before else ""
        yield Row(
            name, size, cost, before and api, "release 0.1.0" if old else "", old, target, met
        )
    api = time_call(lambda: evaluate_library(library), repeat=1) if small else None
    cost = time_command("evaluate", folder, "--json", repeat=1)
    yield Row("`evaluate`, library unchanged", size, cost, api)


def rows(work):
    for cases in (100, 1_000):
        yield from rows_for(library_folder(work, cases))
