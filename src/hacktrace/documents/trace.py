"""A trace and the analyst's work on it. Amounts are integers of 10^-`decimals` of `unit`."""

from typing import Any

import polars as pl

from hacktrace.case.changes import Changes
from hacktrace.case.log import in_force
from hacktrace.case.model import Case
from hacktrace.trace.model import Trace
from hacktrace.trace.paths import Paths

_PLACE = "txid", "vout", "address", "value", "stolen", "lower", "upper", "height", "time", "hops"
_GROUNDS = "grade", "reason", "detail", "detail_codes"


def trace_document(trace: Trace, changes: Changes | None = None) -> dict[str, Any]:
    ends, unit, fate = trace.ends, trace.subnetwork.unit, pl.col("fate")
    label = pl.col("^label.*$", "category", "conflicts")
    payment = (
        "sender",
        pl.col("value").alias("amount"),
        pl.selectors.by_name(trace.policies, require_all=False),
    )
    others = ends.filter(~fate.is_in(["services", "unspent"]))
    swaps = trace.swaps.select(*_PLACE, "fate", "protocol", "asset", "destination", *_GROUNDS)
    unasked = dict.fromkeys(("status", "paid_out"))
    return {
        "flagged": trace.flagged,
        "unit": unit.name or None,
        "decimals": unit.decimals,
        "stolen": trace.stolen,
        "policy": trace.policy,
        "transactions": trace.transactions,
        "balance": trace.balance,
        "not_followed": trace.not_followed,
        "policies": trace.policies,
        "bounds": trace.bounds,
        "touched": trace.touched,
        "estimated": trace.estimated,
        "cut_short": trace.cut_short,
        "seeds": trace.seed_outputs,
        "deposits": ends.filter(fate="services").select(
            *_PLACE, "service", label, *_GROUNDS, *payment
        ),
        "services": trace.services,
        "possible_deposits": ends.filter(fate="pooled").select(
            *_PLACE, "service", *_GROUNDS, "spent_by"
        ),
        "beyond": trace.beyond,
        "suggested_seeds": trace.suggested_seeds,
        "swaps": [swap | trace.payouts.get(swap["txid"], unasked) for swap in swaps.to_dicts()],
        "unspent": ends.filter(fate="unspent").select(*_PLACE, "label"),
        "stops": others.select(*_PLACE, "fate", *_GROUNDS, "spent_by"),
        "holdings": trace.holdings.rename({"node": "account"}),
        "decisions": trace.decisions,
        "labelled": trace.labelled,
        "source": trace.origin,
        "changes": changes and _changes(changes),
        "notices": (*trace.saving_notices, *(changes.notices if changes else ()), *trace.notices),
    }


def path_document(case: Case, lead: str | None = None, most: int = 1) -> dict[str, Any]:
    trace = case.leg_of(lead).trace if lead else case.trace
    paths, outputs = Paths(trace).to_lead(lead, most)
    return {
        "outputs": outputs,
        "paths": paths,
        "unit": trace.subnetwork.unit.name or None,
        "decimals": trace.subnetwork.unit.decimals,
    }


def decisions_document(case: Case) -> dict[str, Any]:
    return {"decisions": [decision for leg in case.legs for decision in leg.trace.decisions]}


def log_document(case: Case, *kinds: str) -> dict[str, Any]:
    """The entries of these kinds, or all, and whether each is still `in_force`."""
    standing = {entry.number for entry in in_force(case.log)}
    entries = [entry for entry in case.log if not kinds or entry.kind in kinds]
    return {"log": [vars(entry) | {"in_force": entry.number in standing} for entry in entries]}


def status_document(case: Case) -> dict[str, Any]:
    unit = case.subnetwork.unit
    return {"unit": unit.name or None, "decimals": unit.decimals, "deposits": case.statuses()}


def _changes(changes: Changes) -> dict[str, Any]:
    before, columns = changes.before, ("deposit", "service", "address", "stolen")
    return {
        "before": {
            "stolen": before.stolen,
            "balance": before.balance,
            "policy": before.policy,
            "source": before.origin,
        },
        "new_deposits": changes.new_deposits.select(columns),
        "former_deposits": changes.former_deposits.select(columns),
        "renamed": changes.renamed,
        "labels_added": changes.labels[0],
        "labels_removed": changes.labels[1],
    }
