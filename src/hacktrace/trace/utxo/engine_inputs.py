"""From the analyst's plan and the findings about wallets to the numbers that the engine takes."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import polars as pl

from hacktrace.labels import STOPPING, Kind
from hacktrace.ledger.graph import TransactionGraph
from hacktrace.trace.settings import TracePlan
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.layout import NO_LIMIT, Flags, Limits
from hacktrace.trace.utxo.engine.run import WalkResult, flag_table, run_walk
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.seeds import choose_seeds, named_outputs
from hacktrace.trace.utxo.targets import transaction_in
from hacktrace.trace.utxo.wallets import Finding

DUST = 546
DILUTION = 0.01
MAX_TRANSACTIONS = 1_000_000
"""A trace that spreads runs until its budget ends, and its case must still fit in memory."""
MAX_REMOTE_TRANSACTIONS = 5_000
NEGLIGIBLE = 10_000
"""A default floor never cuts one part in this many of the theft."""
LOOT_SHARE = 0.05
"""A payment with a smaller stolen share counts as a stranger's in a wallet's history."""
_LEAST_LOOT_BUDGET = 100_000


class Numbering(Protocol):
    """An index or a case's evidence."""

    @property
    def graph(self) -> TransactionGraph: ...

    def find_transactions(self, txids: Sequence[str]) -> Integers: ...

    def find_addresses(self, addresses: Sequence[str]) -> Integers: ...


class EngineInputs:
    """One plan laid over one graph. The evidence need hold only the seeds and the claims."""

    def __init__(self, plan: TracePlan, evidence: Evidence, on: Numbering) -> None:
        self.plan, self.graph, self._on = plan, on.graph, on
        self.chosen = choose_seeds(evidence, plan.seeds)
        taken = self.chosen.filter("taken")
        self.seeds = self._outputs(taken)
        self.claims = self._outputs(named_outputs(evidence, plan.claims)[0])
        self.seed_addresses = dict(
            zip(taken["address"], self.graph.owner[self.seeds].tolist(), strict=True)
        )
        self.limits = _limits(plan, int(taken["value"].cast(pl.Int128).sum()))
        self.decided_outputs: dict[int, str] = {}
        self.decided_spends: dict[int, str] = {}
        self.ended: set[int] = set()
        """Outputs at which the trace ends because their node is terminal by ρ."""
        self._place_decisions()

    def owner_flags(self, findings: Mapping[str, Finding]) -> dict[str, int]:
        """By address. A decision beats a seed, which beats a label, which beats behaviour."""
        flags = {address: self._found(finding) for address, finding in findings.items()}
        for address in self.seed_addresses:
            seized = flags.get(address, 0) & (col.END | col.SERVICE) == col.END
            flags[address] = col.END if seized else col.SEED
        for target, decision in self.plan.standing.items():
            if not transaction_in(target) and decision.action != "claim":
                flags[target] = _DECIDED[decision.action]
        return {address: flag for address, flag in flags.items() if flag}

    def number_flags(self, findings: Mapping[str, Finding]) -> dict[int, int]:
        """`owner_flags`, by each address's number."""
        decided = [target for target in self.plan.standing if not transaction_in(target)]
        numbers = dict(zip(decided, self._on.find_addresses(decided).tolist(), strict=True))
        numbers |= {address: found.number for address, found in findings.items()}
        numbers |= self.seed_addresses
        return {
            numbers[a]: flag for a, flag in self.owner_flags(findings).items() if numbers[a] >= 0
        }

    def follow(self, owners: Mapping[int, int], budget: int = NO_LIMIT) -> WalkResult:
        limits = self.limits._replace(transactions=min(budget, self.limits.transactions))
        return run_walk(self.graph, self.seeds, self.claims, self._flags(owners), limits)

    def follow_loot(self, budget: int = NO_LIMIT) -> WalkResult:
        """Wherever a real share is stolen, whatever stops and budgets the analyst has set."""
        limits = self.limits._replace(
            dilution=LOOT_SHARE,
            diluted_below=NO_LIMIT,
            dust=min(DUST, self.limits.dust),
            transactions=min(budget, max(self.limits.transactions, _LEAST_LOOT_BUDGET)),
            hops=NO_LIMIT,
            needs_order=False,
            strangers=col.STRANGERS_WHATEVER_THE_RECEIVER,
        )
        flags = Flags(*(table[table & col.END == 0] for table in self._flags({})))
        return run_walk(self.graph, self.seeds, self.claims, flags, limits)

    def _outputs(self, outpoints: pl.DataFrame) -> Integers:
        rows = self._on.find_transactions(outpoints["txid"].to_list())
        return np.asarray(self.graph.first_output[rows] + outpoints["vout"].to_numpy(), np.int64)

    def _flags(self, owners: Mapping[int, int]) -> Flags:
        standing = self.plan.standing
        seeds = dict.fromkeys(self.graph.owner[self.seeds].tolist(), col.SEED)
        outputs = dict.fromkeys(self.claims.tolist(), col.SEED) | dict.fromkeys(self.ended, col.END)
        outputs |= {n: _DECIDED[standing[t].action] for n, t in self.decided_outputs.items()}
        spends = {n: _DECIDED[standing[t].action] for n, t in self.decided_spends.items()}
        return Flags(flag_table({**seeds, **owners}), flag_table(outputs), flag_table(spends))

    def _found(self, finding: Finding) -> int:
        kind, flags = finding.verdict and finding.verdict.kind, 0
        if kind in STOPPING:
            flags = col.END | col.SERVICE * (kind is Kind.SERVICE)
        elif (
            finding.acts_as_service
            and self.plan.settings.detect_services
            and kind is not Kind.THIEF
        ):
            flags = col.SUSPECT | col.SERVICE
        if not (flags or self.plan.settings.detect_services):
            return 0
        collects = finding.collects and bool(flags & col.SERVICE)
        return flags | col.COLLECTOR * collects | col.PASSING * finding.passes_on

    def _place_decisions(self) -> None:
        """`stop` and `follow` on a txid are about the spend; the others, about its outputs."""
        for target, decision in self.plan.standing.items():
            named = transaction_in(target)
            if not named or decision.action == "claim":
                continue
            if (row := int(self._on.find_transactions([named[0]])[0])) < 0:
                continue
            outputs = range(*self.graph.first_output[row : row + 2])
            if named[1] is not None:
                self.decided_outputs |= dict.fromkeys(outputs[named[1] : named[1] + 1], target)
            elif decision.action in ("stop", "follow"):
                self.decided_spends[row] = target
            else:
                self.decided_outputs |= dict.fromkeys(outputs, target)


_DECIDED = {
    "stop": col.END,
    "follow": col.THROUGH,
    "service": col.END | col.SERVICE,
    "seized": col.END,
    "returned": col.END,
}


def _limits(plan: TracePlan, theft: int) -> Limits:
    settings = plan.settings
    # Poison asks what was touched, however lightly.
    poison = settings.policy == "poison"
    negligible = 0 if poison else min(theft // NEGLIGIBLE, NO_LIMIT)
    return Limits(
        dust=_given_or(settings.dust, min(DUST, negligible)),
        dilution=DILUTION if settings.dilution is None else float(settings.dilution),
        diluted_below=negligible if settings.dilution is None else NO_LIMIT,
        transactions=_given_or(settings.max_transactions, MAX_TRANSACTIONS),
        hops=_given_or(settings.max_hops, NO_LIMIT),
        needs_order=settings.policy in ("fifo", "lifo", "libr"),
        strangers=col.STRANGERS_IN_A_SWEEP if settings.detect_services else NO_LIMIT,
    )


def _given_or(given: int | None, default: int) -> int:
    return default if given is None else int(given)
