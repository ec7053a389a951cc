"""Tracing a leg again, without letting a worse result take the place of a better one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hacktrace.case.changes import Changes
from hacktrace.case.sources import LabelsLike, LedgerLike, Sources
from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.runtime.progress import Progress
from hacktrace.trace.model import LedgerNeeded, Rerun, Trace
from hacktrace.trace.settings import Decision
lazy from hacktrace.ledger.midgard import Midgard


@dataclass(frozen=True)
class Retracing:
    """What the user gave. Each method also returns what to remember of it."""

    ledger: LedgerLike | None
    labels: LabelsLike | None
    progress: Progress
    settings: Mapping[str, Any] = field(default_factory=dict)
    force: bool = False
    midgard: Midgard | None = None

    def afresh(
        self, before: Trace, decisions: tuple[Decision, ...], sources: Sources
    ) -> tuple[Changes, Sources]:
        ledger, labels = (
            sources.open_ledger(self.ledger),
            sources.todays_labels(before, self.labels),
        )
        rerun = Rerun(decisions, ledger, labels, self.settings, self.progress, self.midgard)
        if not self.force:
            before.require_covered_by(rerun)
        after = before.again(rerun)
        if not self.force:
            after.require_no_worse(before)
        unread = [Notice("no_ledger_read")] if ledger is None and before.has_ledger else []
        sources = sources.first_seen(before).with_ledger(ledger).with_labels(labels)
        return Changes(before, after, (*labels.notices, *unread)), sources

    def with_decisions(
        self, before: Trace, decisions: tuple[Decision, ...], sources: Sources
    ) -> tuple[Changes, Sources]:
        """From the evidence if that is enough, so that the decision is all that changes."""
        try:
            if self.labels:
                changes, sources = self.afresh(before, decisions, sources)
            else:
                changes = Changes(before, before.again(Rerun(decisions)))
        except LedgerNeeded:
            if self.labels or sources.open_ledger(self.ledger) is None:
                raise
            changes, sources = self.afresh(before, decisions, sources)
        for new in {*decisions} - {*before.decisions}:
            if new.action == "claim" and not changes.after.has_claimed(new.target):
                raise InputError(
                    f"{new.target} cannot be claimed: the trace holds it already, or no stolen "
                    "coins that entered a CoinJoin before it are left unclaimed."
                )
        return changes, sources
