import csv
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacktrace import Dialect, InputError, ReadingOptions, load_subnetwork
from hacktrace.case.load import case_names, list_cases
from hacktrace.case.model import open_cases
from hacktrace.subnetwork.importers.accounts import read_ledger
from hacktrace.tables.amounts import read_amounts
from hacktrace.tables.columns import Column
from hacktrace.tables.names import gather_nodes, look_alikes
from hacktrace.tables.table import parse_table
from tests.tables.rows import notices_of, plain, rows_of

THEFT = """time,from,to,amount
2023-03-01 10:00,victim,thief,100
2023-03-02 10:00,thief,0xAB,60
2023-03-03 10:00,thief,police,30
"""


def roles(subnetwork):
    return dict(subnetwork.nodes.select("node", "role").rows())


def test_import_keeps_what_was_declared_and_opens_in_pandas(run, save, tmp_path):
    case, exits = tmp_path / "case", save("# exchanges\n0xab\nnobody\n", "exits.txt")
    declared = ["--amount", "1,000.50", "--date", "2023-02-27", "--unit", "btc"]
    done = run("import", save(THEFT), "--out", case, "--services", exits, *declared, "--json")
    assert (done.json["transfers"], done.json["services"], done.json["unit"]) == (3, 1, "BTC")
    read = load_subnetwork(save(THEFT), ReadingOptions(services=[exits]))
    unmatched = {"role": "service", "count": 1, "given": 2, "examples": "nobody"}
    assert notices_of(read) == {"nodes_unmatched": unmatched, "sources_guessed": {"count": 1}}
    assert read.notices[0] in done.err
    assert "--sources" in done.err
    profile = run("profile", case, "--json").json
    assert (profile["stolen"], profile["days"]) == (1000.5, 5)
    assert list(pd.read_parquet(case / "transfers.parquet")["amount"]) == [100, 60, 30]
    assert "already exists" in run("import", save(THEFT), "--out", case).err


def test_a_source_that_matches_nothing_is_an_error(run, save):
    done = run("profile", save(THEFT), "--sources", "victm")
    assert (done.status, "No node matches" in done.err, "victm" in done.err) == (1, True, True)
    assert "No such file" in run("profile", save(THEFT), "--sources", "mistyped.txt").err


def test_labels_name_services_and_seizures_but_a_source_stays_one(save):
    labels = save(
        "address,label,category\nvictim,Hacked Exchange,exchange\n0xaB,Kraken,exchange\n"
        "police,Customs,seized\nthief,Suspect,hack\n",
        "tags.csv",
    )
    subnetwork = load_subnetwork(save(THEFT), ReadingOptions(labels=[labels]))
    assert subnetwork.nodes.select("node", "role", "label").rows() == [
        ("0xab", "service", "Kraken"),
        ("police", "seized", "Customs"),
        ("thief", "wallet", "Suspect"),
        ("victim", "source", "Hacked Exchange"),
    ]


def test_options_apply_to_an_imported_case_without_changing_it(run, save, tmp_path):
    run("import", save(THEFT), "--out", case := tmp_path / "case", "--services", "police")
    changed = load_subnetwork(case, ReadingOptions(sources=["thief"], services=["0xAB"]))
    expected = {"victim": "wallet", "thief": "source", "0xab": "service", "police": "service"}
    assert (roles(changed), changed.notices) == (expected, ())
    assert roles(load_subnetwork(case))["victim"] == "source"


def test_a_file_without_times_needs_a_date(run, save):
    path = save("from,to,amount\na,b,5\n")
    assert "--date" in run("profile", path).err
    dated = load_subnetwork(path, ReadingOptions(declared_date="2016-08-02"))
    assert rows_of(dated) == [("2016-08-02 00:00:00", "a", "b", "5")]
    assert notices_of(dated)["times_declared"] == {"file": "transfers.csv"}


def test_day_numbers_count_from_the_declared_date(save):
    options = ReadingOptions(declared_date="2020-01-30")
    subnetwork = load_subnetwork(save("step,from,to,amount\n3,a,b,5\n"), options)
    assert rows_of(subnetwork)[0][0] == "2020-02-02 00:00:00"
    counted = {"file": "transfers.csv", "unit": "days", "origin": "2020-01-30"}
    assert notices_of(subnetwork)["times_counted"] == counted


def test_look_alikes_show_only_the_names_asked_about():
    names = pl.Series(["Acme Ltd", "Bob", "Carol", "acme ltd.", "bob"])
    assert look_alikes(names)[0].fields == {"count": 4, "examples": "'Acme Ltd' and 'acme ltd.'"}
    (notice,) = look_alikes(names, among=["Carol", "bob"])
    assert (notice.code, notice.fields) == ("look_alike_names", {"count": 1, "examples": "'bob'"})
    assert look_alikes(names, among=pl.Series(["Carol"])) == look_alikes(names, among=[]) == ()


def test_a_folder_with_its_lists_is_a_case(save, tmp_path):
    (
        save(THEFT, "one/flows.csv"),
        save("thief", "one/sources.txt"),
        save("0xAB", "one/terminals.csv"),
    )
    save("Notes", "one/README.txt"), save(THEFT, "two.csv"), save("", ".hidden/x.csv")
    assert list_cases(tmp_path) == [tmp_path / "one", tmp_path / "two.csv"]
    found = roles(load_subnetwork(tmp_path / "one"))
    assert (found["thief"], found["0xab"]) == ("source", "service")
    save(THEFT, "one/more.csv")
    with pytest.raises(InputError, match="2 files that could be its transfers"):
        load_subnetwork(tmp_path / "one")


def test_a_folder_is_not_read_through_links_or_as_half_a_case(run, save, tmp_path):
    save(THEFT, "one/flows.csv")
    (tmp_path / "one" / "sources.txt").symlink_to(save("private", "elsewhere.txt"))
    assert "a link out of its folder" in run("profile", tmp_path / "one").err
    run("import", tmp_path / "one" / "flows.csv", "--out", case := tmp_path / "case")
    (case / "case.json").unlink()
    assert "has no case.json" in run("profile", case).err


def test_cases_with_one_name_are_told_apart(save):
    paths = [save(THEFT, name) for name in ("a/t.csv", "b/t.csv.gz", "b/u.csv", "v.csv", "v.tsv")]
    names = ["a/t", "b/t", "u", "v.csv", "v.tsv"]
    assert [case.subnetwork.name for case in open_cases(paths)] == names
    assert case_names(paths[::-1]) == names[::-1]
    with pytest.raises(InputError, match="named 2 times"):
        case_names([paths[0], paths[0]])
    with pytest.raises(InputError, match="describe one theft"):
        open_cases(paths, ReadingOptions(declared_amount="5"))


@pytest.mark.parametrize(
    "content",
    [
        "0xAB\nRené\n",
        "\ufeff# seeds\r\n\r\n 0xab  # the first\r\nRene\u0301\xa0\r\n",
        'sep=,\n"0xab",first\n"",""\n"René",second\n',
        "Known wallets\nNote;Address\nfirst;0xab\n;\nsecond;René\n",
        '[{"address": "0xab"}, {"address": "René"}]',
    ],
)
def test_lists_as_people_save_them(save, content):
    assert gather_nodes([save(content, "list.txt")]) == ["0xab", "René"]


def test_a_ledger_and_its_balances_come_in_one_unit(save):
    balances = save("Account;Opening balance\nvictim;1.000,125\nthief;-3\nTotal;997,125\n", "b.csv")
    ledger = read_ledger(save(THEFT), balances)
    assert ledger.opening_balances.rows() == [("victim", 1_000_125), ("thief", -3_000)]
    assert ledger.transfers["amount"].to_list() == [100_000, 60_000, 30_000]


@given(
    st.lists(st.decimals(0, 10**12, places=18), min_size=1, max_size=5),
    st.sampled_from(["{:f}", "{:,f}", "{:e}", "€ {:,f}"]),
    st.sampled_from(".,"),
)
def test_amounts_are_read_exactly(amounts, pattern, mark):
    marks = str.maketrans(".,", ".," if mark == "." else ",.")
    content = "amount\n" + "".join(f'"{pattern.format(a).translate(marks)}"\n' for a in amounts)
    columns, dialect = [Column("amount", ("amount",))], Dialect(decimal_mark=mark)
    read = read_amounts(parse_table("amounts", content.encode(), columns, dialect), "amount")
    assert [Decimal(f"{value}e-{read.decimals}") for value in read.values] == amounts


@pytest.mark.parametrize("theft", ["atomic", "harmony", "lifi"])
def test_real_files_agree_with_the_csv_module(data, theft):
    with (data / "thefts" / theft / "transfers.csv").open(encoding="utf-8") as file:
        expected = [
            (r["Timestamp"], r["From"].lower(), r["To"].lower(), plain(Decimal(r["Value_in_USD"])))
            for r in csv.DictReader(file)
        ]
    assert rows_of(load_subnetwork(data / "thefts" / theft)) == sorted(expected)


def test_a_real_ledger_with_day_numbers(data):
    folder = data / "thefts" / "amlsim"
    ledger = read_ledger(folder / "transactions.csv.gz", folder / "nodes.csv.gz")
    assert (ledger.transfers.height, ledger.opening_balances.row(0)) == (117_805, ("0", 18_444))
