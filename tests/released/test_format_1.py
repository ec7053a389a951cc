"""What the first release stored still opens whole, and what it printed is still printed."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest

from hacktrace import (
    Balance,
    Decision,
    build_index,
    label_sets,
    load_subnetwork,
    open_case,
    remove_label_set,
)
from hacktrace.case.sources import private_folder
from tests.cases import codes, files_of, forge
from tests.test_docs import RUNNERS
from tests.trace.chains import BTC, address

HERE = Path(__file__).parent
ARCHIVE = zipfile.ZipFile(HERE / "format-1.zip")
CALLS = json.loads(ARCHIVE.read("calls.json"))
EXAMPLES = json.loads(ARCHIVE.read("examples.json"))
ON_A_CHAIN = ["traced", "watched", "cut-short", "by-rho"]
CASES = [*ON_A_CHAIN, "accounts", "imported"]
WORDING = {"notices", "detail", "note", "reason", "checked", "not_checked", "message", "verdict"}


@pytest.fixture
def released(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(HERE / "format-1.zip") as archive:
        archive.extractall()


def printed(*start):
    return json.loads([c for c in CALLS if c["words"][: len(start)] == [*start]][-1]["printed"])


def assert_holds(new, old, place="", skip=WORDING):
    """Each old field is still there with its type and, unless it is wording, its value."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{place}.{key}"
            if key in skip:
                assert value is None or type(new[key]) is type(value), f"{place}.{key}"
            else:
                assert_holds(new[key], value, f"{place}.{key}", skip)
    elif isinstance(old, list):
        assert len(new) == len(old), place
        for at, (ours, theirs) in enumerate(zip(new, old, strict=True)):
            assert_holds(ours, theirs, f"{place}[{at}]", skip)
    else:
        assert new == (pytest.approx(old, abs=1e-9) if isinstance(old, float) else old), place


def assert_shaped_like(new, old, place):
    """Each old field is still there with its type."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{place}.{key}"
            if key not in ("touched", "not_followed"):  # they list only what occurs
                assert_shaped_like(new[key], value, f"{place}.{key}")
    elif None not in (new, old):
        assert type(new) is type(old), place
        if isinstance(old, list) and new and old:
            assert_shaped_like(new[0], old[0], f"{place}[0]")


@pytest.mark.parametrize("name", CASES)
def test_each_case_verifies_and_is_left_as_it_is_by_readers(released, run, name):
    case = Path("cases", name)
    before = files_of(case), (case / "case.json").read_bytes()
    found = open_case(case).verify()
    assert found.differences == ()
    # The release took one sign for a service.
    assert all(each.fields["today"].startswith("pooled") for each in found.judged_otherwise)
    for command in ("profile", "path", "status", "log"):
        assert run(command, case).status == 0
    assert run("report", case, "--out", "report.html").status == 0
    assert (files_of(case), (case / "case.json").read_bytes()) == before


@pytest.mark.parametrize("name", ["traced", "accounts", "imported"])
def test_each_case_gives_the_released_profile_prices_and_requests(released, run, name):
    case = f"cases/{name}"
    assert_holds(run("profile", case, "--json").json, printed("profile", case))
    assert open_case(case).prices.table.equals(
        pl.read_csv(f"{case}/prices.csv", schema=open_case(case).prices.table.schema)
    )
    assert run("requests", case, "--out", "drafts").status == 0
    for old in Path("requests", name).glob("*.csv"):
        then, now = (pl.read_csv(p, infer_schema=False) for p in (old, Path("drafts", old.name)))
        assert now.columns[: then.width] == then.columns
        kept = pl.selectors.by_name(then.columns).exclude("grounds")
        assert now.select(kept).equals(then.select(kept)), old


@pytest.mark.parametrize("name", CASES)
def test_a_change_migrates_a_case_and_loses_nothing(released, name):
    case = open_case(Path("cases", name))
    before, prices, log = case.trace, case.prices, case.log
    case.note("case", "The first change")
    after = case.trace
    assert json.loads(Path("cases", name, "case.json").read_text())["version"] == 2
    assert after.outputs.equals(before.outputs)
    assert after.seed_outputs.equals(before.seed_outputs)
    assert (after.policies, after.decisions, after.notices) == (
        before.policies,
        before.decisions,
        before.notices,
    )
    assert case.log[:-1] == log
    assert (prices and prices.table.rows()) == (case.prices and case.prices.table.rows())
    assert case.verify().differences == ()
    on_disk = {p.relative_to(case.folder).as_posix() for p in case.folder.rglob("[!.]*.*")}
    assert on_disk == {*files_of(case.folder), "case.json"}


def test_the_stored_results_and_decisions_are_what_a_reader_gets(released):
    case = open_case("cases/traced")
    stored = pl.read_parquet("cases/traced/outputs.parquet").drop("change")
    assert case.trace.outputs.select(stored.columns).equals(stored)
    assert_holds(
        [vars(each) for each in case.trace.decisions], printed("decide")["decisions"], skip=()
    )
    case.undo()
    assert [decision.action for decision in case.trace.decisions] == ["claim"]
    assert (case.trace.balance.seized, case.verify().differences) == (0, ())


def test_a_case_from_a_ledger_in_memory_opens_too(tmp_path):
    case = open_case(shutil.copytree(HERE / "case-format-1", tmp_path / "case"))
    assert case.trace.balance == Balance(894_988_100, BTC, 5_010_000, 0, 1_900, 0)
    assert case.trace.deposits["address", "label"].rows() == [(address("d"), "Kraken")]
    assert case.subnetwork.transfers.height == 8
    assert case.verify().verified
    assert case.decide(Decision("stop", address("a"), "why")).after.not_followed


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("outputs", pl.col("stolen") + 1),
        ("outputs", pl.col("address").reverse()),
        ("outputs", pl.col("service").str.replace("Exchange", "Forged")),
        ("outputs", pl.col("height") + 1),
        ("spends", pl.col("fee") + 1),
        ("claims", pl.col("stolen") + 1),
        ("seed_outputs", pl.col("value") + 1),
        ("transfers", pl.col("amount") * 2),
        ("evidence/outputs", pl.col("value") + 1),
    ],
)
def test_a_forged_case_of_format_1_fails(released, run, name, change):
    forge(Path("cases/traced"), f"{name}.parquet", lambda table: table.with_columns(change))
    assert run("verify", "cases/traced").status == 1


def test_a_change_that_the_release_left_half_done_opens_as_the_new_case(released):
    old, new = Path("cases/cut-short"), Path("cases/by-rho")
    shutil.copytree(new, old / ".pending")
    (old / ".pending/outputs.parquet").replace(old / "outputs.parquet")
    assert open_case(old).trace.outputs.equals(open_case(new).trace.outputs)
    assert open_case(old).verify() == open_case(new).verify()
    assert files_of(old) == files_of(new)


def test_the_label_set_opens_and_its_removal_reaches_an_old_case(released):
    assert_holds(
        [vars(each) | {"notices": []} for each in label_sets()],
        printed("labels", "list"),
        skip={"source"},
    )
    case = open_case("cases/traced")
    assert case.label_notices == ()
    remove_label_set("exchanges")
    assert codes(case.label_notices) == ["labels_outdated"]


def test_the_watch_goes_on_where_the_release_stopped(released, run):
    shutil.copytree("home/watch-state", private_folder(Path("cases/watched")))
    height = open_case("cases/watched").trace.origin.tip.height
    build_index("chain/blocks", "index", to_height=height)
    assert (
        run("watch", "cases/watched", "--once", "--index", "index", "--json").json["alerts"] == []
    )
    build_index("chain/blocks", "index")
    alerts = run("watch", "cases/watched", "--once", "--json").json["alerts"]
    earlier = printed("watch")["alerts"]
    assert {a["id"] for a in alerts}.isdisjoint(a["id"] for a in earlier)
    spends = open_case("cases/watched").trace.spends.filter(pl.col("height") > height)
    assert {a["txid"] for a in alerts if a["kind"] == "moved"} == {*spends["txid"]} != set()


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("name", ["traced", "accounts", "imported"])
def test_an_exported_table_gives_its_cases_subnetwork(released, name, kind):
    table, case = load_subnetwork(f"exported/{name}.{kind}"), load_subnetwork(f"cases/{name}")
    assert table.nodes.equals(case.nodes)
    assert table.transfers.equals(case.transfers)
    assert table.notices[: len(case.notices)] == case.notices
    assert (table.declared_amount, table.by_label) == (case.declared_amount, case.by_label)
    assert table.by_label == (("hot",) if name == "imported" else ())


def test_each_released_command_prints_all_that_it_did(released, run):
    """The chain is the stored one, so that the simulator is free to change."""
    for made in ("cases", "home", "requests", "exported"):
        shutil.rmtree(made)
    changing = WORDING | {"added", "manifest_sha256", "change", "descriptions"}
    for call in CALLS:
        words, old = call["words"], json.loads(call["printed"].replace("ROOT", str(Path.cwd())))
        if words[:2] == ["simulate", "chain"]:
            new = run(
                *["again" if word == "chain" and at > 1 else word for at, word in enumerate(words)]
            )
            assert new.json.keys() >= old.keys()
        elif re.search("chain/seeds|cases/(traced|watched)|^demo", " ".join(words)):
            # Today's rules stop elsewhere on this short chain.
            assert_shaped_like(run(*words).json, old, " ".join(words[:2]))
        else:
            assert_holds(run(*words).json, old, " ".join(words[:2]), changing)


@pytest.mark.parametrize("page", [page for page, kinds in EXAMPLES.items() if any(kinds.values())])
def test_the_released_manuals_examples_run(page, demo, tmp_path, home):
    shutil.copytree(demo, tmp_path / "demo")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, runner in RUNNERS.items():
        command, environment = [*runner, EXAMPLES[page][language]], os.environ | {"PATH": path}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
