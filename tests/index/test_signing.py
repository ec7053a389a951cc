"""What the signed parts of real transactions show, from every kind of source."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from bitcoin.core import CBlock, b2lx

from hacktrace import Fingerprint, build_index, explain_file, open_index
from tests.index.chains import stored_state

ONE_KEY = "2fe1dc8f3a5ee14ee45e9d12b891599b857eda46e627fe4213de3f59d771e347"


@pytest.fixture(scope="module")
def window(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    build_index(data / "blocks/831328-831335", folder)
    return open_index(folder)


@pytest.fixture(scope="module")
def held(window):
    return {tx.txid: tx for tx in window.transactions(np.arange(window.summary.transactions))}


@pytest.fixture(scope="module")
def blocks(data):
    paths = sorted((data / "blocks/831328-831335").iterdir())
    return [CBlock.deserialize(path.read_bytes()) for path in paths]


def listed(data, name):
    return set((data / "truth-831328" / name).read_text().split())


def witness(tx, at):
    return (
        [item.hex() for item in tx.wit.vtxinwit[at].scriptWitness.stack] if tx.wit.vtxinwit else []
    )


def test_trades_and_force_closes_are_those_listed(data, held):
    assert {txid for txid, tx in held.items() if tx.is_trade} == listed(data, "trades.txt")
    closes = {txid for txid, tx in held.items() if tx.fingerprint.force_close}
    assert closes == listed(data, "force-closes.txt")


def test_no_trade_merges_its_two_sides(data, window, held):
    both_known = 0
    for txid in listed(data, "trades.txt"):
        known = [spent for spent in held[txid].inputs if spent.script]
        sellers, buyers = (
            {s.script for s in known if s.signs_alone is side} for side in (True, False)
        )
        anchors = [
            set(window.clusters.anchors(window.find_owners(list(side))).tolist())
            for side in (sellers - buyers, buyers - sellers)
        ]
        both_known += all(anchors)
        assert not anchors[0] & anchors[1], txid
    assert both_known > 29


def test_inputs_from_before_the_window_reveal_their_addresses(window, run):
    summary = window.summary
    assert (summary.unknown_inputs, summary.ownerless_inputs) == (30_404, 30_404 - 23_537)
    (shown,) = run("tx", ONE_KEY, "--index", window.folder, "--json").json
    assert (shown["coinjoin"], len({spent["address"] for spent in shown["inputs"]})) == (None, 1)
    assert {spent["value"] for spent in shown["inputs"]} == {None}


def test_what_an_input_reveals_is_what_a_node_says_it_spent(data, tmp_path):
    revealed = 0
    for path in (data / "rpc").glob("*.json"):
        block = json.loads(path.read_text())
        height = block["height"]
        build_index(data / f"blocks/single/{height}.bin", tmp_path / str(height))
        index = open_index(tmp_path / str(height))
        for tx in block["tx"][1:]:
            for vin, spent in zip(tx["vin"], index.transaction(tx["txid"]).inputs, strict=True):
                assert spent.script in (None, bytes.fromhex(vin["prevout"]["scriptPubKey"]["hex"]))
                revealed += spent.script is not None and spent.value is None
    assert revealed > 2000


def test_fingerprints_equal_their_plain_twin(blocks, held):
    def order(keys):
        return "single" if len(keys) < 2 else "bip69" if keys == sorted(keys) else "other"

    styles = {0xFFFFFFFF: "final", 0xFFFFFFFE: "lock_time", 0xFFFFFFFD: "replaceable"}
    for tx in (tx for block in blocks for tx in block.vtx[1:]):
        found = held[b2lx(tx.GetTxid())].fingerprint
        sequences = {styles.get(txin.nSequence, "other") for txin in tx.vin}
        assert found == Fingerprint(
            tx.nVersion if tx.nVersion in (1, 2, 3) else None,
            "time" if tx.nLockTime >= 500_000_000 else "height" if tx.nLockTime else "zero",
            sequences.pop() if len(sequences) == 1 else "mixed",
            order([(b2lx(txin.prevout.hash), txin.prevout.n) for txin in tx.vin]),
            order([(out.nValue, bytes(out.scriptPubKey)) for out in tx.vout]),
            found.input_types,
            found.force_close,
        )


def test_a_server_gives_the_same_facts(blocks, held, tmp_path):
    documents = [
        {
            "txid": b2lx(tx.GetTxid()),
            "version": tx.nVersion,
            "locktime": tx.nLockTime,
            "vin": [
                {
                    "txid": b2lx(txin.prevout.hash),
                    "vout": txin.prevout.n,
                    "scriptsig": txin.scriptSig.hex(),
                    "witness": witness(tx, at),
                    "sequence": txin.nSequence,
                }
                for at, txin in enumerate(tx.vin)
            ],
            "vout": [{"value": o.nValue, "scriptpubkey": o.scriptPubKey.hex()} for o in tx.vout],
        }
        for tx in blocks[0].vtx[1:]
    ]
    (tmp_path / "block.json").write_text(json.dumps(documents))
    explained = explain_file(tmp_path / "block.json")
    assert any(each.trade for each in explained)
    for each in explained:
        tx = held[each.txid]
        assert (each.trade, each.fingerprint) == (tx.is_trade, tx.fingerprint)
        for ours, theirs in zip(tx.inputs, each.inputs, strict=True):
            assert ours.signs_alone == theirs.signs_alone
            assert ours.value is not None or (ours.script is None) == (theirs.address is None)


def test_recorded_answers_have_fingerprints_unless_they_are_stripped(data):
    (taproot,) = explain_file(data / "esplora/taproot-script-path.json")
    assert taproot.fingerprint.input_types == ("p2tr",)
    stripped = next((data / "coinjoins").rglob("*.json*"))
    assert {each.fingerprint for each in explain_file(stripped)} == {None}


def aws_table(block, height, *, witnesses):
    """Like the earliest AWS files, it has no `address`."""
    rows = [
        {
            "hash": b2lx(tx.GetTxid()),
            "version": tx.nVersion,
            "lock_time": tx.nLockTime,
            "block_hash": b2lx(block.GetHash()),
            "block_number": height,
            "block_timestamp": block.nTime,
            "index": position,
            "is_coinbase": not position,
            "inputs": [
                {
                    "spent_transaction_hash": b2lx(txin.prevout.hash),
                    "spent_output_index": txin.prevout.n,
                    "script_hex": txin.scriptSig.hex(),
                    "sequence": txin.nSequence,
                    **({"txinwitness": witness(tx, at) or None} if witnesses else {}),
                }
                for at, txin in enumerate(tx.vin if position else ())
            ],
            "outputs": [
                {"value": out.nValue / 1e8, "script_hex": out.scriptPubKey.hex()} for out in tx.vout
            ],
        }
        for position, tx in enumerate(block.vtx)
    ]
    return pa.Table.from_pylist(rows)


@pytest.mark.parametrize("witnesses", [True, False])
def test_a_dump_gives_the_same_index_or_says_what_it_lacks(data, blocks, tmp_path, witnesses):
    pq.write_table(aws_table(blocks[0], 831_328, witnesses=witnesses), tmp_path / "aws.parquet")
    built = build_index(tmp_path / "aws.parquet", tmp_path / "dump")
    build_index(data / "blocks/831328-831335", tmp_path / "raw", to_height=831_328)
    ours, theirs = stored_state(tmp_path / "raw"), stored_state(tmp_path / "dump")
    assert ours["value"] == theirs["value"]
    assert (ours == theirs) is witnesses
    assert ("index_lacks_signatures" in [each.code for each in built.notices]) is not witnesses
    segwit = sum(tx.has_witness() for tx in blocks[0].vtx[1:])
    assert built.summary.unsigned_transactions == (0 if witnesses else segwit)
