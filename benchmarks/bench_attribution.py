"""`compare`, `attribute` and `evaluate` on simulated thefts of 30 to 15,000 transfers."""

import shutil
from itertools import islice

import numpy as np
from scipy.stats import wasserstein_distance

from benchmarks.measure import Cost, Row, time_call, time_command
from hacktrace.attribution.attribute import attribute_theft
from hacktrace.attribution.compare import compare_thefts
from hacktrace.attribution.evaluate import evaluate_library
from hacktrace.attribution.paper import rescale
from hacktrace.attribution.wasserstein import distance_matrix
from hacktrace.case.comparison import summarise_case
from hacktrace.case.library import load_library
from hacktrace.profile.model import FEATURES
from hacktrace.runtime.home import cache_folder
from hacktrace.simulate.library import simulate_library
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
    return Row(
        "The paper's eight distance matrices",
        f"{count:,} cases",
        api=ours,
        baseline_name=f"scipy, pair by pair (scaled up from {SCIPY_PAIRS:,} pairs)",
        baseline=scipy,
        target="20 times as fast, and equal",
        met=20 * ours.seconds <= scipy.seconds,
    )


def rows_for(folder):
    files = sorted(folder.glob("*/*.csv"))
    size, new = f"{len(files):,} cases", files[0]
    small = len(files) <= 100
    shutil.rmtree(cache_folder() / "summaries", ignore_errors=True)
    attribute = ("attribute", new, "--library", folder, "--json")
    first = time_command(*attribute, repeat=1)
    yield Row(
        "`attribute`, library unchanged",
        size,
        command=time_command(*attribute, repeat=1),
        api=time_call(lambda: attribute_theft(summarise_case(new), load_library(folder)), repeat=1),
        baseline_name="the first run, which profiles the library",
        baseline=first,
    )
    library = load_library(folder)
    distance_matrix([np.arange(1_000.0)] * 30)  # compiles the kernel
    yield distances_row(library.cases)
    compare = time_command("compare", *files, "--json", repeat=1)
    yield Row(
        "`compare` (API: on cases already profiled)" if small else "`compare`",
        size,
        command=compare,
        api=time_call(lambda: compare_thefts(library.cases), repeat=1) if small else None,
        target="under 2 GB",
        met=compare.peak_mb < 2_000,
    )
    yield Row(
        "`evaluate`, library unchanged",
        size,
        command=time_command("evaluate", folder, "--json", repeat=1),
        api=time_call(lambda: evaluate_library(library), repeat=1) if small else None,
    )


def rows(work):
    for cases in (100, 1_000):
        yield from rows_for(library_folder(work, cases))
