import errno
import json
import os
from dataclasses import replace
from decimal import Decimal
from itertools import count
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from hacktrace.case.store import changing, commit, create_case, read_case_files
from hacktrace.errors import InputError, StoreError
from hacktrace.money.unit import Unit
from hacktrace.subnetwork.files import from_files, to_files
from tests.profile.twin import START, subnetwork_of

OLD = {"a.json": b"old", "deep/b.json": b"old", "gone.json": b"old"}
NEW = {"a.json": b"new", "deep/b.json": b"new", "more/c.json": b"new"}


@pytest.fixture
def case(tmp_path):
    create_case(tmp_path / "case", OLD)
    return tmp_path / "case"


def test_a_case_opens_without_hacktrace_and_with_it(tmp_path):
    theft = subnetwork_of([(0, "s", "a", 10**24 + 1), (1, "a", None, 2)])
    theft = replace(theft, unit=Unit("ETH", 18), declared_amount=10**25, theft_time=START)
    create_case(tmp_path / "case", to_files(theft))
    amounts = [Decimal("1000000.000000000000000001"), Decimal("2e-18")]
    for read in (pd.read_parquet, pl.read_parquet):
        assert list(read(tmp_path / "case" / "transfers.parquet")["amount"]) == amounts
    again = from_files("case", read_case_files(tmp_path / "case").files)
    assert again.transfers.equals(theft.transfers)
    assert again.nodes.equals(theft.nodes)
    assert (again.unit, again.declared_amount, again.theft_time) == (theft.unit, 10**25, START)


def test_an_existing_case_is_replaced_only_when_asked_and_keeps_the_users_files(case):
    (case / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        create_case(case, NEW)
    create_case(case, NEW, overwrite=True)
    assert read_case_files(case).files == NEW
    assert (case / "notes.txt").read_text() == "mine"
    assert not (case / "gone.json").exists()


def test_a_folder_that_is_no_case_is_never_overwritten(tmp_path):
    (tmp_path / "a.json").write_text("mine")
    with pytest.raises(InputError, match="is not a case"):
        create_case(tmp_path, NEW, overwrite=True)


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_fault_at_any_step_leaves_the_old_case_or_the_new(tmp_path, fault):
    seen = []
    for failing_step in count():
        case, steps = tmp_path / str(failing_step), count()
        create_case(case, OLD)
        with pytest.MonkeyPatch.context() as patch:
            for owner, name in ((os, "fsync"), (Path, "rename"), (Path, "replace")):
                patch.setattr(
                    owner, name, _failing(getattr(owner, name), steps, failing_step, fault)
                )
            try:
                create_case(case, NEW, overwrite=True)
                break
            except (StoreError, KeyboardInterrupt):
                seen.append(read_case_files(case).files)
        create_case(case, {"a.json": b"next"}, overwrite=True)
        assert read_case_files(case).files == {"a.json": b"next"}
    assert OLD in seen and NEW in seen
    assert all(files in (OLD, NEW) for files in seen)


def _failing(function, steps, failing_step, fault):
    def step(*arguments):
        if next(steps) == failing_step:
            raise fault
        return function(*arguments)

    return step


def test_a_second_writer_is_refused_while_readers_go_on(case):
    with changing(case):
        with pytest.raises(StoreError, match="Another hacktrace command"):
            create_case(case, NEW, overwrite=True)
        assert read_case_files(case).files == OLD
        commit(case, NEW)
    assert read_case_files(case).files == NEW


def test_a_changed_file_is_named(case):
    (case / "deep" / "b.json").write_text("edited")
    with pytest.raises(StoreError, match=r"b\.json is missing or has changed"):
        read_case_files(case)
    assert read_case_files(case, allow_altered=True).altered == ("deep/b.json",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "Upgrade hacktrace"),
        ({"sha256": None}, "is damaged"),
        ({"sha256": {"../secret": "0"}}, "not the name of a case file"),
        ({"sha256": {"/secret": "0"}}, "not the name of a case file"),
    ],
)
def test_a_strange_manifest_is_refused(case, change, message):
    manifest = json.loads((case / "case.json").read_text())
    (case / "case.json").write_text(json.dumps(manifest | change))
    with pytest.raises(StoreError, match=message):
        read_case_files(case)


def test_a_link_out_of_the_case_is_not_followed(case, tmp_path):
    (tmp_path / "secret").write_bytes(b"old")
    (case / "a.json").unlink()
    (case / "a.json").symlink_to(tmp_path / "secret")
    with pytest.raises(StoreError, match="leads out of the case"):
        read_case_files(case)
