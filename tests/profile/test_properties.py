import math
import random
from itertools import pairwise
from statistics import mean, pvariance

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacktrace import ProfileSettings, find_leads, profile_theft, table_one, whereabouts
from hacktrace.profile.model import RHO
from tests.profile import twin
from tests.profile.twin import subnetwork_of

NODES = ["s", "a", "b", "c", "d", "e", "x"]


@st.composite
def thefts(draw, ties=True):
    """Small tangles with cycles, shared timestamps, clean money, fees and amounts past int64."""
    rng = random.Random(draw(st.integers(0, 10**6)))
    largest = rng.choice([5, 1000, 10**24])
    count = rng.randint(0, 40)
    hours = rng.choices([0, 1, 30, 31, 75, 140], k=count) if ties else rng.sample(range(200), count)
    return [(-1, "s", "a", largest)] + [
        (hour, rng.choice(NODES), rng.choice([*NODES, None]), rng.randint(0, largest))
        for hour in hours
    ]


def summary(profile):
    features = {name: sample.tolist() for name, sample in profile.features.items()}
    return profile.stolen, profile.series.aip.tolist(), profile.series.ttn.tolist(), features


@given(thefts(), st.sampled_from(["net", "gross"]))
def test_the_fast_path_equals_the_obvious_one(rows, form):
    profile = profile_theft(subnetwork_of(rows, services=["x"]), ProfileSettings("cap", form))
    stolen, expected = twin.series(rows, {"s"}, {"x"}, form)
    terminals, aip, ttn = zip(*expected, strict=True)
    assert profile.stolen == stolen
    assert profile.terminal_nodes.tolist() == list(terminals)
    assert profile.series.aip.tolist() == [[float(share) for share in row] for row in aip]
    assert profile.series.ttn.tolist() == list(ttn)
    means = [1, *(mean(day) for day in zip(*aip, strict=True))]
    variances = [pvariance(day) for day in zip(*aip, strict=True)]
    assert profile.series.aip_std == pytest.approx([math.sqrt(v) for v in variances])
    for name, values in (("lda", means), ("ldst", variances)):
        terms = [math.log(b / a) for a, b in pairwise(values) if a and b]
        assert profile.features[name] == pytest.approx(terms or [0])


@given(thefts(), st.sampled_from(["cap", "add", "stop"]), st.sampled_from(["net", "gross"]))
def test_amount_in_play_is_a_share_and_nothing_is_undefined(rows, outside_funds, form):
    profile = profile_theft(subnetwork_of(rows), ProfileSettings(outside_funds, form))
    assert ((profile.series.aip >= 0) & (profile.series.aip <= 1)).all()
    assert all(len(sample) and np.isfinite(sample).all() for sample in profile.features.values())
    assert min(whereabouts(profile).values()) >= 0


@given(thefts(), st.randoms(), st.sampled_from(["cap", "add", "stop"]))
def test_the_order_of_rows_changes_nothing(rows, rng, outside_funds):
    settings = ProfileSettings(outside_funds)
    one = profile_theft(subnetwork_of(rows), settings)
    other = profile_theft(subnetwork_of(rng.sample(rows, len(rows))), settings)
    assert summary(one) == summary(other)
    assert one.transfers.equals(other.transfers)


@given(thefts(ties=False), st.permutations(NODES))
def test_the_names_of_nodes_change_nothing(rows, names):
    new = dict(zip(NODES, names, strict=True))
    renamed = [(hour, new[s], new.get(r), amount) for hour, s, r, amount in rows]
    assert summary(profile_theft(subnetwork_of(rows))) == summary(
        profile_theft(subnetwork_of(renamed, sources=[new["s"]]))
    )


@given(thefts())
def test_leads_are_the_terminal_nodes(rows):
    profile = profile_theft(subnetwork_of(rows, services=["x"]))
    for at in (0, 24, 48):
        leads = find_leads(profile, RHO[at])
        assert leads.services.height + leads.wallets.height == profile.terminal_nodes[at]
        assert leads.wallets["balance"].is_sorted(descending=True)


@given(thefts())
def test_table_one_equals_networkx(rows):
    parts, _ = twin.stolen_parts(rows, {"s"}, set())
    graph = nx.DiGraph((sender, receiver) for _, sender, receiver, _ in parts if receiver)
    statistics = table_one(profile_theft(subnetwork_of(rows)))
    assert (statistics.nodes, statistics.edges) == (len(graph), graph.number_of_edges())
    assert statistics.mean_degree == pytest.approx(mean(d for _, d in graph.in_degree))
    assert statistics.clustering == pytest.approx(nx.average_clustering(graph.to_undirected()))
