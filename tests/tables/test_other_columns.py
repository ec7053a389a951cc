"""Columns beside the usual ones: what they change, and what they leave alone."""

import pytest

from hacktrace import InputError
from tests.tables.rows import notices_of, rows_of


def table(header, one, other):
    rows = f"2024-03-01 12:00,a,b,5,{one}\n2024-03-02 12:00,a,c,7,{other}\n"
    return f"time,from,to,amount,{header}\n{rows}"


def amounts(subnetwork):
    return [row[3] for row in rows_of(subnetwork)]


@pytest.mark.parametrize(
    ("header", "listers", "count"),
    [
        ("address", "ab", 1),
        ("address", "aabb", 2),
        ("address", "aa", 2),
        ("way", ["OUT", "IN"], 1),
        ("index", "01", 2),
    ],
)
def test_a_transfer_listed_under_both_parties_counts_once(load, header, listers, count):
    rows = "".join(f"t,2024-03-01,a,b,5,{each}\n" for each in listers)
    assert amounts(load(f"txid,time,from,to,amount,{header}\n{rows}")) == ["5"] * count


@pytest.mark.parametrize(
    ("cells", "cure", "kept"),
    [
        (("complete,isError", "true,0", "false,0"), "ignored_columns=complete", ["5", "7"]),
        (("Status,failed", "Success,0", "Success,1"), "ignored_columns=Status", ["5"]),
        (("Type", "Transfer", "Approval"), "skipped_states=Type=Approval", ["5"]),
        (("chain", "Ethereum", "BSC"), "ignored_columns=chain", ["5", "7"]),
        (("chain_id", "1", "56"), "ignored_columns=chain_id", ["5", "7"]),
    ],
)
def test_a_doubt_is_a_question_with_a_cure(load, cells, cure, kept):
    with pytest.raises(InputError, match=cure):
        load(table(*cells))
    setting, _, value = cure.partition("=")
    assert amounts(load(table(*cells), **{setting: value})) == kept


@pytest.mark.parametrize(
    "cells",
    [
        ("State", "California", "Texas"),
        ("Account Status", "Active", "Closed"),
        ("Alert status", "Open", "Pending"),
        ("Network", "SEPA", "SWIFT"),
    ],
)
def test_a_column_about_something_else_passes(load, cells):
    assert amounts(load(table(*cells))) == ["5", "7"]


@pytest.mark.parametrize(
    ("header", "zone", "winter", "summer"),
    [
        ("utc_offset", "2", "10:00", "10:00"),
        ("utc_offset", "-5.5", "17:30", "17:30"),
        ("TimeZone", "(UTC-05:00) Eastern Time (US & Canada)", "17:00", "16:00"),
        ("TimeZone", '"(UTC+01:00) Amsterdam, Berlin, Bern"', "11:00", "10:00"),
    ],
)
def test_zones_in_hours_and_as_windows_names_them(load, header, zone, winter, summer):
    rows = rows_of(load(table(header, zone, zone).replace("03-02", "07-02")))
    assert [row[0][11:16] for row in rows] == [winter, summer]


def test_an_iban_is_one_node_with_or_without_spaces(load):
    rows = "2024-03-01,a,DE89 3704 0044 0532 0130 00,5\n2024-03-02,DE89370400440532013000,c,5\n"
    assert load(f"time,from,to,amount\n{rows}").nodes.height == 3


def test_the_only_likely_source_is_taken(load):
    subnetwork = load("time,from,to,amount\n2024-03-01,v,m,100\n2024-03-02,m,v,1\n")
    assert subnetwork.nodes.filter(role="source")["node"].to_list() == ["v"]
    assert notices_of(subnetwork)["sources_guessed"] == {"count": 1}


def test_a_folder_is_imported_with_its_lists(run, save):
    save("b\n", "theft/services.txt")
    folder = save(table("Status", "Success", "Pending"), "theft/transfers.csv").parent
    assert run("import", folder, "--dry-run", "--json").json["services"] == 1
    assert "--count-state" in run("import", folder, "--dry-run").out
