"""Folding loses no node and no money, and a path is one that the money could have taken."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacktrace import Case, profile_theft, simulate_theft
from hacktrace.report.graph.layout import OVERVIEW_ROWS, lay_out
from hacktrace.report.graph.marks import CHAIN
from hacktrace.report.graph.routes import find_routes
from tests.report.cases import profile_of

NODES = st.sampled_from("Sabcdefgh")
TANGLES = st.lists(
    st.tuples(st.integers(1, 4), NODES, NODES, st.integers(1, 10**24)), max_size=30
).map(lambda rows: profile_of([(0, "S", "a", 10**24), *rows], sources=["S"], services=["h"]))


def funding_by_queue(profile):
    """Each node's receipts wait in a queue, and a payment takes from its front."""
    rows = Case.of(profile).trace.outputs.select("time", "sender", "receiver", "stolen").rows()
    spent, funding = defaultdict(int), []
    for row, (time, sender, _, amount) in enumerate(rows):
        spent[sender] += amount
        middle, found = spent[sender] - amount // 2, row
        for earlier, (paid_at, _, receiver, received) in enumerate(rows):
            middle -= received * (receiver == sender)
            if middle <= 0:
                found = earlier if paid_at <= time else row
                break
        funding.append(row if sender == "S" else found)
    return funding


@given(TANGLES)
def test_funding_equals_its_obvious_twin_and_runs_forward_in_time(profile):
    funding, transfers = Case.of(profile).trace.parents, Case.of(profile).trace.outputs
    assert funding.tolist() == funding_by_queue(profile)
    funded = funding != np.arange(len(funding))
    assert (transfers["receiver"][funding] == transfers["sender"]).to_numpy()[funded].all()
    assert (transfers["time"][funding] <= transfers["time"]).all()


def test_money_that_has_left_a_wallet_funds_nothing_later():
    rows = [(0, "S", "a", 100), (1, "a", "x", 100), (2, "S", "a", 5), (3, "a", "y", 5)]
    assert Case.of(profile_of(rows)).trace.parents.tolist() == [0, 0, 2, 2]


@given(TANGLES, st.integers(1, 8))
def test_every_node_is_in_one_mark_and_no_two_marks_overlap(profile, rows):
    routes = find_routes(profile)
    layout = lay_out(profile, routes, rows)
    assert np.bincount(layout.mark_of).tolist() == [mark["members"] for mark in layout.marks]
    assert len(layout.mark_of) == profile.nodes.height
    assert len({(mark["row"], mark["hop"]) for mark in layout.marks}) == len(layout.marks)
    pairs = set(routes.links.select("sender", "receiver").rows())
    assert all(up == node or (up, node) in pairs for node, up in enumerate(routes.parent.tolist()))


def test_the_graph_follows_the_large_payment_and_not_the_test_payment_before_it():
    rows = [
        (0, "S", "probe", 1),
        (0, "S", "bulk", 999),
        (1, "probe", "X", 1),
        (2, "bulk", "X", 999),
    ]
    profile = profile_of(rows, services=["X"])
    names = profile.nodes["node"].to_list()
    assert names[find_routes(profile).parent[names.index("X")]] == "bulk"


def test_a_long_peel_chain_is_folded_and_the_summary_says_so():
    rows = [(0, "S", "0", 10**6)]
    for hop in range(300):
        rows += [
            (hop, str(hop), f"peel{hop}", 10),
            (hop, str(hop), str(hop + 1), 999_990 - 10 * hop),
        ]
    profile = profile_of(rows, services=[f"peel{hop}" for hop in range(300)])
    layout = lay_out(profile, find_routes(profile))
    chains = [mark for mark in layout.marks if mark["kind"] == CHAIN]
    assert sum(mark["members"] for mark in chains) > 250
    assert all(mark["name"].startswith("Peel chain") for mark in chains)
    assert f"{sum(m['members'] for m in chains)} in {len(chains)} chain" in layout.summary


@pytest.mark.parametrize("style", ["steady_leak", "peel_chain", "mixer_first"])
def test_a_large_theft_fits_and_its_largest_service_is_drawn(style):
    profile = profile_theft(simulate_theft(style, 3, transfers=15_000))
    layout = lay_out(profile, find_routes(profile))
    assert layout.rows <= OVERVIEW_ROWS
    assert len(layout.marks) < 200
    largest = profile.nodes.filter(role="service").sort("balance")["node"][-1]
    assert largest in [mark["node"] for mark in layout.marks]
