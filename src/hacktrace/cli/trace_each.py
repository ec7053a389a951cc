"""`hacktrace trace --each`: one case for each seed or file of seeds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import typer

from hacktrace.cli.output import CUT_SHORT, notice, print_json, say_table, showing_progress
from hacktrace.cli.trace_summary import btc, open_labels
from hacktrace.tables.options import Dialect
from hacktrace.trace.settings import Seeds, TraceSettings


def run(
    seeds: Seeds,
    index: Path,
    out: Path,
    *,
    settings: TraceSettings,
    labels: Sequence[Path],
    dialect: Dialect,
    scheduler: str | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    from hacktrace.case.sources import remember_sources
    from hacktrace.case.tracing_many import trace_thefts
    from hacktrace.runtime.workers import connect
    from hacktrace.wording import PLACES

    names = [Path(seed).stem.replace(":", "-") for seed in seeds.given]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise typer.BadParameter(f"{count} thefts would have the name {name}. Rename their files.")
    thefts = {n: replace(seeds, given=(seed,)) for n, seed in zip(names, seeds.given, strict=True)}
    with connect(scheduler) as workers, showing_progress() as progress:
        results = trace_thefts(
            thefts,
            index,
            out,
            settings=settings,
            labels=open_labels(labels, dialect),
            dialect=dialect,
            overwrite=overwrite,
            workers=workers,
            progress=progress,
        )
    rows = []
    for each in results:
        if each.balance is None:
            notice(f"Error: {each.case.name}: {each.error}")
        else:
            remember_sources(each.case, index, labels)
            rows.append([each.case.name, *map(btc, [each.stolen, *asdict(each.balance).values()])])
    if as_json:
        print_json({"cases": [vars(each) | {"case": str(each.case)} for each in results]})
    else:
        places = "unspent", "services", "mixed", "seized", "fees", "not_followed"
        say_table(["Case", "Stolen", *(PLACES[place] for place in places)], rows, right=range(1, 8))
    if len(rows) < len(results):
        raise typer.Exit(1)
    if any(each.cut_short for each in results):
        raise typer.Exit(CUT_SHORT)
