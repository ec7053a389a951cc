"""Gathering from a ledger that answers one question at a time, largest value first.

The engine runs on what is held and shows the loose ends. Between its runs, spends that no rule
could stop are fetched ahead. A transaction costs one request, and its outputs' spends another,
which some servers share among 50 transactions.
An address that may be a hot wallet costs one or two more.
"""

import heapq
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import polars as pl

from hacktrace.bitcoin.addresses import is_address, owner_name, script_of
from hacktrace.bitcoin.swaps import VaultMemo, vault_memo_in
from hacktrace.bitcoin.transaction import BlockRef, Outpoint, Transaction
from hacktrace.errors import SourceError
from hacktrace.labels import Labels
from hacktrace.ledger.protocol import LATEST, Ledger, RemoteLedger, Spend, Spends
from hacktrace.runtime.progress import Progress
from hacktrace.trace.columns import POSSIBLE
from hacktrace.trace.settings import CONSERVING, TracePlan
from hacktrace.trace.utxo.arithmetic import Amounts
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.layout import Limits
from hacktrace.trace.utxo.engine.run import distinct
from hacktrace.trace.utxo.engine_inputs import (
    MAX_REMOTE_TRANSACTIONS,
    MAX_TRANSACTIONS,
    EngineInputs,
)
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.gather.fetched import FetchedTransactions
from hacktrace.trace.utxo.gather.samples import Samples
from hacktrace.trace.utxo.judge import walk_by_rules
from hacktrace.trace.utxo.memos import WRITE_MEMOS, swap_of
from hacktrace.trace.utxo.pools import Beyond
from hacktrace.trace.utxo.seeds import name_outputs

_POOLS_ON_A_SERVER, _BEYOND_ON_A_SERVER = 20, 30
"""So many pools are looked beyond, each for so many transactions."""
_TO_SETTLE = 270
"""Further transactions, which the pools that could be settled share by their part of the theft."""
_WIDTH = 50
"""Outputs followed in one step. It is the same on every server, so a budget cuts all alike."""


def gather_by_asking(
    plan: TracePlan, ledger: Ledger, labels: Labels, outcomes: pl.DataFrame, progress: Progress
) -> tuple[Evidence, BlockRef]:
    """The evidence, and the tip that it reaches."""
    try:
        return _Gathering(plan, ledger, labels, progress).run(outcomes)
    except ValueError as error:
        raise SourceError(f"The answers of {ledger.describe()} do not agree: {error}.") from error


class _Gathering:
    def __init__(self, plan: TracePlan, ledger: Ledger, labels: Labels, progress: Progress) -> None:
        self._plan, self._ledger, self._labels, self._progress = plan, ledger, labels, progress
        self._remote = ledger if isinstance(ledger, RemoteLedger) else None
        self._tip = ledger.tip()
        self._held = FetchedTransactions(ledger.network, self._tip)
        self._named = name_outputs(plan, ledger, self._output_counts)
        self._output_counts(self._named["txid"].unique(maintain_order=True).to_list())
        self._samples = Samples()
        self._stolen: dict[Outpoint | None, int] = {}
        self._loot: dict[Outpoint | None, int] = {}
        self._refunds: set[str] = set()
        self._asked_refund: set[str] = set()
        self._depth: dict[Outpoint | None, int] = {}
        budget = plan.settings.max_transactions
        if budget is None:
            budget = MAX_REMOTE_TRANSACTIONS if self._remote else MAX_TRANSACTIONS
        self._most_held = len(self._held.transactions) + budget

    def run(self, outcomes: pl.DataFrame) -> tuple[Evidence, BlockRef]:
        while True:
            evidence = replace(self._evidence(self._held.transactions), outcomes=outcomes)
            engine, walked, beyond = walk_by_rules(self._plan, evidence)
            traced = self._traced(evidence, walked, beyond)
            vaults = evidence.addresses["address"].gather(sorted(engine.memos.vaults))
            self._ask_histories(self._samples.wanted(evidence, traced, vaults.to_list()))
            if self._samples.update(self._loot) or self._ask_refunds(engine, traced):
                continue
            if not (loose := self._loose_ends(evidence, traced)):
                break
            self._extend(loose, engine.limits)
        if self._remote:
            self._check_chain()
        examined = traced.filter(pl.col("state") >= col.MOVED)["spent_by"]
        rows = distinct([], *(each.transactions for each in beyond))
        txids = {*traced["txid"], *examined, *evidence.txids.gather(rows), *self._refunds}
        return replace(self._evidence(txids), outcomes=outcomes), self._tip

    def _ask_refunds(self, engine: EngineInputs, traced: pl.DataFrame) -> bool:
        """A refund goes to the swap's first input. Returns whether any was found."""
        known, reached = len(self._refunds), {*traced["output"]}
        for output, graded in engine.swaps.items():
            txid, swap, _, sender, _ = engine.memos.swaps[output]
            is_open = graded.grade != POSSIBLE and swap.protocol in WRITE_MEMOS
            if not (is_open and output in reached and sender) or txid in self._asked_refund:
                continue
            self._asked_refund.add(txid)
            network = self._ledger.network
            address = (
                swap.refund_address if is_address(swap.refund_address or "", network) else None
            )
            [(_, latest)] = self._each(self._latest, [address or owner_name(sender, network)])
            for each in () if isinstance(latest, SourceError) else latest:
                if vault_memo_in(each.outputs) == VaultMemo("refund", txid):
                    self._held.add(each)
                    self._refunds.add(each.txid)
        return len(self._refunds) > known

    def _check_chain(self) -> None:
        try:
            now = self._ledger.block_at(self._tip.height)
        except SourceError:
            return  # what a failing server left open is counted as not followed
        if now is not None and now.hash != self._tip.hash:
            raise SourceError("The newest block was replaced during the trace. Run it again.")

    def _evidence(self, txids: Collection[str]) -> Evidence:
        wanted = {*txids, *self._named["txid"]} & self._held.transactions.keys()
        evidence = self._held.evidence(wanted, self._samples.table, self._named)
        return replace(evidence, labels=evidence.relevant_labels(self._labels))

    def _traced(self, evidence: Evidence, walked: Amounts, beyond: list[Beyond]) -> pl.DataFrame:
        """The outputs that the engine reached, also a short way beyond the pools. Its amounts take
        the place of the estimates."""

        def reached(walk: Amounts, share: float = 1) -> pl.DataFrame:
            stolen = (walk.amounts[CONSERVING].max_horizontal() * share).cast(pl.Int64)
            outputs = evidence.output_table(walk.amounts["output"].to_numpy())
            return outputs.with_columns(walk.amounts["hops"], walk.fates["state"], stolen=stolen)

        def by_outpoint(outputs: pl.DataFrame, column: str) -> dict[Outpoint | None, int]:
            return {Outpoint(*row[:2]): row[2] for row in outputs["txid", "vout", column].rows()}

        def budget(pool: Beyond) -> int:
            theft = int(walked.entries["haircut"].sum())
            return _BEYOND_ON_A_SERVER + _TO_SETTLE * pool.can_settle * pool.stolen // theft

        own = reached(walked)
        near = [
            reached(each.walked, each.stolen / int(each.walked.entries["haircut"].sum()))
            for each in beyond[:_POOLS_ON_A_SERVER]
            if not each.settles and each.walked.fees.height < budget(each)
        ]
        outputs = pl.concat([own, *near]).unique("output", keep="first", maintain_order=True)
        self._loot, self._stolen = by_outpoint(own, "stolen"), by_outpoint(outputs, "stolen")
        # What has no depth is never fetched ahead.
        self._depth = by_outpoint(own, "hops")
        return outputs

    def _loose_ends(self, evidence: Evidence, outputs: pl.DataFrame) -> list[Outpoint]:
        """Those whose spend the engine wants to see."""
        unasked = evidence.unsettled.filter(~pl.col("asked"), pl.col("failure").is_null())
        state, held = pl.col("state"), evidence.transactions["height"].count()
        loose = outputs.filter(
            ((state == col.UNSPENT) & pl.col("output").is_in(unasked["output"].implode()))
            | ((state == col.UNSEEN) & (pl.col("spender") >= held) & self._has_room())
        )
        return [Outpoint(*row) for row in loose.select("txid", "vout").iter_rows()]

    def _extend(self, loose: list[Outpoint], limits: Limits) -> None:
        """Fetch until the engine is needed for something larger than all that is waiting."""
        held = self._held
        wanted = {outpoint for outpoint in loose if held.spender(outpoint)}
        waiting = [(-self._stolen[outpoint], outpoint) for outpoint in loose]
        heapq.heapify(waiting)
        # The engine runs ever more rarely, but often enough to end a wrong guess soon.
        least, most = len(held.transactions) * 17 // 16, len(held.transactions) * 3 // 2 + 8
        undecided = 0
        while waiting and len(held.transactions) < (least if -waiting[0][0] < undecided else most):
            batch = [heapq.heappop(waiting)]
            width = _WIDTH if self._remote else 1
            while waiting and len(batch) < width and 4 * waiting[0][0] <= batch[0][0]:
                batch.append(heapq.heappop(waiting))
            soon = (outpoint.txid for _, outpoint in waiting)  # a heap starts with its largest
            self._ask_spends([outpoint.txid for _, outpoint in batch], soon)
            worth = [o for _, o in batch if o in wanted or self._stolen[o] >= limits.dust]
            for transaction in self._ask_spenders(worth):
                stolen = sum(self._stolen.get(spent.outpoint, 0) for spent in transaction.inputs)
                if onward := self._onward(transaction, stolen, limits):
                    for outpoint in onward:
                        heapq.heappush(waiting, (-self._stolen[outpoint], outpoint))
                else:
                    undecided = max(undecided, stolen)
            self._progress("Fetching transactions", len(held.transactions), None)

    def _onward(self, transaction: Transaction, stolen: int, limits: Limits) -> list[Outpoint]:
        """The outputs to go on with, or none if only the engine can tell."""
        txid, inputs, outputs = transaction.txid, transaction.inputs, transaction.outputs
        depths = [self._depth[each.outpoint] for each in inputs if each.outpoint in self._depth]
        total = sum(output.value for output in outputs)
        if (
            self._held.coinjoins[txid]
            or len(inputs) - len(depths) >= col.STRANGERS_INTO_A_SERVICE
            or stolen <= limits.dilution * total
            or min(depths, default=limits.hops) >= limits.hops
            or txid in self._plan.standing
            or swap_of(transaction)
        ):
            return []
        network = self._ledger.network
        names = [owner_name(output.script, network) for output in outputs]
        senders = [owner_name(each.script, network) for each in inputs if each.script]
        marked = self._labels.on([*names, *senders]).keys() | self._plan.standing.keys()
        if len(depths) < len(inputs) and not marked.isdisjoint(senders):
            return []
        onward = []
        for vout, output in enumerate(outputs):
            outpoint = Outpoint(txid, vout)
            if output.value and marked.isdisjoint((names[vout], str(outpoint))):
                self._stolen[outpoint] = output.value * min(stolen, total) // total
                self._depth[outpoint] = min(depths) + 1
                onward.append(outpoint)
        return onward

    def _ask_spends(self, txids: Iterable[str], soon: Iterable[str] = ()) -> None:
        held = self._held
        new = [t for t in txids if t not in held.spends and Outpoint(t, 0) not in held.failures]
        for txid, answer in zip(new, self._spends(new, soon), strict=True):
            if isinstance(answer, SourceError):
                outputs = range(len(held.transactions[txid].outputs))
                held.failures.update((Outpoint(txid, vout), str(answer)) for vout in outputs)
            else:
                held.spends[txid] = answer

    def _ask_spenders(self, outpoints: Sequence[Outpoint]) -> list[Transaction]:
        held = self._held
        spenders = {o: txid for o in outpoints if (txid := held.spender(o))}
        new = [txid for txid in dict.fromkeys(spenders.values()) if txid not in held.transactions]
        room = max(0, self._most_held - len(held.transactions))
        answers = self._transactions(new[:room])
        for answer in answers.values():
            if isinstance(answer, Transaction):
                held.add(answer)
        for outpoint, txid in spenders.items():
            if txid in answers and txid not in held.transactions:
                lacking = f"The ledger names {txid} as the spender, but has it in no block."
                failed = isinstance(answers[txid], SourceError)
                held.failures[outpoint] = str(answers[txid]) if failed else lacking
        return [held.transactions[txid] for txid in answers if txid in held.transactions]

    def _ask_histories(self, addresses: Sequence[str]) -> None:
        for address, answer in self._each(self._latest, addresses):
            self._samples.add(address, None if isinstance(answer, SourceError) else answer)

    def _latest(self, address: str) -> list[Transaction]:
        ledger, script = self._ledger, script_of(address)
        if self._remote:
            return [t for t in self._remote.latest(script) if self._held.is_settled(t.block)]
        paid = ledger.outputs_to(script)[-LATEST:]
        txids = [
            txid for point in paid for txid in (point.txid, ledger.spenders(point.txid)[point.vout])
        ]
        found = [
            each for txid in dict.fromkeys(txids) if txid and (each := ledger.transaction(txid))
        ]
        return sorted(found, key=lambda each: each.block.height if each.block else 0)[-LATEST:]

    def _output_counts(self, txids: Sequence[str]) -> dict[str, int]:
        held = self._held.transactions
        for answer in self._transactions([t for t in txids if t not in held]).values():
            if isinstance(answer, SourceError):
                raise answer
            if answer is not None:
                self._held.add(answer)
        return {txid: len(held[txid].outputs) for txid in txids if txid in held}

    def _has_room(self) -> bool:
        return len(self._held.transactions) < self._most_held

    def _transactions(self, txids: Sequence[str]) -> dict[str, Transaction | SourceError | None]:
        if self._remote:
            return dict(zip(txids, self._remote.fetch_transactions(txids), strict=True))
        return {txid: self._ledger.transaction(txid) for txid in txids}

    def _spends(self, txids: Sequence[str], soon: Iterable[str]) -> Sequence[Spends | SourceError]:
        if self._remote:
            return self._remote.fetch_spends(txids, soon)
        spenders = map(self._ledger.spenders, txids)
        return [tuple(Spend(s, self._tip) if s else None for s in each) for each in spenders]

    def _each[T](
        self, question: Callable[[str], T], txids: Sequence[str]
    ) -> Iterable[tuple[str, T | SourceError]]:
        txids = list(dict.fromkeys(txids))
        answers = self._remote.each(question, txids) if self._remote else map(question, txids)
        return zip(txids, answers, strict=True)
