"""Watching cases round after round."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hacktrace.case.sources import recall_sources, remember_sources
from hacktrace.case.tracing import read_trace
from hacktrace.errors import HacktraceError, InputError
from hacktrace.labels import load_labels
from hacktrace.ledger.index import Index, open_index
from hacktrace.ledger.protocol import Ledger, RemoteLedger
from hacktrace.runtime.progress import Progress, silent
from hacktrace.trace.model import Trace
from hacktrace.watch.alerts import Alert
from hacktrace.watch.destinations import Destination, JsonLines, Webhook
from hacktrace.watch.state import sole_watcher
from hacktrace.watch.watched import WatchedCase

INDEX_SECONDS = 10
SERVER_SECONDS = 300
_CALLER = "caller"


@dataclass(frozen=True)
class Round:
    alerts: tuple[Alert, ...]
    traces: dict[Path, Trace]
    """Each case as it is stored now."""
    failures: tuple[HacktraceError, ...]
    """What could not be done this time. The next round tries it again."""
    notices: tuple[str, ...]


def watch_cases(
    cases: Iterable[str | Path],
    ledger: Ledger | str | Path | None = None,
    *,
    labels: Sequence[str | Path] = (),
    jsonl: str | Path | None = None,
    webhook: str | None = None,
    proxy: str | None = None,
    every: float | None = None,
    once: bool = False,
    progress: Progress = silent,
) -> Iterator[Round]:
    """Extend traced cases as the chain grows, and yield each round's alerts.

    `ledger` is a ledger or an index's folder. Without it, or without `labels`, each case gets
    those that it was traced with on this machine. `proxy` is for the webhook.

    A round's alerts count as delivered when the next is asked for or the loop ends by itself,
    so those of a round that was left with `break`, or killed, come again.
    """
    with ExitStack() as stack:
        destinations: dict[str, Destination] = {}
        if webhook:
            destinations["webhook"] = stack.enter_context(closing(Webhook(webhook, proxy)))
        if jsonl:
            destinations = {"file": JsonLines(Path(jsonl)), **destinations}
        named = Path(ledger) if isinstance(ledger, str) else ledger
        watched = _begin(map(Path, cases), named, tuple(map(Path, labels)), stack)
        notices = _notices(watched, [_CALLER, *destinations])
        while True:
            failures = _step_all(watched, [_CALLER, *destinations], progress)
            failures += _deliver_all(watched, destinations)
            due = {case: case.state.outbox.get(_CALLER, []) for case in watched}
            alerts = tuple(alert for each in due.values() for alert in each)
            traces = {case.folder: case.trace for case in watched}
            yield Round(alerts, traces, tuple(failures), notices)
            for case, each in due.items():
                case.mark_delivered(_CALLER, len(each))
            if once:
                return
            usual = SERVER_SECONDS if isinstance(ledger, RemoteLedger) else INDEX_SECONDS
            time.sleep(usual if every is None else every)


def _begin(
    cases: Iterable[Path], ledger: Ledger | Path | None, labels: tuple[Path, ...], stack: ExitStack
) -> dict[WatchedCase, Ledger | Path]:
    # An open index is a snapshot, so it is opened afresh for each round.
    named = ledger.folder if isinstance(ledger, Index) else ledger
    load, watched = cache(load_labels), {}
    for folder in {case.resolve(): case for case in cases}.values():
        trace, remembered = read_trace(folder), recall_sources(folder)
        source = named or remembered.index
        if source is None:
            raise InputError(
                f"{folder} was not traced on an index on this machine. "
                "Say where to watch it, with --index DIR or --esplora URL."
            )
        stack.enter_context(sole_watcher(folder))
        paths = labels or remembered.labels
        watched[WatchedCase(folder, trace, load(paths))] = source
        if isinstance(source, Path):
            open_index(source)  # a mistyped folder is no passing failure
        remember_sources(folder, source if isinstance(source, Path) else remembered.index, paths)
    return watched


def _notices(watched: Iterable[WatchedCase], outboxes: list[str]) -> tuple[str, ...]:
    notices = []
    for case in watched:
        notices += case.notices
        notices += [
            f"Alerts of {case.folder} still wait for a {kind}. They go to the next that you name."
            for kind, due in case.state.outbox.items()
            if due and kind not in outboxes
        ]
    return tuple(dict.fromkeys(notices))


def _step_all(
    watched: dict[WatchedCase, Ledger | Path], outboxes: list[str], progress: Progress
) -> list[HacktraceError]:
    failures: list[HacktraceError] = []
    for source in dict.fromkeys(watched.values()):
        try:
            ledger = open_index(source) if isinstance(source, Path) else source
            tip = ledger.tip()
        except HacktraceError as error:
            failures.append(error)
            continue
        for case in (case for case in watched if watched[case] == source):
            try:
                case.step(ledger, tip, outboxes, progress)
            except HacktraceError as error:
                failures.append(error)
    return failures


def _deliver_all(
    watched: Iterable[WatchedCase], destinations: dict[str, Destination]
) -> list[HacktraceError]:
    failures: list[HacktraceError] = []
    for kind, destination in destinations.items():
        try:
            for case in watched:
                case.deliver(kind, destination)
        except HacktraceError as error:
            failures.append(type(error)(f"{error} Its alerts are kept for the next round."))
    return failures
