import polars as pl
import pytest

from hacktrace import load_subnetwork
from tests.trace.chains import BTC, REST, address, outpoints

KRAKEN = ("hot", "Kraken", "exchange")


@pytest.fixture
def loot(chain):
    return chain.fund(("thief", 10 * BTC))[0]


@pytest.fixture
def deposit(chain, loot):
    return chain.spend([loot], ("deposit", 4 * BTC), ("thief 2", REST))[0]


def sweep(chain, *coins, strangers, into="hot"):
    return chain.spend([*coins, *chain.strangers(strangers)], (into, REST))[0]


def test_a_labelled_address_ends_the_trace(chain, trace, loot, deposit):
    chain.move(deposit)
    traced = trace(loot, labels=[("deposit", "Kraken", "exchange")])
    (row,) = traced.deposits.to_dicts()
    assert (row["address"], row["label"], row["reason"]) == (address("deposit"), "Kraken", "label")
    assert (row["stolen"], row["lower"], row["label_source"]) == (4 * BTC, 4 * BTC, "labels.csv")
    assert traced.transactions == 1


@pytest.mark.parametrize("strangers", [8, 30])
def test_the_deposit_is_reported_rather_than_the_hot_wallet(chain, trace, loot, deposit, strangers):
    chain.move(sweep(chain, deposit, strangers=strangers))
    traced = trace(loot, labels=[KRAKEN])
    assert outpoints(traced.deposits) == [deposit]
    assert traced.deposits["service", "reason", "label_address"].row(0) == (
        "Kraken",
        "sweep",
        address("hot"),
    )


def test_unlabelled_deposits_to_one_wallet_are_one_service(chain, trace, loot):
    *deposits, rest = chain.spend([loot], ("d1", BTC), ("d2", BTC), ("thief 2", REST))
    for coins in ([], *zip(deposits, strict=True), []):
        sweep(chain, *coins, strangers=10)
    again, _ = chain.spend([rest], ("d1", BTC), ("thief 3", REST))
    traced = trace(loot)
    assert outpoints(traced.deposits) == [*deposits, again]
    assert set(traced.deposits["service"]) == {f"Unlabelled service {address('hot')}"}
    assert "10 other addresses" in traced.deposits["detail"][0]
    assert any("No labels" in text for text in traced.notices)
    assert trace(loot, detect_services=False).deposits.is_empty()


def test_deposits_that_pay_withdrawals_are_found_but_an_unknown_mix_is_not(chain, trace, loot):
    paid, mixed = chain.spend([loot], ("d1", BTC), ("d2", BTC))
    withdrawals = [(chain.fresh(), BTC + n) for n in range(6)]
    chain.spend([paid, *chain.strangers(11)], *withdrawals, ("change", REST))
    chain.spend([mixed, *chain.strangers(11)], *[(chain.fresh(), BTC - 99) for _ in range(12)])
    assert outpoints(trace(loot).possible_deposits) == [paid]


@pytest.mark.parametrize("clean", [0, 12])
def test_a_thief_who_gathers_592_outputs_is_no_service(chain, trace, loot, clean):
    parts = chain.spend([loot], *[(chain.fresh(), 1_600_000 + n) for n in range(592)])
    gathered = sweep(chain, *parts, strangers=clean, into="thief 2")
    paid, _ = chain.spend([gathered], ("hot", BTC), ("thief 3", REST))
    assert outpoints(trace(loot, labels=[KRAKEN]).deposits) == [paid]


def test_a_thief_who_reuses_one_address_is_no_service(chain, trace, loot):
    parts = chain.spend([loot], *[(chain.fresh(), 15_000_000 + n) for n in range(60)])
    coins = [chain.move(part, "collector") for part in parts]
    for _ in range(40):  # well-known loot draws dust
        chain.fund(("collector", 600))
    for coin in coins:
        chain.spend([coin], (chain.fresh(), 1_000_000), ("collector", REST))
    assert trace(loot).balance.services == 0


def test_a_few_clean_coins_do_not_make_the_thiefs_wallet_a_deposit(chain, trace, loot, deposit):
    paid = sweep(chain, deposit, strangers=2)
    assert outpoints(trace(loot, labels=[KRAKEN]).deposits) == [paid]


def test_coins_from_the_thiefs_own_mixes_are_no_strangers(chain, trace, loot):
    *premix, change = chain.spend([loot], *[(n, 5_010_000) for n in range(9)], ("change", REST))
    chain.spend([change, *[chain.whirlpool(coin)[0] for coin in premix]], ("thief 2", REST))
    balance = trace(loot).balance
    assert (balance.services, balance.mixed) == (0, 9 * 5_010_000)


def test_a_gathering_into_an_address_used_once_is_followed_and_announced(
    chain, trace, loot, deposit
):
    gathered = sweep(chain, deposit, strangers=10, into="once")
    chain.move(gathered)
    traced = trace(loot)
    assert traced.deposits.is_empty()
    assert any(gathered.txid in text for text in traced.notices)


def test_a_deposit_forwarded_alone_shows_by_its_receivers_history(
    chain, trace_on_index, loot, deposit
):
    for coin in [deposit, *chain.strangers(25)]:
        chain.move(coin, "hot")
    for labels in ([], [KRAKEN]):
        assert outpoints(trace_on_index(loot, labels=labels).deposits) == [deposit]


def test_a_busy_address_and_a_large_cluster_are_one_sign_each(chain, trace_on_index, loot):
    sweep(chain, chain.fund(("old deposit", BTC))[0], strangers=120)
    for coin in [chain.spend([c], ("casino", 10**6), (c, REST))[0] for c in chain.strangers(30)]:
        chain.move(coin)
    *paid, _ = chain.spend([loot], ("casino", 2 * BTC), ("old deposit", BTC), ("thief 2", REST))
    chain.move(paid[0])
    deposits = trace_on_index(loot).possible_deposits
    assert outpoints(deposits) == paid
    assert "paid by 30 other addresses" in deposits["detail"][0]
    assert "together with 120 addresses" in deposits["detail"][1]


@pytest.mark.parametrize("defines", [True, False])
def test_only_a_cluster_defining_label_spreads(chain, trace, loot, deposit, defines):
    chain.spend([deposit, *chain.fund(("hot", 9 * BTC))], ("customer", BTC), ("change", REST))
    deposits = trace(loot, labels=[(*KRAKEN, defines)]).deposits
    expected = [(address("deposit"), "cluster label", address("hot"))] * defines
    assert deposits["address", "reason", "label_address"].rows() == expected


def test_a_seed_can_be_a_deposit(chain, trace, loot):
    chain.move(loot)
    assert outpoints(trace(loot, labels=[("thief", "Kraken", "exchange")]).deposits) == [loot]


def test_conflicts_are_shown_and_a_sanction_is_no_service(chain, trace, loot, deposit):
    rows = [("deposit", name, "exchange") for name in ("Kraken", "Binance")]
    traced = trace(loot, labels=[*rows, ("thief 2", "Lazarus", "sanction")])
    assert "Binance" in traced.deposits["conflicts"].item()
    assert any("disagree" in text for text in traced.notices)
    assert traced.unspent["label"].to_list() == ["Lazarus"]


def test_seized_coins_have_their_own_class_and_role(chain, trace, loot, deposit):
    traced = trace(loot, labels=[("deposit", "US government", "seized")])
    assert (traced.balance.seized, traced.balance.services) == (4 * BTC, 0)
    nodes = load_subnetwork(trace.case).nodes
    assert nodes.filter(pl.col("role") == "seized")["label"].to_list() == ["US government"]


def test_dust_from_onlookers_makes_no_sweep(chain, trace, loot, deposit):
    chain.spend([deposit, *chain.strangers(25, 546)], ("thief 3", REST))
    assert trace(loot).deposits.is_empty()


def test_a_label_reached_without_change_points_one_hop_back(chain, trace, loot, deposit):
    chain.move(deposit, "hot")
    assert "may be the one before" in trace(loot, labels=[KRAKEN]).deposits["detail"].item()


def test_gathering_into_the_thiefs_own_address_is_followed(chain, trace, loot):
    *parts, _ = chain.spend([loot], ("a", BTC), ("b", BTC), ("own", REST))
    for part in parts:
        sweep(chain, part, strangers=10, into="own")
    assert trace(loot).deposits.is_empty()
