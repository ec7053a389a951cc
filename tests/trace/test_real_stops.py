"""Deposits, swaps and trades in real blocks."""

import polars as pl
import pytest

from hacktrace import build_index, explain_txids, load_labels, open_index, trace_theft
from tests.cases import codes
from tests.esplora_server import EsploraServer, read_blocks

NO_LABELS = load_labels([], stored=False)
SCAM = "d1f39712d81340922dea2066ed4d51087152eec5ca5c2a09fe9a26913b96dfec:0"
SWAP = "6f88cb9f243c36d7e704bafe3cf90146fef7660f5d33dee4fe00f27d55d9b00a:1"
TO_DERIBIT = "a2574e2e576e5e7607cccb97c04d4c0805c1028a67312e17396a7eb01330f89f:1"
IN_2009 = [
    "03a3aaeeccaab92d0d1172cd80d82ca110ddaae76be274f658530176816159ad:0",
    "6a71cea2c4e66ea163932b1ea199c1056f6728f3e1287946ed2a0892b918bf0e:0",
]


@pytest.fixture(scope="module")
def window(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    build_index(data / "blocks/831328-831335", folder)
    return open_index(folder)


@pytest.fixture(scope="module")
def truth(data):
    return data / "truth-831328"


@pytest.fixture(scope="module")
def labels(truth):
    return load_labels([truth / "labels.csv"], stored=False)


def test_a_payment_straight_into_an_exchange_is_the_deposit(window, truth, labels):
    rows = pl.read_csv(truth / "deposits.csv").unique("sweep", keep="first", maintain_order=True)
    assert rows.height > 3
    for output, exchange in rows["output", "exchange"].rows():
        named, bare = (trace_theft([output], window, labels=used) for used in (labels, NO_LABELS))
        assert named.deposits["label", "grade", "hops"].rows() == [(exchange, "confirmed", 0)]
        assert bare.ends["grade", "hops"].rows() in ([("probable", 0)], [("possible", 0)])


def test_those_who_withdrew_get_no_draft(window, labels):
    trace = trace_theft([SCAM], window, labels=labels)
    assert trace.ends["txid", "vout"].rows() == [(SCAM[:64], 0)]
    assert trace.balance.services + trace.balance.pooled == trace.stolen


def test_a_withdrawal_whose_change_returns_to_the_exchange_ends_the_trace(window, labels):
    deposits = trace_theft([TO_DERIBIT], window, labels=labels).deposits
    (deposit,) = deposits.filter(label="Deribit").to_dicts()
    assert (deposit["txid"][:8], deposit["vout"]) == ("68f8d7ce", 28)


def test_a_swap_ends_the_trace_on_the_index_and_on_a_server(window, data, run, tmp_path):
    with EsploraServer(read_blocks(data / "blocks/831328-831335")) as server:
        for source in (("--index", window.folder), ("--esplora", server.url)):
            case = tmp_path / source[0].strip("-")
            found = run("trace", SWAP, *source, "--out", case, "--json").json
            (swap,) = found["swaps"]
            assert found["balance"]["swapped"] == swap["stolen"] == 299_990_084
            assert (swap["protocol"], swap["asset"]) == ("THORChain", "ETH.ETH")
            assert swap["destination"].lower().startswith("0x7d157550")
            assert run("verify", case).status == 0
    assert swap["destination"] in run("path", case, swap["address"]).out
    run("export", case, "--format", "csv", "--table", "swaps", "--out", tmp_path / "swaps.csv")
    assert swap["destination"] in (tmp_path / "swaps.csv").read_text()


def test_a_sanction_moves_no_stop_and_counts_change_once(window, tmp_path):
    seed = "1c7b192a6a2dc0e519032a71b2fe05a232a927c9c654622a05b65c13a80d4ee6:0"
    listed = tmp_path / "labels.csv"
    listed.write_text(
        "address,label,category\nbc1qkrpj8sp9hm0xlp7622l6mtd8sjvz8hmzt79vyp,X,sanction"
    )
    trace = trace_theft([seed], window, labels=load_labels([listed], stored=False))
    assert trace.balance == trace_theft([seed], window, labels=NO_LABELS).balance
    assert trace.flagged["stolen"].to_list() == [53_386_159]
    assert explain_txids([trace.swaps["txid"].item()], window)[0].swap.vout == 1


def test_one_sweep_is_one_sign(window):
    seed = "71eb73e7e4c3351bd60fdb4ffb9d7e37668fee066168e8e3a7313159a6323247:3"
    assert trace_theft([seed], window, labels=NO_LABELS).ends["grade"].to_list() == ["possible"]


def test_what_a_vault_writes_is_no_swap(window, truth):
    memos = pl.read_csv(truth / "memos.csv")
    written = memos.filter(pl.col("memo").str.contains("^(OUT|consolidate)"))["txid"]
    assert len(written) > 10
    for txid in written.gather_every(4):
        assert trace_theft([txid], window, labels=NO_LABELS).swaps.filter(txid=txid).is_empty()


def test_there_were_no_services_in_2009(data, tmp_path):
    build_index(data / "blocks/0-4312", tmp_path)
    trace = trace_theft(IN_2009, tmp_path, labels=NO_LABELS)
    assert trace.transactions > 0
    assert trace.balance.unspent + trace.balance.fees == trace.stolen


def test_a_sellers_proceeds_are_no_change(window, truth):
    trades = map(window.transaction, (truth / "trades.txt").read_text().split())
    trade = next(each for each in trades if window.transaction(each.inputs[-1].outpoint.txid))
    sold = [at for at, spent in enumerate(trade.inputs) if spent.signs_alone]
    trace = trace_theft([str(trade.inputs[-1].outpoint)], window, labels=NO_LABELS)
    marked = trace.outputs.filter(txid=trade.txid).drop_nulls("remark")
    assert marked["vout"].to_list() == sold
    assert marked["change"].is_null().all()
    assert "bought_in_trades" in codes(trace.notices)
    (explained,) = explain_txids([trade.txid], window, labels=NO_LABELS)
    assert [each.vout for each in explained.outputs if each.pays_seller and not each.change] == sold


def test_a_force_close_is_named(window, truth):
    txid = (truth / "force-closes.txt").read_text().split()[0]
    outputs = trace_theft([txid], window, labels=NO_LABELS).outputs.filter(txid=txid)
    assert outputs["remark"].str.contains("Lightning").all(ignore_nulls=False)
