import pytest

from hacktrace import (
    BlockRef,
    EsploraLedger,
    InputError,
    NodeLedger,
    SourceError,
    build_index,
    open_case,
    open_index,
    trace_theft,
)
from hacktrace.ledger.protocol import RemoteLedger, Spend
from tests.cases import codes
from tests.core_node import CoreNode
from tests.esplora_server import FAULTS, EsploraServer, impatient, parse_blocks  # noqa: F401
from tests.remote.coins import mint, pay
from tests.trace.chains import BTC, REST, Chain, address

pytestmark = pytest.mark.usefixtures("impatient", "home")

THEFT = mint("thief")
SPLIT = pay([(THEFT, 0)], ("left", 29_000_000), ("right", 70_999_000))
ONWARD = pay([(SPLIT, 0)], ("exchange", 28_999_000), (b"\x6a\x01\x00", 0))


@pytest.fixture
def node():
    with CoreNode() as node:
        for transaction in THEFT, SPLIT, ONWARD:
            node.mine([transaction])
        yield node


@pytest.fixture
def ledger(node):
    with NodeLedger(node.url) as ledger:
        ledger.tip()
        yield ledger


def test_it_sees_confirmed_and_unconfirmed_spends(node, ledger):
    waiting = pay([(SPLIT, 1)], ("elsewhere", 70_000_000))
    node.broadcast(waiting)
    assert ledger.spends(SPLIT.txid) == (Spend(ONWARD.txid, node.tip), Spend(waiting.txid, None))
    assert ledger.spends(ONWARD.txid) == (None, None)
    assert ledger.transaction(waiting.txid) == waiting
    assert isinstance(ledger, RemoteLedger)


@pytest.mark.parametrize(
    ("indexes", "chain_info", "kind", "cause"),
    [
        (None, {}, InputError, "too old.*Core 31"),
        ({}, {}, InputError, "no txindex and no txospenderindex"),
        ({"txindex": True}, {}, InputError, "no txospenderindex.*txospenderindex=1"),
        ({"txospenderindex": True}, {}, InputError, "no txindex.*txindex=1"),
        ({"txindex": True, "txospenderindex": False}, {}, SourceError, "building its txospender"),
        ({"txindex": False, "txospenderindex": True}, {}, SourceError, "building its txindex"),
        ({"txindex": True, "txospenderindex": True}, {"headers": 900}, SourceError, "3 of 900"),
    ],
)
def test_a_node_that_cannot_know_is_refused(node, tmp_path, indexes, chain_info, kind, cause):
    node.indexes = indexes
    node.chain_info |= chain_info
    with NodeLedger(node.url) as ledger:
        with pytest.raises(kind, match=cause):
            ledger.spenders(THEFT.txid)
        with pytest.raises(kind, match=cause):
            trace_theft([THEFT.txid], ledger, tmp_path / "case")
    assert not (tmp_path / "case").exists()


@pytest.mark.parametrize("indexes", [{}, {"txindex": False, "txospenderindex": False}])
def test_a_node_that_restarts_without_its_indexes_says_neither_unspent_nor_absent(
    node, ledger, indexes
):
    ledger.transaction(SPLIT.txid)
    node.indexes = indexes
    with pytest.raises(SourceError, match="txospenderindex is unavailable"):
        ledger.spends(SPLIT.txid)
    with pytest.raises(SourceError, match="No such mempool transaction"):
        ledger.transaction(THEFT.txid)


@pytest.mark.parametrize("fault", sorted(FAULTS.keys() - {"forbidden"}))
@pytest.mark.parametrize("method", ["getrawtransaction", "gettxspendingprevout", "gettxout"])
def test_a_failure_is_never_read_as_unspent(node, ledger, method, fault):
    node.fail(method, fault)
    with pytest.raises(SourceError):
        ledger.spends(SPLIT.txid)
    node.recover()
    assert ledger.spenders(SPLIT.txid) == (ONWARD.txid, None)


def test_a_spend_that_the_index_lacks_is_not_unspent(node, ledger):
    node.lost_spends.add((SPLIT.txid, 0))
    theft, split = ledger.fetch_spends([THEFT.txid, SPLIT.txid])
    assert theft[0].txid == SPLIT.txid
    assert isinstance(split, SourceError)


def test_a_spend_that_comes_between_two_calls_is_found(node, ledger):
    waiting = pay([(SPLIT, 1)], ("elsewhere", 5))
    node.before_call = lambda method: method == "gettxout" and node.broadcast(waiting)
    assert ledger.spenders(SPLIT.txid) == (ONWARD.txid, waiting.txid)


def test_what_the_indexes_keep_of_a_replaced_block_does_not_count(node, ledger):
    assert ledger.transaction(ONWARD.txid)
    node.reorg(1)
    ledger.tip()
    assert ledger.spends(SPLIT.txid) == (None, None)
    assert ledger.transaction(ONWARD.txid) is None


def test_a_dead_node_is_left_alone_until_the_next_tip(node, ledger):
    node.fail("getrawtransaction", "crash")
    answers = ledger.fetch_transactions([f"{n:064x}" for n in range(2000)])
    assert all(isinstance(answer, SourceError) for answer in answers)
    assert len(node.requests) < 20
    node.recover()
    ledger.tip()
    assert ledger.transaction(THEFT.txid)


def test_a_node_whose_chain_is_old_says_so(node, ledger):
    node.chain_info["initialblockdownload"] = True
    assert "node_out_of_date" in codes(trace_theft([THEFT.txid], ledger).notices)


def test_cores_own_json_reads_like_the_raw_block(recorded, data, tmp_path):
    raw, verbose = recorded
    (tmp_path / "blocks").mkdir()
    (tmp_path / "blocks/739990.bin").write_bytes(raw)
    build_index(tmp_path / "blocks", tmp_path / "index")
    index, txids = open_index(tmp_path / "index"), [each["txid"] for each in verbose["tx"]]
    with CoreNode(parse_blocks([raw], 739990)) as node, NodeLedger(node.url) as ledger:
        node.documents = {each["txid"]: each for each in verbose["tx"]}
        found = ledger.fetch_transactions(txids)
    assert found[0].block == BlockRef(739990, verbose["hash"], verbose["time"])
    for ours, theirs in zip(found[1:], map(index.transaction, txids[1:]), strict=True):
        assert ours.fingerprint is not None
        assert (ours.outputs, ours.fingerprint) == (theirs.outputs, theirs.fingerprint)
        alone = [[(i.outpoint, i.signs_alone) for i in each.inputs] for each in (ours, theirs)]
        assert alone[0] == alone[1]


def test_a_wide_trace_goes_in_batches_and_agrees_with_the_index(tmp_path):
    chain = Chain()
    (loot,) = chain.fund(("thief", 100 * BTC))
    coins = chain.spend([loot], *[(n, BTC) for n in range(99)], ("last", REST))
    for _ in range(3):
        coins = [chain.move(coin) for coin in coins]
    local = trace_theft([str(loot)], chain.index(tmp_path / "index"))
    with CoreNode(chain.transactions) as node, NodeLedger(node.url) as ledger:
        remote = trace_theft([str(loot)], ledger)
    assert remote.policies == local.policies
    assert remote.unspent["txid"].sort().equals(local.unspent["txid"].sort())
    assert len(node.requests) <= 40


def test_a_lack_of_histories_is_one_notice_and_does_not_stop_a_refresh(tmp_path):
    chain = Chain()
    (loot,) = chain.fund(("thief", 100 * BTC))
    for n, coin in enumerate(chain.spend([loot], *[(n, BTC) for n in range(8)], ("z", REST))):
        chain.move(chain.move(coin, f"reused {n}"), f"reused {n}")
    with EsploraServer(chain.transactions) as server, EsploraLedger(server.url) as ledger:
        before = trace_theft([str(loot)], ledger, tmp_path / "case")
    assert any("/address/" in path for path in server.requests)
    with CoreNode(chain.transactions) as node, NodeLedger(node.url) as ledger:
        after = open_case(tmp_path / "case").refresh(ledger).after
    assert [code for code in codes(after.notices) if "histor" in code] == ["no_histories"]
    assert after.balance == before.balance
    assert not after.cut_short


def test_an_address_as_a_seed_is_refused_with_what_to_give(node, run, tmp_path):
    outcome = run("trace", address("thief"), "--node", node.url, "--out", tmp_path / "case")
    assert outcome.status == 1
    assert all(word in outcome.err for word in (address("thief"), "txid:vout", "--esplora"))


@pytest.mark.parametrize("login", ["cookie", "password"])
def test_every_command_takes_a_node_and_keeps_no_credential(node, run, tmp_path, home, login):
    case, cookie = tmp_path / "case", tmp_path / ".cookie"
    cookie.write_text(node.login)
    named = ["--node", *([node.origin, "--cookie", cookie] if login == "cookie" else [node.url])]
    outcomes = []

    def ask(*command):
        outcomes.append(outcome := run(*command, *named, "--json"))
        assert outcome.status == 0, outcome.err
        return outcome.json

    assert ask("tx", SPLIT.txid)[0]["outputs"][0]["spent_by"] == ONWARD.txid
    assert ask("trace", THEFT.txid, "--out", case)["transactions"] == 2
    later = pay([(SPLIT, 1)], ("later", 70_998_000))
    node.broadcast(later)
    assert [a["confirmed"] for a in ask("watch", case, "--once")["alerts"]] == [False]
    node.mine([later])
    assert [a["confirmed"] for a in ask("watch", case, "--once")["alerts"]] == [True]
    assert ask("decide", case, "stop", f"{SPLIT.txid}:1", "--reason", "why")["transactions"] == 2
    assert ask("undo", case)["transactions"] == ask("refresh", case)["transactions"] == 3
    assert open_case(case).trace.source.description == f"the node {node.origin}"

    asked = len(node.requests)
    assert run("refresh", case).status == run("verify", case).status == 0
    assert len(node.requests) == asked
    stored = [f.read_bytes() for d in (case, home) for f in d.rglob("*") if f.is_file()]
    shown = [(each.out + each.err).encode() for each in outcomes]
    assert not any(b"hunter2" in text for text in stored + shown)


def test_a_wrong_login_is_explained_and_not_shown(node, run):
    outcome = run("tx", SPLIT.txid, "--node", node.url.replace("hunter2", "letmein"))
    assert (outcome.status, "--cookie" in outcome.err, "letmein" in outcome.err) == (1, True, False)


def test_a_node_with_another_ledger_is_wrong_usage(node, run, tmp_path):
    assert run("tx", SPLIT.txid, "--node", node.url, "--index", tmp_path).status == 2
    assert run("tx", SPLIT.txid, "--cookie", tmp_path, "--index", tmp_path).status == 2
    assert node.requests == []
