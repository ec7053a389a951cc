"""From the analyst's plan and the findings about wallets to the numbers that the engine takes."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.labels import STOPPING, Kind
from hacktrace.ledger.graph import TransactionGraph
from hacktrace.trace.columns import POSSIBLE
from hacktrace.trace.settings import TracePlan
from hacktrace.trace.utxo.arithmetic import Amounts
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.layout import NO_LIMIT, Flags, Limits
from hacktrace.trace.utxo.engine.run import WalkResult, flags_of, run_walk
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.memos import GradedSwap, Memos
from hacktrace.trace.utxo.seeds import choose_seeds, named_outputs
from hacktrace.trace.utxo.stops.signs import WALLETS, grade_deposits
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
TRANSACTIONS_BEYOND = 500
_BRANCHES_BEYOND = 200
_LEAST_LOOT_BUDGET = 100_000
_FIRST_SERVICE = int(datetime(2010, 3, 1, tzinfo=UTC).timestamp())
"""The first exchange opened in that month."""


class Numbering(Protocol):
    """An index or a case's evidence."""

    @property
    def graph(self) -> TransactionGraph: ...

    def find_transactions(self, txids: Sequence[str]) -> Integers: ...

    def find_addresses(self, addresses: Sequence[str]) -> Integers: ...

    def clusters_of(self, owners: Integers) -> Integers: ...

    def signs_alone(self, inputs: Integers) -> NDArray[np.bool_]: ...

    def count_before(self, time: int) -> int: ...


class EngineInputs:
    """One plan laid over one graph. The evidence need hold only the seeds and the claims."""

    def __init__(self, plan: TracePlan, evidence: Evidence, on: Numbering) -> None:
        self.plan, self.graph, self.on = plan, on.graph, on
        self.chosen = choose_seeds(evidence, plan.seeds)
        taken = self.chosen.filter("taken")
        self.seeds, self.theft = self._outputs(taken), int(taken["value"].cast(pl.Int128).sum())
        self.claims = self._outputs(named_outputs(evidence, plan.claims)[0])
        # Only the real chain, with its proof of work, is bound by history.
        is_real = evidence.transactions["block_hash"].str.starts_with("0" * 8).any()
        self.limits = _limits(plan, self.theft)._replace(
            services_from=on.count_before(_FIRST_SERVICE) if is_real else 0
        )
        self.decided_outputs: dict[int, str] = {}
        self.decided_spends: dict[int, str] = {}
        self.ended: set[int] = set()
        """Outputs at which the trace ends because their node is terminal by ρ."""
        self.settled: set[int] = set()
        """Spends that look like a service's, but are shown not to be."""
        self.memos = Memos(self.graph, evidence.outcomes)
        self.findings: Mapping[str, Finding] = {}
        self.swaps: dict[int, GradedSwap] = {}
        self.owner_flags: dict[int, int] = {}
        self._wallets = WALLETS.to_frame()
        self._place_decisions()

    def learn(self, findings: Mapping[str, Finding]) -> bool:
        """Take these, and the memos read so far. Returns whether that changes any walk.

        A decision beats a label, which beats behaviour.
        """
        before, detect = (self.owner_flags, self.swaps), self.plan.settings.detect_services
        by_number = {found.number: found for found in findings.values()}
        self.findings, self.swaps = findings, self.memos.graded(by_number, detect=detect)
        flags = {number: self._found(found) for number, found in by_number.items()}
        standing = {t: d for t, d in self.plan.standing.items() if d.action != "claim"}
        decided = [target for target in standing if not transaction_in(target)]
        for target, number in zip(decided, self.on.find_addresses(decided).tolist(), strict=True):
            flags[number] = _DECIDED[standing[target].action]
            if flags[number] & col.SERVICE and number in by_number:
                flags[number] |= _gathering(by_number[number])
        self.owner_flags = {number: flag for number, flag in flags.items() if flag and number >= 0}
        rows = [
            (number, flag, flag & _NAMED == _NAMED, *_traits(by_number.get(number), detect=detect))
            for number, flag in flags.items()
        ]
        self._wallets = pl.DataFrame(rows, WALLETS, orient="row").sort("owner")
        return before != (self.owner_flags, self.swaps)

    def follow(self, budget: int = NO_LIMIT) -> WalkResult:
        limits = self.limits._replace(transactions=min(budget, self.limits.transactions))
        return run_walk(self.graph, self.seeds, self.claims, self._flags(), limits)

    def follow_from(self, transaction: int) -> WalkResult:
        """Where its outputs mostly go, as if they were the theft."""
        outputs = np.arange(*self.graph.first_output[[transaction, transaction + 1]])
        values = self.graph.value[outputs]
        limits = self.limits._replace(
            dust=int(values.sum()) // _BRANCHES_BEYOND,
            dilution=LOOT_SHARE,
            diluted_below=NO_LIMIT,
            transactions=TRANSACTIONS_BEYOND,
            needs_order=False,
        )
        return run_walk(self.graph, outputs[values > 0], [], self._flags(), limits)

    def follow_loot(self, through: Iterable[int] = (), budget: int = NO_LIMIT) -> WalkResult:
        """Wherever a real share is stolen, whatever stops and budgets the analyst has set. The
        spends that it goes `through` are taken for no sweeps."""
        limits = self.limits._replace(
            dilution=LOOT_SHARE,
            diluted_below=NO_LIMIT,
            dust=min(DUST, self.limits.dust),
            transactions=min(budget, max(self.limits.transactions, _LEAST_LOOT_BUDGET)),
            hops=NO_LIMIT,
            needs_order=False,
            strangers=col.STRANGERS_WHATEVER_THE_RECEIVER,
        )
        outputs, spends = ({n: f for n, f in t.items() if not f & col.END} for t in self._decided())
        flags = flags_of(self.graph, {}, outputs, dict.fromkeys(through, col.OWN) | spends, {})
        return run_walk(self.graph, self.seeds, self.claims, flags, limits)

    def grade(self, walked: Amounts) -> pl.DataFrame:
        return grade_deposits(
            self.graph, walked, self._wallets, self.on.clusters_of, self.limits.services_from
        )

    def _outputs(self, outpoints: pl.DataFrame) -> Integers:
        rows = self.on.find_transactions(outpoints["txid"].to_list())
        return np.asarray(self.graph.first_output[rows] + outpoints["vout"].to_numpy(), np.int64)

    def _decided(self) -> tuple[dict[int, int], dict[int, int]]:
        standing = self.plan.standing
        outputs = dict.fromkeys(self.claims.tolist(), col.OWN) | dict.fromkeys(self.ended, col.END)
        outputs |= {n: _DECIDED[standing[t].action] for n, t in self.decided_outputs.items()}
        return outputs, {n: _DECIDED[standing[t].action] for n, t in self.decided_spends.items()}

    def _flags(self) -> Flags:
        outputs, spends = self._decided()
        swaps = {output: swap for output, swap in self.swaps.items() if self.is_open(output)}
        outputs |= {n: col.MEMO if s.grade == POSSIBLE else col.END for n, s in swaps.items()}
        refunds = {n: s.refund for n, s in swaps.items() if s.refund is not None and not s.in_part}
        spends = dict.fromkeys(self.settled, col.OWN) | spends
        return flags_of(self.graph, self.owner_flags, outputs, spends, refunds)

    def is_open(self, swapped: int) -> bool:
        """Whether the analyst has left a swap's output, its address and its spend to the rules."""
        vault = self.memos.swaps[swapped].vault
        return not (
            swapped in self.decided_outputs
            or vault in self._decided_owners
            or int(self.graph.spender[swapped]) in self.decided_spends
        )

    def _found(self, finding: Finding) -> int:
        kind, flags = finding.verdict and finding.verdict.kind, 0
        detect = self.plan.settings.detect_services
        if kind in STOPPING:
            flags = col.END | col.SERVICE * (kind is Kind.SERVICE)
        elif detect and finding.vault:
            return col.END
        elif detect and finding.acts_as_service and kind is not Kind.THIEF:
            flags = col.SUSPECT | col.SERVICE
        if not (flags or detect):
            return 0
        return (
            flags
            | _gathering(finding) * bool(flags & col.SERVICE)
            | col.PASSING * finding.passes_on
        )

    def _place_decisions(self) -> None:
        """`stop` and `follow` on a txid are about the spend; the others, about its outputs."""
        addresses = [target for target in self.plan.standing if not transaction_in(target)]
        self._decided_owners = set(self.on.find_addresses(addresses).tolist())
        for target, decision in self.plan.standing.items():
            named = transaction_in(target)
            if not named or decision.action == "claim":
                continue
            if (row := int(self.on.find_transactions([named[0]])[0])) < 0:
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


_NAMED = col.END | col.SERVICE


def _gathering(finding: Finding) -> int:
    return col.COLLECTOR * finding.collects | col.HOT * finding.hot


def _traits(finding: Finding | None, *, detect: bool) -> tuple[bool, bool, int | None]:
    if finding is None or not detect:
        return False, False, None
    return finding.hot, finding.busy or finding.collects, finding.strangers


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
