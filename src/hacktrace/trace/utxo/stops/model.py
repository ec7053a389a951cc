"""An output as the engine left it, and what is said about it."""

from typing import NamedTuple

import polars as pl

from hacktrace.labels import Verdict
from hacktrace.notices import Notice
from hacktrace.trace.columns import CONFIRMED
from hacktrace.trace.grounds import as_codes
from hacktrace.trace.model import Cut
from hacktrace.trace.settings import Decision

UNLABELLED, UNSURE = "Unlabelled service", "Possible service"
FATE = pl.Enum(
    ["moved", "unspent", "services", "mixed", "seized", "not_followed", "pooled", "swapped"]
)
GOES_ON = pl.col("fate").is_in(["moved", "unspent"])
_LABEL_COLUMNS = "label", "category", "label_address", "label_source", "label_date"
COLUMNS = (
    *("fate", "reason", "detail_codes", "service", "grade", "refund"),
    *(*_LABEL_COLUMNS, "label_confidence", "conflicts"),
)
STOPS = pl.Schema(
    {
        "output": pl.UInt32(),
        **dict.fromkeys(COLUMNS, pl.String()),
        "fate": FATE,
        "refund": pl.UInt32(),
    }
)
"""Each output at which the trace stops, and each other one about which there is a remark."""


class Ending(NamedTuple):
    fate: str
    reason: str | None = None
    grounds: tuple[Notice, ...] = ()
    service: str | None = None
    verdict: Verdict | None = None
    holder: str | None = None
    """Whom the analyst named, in place of a label."""
    grade: str | None = None
    refund: int | None = None
    """The output that pays a swap back."""

    def row(self) -> tuple[str | None, ...]:
        refund = None if self.refund is None else str(self.refund)
        start = self.fate, self.reason, as_codes(self.grounds), self.service, self.grade, refund
        if self.verdict is None:
            source = self.holder and "the analyst's decision"
            return *start, self.holder, None, None, source, None, None, None
        verdict, label = self.verdict, self.verdict.label
        origin = label.subject, label.source, label.date, label.confidence
        return *start, verdict.name, verdict.category, *origin, verdict.conflict_text


def cut(reason: Cut, code: str, /, **fields: str) -> Ending:
    return Ending("not_followed", reason.value, (Notice(code, **fields),))


def decided(decision: Decision, address: str) -> Ending:
    if decision.action == "stop":
        return cut(Cut.DECISION, "decided", reason=decision.reason)
    grounds = (Notice("decided", reason=decision.reason),)
    if decision.action == "service":
        service = decision.label or f"{UNLABELLED} {address}"
        return Ending(
            "services", "decision", grounds, service, holder=decision.label, grade=CONFIRMED
        )
    return Ending("seized", decision.action, grounds, holder=decision.label)


def labelled(verdict: Verdict, address: str) -> Notice:
    label = verdict.label
    if verdict.inherited:
        return Notice(
            "cluster_labelled", address=address, bearer=label.subject, label=label.describe()
        )
    return Notice("labelled", address=address, label=label.describe())


class Reached(NamedTuple):
    """An output of the evidence, and what the engine made of it."""

    output: int
    txid: str
    vout: int
    address: str
    spent_by: str
    asked: bool
    failure: str | None
    pending: str | None
    state: int
    strangers: int
    forwarded: bool
    """It is all that its transaction pays, and that does not spend a seed."""
