"""`trace --ledger` on IBM's AMLSim sample, a simulated bank."""

import polars as pl
import pytest

from hacktrace import verify_case
from tests.cases import forge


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
    forge(case, name, lambda table: table.with_columns(pl.col("stolen") * 2))
    outcome = run("verify", case)
    assert outcome.status == 1
    (difference, *_) = verify_case(case).differences
    assert (difference.code, difference.fields["file"]) == ("value_differs", name)
    assert difference.fields["stored"].startswith("stolen ")
