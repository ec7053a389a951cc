"""The ending of every output."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from hacktrace.labels import Kind, Labels
from hacktrace.trace.model import Cut
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.seeds import IS_BURNT
from hacktrace.trace.utxo.stops.model import COLUMNS, Ending, Traced, cut, decided
from hacktrace.trace.utxo.stops.services import Services
from hacktrace.trace.utxo.wallets import Finding

_BUDGET = cut(Cut.BUDGET, "The trace had reached its limit of transactions or hops.")
_PLAIN = {
    col.MOVED: Ending("moved"),
    col.UNSPENT: Ending("unspent"),
    col.UNSEEN: _BUDGET,
    col.DUST: cut(Cut.DUST, "Its spend carries less than the floor for dust."),
    col.DILUTED: cut(Cut.DILUTED, "The stolen share of its spend is below the floor."),
    col.UNKNOWN_INPUTS: cut(
        Cut.UNKNOWN_INPUTS,
        "The policy needs the value of each input of its spend, and one is unknown.",
    ),
}


def describe_endings(
    evidence: Evidence, course: EngineInputs, findings: Mapping[str, Finding], rows: Integers
) -> pl.DataFrame:
    """The columns of `Trace.outputs` from `fate` to `conflicts`, for these rows of a reach."""
    outputs = evidence.outputs[rows[:, col.OUTPUT]].with_columns(
        number=rows[:, col.OUTPUT],
        state=rows[:, col.FATE],
        strangers=rows[:, col.STRANGERS],
        forwarded=(np.diff(evidence.graph.first_output)[rows[:, col.TRANSACTION]] == 1)
        & (rows[:, col.HOPS] > 1),
    )
    teller = EndingClassifier(evidence, course, findings, outputs)
    by_state = np.zeros(col.UNKNOWN_INPUTS + 1, np.int64)
    by_state[list(_PLAIN)] = range(len(_PLAIN))
    chosen = by_state[rows[:, col.FATE]]
    told = outputs.select(pl.arg_where(teller.has_a_story())).to_series().to_numpy()
    chosen[told] = len(_PLAIN) + np.arange(len(told))
    endings = [*_PLAIN.values(), *map(teller.tell, map(Traced._make, outputs[told].rows()))]
    schema = dict.fromkeys(COLUMNS, pl.String)
    return pl.DataFrame([ending.row() for ending in endings], schema, orient="row")[chosen]


class EndingClassifier:
    def __init__(
        self,
        evidence: Evidence,
        course: EngineInputs,
        findings: Mapping[str, Finding],
        outputs: pl.DataFrame,
    ) -> None:
        self._course, self._findings, self._decisions = course, findings, course.plan.standing
        self._marked = {*findings, *self._decisions}
        labels = Labels.of(evidence.labels)
        self._verdicts = labels.verdicts(evidence.labels["subject"].unique())
        mixes = evidence.transactions.drop_nulls("coinjoin")
        self._coinjoins = dict(mixes.select("txid", "coinjoin").iter_rows())
        self._services = Services(evidence, course, findings, outputs)
        self._stories: dict[int, Callable[[Traced], Ending]] = {
            col.MOVED: self._moved,
            col.UNSPENT: self._unspent,
            col.ENDED: self._ended,
            col.STOPPED: self._stopped,
            col.MIXED: self._mixed,
            col.SWEPT: self._services.swept,
            col.SUSPECTED: self._services.suspected,
        }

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

    def tell(self, output: Traced) -> Ending:
        story = self._stories.get(output.state)
        ending = story(output) if story else _PLAIN[output.state]
        if ending.verdict or ending.holder:
            return ending
        finding = self._findings.get(output.address)
        verdict = (
            (finding and finding.verdict)
            or self._verdicts.get(f"{output.txid}:{output.vout}")
            or self._verdicts.get(output.txid)
        )
        if verdict and ending.service:  # a deposit's label is its service's
            also = f"The address is labelled {verdict.label.describe()}."
            return ending._replace(detail=f"{ending.detail} {also}")
        return ending._replace(verdict=verdict) if verdict else ending

    def _moved(self, output: Traced) -> Ending:
        if output.strangers < col.STRANGERS_IN_A_SWEEP:
            return _PLAIN[col.MOVED]
        company = f"{output.strangers:,} other addresses"
        return Ending("moved", detail=f"{output.spent_by} spends it with the coins of {company}.")

    def _unspent(self, output: Traced) -> Ending:
        if deposit := self._services.not_yet_swept(output):
            return deposit
        if not output.asked:
            return cut(Cut.SOURCE_ERROR, output.failure) if output.failure else _BUDGET
        if output.pending:
            return Ending(
                "unspent", detail=f"The unconfirmed transaction {output.pending} spends it."
            )
        if output.address.startswith("script:6a"):
            return Ending("unspent", detail="It is burnt, and can never be spent.")
        return _PLAIN[col.UNSPENT]

    def _ended(self, output: Traced) -> Ending:
        target = self._course.decided_outputs.get(output.number, output.address)
        decision = self._decisions.get(target)
        if decision and decision.action not in ("claim", "follow"):
            return decided(decision, output.address)
        finding = self._findings.get(output.address)
        verdict = finding and finding.verdict
        if output.number in self._course.ended or not verdict:
            return cut(Cut.RHO, "Its node is terminal by ρ, so what it sends is not followed.")
        bearer = f"{verdict.label.subject}, in its cluster," if verdict.inherited else "The address"
        detail = f"{bearer} is labelled {verdict.label.describe()}."
        if verdict.kind is not Kind.SERVICE:
            return Ending("seized", verdict.kind.value, detail, verdict=verdict)
        if output.forwarded:
            detail += " It came without change, so the deposit address may be the one before it."
        reason = "cluster label" if verdict.inherited else "label"
        return Ending("services", reason, detail, verdict.label.holder, verdict)

    def _stopped(self, output: Traced) -> Ending:
        return decided(self._decisions[output.spent_by], output.address)

    def _mixed(self, output: Traced) -> Ending:
        kind = self._coinjoins[output.spent_by]
        return Ending("mixed", kind, f"It went into {output.spent_by}, a {kind} CoinJoin.")
