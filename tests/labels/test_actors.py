import polars as pl
import pytest

from hacktrace import Kind, Labels, add_label_set, load_labels, read_trace
from hacktrace.labels import is_sanctioned, is_swap_service, labels_in


def table(*names, category="exchange"):
    rows = (f'w{at},"{name}","{category}"\n' for at, name in enumerate(names))
    return "address,label,category\n" + "".join(rows)


def holders(labels):
    return [label.holder for label in labels_in(labels.table())]


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("Binance", ["binance", "Binance.com", "binance cold wallet 3", "BINANCE 14"]),
        ("Binance US", ["Binance.US", "binanceus", "Binance US hot wallet"]),
        ("OKX", ["okex", "okx reserves wallets", "OKX (cold)"]),
        ("Acme Coins", ["ACME COINS", "acme coins hot wallet", "Acme Coins: Cold Storage #2"]),
    ],
)
def test_the_spellings_of_one_actor_give_one_name(load, name, spellings):
    for order in spellings, spellings[::-1]:
        labels = load("a.csv", table(*order))
        assert set(holders(labels)) == {name}
        assert labels.table()["label"].to_list() == order


@pytest.mark.parametrize(
    "names",
    [
        ["Binance", "Binance US", "Binance Pool", "Binance TR", "Binance.je", "Fake Binance"],
        ["Bitcoin.de", "Bitcoin.com", "Bit-X", "BitX", "Betcoin.ag", "Betcoin.tm"],
        ["Exchange 1", "Exchange 2", "Acme 1", "Acme 2"],
        ["Unknown exchange hot wallet 1", "Unknown exchange hot wallet 2"],
        ["Liberty", "Liberty Reserve", "Bitget", "Bitget Wallet", "Kraken", "Kraken Market"],
        ["火币", "币安"],
    ],
)
def test_different_businesses_keep_their_names(load, names):
    assert holders(load("a.csv", table(*names))) == names


def test_a_label_that_names_no_service_is_left_alone(load):
    labels = load("a.csv", table("binance 2") + "x,binance 2,victim\n")
    assert holders(labels) == ["Binance", "binance 2"]


@pytest.mark.parametrize("column", ["actor", "entity"])
def test_a_column_names_the_actor(load, column):
    rows = "a,Hot,exchange,acme\nb,Cold,exchange,Acme\nc,One,bank,unknown\nd,Two,bank,unknown\n"
    labels = load("a.csv", f"address,label,category,{column}\n{rows}")
    assert holders(labels) == ["Acme", "Acme", "One", "Two"]


def test_an_actor_pack_names_ids_and_keeps_namesakes_apart(home, tmp_path):
    (packs := tmp_path / "packs").mkdir()
    ids = "acmeltd", "1coin", "1coincom", "okex"
    tags = ", ".join(f"{{address: {id}, actor: {id}}}" for id in ids)
    (packs / "a.yaml").write_text(f"label: reserves\ncategory: exchange\ntags: [{tags}]")
    names = zip(ids, ["Acme", "1Coin", "1Coin", "OKEx Group"], strict=True)
    actors = ", ".join(f"{{id: {id}, label: {name}}}" for id, name in names)
    (packs / "all.actorpack.yaml").write_text(f"actors: [{actors}, {{id: x}}, y]")
    (packs / "bad.actorpack.yaml").write_text("actors: [")
    assert [notice.code for notice in add_label_set(packs).notices] == ["label_file_skipped"]
    assert holders(load_labels()) == ["1Coin (1coin)", "1Coin (1coincom)", "Acme", "OKX"]


def test_sets_and_files_agree_on_a_name(home, tmp_path):
    for at, name in enumerate(["ACME cold wallet", "Acme", "acme"]):
        (tmp_path / f"{at}.csv").write_text(f"address,label,category\nw{at},{name},exchange\n")
    add_label_set(tmp_path / "0.csv")
    add_label_set(tmp_path / "1.csv")
    labels = load_labels(tmp_path / "2.csv")
    assert [labels.on([w])[w][0].holder for w in ("w0", "w1", "w2")] == ["Acme"] * 3


def test_the_labels_of_a_case_keep_their_recorded_actor(load):
    recorded = load("a.csv", table("x")).table().with_columns(actor=pl.lit("okex"))
    assert holders(Labels.of(recorded)) == ["okex"]


def test_a_trace_totals_by_actor_and_still_verifies(run, demo, home, tmp_path):
    written = pl.read_csv(demo / "chain/labels.csv").with_row_index()
    cold = pl.format("{} cold wallet {}", pl.col("label").str.to_uppercase(), "index")
    spelled = pl.when(pl.col("index") % 2 == 0).then(cold).otherwise("label")
    written.with_columns(label=spelled).drop("index").write_csv(tmp_path / "spelled.csv")
    seeds = demo / "chain/seeds/steady_leak-1.txt"
    services = []
    for file in demo / "chain/labels.csv", tmp_path / "spelled.csv":
        case = tmp_path / file.stem
        assert (
            run("trace", seeds, "--index", demo / "index", "--labels", file, "--out", case).status
            == 0
        )
        services.append(read_trace(case).deposits["service"].str.to_lowercase().sort().to_list())
        assert run("verify", case).status == 0
    assert services[0] == services[1]
    assert any(name.startswith("simulated") for name in services[0])


def test_real_sets_agree_and_no_two_actors_are_joined(data):
    labels = load_labels([data / "labels/tagpacks", data / "truth-831328/labels.csv"], stored=False)
    services = labels_in(labels.table([Kind.SERVICE]))
    holder = {label.label: label.holder for label in services}
    for name in "Binance", "Bitfinex", "Crypto.com", "Deribit", "Huobi", "KuCoin", "OKX":
        assert {holder[text] for text in holder if text.lower().startswith(name.lower())} == {name}
    assert holder["swisborg reserve wallets"] == "SwissBorg"
    assert (holder["CoinJar.com"], holder["Just-Dice.com"]) == ("CoinJar", "Just-Dice.com")
    explorer = {each.label: each.holder for each in services if "walletexplorer" in each.origin}
    assert len(set(explorer.values())) == len(explorer)


@pytest.mark.parametrize(
    ("category", "kind", "swaps", "sanctioned"),
    [
        *[(c, "service", True, False) for c in ("defi_bridge", "defi_dex", "bridge", "swap")],
        *[(c, "service", True, False) for c in ("Cross-chain swap", "swap service", "DEX vault")],
        ("exchange", "service", False, False),
        ("exchange, bridge?", "service", False, False),
        ("bridge hack", "thief", False, False),
        ("SIM swap", "other", False, False),
        ("sanction", "abuse", False, True),
        ("OFAC SDN", "abuse", False, True),
        ("sanctioned exchange", "service", False, True),
        ("exploit, sanctions", "thief", False, True),
        ("not sanctioned", "other", False, False),
    ],
)
def test_what_a_category_says(load, category, kind, swaps, sanctioned):
    (label,) = labels_in(load("a.csv", table("X", category=category)).table())
    assert (label.kind, is_swap_service(label), is_sanctioned(label)) == (kind, swaps, sanctioned)


def test_copies_of_ofacs_list_are_sanctions(data):
    for file, sanctioned in [
        ("tagpacks/ofac.yaml", True),
        ("tagpacks/lazarus.yaml", True),
        ("sanctioned_addresses_XBT.txt", True),
        ("tagpacks/binance_hack.yaml", False),
    ]:
        labels = labels_in(load_labels(data / "labels" / file, stored=False).table())
        assert set(map(is_sanctioned, labels)) == {sanctioned}
