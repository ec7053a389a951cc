"""One step of watching one case."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from hacktrace.bitcoin.transaction import BlockRef
from hacktrace.case.store import changing, commit, read_case_files
from hacktrace.case.tracing import retrace
from hacktrace.errors import InputError, SourceError
from hacktrace.labels import Labels
from hacktrace.ledger.protocol import Ledger, RemoteLedger
from hacktrace.runtime.progress import Progress
from hacktrace.trace.files import trace_from_files
from hacktrace.trace.model import Cut, Trace
from hacktrace.watch.destinations import Destination
from hacktrace.watch.diff import tell_news
from hacktrace.watch.facts import confirmed_facts, unconfirmed_facts
from hacktrace.watch.state import WatchState, load_state, save_state, state_for


class WatchedCase:
    """The state is saved before the case changes and again after, so a kill loses no alert."""

    def __init__(self, folder: Path, trace: Trace, labels: Labels) -> None:
        self.folder, self.trace, self._labels = folder, trace, labels
        self.state = state_for(folder, trace, load_state(folder))
        self._done_at: BlockRef | None = None
        self.notices = list(labels.notices)
        if trace.labelled and not labels:
            self.notices.append(
                f"{folder} was traced with labels that are not here, so a deposit to a service "
                "that it has not met yet can go unnamed. Give them with --labels."
            )

    def step(
        self, ledger: Ledger, tip: BlockRef, outboxes: Iterable[str], progress: Progress
    ) -> None:
        """Extend the case to the tip, and put what is new into each outbox."""
        remote = isinstance(ledger, RemoteLedger)
        if tip == self._done_at and not remote:
            return
        self._check(ledger, tip)
        trace = self._extend(ledger, tip, progress)
        failure = _source_failure(trace)
        facts, has_mempool = confirmed_facts(trace), False
        if isinstance(ledger, RemoteLedger) and not failure:
            try:
                facts = pl.concat([facts, unconfirmed_facts(trace, ledger, self._labels)])
                has_mempool = True
            except SourceError as error:
                failure = error
        sure = (pl.col("confirmed") | has_mempool) & (failure is None)
        state, alerts = tell_news(self.state, facts, trace, ledger, sure=sure)
        outbox = state.outbox | {kind: state.outbox.get(kind, []) + alerts for kind in outboxes}
        self._save(replace(state, height=self.trace.origin.tip.height, outbox=outbox))
        if failure:
            raise failure
        self._done_at = tip

    def deliver(self, kind: str, destination: Destination) -> None:
        due, arrived = self.state.outbox.get(kind, []), 0
        try:
            for _ in destination.deliver(due) if due else ():
                arrived += 1
        finally:
            self.mark_delivered(kind, arrived)

    def mark_delivered(self, kind: str, count: int) -> None:
        if count:
            outbox = self.state.outbox | {kind: self.state.outbox[kind][count:]}
            self._save(replace(self.state, outbox=outbox))

    def _check(self, ledger: Ledger, tip: BlockRef) -> None:
        origin = self.trace.origin
        if ledger.network.name != origin.network:
            raise InputError(
                f"{self.folder} was traced on {origin.network}, "
                f"but {ledger.describe()} has {ledger.network}."
            )
        if origin.kind == "index" and isinstance(ledger, RemoteLedger):
            self._check_size()
        # A chain does not end up shorter, so this ledger is catching up and would undo real moves.
        if tip.height < origin.tip.height:
            raise SourceError(
                f"{self.folder} is traced to block {origin.tip.height}, "
                f"and {ledger.describe()} has only reached block {tip.height}."
            )

    def _check_size(self) -> None:
        from hacktrace.trace.utxo.gather.remote import MAX_REMOTE_TRANSACTIONS

        if self.trace.spends.height > (
            self.trace.settings.max_transactions or MAX_REMOTE_TRANSACTIONS
        ):
            raise InputError(
                f"{self.folder} has {self.trace.spends.height:,} transactions, and on a server "
                f"it would be cut down to {MAX_REMOTE_TRANSACTIONS:,}. Watch it on an index."
            )

    def _extend(self, ledger: Ledger, tip: BlockRef, progress: Progress) -> Trace:
        with changing(self.folder):
            files = read_case_files(self.folder)
            self.trace = stored = trace_from_files(self.state.name, files.files)
            self.state = state_for(self.folder, stored, self.state)
            if stored.origin.tip == tip and not _unanswered(stored):
                return stored
            self._save(self.state)
            trace, new = retrace(files, ledger, labels=self._labels, progress=progress)
            self._check(ledger, trace.origin.tip)
            # A failing server must not take from the case what it already shows.
            if _unanswered(trace) <= _unanswered(stored):
                commit(self.folder, {**files.files, **new})
                self.trace = trace
            return trace

    def _save(self, state: WatchState) -> None:
        save_state(self.folder, state)
        self.state = state


def _unanswered(trace: Trace) -> int:
    return trace.not_followed.get(Cut.SOURCE_ERROR, 0)


def _source_failure(trace: Trace) -> SourceError | None:
    failed = trace.outputs.filter(reason=Cut.SOURCE_ERROR.value)
    return SourceError(failed["detail"][0]) if failed.height else None
