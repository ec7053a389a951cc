"""The tables of a theft that hacktrace traced, on the chain or through accounts."""

import polars as pl

from hacktrace import wording
from hacktrace.money.prices import Prices
from hacktrace.money.unit import BITCOIN, Unit
from hacktrace.report.page.table import Column, Table, amount_column, outpoint
from hacktrace.trace.accounts.model import AccountTrace
from hacktrace.trace.model import Trace

_OUTPUT = Column("Address", "place", "address"), Column("Output", "code", outpoint(), below="")
_TIME = Column("Time, UTC", "time", "time")
_BLOCK = Column("Block", "number", "height", below="block")
_HOPS = Column("Hops", "number", "hops")
_WHY = Column("Why", "text", pl.coalesce("detail", "reason"), below="")
_KNOWN_BY = {
    "label": "by its label",
    "cluster label": "by a label in its cluster",
    "sweep": "swept to its wallet",
    "behaviour": "by behaviour alone",
    "decision": "by the analyst",
}
_BOUNDS = "“At least” and “at most” hold under every policy."


def trace_tables(trace: Trace, prices: Prices | None) -> dict[str, Table]:
    ends, fate = trace.ends, pl.col("fate")
    stolen = _stolen_columns("value", BITCOIN)
    service = (
        Column("Service", "text", pl.coalesce("label", "service")),
        _below("Known by", pl.col("reason").replace(_KNOWN_BY)),
    )
    deposits, fiat = _valued(trace.deposits, BITCOIN, prices)
    return {
        "deposits": Table(
            "Deposits to freeze",
            f"A service can match each address to a customer’s account. {_BOUNDS}",
            deposits,
            (*_OUTPUT, *service, *stolen, *fiat, _TIME, _BLOCK),
            path_by="Output",
        ),
        "unspent": Table(
            "Unspent outputs",
            f"The watch list, as of block {trace.origin.tip.height:,}. {_BOUNDS}",
            trace.unspent,
            (*_OUTPUT, _below("Note", _note()), *stolen, _HOPS, _TIME, _BLOCK),
            path_by="Output",
        ),
        "abandoned": Table(
            "Not followed",
            "Tracing gave up at these outputs. The coins may have moved on.",
            ends.filter(fate == "not_followed"),
            (*_OUTPUT, _WHY, *stolen),
            path_by="Output",
        ),
        "disputed": _disputed(
            trace.outputs.filter(fate != "moved"), _OUTPUT, list(trace.policies), BITCOIN, "Output"
        ),
        "seeds": Table(
            "What was taken as stolen",
            "Each output that the seeds name.",
            trace.seed_outputs,
            (
                Column("Address", "code", "address"),
                _OUTPUT[1],
                amount_column("Stolen", "stolen", BITCOIN),
                amount_column("Whole", "value", BITCOIN),
                Column("Note", "text", "note"),
            ),
        ),
        "labels": _labels(trace),
    }


def account_tables(accounts: AccountTrace, prices: Prices | None) -> dict[str, Table]:
    unit = accounts.subnetwork.unit
    deposits, fiat = _valued(accounts.deposits, unit, prices)
    account = (Column("Account", "place", "node"),)
    return {
        "deposits": Table(
            "Deposits to freeze",
            f"Each transfer that took stolen money to a service. {_BOUNDS}",
            deposits,
            (
                Column("To", "place", "receiver"),
                Column("From", "code", "sender", below="from"),
                Column("Transfer", "code", "txid", below="in"),
                Column("Service", "text", "label"),
                *_stolen_columns("amount", unit),
                *fiat,
                _TIME,
            ),
        ),
        "disputed": _disputed(accounts.holdings, account, list(accounts.policies), unit),
    }


def _stolen_columns(whole: str, unit: Unit) -> tuple[Column, ...]:
    return (
        amount_column("Stolen", "stolen", unit),
        amount_column("Whole", whole, unit, below="of"),
        amount_column("At least", "lower", Unit("", unit.decimals)),
        amount_column("At most", "upper", unit, below="to"),
    )


def _valued(
    deposits: pl.DataFrame, unit: Unit, prices: Prices | None
) -> tuple[pl.DataFrame, tuple[Column, ...]]:
    if prices is None:
        return deposits, ()
    fiat = prices.values(deposits["stolen"], unit, deposits["time"])
    column = Column(f"Stolen, {prices.currency} then", "number", "fiat")
    return deposits.with_columns(fiat=fiat), (column,)


def _disputed(
    rows: pl.DataFrame, place: tuple[Column, ...], policies: list[str], unit: Unit, by: str = ""
) -> Table:
    spread = pl.max_horizontal(policies) - pl.min_horizontal(policies)
    titles = {"lower": "At least", **{p: wording.POLICIES[p] for p in policies}, "upper": "At most"}
    bare = Unit("", unit.decimals)
    return Table(
        "Where the policies disagree",
        f"The stolen part of each, widest difference first, in {unit.name or 'the ledger’s unit'}.",
        rows.filter(spread > 0).sort(spread, descending=True, maintain_order=True),
        (*place, *(amount_column(title, name, bare) for name, title in titles.items())),
        path_by=by,
    )


def _labels(trace: Trace) -> Table:
    claims = ["label_address", "label", "category", "label_source", "label_date"]
    return Table(
        "Labels that the trace met",
        "These are other people’s claims, and can be wrong.",
        trace.outputs.drop_nulls("label").unique(claims, maintain_order=True),
        (
            Column("Labelled address", "code", "label_address"),
            _below("Source", "label_source"),
            Column("Label", "text", "label"),
            _below("Category", "category"),
            Column("Confidence", "text", "label_confidence"),
            _below("Dated", "label_date"),
            Column("Conflicts", "text", "conflicts"),
        ),
    )


def _note() -> pl.Expr:
    note = pl.concat_str(
        "label",
        "detail",
        pl.format("likely change: {}", "change"),
        pl.format("peel chain {}", "peel_chain"),
        pl.when("estimated").then(pl.lit("estimated")),
        separator="; ",
        ignore_nulls=True,
    )
    return pl.when(note != "").then(note)


def _below(title: str, values: pl.Expr | str) -> Column:
    return Column(title, "text", values, below="")
