import csv
import json
from dataclasses import fields, replace
from datetime import UTC, datetime
from decimal import Decimal

import igraph
import networkx
import openpyxl
import pandas as pd
import polars as pl
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hacktrace import (
    InputError,
    Unit,
    build_subnetwork,
    export_case,
    load_labels,
    load_subnetwork,
    save_case,
)
from hacktrace.tables.spreadsheets import MAX_SHEET_ROWS, workbook_bytes
from tests.trace.chains import address

TABLES = ["csv", "parquet", "xlsx"]
AMOUNTS = ["1000.000000000000000001", "400", "100", "500", "0.000000000000000007"]


def exported(case, kind, **options):
    out = case.parent / f"export.{kind}"
    export_case(case, kind, out, overwrite=True, **options)
    return out


def assert_same(case, file):
    before, after = load_subnetwork(case), load_subnetwork(file)
    assert after.nodes.rows() == before.nodes.rows()
    assert after.transfers.rows() == before.transfers.rows()
    for field in fields(before)[4:-2]:  # not the addresses behind a node, nor the readings
        assert getattr(after, field.name) == getattr(before, field.name)
    assert after.unit == before.unit


@pytest.mark.parametrize("kind", TABLES)
def test_our_tables_import_again_unchanged(traced, imported, kind):
    for case in (traced.case, imported.case):
        assert_same(case, exported(case, kind))


@pytest.mark.parametrize("kind", TABLES)
def test_a_real_theft_imports_again_with_the_same_profile(run, data, tmp_path, kind):
    theft, out = data / "thefts" / "atomic", tmp_path / f"atomic.{kind}"
    assert run("export", theft, "--format", kind, "--out", out).status == 0
    assert run("profile", out, "--json").json == run("profile", theft, "--json").json


TEXT = st.text(" \t\n\r\"',;=+-@#/<>&_r0x1.eEé😀\x01", min_size=1, max_size=8).filter(str.strip)


@pytest.mark.parametrize("kind", TABLES)
@settings(max_examples=20)
@example(["<r>x</r>", "007"], ["_x0041_", "1e5"], 10**17, 18, 0)
@example(["TRUE", "Total"], ["N/A", "2023-01-01"], 123456789012345, 8, 1)
@given(
    st.lists(TEXT, min_size=2, max_size=2, unique=True),
    st.lists(TEXT, min_size=2, max_size=2),
    st.integers(1, 10**30),
    st.integers(0, 18),
    st.integers(0, 1),
)
def test_any_text_and_amount_survive(tmp_path_factory, kind, names, labels, amount, places, micro):
    time = datetime(2023, 3, 1, 9, 30, 7, micro, UTC)
    rows = [(time, *names, amount, labels[0]), (time, names[1], None, 1, None)]
    schema = {"time": None, "sender": str, "receiver": str, "amount": pl.Int128, "txid": str}
    details = pl.DataFrame({"node": names, "label": labels})
    built = build_subnetwork(
        "case", Unit("", places), pl.DataFrame(rows, schema, orient="row"), details=details
    )
    case = tmp_path_factory.mktemp("any") / "case"
    save_case(replace(built, declared_amount=amount + 1, simulated=True), case)
    assert_same(case, exported(case, kind))


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx", "graphml", "gexf", "tagpack"])
def test_the_same_case_gives_the_same_bytes(traced, kind):
    assert exported(traced.case, kind).read_bytes() == exported(traced.case, kind).read_bytes()


@pytest.mark.parametrize("kind", ["graphml", "gexf"])
def test_networkx_reads_the_graph_with_exact_amounts(imported, kind):
    graph = getattr(networkx, f"read_{kind}")(exported(imported.case, kind))
    edges = {edge["txid"]: (*ends, edge) for *ends, edge in graph.edges(data=True)}
    assert [Decimal(edges[f"t{n}"][2]["amount"]) for n in range(1, 6)] == [*map(Decimal, AMOUNTS)]
    sender, receiver, edge = edges["t4"]
    assert (sender, receiver, edge["time"]) == ("mule", "exit", "2023-03-02T10:00:00Z")
    node = graph.nodes["exit"]
    assert (node["label"], node["role"]) == (imported.label, "service")
    assert Decimal(node["stolen_received"]) == 400
    if kind == "gexf":
        assert node["start"] == edge["start"] == datetime(2023, 3, 2, 10, tzinfo=UTC).timestamp()


def test_repeated_transfers_stay_apart_in_a_graph(data, tmp_path):
    export_case(data / "thefts" / "harmony", "graphml", out := tmp_path / "harmony.graphml")
    with (data / "thefts" / "harmony" / "transfers.csv").open(encoding="utf-8") as file:
        expected = [Decimal(row["Value_in_USD"]) for row in csv.DictReader(file)]
    assert [Decimal(text) for text in igraph.read(str(out)).es["amount"]] == expected


def test_openpyxl_reads_exact_amounts_and_no_formula(imported, traced):
    book = openpyxl.load_workbook(exported(imported.case, "xlsx"))
    assert book.sheetnames == ["transfers", "nodes", "deposits", "watch-list", "daily"]
    assert [Decimal(cell.value) for cell in book["transfers"]["D"][1:]] == [*map(Decimal, AMOUNTS)]
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == imported.label} == {"s"}
    deposits = pd.read_excel(exported(traced.case, "xlsx"), "deposits")
    assert list(deposits["stolen"]) == [5, 2, 1]


@pytest.mark.parametrize("table", ["transfers", "nodes", "deposits"])
def test_no_csv_cell_starts_like_a_formula(imported, table):
    with exported(imported.case, "csv", table=table).open(newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'" + imported.label in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_a_table_too_long_for_excel_is_refused():
    with pytest.raises(InputError, match="Export CSV or Parquet"):
        workbook_bytes({"long": pl.select(row=pl.int_range(MAX_SHEET_ROWS + 1))})


def test_a_tagpack_states_events_and_makes_no_service(traced):
    out = exported(traced.case, "tagpack", creator="Unit 7")
    pack = yaml.safe_load(out.read_text())
    assert (pack["creator"], pack["currency"], pack["tag_type"]) == ("Unit 7", "BTC", "event")
    tags = {tag["address"]: tag for tag in pack["tags"]}
    owners = ["thief", "peel", "peel 2", "kraken 1", "kraken 2", "bitstamp", "hoard"]
    assert set(tags) == set(map(address, owners))
    assert json.loads(tags[address("kraken 2")]["context"])["stolen"] == "5.00000000"
    # Under another policy the hoard holds nothing stolen, but the deposit always does.
    assert tags[address("hoard")]["confidence"] == "heuristic"
    assert tags[address("kraken 2")]["confidence"] == "forensic"
    verdicts = load_labels([out.rename(out.with_suffix(".yaml"))], stored=False).verdicts(
        list(tags)
    )
    assert len(verdicts) == len(tags)
    assert not any(verdict.stops for verdict in verdicts.values())


def test_an_export_replaces_nothing_unasked_and_never_its_case(run, imported, tmp_path):
    arguments = ["export", imported.case, "--format", "csv", "--out"]
    assert "already exists" in run(*arguments, tmp_path / "flows.csv").err
    assert "part of the case" in run(*arguments, imported.case / "nodes.parquet", "--overwrite").err
    bare = tmp_path / "flows.csv"
    assert (
        "one of the inputs"
        in run("export", bare, "--format", "gexf", "--out", bare, "--overwrite").err
    )
    assert "flows.csv already exists" in run(*arguments, tmp_path).err
    assert run(*arguments, tmp_path / "x", "--table", "outputs", "--json").json["rows"] == {
        "outputs": 4
    }
