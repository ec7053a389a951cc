"""Block and undo files written by Bitcoin Core's own validation library."""

import gc

import pytest
from bitcoin.core import CBlock, COutPoint, CScript, CTransaction, CTxIn, CTxOut, Hash160
from bitcoin.core.script import SIGHASH_ALL, SignatureHash
from embit.ec import PrivateKey

from hacktrace import build_index
from hacktrace.bitcoin.headers import meets_target
from hacktrace.bitcoin.scripts import p2pkh_script, p2sh_script
from tests.index.chains import assert_matches, block_of, plain_transactions, stored_state

pbk = pytest.importorskip("pbk")

ANYONE = CScript([1])
_KEYS = [PrivateKey(bytes([n]) * 32, compressed=n < 5) for n in range(1, 9)]


def _scripts():
    """Each way in which an undo file packs a script, with what unlocks it."""
    yield ANYONE, lambda sign: []
    yield CScript([bytes(200), 0x75, 1]), lambda sign: []
    yield CScript(p2sh_script(Hash160(ANYONE))), lambda sign: [bytes(ANYONE)]
    for key in _KEYS:
        yield CScript([key.sec(), 0xAC]), lambda sign, key=key: [sign(key)]
        yield (
            CScript(p2pkh_script(Hash160(key.sec()))),
            lambda sign, key=key: [sign(key), key.sec()],
        )


def spending(funding, vouts, payout):
    points = [COutPoint(funding.GetTxid(), vout) for vout in vouts]
    draft, inputs = CTransaction([CTxIn(point) for point in points], payout), []
    for at, (point, (script, unlock)) in enumerate(
        zip(points, [[*_scripts()][v] for v in vouts], strict=True)
    ):
        digest = SignatureHash(script, draft, at, SIGHASH_ALL)
        inputs.append(
            CTxIn(point, CScript(unlock(lambda key, d=digest: key.sign(d).serialize() + b"\1")))
        )
    return CTransaction(inputs, payout)


def mined(parent, height, transactions=(), tag=b""):
    raw = block_of(
        parent.GetHash(), height, transactions, tag=tag, payout=[CTxOut(50 * 10**8, ANYONE)]
    ).serialize()
    tries = (CBlock.deserialize(raw[:76] + bytes([n, 0, 0, 0]) + raw[80:]) for n in range(256))
    return next(block for block in tries if meets_target(block.GetHash(), block.nBits))


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    manager = pbk.load_chainman(folder, pbk.ChainType.REGTEST)
    genesis = manager.blocks[manager.get_active_chain().block_tree_entries[0]]
    blocks = [CBlock.deserialize(bytes(genesis))]
    for height in range(1, 102):
        blocks.append(mined(blocks[-1], height))
    values = [
        0,
        1,
        10**9,
        2 * 10**9,
        123_456_789,
        *(546 * 10**n for n in range(5)),
        *range(991, 1000),
    ]
    outputs = [CTxOut(value, script) for value, (script, _) in zip(values, _scripts(), strict=True)]
    funding = CTransaction([CTxIn(COutPoint(blocks[1].vtx[0].GetTxid(), 0))], outputs)
    blocks.append(mined(blocks[-1], 102, [funding]))
    payout = [CTxOut(0, outputs[3].scriptPubKey), CTxOut(0, outputs[3].scriptPubKey)]
    stale = mined(blocks[-1], 103, [spending(funding, [4], payout)], b"stale")
    for vouts in (range(3), range(3, 6), range(6, 19)):
        blocks.append(mined(blocks[-1], len(blocks), [spending(funding, vouts, payout)]))
    for block in [*blocks[1:103], stale, *blocks[103:]]:
        manager.process_block(pbk.Block(block.serialize()))
    assert manager.get_active_chain().height == 105
    del manager, genesis
    gc.collect()
    return folder, blocks


def test_the_whole_chain(node, tmp_path):
    folder, blocks = node
    assert (folder / "blocks/xor.dat").read_bytes() != bytes(8)
    assert build_index(folder, tmp_path).notices == []
    assert_matches(tmp_path, plain_transactions(blocks))


def test_undo_files_supply_what_a_window_spends(node, tmp_path):
    folder, blocks = node
    summary = build_index(folder, tmp_path / "whole", from_height=103).summary
    assert (summary.outside_inputs, summary.unknown_inputs) == (19, 0)
    assert_matches(tmp_path / "whole", plain_transactions(blocks[103:], 103, blocks[:103]))
    build_index(folder, tmp_path / "pieces", from_height=103, memory=1)
    assert stored_state(tmp_path / "pieces") == stored_state(tmp_path / "whole")
