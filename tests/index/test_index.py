"""What the index answers, and that the way in which it was built makes no difference."""

from itertools import pairwise

import numpy as np
import pytest
from bitcoin.core import CBlock, COutPoint, CScript, CTransaction, CTxIn, CTxOut, b2lx

from hacktrace import InputError, StoreError, build_index, cluster_of, open_index
from hacktrace.bitcoin.scripts import owner_script
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.building import pipeline, runs
from tests.index.chains import (
    Chain,
    assert_matches,
    block_of,
    plain_transactions,
    stored_state,
    write_files,
)


def test_the_index_equals_its_plain_twin(chain, chain_index):
    assert open_index(chain_index).summary.coinjoins > 0
    assert_matches(chain_index, plain_transactions(chain.blocks))


@pytest.mark.parametrize("memory", [1, 50_000])
def test_a_tiny_memory_gives_the_same_index(chain_files, chain_state, tmp_path, memory):
    build_index(chain_files, tmp_path, memory=memory)
    assert stored_state(tmp_path) == chain_state


def test_short_rounds_and_runs_give_the_same_index(chain_files, chain_state, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(runs, "RUN_ROWS", 37)
    build_index(chain_files, tmp_path, memory=50_000)
    assert stored_state(tmp_path) == chain_state


def test_appending_in_pieces_gives_the_same_index(chain_files, chain_state, tmp_path):
    heights = [0, 1, 5, 6, 7, 8, 22, 22, 10, 39]
    added = [build_index(chain_files, tmp_path, to_height=last).added for last in heights]
    assert added == [1, 1, 4, 1, 1, 1, 14, 0, 0, 17]
    assert stored_state(tmp_path) == chain_state


def test_keys_that_collide_are_told_apart(chain, chain_files, tmp_path, monkeypatch):
    txid_keys, script_keys = tables.txid_keys, tables.script_keys
    monkeypatch.setattr(tables, "txid_keys", lambda txids: txid_keys(txids) % 7)
    monkeypatch.setattr(tables, "script_keys", lambda *a, **k: script_keys(*a, **k) % 7)
    build_index(chain_files, tmp_path, memory=200_000)
    assert_matches(tmp_path, plain_transactions(chain.blocks))


def test_a_window_knows_what_it_lacks(chain, chain_files, tmp_path):
    built = build_index(chain_files, tmp_path, from_height=15, to_height=30, memory=50_000)
    assert built.summary.unknown_inputs == built.summary.outside_inputs > 0
    assert_matches(tmp_path, plain_transactions(chain.blocks[15:31], 15))


@pytest.mark.parametrize("seed", range(4))
def test_reorgs_leave_the_index_of_the_new_chain(tmp_path, seed):
    trunk, start = Chain(seed).grow(14), 5 * (seed % 2)
    old, new = trunk.fork("old").grow(1 + 2 * seed), trunk.fork("new").grow(2 + 2 * seed)
    index, source = tmp_path / "index", write_files(tmp_path / "blocks", old.blocks)
    build_index(source, index, from_height=start, memory=30_000)
    write_files(source, old.blocks, new.blocks[14:])
    assert build_index(source, index).undone == 1 + 2 * seed
    assert_matches(index, plain_transactions(new.blocks[start:], start))

    write_files(source, old.grow(2).blocks, new.blocks[14:])
    build_index(source, index)
    build_index(source, tmp_path / "fresh", from_height=start)
    assert stored_state(index) == stored_state(tmp_path / "fresh")


def test_a_reader_keeps_its_state_during_appends(chain, chain_files, tmp_path):
    build_index(chain_files, tmp_path, to_height=17, memory=30_000)
    reader = open_index(tmp_path)
    build_index(chain_files, tmp_path, memory=30_000)
    assert_matches(reader, plain_transactions(chain.blocks[:18]))


def test_a_reader_refuses_to_answer_after_a_reorg(chain, tmp_path):
    index, old = tmp_path / "index", chain.fork("old").grow(1)
    build_index(write_files(tmp_path / "old", old.blocks), index)
    reader = open_index(index)
    build_index(write_files(tmp_path / "new", chain.fork("new").grow(2).blocks), index)
    txid = b2lx(old.blocks[-1].vtx[0].GetTxid())
    for question in (reader.tip, lambda: reader.transaction(txid)):
        with pytest.raises(StoreError, match="reorg"):
            question()


def spend(*outpoints, value=1):
    return CTransaction([CTxIn(COutPoint(*p)) for p in outpoints], [CTxOut(value, CScript([1]))])


def test_each_copy_of_a_repeated_coinbase_has_its_own_spender(tmp_path):
    first = block_of(bytes(32), 0, [])
    txid = first.vtx[0].GetTxid()
    blocks = [first, block_of(first.GetHash(), 1, [spend((txid, 0))])]
    blocks.append(
        CBlock(1, blocks[-1].GetHash(), first.hashMerkleRoot, 0, first.nBits, 0, first.vtx)
    )
    blocks.append(block_of(blocks[-1].GetHash(), 3, [spend((txid, 0), value=2)]))
    build_index(write_files(tmp_path / "blocks", blocks), tmp_path / "index")
    index = open_index(tmp_path / "index")
    assert index.graph.spender[[0, 3]].tolist() == [2, 5]
    assert index.transaction(b2lx(txid)).block.height == 2


@pytest.mark.parametrize(
    ("transactions", "cause"),
    [
        (lambda coin: [spend((coin, 0)), spend((coin, 0), value=2)], "already spent"),
        (lambda coin: [spend((coin, 0), (coin, 0))], "already spent"),
        (lambda coin: [spend((coin, 1))], "does not exist"),
        (lambda coin: [spend((spend((coin, 0)).GetTxid(), 0)), spend((coin, 0))], "comes after"),
        (lambda coin: [spend((coin, 0), value=-1)], "impossible"),
    ],
)
def test_an_invalid_block_is_refused_and_changes_nothing(tmp_path, transactions, cause):
    first = block_of(bytes(32), 0, [])
    index, coin = tmp_path / "index", first.vtx[0].GetTxid()
    build_index(write_files(tmp_path / "good", [first]), index)
    source = write_files(
        tmp_path / "bad", [first, block_of(first.GetHash(), 1, transactions(coin))]
    )
    with pytest.raises(InputError, match=cause):
        build_index(source, index)
    assert open_index(index).spenders(b2lx(coin)) == (None,)

    blocks = [first, block_of(first.GetHash(), 1, [spend((coin, 0))])]
    build_index(write_files(tmp_path / "good", blocks), index)
    assert_matches(index, plain_transactions(blocks))


def test_a_chain_of_co_spends_really_connects_two_members(chain_index):
    index = open_index(chain_index)
    sizes = index.clusters.sizes(np.arange(index.graph.owner[:].max()))
    members, joining = index.clusters.contents(sizes.argmax())
    lengths = []
    for one, other in pairwise(members.tolist()):
        steps = index.clusters.chain(one, other)
        assert [one, *(step.other for step in steps)] == [*(step.one for step in steps), other]
        for step in steps:
            senders = {
                owner_script(i.script) for i in index.transactions(step.transaction)[0].inputs
            }
            assert set(index.owner_scripts([step.one, step.other])) <= senders
            assert step.transaction in joining
        lengths.append(len(steps))
    assert max(lengths) > 2
    assert index.clusters.chain(members[0], sizes.argmin()) is None


def test_the_cluster_command(chain_index, run):
    index = open_index(chain_index)
    sizes = index.clusters.sizes(np.arange(index.graph.owner[:].max()))
    member, stranger = index.owner_names([sizes.argmax(), sizes.argmin()])
    cluster = cluster_of(index, member)
    last = cluster.addresses[-1]
    shown = run("cluster", last, "--index", chain_index, "--to", member, "--json").json
    assert (shown["anchor"], shown["addresses"]) == (cluster.anchor, cluster.addresses)
    assert len(shown["addresses"]) == sizes.max()
    assert (shown["chain"][0]["one"], shown["chain"][-1]["other"]) == (last, member)
    assert f"and {sizes.max() - 20} more" in run("cluster", last, "--index", chain_index).out
    assert (
        shown["chain"][0]["txid"]
        in run("cluster", last, "--index", chain_index, "--to", member).out
    )
    assert (
        "different clusters" in run("cluster", last, "--index", chain_index, "--to", stranger).out
    )
    absent = run("cluster", "mipcBbFg9gMiCh81Kj8tqqdgoZub1ZJRfn", "--index", chain_index)
    assert absent.status == 1
    assert "does not occur in an index of regtest blocks 0 to 39" in absent.err
