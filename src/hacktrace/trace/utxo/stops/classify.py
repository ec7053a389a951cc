"""Where the trace stops, and on what grounds."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.bitcoin.change import IS_BURNT
from hacktrace.labels import Kind, Labels
from hacktrace.notices import Notice
from hacktrace.trace.columns import CONFIRMED, POSSIBLE, PROBABLE
from hacktrace.trace.model import Cut
from hacktrace.trace.utxo.arithmetic import Amounts
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.stops.model import (
    COLUMNS,
    STOPS,
    UNLABELLED,
    UNSURE,
    Ending,
    Reached,
    cut,
    decided,
    labelled,
)
from hacktrace.trace.utxo.stops.services import Services
from hacktrace.trace.utxo.wallets import Finding

_PLAIN = {
    col.MOVED: Ending("moved"),
    col.UNSPENT: Ending("unspent"),
    col.UNSEEN: cut(Cut.BUDGET, "over_budget"),
    col.DUST: cut(Cut.DUST, "dust"),
    col.DILUTED: cut(Cut.DILUTED, "diluted"),
    col.UNKNOWN_INPUTS: cut(Cut.UNKNOWN_INPUTS, "unknown_inputs"),
}
_SAYING_NOTHING = 2
"""The first two."""


def find_stops(evidence: Evidence, engine: EngineInputs, walked: Amounts) -> pl.DataFrame:
    """STOPS."""
    endings, chosen = endings_of(evidence, engine, walked)
    kept = chosen >= _SAYING_NOTHING
    stops: pl.DataFrame = endings[chosen[kept]]
    return (
        stops.with_columns(walked.amounts["output"].filter(kept)).select(STOPS.names()).cast(STOPS)
    )


def endings_of(
    evidence: Evidence, engine: EngineInputs, walked: Amounts
) -> tuple[pl.DataFrame, Integers]:
    """The distinct endings, and which one each output has. Most outputs need no more than their
    state; the others are looked at one by one."""
    numbers, states = walked.amounts["output"].to_numpy(), walked.fates["state"].to_numpy()
    classifier = EndingClassifier(evidence, engine, walked)
    special = classifier.is_special(numbers) | ~np.isin(states, list(_PLAIN))
    special |= walked.fates["strangers"].to_numpy() >= col.STRANGERS_IN_A_SWEEP
    widths = pl.lit(np.diff(evidence.graph.first_output)).gather("transaction")
    outputs = (
        evidence.output_table(numbers[special])
        .join(evidence.unsettled, "output", "left", maintain_order="left")
        .with_columns(
            pl.col("asked").fill_null(True),
            *walked.fates.filter(special),
            forwarded=(widths == 1) & (walked.amounts["hops"].filter(special) > 1),
        )
    )
    rows = {ending.row(): at for at, ending in enumerate(_PLAIN.values())}
    found = map(
        classifier.classify, map(Reached._make, outputs.select(Reached._fields).iter_rows())
    )
    row_of = cache(lambda ending: rows.setdefault(ending.row(), len(rows)))
    by_state = np.zeros(col.UNKNOWN_INPUTS + 1, np.int64)
    by_state[list(_PLAIN)] = range(len(_PLAIN))
    chosen = by_state[states]
    chosen[special] = np.fromiter(map(row_of, found), np.int64, outputs.height)
    return pl.DataFrame(list(rows), dict.fromkeys(COLUMNS, pl.String), orient="row"), chosen


class EndingClassifier:
    def __init__(self, evidence: Evidence, engine: EngineInputs, walked: Amounts) -> None:
        self._evidence, self._engine, self._findings = evidence, engine, engine.findings
        self._decisions = engine.plan.standing
        self._verdicts = Labels.of(evidence.labels).verdicts(evidence.labels["subject"].unique())
        mixes = evidence.transactions.filter(pl.col("coinjoin").is_not_null())
        self._coinjoins = dict(mixes.select("txid", "coinjoin").iter_rows())
        graded = engine.grade(walked)
        self._services, self._deposit_owners = Services(evidence, engine, graded), graded["owner"]
        crowded = walked.fates["strangers"] >= col.STRANGERS_INTO_A_SERVICE
        moved = walked.amounts["output"].filter(crowded & (walked.fates["state"] == col.MOVED))
        spent = evidence.output_table(moved.to_numpy()).sort("value", "output")
        self._spent_with_others = {
            row[0]: row[1:] for row in spent["spent_by", "address", "txid", "vout"].rows()
        }
        self._burnt = evidence.addresses.select(IS_BURNT).to_series().to_numpy()
        self._rules: dict[int, Callable[[Reached], Ending]] = {
            col.MOVED: self._moved,
            col.UNSPENT: self._unspent,
            col.ENDED: self._ended,
            col.STOPPED: self._stopped,
            col.MIXED: self._mixed,
            col.SWEPT: self._services.swept,
            col.SUSPECTED: self._services.suspected,
        }

    def is_special(self, outputs: Integers) -> NDArray[np.bool_]:
        """Whether there is anything to say about each output's address or transaction."""
        evidence, owners = self._evidence, self._burnt.copy()
        detect = self._engine.plan.settings.detect_services
        known = [
            f.number for f in self._findings.values() if f.verdict or (detect and f.acts_as_service)
        ]
        owners[known] = owners[self._deposit_owners] = True
        labelled = evidence.find_transactions([s[:64] for s in self._verdicts if len(s) >= 64])
        special = owners[evidence.graph.owner] | np.isin(evidence.outputs["transaction"], labelled)
        special[[*evidence.unsettled["output"], *self._engine.swaps]] = True
        return np.asarray(special[outputs])

    def classify(self, output: Reached) -> Ending:
        rule = self._rules.get(output.state)
        ending = self._swapped(output) or (rule(output) if rule else _PLAIN[output.state])
        if ending.verdict or ending.holder:
            return ending
        finding = self._findings.get(output.address)
        verdict = (
            (finding and finding.verdict)
            or self._verdicts.get(f"{output.txid}:{output.vout}")
            or self._verdicts.get(output.txid)
        )
        if verdict and ending.service:  # a deposit's label is its service's
            return ending._replace(grounds=(*ending.grounds, labelled(verdict, output.address)))
        return ending._replace(verdict=verdict) if verdict else ending

    def _swapped(self, output: Reached) -> Ending | None:
        swap, finding = self._engine.swaps.get(output.output), self._findings.get(output.address)
        if not swap or not self._engine.is_open(output.output):
            return None
        grounds = (Notice("swap_memo", protocol=swap.protocol),)
        if swap.grade == POSSIBLE:
            is_open = output.state == col.UNSPENT and output.asked
            if not (is_open or output.state == col.SUSPECTED):
                return (
                    Ending("moved", grounds=(Notice("false_memo"),))
                    if output.state == col.MOVED
                    else None
                )
            service = f"{UNSURE} {output.address}"
            return Ending(
                "pooled", "memo", (*grounds, Notice("vault_unknown")), service, grade=POSSIBLE
            )
        verdict = finding.verdict if finding and swap.reason == "label" else None
        sign = Notice("midgard_knows")
        if verdict:
            sign = labelled(verdict, output.address)
        elif finding and swap.reason == "vault":
            sign = _like_a_vault(finding)
        ending = Ending(
            "swapped", swap.reason, (*grounds, sign), swap.protocol, verdict, grade=swap.grade
        )
        if swap.refund is None:
            return ending
        refund = self._evidence.output_table(np.array([swap.refund]))["txid", "vout"].row(0)
        if output.state == col.MOVED:
            return Ending(
                "moved", "refund", (Notice("refunded", txid=refund[0]),), refund=swap.refund
            )
        in_part = Notice("refunded_in_part", output=f"{refund[0]}:{refund[1]}")
        return ending._replace(grounds=(*ending.grounds, in_part))

    def _moved(self, output: Reached) -> Ending:
        if output.strangers < col.STRANGERS_IN_A_SWEEP:
            return _PLAIN[col.MOVED]
        crowded = Notice("spent_with_others", txid=output.spent_by, others=output.strangers)
        return Ending("moved", grounds=(crowded,))

    def _unspent(self, output: Reached) -> Ending:
        if deposit := self._services.not_yet_swept(output):
            return deposit
        if output.failure:
            return cut(Cut.SOURCE_ERROR, "source_failed", failure=output.failure)
        if not output.asked:
            return _PLAIN[col.UNSEEN]
        if output.pending:
            return Ending("unspent", grounds=(Notice("spend_pending", txid=output.pending),))
        if self._burnt[self._evidence.graph.owner[output.output]]:
            return Ending("unspent", grounds=(Notice("burnt"),))
        return _PLAIN[col.UNSPENT]

    def _ended(self, output: Reached) -> Ending:
        target = self._engine.decided_outputs.get(output.output, output.address)
        decision = self._decisions.get(target)
        if decision and decision.action not in ("claim", "follow"):
            return decided(decision, output.address)
        finding = self._findings.get(output.address)
        verdict = finding and finding.verdict
        if finding and finding.vault and not (verdict and verdict.stops):
            return self._at_vault(output, finding)
        if output.output in self._engine.ended or not verdict:
            return cut(Cut.RHO, "terminal_by_rho")
        grounds: tuple[Notice, ...] = (labelled(verdict, output.address),)
        if verdict.kind is not Kind.SERVICE:
            return Ending("seized", verdict.kind.value, grounds, verdict=verdict)
        if earlier := self._spent_with_others.get(output.txid):
            grounds += (
                Notice("or_swept_from", address=earlier[0], txid=earlier[1], vout=earlier[2]),
            )
        elif output.forwarded:
            grounds += (Notice("forwarded_whole"),)
        reason = "cluster label" if verdict.inherited else "label"
        return Ending("services", reason, grounds, verdict.label.holder, verdict, grade=CONFIRMED)

    def _at_vault(self, output: Reached, vault: Finding) -> Ending:
        """With no memo at all, its amount may stand for a swap that was registered beforehand."""
        sign = _like_a_vault(vault)
        if self._evidence.outputs["transaction"][output.output] in self._with_memos:
            service = f"{UNLABELLED} {output.address}"
            return Ending("services", "behaviour", (sign,), service, grade=PROBABLE)
        grounds = sign, Notice("no_memo")
        return Ending("swapped", "vault", grounds, f"Vault {output.address}", grade=PROBABLE)

    @cached_property
    def _with_memos(self) -> set[int]:
        return set(self._evidence.with_memos().tolist())

    def _stopped(self, output: Reached) -> Ending:
        return decided(self._decisions[output.spent_by], output.address)

    def _mixed(self, output: Reached) -> Ending:
        kind = self._coinjoins[output.spent_by]
        return Ending("mixed", kind, (Notice("entered_coinjoin", txid=output.spent_by, kind=kind),))


def _like_a_vault(finding: Finding) -> Notice:
    return Notice("like_a_vault", address=finding.address, count=finding.memo_dealings)
