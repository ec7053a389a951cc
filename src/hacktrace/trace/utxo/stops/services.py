"""Which service a swept or service-like output is a deposit at, and on what grounds."""

from functools import cache

import polars as pl

from hacktrace.labels import Kind
from hacktrace.notices import Notice
from hacktrace.trace.columns import POSSIBLE, PROBABLE
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.stops.model import UNLABELLED, UNSURE, Ending, Reached, decided, labelled


class Services:
    """Names the services that sweeps and behaviour show, alike for all their deposits."""

    def __init__(self, evidence: Evidence, engine: EngineInputs, graded: pl.DataFrame) -> None:
        self._findings, self._decisions = engine.findings, engine.plan.standing
        self._flags = {
            f.address: engine.owner_flags.get(f.number, 0) for f in engine.findings.values()
        }
        self._known, self._about = cache(self._labelled), cache(self._remark)
        self._sweep = cache(self._sweep_grounds)
        names, clusters = evidence.addresses["address"], evidence.addresses["cluster"]
        graded = graded.with_columns(
            address=names.gather(graded["owner"]),
            into=names.gather(graded["receiver"]),
            txid=evidence.txids.gather(graded["spender"]),
        )
        self._grades = dict(graded["output", "grade"].iter_rows())
        swept = graded.filter("swept")
        self._receivers = dict(swept["txid", "into"].iter_rows())
        sure = swept.filter(pl.col("grade") != POSSIBLE)
        self._sweeps = {row[0]: row[1:] for row in sure["address", "txid", "grade"].iter_rows()}
        involved = pl.concat([graded["owner"], graded["receiver"].drop_nulls()]).unique()
        self._clusters = dict(zip(names.gather(involved), clusters.gather(involved), strict=True))
        self._by_cluster: dict[int, Ending] = {}
        pairs = sure["address", "into"].unique(maintain_order=True).rows()
        for address, receiver in sorted(pairs, key=lambda pair: not self._known(pair[1])):
            self._service(address, receiver)

    def swept(self, output: Reached) -> Ending:
        receiver, finding = self._receivers[output.spent_by], self._findings.get(output.address)
        grounds = self._sweep(output.spent_by, output.strangers)
        if finding and output.address != receiver:
            grounds += finding.behaviour
        return self._ending(output.address, receiver, self._grades[output.output], "sweep", grounds)

    def suspected(self, output: Reached) -> Ending:
        if self._flags.get(output.address, 0) & col.SUSPECT:
            grounds = self._findings[output.address].behaviour
        else:
            grounds = (Notice("spent_with_a_service", txid=output.spent_by),)
        grade = self._grades[output.output]
        if grade == PROBABLE and len(grounds) == 1 and output.spent_by:
            grounds += (Notice("spent_like_a_deposit", txid=output.spent_by),)
        return self._ending(output.address, None, grade, "behaviour", grounds)

    def not_yet_swept(self, output: Reached) -> Ending | None:
        decision = self._decisions.get(output.address)
        if output.address in self._sweeps and not (decision and decision.action == "follow"):
            sweep, grade = self._sweeps[output.address]
            grounds = (Notice("swept_before", txid=sweep),)
            return self._ending(output.address, self._receivers[sweep], grade, "sweep", grounds)
        return self.suspected(output) if output.output in self._grades else None

    def _ending(
        self,
        deposit: str,
        receiver: str | None,
        grade: str,
        reason: str,
        grounds: tuple[Notice, ...],
    ) -> Ending:
        if grade == POSSIBLE:
            return Ending("pooled", reason, grounds, f"{UNSURE} {receiver or deposit}", grade=grade)
        return self._service(deposit, receiver)._replace(
            reason=reason, grounds=grounds, grade=grade
        )

    def _sweep_grounds(self, txid: str, strangers: int) -> tuple[Notice, ...]:
        others = [Notice("with_other_coins", others=strangers)] if strangers > 1 else []
        if receiver := self._receivers[txid]:
            return (
                Notice("swept_into", txid=txid, receiver=receiver),
                *others,
                *self._about(receiver),
            )
        return Notice("spent_like_a_deposit", txid=txid), *others

    def _service(self, deposit: str, receiver: str | None) -> Ending:
        """A deposit's cluster and its sweep's receiver are one service's."""
        wallets = [name for name in (receiver, deposit) if name]
        clusters = [self._clusters[name] for name in wallets]
        named = (
            self._known(receiver)
            or next((self._by_cluster[c] for c in clusters if c in self._by_cluster), None)
            or self._known(deposit)
            or Ending("services", service=f"{UNLABELLED} {wallets[0]}")
        )
        for cluster in clusters:
            self._by_cluster.setdefault(cluster, named)
        return named

    def _labelled(self, address: str | None) -> Ending | None:
        decision = self._decisions.get(address or "")
        if decision and decision.action == "service":
            return decided(decision, decision.target)
        finding = self._findings.get(address or "")
        verdict = finding and finding.verdict
        if not verdict or verdict.label.kind is not Kind.SERVICE:
            return None
        name = verdict.label.holder if verdict.stops else verdict.name
        return Ending("services", service=name, verdict=verdict)

    def _remark(self, receiver: str) -> tuple[Notice, ...]:
        finding, decision = self._findings.get(receiver), self._decisions.get(receiver)
        if decision and decision.action == "service":
            return decided(decision, receiver).grounds
        if finding and finding.verdict:
            doubt = [Notice("or_paid_to", address=receiver)] * (
                not finding.hot and finding.verdict.stops
            )
            return labelled(finding.verdict, receiver), *doubt
        return finding.behaviour if finding else ()
