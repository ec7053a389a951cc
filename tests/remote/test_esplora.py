import json
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from hacktrace import EsploraLedger, InputError, SourceError
from hacktrace.bitcoin.addresses import script_of
from hacktrace.bitcoin.networks import MAINNET, REGTEST, SIGNET, TESTNET3
from hacktrace.bitcoin.scripts import owner_script
from hacktrace.ledger.esplora import history
from hacktrace.ledger.protocol import RemoteLedger, Spend
from tests.esplora_server import DIALECTS, FAULTS, EsploraServer, impatient  # noqa: F401
from tests.loopback import Reply
from tests.remote.coins import mint, pay, script

pytestmark = pytest.mark.usefixtures("impatient", "home")

THEFT = mint("thief")
SPLIT = pay([(THEFT, 0)], ("left", 60_000_000), ("right", 39_999_000))
ONWARD = pay([(SPLIT, 0)], ("exchange", 59_999_000), (b"\x6a\x01\x00", 0))


@pytest.fixture
def server():
    with EsploraServer() as server:
        for transaction in THEFT, SPLIT, ONWARD:
            server.mine([transaction])
        yield server


@pytest.fixture
def ledger(server):
    with EsploraLedger(server.url) as ledger:
        ledger.tip()
        yield ledger


def test_a_transaction_and_its_spends_cost_two_requests(server, ledger):
    before = len(server.requests)
    for _ in range(2):
        spends = ledger.spends(SPLIT.txid)
        assert ledger.transaction(SPLIT.txid) == server.transactions[SPLIT.txid]
    assert spends == (Spend(ONWARD.txid, server.tip), None)
    assert len(server.requests) - before == 2
    assert ledger.requests == len(server.requests)
    assert isinstance(ledger, RemoteLedger)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_is_never_read_as_unspent_absent_or_empty(server, ledger, fault):
    ledger.transaction(SPLIT.txid)
    assert ledger.network is MAINNET
    server.fail("/outspends|/txs|/tx/", fault)
    with pytest.raises(SourceError):
        ledger.spenders(SPLIT.txid)
    with pytest.raises(SourceError):
        ledger.transaction(THEFT.txid)
    with pytest.raises(SourceError):
        ledger.outputs_to(script("thief"))
    server.recover()
    ledger.tip()
    assert ledger.spenders(SPLIT.txid) == (ONWARD.txid, None)


@pytest.mark.parametrize("fault", ["rate limit", "overloaded", "crash", "ban page", "hang up"])
def test_a_passing_fault_is_retried(server, ledger, fault):
    server.fail("/outspends", fault, times=2)
    assert ledger.spenders(SPLIT.txid) == (ONWARD.txid, None)


@pytest.mark.parametrize(
    "body", ['[{"spent":false}]', '[{"spent":0},{"spent":0}]', '[{"spent":true,"txid":"x"},{}]']
)
def test_spends_of_the_wrong_shape_are_refused(server, ledger, body):
    server.fail("/outspends", Reply(200, body.encode()))
    with pytest.raises(SourceError, match="no answer to /tx/"):
        ledger.spends(SPLIT.txid)


def test_another_transaction_than_the_one_asked_for_is_refused(server, ledger):
    other = server._document(server.transactions[THEFT.txid])
    server.fail(SPLIT.txid, Reply(200, json.dumps(other).encode()))
    with pytest.raises(SourceError):
        ledger.transaction(SPLIT.txid)


def test_a_txid_cannot_change_the_route(ledger):
    with pytest.raises(InputError, match="not a txid"):
        ledger.transaction("../blocks/tip/hash")


def test_a_dead_server_is_left_alone_until_the_next_tip(server, ledger):
    server.fail("/tx/", "crash")
    answers = ledger.each(ledger.transaction, [f"{n:064x}" for n in range(200)])
    assert all(isinstance(answer, SourceError) for answer in answers)
    assert len(server.requests) < 50
    server.recover()
    ledger.tip()
    assert ledger.transaction(THEFT.txid)


def test_a_silent_server_does_not_keep_an_interrupted_program_alive(server):
    program = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
from hacktrace.ledger.esplora import EsploraLedger
with EsploraLedger(sys.argv[1]) as ledger:
    ledger.each(ledger.transaction, ["ab" * 32])
"""
    asked, released = threading.Event(), threading.Event()
    server.before_request = lambda path: "/tx/" in path and (asked.set() or released.wait())
    with subprocess.Popen([sys.executable, "-c", program, server.url]) as process:
        try:
            assert asked.wait(50)
            process.send_signal(signal.SIGINT)
            assert process.wait(50) == -signal.SIGINT
        finally:
            released.set()


def test_it_asks_a_few_things_at_a_time_and_keeps_their_order(server, ledger):
    together = threading.Barrier(ledger.parallel)
    server.before_request = lambda path: together.wait(10)
    txids = [THEFT.txid, SPLIT.txid, *(f"{n:064x}" for n in range(10))]
    answers = ledger.each(ledger.transaction, txids)
    assert [answer and answer.txid for answer in answers] == txids[:2] + [None] * 10
    assert server.most_at_once == ledger.parallel == 4


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gives_the_same_spends(server, ledger, dialect):
    server.dialect = dialect
    waiting = pay([(SPLIT, 1)], ("elsewhere", 39_000_000))
    server.broadcast(waiting)
    assert ledger.spends(SPLIT.txid) == (Spend(ONWARD.txid, server.tip), Spend(waiting.txid, None))
    assert ledger.spends(ONWARD.txid) == (None, None)
    assert ledger.transaction(waiting.txid) == waiting
    assert ledger.transaction("ab" * 32) is None


def test_a_spender_without_a_status_is_looked_up(server, ledger):
    said = [{"spent": True, "txid": ONWARD.txid}, {"spent": False}]
    server.fail("/outspends", Reply(200, json.dumps(said).encode()))
    assert ledger.spends(SPLIT.txid) == (Spend(ONWARD.txid, server.tip), None)


def test_spent_by_nothing_that_can_be_found_is_a_failure(server, ledger):
    server.fail("/outspends", Reply(200, b'[{"spent":true},{"spent":true}]'))
    with pytest.raises(SourceError, match=f"{SPLIT.txid}:1 is spent, but not by what"):
        ledger.spends(SPLIT.txid)


def receive(server, count, waiting=0):
    payments = [mint("busy", 1000 + n) for n in range(count + waiting)]
    for start in range(0, count, 7):
        server.mine(payments[start : min(start + 7, count)])
    for payment in payments[count:]:
        server.broadcast(payment)
    return [(payment.txid, 0) for payment in payments]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(("count", "waiting"), [(0, 0), (25, 0), (50, 3), (123, 0), (30, 50)])
def test_every_page_of_a_history_is_read(server, ledger, dialect, count, waiting):
    server.dialect = dialect
    paid = receive(server, count, waiting)
    found = ledger.outputs_to(script("busy"))
    assert found[:count] == paid[:count]
    assert sorted(found[count:]) == sorted(paid[count:])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_history_that_ends_early_is_a_failure(server, ledger, dialect):
    server.dialect, server.history_ends_after = dialect, 55
    receive(server, 70)
    with pytest.raises(SourceError, match=r"counts 70 transactions of bc1\w+ but lists only 55"):
        ledger.outputs_to(script("busy"))


def test_a_server_that_ignores_the_cursor_does_not_loop(server, ledger):
    receive(server, 30)
    first_page = server._chain_page
    server._chain_page = lambda digest, cursor="": first_page(digest)
    with pytest.raises(SourceError, match="lists only 25"):
        ledger.outputs_to(script("busy"))


@pytest.mark.parametrize("request_number", [1, 2, 3])
def test_a_block_that_comes_between_pages_hides_nothing(server, ledger, request_number):
    paid, asked = receive(server, 50), []

    def mine_once(path):
        asked.extend([path] if "/address/" in path else [])
        if len(asked) == request_number:
            server.mine([mint("busy", 7)])

    server.before_request = mine_once
    assert ledger.outputs_to(script("busy"))[:50] == paid


def test_a_history_past_the_limit_is_refused_at_once(server, ledger, monkeypatch):
    monkeypatch.setattr(history, "MAX_HISTORY", 60)
    receive(server, 70)
    with pytest.raises(SourceError, match="has 70 transactions, and at most 60"):
        ledger.outputs_to(script("busy"))
    assert not any("/chain" in path for path in server.requests)


def test_a_child_listed_before_its_parent_is_put_after_it(server, ledger):
    chain = [mint("loop")]
    for n in range(4):
        chain.append(pay([(chain[-1], 0)], ("loop", 10**7 - n)))
    server.mine(chain)
    server.children_first = True
    assert ledger.outputs_to(script("loop")) == [(each.txid, 0) for each in chain]


def test_p2pk_and_p2pkh_of_one_key_are_one_owner(server, ledger):
    key = b"\x02" + bytes(range(32))
    by_key = b"\x21" + key + b"\xac"
    by_hash = owner_script(by_key)
    old, new = mint(by_key), mint(by_hash)
    server.mine([old])
    server.mine([new, pay([(new, 0)], ("shop", 5))])
    server.unlocking_scripts[new.txid, 0] = b"\x47" + b"\x30" * 71 + b"\x21" + key
    both = [(old.txid, 0), (new.txid, 0)]
    assert ledger.outputs_to(by_key) == ledger.outputs_to(by_hash) == both


@pytest.mark.parametrize("network", [MAINNET, TESTNET3, SIGNET, REGTEST])
def test_the_network_is_that_of_the_genesis_block(network):
    with EsploraServer(network=network.name) as server, EsploraLedger(server.url) as ledger:
        assert ledger.network is network


@pytest.mark.parametrize(("path", "network"), [("/api", MAINNET), ("/testnet/api", TESTNET3)])
def test_without_a_genesis_block_the_path_names_the_network(server, path, network):
    server._base = path
    server.fail("/block-height/0$", Reply(404, b"Block not found"))
    with EsploraLedger(server.url) as ledger:
        assert ledger.network is network


def test_another_currency_is_refused():
    with (
        EsploraServer(network="12" * 32) as server,
        EsploraLedger(server.url) as ledger,
        pytest.raises(InputError, match="not Bitcoin"),
    ):
        assert ledger.network


def test_the_explorers_front_page_is_named_as_the_wrong_url(server):
    with EsploraLedger(server.origin) as ledger, pytest.raises(SourceError, match="ends in /api"):
        ledger.tip()
    assert len(server.requests) == 1


def look_up_everything(server, **options):
    before = len(server.requests)
    with EsploraLedger(server.url, **options) as ledger:
        spenders = [ledger.spenders(each.txid) for each in (THEFT, SPLIT)]
    return spenders, [
        path.partition("/tx/")[2] for path in server.requests[before:] if "/tx/" in path
    ]


def test_a_later_run_asks_only_what_may_have_changed(server):
    look_up_everything(server)
    later = pay([(SPLIT, 1)], ("later", 5))
    server.mine([later])
    spenders, asked = look_up_everything(server)
    assert spenders == [(SPLIT.txid,), (ONWARD.txid, later.txid)]
    assert asked == [f"{SPLIT.txid}/outspends"]
    assert look_up_everything(server) == (spenders, [])
    assert len(look_up_everything(server, cache=False)[1]) == 4


@pytest.mark.parametrize("new_blocks", [0, 1, 3])
def test_the_cache_does_not_outlive_a_reorg(server, new_blocks):
    server.mine([pay([(SPLIT, 1)], ("later", 5))])
    look_up_everything(server)
    server.reorg(1)
    for _ in range(new_blocks):
        server.mine()
    assert look_up_everything(server)[0] == [(SPLIT.txid,), (ONWARD.txid, None)]


def test_an_unconfirmed_transaction_is_not_cached(server, ledger):
    waiting = pay([(SPLIT, 1)], ("later", 5))
    server.broadcast(waiting)
    assert ledger.spends(SPLIT.txid)[1].block is None
    assert ledger.transaction(waiting.txid).block is None
    block = server.mine([waiting])
    ledger.tip()
    assert ledger.spends(SPLIT.txid)[1].block == block
    assert ledger.transaction(waiting.txid) == replace(waiting, block=block)


def test_a_damaged_or_unwritable_cache_only_costs_requests(server, home, monkeypatch):
    expected = look_up_everything(server)
    (file,) = home.rglob("*.sqlite")
    file.write_bytes(b"not a database" * 100)
    assert look_up_everything(server) == expected
    look_up_everything(server)
    assert len(look_up_everything(server)[1]) == 1
    monkeypatch.setenv("HACKTRACE_HOME", str(file))
    assert look_up_everything(server) == expected


def test_keys_in_the_url_reach_neither_description_nor_cache(server, home):
    url = server.url.replace("://", "://me:hunter2@")
    with EsploraLedger(url) as ledger:
        ledger.spends(THEFT.txid)
        assert ledger.describe() == f"the server {server.origin}"
    for file in home.rglob("*.sqlite*"):
        assert b"hunter2" not in file.read_bytes() + str(file).encode()


def test_recorded_transactions_are_read_as_the_server_meant_them(server, ledger, data):
    files = [path for path in (data / "esplora").iterdir() if "genesis" not in path.name]
    assert len(files) == 9
    for path in files:
        recorded = json.loads(path.read_bytes())
        server.fail(f"/tx/{recorded['txid']}$", Reply(200, path.read_bytes()))
        found = ledger.transaction(recorded["txid"])
        paid_in = sum(spent.value for spent in found.inputs)
        assert paid_in - sum(output.value for output in found.outputs) == recorded["fee"]
        assert found.block.height == recorded["status"]["block_height"]


def test_a_recorded_first_page_is_not_taken_for_the_whole_history(server, ledger, data):
    address = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"
    page = (data / "esplora/satoshi-genesis-txs.json").read_bytes()
    counts = (data / "esplora/satoshi-genesis-address.json").read_bytes()
    server.fail(f"{address}/txs$", Reply(200, page))
    server.fail(f"{address}$", Reply(200, counts))
    with pytest.raises(SourceError, match=f"{address} has 56,893 transactions"):
        ledger.outputs_to(script_of(address))
