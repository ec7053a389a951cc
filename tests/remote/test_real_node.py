"""The RPC feed and the node ledger against btclib-node, which `.ci/install-oracles` installs."""

import hashlib
import json
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from bitcoin.core import COutPoint, CTransaction, CTxIn, CTxInWitness, CTxOut, CTxWitness, lx
from bitcoin.core.script import CScript, CScriptWitness

from hacktrace import HacktraceError, NodeLedger, SourceError, open_index
from hacktrace.bitcoin.addresses import address_of
from hacktrace.bitcoin.networks import REGTEST
from hacktrace.ledger.feeds.rpc_client import RpcClient
from hacktrace.ledger.protocol import Spend
from tests.esplora_server import parse_blocks
from tests.loopback import LoopbackServer, Reply
from tests.remote.coins import script
from tests.remote.indexes import all_transactions

PROGRAM = Path(__file__).parents[2] / ".ci/tools/node/bin/btclib-node"
OFFLINE = "-listen=0 -connect=0 -dnsseed=0 -fixedseeds=0 -discover=0"
LOOPBACK = "-rpcbind=127.0.0.1 -rpcallowip=127.0.0.1"
ANYONE = b"\x00\x20" + hashlib.sha256(b"\x51").digest()


@pytest.fixture
def node(tmp_path):
    if not PROGRAM.exists():
        reason = "btclib-node is absent; install it with .ci/install-oracles"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"-regtest -server {OFFLINE} {LOOPBACK} -rpcport={port}".split()
    url, cookie = f"http://127.0.0.1:{port}", tmp_path / "regtest/.cookie"
    command = [PROGRAM, *options, f"-datadir={tmp_path}"]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            yield wait_for(process, url, cookie), url, cookie
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # any worker that it left


def call(client, method, *arguments):
    return client.batch(method, [arguments], object)[0]


def wait_for(process, url, cookie):
    for _ in range(1200):
        assert process.poll() is None, "the node ended"
        with suppress(HacktraceError):
            client = RpcClient(url, cookie)
            call(client, "getblockcount")
            return client
        time.sleep(0.1)
    pytest.fail("the node did not answer")


def spend(client, txid, *values):
    witness = CTxWitness([CTxInWitness(CScriptWitness([b"\x51"]))])
    outputs = [CTxOut(value, CScript(ANYONE)) for value in values]
    transaction = CTransaction([CTxIn(COutPoint(lx(txid), 0))], outputs, witness=witness)
    return call(client, "sendrawtransaction", transaction.serialize().hex())


def nodes_transactions(client):
    heights = range(call(client, "getblockcount") + 1)
    hashes = client.batch("getblockhash", [(height,) for height in heights], str)
    raw = client.batch("getblock", [(each, 0) for each in hashes], str)
    return list(parse_blocks(map(bytes.fromhex, raw), 0))


def test_index_trace_and_watch_follow_a_real_node_through_a_reorg(run, node, tmp_path, home):
    client, url, cookie = node
    whole, window, case = tmp_path / "whole", tmp_path / "window", tmp_path / "case"

    def mine(blocks, to=ANYONE):
        return call(client, "generatetoaddress", blocks, address_of(to, REGTEST))

    def index_both():
        with_password = url.replace("://", f"://{cookie.read_text().strip()}@")
        start = [] if window.exists() else ["--from-height", 100]
        assert run("index", url, "--cookie", cookie, "--index", whole).status == 0
        assert run("index", with_password, "--index", window, *start).status == 0
        expected = nodes_transactions(client)
        assert all_transactions(open_index(whole)) == expected
        assert all_transactions(open_index(window)) == expected[100:]

    coinbase = call(client, "getblock", mine(101)[0])["tx"][0]
    theft = spend(client, coinbase, 2_900_000_001, 2_099_998_999)
    mine(1)
    index_both()
    assert run("trace", f"{theft}:0", "--index", window, "--out", case).status == 0

    moved = spend(client, theft, 2_899_999_000)
    (stale,) = mine(1)
    index_both()
    assert [alert["txid"] for alert in run("watch", case, "--once", "--json").json["alerts"]] == [
        moved
    ]

    call(client, "invalidateblock", stale)
    for _ in range(2):
        call(client, "generateblock", address_of(script("rival"), REGTEST), [])
    index_both()
    (alert,) = run("watch", case, "--once", "--json").json["alerts"]
    assert (alert["kind"], alert["txid"]) == ("retracted", moved)


def test_a_real_node_without_the_indexes_is_no_ledger(run, node, tmp_path, home):
    _, url, cookie = node
    outcome = run("trace", "ab" * 32, "--node", url, "--cookie", cookie, "--out", tmp_path / "c")
    assert outcome.status == 1
    assert "txospenderindex=1" in outcome.err


def test_the_ledgers_calls_are_understood_by_a_real_node(node):
    """btclib-node has neither index. A relay claims them, and finds each transaction's block."""
    client, url, cookie = node
    to = address_of(ANYONE, REGTEST)
    coinbase = call(client, "getblock", call(client, "generatetoaddress", 101, to)[0])["tx"][0]
    theft = spend(client, coinbase, 4_999_998_999)
    call(client, "generatetoaddress", 1, to)
    waiting = spend(client, theft, 2_900_000_001, 2_099_997_000)
    confirmed = {each.txid: each for each in nodes_transactions(client)}

    def relay(path, headers, body):
        calls = json.loads(body)
        if calls[0]["method"] == "getindexinfo":
            built = {"synced": True, "best_block_height": 102}
            result = {"txindex": built, "txospenderindex": built}
            return Reply(200, json.dumps([{"id": 0, "result": result}]).encode())
        for each in calls:
            if each["method"] == "getrawtransaction" and each["params"][0] in confirmed:
                each["params"].append(confirmed[each["params"][0]].block.hash)
        login = {"Authorization": headers["Authorization"]}
        answer = httpx.post(url, json=calls, headers=login, trust_env=False)
        return Reply(answer.status_code, answer.content)

    with LoopbackServer(relay) as front, NodeLedger(front.origin, cookie=cookie) as ledger:
        assert (ledger.network, ledger.tip()) == (REGTEST, confirmed[theft].block)
        assert ledger.block_at(1) == confirmed[coinbase].block
        assert ledger.block_at(103) is ledger.block_at(-1) is None
        for txid in coinbase, theft:
            assert ledger.transaction(txid) == confirmed[txid]
        unconfirmed = ledger.transaction(waiting)
        assert (unconfirmed.block, unconfirmed.inputs[0].value) == (None, 4_999_998_999)
        assert unconfirmed.fingerprint is not None
        assert ledger.spends(theft) == (Spend(waiting, None),)
        with pytest.raises(SourceError, match="txospenderindex is unavailable"):
            ledger.spends(coinbase)
        with pytest.raises(SourceError, match="No such mempool transaction"):
            ledger.transaction("ab" * 32)
