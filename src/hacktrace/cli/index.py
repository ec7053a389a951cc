"""`hacktrace index`"""

import re
from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import Json, Scheduler
from hacktrace.cli.output import notice, print_json, say, say_table, showing_progress
from hacktrace.documents.results import index_document
lazy from hacktrace.bitcoin.networks import network_named
lazy from hacktrace.ledger.index.build import Built, build_index
lazy from hacktrace.runtime.workers import connect


def command(
    source: Annotated[
        str,
        typer.Argument(
            help="A node's blocks folder, a block file, a folder of raw blocks, a dump, or a "
            "node's URL."
        ),
    ],
    index: Annotated[Path, typer.Option(metavar="DIR", help="The index to make or extend.")],
    from_height: Annotated[
        int | None,
        typer.Option(min=0, metavar="HEIGHT", help="Start a new index here, such as at a theft."),
    ] = None,
    to_height: Annotated[
        int | None, typer.Option(min=0, metavar="HEIGHT", help="Stop after this block.")
    ] = None,
    memory: Annotated[
        str, typer.Option(metavar="SIZE", help="The working memory of all workers.")
    ] = "2GB",
    network: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For raw blocks and dumps that are not from mainnet."),
    ] = None,
    cookie: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The node's .cookie file.")
    ] = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Index and cluster blocks. Run it again to add new ones, or to resume.

    \b
    Example:
      hacktrace index ~/.bitcoin/blocks --index chain --from-height 845000
    """
    budget = _bytes(memory)

    with connect(scheduler) as workers, showing_progress() as progress:
        built = build_index(
            source,
            index,
            from_height=from_height,
            to_height=to_height,
            network=network_named(network) if network else None,
            memory=budget,
            cookie=cookie,
            workers=workers,
            progress=progress,
        )
    notice(*built.notices)
    if as_json:
        print_json(index_document(built))
    else:
        _show(built, index)


def _bytes(size: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(I?)B?|B)?", size.strip().upper())
    if not match or not float(match[1]):
        raise typer.BadParameter("Give a size such as 500MB or 4GB.", param_hint="--memory")
    unit: int = (1024 if match[3] else 1000) ** " KMGT".index(match[2] or " ")
    return round(float(match[1]) * unit)


def _show(built: Built, index: Path) -> None:
    summary = built.summary
    if built.undone:
        say(f"Blocks undone after a reorg: {built.undone:,}.")
    say(f"Blocks added: {built.added:,}." if built.added else "Nothing is new.")
    say(f"{index} holds {summary.network} blocks {summary.first_height} to {summary.tip_height}.")
    say(f"Its tip is {summary.tip_hash}.")
    names = ("transactions", "inputs", "outputs", "addresses", "clusters", "coinjoins")
    say_table(names, [[f"{getattr(summary, name):,}" for name in names]], right=range(len(names)))
    if summary.unknown_inputs:
        say(
            f"{summary.unknown_inputs:,} inputs spend outputs that the index lacks, so their "
            f"values are unknown, as are the addresses of {summary.ownerless_inputs:,}. A new "
            "index can get them from a node's undo files, its RPC or a dump."
        )
