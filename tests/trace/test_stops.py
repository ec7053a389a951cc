import polars as pl
import pytest

from hacktrace import Paths, load_subnetwork
from tests.trace.chains import BTC, FEE, REST, START, address, outpoints


def peel(chain, coin, hops):
    spine = [coin]
    for _ in range(hops):
        spine.append(chain.spend([spine[-1]], (chain.fresh(), 10**6), (chain.fresh(), REST))[1])
    return spine


def test_a_long_peel_chain_is_followed_to_its_end_and_marked(chain, trace):
    spine = peel(chain, chain.fund(("thief", 10 * BTC))[0], 700)
    traced = trace(spine[0])
    path = Paths(traced).to(*spine[-1])
    assert outpoints(path) == spine
    assert path["hops"].to_list() == list(range(701))
    assert set(traced.spends["peel_chain"]) == {1}
    # Each peel is round, so the rest is the change unless it happens to be round as well.
    odd = [output for output in spine[1:] if chain.value(output) % 10_000]
    assert outpoints(traced.outputs.drop_nulls("change")) == odd


@pytest.mark.parametrize("budget", [{"max_hops": 4}, {"max_transactions": 4}])
def test_what_a_budget_cuts_is_counted(chain, trace, budget):
    spine = peel(chain, chain.fund(("thief", 10 * BTC))[0], 9)
    traced = trace(spine[0], **budget)
    assert traced.transactions == 4
    assert traced.not_followed == {"budget": chain.value(spine[4])}
    assert traced.cut_short
    assert not trace(spine[0], **dict.fromkeys(budget, 9)).cut_short


def test_the_default_floors_cut_only_what_is_negligible(chain, trace):
    (loot,) = chain.fund(("thief", 10 * BTC))
    *small, _ = chain.spend([loot], ("a", 500), ("b", 50_000), ("c", 200_000), ("rest", REST))
    for coin in small:
        chain.spend([coin, *chain.strangers(1, 50 * BTC)], (chain.fresh(), REST))
    assert trace(loot).not_followed == {"dust": 500, "diluted": 50_000}
    assert trace(loot, dilution=0.01).not_followed["diluted"] == 250_000
    assert trace(loot, dust=0, dilution=0).not_followed == {}
    assert trace(loot, policy="poison").transactions == 4
    assert not trace(loot).cut_short


def test_dust_that_is_gathered_again_is_followed(chain, trace):
    (loot,) = chain.fund(("thief", 10 * BTC))
    *dust, _ = chain.spend([loot], *[(n, 400) for n in range(9)], ("rest", REST))
    chain.spend(dust, ("thief 2", REST))
    assert trace(loot).transactions == 2


def test_a_coinjoin_ends_the_trace_as_mixed(chain, trace):
    (loot,) = chain.fund(("thief", 5_010_000))
    mix = chain.whirlpool(loot)[0].txid
    traced = trace(loot)
    assert traced.ends["fate", "reason", "spent_by"].rows() == [("mixed", "whirlpool", mix)]
    transfers = load_subnetwork(trace.case).named_transfers()
    assert transfers["sender", "receiver", "txid"].rows() == [
        (address("thief"), f"CoinJoin {mix}", mix)
    ]


def test_an_unknown_input_makes_haircut_an_estimate_and_stops_fifo(chain, trace):
    (loot,) = chain.fund(("thief", BTC))
    chain.spend([chain.unknown_input(), loot], ("a", 3 * BTC), ("b", BTC))
    estimated = trace(loot)
    assert estimated.unspent["stolen", "lower", "estimated"].rows() == [
        (75_000_000, 0, True),
        (25_000_000, 0, True),
    ]
    assert estimated.policies["fifo"].not_followed == BTC
    assert trace(loot, policy="fifo").not_followed == {"unknown inputs": BTC}


def test_clusters_become_nodes_whose_edges_keep_their_txids(chain, trace):
    (loot,) = chain.fund(("thief", 10 * BTC))
    a, b = chain.spend([loot], ("a", 4 * BTC), ("b", REST))
    paid, _ = chain.spend([a, b], ("shop", BTC), ("a", REST), time=START - 86_400)
    traced = trace(loot)
    transfers = load_subnetwork(trace.case).named_transfers()
    assert transfers["sender", "receiver", "amount", "txid"].rows() == [
        (address("thief"), address("a"), 10 * BTC - FEE, a.txid),
        (address("thief"), None, FEE, a.txid),
        (address("a"), address("shop"), BTC, paid.txid),
        (address("a"), None, FEE, paid.txid),
    ]
    assert transfers["time"].is_sorted()
    assert outpoints(traced.outputs.drop_nulls("change")) == [b, (paid.txid, 1)]


def test_growth_can_stop_at_nodes_by_rho(chain, trace):
    (loot,) = chain.fund(("thief", 10 * BTC))
    small, _, onward = chain.spend([loot], ("keeps", BTC), ("keeps", 4 * BTC), ("sends", REST))
    chain.move(small)
    chain.move(onward)
    assert trace(loot, stop_rho=0.19).not_followed == {}
    assert trace(loot, stop_rho=0.2).not_followed == {"rho": BTC}
    nodes = load_subnetwork(trace.case).nodes
    assert nodes.filter(pl.col("node") == address("keeps"))["role"].item() == "wallet"


def test_a_theft_that_has_not_moved_and_burnt_coins(chain, trace):
    (still,), (burnt,) = chain.fund(("thief", BTC)), chain.fund(("thief 2", BTC))
    chain.spend([burnt], (b"\x6a\x01\x00", REST), (b"\x6a\x01\x01", 0))
    assert trace(still).balance.unspent == BTC
    assert "burnt" in trace(burnt).unspent["detail"].item()
