import json
from decimal import Decimal

import pytest

from hacktrace import InputError, SourceError, build_index, open_index
from hacktrace.ledger.feeds.rpc import RpcFeed
from tests.esplora_server import impatient, raw_blocks  # noqa: F401
from tests.loopback import Reply
from tests.remote.indexes import all_transactions, assert_same_index, index_of
from tests.remote.sources import FakeNode

pytestmark = pytest.mark.usefixtures("impatient")


@pytest.fixture
def node(simulated):
    _, raw, verbose = simulated
    with FakeNode(raw, verbose=verbose, chain="regtest") as node:
        yield node


@pytest.fixture
def fork(data):
    """Blocks 0 to 4, and the longer branch that leaves them after block 2."""
    blocks = list(raw_blocks(data / "blocks/fork"))
    return blocks[:5], blocks[:3] + blocks[5:]


def error_reply(code, message, status=200):
    return Reply(
        status, json.dumps([{"id": 0, "error": {"code": code, "message": message}}]).encode()
    )


def test_a_node_gives_the_same_index_as_its_block_files(simulated, node, tmp_path):
    expected = index_of(simulated[0].blocks_folder, tmp_path)
    assert_same_index(index_of(node.url, tmp_path), expected)
    assert not any(call[-1] == 3 for call in node.calls if call[0] == "getblock")
    assert len(node.requests) < len(node.hashes) / 4


def test_real_blocks_give_the_same_index_in_pieces(data, tmp_path):
    raw = list(raw_blocks(data / "blocks/0-4312"))
    with FakeNode(raw[:200]) as node:
        build_index(node.url, tmp_path / "index")
        node.follow(raw)
        assert build_index(node.url, tmp_path / "index").added == 4113
        assert build_index(node.url, tmp_path / "index").added == 0
    assert_same_index(open_index(tmp_path / "index"), index_of(data / "blocks/0-4312", tmp_path))


@pytest.mark.parametrize("height", [361582, 739990])
def test_a_recorded_answer_gives_each_inputs_exact_value(data, tmp_path, height):
    text = (data / f"rpc/{height}.json").read_bytes()
    raw = (data / f"blocks/single/{height}.bin").read_bytes()
    with FakeNode([raw], height, [json.loads(text)]) as node:
        built = build_index(node.url, tmp_path / "index")
    assert built.summary.unknown_inputs == 0
    assert ("node_pruned", {"height": height}) in [(n.code, n.fields) for n in built.notices]
    recorded = json.loads(text, parse_float=Decimal)["tx"]
    for found, said in zip(all_transactions(open_index(tmp_path / "index")), recorded, strict=True):
        assert found.txid == said["txid"]
        prevouts = [vin["prevout"] for vin in said["vin"] if "prevout" in vin]
        assert [(spent.value, spent.script.hex()) for spent in found.inputs] == [
            (prevout["value"] * 10**8, prevout["scriptPubKey"]["hex"]) for prevout in prevouts
        ]


def test_a_node_without_undo_data_is_said_to_leave_inputs_unknown(recorded, tmp_path):
    raw, verbose = recorded
    for vin in (vin for each in verbose["tx"] for vin in each["vin"]):
        vin.pop("prevout", None)
    with FakeNode([raw], 739990, [verbose]) as node:
        built = build_index(node.url, tmp_path / "index")
    assert built.summary.unknown_inputs == built.summary.outside_inputs > 0
    assert [notice.code for notice in built.notices] == ["node_pruned", "node_lacks_undo_data"]


def test_pruned_and_future_heights_are_named(recorded, tmp_path):
    with FakeNode([recorded[0]], 739990) as node:
        with pytest.raises(InputError, match="pruned blocks 700000 to 739989"):
            index_of(node.url, tmp_path, from_height=700_000)
        with pytest.raises(InputError, match="none of the heights"):
            index_of(node.url, tmp_path, from_height=800_000)


def test_a_block_pruned_while_reading_is_an_error(node, tmp_path):
    del node.blocks[node.hashes[7]]
    with pytest.raises(SourceError, match="pruned data"):
        index_of(node.url, tmp_path)


def test_a_reorg_between_runs_is_undone(fork, tmp_path):
    with FakeNode(fork[0]) as node:
        build_index(node.url, tmp_path / "index")
        node.follow(fork[1])
        built = build_index(node.url, tmp_path / "index")
        assert (built.undone, built.added) == (2, 3)
        assert_same_index(open_index(tmp_path / "index"), index_of(node.url, tmp_path))


def test_a_reorg_during_a_run_ends_on_the_new_chain(fork, tmp_path):
    with FakeNode(fork[0]) as node:
        node.before_call = lambda *call: call == ("getblockhash", [3]) and node.follow(fork[1])
        found = index_of(node.url, tmp_path)
        assert found.tip().hash == node.hashes[5]
        assert_same_index(found, index_of(node.url, tmp_path))


@pytest.mark.parametrize(
    "fault",
    [
        Reply(503, b"Work queue depth exceeded"),
        error_reply(-28, "Loading block index…"),
        Reply(500, b'{"result":null,"error":{"code":-28,"message":"Verifying"},"id":null}'),
        Reply(200, b'[{"id":0,"result":{}}]', hang_up_after=5),
    ],
)
def test_a_passing_fault_is_retried(node, tmp_path, fault):
    node.faults = [fault, fault]
    assert index_of(node.url, tmp_path, to_height=3).tip().hash == node.hashes[3]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Reply(403), "forbids getblockchaininfo"),
        (error_reply(-32601, "Method not found", 404), r"Method not found \(-32601\)"),
        (Reply(200, b"<html>Welcome</html>"), "like a Bitcoin node"),
        (Reply(200, b"[]"), "like a Bitcoin node"),
        (
            Reply(200, b'[{"id":0,"result":null}]'),
            "getblockchaininfo like a Bitcoin node.*got `null`",
        ),
        (Reply(503, b"Work queue depth exceeded"), "keeps failing: HTTP 503"),
    ],
)
def test_a_lasting_fault_is_one_message_without_the_password(node, tmp_path, fault, message):
    node.faults = [fault] * 3
    with pytest.raises((InputError, SourceError), match=message) as failure:
        index_of(node.url, tmp_path)
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("damage", ["flipped", "not hex", "another block"])
def test_a_damaged_block_is_refused(node, tmp_path, damage):
    good = node.blocks[node.hashes[5]]
    node.blocks[node.hashes[5]] = {
        "flipped": good[:-2] + "7f",
        "not hex": None,
        "another block": node.blocks[node.hashes[6]],
    }[damage]
    with pytest.raises(SourceError, match=rf"{node.origin}, block \d"):
        index_of(node.url, tmp_path)


def test_the_cookie_is_read_again_after_the_node_restarts(node, tmp_path):
    cookie = tmp_path / ".cookie"
    cookie.write_text(node.login)
    feed = RpcFeed(node.origin, cookie=cookie)
    node.login = "__cookie__:fresh"
    cookie.write_text(node.login)
    assert index_of(feed, tmp_path, to_height=3).tip().height == 3


def test_a_wrong_login_says_how_to_log_in(run, node, tmp_path):
    for source, options, message in [
        (node.origin, [], "refused the login"),
        (node.url.replace("hunter2", "hunter3"), [], "refused the login"),
        (node.origin, ["--cookie", tmp_path / "absent"], "only while it runs"),
    ]:
        outcome = run("index", source, "--index", tmp_path / "index", *options)
        assert outcome.status == 1
        assert message in outcome.err
        assert "hunter" not in outcome.err


def test_the_password_reaches_no_output_index_or_case(run, simulated, node, tmp_path, home, caplog):
    caplog.set_level("DEBUG", logger="httpx")
    index, seeds = tmp_path / "index", simulated[0].thefts[0].seeds
    outcomes = [
        run("index", node.url, "--index", index, "--json"),
        run("trace", *seeds, "--index", index, "--out", tmp_path / "case"),
    ]
    assert [outcome.status for outcome in outcomes] == [0, 0]
    assert node.origin in caplog.text
    assert "hunter2" not in caplog.text + repr(outcomes)
    assert not any(b"hunter2" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
