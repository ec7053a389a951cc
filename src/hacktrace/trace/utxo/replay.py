"""From evidence to the result. Tracing and verifying both end here."""

from collections import deque
from dataclasses import fields, replace

import numpy as np
import polars as pl

from hacktrace.subnetwork.model import Subnetwork
from hacktrace.trace.model import (
    CLAIM_SCHEMA,
    OUTPUT_SCHEMA,
    SEED_SCHEMA,
    SPEND_SCHEMA,
    Balance,
    Cut,
    Part,
    Trace,
    WorkedExample,
)
from hacktrace.trace.settings import CONSERVING, Plan
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import WalkResult
from hacktrace.trace.utxo.engine_inputs import EngineInputs, run_engine
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.fold import fold, name_nodes, terminal_by_rho
from hacktrace.trace.utxo.marks import mark
from hacktrace.trace.utxo.notices import notices_for
from hacktrace.trace.utxo.stops.classify import describe_endings

_NEED_ORDER = ("fifo", "lifo", "libr")
_LARGEST_EXAMPLE = 12


def replay(
    name: str, plan: Plan, evidence: Evidence, *, simulated: bool = False
) -> tuple[Trace, Subnetwork]:
    """Raises ValueError if the evidence is not consistent."""
    course, findings, reach = run_engine(plan, evidence)
    if plan.settings.stop_rho is not None:
        ended = terminal_by_rho(evidence, course, reach)
        course, findings, reach = run_engine(plan, evidence, ended)
    accounting, rows = CONSERVING.index(plan.settings.accounting), reach.touched
    endings = describe_endings(evidence, course, findings, rows)
    outputs, chains = _outputs(evidence, rows, endings, accounting)
    seeds = _seed_outputs(course, reach)
    claims = reach.entries[reach.entries[:, col.FATE] == col.MIXED]
    policies = {policy: _balance(outputs, reach, claims, policy) for policy in CONSERVING}
    cuts = outputs.filter(fate="not_followed").group_by("reason").agg(pl.sum("stolen"))
    trace = Trace(
        seeds=plan.seeds,
        settings=plan.settings,
        decisions=plan.decisions,
        origin=evidence.origin,
        stolen=int(seeds["stolen"].sum()),
        policies=policies,
        not_followed={Cut(cut): stolen for cut, stolen in sorted(cuts.rows()) if stolen},
        seed_outputs=seeds,
        outputs=outputs.select(OUTPUT_SCHEMA.names()).cast(OUTPUT_SCHEMA),
        spends=_spends(evidence, reach, chains, accounting),
        claims=_claims(evidence, outputs, claims, accounting),
        labels=evidence.labels,
        labelled=evidence.labelled,
        example=_example(evidence, reach, accounting),
        notices=(),
    )
    trace = replace(trace, notices=notices_for(trace, evidence, findings))
    return trace, fold(name, trace, outputs["wallet"], evidence, simulated=simulated)


def _outputs(
    evidence: Evidence, rows: Integers, endings: pl.DataFrame, accounting: int
) -> tuple[pl.DataFrame, Integers]:
    clusters = evidence.wallets["cluster"].to_numpy()[rows[:, col.OWNER]]
    marks, chains = mark(evidence.graph, rows, clusters)
    outputs = evidence.outputs[rows[:, col.OUTPUT]].with_columns(
        *evidence.transactions.select("height", "block_hash", "time")[rows[:, col.TRANSACTION]],
        *endings,
        *marks,
        **{name: rows[:, at] for at, name in enumerate((*CONSERVING, "lower", "upper"))},
        stolen=rows[:, accounting],
        estimated=rows[:, col.ESTIMATED] > 0,
        hops=rows[:, col.HOPS],
        cluster=evidence.wallets["anchor"].gather(rows[:, col.OWNER]),
    )
    return name_nodes(outputs, clusters), chains


def _seed_outputs(course: EngineInputs, reach: WalkResult) -> pl.DataFrame:
    added = np.zeros(course.chosen.height, np.int64)
    entry = np.searchsorted(reach.entries[:, col.OUTPUT], course.seeds)
    added[course.chosen["taken"].to_numpy()] = reach.entries[entry, col.HAIRCUT]
    counted = pl.when(pl.col("taken") & (pl.col("stolen") < pl.col("value"))).then(
        pl.lit("coins from an earlier seed reach it, and they count once")
    )
    seeds = course.chosen.with_columns(stolen=added).with_columns(note=pl.coalesce(counted, "note"))
    return seeds.select(SEED_SCHEMA.names()).cast(SEED_SCHEMA)


def _balance(outputs: pl.DataFrame, reach: WalkResult, claims: Integers, policy: str) -> Balance:
    column = CONSERVING.index(policy)
    held = dict.fromkeys((field.name for field in fields(Balance)), 0)
    ends = outputs.select("fate", policy).filter(pl.col("fate") != "moved")
    held |= dict(ends.group_by("fate").agg(pl.sum(policy)).iter_rows())
    held["mixed"] -= int(claims[:, column].sum())
    lost = reach.fees[:, col.ESTIMATED].astype(np.bool_) & (policy in _NEED_ORDER)
    held["fees"] = int(reach.fees[~lost, column].sum())
    held["not_followed"] += int(reach.fees[lost, column].sum())
    return Balance(**held)


def _spends(
    evidence: Evidence, reach: WalkResult, chains: Integers, accounting: int
) -> pl.DataFrame:
    fees, numbers = reach.fees, reach.fees[:, col.TRANSACTION]
    moved = reach.rows[:, col.FATE] == col.MOVED
    stolen = np.zeros(len(chains), np.int64)
    spenders = evidence.graph.spender[reach.rows[moved, col.OUTPUT]]
    np.add.at(stolen, spenders, reach.rows[moved, accounting])
    spends = evidence.transactions[numbers].with_columns(
        stolen=stolen[numbers],
        fee=fees[:, accounting],
        whole_fee=pl.when(pl.lit(fees[:, col.ESTIMATED] == 0)).then(pl.lit(fees[:, col.VALUE])),
        estimated=fees[:, col.ESTIMATED] > 0,
        peel_chain=pl.lit(chains[numbers]).replace(0, None),
    )
    return spends.select(SPEND_SCHEMA.names()).cast(SPEND_SCHEMA)


def _claims(
    evidence: Evidence, outputs: pl.DataFrame, claims: Integers, accounting: int
) -> pl.DataFrame:
    """Each claim draws on the coins that were mixed first."""
    rows = []
    if len(claims):
        mixed = outputs.filter(pl.col("stolen") > 0, fate="mixed")
        order = np.argsort(evidence.find_transactions(mixed["spent_by"].to_list()), kind="stable")
        left = deque(mixed[order].select("txid", "vout", "stolen").rows())
        for number, wanted in claims[:, [col.OUTPUT, accounting]].tolist():
            while wanted:
                *source, stolen = left.popleft()
                rows.append((*evidence.outputs.row(number)[:2], *source, min(wanted, stolen)))
                if stolen > wanted:
                    left.appendleft((*source, stolen - wanted))
                wanted -= min(wanted, stolen)
    return pl.DataFrame(rows, CLAIM_SCHEMA, orient="row")


def _example(evidence: Evidence, reach: WalkResult, accounting: int) -> WorkedExample | None:
    """Of the small transactions in which stolen and clean coins met, the one with most stolen."""
    graph, rows, fees = evidence.graph, reach.rows, reach.fees
    numbers, size = fees[:, col.TRANSACTION], len(graph.first_input)
    stolen = np.bincount(rows[:, col.TRANSACTION], rows[:, accounting], size)[numbers]
    paid = np.bincount(rows[:, col.TRANSACTION], rows[:, col.VALUE], size)[numbers]
    width = np.diff(graph.first_input)[numbers] + np.diff(graph.first_output)[numbers]
    fit = (
        (stolen > 0) & (stolen < paid) & (width <= _LARGEST_EXAMPLE) & (fees[:, col.ESTIMATED] == 0)
    )
    fit &= ~np.isin(numbers, reach.entries[:, col.TRANSACTION])
    if not fit.any():
        return None
    fee = fees[np.argmax(np.where(fit, stolen, 0))].tolist()
    number = fee[col.TRANSACTION]
    first, end = graph.first_input[number : number + 2]
    moved = rows[np.isin(rows[:, col.OUTPUT], graph.spent_output[first:end])]
    moved = moved[moved[:, col.FATE] == col.MOVED]
    parts = dict(moved[:, [col.OUTPUT, accounting]].tolist())
    spent = zip(graph.outside_value[first:end], graph.spent_output[first:end], strict=True)
    made = rows[rows[:, col.TRANSACTION] == number][:, [col.VALUE, accounting]]
    return WorkedExample(
        evidence.txids[number],
        tuple(Part(int(value), parts.get(output, 0)) for value, output in spent),
        tuple(Part(*output) for output in made.tolist()),
        Part(fee[col.VALUE], fee[accounting]),
    )
