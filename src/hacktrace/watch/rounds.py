"""Watching cases round after round."""

import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from hacktrace.bitcoin.transaction import BlockRef
from hacktrace.case.sources import recall, remember
from hacktrace.errors import HacktraceError, InputError
from hacktrace.ledger.index import Index, open_index
from hacktrace.ledger.node import NodeLedger
from hacktrace.ledger.protocol import Ledger, RemoteLedger
from hacktrace.notices import Notice
from hacktrace.runtime.progress import Progress, silent
from hacktrace.trace.utxo.result import ChainTrace
from hacktrace.watch.alerts import Alert
from hacktrace.watch.destinations import Destination, JsonLines, Webhook
from hacktrace.watch.state import sole_watcher
from hacktrace.watch.watched import WatchedCase

INDEX_SECONDS = 10
NODE_SECONDS = 30
SERVER_SECONDS = 300
_CALLER = "caller"


@dataclass(frozen=True)
class Round:
    alerts: tuple[Alert, ...]
    traces: dict[Path, ChainTrace]
    """Each case as it is stored now."""
    failures: tuple[HacktraceError, ...]
    """What could not be done this time. The next round tries it again."""
    notices: tuple[str, ...]

    @property
    def cut_short(self) -> bool:
        return bool(self.failures) or any(trace.cut_short for trace in self.traces.values())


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
) -> Generator[Round]:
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
            destinations = {"file": JsonLines(Path(jsonl), [*map(Path, labels)]), **destinations}
        named = Path(ledger) if isinstance(ledger, str) else ledger
        watched = _begin(map(Path, cases), named, tuple(map(Path, labels)), stack)
        while True:
            failures = _step_all(watched, [_CALLER, *destinations], progress)
            failures += _deliver_all(watched, destinations)
            due = {case: case.state.outbox.get(_CALLER, []) for case in watched}
            alerts = tuple(alert for each in due.values() for alert in each)
            traces = {case.folder: case.trace for case in watched}
            yield Round(
                alerts, traces, tuple(failures), _notices(watched, [_CALLER, *destinations])
            )
            for case, each in due.items():
                case.mark_delivered(_CALLER, len(each))
            if once:
                return
            time.sleep(_usual_pause(ledger) if every is None else every)


def _usual_pause(ledger: object) -> int:
    if isinstance(ledger, NodeLedger):
        return NODE_SECONDS
    return SERVER_SECONDS if isinstance(ledger, RemoteLedger) else INDEX_SECONDS


def _begin(
    cases: Iterable[Path], ledger: Ledger | Path | None, labels: tuple[Path, ...], stack: ExitStack
) -> dict[WatchedCase, Ledger | Path]:
    # An open index is a snapshot, so it is opened afresh for each round.
    named = ledger.folder if isinstance(ledger, Index) else ledger
    watched = {}
    for folder in {case.resolve(): case for case in cases}.values():
        stack.enter_context(sole_watcher(folder))
        case, remembered = WatchedCase(folder, labels), recall(folder)
        source = named or (Path(remembered.index) if remembered.index else None)
        if source is None:
            raise InputError(
                f"{folder} was not traced on an index on this machine. "
                "Say where to watch it, with `index`, `esplora` or `node`."
            )
        watched[case] = source
        if isinstance(source, Path):  # a mistyped folder is no passing failure
            index = open_index(source)
            if not (remembered.index and Path(remembered.index).exists()):
                remembered = remembered.with_ledger(index)
        files = map(str, remembered.open_labels(labels).files)
        remember(
            folder, replace(remembered, labels=tuple(dict.fromkeys([*remembered.labels, *files])))
        )
    return watched


def _notices(watched: dict[WatchedCase, Ledger | Path], outboxes: list[str]) -> tuple[str, ...]:
    notices: list[str] = []
    for case, source in watched.items():
        notices += case.notices
        notices += map(Notice, source.lacks if isinstance(source, RemoteLedger) else ())
        notices += [
            Notice("alerts_waiting", case=str(case.folder), destination=kind)
            for kind, due in case.state.outbox.items()
            if due and kind not in outboxes
        ]
    return tuple(dict.fromkeys(notices))


def _step_all(
    watched: dict[WatchedCase, Ledger | Path], outboxes: list[str], progress: Progress
) -> list[HacktraceError]:
    failures: list[HacktraceError] = []
    for source in dict.fromkeys(watched.values()):
        cases = [case for case in watched if watched[case] == source]
        try:
            with _look(source, cases) as (ledger, tip):
                for case in cases:
                    try:
                        case.step(ledger, tip, outboxes, progress)
                    except HacktraceError as error:
                        failures.append(error)
        except HacktraceError as error:
            failures.append(error)
    return failures


@contextmanager
def _look(source: Ledger | Path, cases: list[WatchedCase]) -> Iterator[tuple[Ledger, BlockRef]]:
    if isinstance(source, RemoteLedger):
        with source.one_view() as tip:
            # Asked together, they share requests. A failure shows again in its own case's step.
            source.fetch_spends([txid for case in cases for txid in case.trace.unspent["txid"]])
            yield source, tip
    else:
        ledger = open_index(source) if isinstance(source, Path) else source
        yield ledger, ledger.tip()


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
