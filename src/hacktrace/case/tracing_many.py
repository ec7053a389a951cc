"""Tracing many thefts through one index, here or on a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hacktrace.case.store import check_destination
from hacktrace.case.tracing import normalise_seeds, trace_theft
from hacktrace.errors import HacktraceError, InputError
from hacktrace.labels import NO_LABELS, Labels
from hacktrace.ledger.index import open_index
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads, Workers
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.trace.model import Balance
from hacktrace.trace.settings import Seeds, TraceSettings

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


def trace_thefts(
    thefts: Mapping[str, Seeds | Sequence[str | Path]],
    index: str | Path,
    out: str | Path,
    *,
    settings: TraceSettings = _DEFAULTS,
    labels: Labels | None = None,
    dialect: Dialect = PLAIN,
    simulated: bool = False,
    overwrite: bool = False,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> list[Traced]:
    """Write the case `out/NAME` for each theft. One that fails does not stop the others.

    The workers need the index, `out` and the stored label sets at the same paths.
    """
    index, out, labels = Path(index).resolve(), Path(out).resolve(), labels or NO_LABELS
    ledger, workers = open_index(index), workers or Threads()
    tasks = []
    for name, seeds in thefts.items():
        if Path(name).name != name or name.startswith("."):
            raise InputError(f"{name!r} cannot be the name of a case folder.")
        check_destination(out / name, overwrite=overwrite)
        tasks.append((out / name, normalise_seeds(seeds, ledger.network, dialect)))
    workers.require_visible([index, *(stored.path for stored in labels.sets)])
    out.mkdir(parents=True, exist_ok=True)
    workers.require_shared(out)
    done = []
    for traced in workers.map(partial(_trace_one, index, settings, labels, simulated), tasks):
        done.append(traced)
        progress("Tracing thefts", len(done), len(tasks))
    return done


def _trace_one(
    index: Path, settings: TraceSettings, labels: Labels, simulated: bool, task: tuple[Path, Seeds]
) -> Traced:
    case, seeds = task
    try:
        # The place was free at the start, so a case there now is this task's own earlier run.
        trace = trace_theft(
            seeds,
            open_index(index),
            case,
            settings=settings,
            labels=labels,
            simulated=simulated,
            overwrite=True,
        )
    except HacktraceError as error:
        return Traced(case, error=str(error))
    return Traced(case, trace.stolen, trace.transactions, trace.balance, trace.cut_short)
