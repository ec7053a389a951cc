"""What `hard_cases` plants, checked against the blocks as another library reads them."""

import json
from collections import Counter, defaultdict
from fractions import Fraction
from types import SimpleNamespace

import polars as pl
import pytest

from benchmarks.accuracy_trace import score_swaps
from hacktrace import simulate_chain
from hacktrace.bitcoin.addresses import script_of
from hacktrace.bitcoin.swaps import VaultMemo, swap_in, vault_memo_in
from hacktrace.simulate.chain import read_truth
from hacktrace.simulate.styles import STYLES
from tests.simulate.test_chain import replay


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    out, styles = tmp_path_factory.mktemp("hard") / "chain", list(STYLES)[:10]
    return simulate_chain(out, transactions=4_000, thefts=styles, exits=20, hard_cases=True, seed=1)


@pytest.fixture(scope="module")
def read(chain):
    transactions = replay(chain).transactions
    return SimpleNamespace(
        transactions={each.txid: each for each in transactions},
        outputs={f"{t.txid}:{n}": o for t in transactions for n, o in enumerate(t.outputs)},
        spender={str(spent.outpoint): each for each in transactions for spent in each.inputs},
        vaults={script_of(address) for address in chain.vaults},
    )


def thefts_of(chain, kind):
    thefts = [theft for theft in chain.thefts if theft.hard_case == kind]
    assert len(thefts) == 2
    return thefts


def test_no_money_is_made_and_the_truth_is_read_back(chain, read):
    for each in read.transactions.values():
        assert min(output.value for output in each.outputs) >= 0
        if each.inputs:
            assert sum(o.value for o in each.outputs) <= sum(i.value for i in each.inputs)
    assert read_truth(chain.folder) == chain


def test_the_truth_is_what_following_the_seeds_finds(chain, read):
    for theft in chain.thefts:
        held = {seed: Fraction(read.outputs[seed].value) for seed in theft.seeds}
        ends = {f"{each.txid}:{each.vout}": each for each in (*theft.deposits, *theft.swaps)}
        refunds = {swap.refund[:64]: swap for swap in theft.swaps if swap.refund}
        for each in read.transactions.values():
            if swap := refunds.get(each.txid):
                share = held[f"{swap.txid}:{swap.vout}"] / swap.value
                held[swap.refund] = share * read.outputs[swap.refund].value
            points = [p for i in each.inputs if (p := str(i.outpoint)) in held and p not in ends]
            stolen = sum(held.pop(point) for point in points)
            if stolen and each.txid not in chain.coinjoins:
                share = stolen / sum(spent.value for spent in each.inputs)
                held |= {f"{each.txid}:{n}": share * o.value for n, o in enumerate(each.outputs)}
        for point, end in ends.items():
            assert end.stolen == pytest.approx(float(held.pop(point)), abs=10)
        assert theft.unspent == pytest.approx(float(sum(held.values())), abs=100)
        assert 0 <= theft.fees < theft.stolen // 1_000


def test_a_direct_deposit_is_its_own_seed(chain, read):
    for theft in thefts_of(chain, "direct_deposit"):
        assert theft.seeds == tuple(f"{each.txid}:{each.vout}" for each in theft.deposits)
        assert sum(each.stolen for each in theft.deposits) == theft.stolen
        assert set(theft.seeds) <= read.spender.keys()


def test_swaps_pay_a_vault_that_serves_strangers_too(chain, read):
    planted = [swap for theft in thefts_of(chain, "swaps") for swap in theft.swaps]
    for swap in planted:
        paying = read.transactions[swap.txid]
        found = swap_in(paying.outputs, {paying.inputs[0].script})
        assert (found.asset, found.destination) == (swap.asset, swap.destination)
        assert (found.vout, paying.outputs[swap.vout].script in read.vaults) == (swap.vout, True)
        if swap.refund:
            refund = read.transactions[swap.refund[:64]]
            assert vault_memo_in(refund.outputs) == VaultMemo("refund", swap.txid)
            assert read.outputs[swap.refund].script == paying.inputs[0].script
    assert {swap.refund is None for swap in planted} == {True, False}
    deeds, takes = defaultdict(set), Counter()
    for each in read.transactions.values():
        if each.inputs and each.inputs[0].script in read.vaults:
            deeds[each.inputs[0].script].add(vault_memo_in(each.outputs).kind)
        elif swap_in(each.outputs):
            takes[each.outputs[0].script in read.vaults] += 1
    assert [kinds >= {"out", "internal"} for kinds in deeds.values()] == [True] * 3
    assert takes == {True: len(planted) + 40, False: sum(len(t.false_memos) for t in chain.thefts)}


def test_a_false_memo_reads_as_a_swap_but_the_coins_move_on(chain, read):
    for theft in thefts_of(chain, "false_memos"):
        deposits = {each.txid for each in theft.deposits}
        assert theft.false_memos and not theft.swaps
        for point in theft.false_memos:
            assert f"{point[:64]}:{swap_in(read.transactions[point[:64]].outputs).vout}" == point
            assert read.spender[point].txid in deposits


def test_the_seeds_are_gathered_with_missed_seeds_or_the_thiefs_own_coins(chain, read):
    def gathered(theft):
        return {str(spent.outpoint) for spent in read.transactions[theft.gathered[:64]].inputs}

    for theft in thefts_of(chain, "missed_seeds"):
        assert gathered(theft) == {*theft.seeds, *theft.missed_seeds}
        assert len(theft.missed_seeds) >= len(theft.seeds)
    for theft in thefts_of(chain, "own_coins"):
        assert gathered(theft) > set(theft.seeds)
        assert len(gathered(theft)) - len(theft.seeds) >= 20


def test_a_swap_is_right_only_where_the_coins_left(chain):
    theft = max(chain.thefts, key=lambda theft: sum(bool(swap.refund) for swap in theft.swaps))
    rows = [(swap.txid, swap.vout, swap.stolen) for swap in theft.swaps]
    ends = pl.DataFrame(rows, ["txid", "vout", "stolen"], orient="row")
    refunded = sum(swap.stolen for swap in theft.swaps if swap.refund)
    gone = ends["stolen"].sum() - refunded
    sums = score_swaps(SimpleNamespace(ends_in={"swapped": ends}.get), theft)
    assert sums == {"cashed out": gone, "right": gone, "false swap": refunded}


def test_the_command_plants_them_only_when_asked_and_repeats_itself(run, tmp_path):
    def truth(name, *options):
        size = "--transactions", 500, "--thefts", 5, "--exits", 3
        assert run("simulate", "chain", "--out", tmp_path / name, *size, *options).status == 0
        return json.loads((tmp_path / name / "truth.json").read_text())

    usual, hard = truth("usual"), truth("hard", "--hard-cases")
    assert "vaults" not in usual and "hard_case" not in usual["thefts"][0]
    assert len({theft["hard_case"] for theft in hard["thefts"]}) == 5
    assert truth("again", "--hard-cases") == hard
