import polars as pl
import pytest

from hacktrace import build_index, load_labels, trace_theft
from hacktrace.bitcoin.addresses import script_of
from tests.esplora_server import EsploraServer, read_blocks
from tests.trace.chains import BTC, REST

EARLY = "0437cd7f8525ceed2324359c2d0ba26006d92d856a9c20fa0241106ee5a597c9:0"
RECENT = "281800a711dd22f05f445b1a7e301690720b73ee99085d30eb855928ba28c2f5:1"


@pytest.mark.parametrize(
    "blocks, seed, expected",
    [
        ("0-4312", EARLY, (8, 5_000_000_000, 5, 0)),
        ("831328-831335", RECENT, (84, 102_011_236, 85, 167_072)),
    ],
)
def test_real_traces_on_the_index_and_on_a_server(data, tmp_path, run, blocks, seed, expected):
    build_index(data / "blocks" / blocks, tmp_path / "index")
    with EsploraServer(read_blocks(data / "blocks" / blocks)) as server:
        for source in (("--index", tmp_path / "index"), ("--esplora", server.url)):
            case = tmp_path / f"case{source[0]}"
            found = run("trace", seed, *source, "--out", case, "--json").json
            balance = found["balance"]
            counted = found["transactions"], balance["unspent"], len(found["unspent"])
            assert (*counted, balance["fees"]) == expected
            assert found["stolen"] == balance["unspent"] + balance["fees"]


def test_the_public_labels_do_not_make_the_bitfinex_thief_an_exchange(data, chain, tmp_path):
    labels = load_labels([data / "labels/tagpacks/hacks.yaml"], stored=False)
    receivers = pl.read_csv(data / "thefts/bitfinex-first-hop/transfers.csv")["to"].unique().sort()
    tagged = sorted(labels.on(receivers))
    assert len(tagged) >= 196
    (victim,) = chain.fund(("victim", 5_000 * BTC))
    loot = chain.spend([victim], *[(script_of(each), BTC) for each in tagged], ("rest", REST))
    chain.spend(loot[:100], ("thief", REST))
    for number, seeds in enumerate(([victim], loot)):
        ledger = chain.index(tmp_path / f"index-{number}")
        trace = trace_theft([*map(str, seeds)], ledger, tmp_path / str(number), labels=labels)
        assert trace.balance.services == 0
        assert any("Bitfinex" in text for text in trace.notices)
