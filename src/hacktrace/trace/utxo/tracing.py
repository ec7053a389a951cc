"""From seeds to a trace: gather the evidence, judge it, and build the results."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from hacktrace.errors import InputError
from hacktrace.labels import Labels
from hacktrace.ledger.index import Index
from hacktrace.ledger.protocol import Ledger, RemoteLedger
from hacktrace.notices import Notice
from hacktrace.runtime.progress import Progress
from hacktrace.subnetwork.files import to_files
from hacktrace.tables.options import Dialect, one_or_more
from hacktrace.trace.files import Content, Files, json_bytes, read_parquet, reading
from hacktrace.trace.model import Cut, LedgerFile, LedgerNeeded, Rerun
from hacktrace.trace.settings import Seeds, TracePlan
from hacktrace.trace.utxo.arithmetic import Amounts, result_file
from hacktrace.trace.utxo.cautions import notices_for
from hacktrace.trace.utxo.evidence import ROW, SCHEMAS, Evidence
from hacktrace.trace.utxo.histories.seeds import seeds_from_amounts, seeds_from_histories
from hacktrace.trace.utxo.judge import judge
from hacktrace.trace.utxo.result import DEPOSITS, PLAN, SOURCE, TOTALS, ChainTrace, Source
from hacktrace.trace.utxo.seed_files import read_seeds, read_targets
from hacktrace.trace.utxo.stops.beyond import BEYOND, ends_beyond
from hacktrace.trace.utxo.stops.classify import find_stops
from hacktrace.trace.utxo.tables import SEEDS
from hacktrace.trace.utxo.targets import transaction_in
lazy from hacktrace.ledger.midgard import Midgard
lazy from hacktrace.trace.utxo.gather.indexed import gather_from_index
lazy from hacktrace.trace.utxo.gather.remote import gather_by_asking

FRONTIER = "evidence/frontier.parquet"
"""The outputs at which the budget ended the gathering."""
NO_OUTCOMES = SCHEMAS["outcomes"].to_frame()


def normalise_seeds(
    seeds: Seeds | Sequence[str | Path], ledger: Ledger, dialect: Dialect
) -> tuple[Seeds, tuple[Notice, ...]]:
    """With files read and each seed in its one spelling, and what was made of any history."""
    if not isinstance(seeds, Seeds):
        seeds = Seeds(tuple(map(str, one_or_more(seeds))))
    if not seeds.given:
        raise InputError(
            "Name at least one seed: txid:vout, a txid, an address, or a file of them."
        )
    since = seeds.since and seeds.since.replace(tzinfo=seeds.since.tzinfo or UTC).astimezone(UTC)
    given, histories = read_seeds(seeds.given, ledger.network, dialect, timed=since is not None)
    wallets = [history for history in histories if not history.is_list]
    lists = [history for history in histories if history.is_list]
    excluded = read_targets(
        seeds.excluded, ledger.network, replace(dialect, columns={}) if wallets else dialect
    )
    theft, notices = seeds_from_amounts(lists, Seeds(given, excluded, since), ledger)
    if not wallets:
        return theft, notices
    theft, more = seeds_from_histories(
        wallets, replace(theft, all_payments=seeds.all_payments), ledger
    )
    return theft, notices + more


def trace_on_chain(
    name: str,
    plan: TracePlan,
    ledger: Ledger,
    labels: Labels,
    progress: Progress,
    *,
    simulated: bool,
    outcomes: pl.DataFrame = NO_OUTCOMES,
    midgard: Midgard | None = None,
) -> ChainTrace:
    """What Midgard says can change where the trace stops, so it is then traced again."""
    asked: set[str] = set()
    while True:
        trace = _trace(name, plan, ledger, labels, progress, simulated=simulated, outcomes=outcomes)
        if (news := _ask(midgard, trace, asked)) is None:
            return trace
        outcomes = news


def _ask(midgard: Midgard | None, trace: ChainTrace, asked: set[str]) -> pl.DataFrame | None:
    """The outcomes with the answers about its swaps, or None if those hold nothing new."""
    if midgard is None:
        return None
    known = trace.evidence.outcomes
    txids = sorted(
        {*trace.swaps["txid"]} - asked - {*known.filter(pl.col("status") != "pending")["txid"]}
    )
    asked.update(txids)
    rows = [
        (txid, found.status, found.protocol, msgspec.json.encode(found.paid_out).decode())
        for txid, found in midgard.outcomes(txids).items()
    ]
    answers = pl.concat([pl.DataFrame(rows, known.schema, orient="row"), known])
    return answers.unique("txid", keep="first").sort("txid") if rows else None


def _trace(
    name: str,
    plan: TracePlan,
    ledger: Ledger,
    labels: Labels,
    progress: Progress,
    *,
    simulated: bool,
    outcomes: pl.DataFrame,
) -> ChainTrace:
    first_height, walked = 0, None
    if isinstance(ledger, Index):
        _require_since_within(plan.seeds, ledger)
        evidence, walked = gather_from_index(plan, ledger, labels, outcomes, progress)
        first_height, tip = ledger.first_height, ledger.tip()
    else:
        evidence, tip = gather_by_asking(plan, ledger, labels, outcomes, progress)
    remote = isinstance(ledger, RemoteLedger)
    source = Source(
        "index" if isinstance(ledger, Index) else "server" if remote else "memory",
        ledger.describe(),
        network=ledger.network.name,
        tip=tip,
        first_height=first_height,
        labelled=bool(labels),
        simulated=simulated,
        lacks=tuple(each.code for each in ledger.summary.notices)
        if isinstance(ledger, Index)
        else getattr(ledger, "lacks", ()),
    )
    progress("Working out the results", 0, None)
    return build_results(name, plan, evidence, evidence_files(evidence, source), walked)


def trace_again(before: ChainTrace, rerun: Rerun) -> ChainTrace:
    plan = TracePlan(before.seeds, replace(before.settings, **rerun.settings), rerun.decisions)
    ledger, labels, evidence = rerun.ledger, rerun.labels, before.evidence
    if isinstance(ledger, LedgerFile):
        raise InputError(
            f"{before.name} was traced on a chain. Name an `index`, `esplora` or `node`."
        )
    if ledger is not None:
        labels = Labels.of(before.labels) if labels is None else labels
        simulated = before.source.simulated
        return trace_on_chain(
            before.name,
            plan,
            ledger,
            labels,
            rerun.progress,
            simulated=simulated,
            outcomes=evidence.outcomes,
            midgard=rerun.midgard,
        )
    files = {name: file for name, file in before.files.items() if name.startswith("evidence/")}
    if (outcomes := _ask(rerun.midgard, before, set())) is not None:
        evidence = replace(evidence, outcomes=outcomes)
        files |= evidence_files(evidence, before.source)
    if labels is not None:
        evidence = replace(evidence, labels=evidence.relevant_labels(labels))
        files |= evidence_files(evidence, replace(before.source, labelled=bool(labels)))
    with reading(before.name):
        frontier = read_parquet(files[FRONTIER], pl.Schema({"output": ROW}))
        trace = build_results(before.name, plan, evidence, files)
    cut = np.setdiff1d(frontier_of(trace.tables.stops), frontier)
    spenders = evidence.outputs["spender"].gather(cut)
    past = evidence.transactions["height"].gather(spenders).null_count() > 0
    if past or {*plan.claims} - {*evidence.named["given"]}:
        raise LedgerNeeded(
            "That takes the trace past the transactions in the case, so nothing was changed. "
            "Name a ledger with `index`, `esplora` or `node`."
        )
    return trace


def evidence_files(evidence: Evidence, source: Source) -> dict[str, Content]:
    tables = {f"evidence/{name}.parquet": getattr(evidence, name) for name in SCHEMAS}
    return {SOURCE: json_bytes(source), **tables}


def frontier_of(stops: pl.DataFrame) -> pl.DataFrame:
    return stops.filter(reason=Cut.BUDGET.value).select("output")


def build_results(
    name: str, plan: TracePlan, evidence: Evidence, known: Files, walked: Amounts | None = None
) -> ChainTrace:
    """`known` are the files of the evidence."""
    engine, walked, beyond = judge(plan, evidence, walked)
    stops = find_stops(evidence, engine, walked)
    # A case holds the outputs that a history named, so how they were chosen is not stored.
    seeds = {key: getattr(plan.seeds, key) for key in ("given", "excluded", "since")}
    files: dict[str, Content] = {
        FRONTIER: frontier_of(stops),
        **known,
        PLAN: json_bytes({"seeds": seeds, "settings": plan.settings}),
        result_file("seeds"): engine.chosen.select(SEEDS.names()),
        result_file("stops"): stops,
        BEYOND: ends_beyond(evidence, engine, beyond),
        **walked.files,
    }
    trace = ChainTrace(name, files, plan.decisions)
    trace.evidence = evidence
    trace.notices = notices_for(trace, engine.findings)
    trace.subnetwork = replace(trace.folded(), notices=trace.notices)
    notices = [Notice.from_stored(notice).stored() for notice in trace.notices]
    files |= to_files(trace.subnetwork)
    files |= {TOTALS: json_bytes(trace.totals() | {"notices": notices})}
    files |= {DEPOSITS: trace.deposit_list()}
    return trace


def _require_since_within(seeds: Seeds, index: Index) -> None:
    first = index.block_at(index.first_height)
    if first and first.height and seeds.since and not all(map(transaction_in, seeds.given)):
        start = datetime.fromtimestamp(first.time, UTC)
        if seeds.since < start:
            raise InputError(
                f"`since` is before {start:%Y-%m-%d %H:%M:%S} UTC, when {index.describe()} starts, "
                "so earlier payments to the seed addresses would be missed. Index earlier blocks, "
                "or give a later time."
            )
