"""`trace --ledger` on IBM's AMLSim sample, a simulated bank."""

import polars as pl
import pytest

from hacktrace.case.store import create_case, read_case_files
from hacktrace.tables.parquet import parquet_bytes


@pytest.fixture
def traced(run, data, tmp_path):
    folder = data / "thefts" / "amlsim"
    ledger = "--ledger", folder / "transactions.csv.gz"
    balances = "--opening-balances", folder / "nodes.csv.gz"
    options = "--since", 1, "--policy", "fifo", "--out", tmp_path / "case", "--json"
    return run("trace", 280, *ledger, *balances, *options).json


def test_the_bank_ledger_traces_profiles_and_reports(run, data, tmp_path, traced):
    rows = pl.read_csv(data / "thefts" / "amlsim" / "transactions.csv.gz")
    received = round(rows.filter(targetNodeId=280)["value"].sum() * 100)
    opening = pl.read_csv(data / "thefts" / "amlsim" / "nodes.csv.gz").filter(nodeid=280)
    assert traced["stolen"] == received + round(opening["init_balance"].item() * 100)
    assert sum(traced["balance"].values()) == traced["stolen"]
    assert run("profile", tmp_path / "case", "--json").json["stolen"] == traced["stolen"] / 100
    assert run("report", tmp_path / "case", "--out", tmp_path / "report.html").status == 0


def test_verify_names_a_changed_amount_even_under_a_matching_manifest(run, tmp_path, traced):
    case, name = tmp_path / "case", "account-holdings.parquet"
    assert run("verify", case).status == 0
    changed = pl.read_parquet(case / name).with_columns(pl.col("stolen") * 2)
    create_case(case, {**read_case_files(case).files, name: parquet_bytes(changed)}, overwrite=True)
    outcome = run("verify", case)
    assert outcome.status == 1
    assert f"{name}: row 1 has stolen" in outcome.out + outcome.err
