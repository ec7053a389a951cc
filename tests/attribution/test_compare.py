from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from hacktrace import InputError, compare_thefts, profile_theft
from hacktrace.attribution.behaviour import Behaviour
from hacktrace.attribution.group_model import Cases
from hacktrace.attribution.grouping import find_groups
from hacktrace.attribution.habits import duration
from hacktrace.attribution.partitions import adjusted_rand
from hacktrace.attribution.shared import find_shared, touched_nodes
from hacktrace.attribution.stability import share_kept_by_chance
from hacktrace.attribution.traits import BETWEEN, WITHIN
from hacktrace.simulate.styles import PAPER_STYLES, TUNING_STYLES
from tests.attribution import thefts
from tests.attribution.thefts import from_rows, leak_days, payouts, several, simulated, summary_of


def names(cases):
    return tuple(sorted(case.name for case in cases))


def two_groups():
    return [case for style in PAPER_STYLES for case in several(style, 3)]


@pytest.mark.parametrize("sizes", [(3, 3), (2, 5), (4, 4, 4, 4), (6,), (1, 4), (1, 1), (2,)])
def test_it_finds_the_groups_and_their_number(sizes):
    groups = [several(style, size) for style, size in zip(TUNING_STYLES, sizes, strict=False)]
    found = compare_thefts([case for group in groups for case in group])
    assert set(found.groups) == set(map(names, groups))
    assert all(name in found.groups[m.group] for name, m in found.memberships.items())


@pytest.mark.parametrize("style", TUNING_STYLES)
def test_one_group_is_left_whole(style):
    assert not find_groups(Cases.of([case.behaviour for case in several(style, 6)])).any()


def test_large_groups_are_not_split_by_trifles():
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 3
    traits = rng.normal(0, BETWEEN, (3, 12))[truth] + rng.uniform(-1.7, 1.7, (300, 12)) * WITHIN
    cases = Cases.of([Behaviour(row, np.zeros(12), row[None]) for row in traits])
    assert adjusted_rand(find_groups(cases), truth) > 0.98


def test_the_order_of_the_cases_changes_nothing():
    first, second = compare_thefts(two_groups()), compare_thefts(two_groups()[::-1])
    for field in ("names", "groups", "memberships", "verdict"):
        assert getattr(first, field) == getattr(second, field)
    assert (first.paper.all, first.paper.temporal) == (second.paper.all, second.paper.temporal)


def test_clear_groups_are_stable_and_a_borderline_case_is_flagged():
    clear = compare_thefts(two_groups()).memberships.values()
    assert all(m.under_resampling == m.across_rho == 1 > 0.2 > m.by_chance for m in clear)
    cases = two_groups()
    wavering = replace(cases[0].behaviour, resampled=cases[3].behaviour.resampled)
    cases[0] = replace(cases[0], behaviour=wavering, traits_by_rho=cases[3].traits_by_rho)
    found = compare_thefts(cases)
    place = found.memberships[cases[0].name]
    assert place.under_resampling == place.across_rho == 0
    assert cases[0].name in thefts.fields_of(found, "unstable")["cases"]


def test_chance_is_one_in_ten_for_three_and_three_and_certain_for_one_group():
    assert share_kept_by_chance(np.arange(6) % 2) == pytest.approx(0.1, abs=0.05)
    assert (share_kept_by_chance(np.zeros(5, np.int64)) == 1).all()


def test_known_labels_name_the_groups_and_score_each_method():
    known = {"steady_leak-0": "alpha", "steady_leak-1": "alpha", "wait_then_burst-2": "beta"}
    found = compare_thefts(two_groups(), known)
    assert found.group_labels == ("alpha", "beta") and list(map(len, found.groups)) == [3, 3]
    assert found.scores["ours"].exact and [*found.scores] == ["ours", "paper.all", "paper.temporal"]


def test_labels_overrule_behaviour_but_not_its_score():
    known = {"steady_leak-0": "a", "steady_leak-1": "b", "wait_then_burst-0": "b"}
    found = compare_thefts(two_groups(), known)
    group = {name: place.group for name, place in found.memberships.items()}
    assert group["steady_leak-0"] != group["steady_leak-1"] == group["wait_then_burst-0"]
    assert not found.scores["ours"].exact


def test_identical_cases_are_not_split():
    found = compare_thefts([replace(simulated("steady_leak", 0), name=name) for name in "abcd"])
    assert found.groups == found.paper.all.groups == found.paper.temporal.groups == (tuple("abcd"),)
    assert "identically" in found.verdict and found.notices[-1].code == "paper_finds_no_split"


def test_too_few_cases_get_a_plain_answer():
    assert "One case cannot be compared" in compare_thefts(several("steady_leak", 1)).verdict
    pair = compare_thefts(two_groups()[2:4])
    assert len(pair.paper.all.groups) == 1 and pair.notices[-1].code == "paper_needs_three"


def test_a_one_transfer_case_is_left_undecided():
    tiny = [profile_theft(from_rows(name, [(0, "victim", "thief", 5)])) for name in "xyz"]
    found = compare_thefts([*two_groups(), tiny[0]])
    assert list(map(len, found.groups)) == [3, 3] and list(found.undecided) == ["x"]
    assert np.isfinite(list(found.paper.all.p.values())).all()
    alone = compare_thefts(tiny)
    assert alone.groups == () and alone.verdict.startswith("Too early")


def test_an_unfolding_case_is_compared_over_its_own_window():
    leaks = [
        summary_of(from_rows(f"leak{n}", payouts(f"{n}", leak_days(n, 300)))) for n in range(3)
    ]
    begun = summary_of(from_rows("new", payouts("new", leak_days(9, 75, 50), held_back=225)))
    found = compare_thefts([*leaks, *several("immediate_rush", 3), begun])
    assert names([*leaks, begun]) in found.groups
    assert thefts.fields_of(found, "windowed")["cases"] == ["new"]
    unlike = compare_thefts([*several("immediate_rush", 3), begun])
    why = unlike.undecided["new"]
    assert (why.code, why.fields["share"]) == ("unfolding", pytest.approx(0.25))


def test_shared_nodes_are_reported_by_kind_and_move_no_case():
    def theft(name, days, extra):
        rows = [*payouts(name, days, held_back=2), (1, f"{name} thief", "exchange", 1), *extra]
        return summary_of(from_rows(name, rows, services=["exchange"] if name == "a" else []))

    def relay(name):
        return [(1, f"{name} thief", "relay", 1), (2, "relay", f"{name} end", 1)]

    late = 400 + leak_days(1, length=5)
    cases = theft("a", leak_days(0), relay("a")), theft("b", late, relay("b")), theft("c", late, [])
    found = compare_thefts(cases)
    assert [(s.kind, s.cases, s.nodes) for s in found.shared] == [
        ("wallet", ("a", "b"), ("relay",)),
        ("service", ("a", "b", "c"), ("exchange",)),
    ]
    assert found.groups == (("a",), ("b", "c"))


def test_traced_cases_share_deposit_addresses_and_clusters():
    def nodes(wallet):
        rows = [(0, f"victim {wallet}", wallet, 1), (1, wallet, "exchange", 1)]
        members = [(wallet, wallet, "anchor"), ("exchange", "deposit 7", None)]
        table = pl.DataFrame(members, schema=["node", "address", "cluster"], orient="row")
        return touched_nodes(profile_theft(from_rows("a", rows, services=["exchange"])), table)

    shared = find_shared({"a": nodes("one address"), "b": nodes("another")})
    expected = [("deposit", "deposit 7"), ("wallet", "anchor"), ("service", "exchange")]
    assert [(s.kind, *s.nodes) for s in shared] == expected


def test_bad_requests_are_refused():
    with pytest.raises(InputError, match="Two cases are named"):
        compare_thefts(two_groups() * 2)
    with pytest.raises(InputError, match="given for typo, but no case"):
        compare_thefts(two_groups(), {"typo": "alpha"})
    for count in (0, 5_001):
        with pytest.raises(InputError, match="1 to 5,000 cases"):
            compare_thefts(two_groups()[:1] * count)


@pytest.mark.parametrize(
    ("days", "words"),
    [([1 / 24], "1 hour"), ([12, 40.2], "12 to 40 days"), ([0.01, 4], "14 minutes to 4 days")],
)
def test_durations_are_said_in_a_fitting_unit(days, words):
    assert duration(np.array(days)) == words
