"""The conflict rules: what the labels on one address and its cluster add up to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hacktrace.labels.model import STOPPING, TRUSTED_LEVEL, Kind, Label
from hacktrace.notices import Notice
from hacktrace.tables.columns import squeeze
from hacktrace.wording import listed

_CONFLICTS_SHOWN = 5
_PRECEDENCE = {kind: -at for at, kind in enumerate(Kind)}


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    """What to act on. It differs from the label's own kind if that label cannot be relied on."""
    label: Label
    inherited: bool
    """The label is on another address of the cluster."""
    caution: Notice | None
    conflicts: tuple[Label, ...]
    """The labels that say something else, strongest first."""

    @property
    def stops(self) -> bool:
        return self.kind in STOPPING

    @property
    def name(self) -> str:
        return self.label.label + ("" if self.kind is self.label.kind else " (unconfirmed)")

    @property
    def category(self) -> str | None:
        return self.label.category if self.kind is self.label.kind else None

    @property
    def conflict_text(self) -> str | None:
        shown = [label.describe() for label in self.conflicts[:_CONFLICTS_SHOWN]]
        if more := len(self.conflicts) - len(shown):
            shown.append(f"and {more:,} more")
        return ", ".join(shown) or None


class _Claim(NamedTuple):
    label: Label
    inherited: bool


def judge(direct: Sequence[Label], inherited: Sequence[Label] = ()) -> Verdict | None:
    """Weigh the labels on an address and those on other addresses of its cluster.

    Only a cluster-defining label is inherited. A trace ends at the strongest label of a stopping
    kind that is confident enough and is not contradicted. The order of the labels never matters.
    """
    claims = [_Claim(label, False) for label in direct]
    claims += [_Claim(label, True) for label in inherited if label.defines_cluster]
    if not claims:
        return None
    claims.sort(key=_strength, reverse=True)
    thieves = {c.inherited: c.label for c in reversed(claims) if c.label.kind is Kind.THIEF}
    stopping = [claim for claim in claims if claim.label.kind in STOPPING]
    if upheld := [claim for claim in stopping if not _doubt(claim, thieves)]:
        best, kind = upheld[0], upheld[0].label.kind
        caution = _rivalry(best.label, [claim.label for claim in upheld])
    else:
        best = next((claim for claim in claims if claim.label.kind not in STOPPING), claims[0])
        kind = Kind.OTHER if best.label.kind in STOPPING else best.label.kind
        caution = _doubt(stopping[0], thieves) if stopping else None
    return Verdict(kind, best.label, best.inherited, caution, _dissent(best.label, claims))


def cautions(verdicts: Iterable[Verdict]) -> list[Notice]:
    """Each caution once, with the addresses that it concerns."""
    subjects = defaultdict(set)
    for caution in filter(None, (verdict.caution for verdict in verdicts)):
        subjects[_restated(caution, [])].add(caution.fields["subjects"])
    return sorted(_restated(caution, sorted(found)) for caution, found in subjects.items())


def _restated(caution: Notice, subjects: list[str]) -> Notice:
    where = {"subjects": listed(subjects, 1), "count": len(subjects)}
    return Notice(caution.code, **caution.fields | where)


def _caution(code: str, label: Label, other: Label | None = None) -> Notice:
    named = {"label": label.describe(), "other": other and other.describe()}
    return Notice(code, subjects=label.subject, count=1, **named)


def _strength(claim: _Claim) -> tuple[object, ...]:
    label = claim.label
    ranks = not claim.inherited, label.level, _PRECEDENCE[label.kind], label.date or ""
    return *ranks, label.label, label.source, label.subject, label.origin, label.category or ""


def _doubt(claim: _Claim, thieves: dict[bool, Label]) -> Notice | None:
    """Why a label of a stopping kind is not acted on."""
    label = claim.label
    if label.level < TRUSTED_LEVEL:
        return _caution("label_too_weak", label)
    # A thief's deposit address is often tagged as the thief's, and lies in the service's cluster
    # all the same. So through a cluster only a more confident cluster-defining label contradicts.
    thief = thieves.get(claim.inherited)
    if thief and label.kind is Kind.SERVICE and thief.level >= label.level + claim.inherited:
        return _caution("label_contradicted", label, thief)
    return None


def _rivalry(best: Label, upheld: Sequence[Label]) -> Notice | None:
    rival = next((label for label in upheld if not _agree(best, label)), None)
    return _caution("labels_disagree", best, rival) if rival else None


def _dissent(best: Label, claims: Sequence[_Claim]) -> tuple[Label, ...]:
    others: dict[tuple[str, Kind], Label] = {}
    for label, _ in claims:
        if not _agree(best, label):
            others.setdefault((label.holder, label.kind), label)
    return tuple(others.values())


def _agree(one: Label, other: Label) -> bool:
    return one is other or (one.kind is other.kind and bool(_names(one) & _names(other)))


def _names(label: Label) -> set[str]:
    return {squeeze(label.label), squeeze(label.holder)}
