"""Gathering from an index: the engine walks its columns, and what it touched is copied out.

The engine cannot read labels or histories. So the addresses that it met are looked into after each
walk, and it walks again until they hold no surprise. The budget grows from walk to walk, so that
little is wasted on the far side of a service.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.bitcoin.coinjoin import KINDS
from hacktrace.labels import Labels
from hacktrace.ledger.graph import NOBODY, of_spent
from hacktrace.ledger.index import Index
from hacktrace.money.columns import TIME
from hacktrace.runtime.progress import Progress
from hacktrace.trace.settings import TracePlan
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import distinct, spans, transactions_of
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.evidence import ROW, Evidence
from hacktrace.trace.utxo.gather.history import History, text_column
from hacktrace.trace.utxo.seeds import name_outputs
from hacktrace.trace.utxo.wallets import find_services

_MOST_AT_FIRST = 1 << 14
_GROWTH = 8
_NOBODY_MET = pl.Schema({"number": pl.Int64(), "address": pl.String()}).to_frame()


def gather_from_index(
    plan: TracePlan, index: Index, labels: Labels, progress: Progress
) -> Evidence:
    def output_counts(txids: Sequence[str]) -> dict[str, int]:
        rows, starts = index.find_transactions(txids), index.graph.first_output
        counts = (starts[rows + 1] - starts[rows]).tolist()
        return {
            txid: count for txid, row, count in zip(txids, rows, counts, strict=True) if row >= 0
        }

    progress("Following the coins", 0, None)
    named = name_outputs(plan, index, output_counts)
    entered = distinct(index.find_transactions(named["txid"].unique().to_list()))
    engine = EngineInputs(plan, _copy(index, entered, _NOBODY_MET, named), index)
    evidence = _copy(index, *_explore(engine, entered, index, labels, progress), named)
    index.require_unchanged()
    return replace(evidence, labels=evidence.relevant_labels(labels))


def _explore(
    engine: EngineInputs, entered: Integers, index: Index, labels: Labels, progress: Progress
) -> tuple[Integers, pl.DataFrame]:
    """The transactions that the trace rests on, and the addresses that bear on them."""
    graph, loot, most = index.graph, engine.follow_loot(), engine.limits.transactions
    survey = _Survey(engine, index, labels, History(index, loot))
    # Most services that the trace will meet are next to the loot, so look there first.
    budget = min(most, len(loot.fees) * 5 // 4 + 256, _MOST_AT_FIRST)
    near = loot.transactions(graph) if len(loot.fees) <= budget else entered
    del loot
    flags = survey.look_at(distinct(near, entered))
    while True:
        walked = engine.follow(flags, budget)
        reached, followed = distinct(walked.transactions(graph), entered), len(walked.fees)
        del walked
        progress("Following the coins", followed, None)
        before, flags = flags, survey.look_at(reached)
        if followed == budget < most:
            budget *= _GROWTH
        elif flags == before:
            return reached, survey.bearing_on(reached)


class _Survey:
    """The addresses met so far. Each is looked into once."""

    def __init__(
        self, engine: EngineInputs, index: Index, labels: Labels, history: History
    ) -> None:
        self._engine, self._graph, self._labels = engine, index.graph, labels
        self._history, self._definers = history, _definers(index, labels)
        self._met = _NOBODY_MET
        self._flags: dict[int, int] = {}

    def look_at(self, transactions: Integers) -> dict[int, int]:
        """The flags of all owners met, now including those that these transactions pay."""
        owners = self._paid_by(transactions)
        if len(new := np.setdiff1d(owners, self._met["number"], assume_unique=True)):
            found = self._history.look_into(new, transactions)
            self._met = pl.concat([self._met, found], how="diagonal")
            seeds = self._engine.seed_addresses
            findings = find_services(self._with_definers(self._met), self._labels, seeds)
            self._flags = self._engine.number_flags(findings)
        return self._flags

    def bearing_on(self, transactions: Integers) -> pl.DataFrame:
        paid = np.isin(self._met["number"], self._paid_by(transactions))
        return self._with_definers(self._met.filter(paid))

    def _paid_by(self, transactions: Integers) -> Integers:
        return distinct(self._graph.owner[spans(self._graph.first_output, transactions)[0]])

    def _with_definers(self, met: pl.DataFrame) -> pl.DataFrame:
        definers = self._definers
        beside = np.isin(definers["cluster"], met["cluster"])
        beside &= ~np.isin(definers["number"], met["number"])
        return pl.concat([met, definers.filter(beside)], how="diagonal")


def _definers(index: Index, labels: Labels) -> pl.DataFrame:
    """The addresses in the index whose label stands for their whole cluster."""
    defining = labels.table(defining=True).drop_nulls("script").unique("subject")
    owners = index.find_owners(defining["script"].to_list())
    found = defining.select(address="subject", number=owners).filter(pl.col("number") >= 0)
    return found.with_columns(cluster=index.clusters.anchors(found["number"].to_numpy()))


def _copy(index: Index, rows: Integers, met: pl.DataFrame, named: pl.DataFrame) -> Evidence:
    graph = index.graph
    inputs, taker = spans(graph.first_input, rows)
    outputs, maker = spans(graph.first_output, rows)
    spent = graph.spent_output[inputs]
    parents = np.where(spent >= 0, transactions_of(graph, spent), -1)
    spenders = graph.spender[outputs].astype(np.int64)
    spenders[spenders >= len(graph.first_output) - 1] = -1
    senders = of_spent(spent, graph.owner, graph.outside_owner).astype(np.int64)
    senders[senders == NOBODY] = -1
    others = np.setdiff1d(distinct(parents, spenders), rows, assume_unique=True)
    transactions = np.concatenate([rows, others])
    owners = distinct(senders, graph.owner[outputs], met["number"])
    owners = distinct(owners, index.clusters.anchors(owners))
    taken = {
        "transaction": pl.Series(taker, dtype=ROW),
        "parent": _rows_in(transactions, parents),
        "vout": _known(np.where(spent >= 0, spent - graph.first_output[parents], -1)).cast(ROW),
        "value": _known(of_spent(spent, graph.value, graph.outside_value)),
        "address": _rows_in(owners, senders),
    }
    made = {
        "transaction": pl.Series(maker, dtype=ROW),
        "value": graph.value[outputs],
        "address": _rows_in(owners, graph.owner[outputs]),
        "spender": _rows_in(transactions, spenders),
    }
    unheld = text_column(index.txids, others).to_frame("txid")
    return Evidence.of(
        transactions=pl.concat([_transactions(index, rows), unheld], how="diagonal"),
        addresses=_addresses(index, owners, met),
        inputs=pl.DataFrame(taken),
        outputs=pl.DataFrame(made),
        named=named,
    )


def _transactions(index: Index, rows: Integers) -> pl.DataFrame:
    heights = index.heights(rows)
    starts_block = np.diff(heights, prepend=-1) > 0
    hashes = pl.Series([each.hash for each in index.blocks(rows[starts_block])], dtype=pl.String)
    kinds = pl.Series([kind and kind.value for kind in KINDS], dtype=pl.String)
    return pl.DataFrame(
        {
            "txid": text_column(index.txids, rows),
            "height": heights,
            "block_hash": hashes.gather(starts_block.cumsum() - 1),
            "time": pl.Series(index.times(rows) * 10**6).cast(TIME),
            "coinjoin": kinds.gather(index.graph.coinjoin[rows]),
        }
    )


def _addresses(index: Index, owners: Integers, met: pl.DataFrame) -> pl.DataFrame:
    known = met.select(pl.exclude("number", "cluster").gather(_rows_in(met["number"], owners)))
    unnamed = known["address"].is_null().arg_true()
    names = text_column(index.owner_names, owners[unnamed.to_numpy()])
    anchors = _rows_in(owners, index.clusters.anchors(owners))
    return known.with_columns(
        known["address"].scatter(unnamed, names), cluster=anchors, anchor=anchors
    )


def _rows_in(listed: Integers | pl.Series, numbers: NDArray[Any]) -> pl.Series:
    """Where each number stands in a list of distinct ones, or null."""
    rows = pl.DataFrame({"number": listed}, {"number": pl.Int64}).with_row_index()
    wanted = pl.DataFrame({"number": numbers}, {"number": pl.Int64})
    return wanted.join(rows, "number", "left", maintain_order="left")["index"]


def _known(numbers: Integers) -> pl.Series:
    return pl.Series(numbers).replace(-1, None)
