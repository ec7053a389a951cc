"""A file as people save it gives the clean file's result, or a message that names the cause."""

import gzip
import io
import json
from datetime import datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest

from hacktrace import InputError, as_options
from tests.tables.rows import notices_of, rows_of

ROWS = [
    ("2023-03-01 09:30:00", "Victim", "René", "12500"),
    ("2023-03-04 00:00:00", "René", "Café Nord", "1250.5"),
    ("2023-03-15 23:59:59", "René", "Acme", "0.07"),
]
HEADER = ("time", "from", "to", "amount")


def written(rows=ROWS, header=HEADER, separator=",", end="\n", times=None, amounts=None):
    times = times or [row[0] for row in rows]
    amounts = amounts or [row[3] for row in rows]
    cells = [
        (time, *row[1:3], amount) for time, row, amount in zip(times, rows, amounts, strict=True)
    ]
    return "".join(separator.join(row) + end for row in [header, *cells])


CLEAN = written()
RECORDS = [dict(zip(HEADER, (*row[:3], float(row[3])), strict=True)) for row in ROWS]
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": written(end="\r\n"),
    "CR": written(end="\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": written(separator="\t"),
    "bars": written(separator="|"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": written(separator=";", amounts=["12500", "1250,5", "0,07"]),
    "German thousands": written(separator=";", amounts=["12.500,00 €", "1.250,50 €", "0,07 €"]),
    "French thousands": written(separator=";", amounts=["12\u202f500", "1 250,5", "0,07"]),
    "Swiss thousands": written(amounts=["12'500", "1'250.50", "0.07"]),
    "dollars": written(amounts=['"$12,500.00"', '"$1,250.50"', "$0.07"]),
    "codes": written(amounts=["12500 USD", "USD 1250.5", "0.07 usd"]),
    "scientific": written(amounts=["1.25E+04", "1.2505e3", "7e-2"]),
    "trailing zeros": written(amounts=["12500.000000", "1250.500000", "+.070000"]),
    "stray spaces": written(separator=" , "),
    "all quoted": "".join(f'"{line}"\n' for line in written(separator='","').splitlines()),
    "spaces before quotes": "".join(f'"{x}"\n' for x in written(separator='", "').splitlines()),
    "stray quote": written(header=(*HEADER, "note")).replace("12500", '12500,a 5" disk'),
    "title": "Case 17, stolen funds\nExported: today\n\n" + CLEAN,
    "separator hint": "sep=;\n" + written(separator=";"),
    "empty rows": written(end='\n\n,,,\n"","","",""\n  \n'),
    "comments": "# from the bank\n" + CLEAN + "# end, really\n",
    "wrapped header": written(header=(*HEADER[:3], '"Amount\r\n(USD)"')),
    "joined files": written(ROWS[:1]) + written(ROWS[1:]),
    "totals": CLEAN + "Total,,,13750.57\n",
    "trailing separators": written(end=",\n"),
    "newest first": written(ROWS[::-1]),
    "decomposed accents": CLEAN.replace("René,C", "Rene\u0301,C"),
    "Dune headers": written(header=("block_time", "Sender", "Receiver", "total_eth")),
    "spelled headers": written(header=(" Date (UTC)", "FROM ADDRESS", "toAddress", "Value_in_USD")),
    "Unix seconds": written(times=["1677663000", "1677888000", "1678924799"]),
    "Unix milliseconds": written(times=["1677663000000", "1677888000000", "1678924799000"]),
    "Excel serials": written(times=["44986.3958333", "44989", "45000.9999884"]),
    "Z": written(times=["2023-03-01T09:30:00Z", "2023-03-04T00:00:00Z", "2023-03-15T23:59:59Z"]),
    "offsets": written(
        times=["2023-03-01T10:30:00+01:00", "2023-03-03 19:00-0500", "2023-03-15 23:59:59"]
    ),
    "zone in the header": written(
        header=("Time (UTC+2)", *HEADER[1:]),
        times=["2023-03-01 11:30", "2023-03-04 02:00", "2023-03-16 01:59:59"],
    ),
    "day first": written(times=["01/03/2023 09:30", "04/03/2023", "15/03/2023 23:59:59"]),
    "month first": written(times=["3/1/23 9:30 AM", "3/4/23 12:00 AM", "3/15/23 11:59:59 PM"]),
    "month names": written(times=["1 Mar 2023 09:30", '"March 4, 2023"', "15-Mar-2023 23:59:59"]),
    "date and clock apart": CLEAN.replace("time", "date,time")
    .replace(" 0", ",0")
    .replace(" 2", ",2"),
    "JSON lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "JSON lines with a comment": "// saved\n" + "".join(json.dumps(r) + "\r" for r in RECORDS),
    "JSON lines with odd fields": "".join(
        json.dumps(record | {"tags": [{}], "risk": float("nan")}) + "\n\n" for record in RECORDS
    ),
    "JSON list": json.dumps(RECORDS, indent=2),
    "JSON answer": json.dumps({"count": 3, "errors": [], "data": RECORDS}),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_gives_the_clean_result(load, content):
    assert rows_of(load(content)) == ROWS


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


CELLS = [(datetime.fromisoformat(row[0]), *row[1:3], float(row[3])) for row in ROWS]


def test_finds_the_table_in_a_workbook(load):
    content = workbook(Notes=[["Read me"]], Flows=[["Case 17"], [], HEADER, *CELLS])
    assert rows_of(load(content)) == ROWS


@pytest.mark.parametrize(
    ("cell", "amount"),
    [
        (0.123456789012345, "0.123456789012345"),
        (123456789.1, "123456789.1"),
        (0.1 + 0.2, "0.3"),
        (1e-18, "0.000000000000000001"),
        ("123456789.123456789", "123456789.123456789"),
    ],
)
def test_a_workbook_gives_the_digits_that_excel_shows(load, cell, amount):
    content = workbook(Flows=[HEADER, (CELLS[0][0], 7, "008", cell)])
    assert rows_of(load(content)) == [(ROWS[0][0], "7", "008", amount)]


@pytest.mark.parametrize("number", [float, Decimal, str])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_parquet_from_pandas(load, number, zone):
    table = pd.DataFrame([(*row[:3], number(row[3])) for row in ROWS], columns=HEADER)
    table["time"] = pd.to_datetime(table["time"], utc=True).dt.tz_convert(zone)
    assert rows_of(load(table.astype({"from": "category"}).to_parquet())) == ROWS


def test_large_json_lines_keep_every_digit(load):
    line = '{"time": 1677663000, "from": "a", "to": "b", "amount": %s}\n'
    for amount in ("0.1234567890123", "123456789012345678901"):
        assert {row[3] for row in rows_of(load(line % amount * 5000, decimals=0))} == {amount}


AMBIGUOUS = {
    "date order": (
        written(times=["03/04/2023", "04/04/2023", "05/04/2023"]),
        "--date-order",
        {"date_order": "dmy"},
        ("2023-04-03 00:00:00", "Victim", "René", "12500"),
    ),
    "decimal mark": (
        written(separator=";", amounts=["12.500", "1.250", "7"]),
        "--decimal-mark",
        {"decimal_mark": ","},
        ROWS[0],
    ),
    "two amounts": (
        written(header=(*HEADER[:3], "value_eth", "value_usd"), amounts=["1,12500", "1,2", "1,3"]),
        '--column "amount=value_eth"',
        {"columns": {"amount": "Value USD"}},
        ROWS[0],
    ),
    "unknown header": (
        written(header=("time", "von", "to", "amount")),
        '--column "sender=HEADER"',
        {"columns": {"sender": "von"}},
        ROWS[0],
    ),
    "Windows text": (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}, ROWS[0]),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}, ROWS[0]),
    "local time": (
        written(header=("Time (CET)", *HEADER[1:])),
        "--time-zone",
        {"time_zone": "Europe/Berlin"},
        ("2023-03-01 08:30:00", *ROWS[0][1:]),
    ),
    "counted time": (
        written(times=["200000", "200001", "200002"]),
        "--time-unit",
        {"time_unit": "seconds"},
        ("1970-01-03 07:33:20", *ROWS[0][1:]),
    ),
    "two sheets": (
        workbook(Old=[HEADER, CELLS[1]], New=[HEADER, *CELLS]),
        "--sheet",
        {"sheet": "New"},
        ROWS[0],
    ),
    "two assets": (
        written(amounts=["12500 ETH", "3 USDT", "4 ETH"]),
        "--asset",
        {"asset": "eth"},
        ROWS[0],
    ),
}


@pytest.mark.parametrize(("content", "option", "given", "first"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguous_file_names_the_option_that_settles_it(load, content, option, given, first):
    with pytest.raises(InputError, match=f"`{next(iter(given))}[`=]") as error:
        load(content)
    assert option in as_options(str(error.value))
    assert rows_of(load(content, **given))[0] == first


@pytest.mark.parametrize(
    ("row", "column", "value"),
    [
        *((f"2023-03-16,a,b,{bad}", "amount", bad) for bad in ("n/a", "NaN", "inf", "-5", "1.2.3")),
        ("2023-03-16,a,b,5 MIO", "amount", "5 MIO"),
        ("2023-03-16,a,b,1e40", "amount", "1e40"),
        ('2023-03-16,a,b,"1,5"', "amount", "1,5"),
        ("2023-02-30,a,b,5", "time", "2023-02-30"),
        ("soon,a,b,5", "time", "soon"),
        ("0023-03-16,a,b,5", "time", "0023-03-16"),
        ("2023-03-16,1.23457E+11,b,5", "from", "1.23457E+11"),
        ("2023-03-16,a,,5", "to", None),
        ("2023-03-16,a,b", "amount", None),
        ("#N/A,a,b,", "amount", None),
    ],
)
def test_a_bad_cell_names_file_row_column_and_value(load, row, column, value):
    with pytest.raises(InputError) as error:
        load(f"A title\n{CLEAN}\n{row}\n")
    shown = repr(value) if value else "an empty cell"
    assert f"transfers.csv, row 7, column '{column}': {shown}" in str(error.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (written(rows=[]), "no transfers"),
        (CLEAN + "2023-03-16,a,b,1,250.50\n", "row 5: it has 5 cells"),
        (CLEAN + '2023-03-16,"a,b,5\n2023-03-17,a,b,5\n', "row 5: a double quote"),
        (gzip.compress(CLEAN.encode())[:-9], "incomplete gzip"),
        (b"PAR1 and no more", "incomplete Parquet"),
        (workbook(Flows=[HEADER, *CELLS])[:-200], "not a workbook"),
        (SAVED["JSON lines"].replace("0.07}", "0.07},"), "line 3: this is not valid JSON"),
        (SAVED["JSON list"].replace('"Acme"', "Acme"), "line 17: this is not valid JSON"),
        (SAVED["JSON lines"] + "[1]", "row 4: expected an object"),
        (SAVED["JSON lines"][:-9], "line 3: this is not valid JSON"),
        ('{"status":"0","message":"NOTOK","result":"Max rate limit reached"}', "Max rate limit"),
        (written(times=["13/01/2023", "14/01/2023", "01/15/2023"]), "row 4.* does not fit"),
        (written(times=["1.67766E+09"] * 3), "lost its last digits"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_damaged_file_names_the_cause(load, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)


def test_the_hour_in_which_clocks_change_is_not_guessed(load):
    with pytest.raises(InputError, match="clocks changed"):
        load(written(times=["2023-10-29 02:30:00"] * 3), time_zone="Europe/Berlin")


def test_a_dollar_sign_settles_the_comma(load):
    assert rows_of(load(written(amounts=['"$12,500"', '"$1,250"', "$7"])))[0] == ROWS[0]


def test_a_lone_year_is_pointed_out(load):
    lone = notices_of(load(CLEAN + "2032-03-16,Acme,b,5\n"))["lone_date"]
    assert lone == {"file": "transfers.csv", "row": 5}
    assert "lone_date" not in notices_of(load(CLEAN + "2024-03-16,Acme,b,5\n"))


def test_hex_and_bech32_ignore_case_and_base58_does_not(load):
    names = ["0xAB12", "0xab12", "BC1QW508D6QEJXTDG4Y5R3ZARVARY0C5XW7KV8F3T4", "007", "7"]
    names += ["1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa", "1a1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"]
    content = written([(ROWS[0][0], "victim", name, "1") for name in names])
    expected = {"victim", "0xab12", names[2].lower(), *names[3:]}
    assert set(load(content).nodes["node"]) == expected


@pytest.mark.parametrize(
    ("content", "code", "fields"),
    [
        (CLEAN.replace("Acme", "0x12ab...34cd"), "shortened_names", {"row": 4}),
        (SAVED["totals"], "totals_left_out", {"row": 5}),
        (written(ROWS + ROWS[1:]), "repeated_rows", {"count": 2}),
        (written(amounts=["1", "2", "1e-30"]), "amounts_rounded", {"decimals": 0}),
    ],
    ids=["shortened", "totals", "repeats", "rounded"],
)
def test_a_notice_names_the_file_and_quotes_no_cell(load, content, code, fields):
    assert notices_of(load(content))[code] == {"file": "transfers.csv", **fields}
