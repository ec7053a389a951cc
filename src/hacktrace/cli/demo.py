"""`hacktrace demo`: the whole job on simulated thefts."""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import Json, Overwrite
from hacktrace.cli.output import notice, print_json, say, say_table, showing_progress
from hacktrace.documents.results import demo_document
lazy from hacktrace.demo import run_demo
lazy from hacktrace.money.unit import BITCOIN
lazy from hacktrace.wording import digits, percent


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to fill.")] = Path("demo"),
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Simulate a chain, index it, trace six thefts, group them and report, all offline.

    \b
    Example:
      hacktrace demo --out demo
    """
    notice("Running the demo. The first run also compiles the indexer, which takes some seconds.")
    with showing_progress() as progress:
        demo = run_demo(out, overwrite=overwrite, progress=progress)
    if as_json:
        print_json(demo_document(demo))
        return

    group_of = {name: at for at, group in enumerate(demo.comparison.groups, 1) for name in group}
    say(f"Traced {len(demo.traces)} simulated thefts:\n")
    rows = [
        (
            name,
            digits(trace.stolen, BITCOIN),
            percent(trace.balance.services / trace.stolen),
            trace.deposits.height,
            group_of.get(name),
        )
        for name, trace in demo.traces.items()
    ]
    say_table(["Case", "BTC stolen", "At services", "Deposits", "Group"], rows, right=range(1, 5))
    say(f"\n{demo.comparison.verdict}")
    for at, habits in enumerate(demo.comparison.descriptions, 1):
        say(f"Group {at}: {habits}")
    say(f"\nOpen {demo.report} in a browser. The cases are in {out / 'cases'}.")
