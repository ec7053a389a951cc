"""Tracing many thefts through one index, here or on a cluster."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from hacktrace.case.saving import check_destination
from hacktrace.case.sources import LabelsLike, Sources, recall, remember
from hacktrace.case.tracing import trace_theft
from hacktrace.errors import HacktraceError, InputError
from hacktrace.ledger.index import open_index
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads, Workers
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.trace.model import Balance
from hacktrace.trace.settings import Seeds, TraceSettings
from hacktrace.trace.utxo.tracing import normalise_seeds

_DEFAULTS = TraceSettings()


@dataclass(frozen=True)
class Traced:
    """One theft's case in brief, or why there is none."""

    case: Path
    stolen: int = 0
    transactions: int = 0
    balance: Balance | None = None
    cut_short: bool = False
    error: str | None = None
    notices: tuple[str, ...] = ()


def trace_thefts(
    thefts: Mapping[str, Seeds | Sequence[str | Path]],
    index: str | Path,
    out: str | Path,
    *,
    settings: TraceSettings = _DEFAULTS,
    labels: LabelsLike | None = None,
    dialect: Dialect = PLAIN,
    simulated: bool = False,
    overwrite: bool = False,
    force: bool = False,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> list[Traced]:
    """Write the case `out/NAME` for each theft. One that fails does not stop the others.

    The workers need the index, `out` and the stored label sets at the same paths.
    """
    index, out, sources = Path(index).resolve(), Path(out).resolve(), Sources(dialect=dialect)
    labels = sources.open_labels(labels)
    ledger, workers = open_index(index), workers or Threads()
    tasks, about_seeds = [], {}
    for name, seeds in thefts.items():
        if Path(name).name != name or name.startswith("."):
            raise InputError(f"{name!r} cannot be the name of a case folder.")
        check_destination(out / name, overwrite=overwrite)
        theft, about_seeds[out / name] = normalise_seeds(seeds, ledger, dialect)
        tasks.append((out / name, theft))
    workers.require_visible([index, *(stored.path for stored in labels.sets)])
    out.mkdir(parents=True, exist_ok=True)
    workers.require_shared(out)
    done = []
    how = {"settings": settings, "labels": labels, "simulated": simulated, "force": force}
    for traced in workers.map(partial(_trace_one, index, how), tasks):
        done.append(replace(traced, notices=(*about_seeds[traced.case], *traced.notices)))
        if traced.balance:  # a cluster's workers have homes of their own
            first_tip = recall(traced.case).first_tip or ledger.tip().height
            used = sources.with_ledger(ledger).with_labels(labels)
            remember(traced.case, replace(used, first_tip=first_tip))
        progress("Tracing thefts", len(done), len(tasks))
    return done


def one_theft_each(seeds: Seeds) -> dict[str, Seeds]:
    """Each seed or file of seeds as a theft of its own, named after it."""
    names = [Path(seed).stem.replace(":", "-") for seed in seeds.given]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} thefts would have the name {name}. Rename their files.")
    return {n: replace(seeds, given=(seed,)) for n, seed in zip(names, seeds.given, strict=True)}


def _trace_one(index: Path, how: dict[str, Any], task: tuple[Path, Seeds]) -> Traced:
    case, seeds = task
    try:
        # The place was free at the start, so a case there now is this task's own earlier run.
        trace = trace_theft(seeds, index, case, overwrite=True, **how)
    except HacktraceError as error:
        return Traced(case, error=str(error))
    notices = (*trace.saving_notices, *trace.notices)
    return Traced(
        case, trace.stolen, trace.transactions, trace.balance, trace.cut_short, None, notices
    )
