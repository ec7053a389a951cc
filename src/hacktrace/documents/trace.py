"""A trace as the JSON document that the commands print. Amounts are satoshis."""

from typing import Any

import polars as pl

from hacktrace.trace.model import Trace

_PLACE = "txid", "vout", "address", "value", "stolen", "lower", "upper", "height", "time", "hops"
_LABEL = pl.col("^label.*$", "category", "conflicts")


def trace_document(trace: Trace) -> dict[str, Any]:
    ends = trace.ends
    others = ends.filter(~pl.col("fate").is_in(["services", "unspent"]))
    return {
        "stolen": trace.stolen,
        "policy": trace.settings.policy,
        "transactions": trace.transactions,
        "balance": trace.balance,
        "not_followed": {cut.value: stolen for cut, stolen in trace.not_followed.items()},
        "policies": trace.policies,
        "bounds": trace.bounds,
        "touched": trace.touched,
        "estimated": bool(trace.spends["estimated"].any()),
        "cut_short": trace.cut_short,
        "seeds": trace.seed_outputs,
        "deposits": trace.deposits.select(*_PLACE, "service", _LABEL, "reason", "detail"),
        "unspent": trace.unspent.select(*_PLACE, "label"),
        "stops": others.select(*_PLACE, "fate", "reason", "detail", "spent_by"),
        "decisions": trace.decisions,
        "labelled": trace.labelled,
        "source": trace.origin,
        "notices": trace.notices,
    }
