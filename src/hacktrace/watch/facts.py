"""What is worth an alert, as a table. News is the difference between two such tables."""

from collections import defaultdict
from typing import Any

import polars as pl

from hacktrace.bitcoin.addresses import owner_name
from hacktrace.bitcoin.transaction import Outpoint, Transaction
from hacktrace.errors import SourceError
from hacktrace.labels import Kind, Labels
from hacktrace.ledger.protocol import RemoteLedger
from hacktrace.money.columns import TIME
from hacktrace.trace.model import Cut, Part
from hacktrace.trace.utxo.result import ChainTrace
from hacktrace.watch.pace import pace_changes
lazy from hacktrace.trace.utxo.policies import split

FACT_SCHEMA = pl.Schema(
    {
        "key": pl.String(),  # the same whenever the same fact is found
        "kind": pl.String(),
        "confirmed": pl.Boolean(),
        "txid": pl.String(),
        "vout": pl.Int64(),
        "address": pl.String(),
        "label": pl.String(),
        "reason": pl.String(),  # for a swap, its asset
        "stolen": pl.Int64(),
        "usual": pl.Int64(),  # for a pace, what reached services on an earlier day
        "height": pl.Int64(),
        "block_hash": pl.String(),
        "time": TIME,
        "spent_by": pl.String(),
        "spends": pl.String(),  # for an unconfirmed transaction, an output that a rival would take
        "to": pl.List(pl.String()),  # for an unconfirmed move, and a swap's destination
    }
)
_ENDS = {
    "services": "deposit",
    "pooled": "pooled",
    "swapped": "swapped",
    "mixed": "mixed",
    "seized": "seized",
    "not_followed": "not_followed",
}
_CRUMB = 1e-4
"""Less than this share of the theft falls below a floor without an alert."""
_WORTH_A_DOUBT = 0.01
"""The share of the theft from which coins beyond a pool get an alert."""
_PLACE = "txid", "stolen", "height", "block_hash", "time"


def confirmed_facts(trace: ChainTrace) -> pl.DataFrame:
    seeds = trace.seed_outputs.filter(pl.col("stolen") > 0).select("txid", "vout", "stolen")
    stolen = seeds.join(trace.outputs.drop("stolen"), on=["txid", "vout"], maintain_order="left")
    moves = trace.spends.filter((pl.col("stolen") > 0) | (trace.settings.policy == "poison"))
    floored = pl.col("reason").is_in([Cut.DUST.value, Cut.DILUTED.value])
    crumb = (floored & (pl.col("stolen") < trace.stolen * _CRUMB)).fill_null(False)
    ends = trace.ends.filter(
        ~crumb,
        pl.col("fate").is_in(list(_ENDS)),
        pl.col("reason").ne_missing(Cut.SOURCE_ERROR.value),
    )
    return _table(
        stolen.select(*_PLACE, "vout", "address", kind=pl.lit("stolen")),
        moves.select(*_PLACE, kind=pl.lit("moved")),
        ends.select(
            *_PLACE,
            *("vout", "address"),
            label=pl.when(fate="pooled")
            .then("protocol")
            .otherwise(pl.coalesce("protocol", "label")),
            reason=pl.coalesce("asset", "reason"),
            to=pl.when(pl.col("destination").is_not_null()).then(pl.concat_list("destination")),
            # A deposit is the same deposit before and after the service sweeps it.
            spent_by=pl.when(pl.col("fate").is_in(["mixed", "not_followed"])).then("spent_by"),
            kind=pl.col("fate").replace_strict(_ENDS, return_dtype=pl.String),
        ),
        trace.beyond.filter(pl.col("stolen") >= trace.stolen * _WORTH_A_DOUBT).select(
            *_PLACE, "vout", "address", label="service", reason="fate", kind=pl.lit("beyond")
        ),
        pace_changes(trace).with_columns(kind=pl.lit("pace")),
        confirmed=True,
    )


def facts_known_by(trace: ChainTrace, height: int) -> pl.DataFrame:
    """Those that a trace up to that block could already have shown."""
    facts, blocks = confirmed_facts(trace), trace.evidence.transactions
    if height >= trace.source.tip.height:
        return facts
    by_spend = pl.col("reason").is_in(["sweep", "behaviour"]) | (pl.col("fate") == "mixed")
    by_spend |= pl.col("reason").is_in([Cut.DILUTED.value, Cut.UNKNOWN_INPUTS.value])
    spent_at = pl.lit(blocks["height"]).gather("spender")
    later = trace.tables.stopped.filter(by_spend, spent_at > height).select("txid", "vout")
    then = blocks.filter(pl.col("height") <= height)["time"].max()
    is_old = pl.coalesce(pl.col("height") <= height, pl.col("time") <= pl.lit(then, TIME), False)
    return facts.filter(is_old).join(later, ["txid", "vout"], "anti", maintain_order="left")


def unconfirmed_facts(trace: ChainTrace, ledger: RemoteLedger, labels: Labels) -> pl.DataFrame:
    """The spends of unspent outputs that the server has seen since the trace's tip."""
    held = {Outpoint(*row[:2]): row[2] for row in trace.unspent["txid", "vout", "stolen"].rows()}
    parents = list(dict.fromkeys(outpoint.txid for outpoint in held))
    spends = dict(zip(parents, _answered(ledger.each(ledger.spends, parents)), strict=True))
    taken = defaultdict(list)
    for outpoint in held:
        if spend := spends[outpoint.txid][outpoint.vout]:
            taken[spend.txid].append(outpoint)
    rows = []
    # One that has gone since the first question is None.
    for waiting in filter(None, _answered(ledger.each(ledger.transaction, taken))):
        outpoints = taken[waiting.txid]
        shared = {"txid": waiting.txid, "spends": str(outpoints[0])}
        to = [owner_name(output.script, ledger.network) for output in waiting.outputs]
        stolen = sum(held[outpoint] for outpoint in outpoints)
        rows.append({**shared, "kind": "moved", "stolen": stolen, "to": list(dict.fromkeys(to))})
        rows += [shared | row for row in _deposits(trace, waiting, to, held, labels)]
    return _table(pl.DataFrame(rows, FACT_SCHEMA), confirmed=False)


def _deposits(
    trace: ChainTrace,
    waiting: Transaction,
    to: list[str],
    held: dict[Outpoint, int],
    labels: Labels,
) -> list[dict[str, Any]]:
    """Only a label on the address itself can show a deposit this early."""
    services = {a: v.name for a, v in labels.verdicts(to).items() if v.kind is Kind.SERVICE}
    if not services or any(spent.value is None for spent in waiting.inputs):
        return []

    inputs = [Part(i.value or 0, held.get(i.outpoint, 0)) for i in waiting.inputs if i.outpoint]
    parts, _ = split(trace.settings.accounting, inputs, [each.value for each in waiting.outputs])
    return [
        {"kind": "deposit", "vout": vout, "address": a, "label": services[a], "stolen": stolen}
        for vout, (a, stolen) in enumerate(zip(to, parts, strict=True))
        if a in services and stolen
    ]


def _answered(answers: list[Any]) -> list[Any]:
    for answer in answers:
        if isinstance(answer, SourceError):
            raise answer
    return answers


def _table(*parts: pl.DataFrame, confirmed: bool) -> pl.DataFrame:
    facts = pl.concat([pl.DataFrame(schema=FACT_SCHEMA), *parts], how="diagonal_relaxed")
    pace = pl.when(kind="pace").then(pl.concat_str("reason", pl.col("time").dt.epoch("s")))
    key = pl.concat_str(
        "kind", "txid", "vout", "block_hash", "spent_by", pace, separator=" ", ignore_nulls=True
    )
    facts = facts.with_columns(key=key, confirmed=confirmed).cast(FACT_SCHEMA)
    return facts.unique("key", keep="first", maintain_order=True)
