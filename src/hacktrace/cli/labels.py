"""`hacktrace labels`: the label sets that every trace uses."""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.ledger_options import Proxy
from hacktrace.cli.options import Json
from hacktrace.cli.output import CUT_SHORT, notice, print_json, say, say_table, showing_progress
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.wording import counted
lazy from hacktrace.labels import (
    add_label_set,
    add_public_labels,
    label_sets,
    load_labels,
    remove_label_set,
)

command = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@command.callback()
def _labels() -> None:
    """Add, list, look up and remove the label sets that every trace uses.

    \b
    Example:
      hacktrace labels add --public
    """


@command.command()
def add(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[PATH|URL]",
            help="A TagPack, a table with address,label,category, a BIP-329 or OFAC file, "
            "or a folder or ZIP archive of those.",
        ),
    ] = None,
    public: Annotated[
        bool,
        typer.Option(
            "--public",
            help="Fetch or update the public sets, such as GraphSense's and OFAC's.",
        ),
    ] = False,
    mirror: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Fetch each public file from URL/HOST/PATH instead."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="What to call the set, or the one public set to fetch.")
    ] = None,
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
    """Store a copy of these labels, or of the public sets.

    To update the public sets, fetch them again. To update your own, add it with --overwrite.

    \b
    Example:
      hacktrace labels add --public
      hacktrace labels add exchanges.csv --category exchange
    """
    dialect = Dialect(encoding, sheet, dict(choice.partition("=")[::2] for choice in column or ()))
    if public:
        if source or category or dialect != PLAIN:
            raise typer.BadParameter(
                "--public takes no file, and no option for reading one. Add your file separately."
            )
        _add_public(name, mirror, proxy, overwrite=overwrite, as_json=as_json)
        return
    if source is None or mirror is not None:
        raise typer.BadParameter("Give a path or a URL, or --public. Only --public takes --mirror.")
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


def _add_public(
    name: str | None, mirror: str | None, proxy: str | None, *, overwrite: bool, as_json: bool
) -> None:
    with showing_progress() as progress:
        result = add_public_labels(
            name, mirror=mirror, overwrite=overwrite, proxy=proxy, progress=progress
        )
    notice(*(each for added in result.added for each in added.notices), *result.notices)
    if as_json:
        print_json(vars(result))
    elif result.added:
        say(f"Added {counted(len(result.added), 'public set')}.")
        rows = [
            (s.name, f"{s.labels:,}", f"{s.stopping:,}", s.licence, s.credit) for s in result.added
        ]
        say_table(["Name", "Labels", "End a trace", "Licence", "Credit"], rows, right=(1, 2))
    if result.failed:
        raise typer.Exit(CUT_SHORT)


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
        say("No label sets are stored. Add the public ones with `hacktrace labels add --public`.")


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
