from datetime import UTC, datetime

import pytest

from hacktrace import InputError
from hacktrace.bitcoin.networks import MAINNET
from hacktrace.trace.utxo.seed_files import read_targets
from tests.trace.chains import BTC, FEE, REST, START, address, digest

TXID, ADDRESS = digest("theft"), address("thief")
CLEAN = (f"{TXID}:1", ADDRESS)


def test_a_txid_takes_every_output_and_points_at_likely_change(chain, trace):
    (coin,) = chain.fund(("victim", 10 * BTC))
    loot, change = chain.spend([coin], ("thief", 7 * BTC), ("victim", REST))
    whole = trace(loot.txid)
    assert whole.stolen == 10 * BTC - FEE
    assert any(str(change) in text and "victim's change" in text for text in whole.notices)
    for unwanted in (change, address("victim")):
        part = trace(loot.txid, excluded=[unwanted])
        assert part.seed_outputs["stolen"].to_list() == [7 * BTC, 0]


def test_seeds_that_overlap_count_once(chain, trace):
    (loot,) = chain.fund(("thief", 10 * BTC))
    later, _ = chain.spend([loot], ("thief 2", 4 * BTC), ("thief 3", REST))
    assert trace(loot, later, loot.txid, address("thief")).stolen == 10 * BTC


def test_a_second_theft_that_spends_some_loot_adds_the_rest(chain, trace):
    (first,), (victims,) = chain.fund(("thief", BTC)), chain.fund(("victim", 100 * BTC))
    (second,) = chain.spend([first, victims], ("thief 2", REST))
    assert trace(first, second).stolen == 101 * BTC - FEE


def test_an_address_counts_what_it_got_but_not_its_own_change(chain, trace):
    chain.fund(("thief", BTC))
    (loot,), (clean,) = chain.fund(("thief", 2 * BTC)), chain.fund(("other", 50 * BTC))
    chain.spend([loot, clean], ("shop", BTC), ("thief", REST))
    assert trace(ADDRESS).stolen == 3 * BTC
    assert trace(ADDRESS, since=datetime.fromtimestamp(START + 1, UTC)).stolen == 2 * BTC


def test_seeds_that_name_nothing_say_so(chain, trace):
    (loot,) = chain.fund(("victim", BTC))
    for seed, words in (
        (TXID, f"no confirmed transaction {TXID} in .*"),
        (f"{loot.txid}:1", "run from 0 to 0"),
        (ADDRESS, f"Nothing was paid to {ADDRESS}"),
    ):
        with pytest.raises(InputError, match=words):
            trace(seed)
    found = {notice.code: notice.fields for notice in trace(loot, ADDRESS).notices}
    assert found["seeds_never_paid"] == {"count": 1, "address": ADDRESS}
    with pytest.raises(InputError, match="none of the outputs"):
        trace(loot, excluded=[ADDRESS])
    with pytest.raises(InputError, match="nothing to trace"):
        trace(loot, excluded=[loot])


@pytest.mark.parametrize(
    "text",
    [
        "{0}:1\n{1}\n",
        "\ufeff{0}:1\r\n{1}\r\n",
        "# the theft\n\n  {0}:1  # first\n\t{1}\u200b\n{0}:01\n",
        "seed\n{0}:1\n{1}",
        'Stolen coins, March\n\nOutpoint;Note\n"{0}:1";größer\n{1};x\n',
        "{0}:1,7.5 BTC\n{1},2 BTC\n",
        "{0}:1 first output\n{1} the thief\n",
        "https://example.org/tx/{0}#vout=1\nbitcoin:{1}?amount=1\n",
        "{2}:1\n{3}\n",
        "txid,vout,address\n{0},1,{4}\n,,{1}\n",
        "Address\tTransaction Hash\tOutput Index\n{4}\t{0}\t1\n{1}\t\t\n",
        '[\n  "{0}:1",\n  "{1}"\n]',
        "{0}:1, {0}:1\n{1} {1}",
    ],
)
def test_seed_files_as_people_save_them(tmp_path, text):
    path = tmp_path / "seeds.txt"
    path.write_bytes(text.format(TXID, ADDRESS, TXID.upper(), ADDRESS.upper(), address(1)).encode())
    assert read_targets([str(path)], MAINNET) == CLEAN


@pytest.mark.parametrize(
    "text, words",
    [
        (f"{TXID}\n{ADDRESS[:-1]}x\n", "line 2: .*checksum"),
        (f"{TXID[:-1]}\n", "line 1: .*63 digits"),
        (f"{TXID[:-1]}O\n", "line 1: .*no txid"),
        (f"{TXID}:first\n", "after the colon"),
        (f"{TXID},1\n", "txid:vout"),
        (f"0x{TXID}\n", "Ethereum"),
        (f"0x{TXID[:40]}\n", "Ethereum"),
        ("tb1qw508d6qejxtdg4y5r3zarvary0c5xw7kxpjzsx\n", "test network"),
        ("bc1qxy2k...0wlh\n", "shortened"),
        ("# nothing\n", "lists no seeds"),
        (f"txid,address\n{TXID},{ADDRESS}\n", "which"),
        (f"{TXID},{ADDRESS}\n", "which"),
    ],
)
def test_a_mistyped_seed_is_refused_with_its_place(tmp_path, text, words):
    (tmp_path / "seeds.txt").write_text(text)
    with pytest.raises(InputError, match=f"seeds.txt.*{words}"):
        read_targets([tmp_path / "seeds.txt"], MAINNET)


def test_a_missing_file_is_not_called_a_bad_address():
    with pytest.raises(InputError, match=r"Cannot read seeds\.csv"):
        read_targets(["seeds.csv"], MAINNET)
