from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from hacktrace import attribute_theft, build_library, load_subnetwork
from hacktrace.subnetwork.model import Role
from tests.attribution.thefts import changed, summary_of

NAMES = ("atomic", "harmony", "lifi")


@pytest.fixture(scope="module")
def thefts(data):
    return {name: load_subnetwork(data / "thefts" / name) for name in NAMES}


@pytest.mark.parametrize("name", NAMES)
def test_a_disguised_theft_is_still_nearest_to_itself(thefts, name):
    library = build_library({other: [summary_of(thefts[other])] for other in NAMES})
    theft = thefts[name]
    is_exit = (theft.nodes["role"] == Role.SERVICE.value).gather(theft.transfers["receiver"])
    exits = is_exit.arg_true().to_numpy()
    for seed in range(20):
        rng = np.random.default_rng(seed)
        kept = np.ones(len(is_exit), np.bool_)
        kept[rng.choice(exits, round(len(exits) / 10), replace=False)] = False
        disguised = changed(
            replace(theft, name="disguised", transfers=theft.transfers.filter(kept)),
            pl.col("time") + timedelta(days=rng.uniform(-900, 900)),
            pl.col("amount") * int(rng.integers(2, 1_000)),
        )
        found = attribute_theft(summary_of(disguised), library)
        assert found.nearest[0].name == name and found.group in (name, None)


def test_compare_runs_on_them_and_finds_the_exchange_that_two_used(run, data):
    found = run("compare", *(data / "thefts" / name for name in NAMES), "--json").json
    assert sorted(name for group in found["groups"] for name in group) == list(NAMES)
    assert "only loosely alike" in found["verdict"]
    assert [(s["kind"], s["cases"]) for s in found["shared"]] == [
        ("service", ["atomic", "harmony"])
    ]
