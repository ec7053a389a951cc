"""What holds for every command."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import hacktrace
from hacktrace.cli.app import COMMANDS

DOCS = Path(__file__).parents[1] / "docs"
HEAVY = {"altair", "distributed", "httpx", "igraph", "numba", "numpy", "polars", "scipy"}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example_and_a_line_in_the_reference(run, command):
    assert re.search(rf"Example:\s+hacktrace {command} ", run(command, "--help").out)
    assert f"| `{command}" in (DOCS / "commands.md").read_text("utf-8")


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "hacktrace", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & HEAVY
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)


def test_wrong_usage_and_bad_input_have_their_own_statuses(run, tmp_path):
    assert run("profile").status == 2
    missing = run("profile", tmp_path / "absent.csv", "--json")
    assert (missing.status, missing.out) == (1, "")
    assert "absent.csv" in missing.err


def test_each_public_name_loads_and_is_in_the_reference():
    reference = (DOCS / "api.md").read_text("utf-8")
    assert [name for name in hacktrace.__all__ if not re.search(rf"`{name}\b", reference)] == []
    assert all(callable(getattr(hacktrace, name)) for name in hacktrace.__all__)
