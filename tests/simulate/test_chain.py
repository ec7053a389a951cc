"""The simulated chain, as another library reads it."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import pytest
from bitcoin.core import CBlock, CheckTransaction, b2lx
from bitcoin.core.serialize import uint256_from_compact, uint256_from_str

from hacktrace import (
    BlockRef,
    Input,
    InputError,
    Outpoint,
    Output,
    Transaction,
    load_labels,
    simulate_chain,
)
from hacktrace.bitcoin.addresses import owner_name, script_of
from hacktrace.bitcoin.coinjoin import CoinJoin, coinjoin_kinds
from hacktrace.bitcoin.networks import MAINNET
from hacktrace.simulate.chain import demo_chain, mining, read_truth
from hacktrace.simulate.styles import STYLES

DAY = 86_400


@dataclass
class Read:
    blocks: list
    transactions: list


def blocks_in(chain):
    for path in sorted(chain.blocks_folder.iterdir()):
        content, at = path.read_bytes(), 0
        while at < len(content):
            assert content[at : at + 4] == chain.network.magic
            end = at + 8 + int.from_bytes(content[at + 4 : at + 8], "little")
            yield CBlock.deserialize(content[at + 8 : end])
            at = end


def replay(chain):
    """Fails if an input spends what is not there, or is spent already."""
    unspent, read = {}, Read(list(blocks_in(chain)), [])
    for height, block in enumerate(read.blocks):
        where = BlockRef(height, b2lx(block.GetHash()), block.nTime)
        for raw in block.vtx:
            points = [Outpoint(b2lx(each.prevout.hash), each.prevout.n) for each in raw.vin]
            spent = [] if raw.is_coinbase() else [(p, unspent.pop(p)) for p in points]
            inputs = tuple(Input(point, output.value, output.script) for point, output in spent)
            outputs = tuple(Output(each.nValue, bytes(each.scriptPubKey)) for each in raw.vout)
            made = Transaction(b2lx(raw.GetTxid()), inputs, outputs, where)
            unspent.update({Outpoint(made.txid, at): each for at, each in enumerate(outputs)})
            read.transactions.append(made)
    return read


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    out = tmp_path_factory.mktemp("simulated") / "chain"
    return simulate_chain(
        out, transactions=9_000, thefts=list(STYLES), exits=30, services=6, seed=1
    )


@pytest.fixture(scope="module")
def read(chain):
    return replay(chain)


def test_blocks_are_linked_mined_and_have_their_merkle_roots(chain, read):
    assert b2lx(read.blocks[0].GetHash()) == chain.network.genesis_hash
    assert b2lx(read.blocks[-1].GetHash()) == chain.tip_hash
    for parent, block in pairwise(read.blocks):
        assert block.hashPrevBlock == parent.GetHash()
        assert block.nTime > parent.nTime
        assert block.calc_merkle_root() == block.hashMerkleRoot
        assert uint256_from_str(block.GetHash()) <= uint256_from_compact(block.nBits)
        for transaction in block.vtx:
            CheckTransaction(transaction)


def test_the_counts_are_true_and_no_money_is_made(chain, read):
    spends = [each for each in read.transactions if each.inputs]
    assert (chain.blocks, chain.transactions) == (len(read.blocks), len(read.transactions))
    assert chain.inputs == sum(len(each.inputs) for each in spends)
    assert chain.outputs == sum(len(each.outputs) for each in read.transactions)
    assert chain.transactions == pytest.approx(9_000, rel=0.02)
    for each in spends:
        assert sum(o.value for o in each.outputs) <= sum(i.value for i in each.inputs)


def test_the_truth_is_what_following_the_seeds_finds(chain, read):
    for theft in chain.thefts:
        values = {f"{t.txid}:{n}": o for t in read.transactions for n, o in enumerate(t.outputs)}
        held = {seed: Fraction(values[seed].value) for seed in theft.seeds}
        assert sum(held.values()) == theft.stolen
        deposits = {f"{each.txid}:{each.vout}": each for each in theft.deposits}
        mixed = 0
        for each in read.transactions:
            points = [
                p for i in each.inputs if (p := str(i.outpoint)) in held and p not in deposits
            ]
            if not (stolen := sum(held.pop(point) for point in points)):
                continue
            if each.txid in chain.coinjoins:
                mixed += stolen
                continue
            share = stolen / sum(spent.value for spent in each.inputs)
            held |= {f"{each.txid}:{n}": share * o.value for n, o in enumerate(each.outputs)}
        for point, deposit in deposits.items():
            assert deposit.stolen == pytest.approx(float(held.pop(point)), abs=10)
            assert deposit.value == values[point].value
            assert deposit.address == owner_name(values[point].script, chain.network)
        assert (theft.mixed, theft.unspent) == pytest.approx((mixed, sum(held.values())), abs=100)
        assert 0 < theft.fees < theft.stolen // 1_000


def test_every_deposit_is_collected_by_its_service(chain, read):
    spender = {str(spent.outpoint): each for each in read.transactions for spent in each.inputs}
    services = {service.name: service for service in chain.services}
    habits = Counter()
    for deposit in (deposit for theft in chain.thefts for deposit in theft.deposits):
        service, sweep = services[deposit.service], spender[f"{deposit.txid}:{deposit.vout}"]
        habits[service.habit] += 1
        if service.habit != "direct":
            assert [output.script for output in sweep.outputs] == [script_of(service.hot_wallet)]
        assert (len(sweep.inputs) == 1) == (service.habit == "single")
    assert habits.keys() == {"batch", "single", "direct"}


def test_the_thieves_use_their_tricks_and_keep_their_timing(chain, read):
    times = {each.txid: each.block.time for each in read.transactions}
    days = {
        theft.group: [(times[d.txid] - times[theft.seeds[0][:64]]) / DAY for d in theft.deposits]
        for theft in chain.thefts
    }
    assert max(days["immediate_rush"]) < 20 < 180 <= min(days["wait_then_burst"])
    assert max(days["pause_then_dump"]) - min(days["pause_then_dump"]) < 1.1
    assert any(d.stolen < 0.9 * d.value for theft in chain.thefts for d in theft.deposits)
    assert any(theft.mixed for theft in chain.thefts)
    assert any(len(theft.seeds) > 20 for theft in chain.thefts)


def test_the_planted_coinjoins_and_no_others_are_recognised(chain, read):
    kinds = zip(read.transactions, coinjoin_kinds(read.transactions), strict=True)
    assert {each.txid: kind for each, kind in kinds if kind} == chain.coinjoins
    assert set(chain.coinjoins.values()) == set(CoinJoin)


def test_the_files_beside_the_blocks(chain):
    assert read_truth(chain.folder) == chain
    labels = load_labels([chain.labels_file], stored=False)
    verdicts = labels.verdicts(service.hot_wallet for service in chain.services)
    named = {service.hot_wallet: service.name for service in chain.services if service.labelled}
    assert {address: each.name for address, each in verdicts.items() if each.stops} == named
    assert (len(named), labels.notices) == (3, ())
    for theft in chain.thefts:
        assert tuple(chain.seeds_file(theft).read_text().split()) == theft.seeds


def test_a_large_chain_has_mainnets_mix_and_fills_several_files(tmp_path, monkeypatch):
    monkeypatch.setattr(mining, "MAX_FILE_BYTES", 2**25)
    chain = simulate_chain(tmp_path / "chain", transactions=200_000)
    sizes = [path.stat().st_size for path in chain.blocks_folder.iterdir()]
    assert len(sizes) == 3
    assert max(sizes) <= 2**25
    assert sum(sizes) / chain.transactions == pytest.approx(500, rel=0.1)
    assert chain.inputs / chain.transactions == pytest.approx(2.3, rel=0.12)
    assert chain.outputs / chain.transactions == pytest.approx(2.8, rel=0.1)


@pytest.mark.parametrize("seed", range(6))
def test_extreme_settings_still_give_a_consistent_chain(tmp_path, seed):
    chain = simulate_chain(
        tmp_path / "chain",
        transactions=500,
        thefts=list(STYLES)[seed::6],
        exits=(1, 2, 7)[seed % 3],
        services=(1, 40)[seed % 2],
        network=MAINNET,
        seed=seed,
    )
    read = replay(chain)
    assert b2lx(read.blocks[0].GetHash()) == MAINNET.genesis_hash
    for each in read.transactions:
        paid = [output.value for output in each.outputs]
        assert not each.inputs or sum(paid) <= sum(spent.value for spent in each.inputs)


def test_a_seed_decides_every_byte(tmp_path):
    first, again, other = (
        demo_chain(tmp_path / n, seed=s) for n, s in zip("abc", (0, 0, 1), strict=True)
    )
    assert first.document() == again.document()
    assert first.tip_hash != other.tip_hash
    assert Counter(theft.group for theft in first.thefts) == {
        "steady_leak": 3,
        "wait_then_burst": 3,
    }


def test_only_a_simulated_chain_is_ever_replaced(run, tmp_path):
    real = tmp_path / "bitcoin/blocks/blk00000.dat"
    real.parent.mkdir(parents=True)
    real.write_text("a node's own")
    small = "simulate", "chain", "--transactions", 500, "--exits", 3
    assert "not a simulated chain" in run(*small, "--out", tmp_path / "bitcoin", "--overwrite").err
    assert real.read_text() == "a node's own"
    out = tmp_path / "chain"
    assert len(run(*small, "--out", out, "--json").json["thefts"]) == 6
    assert "--overwrite" in run(*small, "--out", out).err
    assert run(*small, "--out", out, "--thefts", 1, "--overwrite").status == 0
    assert [path.name for path in (out / "seeds").iterdir()] == ["steady_leak-1.txt"]


def test_an_interrupted_simulation_leaves_nothing(tmp_path):
    def interrupt(stage, done, total):
        if done > 1_000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate_chain(tmp_path / "chain", progress=interrupt)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "wrong", [{"transactions": 10**12}, {"labelled": 50}, {"exits": 0}, {"thefts": ["bold"]}]
)
def test_settings_past_the_limits_are_refused(tmp_path, wrong):
    with pytest.raises(InputError):
        simulate_chain(tmp_path / "chain", **wrong)


def test_simulated_thefts_make_a_library(run, tmp_path):
    out = tmp_path / "library"
    arguments = "simulate", "thefts", "--out", out, "--count", 2, "--transfers", 40
    groups = run(*arguments, "--style", "fading", "--style", "peel_chain", "--json").json
    assert {style: len(paths) for style, paths in groups.items()} == {"fading": 2, "peel_chain": 2}
    assert run("profile", groups["fading"][0], "--json").json["transfers"] > 10
    assert "--overwrite" in run(*arguments).err
    assert run("simulate", "styles", "--json").json.keys() == STYLES.keys()
