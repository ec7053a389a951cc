"""What the traits must ignore, and what they must see."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacktrace import Unit, build_subnetwork, simulate_theft
from hacktrace.attribution.group_model import Cases
from hacktrace.attribution.traits import TRAIT_NAMES
from hacktrace.simulate.styles import TUNING_STYLES
from tests.attribution.thefts import START, changed, from_rows, leak_days, payouts, summary_of


def traits(rows, **roles):
    found = summary_of(from_rows("case", rows, **roles)).behaviour.traits
    return dict(zip(TRAIT_NAMES, found, strict=True))


def apart(first, second):
    both = Cases.of([summary_of(first).behaviour, summary_of(second).behaviour])
    return both.distances(both)[0, 1]


def with_roles(*, seized=(), abandoned=()):
    roles = [(node, "seized") for node in seized] + [(node, "abandoned") for node in abandoned]
    return {"details": pl.DataFrame(roles, schema=["node", "role"], orient="row")}


@pytest.mark.parametrize("style", TUNING_STYLES)
def test_amount_unit_date_row_order_and_node_names_change_nothing(style):
    theft = simulate_theft(style, 1, transfers=400)
    table = theft.named_transfers()
    other = table.sample(fraction=1, shuffle=True, seed=0).with_columns(
        pl.col("time") + timedelta(days=777, hours=5),
        pl.col("amount") * 10**15,
        pl.col("sender", "receiver").str.reverse(),
    )
    first = build_subnetwork("a", theft.unit, table)
    assert apart(first, build_subnetwork("b", Unit("ETH", 18), other)) < 1e-4


@pytest.mark.parametrize("style", TUNING_STYLES)
def test_cutting_times_to_dates_and_naming_no_service_change_little(style):
    theft = simulate_theft(style, 2, transfers=1_000)
    dates = changed(theft, pl.col("time").dt.truncate("1d")).named_transfers()
    assert apart(theft, build_subnetwork("dates", theft.unit, dates)) < 1


def test_the_number_of_transfers_changes_little():
    few, many = (from_rows("a", payouts("a", leak_days(0, count))) for count in (60, 6_000))
    assert apart(few, many) < 0.7


@pytest.mark.parametrize("day", [0.01, 100, 900])
@pytest.mark.parametrize("payer", ["a victim", "a thief"])
def test_one_large_payment_does_not_swing_it(day, payer):
    usual = payouts("a", leak_days(0))
    large = payouts("a", leak_days(0), held_back=400 * (payer == "a thief"))
    large.append((day, payer, "whale", 400))
    assert not summary_of(from_rows("b", large)).unfolding
    assert apart(from_rows("a", usual), from_rows("b", large)) < 0.3


def test_dust_and_a_stray_payment_before_the_theft_change_little():
    days = 300 + leak_days(0, length=6)
    dust = [(day, "a thief", f"dust {day}", 1e-4) for day in leak_days(1, 120, 600)]
    noisy = [*payouts("a", days, held_back=1), *dust, (-200, "stranger", "a thief", 0.01)]
    assert apart(from_rows("a", payouts("a", days)), from_rows("b", noisy)) < 0.5


def test_seized_coins_are_left_out():
    seizure = [(900 + at, "a thief", "police", 10) for at in range(40)]
    rows = payouts("a", leak_days(0), held_back=400) + seizure
    seized = from_rows("b", rows, **with_roles(seized=["police"]))
    assert summary_of(seized).cashed_out == pytest.approx(1)
    assert apart(from_rows("a", payouts("a", leak_days(0))), seized) < 1e-6


def test_timing_traits_see_what_they_are_named_for():
    rng = np.random.default_rng(0)
    even = traits(payouts("a", leak_days(0, 200)))
    assert np.exp(even["tempo"]) == pytest.approx(100, rel=0.15)
    assert all(abs(even[name]) < 0.1 for name in ("lean", "bursts", "pause", "rhythm", "hours"))
    assert traits(payouts("a", 300 + leak_days(0, 200, 10)))["wait"] > 2 > -1 > even["wait"]
    assert traits(payouts("a", rng.exponential(50, 200)))["lean"] < -0.05
    waves = traits(payouts("a", 30 * rng.integers(1, 8, 200) + rng.random(200)))
    assert waves["bursts"] > 0.5 and waves["rhythm"] > 0.8 and waves["pause"] < 0.3
    twice = traits(payouts("a", 100 * rng.integers(0, 2, 200) + 1 + 3 * rng.random(200)))
    assert twice["pause"] > 0.8 and twice["rhythm"] < 0.1
    assert traits(payouts("a", rng.integers(1, 99, 200) + rng.random(200) / 4))["hours"] > 0.6
    falling = [(day, "thief", f"x{day}", 200 - day) for day in leak_days(0, 200)]
    assert traits(falling)["large_first"] > 0.08


def test_route_traits_see_what_they_are_named_for():
    days = np.sort(leak_days(0, 60))
    chain = [(0, "victim", "link 0", 60)]
    for at, day in enumerate(days):
        chain += [(day, f"link {at}", f"x{at}", 1), (day, f"link {at}", f"link {at + 1}", 59 - at)]
    direct = traits(payouts("a", days))
    assert traits(chain)["peeling"] > 0.9 and direct["peeling"] == direct["merging"] == 0
    assert np.exp(direct["hops"]) == pytest.approx(2) and direct["dwell"] > 0.9
    halves = [(0, "victim", side, 30) for side in "lr"] + [(0.1, side, "pool", 30) for side in "lr"]
    relayed = [(day, "pool", f"w{day}", 1) for day in days]
    relayed += [(day + 0.01, f"w{day}", f"x{day}", 1) for day in days]
    merged = traits(halves + relayed)
    assert merged["merging"] == 1 and merged["dwell"] < 0.02


def test_few_exits_are_known_less_well():
    few, many = (summary_of(from_rows("a", payouts("a", leak_days(0, n)))) for n in (8, 400))
    timing = slice(TRAIT_NAMES.index("dwell"))
    assert (few.behaviour.noise[timing] > 4 * many.behaviour.noise[timing]).all()


@pytest.mark.parametrize(
    ("rows", "roles", "why"),
    [
        ([(0, "victim", "thief", 5)], {}, ("few_exits", {"needed": 4, "count": 1})),
        (payouts("a", leak_days(0, 6), held_back=500), {}, ("barely_begun", {"share": 0.1})),
        ([(0.1, "victim", f"holder {at}", 9) for at in range(7)], {}, ("only_split", {})),
        (
            [*payouts("a", leak_days(0), held_back=100), (1, "a thief", "lost", 100)],
            with_roles(abandoned=["lost"]),
            ("mostly_not_followed", {}),
        ),
    ],
)
def test_it_is_too_early(rows, roles, why):
    summary = summary_of(from_rows("a", rows, **roles))
    assert (summary.too_early.code, summary.too_early.fields) == why and summary.behaviour is None


def test_waiting_wallets_and_the_end_of_a_peel_chain_are_not_exits():
    waiting = [(0.01, "a victim", f"holder {at}", 100) for at in range(3)]
    assert summary_of(from_rows("a", payouts("a", leak_days(0)) + waiting)).unfolding
    chain = [(0, "victim", "link 0", 100)]
    for at in range(20):
        chain += [(at, f"link {at}", f"x{at}", 1), (at, f"link {at}", f"link {at + 1}", 99 - at)]
    assert summary_of(from_rows("a", chain)).cashed_out == pytest.approx(0.2)


def test_in_a_trace_an_unspent_wallet_is_no_exit():
    theft = from_rows("a", payouts("a", leak_days(0)), services=[f"a {at}" for at in range(20)])
    assert summary_of(theft).exits.count == 80
    assert summary_of(replace(theft, traced=True)).exits.count == 20


def test_a_declared_date_starts_the_wait():
    theft = from_rows("a", payouts("a", leak_days(0)))
    earlier = summary_of(replace(theft, theft_time=START - timedelta(days=50)))
    assert earlier.exits.days == pytest.approx(summary_of(theft).exits.days + 50)


def test_the_curve_is_short_rises_and_ends_at_one():
    curve = summary_of(simulate_theft("steady_leak", 0, transfers=5_000)).curve
    assert 100 < len(curve.days) <= 200 and (np.diff(curve.days, prepend=0) > 0).all()
    for shares in (curve.by_value, curve.by_count):
        assert (np.diff(shares) >= 0).all() and shares[-1] == 1


def test_a_rush_among_much_dust_is_not_taken_for_waiting_wallets():
    dust = [(day, "a thief", f"dust {day}", 1e-4) for day in leak_days(1, 120, 600)]
    rush = payouts("a", leak_days(0, length=3), held_back=1)
    assert summary_of(from_rows("a", rush + dust)).cashed_out > 0.98


wallets = st.integers(0, 14).map(str)
any_rows = st.lists(
    st.tuples(
        st.sampled_from([0, 0.1, 1, 2, 7, 30.5, 900]),
        st.one_of(st.just("victim"), wallets),
        wallets,
        st.sampled_from([1e-8, 1, 2, 1e6]),
    ),
    max_size=40,
)


@pytest.mark.filterwarnings("error")
@given(any_rows, st.booleans())
def test_any_transfers_give_numbers_or_a_reason(rows, fan_out):
    rows = [(0, "victim", "0", 1), *rows]
    rows += [(day, "victim", f"x{at}", a) for at, (day, _, _, a) in enumerate(rows) if fan_out]
    thefts = (from_rows("a", order, sources=["victim"]) for order in (rows, rows[::-1]))
    summary, backwards = map(summary_of, thefts)
    assert 0 <= summary.cashed_out <= 1 and summary.too_early == backwards.too_early
    if summary.too_early is None:
        assert all(np.isfinite(values).all() for values in vars(summary.behaviour).values())
        assert (summary.behaviour.traits == backwards.behaviour.traits).all()


def test_a_trace_in_which_nothing_has_moved_is_too_early():
    theft = from_rows("a", payouts("a", [1]))
    still = {"traced": True, "declared_amount": 5, "theft_time": START}
    assert summary_of(replace(theft, transfers=theft.transfers.clear(), **still)).too_early
