import shutil

import pytest

from hacktrace import (
    Decision,
    InputError,
    LedgerNeeded,
    Paths,
    decide,
    read_trace,
    verify_case,
    withdraw,
)
from tests.cases import files_of
from tests.trace.chains import BTC, FEE, REST, address, check_books, outpoints

KRAKEN = ("hot", "Kraken", "exchange")


def decided(tracer, action, target, label=None, *, offline=False):
    ledger = None if offline else tracer.ledger()
    trace = decide(tracer.case, Decision(action, str(target), "a reason", label), ledger)
    check_books(trace, tracer.case)
    assert verify_case(tracer.case).differences == ()
    assert read_trace(tracer.case).decisions == trace.decisions
    return trace


@pytest.fixture
def loot(chain):
    return chain.fund(("thief", 10 * BTC))[0]


@pytest.mark.parametrize("offline", [False, True])
def test_a_decision_ends_the_trace_and_can_be_withdrawn(chain, trace, loot, offline):
    held, rest = chain.spend([loot], ("held", 4 * BTC), ("rest", REST))
    moved = chain.move(held)
    chain.spend([rest], ("hot", BTC), ("last", REST))
    trace(loot, labels=[KRAKEN])
    before = files_of(trace.case)
    for action, target, place, stolen in (
        ("stop", held, "not_followed", 4 * BTC),
        ("stop", moved.txid, "not_followed", 4 * BTC),
        ("service", address("held"), "services", 5 * BTC),
        ("seized", moved.txid, "seized", 4 * BTC - FEE),
        ("returned", loot, "seized", 10 * BTC),
    ):
        traced = decided(trace, action, target, "Holder", offline=offline)
        assert getattr(traced.balance, place) == stolen
        assert "a reason" in " ".join(traced.ends["detail"].drop_nulls())
        if action != "returned" or offline:
            withdraw(trace.case, str(target), None if offline else trace.ledger())
            assert files_of(trace.case, but=["log.json"]) == before


def test_follow_goes_through_a_label_a_sweep_and_a_coinjoin(chain, trace, loot):
    paid, swept, mixed, _ = chain.spend(
        [loot], ("hot", BTC), ("d", BTC), ("m", 5_010_000), ("rest", REST)
    )
    chain.move(paid)
    sweep = chain.spend([swept, *chain.strangers(30)], ("own", REST))[0].txid
    mix = chain.whirlpool(mixed)[0].txid
    balance = trace(loot, labels=[KRAKEN]).balance
    assert (balance.services, balance.pooled) == (BTC, BTC)
    assert decided(trace, "follow", sweep).balance.pooled == 0
    assert decided(trace, "follow", address("hot")).balance.services == 0
    traced = decided(trace, "follow", mix)
    assert (traced.balance.mixed, traced.transactions, len(traced.decisions)) == (0, 4, 3)


def test_a_claim_takes_coins_back_out_of_the_mix(chain, trace, loot):
    premix, _ = chain.spend([loot], ("premix", 5_010_000), ("rest", REST))
    first, second, third, *_ = chain.whirlpool(premix)
    paid = chain.move(first, "hot")
    trace(loot, labels=[KRAKEN])
    traced = decided(trace, "claim", first)
    assert (traced.stolen, traced.balance.mixed) == (10 * BTC, 10_000)
    assert outpoints(Paths(traced).to(*paid)) == [loot, premix, first, paid]
    assert decided(trace, "claim", second).balance.mixed == 0
    with pytest.raises(InputError, match="cannot be claimed"):
        decided(trace, "claim", third)


def test_a_decision_that_cannot_be_carried_out_changes_nothing(chain, trace, loot):
    paid, _ = chain.spend([loot], ("hot", BTC), ("rest", REST))
    chain.move(paid)
    trace(loot, labels=[KRAKEN])
    before = files_of(trace.case)
    trace.case = shutil.copytree(trace.case, trace.case.with_name("from elsewhere"))
    with pytest.raises(LedgerNeeded):
        decided(trace, "follow", paid, offline=True)
    with pytest.raises(InputError, match="does not reach"):
        decided(trace, "stop", address("nobody"))
    with pytest.raises(InputError, match="no decision"):
        withdraw(trace.case, str(paid))
    with pytest.raises(InputError, match="needs a reason"):
        Decision("stop", str(paid), " ")
    assert files_of(trace.case) == before
