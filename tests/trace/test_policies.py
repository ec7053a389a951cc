import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacktrace import InputError, TraceSettings, trace_theft
from hacktrace.trace.model import Part
from hacktrace.trace.settings import CONSERVING
from hacktrace.trace.utxo.engine import run
from hacktrace.trace.utxo.policies import split
from tests.trace import twin
from tests.trace.chains import BTC, Chain, check_books, outpoints

ALL_MONEY = 21_000_000 * BTC
VECTOR = {
    "haircut": ([7_500, 19_500, 2_700], 300),
    "fifo": ([0, 30_000, 0], 0),
    "lifo": ([5_000, 25_000, 0], 0),
    "tiho": ([0, 30_000, 0], 0),
    "libr": ([0, 20_000, 9_000], 1_000),
    "poison": ([25_000, 65_000, 9_000], 1_000),
}


@pytest.mark.parametrize("policy", VECTOR)
def test_the_vector(policy):
    inputs = [Part(50_000, 0), Part(30_000, 30_000), Part(20_000, 0)]
    assert split(policy, inputs, [25_000, 65_000, 9_000]) == VECTOR[policy]


def test_the_vector_through_a_ledger(chain, trace):
    coins = chain.fund(("a", 50_000), ("thief", 30_000), ("b", 20_000))
    chain.spend(coins, ("x", 25_000), ("y", 65_000), ("z", 9_000))
    traced = trace(coins[1], policy="poison")
    for policy in CONSERVING:
        found = traced.outputs[policy][1:].to_list(), traced.policies[policy].fees
        assert found == VECTOR[policy]
    assert traced.ends["value"].sum() == traced.touched["unspent"] == 99_000
    assert traced.outputs["upper"][1:].to_list() == [25_000, 30_000, 9_000]
    assert traced.example.outputs[1] == Part(65_000, 19_500)
    assert traced.example.inputs == (Part(50_000, 0), Part(30_000, 30_000), Part(20_000, 0))


@st.composite
def transactions(draw):
    most = draw(st.sampled_from([5, 10**6, ALL_MONEY // 4]))
    values = draw(st.lists(st.integers(0, most), min_size=1, max_size=4))
    inputs = [Part(value, draw(st.integers(0, value))) for value in values]
    cuts = sorted(draw(st.lists(st.integers(0, sum(values)), min_size=1, max_size=5)))
    return inputs, [b - a for a, b in zip([0, *cuts], cuts, strict=False)]


@pytest.mark.parametrize("policy", CONSERVING)
@given(transactions())
def test_a_policy_conserves_keeps_within_the_bounds_and_equals_its_twin(policy, transaction):
    outputs, fee = split(policy, *transaction)
    parts = [*outputs, fee]
    assert parts == twin.split(policy, *transaction)
    assert sum(parts) == sum(stolen for _, stolen in transaction[0])
    bounds = twin.split("lower", *transaction), parts, twin.split("upper", *transaction)
    assert all(lower <= part <= upper for lower, part, upper in zip(*bounds, strict=True))


def test_amounts_that_no_transaction_has_are_refused():
    with pytest.raises(InputError):
        split("fifo", [Part(10, 5)], [11])


def random_chain(rng, scale):
    chain = Chain()
    coins = chain.fund(*[(chain.fresh(), rng.randrange(scale // 9, scale // 8)) for _ in range(8)])
    seed = coins[0]
    for step in range(40):
        spent = [coins.pop(rng.randrange(len(coins))) for _ in range(min(len(coins), 3))]
        total = sum(map(chain.value, spent))
        cuts = sorted(rng.randrange(total - total // 50 + 1) for _ in range(rng.randrange(2, 4)))
        ends = [*cuts, total - total // 50]
        payments = [(chain.fresh(), b - a) for a, b in zip([0, *ends], ends, strict=False)]
        coins += chain.spend(spent, *payments, same_block=step % 3 > 0)
    return chain, seed


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("scale", [10**3, 10**9, ALL_MONEY])
def test_a_whole_trace_equals_its_twin(tmp_path, monkeypatch, scale, compiled):
    monkeypatch.setattr(run, "interpreted_rows", lambda: 0 if compiled else 10_000)
    chain, seed = random_chain(random.Random(scale), scale)
    settings = TraceSettings(dust=0, dilution=0)
    for name, ledger in ("a", chain.index(tmp_path / "index")), ("b", chain.memory()):
        trace = trace_theft([str(seed)], ledger, tmp_path / name, settings=settings)
        check_books(trace, tmp_path / name)
        assert trace.spends.height > 10
        for policy in (*CONSERVING, "lower", "upper"):
            parts, fees = twin.follow(policy, chain.transactions, seed)
            held = trace.outputs.filter(trace.outputs[policy] > 0)
            assert dict(zip(outpoints(held), held[policy], strict=True)) == parts
            assert policy not in CONSERVING or trace.policies[policy].fees == fees
