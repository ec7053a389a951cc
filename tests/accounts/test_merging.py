"""Files that overlap."""

from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from hacktrace import AccountSettings, ReadingOptions, import_case, profile_theft, trace_accounts
from hacktrace.subnetwork.importers.file_reading import FileReading
from hacktrace.subnetwork.importers.merging import merge_files
from hacktrace.subnetwork.importers.transfers import read_transfers
from tests.cases import codes
from tests.tables.rows import rows_of

TIME = pl.col("Timestamp")
AS_TIME = TIME.str.to_datetime()


def table(*rows):
    """Each row is `id,time,amount`."""
    return "id,time,amount,from,to\n" + "".join(f"{row},a,b\n" for row in rows)


@pytest.mark.parametrize("ids", ["kept", "dropped", "row numbers"])
@pytest.mark.parametrize(
    "time",
    [TIME.str.head(16), TIME.str.head(10), AS_TIME.dt.round("1m"), TIME],
    ids=["no seconds", "dates", "rounded", "exact"],
)
def test_a_copy_with_coarser_times_counts_once(data, tmp_path, time, ids):
    folder, copy = data / "thefts" / "lifi", tmp_path / "copy.csv"
    rows = pl.read_csv(folder / "transfers.csv", infer_schema=False).with_columns(time)
    rows = rows if ids == "kept" else rows.drop("Tx_hash")
    (rows.with_row_index("id", 1) if ids == "row numbers" else rows).write_csv(copy)
    options = ReadingOptions([folder / "sources.csv"], [folder / "terminals.csv"])
    merged = import_case([copy, folder / "transfers.csv"], None, options)
    assert profile_theft(merged).stolen == 968_553_016
    alone = import_case(folder / "transfers.csv", None, options)
    assert merged.transfers.equals(alone.transfers)


@pytest.mark.parametrize(
    "ids", [("10000001", "10000002"), ("1", "2"), ("A", "B"), ("77", "0xabc"), ("1" * 50, "2" * 50)]
)
def test_rows_with_distinct_ids_both_count(files, ids):
    one, two = (table(f"{each},2024-03-01,500") for each in ids)
    merged = import_case(files(one=one, two=two))
    assert [row[3] for row in rows_of(merged)] == ["500", "500"]
    assert "twins_with_other_ids" in codes(merged.notices)


@pytest.mark.parametrize(
    ("one", "two", "amounts"),
    [
        (["0xAB,2024-03-01 10:00:05,5"], ["ab,2024-03-01 12:00:05,5"], ["5"]),
        (["00123,2024-03-01,5"], ["123,2024-03-01,5"], ["5"]),
        (["t,2024-03-01,5.13"], ["t,2024-03-01,5.126"], ["5.126"]),
        (["t,2024-03-01,5"] * 2, ["t,2024-03-01,5"] * 3, ["5"] * 3),
        ([",2024-03-01,5"], ["s,2024-03-01 10:00:05,5", "t,2024-03-01 11:00:05,5"], ["5"] * 2),
        ([",2024-03-01,5"] * 2, [",2024-03-01 10:00:05,5"], ["5"] * 2),
        ([",2024-03-01,5"], [",2024-03-02,5"], ["5"] * 2),
        ([",2024-03-01 10:00,5"], [",2024-03-01 11:00,5"], ["5"] * 2),
        ([",2024-03-01 10:00:05,5"], [",2024-03-01 10:00:35,5"], ["5"] * 2),
        (["s,2024-03-01,5", ",2024-03-01,5"], ["t,2024-03-01,5", ",2024-03-01,5"], ["5"] * 2),
    ],
)
def test_what_is_one_transfer_and_what_is_two(files, one, two, amounts):
    paths = files(one=table(*one), two=table(*two))
    for listed in (paths, paths[::-1]):
        assert [row[3] for row in rows_of(import_case(listed))] == amounts


def test_a_payment_with_only_a_date_can_follow_a_receipt_of_that_day(files):
    paths = files(
        exact="time,from,to,amount\n2024-03-01 10:00:05,victim,mule,1000\n",
        dates="time,from,to,amount\n2024-03-01,mule,exchange,1000\n",
    )
    reading = ReadingOptions(services=["exchange"])
    trace = trace_accounts(paths, AccountSettings(("victim",)), reading=reading)
    assert trace.balance.services == 100_000
    assert "times_coarsened" in codes(trace.notices)
    assert profile_theft(import_case(paths, None, reading)).transfers.height == 2


def test_each_file_says_what_another_held_already(files):
    paths = files(one=table("s,2024-03-01,5"), two=table("s,2024-03-01,5", "t,2024-03-02,0.125"))
    parts = {Path(name): read_transfers(Path(name)) for name in paths}
    for path, rows, value in zip(parts, (1, 2), ("5", "5.125"), strict=True):
        reading = FileReading(path.name, None, (), rows, Decimal(value), "")
        parts[path] = replace(parts[path], readings=(reading,))
    one, two = merge_files(parts).transfers.readings
    assert (one.rows, one.left_out, two.rows, two.value) == (1, (), 1, Decimal("0.125"))
    (left,) = two.left_out
    assert (left.reason.code, left.rows, left.value) == ("held_by_another_file", 1, 5)


def test_an_empty_file_of_a_ledger_is_only_reported(tmp_path, run):
    full, empty = tmp_path / "full.csv", tmp_path / "empty.csv"
    empty.write_text("time,from,to,amount\n")
    full.write_text("time,from,to,amount\n2024-01-01 10:00,victim,mule,5\n")
    ledgers = "--ledger", full, "--ledger", empty
    found = run("trace", "victim", *ledgers, "--out", tmp_path / "case", "--json").json
    assert found["stolen"] == 5 * 10 ** found["decimals"]
    assert "empty.csv" in " ".join(found["notices"])


def test_rows_with_different_ids_count_once_if_the_ids_are_ignored(tmp_path, run):
    for name in ("70001", "90002"):
        row = f"{name},2024-01-01 10:00,victim,mule,5"
        (tmp_path / f"{name}.csv").write_text(f"txid,time,from,to,amount\n{row}\n")
    command = "import", *sorted(tmp_path.glob("*.csv")), "--dry-run", "--json"
    assert run(*command).json["stolen"] == 10
    assert run(*command, "--ignore-column", "txid").json["stolen"] == 5
