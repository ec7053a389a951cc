"""The analyst overrules a trace, and it is redone."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from hacktrace.bitcoin.networks import network_named
from hacktrace.case.store import changing, commit, read_case_files
from hacktrace.case.tracing import conclude, read_trace, retrace
from hacktrace.errors import InputError, SourceError
from hacktrace.labels import Labels
from hacktrace.ledger.protocol import Ledger
from hacktrace.runtime.progress import Progress, silent
from hacktrace.trace import files as stored
from hacktrace.trace.model import Cut, Trace
from hacktrace.trace.settings import Decision, Plan
from hacktrace.trace.utxo.targets import normalise_target

Decisions = tuple[Decision, ...]


def decide(
    folder: str | Path,
    decision: Decision,
    ledger: Ledger | None = None,
    *,
    labels: Labels | None = None,
    progress: Progress = silent,
) -> Trace:
    """Add the decision to the case, in place of any earlier one about the same target.

    Without a ledger the case's own evidence is used, which is enough to end a trace sooner.
    """

    def add(trace: Trace) -> Decisions:
        new = replace(
            decision, target=normalise_target(decision.target, network_named(trace.origin.network))
        )
        if new.action != "claim" and not trace.meets(new.target):
            raise InputError(
                f"The trace does not reach {new.target}, so there is nothing to decide."
            )
        return *(old for old in trace.decisions if old.target != new.target), new

    return _redo(Path(folder), add, ledger, labels, progress)


def withdraw(
    folder: str | Path,
    target: str,
    ledger: Ledger | None = None,
    *,
    labels: Labels | None = None,
    progress: Progress = silent,
) -> Trace:
    """Take back the decision about this target."""

    def remove(trace: Trace) -> Decisions:
        unwanted = normalise_target(target, network_named(trace.origin.network))
        kept = tuple(old for old in trace.decisions if old.target != unwanted)
        if kept == trace.decisions:
            raise InputError(f"{folder} holds no decision about {unwanted}.")
        return kept

    return _redo(Path(folder), remove, ledger, labels, progress)


def _redo(
    folder: Path,
    change: Callable[[Trace], Decisions],
    ledger: Ledger | None,
    labels: Labels | None,
    progress: Progress,
) -> Trace:
    read_trace(folder)  # so that no lock file is left in a folder that is no case
    with changing(folder):
        case, name = read_case_files(folder), folder.name
        before = stored.trace_from_files(name, case.files)
        plan = Plan(before.seeds, before.settings, change(before))
        if ledger is None:
            evidence = stored.evidence_from_files(name, case.files)
            with stored.reading(name):
                simulated = stored.is_simulated(name, case.files)
                trace, files = conclude(name, plan, evidence, simulated=simulated)
            if _newly_cut(before, trace, Cut.BUDGET) or {*plan.claims} - {*evidence.named["given"]}:
                raise InputError(
                    "That takes the trace past the transactions in the case, so nothing was "
                    "changed. Give --index or --esplora."
                )
        else:
            trace, files = retrace(case, ledger, labels=labels, plan=plan, progress=progress)
            if _newly_cut(before, trace, Cut.SOURCE_ERROR):
                failure = trace.outputs.filter(reason=Cut.SOURCE_ERROR.value)["detail"][0]
                raise SourceError(f"{failure} The case was left as it was.")
        if trace.origin.tip.height < before.origin.tip.height:
            raise InputError(
                f"The case is traced to block {before.origin.tip.height}, which is past the end of "
                f"{trace.origin.description}. Nothing was changed."
            )
        _require_claimed(before, trace, plan)
        commit(folder, {**case.files, **files})
    return trace


def _newly_cut(before: Trace, after: Trace, cut: Cut) -> bool:
    old, new = (trace.outputs.filter(pl.col("reason") == cut.value) for trace in (before, after))
    return new.join(old, ["txid", "vout"], "anti").height > 0


def _require_claimed(before: Trace, after: Trace, plan: Plan) -> None:
    earlier = {decision.target for decision in before.decisions if decision.action == "claim"}
    for target in set(plan.claims) - earlier:
        if not after.at(target).join(after.claims, ["txid", "vout"]).height:
            raise InputError(
                f"{target} cannot be claimed: the trace holds it already, or no stolen coins "
                "that entered a CoinJoin before it are left unclaimed."
            )
