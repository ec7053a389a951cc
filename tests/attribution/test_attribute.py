from dataclasses import replace

import numpy as np
import pytest

from hacktrace import InputError, attribute_theft, build_library, evaluate_library
from hacktrace.simulate.styles import TUNING_STYLES
from tests.attribution import thefts
from tests.attribution.thefts import fields_of, from_rows, library_of, payouts, several, summary_of

INSIDE, OUTSIDE = TUNING_STYLES[:4], TUNING_STYLES[4:]


@pytest.mark.parametrize("examples", [2, 4])
@pytest.mark.parametrize("style", INSIDE)
def test_a_new_theft_gets_its_group(style, examples):
    found = attribute_theft(thefts.simulated(style, 5), library_of(*INSIDE, examples=examples))
    assert found.group == found.nearest[0].group == next(iter(found.probabilities)) == style
    assert sum(found.probabilities.values()) + found.none_probability == pytest.approx(1)
    assert f"resembles {style}" in found.verdict and "100%" not in found.verdict
    assert len(found.curves) == 4 * examples + 1


@pytest.mark.parametrize("style", OUTSIDE)
def test_an_outsider_gets_none_and_the_reason_comes_first(style):
    found = attribute_theft(thefts.simulated(style, 5), library_of(*INSIDE))
    assert found.group is None and found.none_probability > 0.8 and found.too_early is None
    assert "none of the groups" in found.verdict and not found.reasons[0].fits


def test_the_reasons_state_the_figures():
    late = summary_of(from_rows("late", payouts("late", np.linspace(300, 305, 51))))
    reasons = {r.trait: r for r in attribute_theft(late, library_of("steady_leak")).reasons}
    assert reasons["wait"].text.startswith("Here exits begin after 300 days and go on for 4 days;")
    assert not reasons["wait"].fits


def test_two_groups_that_behave_alike_share_the_probability():
    library = build_library({"a": several("steady_leak", 3), "b": several("steady_leak", 3, 3)})
    found = [attribute_theft(case, library) for case in several("steady_leak", 6, 6)]
    assert np.mean([max(one.probabilities.values()) for one in found]) < 0.8
    assert np.mean([one.none_probability for one in found]) < 0.2


def test_an_unfolding_theft_is_compared_over_an_equal_window_or_is_too_early():
    def leaks(length):
        rows = {
            f"{length}-{n}": payouts(f"{n}", thefts.leak_days(n, 300, length)) for n in range(3)
        }
        return [summary_of(from_rows(*item)) for item in rows.items()]

    # So far it has the very exits of a finished 40-day leak.
    begun = summary_of(from_rows("new", payouts("new", thefts.leak_days(9, 60, 40), held_back=340)))
    found = attribute_theft(begun, build_library({"slow": leaks(260), "fast": leaks(40)}))
    assert found.group == "slow" and found.window_days == pytest.approx(40, abs=2)
    assert found.verdict.startswith("Over its first")
    for other in ("wait_then_burst", "immediate_rush"):
        early = attribute_theft(begun, library_of(other))
        assert early.verdict.startswith("Too early") and early.probabilities == {}


def test_coins_that_stopped_within_hours_are_too_early_unless_they_reached_services():
    rows = payouts("a", np.random.default_rng(0).uniform(0, 0.2, 40))
    library = library_of("steady_leak")
    assert attribute_theft(summary_of(from_rows("a", rows)), library).too_early.code == "parked"
    named = summary_of(from_rows("a", rows, services=[f"a {at}" for at in range(40)]))
    assert attribute_theft(named, library).none_probability > 0.9


def test_a_theft_that_is_in_the_library_is_pointed_out():
    found = attribute_theft(thefts.simulated("steady_leak", 0), library_of(*INSIDE))
    assert found.nearest[0].name == "steady_leak/steady_leak-0"
    assert fields_of(found, "same_theft") == {"name": "steady_leak/steady_leak-0"}
    assert all("steady_leak-0" in shared.cases for shared in found.shared) and found.shared


def test_unusable_examples_are_named():
    tiny = summary_of(from_rows("tiny", [(0, "victim", "thief", 5)]))
    library = build_library({"a": [tiny], "b": several("steady_leak", 1)})
    assert fields_of(library, "no_example")["name"] == "tiny"
    assert fields_of(library, "group_without_example") == {"group": "a"}
    assert fields_of(library, "group_of_one") == {"group": "b"}
    with pytest.raises(InputError, match="no case to compare with"):
        build_library({"a": [tiny]})


def test_evaluating_real_groups():
    found = evaluate_library(library_of(*INSIDE))
    assert found.accuracy == found.strangers_refused == 1 and found.permutation.p_value < 0.001
    assert found.permutation.by_chance == pytest.approx(3 / 15, abs=0.01)
    assert all(found.confusion[style][style] == 4 for style in INSIDE)
    assert sum(band.answers for band in found.calibration) == 16
    assert found.traits["tempo"].alone > 0.6 > found.traits["large_first"].alone
    assert found.scores["ours"].adjusted_rand > found.scores["paper.all"].adjusted_rand


def test_evaluating_made_up_groups_finds_nothing():
    cases = several("steady_leak", 8)
    found = evaluate_library(build_library({"a": cases[::2], "b": cases[1::2]}))
    assert found.permutation.p_value > 0.05 and "cannot be told from chance" in found.verdict
    assert found.strangers_refused < 0.5


def test_leaving_one_out_is_attributing_it_without_itself():
    cases = several("steady_leak", 4) + several("mixer_first", 2)
    answer = evaluate_library(build_library({"a": cases[:3], "b": cases[3:]})).answers[-1]
    assert answer.name == cases[3].name
    alone = attribute_theft(
        replace(cases[3], name="x"), build_library({"a": cases[:3], "b": cases[4:]})
    )
    assert (answer.known, answer.group) == ("b", "a") and alone.group == "a"
    assert answer.probability == pytest.approx(alone.probabilities["a"])


def test_evaluating_too_little():
    assert evaluate_library(library_of("steady_leak")).permutation is None
    with pytest.raises(InputError, match="two usable examples"):
        evaluate_library(library_of(*INSIDE, examples=1))
