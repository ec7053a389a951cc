"""Each refusal of seeds, prices or labels names a cure, and following it gives the right result."""

import gzip
import json
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.trace.chains import BTC, FEE, REST, address, digest
from tests.trace.histories import Wallet


@dataclass
class Advice:
    command: str
    says: str
    """Words that the refusal must have."""
    cured: str
    """The command with the advice followed. `...` stands for the refused one."""
    expected: dict
    files: dict = field(default_factory=dict)


def _chain():
    wallet = Wallet()
    income = wallet.coin.txid
    rent = wallet.pay(("landlord", BTC), change="victim")
    own = wallet.chain.move(wallet.coin, "victim")
    wallet.coin = own
    theft = wallet.pay(("thief", 2 * BTC))
    half = wallet.chain.value(wallet.coin) // 2 - FEE
    _, twin = wallet.chain.spend([wallet.coin], ("victim 2", half), ("thief", half), fee=2 * FEE)
    (mine,), (theirs,) = wallet.chain.fund(("victim 3", 3 * BTC)), wallet.chain.strangers(1)
    (sweep,) = wallet.chain.spend([mine, theirs], ("thief", REST))
    txids = {"rent": rent, "theft": theft, "twin": twin, "sweep": sweep, "own": own, "mine": mine}
    names = {name: output.txid for name, output in txids.items()}
    names |= {"income": income, "gone": digest("gone"), "half": half, "esplora": wallet.esplora()}
    names |= {"one": json.dumps(json.loads(wallet.esplora())[2]), "exchange": address("exchange")}
    return wallet.chain, names | {"victim": address("victim"), "thief": address("thief")}


CHAIN, NAMES = _chain()
TWO = "date,txid,amount\n2023-11-14 23:13,{rent},-1\n2023-11-15 01:13,{theft},-2\n"
CLOSES = "Date,Price,Open\n2/1/2023,20000,18000\n3/1/2023,30000,20000\n"
RIGHT_PRICES = {"right.csv": "date,USD\n2023-03-01,20000\n"}


def seeds(text, says, cured, stolen, given=""):
    return Advice(f"trace f {given}", says, cured, {"stolen": stolen}, {"f": text})


def prices(text, says, cured="prices case right.csv", given=""):
    files = {"f": text, **RIGHT_PRICES}
    return Advice(f"prices case f {given}", says, cured, {"at_theft": 200_000}, files)


def labels(text, says, cured, given=""):
    return Advice(f"labels add f {given}", says, cured, {"stopping": 1}, {"f": text})


def rewritten(advice, text):
    advice.files["g"] = text
    return advice


ADVICE = {
    "which payment": seeds(TWO, "{theft}", "... {theft}", 2 * BTC),
    "all payments": seeds(TWO, "--all-payments", "... --all-payments", 3 * BTC),
    "a payment of the owner's": seeds(TWO, "--exclude", "... --exclude {rent}", 2 * BTC),
    "earlier payments": seeds(TWO, "--since", "... --since 2023-11-15", 2 * BTC),
    "since is too late": seeds(TWO, "{theft}", "... {theft}", 2 * BTC, "--since 2024-01-01"),
    "an incoming row": seeds(
        TWO + "2023-11-14 22:13,{income},10\n", "outgoing", "trace f {theft}", 2 * BTC, "{income}"
    ),
    "the thief's history": seeds(
        "txid,direction\n{theft},in\n", "stolen outputs", "trace {theft}:1", 2 * BTC
    ),
    "never confirmed": seeds(
        "txid,amount\n{gone},-2\n{theft},-2\n",
        "--exclude {gone}",
        "... --exclude {gone}",
        2 * BTC,
        "--all-payments",
    ),
    "only a fee": seeds(
        "txid,amount\n{own},-0.00001\n{theft},-2\n",
        "--exclude {own}",
        "... --exclude {own}",
        2 * BTC,
        "--all-payments",
    ),
    "equal outputs": seeds(
        "txid,amount\n{twin},-{half}\n", "{twin}:1", "... {twin}:1", NAMES["half"], "{twin}"
    ),
    "amounts in dollars": seeds(
        "txid,amount_usd\n{theft},-70000\n", "{theft}:1", "... {theft}:1", 2 * BTC
    ),
    "amounts in mBTC": seeds("txid,amount\n{theft},-2000\n", "mBTC", "... --unit mBTC", 2 * BTC),
    "an unknown unit": seeds(
        "txid,amount\n{theft},-2\n", "BTC", "trace f --unit BTC", 2 * BTC, "--unit ETH"
    ),
    "swept with other victims": seeds(
        "txid,amount\n{sweep},-3\n", "{mine}:0", "trace {mine}:0", 3 * BTC
    ),
    "an address's change": seeds(
        "{esplora}", "{theft}:1", "... {theft}:1", 2 * BTC, "{theft} --statement-of {victim}"
    ),
    "whose history": seeds("{one}", "--statement-of", "... --statement-of {victim}", BTC),
    "another's history": seeds(
        "{one}", "--statement-of", "trace f --statement-of {victim}", BTC, "--statement-of {thief}"
    ),
    "an unknown direction": rewritten(
        seeds("txid,direction,amount\n{theft},weg,2\n", "in or out", "trace g", 2 * BTC),
        "txid,direction,amount\n{theft},out,2\n",
    ),
    "directions under a header that we do not know": rewritten(
        seeds(
            "txid,suund,amount\n{theft},välja,2\n{rent},sisse,1\n", "in or out", "trace g", 2 * BTC
        ),
        "txid,suund,amount\n{theft},out,2\n{rent},in,1\n",
    ),
    "directions in another language": rewritten(
        seeds(
            "txid,tipo,amount\n{income},recibido,10\n{theft},enviado,2\n",
            "in or out",
            "trace g",
            2 * BTC,
        ),
        "txid,tipo,amount\n{income},in,10\n{theft},out,2\n",
    ),
    "a type that is no direction": seeds(
        "txid,type\n{sweep},hack\n{own},phishing\n",
        '--column "seed=txid"',
        "... --column seed=txid",
        13 * BTC - 3 * FEE,
    ),
    "a history with no header": rewritten(
        seeds("{income},10.0\n{theft},-2.0\n", "txid,amount", "trace g", 2 * BTC),
        "txid,amount\n{income},10.0\n{theft},-2.0\n",
    ),
    "numbers of outputs": seeds(
        "txid,index\n{sweep},0\n{theft},1\n",
        '--column "vout=index"',
        "... --column vout=index",
        6 * BTC - FEE,
    ),
    "numbers of rows": seeds(
        "index,txid\n17,{sweep}\n", '--column "seed=txid"', "... --column seed=txid", 4 * BTC - FEE
    ),
    "the order of a date": prices(
        CLOSES, "--date-order", "... --date-order mdy", given="--currency USD"
    ),
    "no currency": prices("date,price\n2023-03-01,20000\n", "--currency", "... --currency USD"),
    "another currency": prices(
        "date,USD\n2023-03-01,20000\n", "Leave out --currency", "prices case f", "--currency EUR"
    ),
    "another coin": prices("date,ETH-USD\n2023-03-01,1600\n", "a file of BTC prices"),
    "another coin's values": prices("date,USD\n2023-03-01,1600\n", "a file of BTC prices"),
    "another column": prices(
        "date,value_usd,spot\n2023-03-01,4e11,20000\n",
        '--column "price=HEADER"',
        "... --column price=spot --currency USD",
    ),
    "too early": prices("date,USD\n2023-01-01,16000\n", "reach that day"),
    "prices with no header": rewritten(
        prices("1677628800,0.5,20000\n", "time and price", "prices case g --currency USD"),
        "time,volume,price\n1677628800,0.5,20000\n",
    ),
    "no label column": labels(
        "address,operator,category\n{exchange},Kraken,exchange\n",
        '--column "label=operator"',
        "... --column label=operator",
    ),
    "no address column": labels(
        "hot,label,category\n{exchange},Kraken,exchange\n",
        '--column "address=hot"',
        "... --column address=hot",
    ),
    "an unknown category": labels(
        "address,label\n{exchange},Kraken\n",
        "--category exchange",
        "labels add f --category exchange",
        "--category exchnage",
    ),
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return CHAIN.index(tmp_path_factory.mktemp("advice") / "index").folder


@pytest.mark.parametrize("advice", ADVICE.values(), ids=ADVICE)
def test_following_the_advice_gives_the_right_result(
    advice, run, index, home, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, text in advice.files.items():
        Path(name).write_text(text.format(**NAMES))
    if advice.command.startswith("prices"):
        Path("t.csv").write_text("time,from,to,amount,asset\n2023-03-01 10:00,thief,mule,10,BTC\n")
        assert run("import", "t.csv", "--sources", "thief", "--out", "case").status == 0
    more = ["--index", index, "--out", "theft"] if advice.command.startswith("trace") else []

    def attempt(command):
        return run(*shlex.split(command.format(**NAMES)), *more, "--json")

    refused = attempt(advice.command)
    assert (refused.status, advice.says.format(**NAMES) in refused.err) == (1, True), refused.err
    done = attempt(advice.cured.replace("...", advice.command)).json
    assert {key: done[key] for key in advice.expected} == advice.expected


@pytest.mark.parametrize(
    "name, cause", [("18-block.zst", "Zstandard"), ("18-blockchair*", "Blockchair")]
)
def test_a_file_that_cannot_be_indexed_is_named_for_what_it_is(run, data, tmp_path, name, cause):
    (file,) = (data / "small").glob(name)
    (tmp_path / "folder").mkdir()
    shutil.copy(file, tmp_path / "folder")
    for source in (file, tmp_path / "folder"):
        refused = run("index", source, "--index", tmp_path / "index")
        assert (refused.status, cause in refused.err, "xor" in refused.err) == (1, True, False)


def test_a_packed_block_is_indexed_once_it_is_unpacked(run, data, tmp_path):
    block = bytes.fromhex((data / "small/00-chain/000.hex").read_text())
    (tmp_path / "block.gz").write_bytes(gzip.compress(block))
    assert "gzip -d" in run("index", tmp_path / "block.gz", "--index", tmp_path / "index").err
    (tmp_path / "block").write_bytes(block)
    assert run("index", tmp_path / "block", "--index", tmp_path / "i", "--json").json["blocks"] == 1
