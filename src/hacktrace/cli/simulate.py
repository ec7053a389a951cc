"""`hacktrace simulate`: made-up data whose answers are known."""

from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from hacktrace.cli.options import Json, Overwrite
from hacktrace.cli.output import print_json, say, say_table, showing_progress
lazy from hacktrace.bitcoin.networks import network_named
lazy from hacktrace.simulate.chain import simulate_chain
lazy from hacktrace.simulate.library import simulate_library
lazy from hacktrace.simulate.styles import PAPER_STYLES, STYLES

command = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same files.")]
Styles = Annotated[
    list[str] | None,
    typer.Option("--style", metavar="NAME", help="A style from `simulate styles`. Repeatable."),
]


@command.callback()
def _simulate() -> None:
    """Make up a chain or thefts whose answers are known.

    \b
    Example:
      hacktrace simulate chain --out simulated --thefts 6
    """


@command.command()
def chain(
    out: Out,
    transactions: Annotated[int, typer.Option(help="About how many in all.")] = 20_000,
    thefts: Annotated[
        int, typer.Option(min=0, max=1_000, help="How many to plant. They take the styles in turn.")
    ] = 6,
    styles: Styles = None,
    exits: Annotated[
        int | None, typer.Option(help="How often each thief cashes out. [20 to 120]")
    ] = None,
    services: Annotated[int, typer.Option(help="How many exchanges there are.")] = 12,
    labelled: Annotated[float, typer.Option(help="The share of them in labels.csv.")] = 0.5,
    hard_cases: Annotated[
        bool,
        typer.Option(
            "--hard-cases",
            help="Plant direct deposits, swaps, false swap memos, missed seeds, and thieves who "
            "add many coins of their own.",
        ),
    ] = False,
    network: Annotated[
        Literal["regtest", "mainnet"], typer.Option(help="Whose genesis block and addresses.")
    ] = "regtest",
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write block files with ordinary traffic, services, CoinJoins and thefts, and the truth.

    Without --style the thefts have the paper's two styles.

    \b
    Example:
      hacktrace simulate chain --out simulated --transactions 100000 --thefts 6
    """
    with showing_progress() as progress:
        made = simulate_chain(
            out,
            transactions=transactions,
            thefts=list(islice(cycle(styles or PAPER_STYLES), thefts)),
            seed=seed,
            services=services,
            labelled=labelled,
            exits=exits,
            hard_cases=hard_cases,
            network=network_named(network),
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        print_json(made.document())
        return
    say(f"Simulated {made.transactions:,} transactions in {made.blocks:,} blocks. Next:")
    say(f"  hacktrace index {made.blocks_folder} --index {out / 'index'}")
    for theft in made.thefts[:1]:
        labels = f" --labels {made.labels_file}" if made.labels_file.exists() else ""
        place = f"--index {out / 'index'}{labels} --out {theft.name}"
        say(f"  hacktrace trace {made.seeds_file(theft)} {place}")


@command.command()
def thefts(
    out: Out,
    styles: Styles = None,
    count: Annotated[int, typer.Option(min=1, max=10_000, help="How many in each style.")] = 3,
    transfers: Annotated[
        int | None, typer.Option(help="About how many each has. [30 to 15,000]")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write thefts as files of transfers, one subfolder a style, as `attribute --library` reads.

    Without --style they have the paper's two styles.

    \b
    Example:
      hacktrace simulate thefts --out library --style peel_chain --style fading --count 5
    """
    with showing_progress() as progress:
        groups = simulate_library(
            out,
            styles or PAPER_STYLES,
            count,
            seed=seed,
            transfers=transfers,
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        print_json(groups)
    else:
        say(f"Simulated {count:,} in each of these styles: {', '.join(groups)}. Next:")
        say(f"  hacktrace compare {out}/*/*.csv")


@command.command("styles")
def styles_(as_json: Json = False) -> None:
    """List the cash-out styles.

    \b
    Example:
      hacktrace simulate styles
    """
    described = {name: style.description for name, style in STYLES.items()}
    if as_json:
        print_json(described)
    else:
        say_table(["Style", "The thief"], described.items())
