"""The tables of a trace. A column that its ledger cannot fill is left out."""

import polars as pl

from hacktrace import wording
from hacktrace.money.prices import Prices
from hacktrace.money.unit import Unit
from hacktrace.report.page.table import PageColumn, PageTable, amount_column, outpoint
from hacktrace.trace.model import Trace

_ADDRESS = PageColumn("Address", "place", "address")
_TIME = PageColumn("Time, UTC", "time", "time")
_BLOCK = PageColumn("Block", "number", "height", below="block")
_HOPS = PageColumn("Hops", "number", "hops")
_WHY = PageColumn("Why", "text", pl.coalesce("detail", "reason"), below="")
_KNOWN_BY = {
    "label": "by its label",
    "cluster label": "by a label in its cluster",
    "sweep": "swept to its wallet",
    "behaviour": "by behaviour alone",
    "decision": "by the analyst",
    "listed": "named as a service",
}
_BOUNDS = "“At least” and “at most” hold under every policy."


def trace_tables(trace: Trace, prices: Prices | None) -> dict[str, PageTable]:
    unit, step, tip = trace.subnetwork.unit, trace.terms.step.capitalize(), trace.origin.tip
    place = _ADDRESS, PageColumn(step, "code", outpoint(), below="")
    by, bounds = step if tip else "", _BOUNDS if trace.bounds else ""
    stolen = _stolen_columns("value", unit)
    service = (
        PageColumn("From", "code", "sender", below="from"),
        PageColumn("Service", "text", pl.coalesce("label", "service")),
        _below(
            "Known by",
            pl.concat_str(
                "grade", pl.col("reason").replace(_KNOWN_BY), separator=", ", ignore_nulls=True
            ),
        ),
    )
    deposits, fiat = _valued(trace.deposits, unit, prices)
    return {
        "deposits": PageTable(
            "Deposits to freeze",
            f"A service can match each to a customer’s account. {bounds}",
            deposits,
            (*place, *service, *stolen, *fiat, _TIME, _BLOCK),
            by,
        ),
        "swaps": PageTable(
            "Swaps",
            "The asset and the destination are what each memo asks for. Follow them on that chain.",
            trace.swaps,
            (
                *place,
                PageColumn("Asset", "text", pl.format("{} through {}", "asset", "protocol")),
                PageColumn("Destination", "code", "destination", below="to"),
                PageColumn("Grade", "text", "grade"),
                _WHY,
                *stolen[:2],
                _TIME,
            ),
            by,
        ),
        "pooled": PageTable(
            "Possible deposits",
            "One sign alone points to a service, so these may as well be the thief’s own wallets.",
            trace.possible_deposits,
            (*place, _WHY, *stolen, _TIME, _BLOCK),
            by,
        ),
        "beyond": PageTable(
            "Where they went if they are no deposits",
            "A short way on from each, pro rata. These amounts are not part of the balance.",
            trace.beyond,
            (
                PageColumn("Address", "code", "address"),
                place[1],
                PageColumn("Pooled in", "code", "pool", below="pooled in"),
                PageColumn(
                    "Where", "text", pl.coalesce("service", pl.col("fate").replace(wording.PLACES))
                ),
                *stolen[:2],
                _TIME,
            ),
        ),
        "unspent": PageTable(
            wording.PLACES[trace.terms.at_rest],
            f"The watch list, as of {wording.moment(trace.as_of)} UTC. {bounds}",
            trace.unspent,
            (*place, _below("Note", _note()), *stolen, _HOPS, _TIME, _BLOCK),
            by,
        ),
        "abandoned": PageTable(
            "Not followed",
            "Tracing gave up here. The money may have moved on.",
            trace.ends.filter(fate="not_followed"),
            (*place, _WHY, *stolen),
            by,
        ),
        "disputed": _disputed(trace, place, by),
        "seeds": PageTable(
            "What was taken as stolen",
            "Where the stolen money enters.",
            trace.seed_outputs,
            (
                PageColumn("Address", "code", "address"),
                place[1],
                amount_column("Stolen", "stolen", unit),
                amount_column("Whole", "value", unit),
                PageColumn("Note", "text", "note"),
            ),
        ),
        "labels": _labels(trace),
    }


def _stolen_columns(whole: str, unit: Unit) -> tuple[PageColumn, ...]:
    return (
        amount_column("Stolen", "stolen", unit),
        amount_column("Whole", whole, unit, below="of"),
        amount_column("At least", "lower", Unit("", unit.decimals)),
        amount_column("At most", "upper", unit, below="to"),
    )


def _valued(
    deposits: pl.DataFrame, unit: Unit, prices: Prices | None
) -> tuple[pl.DataFrame, tuple[PageColumn, ...]]:
    if prices is None:
        return deposits, ()
    fiat = prices.values(deposits["stolen"], unit, deposits["time"])
    column = PageColumn(f"Stolen, {prices.currency} then", "number", "fiat")
    return deposits.with_columns(fiat=fiat), (column,)


def _disputed(trace: Trace, place: tuple[PageColumn, ...], by: str) -> PageTable:
    policies = [policy for policy in trace.policies if policy in wording.POLICIES] or ["haircut"]
    rows, unit = trace.possible_ends(), trace.subnetwork.unit
    spread = pl.max_horizontal(policies) - pl.min_horizontal(policies)
    titles = {"lower": "At least", **{p: wording.POLICIES[p] for p in policies}, "upper": "At most"}
    bare = Unit("", unit.decimals)
    return PageTable(
        "Where the policies disagree",
        f"The stolen part of each, widest difference first, in {unit.name or 'the ledger’s unit'}.",
        rows.filter(spread > 0).sort(spread, descending=True, maintain_order=True),
        (*place, *(amount_column(title, name, bare) for name, title in titles.items())),
        path_by=by,
    )


def _labels(trace: Trace) -> PageTable:
    claims = ["label_address", "label", "category", "label_source", "label_date"]
    return PageTable(
        "Labels that the trace met",
        "These are other people’s claims, and can be wrong.",
        trace.outputs.drop_nulls("label_source").unique(claims, maintain_order=True),
        (
            PageColumn("Labelled address", "code", "label_address"),
            _below("Source", "label_source"),
            PageColumn("Label", "text", "label"),
            _below("Category", "category"),
            PageColumn("Confidence", "text", "label_confidence"),
            _below("Dated", "label_date"),
            PageColumn("Conflicts", "text", "conflicts"),
        ),
    )


def _note() -> pl.Expr:
    note = pl.concat_str(
        "label",
        "detail",
        "remark",
        pl.format("likely change: {}", "change"),
        pl.format("peel chain {}", "peel_chain"),
        pl.when("estimated").then(pl.lit("estimated")),
        separator="; ",
        ignore_nulls=True,
    )
    return pl.when(note != "").then(note)


def _below(title: str, values: pl.Expr | str) -> PageColumn:
    return PageColumn(title, "text", values, below="")
