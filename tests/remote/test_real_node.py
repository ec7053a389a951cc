"""The RPC feed against btclib-node, which `.ci/install-oracles` installs."""

import hashlib
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from bitcoin.core import COutPoint, CTransaction, CTxIn, CTxInWitness, CTxOut, CTxWitness, lx
from bitcoin.core.script import CScript, CScriptWitness

from hacktrace import HacktraceError, open_index
from hacktrace.bitcoin.addresses import address_of
from hacktrace.bitcoin.networks import REGTEST
from hacktrace.ledger.feeds.rpc_client import RpcClient
from tests.esplora_server import parse_blocks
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
