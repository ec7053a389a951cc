"""Which service a swept or service-like output is a deposit at."""

from collections.abc import Mapping
from functools import cache

import polars as pl

from hacktrace.labels import Kind
from hacktrace.notices import Notice
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.run import distinct, spans
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.stops.model import UNLABELLED, Ending, Reached, decided, labelled
from hacktrace.trace.utxo.wallets import Finding


class Services:
    """Names the services that sweeps and behaviour show, alike for all their deposits."""

    def __init__(
        self,
        evidence: Evidence,
        engine: EngineInputs,
        findings: Mapping[str, Finding],
        swept: pl.DataFrame,
    ) -> None:
        self._findings, self._decisions = findings, engine.plan.standing
        self._known = cache(self._labelled)
        self._about, self._sweep = cache(self._remark), cache(self._sweep_grounds)
        self._flags = engine.owner_flags(findings)
        self._sweeps = dict(swept.select("address", "spent_by").iter_rows())
        paid = evidence.output_table(
            spans(evidence.graph.first_output, distinct(swept["spender"]))[0]
        )
        self._receivers = self._find_receivers(paid)
        involved = evidence.addresses[distinct(swept["owner"], paid["owner"])]
        self._clusters = dict(involved.select("address", "cluster").iter_rows())
        self._clusters |= {address: finding.cluster for address, finding in findings.items()}
        self._by_cluster: dict[int, Ending] = {}
        pairs = swept.select("address", "spent_by").unique(maintain_order=True).rows()
        for address, txid in sorted(
            pairs, key=lambda pair: not self._known(self._receivers.get(pair[1]))
        ):
            self._service(address, self._receivers.get(txid))

    def swept(self, output: Reached) -> Ending:
        service = self._service(output.address, self._receivers.get(output.spent_by))
        return service.because("sweep", self._sweep(output.spent_by, output.strangers))

    def suspected(self, output: Reached) -> Ending:
        if self._flags.get(output.address, 0) & col.SUSPECT:
            grounds = self._findings[output.address].behaviour
        else:
            grounds = (Notice("spent_with_a_service", txid=output.spent_by),)
        return self._service(output.address, None).because("behaviour", grounds)

    def not_yet_swept(self, output: Reached) -> Ending | None:
        flags = self._flags.get(output.address, 0)
        if output.address in self._sweeps and not flags & (col.SEED | col.THROUGH):
            sweep = self._sweeps[output.address]
            service = self._service(output.address, self._receivers.get(sweep))
            return service.because("sweep", (Notice("swept_before", txid=sweep),))
        return self.suspected(output) if flags & col.SUSPECT else None

    def _sweep_grounds(self, txid: str, strangers: int) -> tuple[Notice, ...]:
        others = [Notice("with_other_coins", others=strangers)] if strangers > 1 else []
        if receiver := self._receivers.get(txid):
            return (
                Notice("swept_into", txid=txid, receiver=receiver),
                *others,
                *self._about(receiver),
            )
        return Notice("spent_like_a_deposit", txid=txid), *others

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
        finding = self._findings.get(receiver)
        if finding and finding.verdict:
            return (labelled(finding.verdict, receiver),)
        return (finding and finding.behaviour) or (Notice("no_other_sign"),)
