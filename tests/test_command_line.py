"""What holds for every command."""

import ast
import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import hacktrace
from hacktrace.cli.app import COMMANDS
from hacktrace.notices import CATALOGUE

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


def test_each_type_that_a_public_function_takes_or_returns_is_public():
    def classes(hint):
        yield from [hint] if inspect.isclass(hint) else ()
        for inner in hint if isinstance(hint, list) else typing.get_args(hint):
            yield from classes(inner)

    public = {name: getattr(hacktrace, name) for name in hacktrace.__all__}
    methods = [member for name, member in vars(hacktrace.Case).items() if name[0] != "_"]
    functions = [getattr(each, "fget", each) for each in (*public.values(), *methods)]
    used = {
        kind
        for function in filter(inspect.isfunction, functions)
        for hint in typing.get_type_hints(function, localns=public).values()
        for kind in classes(hint)
        if kind.__module__.startswith("hacktrace")
    }
    assert len(used) > 40
    assert used - {each for each in public.values() if inspect.isclass(each)} == set()


def test_no_message_below_the_command_line_names_an_option():
    source = Path(hacktrace.__file__).parent
    texts = list(CATALOGUE.values())
    for file in source.rglob("*.py"):
        if file.parent.name != "cli":
            nodes = ast.walk(ast.parse(file.read_text("utf-8")))
            texts += [node.value for node in nodes if isinstance(getattr(node, "value", 0), str)]
    assert [text for text in texts if re.search(r"(?<![\w-])--[a-z]{2}", text)] == []
