"""Other tools' exports, written here from their documented columns."""

import json

import pytest

from hacktrace import InputError, ReadingOptions, Unit, import_case, load_subnetwork
from tests.tables.rows import notices_of, rows_of

A, B, C, TOKEN, FAKE = (f"0x{letter * 40}" for letter in "abcde")
NOON = "2023-01-13 12:00:00"
START = f'"1","1673611200","{NOON}"'
TRANSACTIONS = (
    '"Transaction Hash","Blockno","UnixTimestamp","DateTime (UTC)","From","To","ContractAddress",'
    '"Value_IN(ETH)","Value_OUT(ETH)","CurrentValue @ $1,650.12/Eth","TxnFee(ETH)","TxnFee(USD)",'
    '"Historical $Price/Eth","Status","ErrCode","Method"\n'
)


def merge(*files):
    return import_case(files, files[0].parent / "theft", overwrite=True)


def transaction(txid, sender, receiver, into, out, status="", error="", created=""):
    cells = [sender, receiver, created, into, out, 1, 0.001, 1.6, 1500, status, error, "Transfer"]
    return f'"{txid}",{START},' + ",".join(f'"{cell}"' for cell in cells) + ",\n"


def test_etherscan_transactions(load):
    subnetwork = load(
        TRANSACTIONS
        + transaction("0x1", A.upper().replace("X", "x"), B, "1000.000000000000000001", 0)
        + transaction("0x2", B, C, 0, 900, "Error(0)", "Reverted")
        + transaction("0x3", B, "", 0, 1.5, created=C)
    )
    assert rows_of(subnetwork) == [(NOON, A, B, "1000.000000000000000001"), (NOON, B, C, "1.5")]
    assert subnetwork.unit == Unit("ETH", 18)
    assert notices_of(subnetwork)["failed_left_out"] == {"file": "transfers.csv", "count": 1}


def test_etherscan_internal_transactions(load):
    header = (
        "Txhash,Blockno,UnixTimestamp,DateTime,ParentTxFrom,ParentTxTo,ParentTxETH_Value,From,TxTo,"
        "ContractAddress,Value_IN(BNB),Value_OUT(BNB),CurrentValue @ $300/BNB,"
        "Historical $Price/BNB,Status,ErrCode,Type\n"
    )
    row = f"0x1,{START},{C},{C},77,{A},{B},,2.5,0,750,290"
    subnetwork = load(f"{header}{row},0,,call\n{row},1,Out of gas,call\n")
    assert (rows_of(subnetwork), subnetwork.unit.name) == ([(NOON, A, B, "2.5")], "BNB")


API = "complete,blockNumber,timeStamp,hash,nonce,from,to,value,gasUsed,isError\n"
API_ROW = f"false,1,1673611200,0x1,7,{A},{B},{5 * 10**18},21000,0\n"


def test_joined_histories_count_a_transaction_once_and_by_the_tools_own_state(load):
    subnetwork = load(API + API_ROW * 2 + f"true,1,1673611200,0x2,8,{A},{B},1,21000,1\n")
    assert rows_of(subnetwork) == [(NOON, A, B, "5")]
    assert notices_of(subnetwork)["listed_twice"]["count"] == 1
    assert notices_of(subnetwork)["state_overruled"]["column"] == "complete"


def test_equal_internal_transfers_of_one_transaction_both_count(load):
    assert len(rows_of(load(API.replace("nonce", "traceId") + API_ROW * 2))) == 2


def test_real_joined_histories(data):
    ronin = data / "thefts/ronin"
    options = ReadingOptions(ronin / "sources.csv", ronin / "terminals.csv")
    subnetwork = load_subnetwork(data / "ethereum/txlist.parquet", options)
    source = (ronin / "sources.csv").read_text().strip()
    paid = subnetwork.named_transfers().filter(sender=source)["amount"].sum()
    assert round(subnetwork.unit.decimal(int(paid))) == 182_166


def test_exports_of_two_addresses_count_shared_transfers_once(save):
    seen_by_a = transaction("0x1", A, B, 0, 5) * 2
    seen_by_b = transaction("0x1", A, B, 5, 0) * 2 + transaction("0x2", B, C, 0, 0.5)
    files = [save(TRANSACTIONS + seen_by_a, "a.csv"), save(TRANSACTIONS + seen_by_b, "b.csv")]
    merged = merge(*files)
    assert [row[3] for row in rows_of(merged)] == ["5", "0.5"]
    assert notices_of(merged)["shared_rows"] == {"count": 1}


TOKENS = (
    "Transaction Hash,Blockno,UnixTimestamp,DateTime (UTC),From,To,TokenValue,USDValueDayOfTx,"
    "ContractAddress,TokenName,TokenSymbol\n"
    f'0x1,{START},{A},{B},"1,250","$1,250.10",{TOKEN},Tether USD,USDT\n'
    f'0x2,{START},{A},{C},"9,999,999",$0.00,{FAKE},Tether USD,USDT\n'
)


def test_a_token_is_its_contract_and_not_its_symbol(load):
    for dialect in ({}, {"asset": "USDT"}):
        with pytest.raises(InputError, match=f"several assets.*{TOKEN}.*{FAKE}"):
            load(TOKENS, **dialect)
    subnetwork = load(TOKENS, asset=TOKEN.upper())
    assert (rows_of(subnetwork), subnetwork.unit.name) == ([(NOON, A, B, "1250")], "USDT")
    assert notices_of(subnetwork)["other_assets_left_out"]["count"] == 1


def test_assets_can_be_counted_by_their_value(load):
    subnetwork = load(TOKENS, columns={"amount": "USDValueDayOfTx"})
    assert [row[3] for row in rows_of(subnetwork)] == ["1250.1", "0"]
    assert subnetwork.unit.name == "USD"
    assert notices_of(subnetwork)["assets_counted_by_value"]["count"] == 2


def answer(*changes):
    usual = {"blockNumber": "1", "timeStamp": "1673611200", "hash": "0x1", "from": A, "to": B}
    usual |= {"gas": "21000", "contractAddress": ""}
    return json.dumps({"status": "1", "message": "OK", "result": [usual | c for c in changes]})


def test_etherscan_api_counts_wei_past_64_bits(load):
    wei = "12345678901234567890123"
    subnetwork = load(answer({"value": wei, "isError": "0"}, {"value": "7", "isError": "1"}))
    assert rows_of(subnetwork) == [(NOON, A, B, "12345.678901234567890123")]
    assert subnetwork.unit.name == "ETH"


def test_etherscan_api_tokens_have_their_own_decimals(load):
    token = {"value": "1250000000", "tokenSymbol": "USDT", "tokenDecimal": "6"}
    assert rows_of(load(answer(token | {"contractAddress": TOKEN}))) == [(NOON, A, B, "1250")]


def test_pathfinder_has_satoshis_fees_and_labels(load):
    subnetwork = load(
        "Tx_hash,Value_raw,Value_in_base_currency,Value_eur,Value_usd,Currency,Height,"
        "Timestamp_utc,Sending_address,Sending_address_label,Receiving_address,"
        "Receiving_address_label\n"
        f"aa,150000001,1.5,3,4,btc,7,{NOON},1Thief,,3Exchange,Kraken\n"
        f"aa,-2000,-0.00002,0,0,btc,7,{NOON},1Thief,,Gebühr,\n"
    )
    expected = [(NOON, "1Thief", "", "0.00002"), (NOON, "1Thief", "3Exchange", "1.50000001")]
    assert (rows_of(subnetwork), subnetwork.unit) == (expected, Unit("BTC", 8))
    assert subnetwork.nodes.select("node", "label").rows() == [
        ("1Thief", None),
        ("3Exchange", "Kraken"),
    ]


@pytest.mark.parametrize("second", ["Account", "Account.1"])
def test_amlworld_accounts_belong_to_their_bank(load, second):
    content = (
        f"Timestamp,From Bank,Account,To Bank,{second},Amount Received,Receiving Currency,"
        "Amount Paid,Payment Currency,Payment Format,Is Laundering\n"
        "2023/01/13 12:00,010,8000EBD30,10,8000EBD30,3697.34,US Dollar,3697.34,US Dollar,ACH,1\n"
        "2023/01/13 12:00,10,8000EBD30,3,800E5,9.5,Euro,9.5,Euro,Wire,0\n"
    )
    with pytest.raises(InputError, match="several assets"):
        load(content)
    expected = [(NOON, "010:8000EBD30", "10:8000EBD30", "3697.34")]
    assert rows_of(load(content, asset="US Dollar")) == expected


def test_files_in_different_assets_are_not_added_up(save):
    def file(header, amount):
        return save(f"time,from,to,{header}\n{NOON},a,{header},{amount}\n", f"{header}.csv")

    merged = merge(file("amount_btc", 0.5), file("amount_sat", 7))
    assert [row[3] for row in rows_of(merged)] == ["0.5", "0.00000007"]
    with pytest.raises(InputError, match="cannot be added up"):
        merge(file("amount_btc", 1), file("amount_eth", 1))


@pytest.mark.parametrize(
    ("header", "cells", "dialect", "unit"),
    [
        ("amount", ("1", "2"), {}, ""),
        ("amount", ("1", "2"), {"unit": "satoshis"}, "sat"),
        ("Amount (€)", ("1", "2"), {}, "EUR"),
        ("amount", ("$1", "2"), {}, "USD"),
        ("amount", ("$1", "$2"), {"unit": "CAD"}, "CAD"),
        ("amount_cad", ("$1", "$2"), {}, "CAD"),
        ("amount,currency", ("1,btc", "2,XBT"), {}, "BTC"),
        ("amount,currency", ("1,BTC", "2,BTC"), {"unit": "sat"}, "sat"),
        ("amount,currency", ("$1,CAD", "$2,CAD"), {}, "CAD"),
        ("amount,token", ("$1,ETH", "$2,DAI"), {}, "USD"),
        ("value_usd,token", ("1,ETH", "2,DAI"), {}, "USD"),
        ("value_usd,token", ("1,ETH", "2,DAI"), {"asset": "DAI"}, "USD"),
        ("amount", ("$1", "€2"), {}, None),
        ("amount_usd", ("1", "2 EUR"), {}, None),
        ("amount,currency", ("1,USD", "2,EUR"), {}, None),
        ("amount,currency", ("$1,USD", "$2,CAD"), {}, None),
        ("amount,currency", ("1,USD", "2,"), {}, None),
        ("amount_eth,token", ("1,ETH", "2,DAI"), {}, None),
        ("amount_eth", ("1", "2"), {"unit": "USD"}, None),
        ("amount_btc", ("1", "2"), {"unit": "sat"}, None),
        ("amount", ("1", "2"), {"asset": "BTC"}, None),
    ],
)
def test_the_unit_is_stated_once_or_refused(load, header, cells, dialect, unit):
    content = f"time,from,to,{header}\n" + "".join(f"{NOON},a,b,{cell}\n" for cell in cells)
    if unit is None:
        with pytest.raises(InputError, match=r"asset|is not in|converts nothing"):
            load(content, **dialect)
    else:
        assert load(content, **dialect).unit.name == unit
