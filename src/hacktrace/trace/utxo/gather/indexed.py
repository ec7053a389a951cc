"""Gathering from an index: the engine walks its columns, and what it touched is copied out.

The engine cannot read labels or histories. So the wallets that it met are looked into after each
walk, and it walks again until they hold no surprise. The budget grows from walk to walk, so that
little is wasted on the far side of a service.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hacktrace.bitcoin.coinjoin import KINDS
from hacktrace.labels import Labels
from hacktrace.ledger.graph import NOBODY, of_spent
from hacktrace.ledger.index import Index
from hacktrace.money.columns import TIME
from hacktrace.runtime.progress import Progress
from hacktrace.trace.model import Origin
from hacktrace.trace.settings import Plan
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import distinct, spans, transactions_of
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.evidence import INPUTS, OUTPUTS, TRANSACTIONS, Evidence, Transactions
from hacktrace.trace.utxo.gather.history import History, as_text
from hacktrace.trace.utxo.gather.relevant import relevant
from hacktrace.trace.utxo.seeds import name_outputs
from hacktrace.trace.utxo.wallets import find_services

_MOST_AT_FIRST = 1 << 14


def gather_from_index(plan: Plan, index: Index, labels: Labels, progress: Progress) -> Evidence:
    def output_counts(txids: Sequence[str]) -> dict[str, int]:
        rows, starts = index.find_transactions(txids), index.graph.first_output
        counts = (starts[rows + 1] - starts[rows]).tolist()
        return {
            txid: count for txid, row, count in zip(txids, rows, counts, strict=True) if row >= 0
        }

    progress("Following the coins", 0, None)
    named = name_outputs(plan, index, output_counts)
    entered = distinct(index.find_transactions(named["txid"].unique().to_list()))
    course = EngineInputs(plan, named, _copy(index, entered), index)
    reached, wallets = _explore(course, entered, index, labels, progress)
    tables = _copy(index, reached)
    wallets, used = relevant(tables.outputs, wallets, labels)
    origin = Origin("index", index.describe(), index.network.name, index.tip())
    index.require_unchanged()
    return Evidence(
        **vars(tables),
        wallets=wallets,
        labels=used,
        named=named,
        origin=origin,
        labelled=bool(labels),
    )


def _explore(
    course: EngineInputs, entered: Integers, index: Index, labels: Labels, progress: Progress
) -> tuple[Integers, pl.DataFrame]:
    """The transactions that the trace rests on, and at least the wallets that bear on them."""
    graph, loot = index.graph, course.follow_loot()
    survey = _Survey(course, index, labels, History(index, loot))
    # Most services that the trace will meet are next to the loot, so look there first.
    budget = min(course.floors.transactions, len(loot.fees) * 5 // 4 + 256, _MOST_AT_FIRST)
    near = loot.transactions(graph) if len(loot.fees) <= budget else entered
    flags = survey.look_at(distinct(near, entered))
    while True:
        reach = course.follow(flags, budget)
        progress("Following the coins", len(reach.fees), None)
        reached = distinct(reach.transactions(graph), entered)
        before, flags = flags, survey.look_at(reached)
        if len(reach.fees) == budget < course.floors.transactions:
            budget *= 2
        elif flags == before:
            return reached, survey.wallets


class _Survey:
    """The wallets met so far. Each is looked into once."""

    def __init__(
        self, course: EngineInputs, index: Index, labels: Labels, history: History
    ) -> None:
        self._course, self._graph, self._labels = course, index.graph, labels
        self._history, self._definers = history, _definers(index, labels)
        self._owners = np.empty(0, np.int64)
        self._met = self.wallets = pl.DataFrame()
        self._flags: dict[int, int] = {}

    def look_at(self, transactions: Integers) -> dict[int, int]:
        """The flags of all owners met, now including those that these transactions pay."""
        owners = distinct(self._graph.owner[spans(self._graph.first_output, transactions)[0]])
        if len(new := np.setdiff1d(owners, self._owners, assume_unique=True)):
            met = pl.concat([self._met, self._history.wallets(new, transactions)], how="diagonal")
            beside = self._definers.join(met, "cluster", "semi").join(met, "owner", "anti")
            self._met, self._owners = met, met["owner"].to_numpy()
            self.wallets = pl.concat([met, beside], how="diagonal")
            findings = find_services(self.wallets, self._labels, self._course.seed_addresses)
            self._flags = self._course.number_flags(findings, met["address"], self._owners)
        return self._flags


def _definers(index: Index, labels: Labels) -> pl.DataFrame:
    """The addresses in the index whose label stands for their whole cluster."""
    defining = labels.table(defining=True).drop_nulls("script").unique("subject")
    owners = index.find_owners(defining["script"].to_list())
    found = defining.select(address="subject", owner=owners).filter(pl.col("owner") >= 0)
    return found.with_columns(cluster=index.clusters.anchors(found["owner"].to_numpy()))


def _copy(index: Index, rows: Integers) -> Transactions:
    graph = index.graph
    (inputs, taker), (outputs, maker) = (
        spans(graph.first_input, rows),
        spans(graph.first_output, rows),
    )
    spent = graph.spent_output[inputs]
    parents = np.where(spent >= 0, transactions_of(graph, spent), -1)
    spenders = graph.spender[outputs].astype(np.int64)
    spenders[spenders >= len(graph.first_output) - 1] = -1
    senders = of_spent(spent, graph.owner, graph.outside_owner).astype(np.int64)
    senders[senders == NOBODY] = -1
    receivers = graph.owner[outputs].astype(np.int64)
    txids, spent_txids, spent_by = as_text(index.txids, rows, parents, spenders)
    sender_names, receiver_names = as_text(index.owner_names, senders, receivers)
    heights = index.heights(rows)
    _, first, block = np.unique(heights, return_index=True, return_inverse=True)
    transactions = {
        "txid": txids,
        "height": heights,
        "block_hash": pl.Series([each.hash for each in index.blocks(rows[first])]).gather(block),
        "time": pl.Series(index.times(rows) * 10**6).cast(TIME),
        "coinjoin": pl.Series([k and k.value for k in KINDS], dtype=pl.String).gather(
            graph.coinjoin[rows]
        ),
    }
    taken = {
        "txid": txids.gather(taker),
        "spent_txid": spent_txids,
        "spent_vout": _known(np.where(spent >= 0, spent - graph.first_output[parents], -1)),
        "value": _known(of_spent(spent, graph.value, graph.outside_value)),
        "address": sender_names,
    }
    made = pl.DataFrame(
        {
            "txid": txids.gather(maker),
            "vout": outputs - graph.first_output[rows][maker],
            "value": graph.value[outputs],
            "address": receiver_names,
            "spent_by": spent_by,
        }
    )
    return Transactions(
        pl.DataFrame(transactions, TRANSACTIONS),
        pl.DataFrame(taken, INPUTS),
        made.with_columns(asked=True, failure=None, pending=None).cast(OUTPUTS),
    )


def _known(numbers: Integers) -> pl.Series:
    return pl.Series(numbers).replace(-1, None)
