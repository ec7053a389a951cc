"""Transfers that share one timestamp."""

import json
import random
from collections import Counter
from dataclasses import astuple
from itertools import permutations, product

import polars as pl
import pytest

from hacktrace import (
    AccountSettings,
    ReadingOptions,
    load_subnetwork,
    open_case,
    profile_theft,
    trace_accounts,
    verify_case,
    whereabouts,
)
from tests.accounts.test_rules import RULES, held, traced
from tests.cases import codes, rewrite_manifest

PASSED_ON = [("mule", "exchange", 1000), ("victim", "mule", 1000)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (PASSED_ON, {"exchange": 1000}),
        ([("a", "exchange", 1000), ("z", "a", 1000), ("victim", "z", 1000)], {"exchange": 1000}),
        (
            [("a", "exchange", 999), ("a", "z", 1), ("z", "a", 1000), ("victim", "z", 1000)],
            {"exchange": 999, "z": 1},
        ),
        (
            [("z", "exchange", 1000), ("a", "z", 1000), ("z", "a", 1000), ("victim", "z", 1000)],
            {"exchange": 1000},
        ),
        (
            [("mule", "exchange", 999), ("mule", "victim", 1), ("victim", "mule", 1000)],
            {"exchange": 999, "victim": 1},
        ),
    ],
)
def test_one_days_rows_give_what_profile_does_in_any_order(tmp_path, rows, expected):
    seed = f"victim:{rows[-1][1]}"
    for listed in (rows, rows[::-1]):
        trace = traced(tmp_path, listed, [seed], services=["exchange"], days=[1] * 4)
        assert held(trace) == expected
        options = ReadingOptions(["victim"], ["exchange"])
        profile = profile_theft(load_subnetwork(tmp_path / "ledger.csv", options))
        assert tuple(whereabouts(profile).values()) == astuple(trace.balance)


def test_the_bounds_allow_for_paying_first_unless_the_balance_rules_it_out(tmp_path):
    unknown = traced(tmp_path, PASSED_ON, ["victim"], days=[1, 1])
    assert held(unknown, "lower") == {}
    assert held(unknown, "upper") == {"mule": 1000, "exchange": 1000}
    assert "order_unknown" in codes(unknown.notices)
    known = traced(tmp_path, PASSED_ON, ["victim"], [("mule", 0)], days=[1, 1])
    assert held(known, "lower") == held(known, "upper") == {"exchange": 1000}


def test_a_wallet_that_passes_money_on_within_a_block_holds_none(data):
    folder = data / "thefts" / "harmony"
    reading = ReadingOptions(services=[folder / "terminals.csv"])
    settings = AccountSettings((str(folder / "sources.csv"),))
    trace = trace_accounts(folder / "transfers.csv", settings, reading=reading)
    wallet = trace.holdings.filter(pl.col("node").str.starts_with("0x32a68e19"))
    assert wallet[*RULES, "lower"].rows() == [(0,) * 5]
    assert trace.stolen == 7_052_514_727


def test_a_case_that_was_booked_in_file_order_verifies_and_says_so(tmp_path):
    traced(tmp_path, PASSED_ON[::-1], ["victim"], [("mule", 0)], days=[1, 1])
    path = tmp_path / "case" / "accounts.json"
    stored = json.loads(path.read_text())
    path.write_text(json.dumps({key: stored[key] for key in ("seeds", "since", "policy")}))
    rewrite_manifest(tmp_path / "case")
    case = open_case(tmp_path / "case")
    assert case.verify().differences == ()
    assert "booked_in_file_order" in codes(case.trace.notices)
    assert "booked_in_file_order" not in codes(case.refresh().after.notices)
    assert json.loads(path.read_text())["same_time"] == "any_order"


def slow_trace(rows, opening, clean_first):
    """Each payment's and each account's stolen part, and the lowest balance of each on each day."""
    balances, stolen, found, lowest = Counter(opening), Counter(), Counter(), {}
    for at, day, sender, receiver, amount in rows:
        for account in (sender, receiver):
            lowest.setdefault((account, day), balances[account])
        covered = max(0, min(amount, balances[sender]))
        part = min(covered, stolen[sender])
        if clean_first(at):
            part = max(0, covered - (max(0, balances[sender]) - stolen[sender]))
        stolen[sender] -= part
        found[f"T{at}"] = part = amount if sender == "victim" else part
        debt = min(amount, max(0, -balances[receiver]))
        repaid = max(0, debt - (amount - part)) if clean_first(-at) else min(debt, part)
        stolen[receiver] += part - repaid
        stolen[f"overdraft of {receiver}"] += repaid
        balances[sender] -= amount
        balances[receiver] += amount
        lowest[sender, day] = min(lowest[sender, day], balances[sender])
    return found + stolen, lowest


def least_opening(rows):
    balances, least = Counter(), Counter()
    for _, _, sender, receiver, amount in rows:
        balances[sender] -= amount
        balances[receiver] += amount
        least[sender] = max(least[sender], -balances[sender])
    return dict(least)


@pytest.mark.parametrize("seed", range(40))
def test_the_bounds_hold_in_every_order_that_is_allowed(tmp_path, seed):
    rng = random.Random(seed)
    rows = [("victim", "a", 9), *((*rng.sample("abcd", 2), rng.randint(1, 9)) for _ in range(6))]
    days = [1, *sorted(rng.choice([1, 1, 2]) for _ in range(4)), 2, 2]
    given = {name: rng.choice([-4, 0, 0, 3, 20]) for name in "abcd" if rng.random() < 0.7}
    trace = traced(tmp_path, rows, ["T0"], [("victim", 9), *given.items()], days=days)
    assert verify_case(tmp_path / "case").differences == ()
    bounds = pl.concat(
        [
            trace.holdings["node", "lower", "upper"],
            trace.transfers.filter(~pl.col("receiver").str.starts_with("overdraft")).select(
                "lower", "upper", node="txid"
            )["node", "lower", "upper"],
        ]
    )
    bounds = {name: (lower // 100, upper // 100) for name, lower, upper in bounds.rows()}
    for table in (trace.transfers, trace.holdings):
        assert all(table[rule].is_between(table["lower"], table["upper"]).all() for rule in RULES)
    numbered = [(at, day, *row) for at, (day, row) in enumerate(zip(days, rows, strict=True))]
    by_day = (permutations(row for row in numbered if row[1] == day) for day in (1, 2))
    outcomes = [
        slow_trace(order, least_opening(order) | given, lambda _, p=p: rng.random() < p)
        for order in (first + second for first, second in product(*by_day))
        for p in (0, 0.5, 1)
    ]
    # An order may overdraw an account on a day only if every order does.
    always = set.intersection(*({k for k, low in o[1].items() if low < 0} for o in outcomes))
    for found, lowest in outcomes:
        if {key for key, low in lowest.items() if low < 0} <= always:
            for name in {*found, *bounds}:
                lower, upper = bounds.get(name, (0, 0))
                assert lower <= found[name] <= upper, name
