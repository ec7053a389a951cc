"""A case folder: whole after any fault, and never at the cost of a user's file."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal
from itertools import count
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from filelock import FileLock

from hacktrace import (
    Decision,
    InputError,
    StoreError,
    Unit,
    decide,
    import_case,
    load_subnetwork,
    open_case,
    read_trace,
    save_case,
    trace_theft,
)
from tests.cases import files_of
from tests.profile.twin import START, subnetwork_of


@pytest.fixture
def case(desk):
    trace_theft([str(desk.loot)], desk.index(), "case", labels="labels.csv")
    return Path("case")


def test_a_case_opens_without_hacktrace_and_with_it(tmp_path):
    theft = subnetwork_of([(0, "s", "a", 10**24 + 1), (1, "a", None, 2)])
    theft = replace(theft, unit=Unit("ETH", 18), declared_amount=10**25, theft_time=START)
    save_case(theft, tmp_path / "case")
    amounts = [Decimal("1000000.000000000000000001"), Decimal("2e-18")]
    for read in (pd.read_parquet, pl.read_parquet):
        assert list(read(tmp_path / "case" / "transfers.parquet")["amount"]) == amounts
    again = load_subnetwork(tmp_path / "case")
    assert again.transfers.equals(theft.transfers)
    assert again.nodes.equals(theft.nodes)
    assert (again.unit, again.declared_amount, again.theft_time) == (theft.unit, 10**25, START)


def test_a_case_is_replaced_only_when_asked_and_keeps_the_users_files(case, bank):
    (case / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="`overwrite`"):
        import_case("bank.csv", case)
    import_case("bank.csv", case, overwrite=True)
    visible = {path.name for path in case.rglob("[!.]*") if path.is_file()}
    assert visible == {*files_of(case), "case.json", "notes.txt"}
    assert (case / "notes.txt").read_text() == "mine"


def test_a_folder_that_is_no_case_is_never_overwritten(bank):
    with pytest.raises(InputError, match="is not a case"):
        import_case("bank.csv", Path(), overwrite=True)


def test_a_change_writes_only_what_changed(case, desk):
    def places():
        return {name: (case / name).stat().st_ino for name in files_of(case)}

    before = places()
    open_case(case).note("case", "A note")
    assert places().items() > before.items()
    decide(case, Decision("stop", desk.shop, "A known shop"))
    kept = {name for name, _ in places().items() & before.items()}
    assert kept >= {name for name in before if name.startswith("evidence/")}


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_fault_at_any_step_leaves_the_old_case_or_the_new(case, desk, fault):
    seen = set()
    for failing_step in count():
        copy, steps = shutil.copytree(case, Path(str(failing_step))), count()
        with pytest.MonkeyPatch.context() as patch:
            for name in ("fsync", "replace"):
                patch.setattr(os, name, _failing(getattr(os, name), steps, failing_step, fault))
            try:
                decide(copy, Decision("stop", desk.shop, "A known shop"))
                break
            except StoreError, KeyboardInterrupt:
                trace = read_trace(copy)
        seen.add((len(trace.decisions), trace.balance.not_followed))
        assert open_case(copy).verify().verified
        assert files_of(copy)
    assert seen == {(0, 0), (1, 10**8)}


def _failing(function, steps, failing_step, fault):
    def step(*arguments):
        if next(steps) == failing_step:
            raise fault
        return function(*arguments)

    return step


KILLED = """
import itertools, os, signal, sys
from hacktrace.cli.app import main
steps, last, sync = itertools.count(), int(sys.argv.pop()), os.fsync
os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == last else sync(file)
main()
"""


@pytest.mark.parametrize("step", [0, 7])
def test_a_trace_that_was_killed_while_filling_an_empty_folder_resumes(desk, run, step):
    Path("case").mkdir()
    command = ["trace", str(desk.loot), "--index", str(desk.index()), "--out", "case"]
    killed = subprocess.run([sys.executable, "-c", KILLED, *command, str(step)], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert run(*command).status == 0
    assert open_case("case").verify().verified


def test_a_second_writer_is_refused_while_readers_go_on(case):
    with FileLock(case / ".lock"):
        with pytest.raises(StoreError, match="Another hacktrace command"):
            open_case(case).note("case", "A note")
        assert read_trace(case).stolen == 10**9


def test_two_open_objects_lose_none_of_each_others_work(case, desk):
    one, other = open_case(case), open_case(case)
    earlier = one.trace
    other.decide(Decision("stop", desk.shop, "A known shop"))
    one.note("case", "A note")
    assert [entry.kind for entry in open_case(case).log] == ["decision", "note"]
    assert (earlier.balance.not_followed, one.trace.balance.not_followed) == (0, 10**8)


def test_a_changed_file_is_named(case):
    (case / "evidence" / "source.json").write_text("edited")
    with pytest.raises(StoreError, match=r"source\.json is missing or has changed"):
        read_trace(case)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "Upgrade hacktrace"),
        ({"sha256": None}, "is damaged"),
        ({"sha256": {"../secret": "0"}}, "is damaged"),
        ({"sha256": {"/secret": "0"}}, "is damaged"),
    ],
)
def test_a_strange_manifest_is_refused(case, change, message):
    manifest = json.loads((case / "case.json").read_text())
    (case / "case.json").write_text(json.dumps(manifest | change))
    with pytest.raises(StoreError, match=message):
        read_trace(case)


def test_a_link_out_of_the_case_is_not_followed(case, tmp_path):
    (case / "plan.json").rename(tmp_path / "secret")
    (case / "plan.json").symlink_to(tmp_path / "secret")
    with pytest.raises(StoreError, match="leads out of the case"):
        read_trace(case)


@pytest.mark.parametrize(
    "command",
    [
        "prices case case/prices.csv",
        "profile bank.csv --out bank.csv --overwrite",
        "profile bank.csv --labels names.csv --out names.csv --overwrite",
        "profile case --out case/case.json --overwrite",
        "profile bank.csv --out case/nodes.parquet --overwrite",
        "report bank.csv --out case/evidence/outputs.parquet --overwrite",
        "report bank.csv --out link.html --overwrite",
        "attribute bank.csv --library known --out known/a/bank.csv --overwrite",
        "export folder --format csv --out folder/transfers.csv --overwrite",
        "export folder --format csv --out folder/sources.csv --overwrite",
        "requests drafts/watch-list.csv --out drafts --overwrite",
        "import case/transfers.parquet --out case --overwrite",
        "watch case --once --jsonl case/plan.json",
    ],
)
def test_no_writer_replaces_an_input_a_cases_file_or_a_file_of_the_users(case, bank, run, command):
    shutil.copy("usd.csv", case / "prices.csv")
    for copy in ("folder/transfers.csv", "drafts/watch-list.csv", "known/a/bank.csv"):
        Path(copy).parent.mkdir(parents=True)
        shutil.copy("bank.csv", copy)
    Path("folder/sources.csv").write_text("victim\n")
    Path("link.html").symlink_to("bank.csv")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    outcome = run(*command.split())
    assert outcome.status == 1
    assert "Choose another" in outcome.err or "Move or rename" in outcome.err
    assert {path: path.read_bytes() for path in before} == before
