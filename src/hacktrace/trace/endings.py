"""Putting the engine's fates into words: each output's class, reason, service and label."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from hacktrace.labels import Kind, Labels, Verdict
from hacktrace.trace.course import Course
from hacktrace.trace.engine import layout as col
from hacktrace.trace.engine.heap import Integers
from hacktrace.trace.evidence import Evidence
from hacktrace.trace.model import Cut
from hacktrace.trace.seeds import IS_BURNT
from hacktrace.trace.settings import Decision
from hacktrace.trace.wallets import Finding

UNLABELLED = "Unlabelled service"
_LABEL_COLUMNS = "label", "category", "label_address", "label_source", "label_date"
_COLUMNS = "fate", "reason", "detail", "service", *_LABEL_COLUMNS, "label_confidence", "conflicts"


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


def _cut(reason: Cut, detail: str) -> Ending:
    return Ending("not_followed", reason.value, detail)


_BUDGET = _cut(Cut.BUDGET, "The trace had reached its limit of transactions or hops.")
_PLAIN = {
    col.MOVED: Ending("moved"),
    col.UNSPENT: Ending("unspent"),
    col.UNSEEN: _BUDGET,
    col.DUST: _cut(Cut.DUST, "Its spend carries less than the floor for dust."),
    col.DILUTED: _cut(Cut.DILUTED, "The stolen share of its spend is below the floor."),
    col.UNKNOWN_INPUTS: _cut(
        Cut.UNKNOWN_INPUTS,
        "The policy needs the value of each input of its spend, and one is unknown.",
    ),
}


def describe_endings(
    evidence: Evidence, course: Course, findings: Mapping[str, Finding], rows: Integers
) -> pl.DataFrame:
    """The columns of `Trace.outputs` from `fate` to `conflicts`, for these rows of a reach."""
    outputs = evidence.outputs[rows[:, col.OUTPUT]].with_columns(
        number=rows[:, col.OUTPUT], state=rows[:, col.FATE], strangers=rows[:, col.STRANGERS]
    )
    teller = _Teller(evidence, course, findings, outputs)
    endings = {ending: at for at, ending in enumerate(_PLAIN.values())}
    by_state = np.zeros(col.UNKNOWN_INPUTS + 1, np.int64)
    by_state[list(_PLAIN)] = range(len(_PLAIN))
    chosen = by_state[rows[:, col.FATE]]
    for output in outputs.with_row_index().filter(teller.has_a_story()).iter_rows(named=True):
        ending = teller.tell(_Output(**output))
        chosen[output["index"]] = endings.setdefault(ending, len(endings))
    schema = dict.fromkeys(_COLUMNS, pl.String)
    return pl.DataFrame([ending.row() for ending in endings], schema, orient="row")[chosen]


class _Output(NamedTuple):
    index: int  # type: ignore[assignment]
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


class _Teller:
    def __init__(
        self,
        evidence: Evidence,
        course: Course,
        findings: Mapping[str, Finding],
        outputs: pl.DataFrame,
    ) -> None:
        self._course, self._findings, self._decisions = course, findings, course.plan.standing
        self._marked = {*findings, *self._decisions}
        labels = Labels.of(evidence.labels)
        self._verdicts = labels.verdicts(evidence.labels["subject"].unique())
        mixes = evidence.transactions.drop_nulls("coinjoin")
        self._coinjoins = dict(mixes.select("txid", "coinjoin").iter_rows())
        self._services = _Services(evidence, course, findings, outputs)

    def has_a_story(self) -> pl.Expr:
        subjects = pl.Series(list({*self._marked, *self._verdicts}), dtype=pl.String).implode()
        parents = pl.Series([s[:64] for s in self._verdicts], dtype=pl.String).implode()
        return (
            ~pl.col("state").is_in(list(_PLAIN))
            | pl.col("address").is_in(subjects)
            | pl.col("txid").is_in(parents)
            | pl.col("address").is_in(self._services.deposit_addresses.implode())
            | (pl.col("strangers") >= col.STRANGERS_IN_A_SWEEP)
            | ~pl.col("asked")
            | pl.col("pending").is_not_null()
            | IS_BURNT
        )

    def tell(self, output: _Output) -> Ending:
        stories: dict[int, Callable[[_Output], Ending]] = {
            col.MOVED: self._moved,
            col.UNSPENT: self._unspent,
            col.ENDED: self._ended,
            col.STOPPED: self._stopped,
            col.MIXED: self._mixed,
            col.SWEPT: self._services.swept,
            col.SUSPECTED: self._services.suspected,
        }
        ending = stories[output.state](output) if output.state in stories else _PLAIN[output.state]
        if ending.verdict or ending.holder:
            return ending
        finding = self._findings.get(output.address)
        verdict = (
            (finding and finding.verdict)
            or self._verdicts.get(f"{output.txid}:{output.vout}")
            or self._verdicts.get(output.txid)
        )
        return ending._replace(verdict=verdict)

    def _moved(self, output: _Output) -> Ending:
        if output.strangers < col.STRANGERS_IN_A_SWEEP:
            return _PLAIN[col.MOVED]
        company = f"{output.strangers:,} other addresses"
        return Ending("moved", detail=f"{output.spent_by} spends it with the coins of {company}.")

    def _unspent(self, output: _Output) -> Ending:
        if deposit := self._services.not_yet_swept(output):
            return deposit
        if not output.asked:
            return _cut(Cut.SOURCE_ERROR, output.failure) if output.failure else _BUDGET
        if output.pending:
            return Ending(
                "unspent", detail=f"The unconfirmed transaction {output.pending} spends it."
            )
        if output.address.startswith("script:6a"):
            return Ending("unspent", detail="It is burnt, and can never be spent.")
        return _PLAIN[col.UNSPENT]

    def _ended(self, output: _Output) -> Ending:
        target = self._course.decided_outputs.get(output.number, output.address)
        decision = self._decisions.get(target)
        if decision and decision.action not in ("claim", "follow"):
            return _decided(decision, output.address)
        finding = self._findings.get(output.address)
        verdict = finding and finding.verdict
        if output.number in self._course.ended or not verdict:
            return _cut(Cut.RHO, "Its node is terminal by ρ, so what it sends is not followed.")
        bearer = f"{verdict.label.subject}, in its cluster," if verdict.inherited else "The address"
        detail = f"{bearer} is labelled {verdict.label.describe()}."
        if verdict.kind is not Kind.SERVICE:
            return Ending("seized", verdict.kind.value, detail, verdict=verdict)
        reason = "cluster label" if verdict.inherited else "label"
        return Ending("services", reason, detail, verdict.label.holder, verdict)

    def _stopped(self, output: _Output) -> Ending:
        return _decided(self._decisions[output.spent_by], output.address)

    def _mixed(self, output: _Output) -> Ending:
        kind = self._coinjoins[output.spent_by]
        return Ending("mixed", kind, f"It went into {output.spent_by}, a {kind} CoinJoin.")


def _decided(decision: Decision, address: str) -> Ending:
    detail = f"The analyst decided so: {decision.reason}"
    if decision.action == "stop":
        return _cut(Cut.DECISION, detail)
    if decision.action == "service":
        service = decision.label or f"{UNLABELLED} {address}"
        return Ending("services", "decision", detail, service, holder=decision.label)
    return Ending("seized", decision.action, detail, holder=decision.label)


class _Services:
    """Names the services that sweeps and behaviour show, alike for all their deposits."""

    def __init__(
        self,
        evidence: Evidence,
        course: Course,
        findings: Mapping[str, Finding],
        outputs: pl.DataFrame,
    ) -> None:
        self._findings, self._decisions = findings, course.plan.standing
        self._flags = course.owner_flags(findings)
        swept = outputs.filter(state=col.SWEPT)
        self.deposit_addresses = swept["address"].unique()
        self._sweeps = dict(swept.select("address", "spent_by").iter_rows())
        paid = evidence.outputs.filter(pl.col("txid").is_in(swept["spent_by"].implode()))
        self._receivers = self._find_receivers(paid)
        names = pl.concat([self.deposit_addresses, paid["address"]]).implode()
        involved = evidence.wallets.filter(pl.col("address").is_in(names))
        self._clusters = dict(involved.select("address", "cluster").iter_rows())
        self._clusters |= {address: finding.cluster for address, finding in findings.items()}
        self._by_cluster: dict[int, Ending] = {}
        pairs = swept.select("address", "spent_by").unique(maintain_order=True).rows()
        for address, txid in sorted(
            pairs, key=lambda pair: not self._known(self._receivers.get(pair[1]))
        ):
            self._service(address, self._receivers.get(txid))

    def swept(self, output: _Output) -> Ending:
        receiver = self._receivers.get(output.spent_by)
        company = f" with the coins of {output.strangers:,} other addresses"
        company *= output.strangers > 1
        if receiver:
            detail = f"{output.spent_by} sweeps it{company} into {receiver}{self._about(receiver)}"
        else:
            detail = f"{output.spent_by} spends it{company}, as a service does with deposits"
        return self._service(output.address, receiver)._replace(reason="sweep", detail=f"{detail}.")

    def suspected(self, output: _Output) -> Ending:
        if self._flags.get(output.address, 0) & col.SUSPECT:
            detail = f"The address {self._findings[output.address].behaviour}."
        else:
            detail = f"{output.spent_by} spends it with coins of a wallet that acts as a service."
        return self._service(output.address, None)._replace(reason="behaviour", detail=detail)

    def not_yet_swept(self, output: _Output) -> Ending | None:
        flags = self._flags.get(output.address, 0)
        if output.address in self._sweeps and not flags & (col.SEED | col.THROUGH):
            sweep = self._sweeps[output.address]
            detail = f"It is still unspent at a deposit address that {sweep} swept before."
            service = self._service(output.address, self._receivers.get(sweep))
            return service._replace(reason="sweep", detail=detail)
        return self.suspected(output) if flags & col.SUSPECT else None

    def _find_receivers(self, paid: pl.DataFrame) -> dict[str, str]:
        """Where each sweep's coins went, unless they may have been paid out to a customer."""
        value = pl.col("value")
        largest = paid.group_by("txid").agg(
            pl.col("address").get(value.arg_max()), share=value.max() / value.sum()
        )
        return {
            txid: address
            for txid, address, share in largest.iter_rows()
            if share == 1 or (share >= 0.5 and self._flags.get(address, 0) & col.SERVICE)
        }

    def _service(self, deposit: str, receiver: str | None) -> Ending:
        """A deposit's cluster and its sweep's receiver are one service's."""
        wallets = [name for name in (receiver, deposit) if name]
        clusters = [self._clusters[name] for name in wallets if name in self._clusters]
        named = (
            self._known(receiver)
            or next((self._by_cluster[c] for c in clusters if c in self._by_cluster), None)
            or self._known(deposit)
            or Ending("services", service=f"{UNLABELLED} {wallets[0]}")
        )
        for cluster in clusters:
            self._by_cluster.setdefault(cluster, named)
        return named

    def _known(self, address: str | None) -> Ending | None:
        decision = self._decisions.get(address or "")
        if decision and decision.action == "service":
            return _decided(decision, decision.target)
        finding = self._findings.get(address or "")
        verdict = finding and finding.verdict
        if not verdict or verdict.label.kind is not Kind.SERVICE:
            return None
        name = verdict.label.holder if verdict.stops else verdict.name
        return Ending("services", service=name, verdict=verdict)

    def _about(self, receiver: str) -> str:
        finding = self._findings.get(receiver)
        if finding and finding.verdict:
            bearer = "whose cluster is" if finding.verdict.inherited else "which is"
            return f", {bearer} labelled {finding.verdict.label.describe()}"
        if finding and finding.behaviour:
            return f", which {finding.behaviour}"
        return ". Nothing else points to a service, so these could be the thief's own coins"
