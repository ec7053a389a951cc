"""What a reader of a trace has to know before acting on it."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl

from hacktrace.labels import cautions
from hacktrace.ledger.protocol import NO_HISTORIES
from hacktrace.money.unit import BITCOIN
from hacktrace.notices import Notice
from hacktrace.trace.model import Cut
from hacktrace.trace.utxo.coverage import source_failure
from hacktrace.trace.utxo.result import ChainTrace
from hacktrace.trace.utxo.targets import transaction_in
from hacktrace.trace.utxo.wallets import Finding

_MOST_OF_A_KIND = 5
_GIVEN_UP = [Cut.BUDGET.value, Cut.DECISION.value, Cut.RHO.value]


def notices_for(trace: ChainTrace, findings: Mapping[str, Finding]) -> tuple[str, ...]:
    unavailable = trace.evidence.addresses.filter("unavailable")["address"]
    if NO_HISTORIES in trace.source.lacks:
        unavailable = unavailable.clear()  # one notice speaks for them all
    return (
        *_about_window(trace),
        *map(Notice, trace.source.lacks),
        *_few(_about_seeds(trace)),
        *(() if trace.labelled else [Notice("no_labels")]),
        *_few(cautions(found.verdict for found in findings.values() if found.verdict)),
        *_about_gaps(trace),
        *_about_other_owners(trace),
        *_few(Notice("no_history", address=address) for address in unavailable),
        *_few(trace.idle_decisions()),
    )


def _few(notices: Iterable[str]) -> list[str]:
    found = list(dict.fromkeys(notices))
    more = len(found) - _MOST_OF_A_KIND
    return [*found[:_MOST_OF_A_KIND], Notice("more_like_these", count=more)] if more > 1 else found


def _about_window(trace: ChainTrace) -> Iterator[Notice]:
    seeds, first = trace.seeds, trace.source.first_height
    if first and not seeds.since and not all(map(transaction_in, seeds.given)):
        yield Notice("window_may_miss", first_height=first)


def _about_seeds(trace: ChainTrace) -> Iterator[Notice]:
    evidence, seeds = trace.evidence, trace.seeds
    taken = trace.seed_outputs.filter(pl.col("stolen") > 0)
    whole = taken.filter(pl.col("seed") == pl.col("txid"), pl.col("txid").is_duplicated())
    if whole.height:
        yield Notice("whole_transaction_taken", outputs=whole.height)
    paid = set(evidence.named["given"])
    if unpaid := [given for given in seeds.given if given not in paid]:
        yield Notice("seeds_never_paid", count=len(unpaid), address=unpaid[0])
    if seeds.since and all(map(transaction_in, seeds.given)):
        yield Notice("since_unused")
    doubted = taken.filter(pl.col("stolen") == pl.col("value")).drop_nulls("note")
    for txid, vout in doubted.select("txid", "vout").iter_rows():
        yield Notice("seed_doubted", output=f"{txid}:{vout}")
    if offered := trace.suggested_seeds.height:
        yield Notice("seeds_may_be_missing", count=offered)
    txids = evidence.named["txid"].unique().sort()
    for txid in txids.filter(evidence.find_transactions(txids.to_list()) < 0):
        yield Notice("seed_unconfirmed", txid=txid)


def _about_other_owners(trace: ChainTrace) -> Iterator[Notice]:
    evidence, tables = trace.evidence, trace.tables
    alone = np.flatnonzero(evidence.signs_alone(np.arange(evidence.inputs.height)))
    sold = alone[~np.isin(evidence.graph.spent_output[alone], tables.numbers)]
    trades = np.intersect1d(evidence.inputs["transaction"].gather(sold), tables.fees["transaction"])
    if len(trades):
        yield Notice("bought_in_trades", count=len(trades), txid=evidence.txids[int(trades[0])])
    if len(refunded := tables.stopped.filter(reason="refund")["txid"]):
        yield Notice("swaps_refunded", count=len(refunded), txid=refunded[0])


def _about_gaps(trace: ChainTrace) -> Iterator[Notice]:
    tables = trace.tables
    if estimated := tables.fees["estimated"].sum():
        yield Notice("amounts_estimated", transactions=estimated)
    for cut, stolen in trace.not_followed.items():
        amount = BITCOIN.format(stolen)
        if cut is Cut.BUDGET:
            yield Notice("budget_ran_out", amount=amount)
        elif cut is Cut.SOURCE_ERROR:
            yield Notice("ledger_failed", amount=amount, failure=source_failure(trace))
        elif cut is Cut.UNKNOWN_INPUTS:
            yield Notice("policy_needs_inputs", amount=amount, policy=trace.settings.policy)
    left = tables.stopped.filter(pl.col("reason").is_in(_GIVEN_UP), fate="not_followed")
    first = left.filter(pl.col("stolen") > 0).drop_nulls("spender")["transaction"].min()
    seeds = tables.entries.filter(~pl.col("claim"))["output"]
    if first is not None and (
        later := (trace.evidence.outputs[seeds]["transaction"] > first).sum()
    ):
        yield Notice("seeds_may_overlap", count=later)
    if pooled := trace.balance.pooled:
        yield Notice("some_pooled", amount=BITCOIN.format(pooled))
    is_crowded = pl.col("detail_codes").str.contains('"spent_with_others"', literal=True)
    places = pl.format("{}:{}", "txid", "vout"), pl.col("address", "spent_by")
    is_decided = pl.any_horizontal(place.is_in(list(trace.plan.standing)) for place in places)
    crowded = tables.stopped.filter(is_crowded, fate="moved")
    crowded = crowded.filter(~is_decided) if trace.plan.standing else crowded
    if crowded.height:
        largest = crowded.sort("stolen", "txid")["spent_by"][-1]
        yield Notice("possible_sweeps", count=crowded["spender"].n_unique(), txid=largest)
    waiting = trace.evidence.unsettled.drop_nulls("pending")
    if pending := tables.stopped.filter(fate="unspent").join(waiting, "output", "semi").height:
        yield Notice("spends_pending", outputs=pending)
    if trace.settings.policy == "poison":
        yield Notice("poison_is_haircut")
