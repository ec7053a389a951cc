import math
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from hacktrace import InputError, ProfileSettings, find_leads, profile_theft, whereabouts
from tests.profile.twin import START, subnetwork_of

CLEAN_MONEY_JOINS = [(0, "s", "a", 100), (1, "clean", "a", 50), (24, "a", "x", 150)]


def balances(profile):
    return dict(profile.nodes.filter(pl.col("balance") > 0).select("node", "balance").iter_rows())


@pytest.mark.parametrize(
    ("treatment", "stolen", "held"),
    [("cap", 100, {"x": 100}), ("add", 150, {"x": 150}), ("stop", 100, {"a": 100})],
)
def test_outside_funds(treatment, stolen, held):
    profile = profile_theft(subnetwork_of(CLEAN_MONEY_JOINS), ProfileSettings(treatment))
    assert (profile.stolen, balances(profile)) == (stolen, held)


def test_a_node_at_which_the_trail_was_stopped_is_terminal_but_no_lead():
    profile = profile_theft(subnetwork_of(CLEAN_MONEY_JOINS), ProfileSettings("stop"))
    assert profile.nodes.filter(node="a").select("role", "terminal_from").row(0) == ("abandoned", 0)
    assert profile.series.aip_mean.tolist() == [0] and whereabouts(profile)["not_followed"] == 100
    assert find_leads(profile).services.is_empty() and find_leads(profile).wallets.is_empty()


def test_within_one_timestamp_a_sender_goes_after_its_payer():
    rows = [(0, "a", "x", 10), (0, "b", "a", 10), (0, "s", "b", 10)]
    assert balances(profile_theft(subnetwork_of(rows))) == {"x": 10}


def test_an_overdrawn_batch_shares_the_balance_pro_rata():
    rows = [(0, "s", "a", 100), (1, "a", "x", 300), (1, "a", "y", 100)]
    assert balances(profile_theft(subnetwork_of(rows))) == {"x": 75, "y": 25}


def test_a_threshold_is_compared_exactly():
    big = 10**22
    rows = [(0, "s", "a", 50 * big), (0, "s", "b", 50 * big)]
    rows += [(1, "a", "s", 7 * big), (1, "b", "s", 7 * big + 1)]
    profile = profile_theft(subnetwork_of(rows))
    assert profile.terminal_nodes[5:8].tolist() == [0, 1, 2]
    assert find_leads(profile, 0.14).wallets["node"].to_list() == ["a"]


def test_gross_counts_a_coin_twice_and_net_does_not():
    rows = [(0, "s", "a", 100), (24, "a", "b", 40)]
    theft = replace(subnetwork_of(rows), declared_amount=200)
    assert profile_theft(theft).series.aip[-1].tolist() == [0.5, 0.5]
    gross = profile_theft(theft, ProfileSettings(amount_in_play="gross"))
    assert gross.series.aip[-1].tolist() == [0.5, 0.3]


def test_fees_leave_play_and_are_no_node():
    rows = [(0, "s", "a", 100), (24, "a", None, 1), (48, "a", "x", 99)]
    profile = profile_theft(subnetwork_of(rows))
    assert profile.series.aip_mean.tolist() == [1, 0.99, 0]
    assert (profile.nodes.height, profile.transfers.height) == (3, 2)
    assert whereabouts(profile)["fees"] == 1


def test_an_abandoned_lead_is_not_a_cash_out():
    details = pl.DataFrame({"node": ["lost"], "role": ["abandoned"]})
    rows = [(0, "s", "lost", 30), (0, "s", "x", 70), (1, "lost", "x", 30)]
    profile = profile_theft(subnetwork_of(rows, services=["x"], details=details))
    assert profile.series.aip_mean.tolist() == [0.3]
    assert whereabouts(profile)["not_followed"] == 30
    assert profile.notices[0].code == "sent_by_abandoned"


def test_a_service_is_not_followed_unless_it_is_also_a_source():
    rows = [(0, "s", "x", 10), (1, "x", "customer", 10)]
    profile = profile_theft(subnetwork_of(rows, services=["x", "s"]))
    assert balances(profile) == {"x": 10}
    assert [(n.code, n.fields) for n in profile.notices] == [("sent_by_services", {"count": 1})]


def test_a_declared_date_and_amount():
    rows = [(-200, "s", "shop", 5), (0, "s", "x", 60)]
    theft = replace(subnetwork_of(rows), declared_amount=100, theft_time=START - timedelta(days=2))
    profile = profile_theft(theft)
    assert profile.series.aip_mean.tolist() == [1, 1, 0.4]
    assert whereabouts(profile)["not_followed"] == 40


def test_a_declared_amount_below_the_transfers_is_announced():
    profile = profile_theft(replace(subnetwork_of([(0, "s", "x", 60)]), declared_amount=50))
    assert profile.stolen == 60
    assert profile.notices[-1].code == "declared_too_little"


def test_quiet_days_have_no_slope():
    rows = [(0, "s", "x", 1), (72, "s", "y", 1), (96, "s", "z", 1)]
    profile = profile_theft(replace(subnetwork_of(rows), declared_amount=7))
    first, fourth, fifth = math.log(6 / 7), math.log(5 / 6), math.log(4 / 5)
    assert profile.features["lda"] == pytest.approx([first, 0, 0, fourth, fifth], rel=1e-12, abs=0)
    assert profile.features["second_diff"] == pytest.approx([-1, (fifth - fourth) / fourth])
    assert profile.dropped_terms["second_diff"] == 2


def test_one_transfer_gives_a_plain_answer():
    profile = profile_theft(subnetwork_of([(0, "s", "x", 5)], sources=()))
    assert profile.series.aip_mean.tolist() == [0]
    assert profile.features["lda"].tolist() == profile.features["ldst"].tolist() == [0]
    assert "No sources were given" in profile.notices[0]


def test_a_traced_theft_that_has_not_moved():
    theft = subnetwork_of([(0, "s", "x", 0)])
    profile = profile_theft(replace(theft, traced=True, declared_amount=9, theft_time=START))
    assert profile.series.aip_mean.tolist() == [1]
    assert whereabouts(profile)["wallets"] == 9


def test_sources_that_send_nothing_are_an_error():
    with pytest.raises(InputError, match="nothing leaves the sources"):
        profile_theft(subnetwork_of([(0, "a", "s", 5)]))
