import pytest

from hacktrace import Dialect, InputError, Seeds, build_index, open_case, trace_theft, verify_case
from tests.esplora_server import EsploraServer
from tests.trace.chains import BTC, FEE, REST, address, digest
from tests.trace.histories import EXPORTS, Wallet


@pytest.fixture
def wallet():
    return Wallet()


def seeds_of(wallet, *given, **more):
    return trace_theft(Seeds(tuple(map(str, given)), **more), wallet.chain.memory()).seeds.given


def notices(trace):
    return {notice.code: notice.fields for notice in (*trace.saving_notices, *trace.notices)}


@pytest.mark.parametrize("name", ["04-electrum-history.csv", "05-address-history.json"])
def test_the_payers_change_is_no_part_of_the_theft(data, tmp_path, name):
    build_index(data / "small/00-chain", tmp_path / "index")
    assert trace_theft(data / "small" / name, tmp_path / "index").stolen == BTC - FEE


@pytest.mark.parametrize("tool", EXPORTS)
def test_only_what_left_the_wallet_is_stolen(wallet, tmp_path, tool):
    wallet.pay()  # to itself
    loot = wallet.pay(("thief", 3 * BTC), ("thief 2", BTC // 7), change="victim 2")
    trace = trace_theft(wallet.export(tool, tmp_path), wallet.chain.memory())
    assert (trace.seeds.given, trace.stolen) == (tuple(map(str, loot)), 3 * BTC + BTC // 7)
    assert notices(trace)["history_read"]["payments"] == 1
    assert "history_change_left_out" in notices(trace)


@pytest.mark.parametrize("tool", EXPORTS)
def test_of_several_payments_none_is_guessed(wallet, tmp_path, tool):
    rent, loot, rescue = (wallet.pay((owner, BTC)) for owner in ("landlord", "thief", "new wallet"))
    file = wallet.export(tool, tmp_path)
    with pytest.raises(InputError) as refusal:
        seeds_of(wallet, file)
    assert all(paid.txid in str(refusal.value) for paid in (rent, loot, rescue))
    assert seeds_of(wallet, file, loot.txid) == (str(loot),)
    since = [*wallet.entries()][2].time
    with pytest.raises(InputError, match="2 payments"):
        seeds_of(wallet, file, since=since)
    assert seeds_of(wallet, file, since=since, excluded=(rescue.txid,)) == (str(loot),)
    assert seeds_of(wallet, file, since=since, all_payments=True) == (str(loot), str(rescue))


def test_a_row_with_only_a_date_is_not_lost_to_since(wallet, tmp_path):
    loot = wallet.pay(("thief", BTC))
    entry = [*wallet.entries()][-1]
    (tmp_path / "h.csv").write_text(f"date,txid,amount\n{entry.when[:10]},{loot.txid},-1\n")
    assert seeds_of(wallet, tmp_path / "h.csv", since=entry.time) == (str(loot),)


def test_overlapping_exports_and_moves_between_own_accounts_count_for_nothing(wallet, tmp_path):
    moved, loot = wallet.pay(("savings", BTC)), wallet.pay(("thief", 2 * BTC))
    file = wallet.export("Electrum 4.5", tmp_path)
    (tmp_path / "savings.csv").write_text(f"txid,amount,balance\n{moved.txid},1,1\n")
    assert seeds_of(wallet, file, file, tmp_path / "savings.csv") == (str(loot),)


def test_a_replaced_payment_and_one_off_the_chain_are_not_the_theft(wallet, tmp_path):
    loot = wallet.pay(("thief", BTC))
    (tmp_path / "h.csv").write_text(
        f"txid,amount,status\n{digest(1)},-1,Replaced\n,-0.1,OK\n{loot.txid},-1,OK\n"
    )
    trace = trace_theft(tmp_path / "h.csv", wallet.chain.memory())
    assert (trace.stolen, notices(trace)["history_off_chain"]["count"]) == (BTC, 1)


def test_an_explorers_history_of_one_address(wallet, tmp_path):
    loot = wallet.pay(("thief", BTC), change="victim")
    (tmp_path / "txs.json").write_text(wallet.esplora())
    trace = trace_theft(tmp_path / "txs.json", wallet.chain.memory())
    assert trace.seeds.given == (str(loot),)
    assert notices(trace)["history_of_address"]["owner"] == address("victim")


def test_a_recorded_history_with_no_payment_is_refused(wallet, data):
    with pytest.raises(InputError, match="no payment of bitcoin out"):
        seeds_of(wallet, data / "esplora/satoshi-genesis-txs.json")


def test_a_case_keeps_its_seeds_without_the_file(wallet, tmp_path):
    loot = wallet.pay(("thief", BTC))
    file = wallet.export("Sparrow in satoshis", tmp_path)
    trace_theft(Seeds((str(file),), all_payments=True), wallet.chain.memory(), tmp_path / "case")
    file.unlink()
    wallet.chain.spend([loot], ("mule", REST))
    after = open_case(tmp_path / "case").refresh(wallet.chain.memory()).after
    assert (after.seeds, after.transactions) == (Seeds((str(loot),)), 1)
    assert verify_case(tmp_path / "case").differences == ()


def test_a_server_learns_only_of_the_theft(wallet, run, tmp_path, home):
    rent, loot = wallet.pay(("landlord", BTC)), wallet.pay(("thief", 2 * BTC))
    income = wallet.chain.transactions[0].txid
    file = wallet.export("Ledger Live", tmp_path)
    with EsploraServer(wallet.chain.transactions) as server:
        done = run("trace", file, loot.txid, "--esplora", server.url, "--out", home / "c", "--json")
    assert done.json["stolen"] == 2 * BTC
    assert not any(txid in asked for asked in server.requests for txid in (rent.txid, income))


@pytest.mark.parametrize(
    "text, whole",
    [
        ("index,txid\n0,{0}\n1,{1}\n", True),
        ("n;hash\n2;{1}\n1;{0}\n", True),
        (",txid\n0,{0}\n1,{1}\n", True),
        ("1. {0}\n2. {1}\n", True),
        ("txid,amount\n{0},5\n{1},6\n", True),
        ("txid,index\n{0},1\n{1},1\n", False),
        ("index,txid\n1,{0}\n1,{1}\n", False),
        ("index,txid,vout\n0,{0},1\n1,{1},1\n", False),
        ("txid,vout,type\n{0},1,sent\n{1},1,sent\n", False),
    ],
)
def test_a_row_number_is_no_vout(wallet, tmp_path, text, whole):
    txids = [wallet.pay((owner, BTC)).txid for owner in ("thief", "thief 2")]
    (tmp_path / "seeds.csv").write_text(text.format(*txids))
    expected = {txid if whole else f"{txid}:1" for txid in txids}
    assert {*seeds_of(wallet, tmp_path / "seeds.csv")} == expected


def test_an_amount_beside_a_txid_leaves_the_change_out(wallet, tmp_path):
    first, second = wallet.pay(("thief", BTC)), wallet.pay(("thief", 2 * BTC))
    file = tmp_path / "seeds.csv"
    file.write_text(f"txid,amount\n{first.txid},1\n{second.txid},2.5\n")
    trace = trace_theft(file, wallet.chain.memory())
    assert trace.seeds.given == (str(first), second.txid)
    assert notices(trace)["amounts_chose_outputs"]["count"] == 1
    assert str(first) in seeds_of(wallet, file, excluded=(f"{first.txid}:0",))
    whole = trace_theft(file, wallet.chain.memory(), dialect=Dialect(columns={"seed": "txid"}))
    assert whole.seeds.given == (first.txid, second.txid)


@pytest.mark.parametrize("header", ["transaction_hash,label,value,timestamp", "txid,note,btc,day"])
def test_an_owners_label_is_no_direction(wallet, tmp_path, header):
    income, loot = wallet.coin, wallet.pay(("thief", BTC))
    rows = f"{income.txid},Withdrawal,10,\n{loot.txid},Deposit,-1.00001,\n"
    (tmp_path / "h.csv").write_text(f"{header}\n{rows}")
    assert seeds_of(wallet, tmp_path / "h.csv") == (str(loot),)


@pytest.mark.parametrize("amount", ["0.01", "0.0102"])
def test_a_withdrawal_is_one_output_of_the_exchanges_batch(wallet, tmp_path, amount):
    *_, loot = wallet.pay(("a", BTC // 100), ("b", 1_020_000), ("thief", BTC // 100))
    thief = address(wallet.chain.transactions[-1].outputs[-1].script)
    file = tmp_path / "withdrawals.csv"
    file.write_text(
        "Date(UTC),Coin,Network,Amount,TransactionFee,Address,TXID,Status\n"
        f"2024-03-01 10:00:00,BTC,BTC,{amount},0.0002,{thief},{loot.txid},Completed\n"
        "2024-03-02 10:00:00,BTC,BTC,1,0.0002,,,Cancelled\n"
    )
    assert seeds_of(wallet, file) == (str(loot),)
