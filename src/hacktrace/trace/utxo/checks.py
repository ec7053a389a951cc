"""What `verify` checks of a trace on a chain. No rule of tracing decides whether it passes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from hacktrace.notices import Notice
from hacktrace.subnetwork.files import fixed_facts
from hacktrace.trace.files import read_parquet
from hacktrace.trace.utxo.arithmetic import replay, result_file
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.judge import judge
from hacktrace.trace.utxo.result import DEPOSITS, TOTALS, ChainTrace
from hacktrace.trace.utxo.seeds import named_outputs
from hacktrace.trace.utxo.stops.classify import find_stops
from hacktrace.trace.utxo.stops.model import GOES_ON, STOPS
from hacktrace.trace.utxo.tables import SEEDS

_SHOWN = 5


def replayed_tables(
    trace: ChainTrace, seeds: pl.DataFrame, stops: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    taken = seeds.filter("taken")["output"].to_numpy().astype(np.int64)
    if not np.isin(taken, named_outputs(trace.evidence, trace.seeds.given)[1]).all():
        raise ValueError("an output is taken as stolen although no seed names it")
    claims = named_outputs(trace.evidence, trace.plan.claims)[1]
    walked = replay(trace.evidence, taken, claims, stops)
    if len(lost := walked.amounts["output"].filter(walked.fates["state"] == col.UNSEEN)):
        subject = trace.subject({"output": lost[0]})
        raise ValueError(f"{subject} has no stop, and its spend is not in the evidence")
    return walked.files


def recompute(trace: ChainTrace) -> dict[str, pl.DataFrame | dict[str, Any]]:
    seeds = read_parquet(trace.files[result_file("seeds")], SEEDS)
    tables = replayed_tables(trace, seeds, read_parquet(trace.files[result_file("stops")], STOPS))
    redone = ChainTrace(trace.name, {**trace.files, **tables}, trace.decisions)
    redone.evidence = trace.evidence
    listed = {TOTALS: redone.totals(), DEPOSITS: redone.deposit_list()}
    return {**tables, **listed, **fixed_facts(redone.folded())}  # type: ignore[dict-item]


def unsupported(trace: ChainTrace) -> Iterator[Notice]:
    evidence, stops = trace.evidence, trace.tables.stopped
    unasked = evidence.unsettled.filter(~pl.col("asked"))["output"]
    open_ended = trace.tables.text(trace.tables.rows_of(unasked))
    open_ended = open_ended.filter(GOES_ON, pl.col("reason").ne_missing("refund"))
    label, service, reason = pl.col("label"), pl.col("service"), pl.col("reason")
    at_service = pl.col("fate") == "services"
    on_record = evidence.labels.select(
        label_address="subject",
        label_source="source",
        name="label",
        holder=pl.coalesce("actor", "label"),
    )
    borne_out = stops.join(on_record, ["label_address", "label_source"]).filter(
        (label == pl.col("name")) | label.str.starts_with(pl.col("name") + " ("),
        service.is_null() | (service == label) | (service == pl.col("holder")) | ~at_service,
    )
    cited = stops.drop_nulls("label_address")
    by_label = cited.filter(reason.is_in(["label", "cluster label"]))
    bearers = evidence.find_addresses(by_label["label_address"].to_list())
    unnamed = stops.filter(label.is_null(), service.is_not_null(), at_service)
    wallets = evidence.find_addresses([name.rpartition(" ")[2] for name in unnamed["service"]])
    mixes = stops.filter(fate="mixed")
    faults = {
        "unsupported_unspent": open_ended,
        "unsupported_label": pl.concat(
            [
                cited.join(borne_out, "output", "anti"),
                by_label.filter(evidence.clusters[bearers] != evidence.clusters[by_label["owner"]]),
                unnamed.filter(wallets < 0),
            ]
        ),
        "unsupported_swap": _without_memo(trace, stops),
        "unsupported_decision": _without_decision(trace, stops),
        "unsupported_coinjoin": mixes.filter(
            evidence.transactions["coinjoin"].gather(mixes["spender"]).ne_missing(mixes["reason"])
        ),
    }
    for code, rows in faults.items():
        for row in rows.head(_SHOWN).to_dicts():
            name = row["service"] or row["label"] or ""
            yield Notice(code, output=f"{row['txid']}:{row['vout']}", name=name)


def _without_memo(trace: ChainTrace, stops: pl.DataFrame) -> pl.DataFrame:
    """A swap has an output of data or pays a known vault, and a refund names its swap."""
    evidence = trace.evidence
    swaps = stops.filter(fate="swapped")
    is_vault = evidence.addresses["memo_dealings"].gather(swaps["owner"]).fill_null(0) > 0
    has_memo = np.isin(swaps["transaction"], evidence.with_memos())
    refunds = stops.drop_nulls("refund")
    named = [
        any(txid.encode() in output.script.lower() for output in refund.outputs)
        for txid, row in refunds["txid", "spender"].rows()
        for refund in evidence.whole(np.array([row]))
    ]
    return pl.concat(
        [
            swaps.filter(~(is_vault | pl.Series(has_memo))),
            refunds.filter(~pl.Series(named, dtype=pl.Boolean)),
        ]
    )


def _without_decision(trace: ChainTrace, stops: pl.DataFrame) -> pl.DataFrame:
    named = pl.col("label").is_not_null() & pl.col("label_address").is_null()
    seized = (pl.col("fate") == "seized") & pl.col("label_address").is_null()
    holders = pl.Series([decision.label for decision in trace.decisions], dtype=pl.String)
    targets = pl.Series(list(trace.plan.standing), dtype=pl.String).implode()
    places = pl.format("{}:{}", "txid", "vout"), pl.col("txid", "address", "spent_by")
    targeted = pl.any_horizontal(place.is_in(targets) for place in places).fill_null(False)
    return stops.filter(
        (named & ~pl.col("label").is_in(holders.implode()))
        | (((pl.col("reason") == "decision") | seized) & ~targeted)
    )


def judged_otherwise(trace: ChainTrace) -> Iterator[Notice]:
    engine, walked, _ = judge(trace.plan, trace.evidence)
    today = find_stops(trace.evidence, engine, walked)
    verdict = pl.concat_str(
        pl.col("fate").cast(pl.String), "reason", "service", separator=", ", ignore_nulls=True
    )
    then, now = (
        s.filter(~GOES_ON).select("output", stop=verdict) for s in (trace.tables.stops, today)
    )
    both = then.join(now, "output", "full", coalesce=True).fill_null("no stop").sort("output")
    differing = both.filter(pl.col("stop") != pl.col("stop_right"))
    for output, stored, judged in differing.head(_SHOWN).rows():
        subject = trace.subject({"output": output})
        yield Notice("judged_otherwise", subject=subject, stored=stored, today=judged)
    if differing.height > _SHOWN:
        yield Notice("more_like_these", count=differing.height - _SHOWN)
    if {*engine.seeds.tolist()} != {*trace.tables.seeds.filter("taken")["output"]}:
        yield Notice("seeds_judged_otherwise")
