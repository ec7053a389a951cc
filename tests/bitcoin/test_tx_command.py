import gzip
import json

import pytest

from hacktrace import InputError
from hacktrace.bitcoin.esplora_json import parse_transaction
from tests.bitcoin.transactions import op_return

FIRST_PAYMENT = "f4184fc596403b9d638783cf57adfe4c75c605f6356fbc91338530e9831e9e16"
PAID = "1Q2TWHE3GMdB6BZKafqwxXtWAWgFt5Jvm3"


def document(txid="ab" * 32):
    spent = {"scriptpubkey": "0014" + "11" * 20, "value": 900_000}
    outputs = [{"scriptpubkey": "0014" + "22" * 20, "value": 500_000}, {**spent, "value": 399_000}]
    return {
        "txid": txid,
        "vin": [{"txid": "cd" * 32, "vout": 3, "prevout": spent}],
        "vout": outputs,
    }


def test_recorded_answers_give_the_servers_own_addresses_and_fees(run, data):
    files = [path for path in (data / "esplora").iterdir() if "address" not in path.name]
    for path in files:
        recorded = json.loads(path.read_text())
        recorded = recorded if isinstance(recorded, list) else [recorded]
        for theirs, ours in zip(recorded, run("tx", path, "--json").json, strict=True):
            assert ours["txid"] == theirs["txid"]
            assert (ours["fee"] or 0) == theirs["fee"]
            assert (ours["coinjoin"] is not None) == ("coinjoin" in path.name)
            for shown, output in zip(ours["outputs"], theirs["vout"], strict=True):
                assert shown["value"] == output["value"]
                if output["scriptpubkey_type"] != "p2pk":
                    assert shown["address"] == output.get("scriptpubkey_address")
    assert len(files) == 10


def test_a_gzipped_file_with_one_transaction_a_line(run, data):
    explained = run("tx", data / "coinjoins/wasabi2.jsonl.gz", "--json").json
    assert [each["coinjoin"] for each in explained] == ["wasabi2"] * 16


@pytest.mark.parametrize(
    "saved",
    [
        lambda two: json.dumps(two).encode(),
        lambda two: b"\xef\xbb\xbf" + json.dumps(two, indent=2).replace("\n", "\r\n").encode(),
        lambda two: ("\n" + "\r\n\r\n".join(map(json.dumps, two)) + "\n").encode(),
        lambda two: "\n".join(json.dumps([each]) for each in two).encode(),
        lambda two: ("[" + "\n,".join(map(json.dumps, two)) + "]").encode(),
        lambda two: gzip.compress(json.dumps(two).encode()),
    ],
)
def test_every_way_of_saving_gives_the_same(run, tmp_path, saved):
    path = tmp_path / "two.json"
    path.write_bytes(saved([document(), document("ef" * 32)]))
    first, second = run("tx", path, "--json").json
    assert (first["txid"], second["txid"], first["fee"]) == ("ab" * 32, "ef" * 32, 1_000)
    assert [bool(output["change"]) for output in first["outputs"]] == [False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("<html>Too many requests</html>", "line 1: this is not valid JSON"),
        (json.dumps(document()) + "\n{broken}\n", "line 2: this is not valid JSON"),
        (
            json.dumps([document(), {"txid": "ab" * 32}]),
            "entry 2: this is not Esplora's JSON. Object missing required field `vin`",
        ),
        (
            json.dumps(document()).replace("500000", "0.005"),
            "Expected `int`, got `float` - at `$.vout[0].value`",
        ),
        ("[" * 100_000, "not valid JSON"),
    ],
    ids=range(6),
)
def test_a_bad_file_names_the_place_and_the_cause(run, tmp_path, text, message):
    path = tmp_path / "bad.json"
    path.write_text(text)
    outcome = run("tx", path, "--json")
    assert (outcome.status, outcome.out) == (1, "")
    assert f"{path}" in outcome.err
    assert message in outcome.err


@pytest.mark.parametrize("wrong", [None, [], "x", -1, 2.5, True, {}, 2**64])
def test_any_wrong_field_is_an_input_error(wrong):
    for place in (("txid",), ("vin",), ("vout", 0), ("vin", 0, "vout"), ("vout", 1, "value")):
        changed = inner = document()
        for key in place[:-1]:
            inner = inner[key]
        inner[place[-1]] = wrong
        with pytest.raises(InputError):
            parse_transaction(changed)


def test_a_txid_needs_a_ledger_and_a_short_one_is_refused(run):
    assert run("tx", FIRST_PAYMENT).status == 2
    assert "neither a file nor a txid" in run("tx", FIRST_PAYMENT[:-1]).err


def test_a_transaction_from_an_index_has_spenders_and_labels(run, data, tmp_path):
    index, labels = tmp_path / "index", tmp_path / "labels.csv"
    labels.write_text(f"address,label,category\n{PAID},First \x1b[2Jpayee,user\n")
    assert run("index", data / "blocks/0-4312", "--index", index).status == 0
    arguments = "tx", FIRST_PAYMENT.upper(), "--index", index, "--labels", labels
    (explained,) = run(*arguments, "--json").json
    payment, change = explained["outputs"]
    assert (explained["block"]["height"], explained["fee"]) == (170, 0)
    assert (payment["address"], payment["value"], payment["spent"]) == (PAID, 10**9, False)
    assert change["spent_by"].startswith("a16f3ce4dd5deb92d98ef5cf8afeaf0775ebca408f708b2146c4fb")
    assert change["change"]
    text = run(*arguments).out
    assert "payee" in text
    assert "\x1b" not in text
    assert "is not in" in run("tx", "ab" * 32, "--index", index).err


def test_an_output_stands_for_its_transaction(run, data, tmp_path):
    txid = "3b6995efffb9275b3844f50bbda46df2ec8bb460ead6cc1efe5ab5314fa262c0"
    run("index", data / "small/00-chain", "--index", tmp_path / "index")
    (explained,) = run("tx", f"{txid}:0", "--index", tmp_path / "index", "--json").json
    assert explained["txid"] == txid
    assert run("tx", f"{txid}:1", "--index", tmp_path / "index").status == 1


def with_memo(folder, memo):
    paying = document()
    paying["vout"].append({"scriptpubkey": op_return(memo).script.hex(), "value": 0})
    (folder / "memo.json").write_text(json.dumps(paying))
    return folder / "memo.json"


def test_a_swap_is_shown_as_a_claim(run, tmp_path):
    destination = "0x" + "ab" * 20
    path = with_memo(tmp_path, f"=:a:{destination}|\x1b[2J")
    assert run("tx", path, "--json").json[0]["swap"] == {
        "protocol": "THORChain",
        "asset": "AVAX.AVAX",
        "destination": destination,
        "vout": 0,
        "memo": f"=:a:{destination}|1b5b324a",
        "refund_address": None,
        "other_reading": ["Maya", "ARB.ETH"],
    }
    text = run("tx", path).out
    assert all(each in text for each in (f"AVAX.AVAX to {destination}", "ARB.ETH", "Anyone can"))
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("memo", "is_swap", "words"),
    [
        ("+:BTC/BTC", True, "BTC/BTC pool for the sender"),
        ("$+:ETH.USDT:alice", True, "loan that pays ETH.USDT to alice"),
        ("$-:b:alice", True, "repay the loan"),
        ("trade+:alice", True, "to alice as BTC~BTC"),
        ("R:20002", True, "registered"),
        ("REFUND:" + "EF" * 32, False, "refunds the transaction " + "ef" * 32),
        ("consolidate", False, "moves its own coins"),
        ("hello", False, "A payment"),
    ],
)
def test_each_kind_of_memo_is_put_in_words(run, tmp_path, memo, is_swap, words):
    (explained,) = run("tx", with_memo(tmp_path, memo), "--json").json
    assert (explained["swap"] is not None, words in explained["pattern"]) == (is_swap, True)
