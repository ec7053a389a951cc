"""Gathering from an index: the engine walks its columns, and what it touched is copied out.

The engine cannot read labels or histories. So the addresses that it met are looked into after each
walk, and it walks again until they hold no surprise. The budget grows from walk to walk, so that
little is wasted on the far side of a service.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.bitcoin.coinjoin import KINDS
from hacktrace.labels import Labels
from hacktrace.ledger.graph import NOBODY, UNKNOWN_VALUE, TransactionGraph, of_spent
from hacktrace.ledger.index import Index
from hacktrace.money.columns import TIME
from hacktrace.runtime.progress import Progress
from hacktrace.runtime.workers import Threads
from hacktrace.trace.settings import TracePlan
from hacktrace.trace.utxo.arithmetic import Amounts
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import distinct, spans, transactions_of
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.evidence import HISTORY, MAY_BE_MEMO, ROW, Evidence
from hacktrace.trace.utxo.gather.history import History
from hacktrace.trace.utxo.memos import refund_script
from hacktrace.trace.utxo.pools import Beyond, look_beyond, settled
from hacktrace.trace.utxo.seeds import name_outputs
from hacktrace.trace.utxo.wallets import find_services

_MOST_AT_FIRST = 1 << 14
_GROWTH = 8
_MOST_REFUNDS = 20
_NOBODY_MET = pl.Schema({"number": pl.Int64(), "address": pl.String(), **HISTORY}).to_frame()


def gather_from_index(
    plan: TracePlan, index: Index, labels: Labels, outcomes: pl.DataFrame, progress: Progress
) -> tuple[Evidence, Amounts | None]:
    """The evidence, and the last walk in its numbers unless a pool was settled on the way."""

    def output_counts(txids: Sequence[str]) -> dict[str, int]:
        rows, starts = index.find_transactions(txids), index.graph.first_output
        counts = (starts[rows + 1] - starts[rows]).tolist()
        return {
            txid: count for txid, row, count in zip(txids, rows, counts, strict=True) if row >= 0
        }

    progress("Following the coins", 0, None)
    named = name_outputs(plan, index, output_counts)
    entered = distinct(index.find_transactions(named["txid"].unique().to_list()))
    engine = EngineInputs(
        plan, replace(_copy(index, entered, _NOBODY_MET, named), outcomes=outcomes), index
    )
    reached, met, walked = _explore(engine, entered, index, labels, progress)
    walked = walked.renumbered(reached, spans(index.graph.first_output, reached)[0])
    evidence = _copy(index, reached, met, named)
    index.require_unchanged()
    index.release()
    evidence = replace(evidence, labels=evidence.relevant_labels(labels), outcomes=outcomes)
    return evidence, None if engine.settled else walked


def _explore(
    engine: EngineInputs, entered: Integers, index: Index, labels: Labels, progress: Progress
) -> tuple[Integers, pl.DataFrame, Amounts]:
    """The transactions that the trace rests on, the addresses that bear on them, and the walk."""
    graph, most, history = (
        index.graph,
        engine.limits.transactions,
        History(index, engine.follow_loot),
    )
    survey = _Survey(engine, index, labels, history)
    # Most services that the trace will meet are next to the loot, so look there first.
    loot = engine.follow_loot(budget=_MOST_AT_FIRST)
    budget = min(most, len(loot.fees) * 5 // 4 + 256, _MOST_AT_FIRST)
    near = loot.transactions(graph) if len(loot.fees) < budget else entered
    survey.look_at(distinct(near, entered))
    past_pools = entered
    while True:
        walked = engine.follow(budget)
        reached, amounts = distinct(walked.transactions(graph), past_pools), Amounts.of(walked)
        del walked
        progress("Following the coins", amounts.fees.height, None)
        is_news = survey.look_at(reached)
        if amounts.fees.height == budget < most:
            budget *= _GROWTH
        elif not is_news:
            beyond, is_news = _beyond(engine, survey, history, amounts)
            if not (is_news or settled(beyond)):
                reached = distinct(reached, *(each.transactions for each in beyond))
                reached = distinct(reached, survey.refunds_of(reached))
                return reached, survey.bearing_on(reached), amounts
            engine.settled |= settled(beyond)
            history.own = frozenset(engine.settled)
            past_pools = distinct(past_pools, *(b.transactions for b in beyond if b.settles))
        del amounts


def _beyond(
    engine: EngineInputs, survey: _Survey, history: History, walked: Amounts
) -> tuple[list[Beyond], bool]:
    """Also returns whether the addresses that lie there held a surprise."""
    is_news = False
    while beyond := look_beyond(engine, walked):
        history.own = frozenset(engine.settled | {each.pool for each in beyond})
        if not survey.look_at(distinct(*(each.transactions for each in beyond))):
            break
        is_news = True
    return beyond, is_news


class _Survey:
    """The addresses and memos met so far. Each is looked into once."""

    def __init__(
        self, engine: EngineInputs, index: Index, labels: Labels, history: History
    ) -> None:
        self._engine, self._index, self._labels = engine, index, labels
        self._history, self._definers = history, _definers(index, labels)
        self._met, self._read = _NOBODY_MET, np.empty(0, np.int64)
        self._vaults: set[int] = set()

    def look_at(self, transactions: Integers) -> bool:
        """Tell the engine of these, and of whom they pay. Returns whether it would now differ."""
        known = self._met.height, len(self._read)
        self._meet(transactions)
        self._read_memos(transactions)
        if len(refunds := self.refunds_of(transactions)):
            self._meet(refunds)
            self._read_memos(refunds)
        if vaults := sorted(self._engine.memos.vaults - self._vaults):
            self._vaults.update(vaults)
            self._met = self._met.update(self._history.memos_of(vaults), "number")
        return known != (self._met.height, len(self._read)) and self._engine.learn(
            find_services(self._with_definers(self._met), self._labels)
        )

    def refunds_of(self, transactions: Integers) -> Integers:
        """Those that claim to pay back a swap among these."""
        index, swaps = self._index, self._engine.memos.swaps
        among = np.isin(index.transaction_of(list(swaps)), transactions)
        scripts = [*map(refund_script, {each.txid for each in compress(swaps.values(), among)})]
        return distinct(
            index.transaction_of(index.outputs_of(index.find_owners(scripts), _MOST_REFUNDS))
        )

    def _meet(self, transactions: Integers) -> None:
        owners = self._paid_by(transactions)
        if len(new := np.setdiff1d(owners, self._met["number"], assume_unique=True)):
            names, anchors = self._index.address_column(new), self._index.clusters.anchors(new)
            found = pl.DataFrame({"number": new, "address": names, "cluster": anchors})
            if (worth := self._worth_a_look(found)).height:
                histories = self._history.look_into(worth, transactions)
                found = found.join(histories, "number", "left", maintain_order="left")
            self._met = pl.concat([self._met, found], how="diagonal")

    def _read_memos(self, transactions: Integers) -> None:
        data = self._met.filter(pl.col("address").str.contains(MAY_BE_MEMO))["number"]
        if len(data):
            made, position = spans(self._index.graph.first_output, transactions)
            rows = distinct(transactions[position[np.isin(self._index.graph.owner[made], data)]])
            rows = np.setdiff1d(rows, self._read, assume_unique=True)
            self._engine.memos.read(rows, self._index.transactions(rows))
            self._read = np.concatenate([self._read, rows])

    def bearing_on(self, transactions: Integers) -> pl.DataFrame:
        paid = np.isin(self._met["number"], self._paid_by(transactions))
        return self._with_definers(self._met.filter(paid))

    def _worth_a_look(self, found: pl.DataFrame) -> pl.DataFrame:
        """Without detection a history matters only where a label or a decision names a service."""
        plan = self._engine.plan
        if plan.settings.detect_services:
            return found
        named = [*plan.standing, *self._labels.rows_on(found["address"])["subject"]]
        in_cluster = np.isin(found["cluster"], self._definers["cluster"])
        return found.filter(found["address"].is_in(named) | pl.Series(in_cluster))

    def _paid_by(self, transactions: Integers) -> Integers:
        graph = self._index.graph
        return distinct(graph.owner[spans(graph.first_output, transactions)[0]])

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
    inputs, outputs = Threads().map(lambda side: side(index.graph, rows), (_inputs, _outputs))
    others = distinct(inputs["parent"].drop_nulls(), outputs["spender"].drop_nulls())
    others = np.setdiff1d(others, rows, assume_unique=True)
    owners = distinct(inputs["address"].drop_nulls(), outputs["address"], met["number"])
    owners = distinct(owners, index.clusters.anchors(owners))
    transactions = np.concatenate([rows, others])
    with ThreadPoolExecutor(1) as beside:
        addresses = beside.submit(_addresses, index, owners, met)
        unheld = index.txid_column(others).to_frame("txid")
        return Evidence.of(
            transactions=pl.concat([_transactions(index, rows), unheld], how="diagonal"),
            inputs=inputs.with_columns(
                signs_alone=index.signs_alone(spans(index.graph.first_input, rows)[0]),
                parent=_rows_in(transactions, inputs["parent"]),
                address=_rows_in(owners, inputs["address"]),
            ),
            outputs=outputs.with_columns(
                address=_rows_in(owners, outputs["address"]),
                spender=_rows_in(transactions, outputs["spender"]),
            ),
            addresses=addresses.result(),
            named=named,
        )


def _inputs(graph: TransactionGraph, rows: Integers) -> pl.DataFrame:
    """Here and in `_outputs`, other transactions and addresses still have the index's numbers."""
    inputs, taker = spans(graph.first_input, rows)
    spent = graph.spent_output[inputs]
    parents, inside = transactions_of(graph, spent), spent >= 0
    senders = of_spent(spent, graph.owner, graph.outside_owner)
    values = of_spent(spent, graph.value, graph.outside_value)
    return pl.select(
        transaction=pl.Series(taker, dtype=ROW),
        parent=_where(inside, parents).cast(ROW),
        vout=_where(inside, spent - graph.first_output[parents]).cast(ROW),
        value=_where(values != UNKNOWN_VALUE, values),
        address=_where(senders != NOBODY, senders),
    )


def _outputs(graph: TransactionGraph, rows: Integers) -> pl.DataFrame:
    outputs, maker = spans(graph.first_output, rows)
    spenders = graph.spender[outputs]
    return pl.select(
        transaction=pl.Series(maker, dtype=ROW),
        value=graph.value[outputs],
        address=graph.owner[outputs],
        spender=_where(spenders < len(graph.first_output) - 1, spenders),
    )


def _transactions(index: Index, rows: Integers) -> pl.DataFrame:
    heights = index.heights(rows)
    starts_block = np.diff(heights, prepend=-1) > 0
    hashes = pl.Series([each.hash for each in index.blocks(rows[starts_block])], dtype=pl.String)
    kinds = pl.Series([kind and kind.value for kind in KINDS], dtype=pl.String)
    return pl.DataFrame(
        {
            "txid": index.txid_column(rows),
            "height": heights,
            "block_hash": hashes.gather(starts_block.cumsum() - 1),
            "time": pl.Series(index.times(rows) * 10**6).cast(TIME),
            "coinjoin": kinds.gather(index.graph.coinjoin[rows]),
            "fingerprint": index.fingerprints(rows),
        }
    )


def _addresses(index: Index, owners: Integers, met: pl.DataFrame) -> pl.DataFrame:
    known = met.select(pl.exclude("number", "cluster").gather(_rows_in(met["number"], owners)))
    unnamed = known["address"].is_null().arg_true()
    names = index.address_column(owners[unnamed.to_numpy()])
    anchors = _rows_in(owners, index.clusters.anchors(owners))
    return known.with_columns(
        known["address"].scatter(unnamed, names), cluster=anchors, anchor=anchors
    )


def _rows_in(listed: Integers | pl.Series, numbers: Integers | pl.Series) -> pl.Series:
    """Where each number stands in a list of distinct ones, or null."""
    rows, wanted = (pl.Series("number", each).cast(ROW).to_frame() for each in (listed, numbers))
    return wanted.join(rows.with_row_index(), "number", "left", maintain_order="left")["index"]


def _where(known: NDArray[np.bool_], numbers: NDArray[Any]) -> pl.Expr:
    return pl.when(pl.lit(known)).then(pl.lit(numbers))
