"""Columns that no header accounts for: each is honoured, asked about, or harmless."""

import json
import re
import shlex
from decimal import Decimal

import polars as pl
import pytest

from hacktrace import Dialect, InputError, ReadingOptions, import_case
from tests.tables.rows import notices_of, plain, rows_of

TOKEN, FAKE = (f"0x{letter * 40}" for letter in "cd")
TETHER = "0xdAC17F958D2ee523a2206206994597C13D831ec7"
WEI = ("5000000000000000000", "3000000000000000000", "2000000000000000000")
MILLIONTHS = ("5000000000", "3000000000", "2000000000")


def table(header, cells, amounts=("5", "3", "2"), amount="amount"):
    """Three payments by one thief, at 10:00. `cells` has a bar between rows, or serves all."""
    cells = cells.split("|") if "|" in cells else [cells] * 3
    rows = [f"2023-03-01 10:00,thief,n{n},{amounts[n]},{cells[n]}\n" for n in range(3)]
    return f"time,from,to,{amount},{header}\n" + "".join(rows)


def total(subnetwork):
    amount = subnetwork.unit.decimal(subnetwork.transfers["amount"].sum())
    return f"{plain(amount)} {subnetwork.unit.name}".strip()


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Transaction Status", "Completed|Void|Completed"),
        ("State", "settled|Pending|settled"),
        ("Result", "true|false|TRUE"),
        ("Status", "1|0|1"),
        ("Status", "|Error(0)|"),
        ("Withdrawal status", "Success|Failed: no funds|Success"),
        ("receipt_status", "1.0|0.0|"),
        ("isError", "0.0|1.0|nan"),
        ("isError", "0E-01|1.0E+00|0"),
        ("is_confirmed", "yes|no|yes"),
        ("error", "No error|Out of gas|None"),
        ("isError,txreceipt_status", "0,1|0,0|0,"),
    ],
)
def test_rows_that_moved_no_money_are_left_out(load, header, cells):
    subnetwork = load(table(header, cells))
    (left,) = subnetwork.readings[0].left_out
    assert (total(subnetwork), left.rows, left.value) == ("7", 1, 3)
    assert notices_of(subnetwork)[left.reason.code]["count"] == 1


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("memo", "rent|failed|Bitcoin"),
        ("Country", "EST|POL|USA"),
        ("State", "CA|OK|NY"),
        ("State,Country", "Ohio,US|Bavaria,DE|Ohio,US"),
        ("category", "exchange|mixer|bridge"),
        ("Is Laundering", "0|1|0"),
        ("KYC status", "verified|pending|rejected"),
        ("Fee currency", "BTC|ETH|BTC"),
        ("chain", "ethereum"),
        ("Asset Type", "crypto"),
        ("Phone prefix", "+1|+7|+1"),
        ("confirmations", "18|6|8"),
        ("Check", "Success"),
    ],
)
def test_a_harmless_column_passes_quietly(load, header, cells):
    subnetwork = load(table(header, cells))
    assert (total(subnetwork), list(notices_of(subnetwork))) == ("10", ["sources_guessed"])
    assert {row[0] for row in rows_of(subnetwork)} == {"2023-03-01 10:00:00"}


def test_one_failure_among_many_rows_is_found(load, tmp_path):
    status = pl.Series([True] * 20_001).scatter(12_345, False)
    rows = pl.DataFrame({"Result": status}).with_columns(
        time=1677663000, sender=pl.lit("a"), receiver=pl.lit("b"), amount=1
    )
    rows.write_parquet(path := tmp_path / "many.parquet")
    assert total(load(path)) == "20000"


def test_a_state_to_skip_that_no_row_has_is_reported(load):
    subnetwork = load(table("Kind", "a|b|a"), skipped_states=["Kind=b", "Kind=c"])
    assert total(subnetwork) == "7"
    assert notices_of(subnetwork)["skipped_state_unused"]["state"] == "Kind=c"


@pytest.mark.parametrize("header", ["Token Name", "Asset Type", "Cryptocurrency", "Währung"])
@pytest.mark.parametrize(
    "cells", ["BTC|USDT|BTC", "Bitcoin|Tether USD(USDT)|bitcoin", "BTC|PEPE|BTC"]
)
def test_assets_are_never_added_up(load, header, cells):
    with pytest.raises(InputError, match="several assets"):
        load(table(header, cells))
    assert total(load(table(header, cells), asset="BTC")) == "7 BTC"


def test_a_coin_is_not_the_token_that_takes_its_name(load):
    content = table("symbol,contract", f",|ETH,{FAKE}|ETH,")
    assert total(load(content, asset="ETH")) == "7 ETH"


def test_nor_is_it_when_the_token_is_in_another_file(save):
    files = [save(table("asset", "ETH")), save(table("symbol,contract", f"ETH,{FAKE}"), "fake.csv")]
    with pytest.raises(InputError, match=r"fake\.csv"):
        import_case(files, options=ReadingOptions(dialect=Dialect(asset="ETH")))


@pytest.mark.parametrize(
    ("cells", "dialect", "hours"),
    [
        ("PST|PDT|UTC", {}, [18, 17, 10]),
        ("Europe/Berlin|+05:00|GMT-3", {}, [9, 5, 13]),
        ("BST|BST|CET", {"time_zone": "+01:00"}, [9, 9, 9]),
    ],
)
def test_a_column_of_time_zones_is_honoured(load, cells, dialect, hours):
    times = load(table("TimeZone", cells), **dialect).transfers["time"]
    assert times.dt.hour().to_list() == hours


def test_times_with_an_offset_need_no_zone(load):
    content = table("Customer TZ,TimeZone", "PST,IST").replace("10:00", "10:00+01:00")
    assert load(content).transfers["time"].dt.hour().to_list() == [9, 9, 9]


@pytest.mark.parametrize(
    ("content", "dialect", "expected"),
    [
        (table("asset,decimals", "ETH,18", WEI), {}, "10 ETH"),
        (table("asset,decimals", "ETH,18"), {}, "10 ETH"),
        (table("asset,decimals", "USDT,6", MILLIONTHS, "amount_raw"), {}, "10000 USDT"),
        (table("token_address", TETHER, MILLIONTHS, "amount_raw"), {}, "10000 USDT"),
        (table("asset", "BTC", MILLIONTHS), {"unit": "sat"}, "10000000000 sat"),
        (table("memo", "x", WEI, "value_wei"), {"decimals": 18}, "10 ETH"),
        (table("currency", "USD"), {"decimals": 2}, "0.1 USD"),
        (table("currency", "USD", amount="Amount (total)"), {}, "10 USD"),
        (table("memo", "x", amount="Amount (USD millions)"), {}, "10000000 USD"),
        (table("memo", "x", amount="Amount (mBTC)"), {}, "10 mBTC"),
        (table("memo", "x", amount="Amount (CA$)"), {}, "10 CA$"),
    ],
)
def test_amounts_have_a_known_scale(load, content, dialect, expected):
    assert total(load(content, **dialect)) == expected


@pytest.mark.parametrize(
    ("header", "unit"),
    [("historicalUSD", "USD"), ("EURValue", "EUR"), ("myusdvalue", "USD"), ("Net value", "ETH")],
)
def test_a_chosen_column_brings_its_own_unit(load, header, unit):
    content = table(f"asset,{header}", "ETH,4.9|ETH,2.9|ETH,1.9")
    assert total(load(content, columns={"amount": header})) == f"9.7 {unit}"


VENMO = """Account Statement - (@holder) ,,,,,,,,,,,
,ID,Datetime,Type,Status,Note,From,To,Amount (total),Funding Source,Destination,Ending Balance
,,,,,,,,,,,$0.00
,1,2022-03-14T10:00:00,Charge,Complete,Failed,Holder,Victim,"+ $1,300.00",,Venmo balance,
,2,2022-03-15T10:00:00,Payment,Complete,,Holder,Mule,- $120.00,Venmo balance,,
,3,2022-03-16T10:00:00,Standard Transfer,Issued,,,,- $80.00,,Bank *1,
"""


def test_in_a_venmo_charge_the_money_goes_to_who_asked(load):
    assert [row[1:] for row in rows_of(load(VENMO))] == [
        ("Victim", "Holder", "1300"),
        ("Holder", "Mule", "120"),
        ("Holder", "Bank *1", "80"),
    ]


API = "hash,from,to,value,timeStamp,blockNumber,tokenSymbol,contractAddress,isError,gasUsed\n"
NATIVE = f"{API}0x1,a,b,{WEI[0]},1620000000,1,,,0,21000\n"
SIGNED = "time,from,to,amount\n2023-03-01,a,b,300\n2023-03-02,b,c,-120\n"
CASH_OUT = re.sub(",[12],2022.*\n", "", VENMO)
ADVICE = {
    "unknown state, skipped": (table("Status", "OK|Held|OK"), "--skip-state", "7"),
    "unknown state, counted": (table("Status", "OK|Held|OK"), "--count-state", "10"),
    "two unknown states": (table("Status", "OK|In review|Held"), "--skip-state", "5"),
    "a spoilt flag": (table("isError", "0|#REF!|1"), "--count-state", "8"),
    "mostly zeros": (table("Status", "0|0|0"), "--count-state", "10"),
    "states under another header": (table("Check", "Success|Failed|Success"), "--skip-state", "7"),
    "failure among kinds": (table("Type", "Wire|Failed wire|Cash"), "--skip-state", "7"),
    "states of something else": (table("Review (2)", "done|pending|done"), "--ignore-column", "10"),
    "several assets": (table("Token Name", "Bitcoin|Tether|Bitcoin"), "--asset", "7 BTC"),
    "two contracts": (table("symbol,contract", f"X,{TOKEN}|X,{FAKE}|X,{TOKEN}"), "--asset", "7 X"),
    "rows with no asset": (table("asset", "|USDT|"), "--asset", "7"),
    "no assets after all": (table("Instrument", "Wire|Cheque|Wire"), "--ignore-column", "10"),
    "a second asset column": (table("Currency,Crypto", "USD,BTC"), "--column", "10 BTC"),
    "a harmless asset column": (table("Currency,Crypto", "USD,BTC"), "--ignore-column", "10 USD"),
    "several chains": (table("chain", "bitcoin|ethereum|bitcoin"), "--column|--asset", "7 BTC"),
    "an absent asset": (table("asset", "BTC"), "--asset", "10 BTC", "--asset", "ETH"),
    "no stated asset": (table("memo", "x"), "--unit", "10 ETH", "--asset", "ETH"),
    "another chain's coin": (NATIVE, "--unit", "5 BNB", "--asset", "BNB"),
    "wei": (table("asset", "ETH", WEI), "--decimals", "10 ETH"),
    "satoshis": (table("asset", "BTC", ("50000", "30000", "20000")), "--decimals", "0.001 BTC"),
    "token units": (table("asset", "USDT", MILLIONTHS), "--decimals", "10000 USDT"),
    "whole after all": (table("asset", "USDT", MILLIONTHS), "--decimals 0", "10000000000 USDT"),
    "either scale": (table("asset,decimals", "X,9", MILLIONTHS), "--decimals", "10 X"),
    "no decimals after all": (table("Precision", "1|2|3"), "--ignore-column", "10"),
    "two of decimals": (table("asset,decimals,scale", "ETH,18,2", WEI), "--column", "10 ETH"),
    "next to nothing": (NATIVE.replace(WEI[0], "5"), "--decimals 0", "5 ETH"),
    "worth": (table("asset,Fiat", "ETH,9"), "--unit", "27 USD", "--column", "amount=Fiat"),
    "out of proportion": (
        table("asset,Gegenwert", "ETH,15000|ETH,9000|ETH,6000"),
        "--unit",
        "30000 USD",
        "--column",
        "amount=Gegenwert",
    ),
    "signed amounts": (SIGNED, "--statement-of", "420"),
    "no holder": (CASH_OUT, "--statement-of", "80 USD"),
}


def follow(run, path, options, advised):
    """Import, adding from each refusal the first of these options that it names."""
    pattern = rf"""(?=(?:{advised})\b)--[\w-]+ (?:"[^"]*"|\S*[^\s.,])"""
    done = run("import", path, "--dry-run", "--json", *options)
    assert done.status == 1
    for _ in range(3):
        cures = [cure for cure in re.findall(pattern, done.err) if "HEADER" not in cure]
        options = [*options, *shlex.split(cures[0])]
        if (done := run("import", path, "--dry-run", "--json", *options)).status == 0:
            break
    return done.json


@pytest.mark.parametrize("doubt", ADVICE)
def test_the_advice_of_a_refusal_works(run, save, doubt):
    content, advised, expected, *options = ADVICE[doubt]
    (file,) = follow(run, save(content), options, advised)["files"]
    assert f"{plain(Decimal(str(file['value'])))} {file['unit']}".strip() == expected


@pytest.mark.parametrize(
    ("content", "advised", "first"),
    [
        (table("TimeZone", "IST"), "--time-zone", "04:30"),
        (table("Branch", "Asia/Tokyo"), "--column", "01:00"),
        (table("Customer TZ", "PST"), "--time-zone", "10:00"),
    ],
)
def test_the_advice_about_time_zones_works(run, save, content, advised, first):
    assert follow(run, save(content), [], advised)["first_time"][11:16] == first


@pytest.mark.parametrize(
    ("files", "options", "stolen", "unit"),
    [
        (["01-wei-as-eth"], [], 5, "ETH"),
        (["01-token-base-units"], ["--decimals", "6"], 1500, "USDT"),
        (["02-failed-as-float"], [], 5, "ETH"),
        (["03-native-rows-unnamed"], ["--asset", "ETH"], 5, "ETH"),
        (["06-usd-column-as-coin"], ["--column", "amount=historicalUSD"], 15000, "USD"),
        (["06-usd-column-as-coin"], ["--column", "amount=unitValue"], 5, "ETH"),
        (["15-normal", "15-internal-empty"], [], 5, "ETH"),
        (["15-normal", "15-tokens"], ["--asset", "ETH"], 5, "ETH"),
        (["15-normal", "15-tokens"], ["--asset", "WBTC"], 2, "WBTC"),
        (["15-normal"], ["--column", "amount=CurrentValue @ $2000/Eth"], 10000, "USD"),
        (["16-payment-app"], [], 300, "USD"),
        (["21-pathfinder"], [], 1.5, "BTC"),
        (["21-pathfinder"], ["--column", "amount=USD"], 45003, "USD"),
        (["22-etherscan-page"], [], 5, "ETH"),
    ],
)
def test_files_in_the_layouts_of_real_ones(run, data, files, options, stolen, unit):
    paths = [data / "small" / f"{name}.csv" for name in files]
    found = run("import", *paths, *options, "--dry-run", "--json").json
    assert (found["stolen"], found["unit"]) == (stolen, unit)


def test_a_token_of_unknown_decimals_is_a_question(run, data):
    found = follow(run, data / "small" / "01-token-base-units.csv", [], "--decimals")
    assert found["stolen"] == 1500


@pytest.mark.parametrize(
    "nothing",
    [
        "",
        "time,from,to,amount\n",
        json.dumps({"status": "0", "message": "No transactions found", "result": []}),
        table("asset", "USDT"),
        table("asset,Status", "BTC,Failed"),
    ],
)
def test_a_file_with_nothing_to_count_is_refused_only_alone(save, nothing):
    files = [save(nothing, "none.csv"), save(table("asset", "BTC"))]
    options = ReadingOptions(dialect=Dialect(asset="BTC"))
    imported = import_case(files, options=options)
    assert total(imported) == "10 BTC"
    assert notices_of(imported)["file_adds_nothing"] == {"file": "none.csv"}
    assert {file.file: file.rows for file in imported.readings} == {
        "transfers.csv": 3,
        "none.csv": 0,
    }
    with pytest.raises(InputError, match=r"none\.csv"):
        import_case(files[0], options=options)


def test_decimals_for_one_file_do_not_shrink_another(save):
    whole = ("0.5", "1", "4")
    files = [save(table("asset", "ETH", WEI), "wei.csv"), save(table("asset", "ETH", whole))]
    with pytest.raises(InputError, match="another file"):
        import_case(files, options=ReadingOptions(dialect=Dialect(decimals=18)))
    save(table("asset,decimals", "ETH,18", WEI), "wei.csv")
    assert total(import_case(files)) == "15.5 ETH"


MIXED = table("Coin,Status,memo", "BTC,Success,a|BTC,Failed,b|USDT,Success,c")


def test_a_dry_run_tells_programs_how_each_column_is_read(run, save, tmp_path):
    options = "--asset", "BTC", "--out", tmp_path / "case", "--dry-run", "--json"
    found = run("import", save(MIXED), *options).json
    (file,) = found["files"]
    read_as = ["time", "sender", "receiver", "amount", "asset", "status", None]
    assert [column["read_as"] for column in file["columns"]] == read_as
    assert (file["rows"], file["value"], file["unit"], found["stolen"]) == (1, 5, "BTC", 5)
    left = [(each["rows"], each["value"], each["unit"]) for each in file["left_out"]]
    assert left == [(1, 3, "BTC"), (1, 2, "USDT")]
    assert not (tmp_path / "case").exists()


def test_a_dry_run_tells_people_the_same(run, save):
    lines = run("import", save(MIXED), "--asset", "BTC", "--dry-run").out.splitlines()
    assert [line.split()[0] for line in lines[2:9]] == MIXED.split("\n")[0].split(",")
    amounts = re.findall(r"([\d.]+) (BTC|USDT)", "\n".join(lines[9:12]))
    assert [(Decimal(n), unit) for n, unit in amounts] == [(5, "BTC"), (3, "BTC"), (2, "USDT")]
