"""`hacktrace labels`: the label sets that every trace uses."""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.ledger_options import Proxy
from hacktrace.cli.options import Json
from hacktrace.cli.output import notice, print_json, say, say_table
from hacktrace.tables.options import Dialect
from hacktrace.wording import counted
lazy from hacktrace.labels import add_label_set, label_sets, load_labels, remove_label_set

command = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@command.callback()
def _labels() -> None:
    """Add, list, look up and remove the label sets that every trace uses.

    \b
    Example:
      hacktrace labels add graphsense-tagpacks/packs --name graphsense
    """


@command.command()
def add(
    source: Annotated[
        str,
        typer.Argument(
            metavar="PATH|URL",
            help="A TagPack, a table with address,label,category, a BIP-329 or OFAC file, "
            "or a folder or ZIP archive of those.",
        ),
    ],
    name: Annotated[str | None, typer.Option(help="What to call the set.")] = None,
    category: Annotated[
        str | None,
        typer.Option(help="For labels that have none, such as exchange, mixer or ransomware."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the set that has this name.")
    ] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="WHAT=HEADER", help="The column of the address, label or category."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook to read.")] = None,
    encoding: Annotated[str, typer.Option(help="Of text files, such as cp1252.")] = "utf-8",
    proxy: Proxy = None,
    as_json: Json = False,
) -> None:
    """Store a copy of these labels. Add them again with --overwrite to update them.

    \b
    Example:
      hacktrace labels add exchanges.csv --category exchange
    """
    dialect = Dialect(encoding, sheet, dict(choice.partition("=")[::2] for choice in column or ()))
    added = add_label_set(
        source, name, category=category, overwrite=overwrite, dialect=dialect, proxy=proxy
    )
    notice(*added.notices)
    if as_json:
        print_json(added)
    else:
        say(
            f"Added {counted(added.labels, 'label')} as the set {added.name}. A trace stops at "
            f"{added.stopping:,} of them."
        )


@command.command("list")
def list_(as_json: Json = False) -> None:
    """List the stored sets.

    \b
    Example:
      hacktrace labels list
    """
    sets = label_sets()
    if as_json:
        print_json(sets)
    elif sets:
        rows = [(s.name, f"{s.labels:,}", f"{s.stopping:,}", s.added, s.source) for s in sets]
        say_table(["Name", "Labels", "End a trace", "Added", "From"], rows, right=(1, 2))
    else:
        say("No label sets are stored. Add one with `hacktrace labels add PATH`.")


@command.command()
def show(
    addresses: Annotated[list[str], typer.Argument(metavar="ADDRESS...")],
    labels: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="More labels, besides the stored sets. Repeatable."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show every label on these addresses, and what a trace would make of them.

    \b
    Example:
      hacktrace labels show 34xp4vRoCGJym3xR7yCVPFHoCNxv4Twseo
    """
    known = load_labels(labels or ())
    notice(*known.notices)
    findings = known.look_up(addresses)
    if as_json:
        print_json(findings)
        return
    for finding in findings:
        verdict = finding.verdict
        if verdict is None:
            say(f"{finding.subject}: no label among {len(known):,}")
            continue
        effect = f"ends a trace as {verdict.kind}" if verdict.stops else "does not end a trace"
        say(f"{finding.subject}: {verdict.name}, which {effect}")
        for line in filter(None, [verdict.caution, *(each.describe() for each in finding.labels)]):
            say(f"  {line}")


@command.command()
def remove(name: Annotated[str, typer.Argument(help="As `labels list` shows it.")]) -> None:
    """Remove a stored set. Cases keep the labels that they used.

    \b
    Example:
      hacktrace labels remove exchanges
    """
    remove_label_set(name)
    say(f"Removed {name}.")
