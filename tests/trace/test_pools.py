"""Stops that rest on one sign, and what settles them."""

import pytest

from hacktrace import Decision, open_case, trace_theft, watch_cases
from tests.trace.chains import BTC, REST, address, labels_file, outpoints

KRAKEN = ("kraken", "Kraken", "exchange")


@pytest.fixture
def loot(chain):
    return chain.fund(("thief", 10 * BTC))[0]


@pytest.fixture
def share(chain, loot):
    return chain.spend([loot], ("affiliate", 8 * BTC), ("developer", REST))[0]


@pytest.fixture
def pool(chain, share):
    return chain.spend([share, *chain.strangers(23, BTC // 10)], ("gathered", REST))[0]


def test_shape_alone_keeps_both_readings(chain, trace, run, loot, share, pool, tmp_path):
    rest = chain.move(pool)
    traced = trace(loot)
    assert (traced.balance.pooled, traced.balance.services) == (8 * BTC, 0)
    assert outpoints(traced.possible_deposits) == [share]
    assert traced.possible_deposits["grade"].item() == "possible"
    assert outpoints(traced.beyond) == [rest]
    assert run("requests", trace.case, "--out", tmp_path / "drafts").status == 0
    (watch_list,) = (tmp_path / "drafts").iterdir()
    assert rest.txid in watch_list.read_text()


def test_a_seizure_beyond_settles_a_pool(chain, trace, loot, pool):
    chain.move(pool, "agency")
    balance = trace(loot, labels=[("agency", "FBI", "seized")]).balance
    assert (balance.pooled, balance.services) == (0, 0)
    assert 8 * BTC - 2_000 <= balance.seized <= 8 * BTC


def test_a_deposit_beyond_settles_a_pool(chain, trace, loot, pool):
    paid, _ = chain.spend([pool], ("kraken", 9 * BTC), ("rest", REST))
    assert outpoints(trace(loot, labels=[KRAKEN]).deposits) == [paid]


def test_a_batch_of_withdrawals_settles_nothing(chain, trace, loot, share):
    withdrawals = [(chain.fresh(), BTC // 10 + n) for n in range(6)]
    coins = [share, *chain.strangers(11)]
    chain.move(chain.spend(coins, ("whale", 17 * BTC), *withdrawals, ("rest", REST))[0], "kraken")
    traced = trace(loot, labels=[KRAKEN])
    assert outpoints(traced.possible_deposits) == [share]
    assert traced.beyond["service"].drop_nulls().to_list() == ["Kraken"]


def test_loot_that_the_seeds_missed_is_offered(chain, trace, run, tmp_path):
    stolen = chain.strangers(30)
    (gathered,) = chain.spend(stolen, ("thief", REST))
    traced = trace(*stolen[:3])
    assert traced.balance.pooled == traced.stolen
    assert set(outpoints(traced.suggested_seeds)) == set(stolen[3:])
    run("requests", trace.case, "--out", tmp_path / "drafts")
    assert gathered.txid in (tmp_path / "drafts/watch-list.csv").read_text()
    assert trace(*stolen).balance.pooled == 0


def test_a_thief_who_adds_coins_is_not_named_as_the_deposit(
    chain, trace, run, loot, share, tmp_path
):
    (paid,) = chain.spend([share, *chain.strangers(3)], ("kraken", REST))
    assert outpoints(trace(loot, labels=[KRAKEN]).deposits) == [paid]
    run("requests", trace.case, "--out", tmp_path / "drafts")
    (draft,) = (tmp_path / "drafts").glob("*.txt")
    assert address("kraken") in draft.read_text()
    assert address("affiliate") in open_case(trace.case).trace.deposits["detail"].item()


def test_a_sanctioned_address_on_the_way_comes_first(chain, trace, run, loot, share, tmp_path):
    chain.spend([share], ("kraken", BTC), ("rest", REST))
    labels = [KRAKEN, ("developer", "A scam", "scam"), ("affiliate", "Lazarus", "sanction")]
    flagged = trace(loot, labels=labels).flagged
    assert flagged["label", "sanctioned"].rows() == [("Lazarus", True), ("A scam", False)]
    run("requests", trace.case, "--out", tmp_path / "drafts")
    (draft,) = (tmp_path / "drafts").glob("*.txt")
    assert draft.read_text().index("Lazarus") < draft.read_text().index(address("kraken"))


@pytest.mark.parametrize("sweeps", [1, 4])
def test_a_service_is_named_by_its_wallet(chain, trace, loot, share, sweeps):
    chain.spend([share, *chain.strangers(25)], ("hot", REST))
    for _ in range(sweeps - 1):
        chain.spend(chain.strangers(10), ("hot", REST))
    assert address("hot") in trace(loot).at(str(share))["service"].item()
    case = open_case(trace.case)
    case.decide(Decision("service", address("hot"), "They confirmed it.", "Kraken"))
    assert outpoints(case.trace.deposits) == [share]
    assert case.trace.deposits["service", "grade"].row(0) == ("Kraken", "confirmed")


@pytest.mark.usefixtures("home")
def test_both_readings_are_watched(chain, loot, share, tmp_path):
    case, labels = tmp_path / "case", [labels_file(tmp_path, ("agency", "FBI", "seized"))]
    trace_theft([str(loot)], chain.index(tmp_path / "0"), case, labels=labels)

    def told(name):
        (found,) = watch_cases([case], chain.index(tmp_path / name), labels=labels, once=True)
        return {alert.kind for alert in found.alerts}

    (pool,) = chain.spend([share, *chain.strangers(23)], ("gathered", REST))
    assert "pooled" in told("1")
    pool = chain.move(pool)
    assert told("2") == {"beyond"}
    chain.move(pool, "agency")
    assert {"retracted", "seized"} <= told("3")
