"""The command line's table of contents, and the one place where errors become messages."""

import sys
from importlib import import_module
from typing import Any
lazy from importlib.metadata import version

import typer
from typer.core import TyperGroup

from hacktrace.errors import HacktraceError
lazy from hacktrace.cli.output import notice

COMMANDS = {
    "demo": "demo",
    "trace": "trace",
    "path": "path",
    "decide": "decide",
    "refresh": "refresh",
    "note": "note",
    "status": "status",
    "log": "log",
    "undo": "undo",
    "watch": "watch",
    "import": "import_",
    "profile": "profile",
    "compare": "compare",
    "attribute": "attribute",
    "evaluate": "evaluate",
    "report": "report",
    "figures": "figures",
    "requests": "requests",
    "export": "export",
    "verify": "verify",
    "index": "index",
    "cluster": "cluster",
    "tx": "tx",
    "labels": "labels",
    "prices": "prices",
    "simulate": "simulate",
}
"""Each module holds a function `command`, or a `typer.Typer` of that name for subcommands."""


class _LazyCommands(TyperGroup):
    """Builds only the command that is run."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        command = import_module(f"hacktrace.cli.{COMMANDS[cmd_name]}").command
        holder = typer.Typer(add_completion=False, rich_markup_mode=None)
        if isinstance(command, typer.Typer):
            holder.add_typer(command, name=cmd_name)
        else:
            holder.command(cmd_name)(command)
        built = typer.main.get_group(holder).commands[cmd_name]
        built.short_help = (built.help or "").partition("\n")[0]  # wrapped, not cut short
        return built


app = typer.Typer(
    cls=_LazyCommands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"hacktrace {version('hacktrace')}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Follow stolen bitcoin, name the deposits to freeze, and compare cash-out behaviour.

    \b
    Example:
      hacktrace demo --out demo
    """


def main(arguments: list[str] | None = None) -> None:

    try:
        app(arguments, prog_name="hacktrace")
    except HacktraceError as error:
        notice(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        notice(f"Error: {place}{error.strerror or error}.")
        sys.exit(1)
