"""The rules for mixed accounts, on ledgers small enough to work by hand."""

from dataclasses import astuple
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacktrace import (
    AccountSettings,
    Dialect,
    InputError,
    ReadingOptions,
    profile_theft,
    trace_accounts,
    verify_case,
    whereabouts,
)

# The mule holds 50 clean, then 30 stolen, then 20 clean, and pays out 25, 65 and 9.
MIXED = [
    ("victim", "mule", 30),
    ("employer", "mule", 20),
    ("mule", "first", 25),
    ("mule", "second", 65),
    ("mule", "third", 9),
]

RULES = ("haircut", "fifo", "lifo", "libr")


def traced(folder, rows, seeds, opening=None, *, services=(), days=None, **settings):
    lines = [
        f"2024-01-{day:02},{sender},{receiver},{amount},T{at}"
        for at, (day, (sender, receiver, amount)) in enumerate(
            zip(days or range(1, 32), rows, strict=False)
        )
    ]
    (folder / "ledger.csv").write_text("\n".join(["date,from,to,amount,txid", *lines]))
    balances = folder / "opening.csv"
    balances.write_text("account,balance\n" + "\n".join(f"{a},{b}" for a, b in opening or ()))
    return trace_accounts(
        folder / "ledger.csv",
        AccountSettings(tuple(seeds), **settings),
        folder / "case",
        opening_balances=balances if opening else None,
        reading=ReadingOptions(services=services, dialect=Dialect(decimals=0)),
        overwrite=True,
    )


def held(trace, column="stolen"):
    step = 10**trace.subnetwork.unit.decimals
    rows = trace.holdings.select("node", column).iter_rows()
    return {node: amount / step for node, amount in rows if amount}


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("haircut", {"first": 7500, "second": 19500, "third": 2700, "mule": 300}),
        ("fifo", {"second": 30000}),
        ("lifo", {"first": 5000, "second": 25000}),
        ("libr", {"second": 20000, "third": 9000, "mule": 1000}),
        ("lower", {}),
        ("upper", {"first": 25000, "second": 30000, "third": 9000, "mule": 1000}),
    ],
)
def test_each_rule_splits_a_mixed_account(tmp_path, column, expected):
    rows = [(sender, receiver, amount * 1000) for sender, receiver, amount in MIXED]
    assert held(traced(tmp_path, rows, ["victim"], [("mule", 50000)]), column) == expected


def test_a_later_deposit_does_not_refill_the_lowest_balance(tmp_path):
    rows = [("victim", "mule", 100), ("mule", "shop", 110), ("employer", "mule", 500)]
    trace = traced(tmp_path, rows, ["victim"], [("mule", 50)], policy="libr")
    assert held(trace) == {"shop": 60, "mule": 40}
    assert held(trace, "lower") == {"shop": 60}


@pytest.mark.parametrize("seed", ["T1", "t1", "victim:mule"])
def test_a_seed_can_name_single_payments(tmp_path, seed):
    rows = [("victim", "landlord", 7), ("victim", "mule", 30)]
    assert held(traced(tmp_path, rows, [seed], [("victim", 1000)])) == {"mule": 30}


def test_a_flagged_account_is_stolen_from_its_time_on(tmp_path):
    rows = [("mule", "landlord", 10), ("victim", "mule", 100), ("mule", "next", 60)]
    since = datetime(2024, 1, 2, tzinfo=UTC)
    trace = traced(tmp_path, rows, ["mule"], [("mule", 10)], since=since)
    assert held(trace) == {"next": 60, "mule": 40}


def test_money_that_repays_an_overdraft_is_not_followed(tmp_path):
    rows = [("victim", "mule", 100), ("mule", "next", 100)]
    trace = traced(tmp_path, rows, ["victim"], [("mule", -30)])
    assert held(trace) == {"next": 70, "overdraft of mule": 30}
    assert trace.balance.not_followed * 10 == trace.stolen * 3


def test_an_unknown_opening_balance_is_the_least_that_fits_and_says_so(tmp_path):
    rows = [("victim", "mule", 100), ("mule", "a", 50), ("mule", "b", 100)]
    trace = traced(tmp_path, rows, ["victim"], policy="fifo")
    assert held(trace) == {"b": 100}
    assert any("no opening balance" in notice for notice in trace.subnetwork.notices)


@pytest.mark.parametrize("slip", ["Mule", "mule.", "mu le", "\uff4dule", "mule"])
def test_a_name_typed_in_two_ways_is_pointed_out(tmp_path, slip):
    trace = traced(tmp_path, [("victim", "mule", 100), (slip, "next", 100)], ["victim"])
    found = [each.fields for each in trace.notices if each.code == "look_alike_names"]
    assert ["mule" in str(fields) for fields in found] == [True] * (slip != "mule")


def test_the_trail_ends_at_a_service(tmp_path):
    rows = [("victim", "exchange", 100), ("exchange", "customer", 100)]
    trace = traced(tmp_path, rows, ["victim"], services=["exchange"])
    assert held(trace) == {"exchange": 100}
    assert trace.deposits["txid"].to_list() == ["T0"]


def test_newest_first_gives_the_same_even_within_a_day(tmp_path):
    days, opening = [1, 1, 2, 2, 2], [("mule", 50)]
    forward = traced(tmp_path, MIXED, ["victim"], opening, days=days)
    backward = traced(tmp_path, MIXED[::-1], ["victim"], opening, days=days[::-1])
    assert backward.holdings.equals(forward.holdings)
    assert held(forward, "lifo") == {"first": 5, "second": 25}


def test_the_case_leaves_out_strangers(tmp_path):
    traced(tmp_path, [*MIXED, ("neighbour", "dentist", 5)], ["victim"], [("neighbour", 9)])
    for path in (tmp_path / "case").rglob("*.parquet"):
        assert "neighbour" not in pl.read_parquet(path).write_csv()


@pytest.mark.parametrize(
    ("seed", "settings", "message"),
    [
        ("nobody", {}, "nobody is not an account"),
        ("third", {}, "no payment by third"),
        ("victim", {"policy": "tiho"}, "no meaning for an account"),
    ],
)
def test_what_cannot_be_traced_says_why(tmp_path, seed, settings, message):
    with pytest.raises(InputError, match=message):
        traced(tmp_path, MIXED, [seed], **settings)


ACCOUNTS = st.sampled_from("abcde")


@given(
    rows=st.lists(st.tuples(ACCOUNTS, ACCOUNTS, st.integers(1, 10**24)), max_size=25),
    opening=st.dictionaries(ACCOUNTS, st.integers(-(10**23), 10**24)),
    policy=st.sampled_from(RULES),
)
def test_every_rule_conserves_and_lies_within_the_bounds(tmp_path_factory, rows, opening, policy):
    folder, theft = tmp_path_factory.mktemp("ledger"), 10**24 + 7
    rows = [("victim", "a", theft), *rows]
    trace = traced(folder, rows, ["T0"], [("victim", 0), *opening.items()], policy=policy)
    theft *= 10**trace.subnetwork.unit.decimals
    assert {sum(astuple(balance)) for balance in trace.policies.values()} == {theft}
    for table in (trace.transfers, trace.holdings):
        for rule in RULES:
            assert table[rule].is_between(table["lower"], table["upper"]).all()
    assert (trace.transfers["upper"] <= trace.transfers["amount"]).all()
    places = whereabouts(profile_theft(trace.subnetwork))
    assert tuple(places.values()) == astuple(trace.balance)
    assert verify_case(folder / "case").differences == ()
