"""An output as the engine left it, and what is said about it."""

from typing import NamedTuple

from hacktrace.labels import Verdict
from hacktrace.trace.model import Cut
from hacktrace.trace.settings import Decision

UNLABELLED = "Unlabelled service"
_LABEL_COLUMNS = "label", "category", "label_address", "label_source", "label_date"
COLUMNS = "fate", "reason", "detail", "service", *_LABEL_COLUMNS, "label_confidence", "conflicts"


class Ending(NamedTuple):
    fate: str
    reason: str | None = None
    detail: str | None = None
    service: str | None = None
    verdict: Verdict | None = None
    holder: str | None = None
    """Whom the analyst named, in place of a label."""

    def row(self) -> tuple[str | None, ...]:
        if self.verdict is None:
            source = self.holder and "the analyst's decision"
            return *self[:4], self.holder, None, None, source, None, None, None
        verdict, label = self.verdict, self.verdict.label
        origin = label.subject, label.source, label.date, label.confidence
        return *self[:4], verdict.name, verdict.category, *origin, verdict.conflict_text


def cut(reason: Cut, detail: str) -> Ending:
    return Ending("not_followed", reason.value, detail)


def decided(decision: Decision, address: str) -> Ending:
    detail = f"The analyst decided so: {decision.reason}"
    if decision.action == "stop":
        return cut(Cut.DECISION, detail)
    if decision.action == "service":
        service = decision.label or f"{UNLABELLED} {address}"
        return Ending("services", "decision", detail, service, holder=decision.label)
    return Ending("seized", decision.action, detail, holder=decision.label)


class Traced(NamedTuple):
    """A row of the evidence's outputs, and what the engine made of it."""

    txid: str
    vout: int
    value: int
    address: str
    spent_by: str
    asked: bool
    failure: str | None
    pending: str | None
    number: int
    state: int
    strangers: int
    forwarded: bool
    """It is all that its transaction pays, and that does not spend a seed."""
