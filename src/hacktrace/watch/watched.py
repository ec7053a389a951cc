"""One step of watching one case."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from hacktrace.bitcoin.transaction import BlockRef
from hacktrace.case.model import Case, open_case
from hacktrace.case.sources import recall
from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.protocol import Ledger, RemoteLedger
from hacktrace.runtime.progress import Progress
from hacktrace.trace.model import Trace, WorseResult
from hacktrace.trace.utxo.coverage import source_failure
from hacktrace.trace.utxo.result import ChainTrace
from hacktrace.watch.destinations import Destination
from hacktrace.watch.diff import tell_news
from hacktrace.watch.facts import confirmed_facts, unconfirmed_facts
from hacktrace.watch.state import WatchState, load_state, save_state, state_for


class WatchedCase:
    """The state is saved before the case changes and again after, so a kill loses no alert."""

    def __init__(self, folder: Path, labels: Sequence[Path]) -> None:
        self.folder, self._label_files = folder, labels
        self.trace = _on_a_chain(open_case(folder).trace)
        self.state = state_for(folder, self.trace, load_state(folder))
        self._done_at: BlockRef | None = None

    @property
    def notices(self) -> tuple[str, ...]:
        sources = recall(self.folder)
        notices = sources.todays_labels(self.trace, self._label_files).notices
        return *notices, *sources.label_notices(self.trace)

    def step(
        self, ledger: Ledger, tip: BlockRef, outboxes: Iterable[str], progress: Progress
    ) -> None:
        """Extend the case to the tip, and put what is new into each outbox."""
        remote = isinstance(ledger, RemoteLedger)
        if tip == self._done_at and not remote:
            return
        case = open_case(self.folder)
        self.trace = stored = _on_a_chain(case.trace)
        self.state = state = state_for(self.folder, stored, self.state)
        trace = self._extend(case, ledger, tip, progress)
        cause = source_failure(trace)
        failure = SourceError(cause) if cause else None
        facts, has_mempool = confirmed_facts(trace), False
        if isinstance(ledger, RemoteLedger) and not failure:
            try:
                labels = recall(self.folder).todays_labels(trace, self._label_files)
                facts = pl.concat([facts, unconfirmed_facts(trace, ledger, labels)])
                has_mempool = True
            except SourceError as error:
                failure = error
        sure = (pl.col("confirmed") | has_mempool) & (failure is None)
        if state.height < stored.source.tip.height:
            # Another command showed these, so they too are retracted if they no longer hold.
            shown = confirmed_facts(stored).join(pl.concat([facts, state.told]), "key", "anti")
            state = replace(state, told=pl.concat([state.told, shown.sort("key")]))
        state, alerts = tell_news(state, facts, trace, ledger, sure=sure)
        outbox = state.outbox | {kind: state.outbox.get(kind, []) + alerts for kind in outboxes}
        self._save(replace(state, height=self.trace.source.tip.height, outbox=outbox))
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

    def _extend(self, case: Case, ledger: Ledger, tip: BlockRef, progress: Progress) -> ChainTrace:
        if self.trace.source.tip == tip and not source_failure(self.trace):
            return self.trace
        self._save(self.state)
        try:
            changes = case.refresh(ledger, labels=self._label_files, progress=progress)
        except WorseResult as error:
            if error.partial is None:
                raise
            return _on_a_chain(error.partial)  # what it does show is news all the same
        self.trace = _on_a_chain(changes.after)
        return self.trace

    def _save(self, state: WatchState) -> None:
        save_state(self.folder, state)
        self.state = state


def _on_a_chain(trace: Trace) -> ChainTrace:
    if not isinstance(trace, ChainTrace):
        raise InputError(
            f"{trace.name} holds no trace of Bitcoin transactions, so there are no blocks to "
            "watch. For newer transfers, use `hacktrace refresh` on a case that was traced, and "
            "`hacktrace import` on one that was imported."
        )
    return trace
