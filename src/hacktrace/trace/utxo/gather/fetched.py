"""The answers that a ledger has given so far, one transaction at a time, as tables."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

import polars as pl
from scipy.cluster.hierarchy import DisjointSet

from hacktrace.bitcoin.address_batches import owner_names
from hacktrace.bitcoin.coinjoin import CoinJoin, coinjoin_kind
from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.scripts import P2A_SCRIPT
from hacktrace.bitcoin.transaction import BlockRef, Outpoint, Transaction
from hacktrace.ledger.order import parents_first
from hacktrace.ledger.protocol import Spend
from hacktrace.trace.utxo.evidence import INPUTS_AS_TEXT, OUTPUTS_AS_TEXT, SCHEMAS, Evidence


class FetchedTransactions:
    """Only transactions in a block up to the tip are added."""

    def __init__(self, network: Network, tip: BlockRef) -> None:
        self.transactions: dict[str, Transaction] = {}
        self.coinjoins: dict[str, CoinJoin | None] = {}
        self.spends: dict[str, tuple[Spend | None, ...]] = {}
        self.failures: dict[Outpoint, str] = {}
        self._network, self._tip = network, tip
        self._blocks: dict[str, BlockRef] = {}
        self._spenders: dict[Outpoint | None, str] = {}
        self._names: dict[bytes | None, str | None] = {None: None}

    def is_settled(self, block: BlockRef | None) -> bool:
        return block is not None and block.height <= self._tip.height

    def add(self, transaction: Transaction) -> None:
        if transaction.block is not None and self.is_settled(transaction.block):
            txid = transaction.txid
            self.transactions[txid], self._blocks[txid] = transaction, transaction.block
            self.coinjoins[txid] = coinjoin_kind(transaction)
            self._spenders.update((spent.outpoint, txid) for spent in transaction.inputs)

    def spender(self, outpoint: Outpoint) -> str | None:
        """A held transaction's own inputs count for more than a list of spends."""
        if outpoint in self._spenders:
            return self._spenders[outpoint]
        spend = self._spend(outpoint)
        if spend is None or not self.is_settled(spend.block) or outpoint in self.failures:
            return None
        if spend.txid in self.transactions:
            self.failures[outpoint] = f"The ledger names {spend.txid}, which does not spend it."
            return None
        return spend.txid

    def name_new_scripts(self) -> None:
        sides = (
            side for each in self.transactions.values() for side in (each.inputs, each.outputs)
        )
        new = {each.script for side in sides for each in side} - self._names.keys()
        scripts = [script for script in new if script is not None]
        self._names.update(zip(scripts, owner_names(scripts, self._network), strict=True))

    def evidence(
        self, txids: Collection[str], histories: pl.DataFrame, named: pl.DataFrame
    ) -> Evidence:
        """These transactions, in the clusters that all the fetched ones show."""
        self.name_new_scripts()
        ordered = self._in_chain_order(txids)
        blocks = [self._blocks[txid] for txid in ordered]
        transactions = [
            (
                txid,
                block.height,
                block.hash,
                block.time * 10**6,
                self.coinjoins[txid],
                self._code(txid),
            )
            for txid, block in zip(ordered, blocks, strict=True)
        ]
        inputs = [
            (txid, *(spent.outpoint or (None, None)), spent.value, self._names[spent.script])
            for txid in ordered
            for spent in self.transactions[txid].inputs
        ]
        alone = pl.Series([i.signs_alone for t in ordered for i in self.transactions[t].inputs])
        rows = [row for txid in ordered for row in self._outputs(txid)]
        outputs = pl.DataFrame(rows, OUTPUTS_AS_TEXT, orient="row")
        return Evidence.from_text(
            pl.DataFrame(transactions, SCHEMAS["transactions"], orient="row"),
            pl.DataFrame(inputs, INPUTS_AS_TEXT, orient="row").with_columns(signs_alone=alone),
            outputs,
            addresses=self._clustered(outputs["address"])
            .join(histories, "address", "left", maintain_order="left")
            .with_columns(anchor=None),
            named=named,
        )

    def _code(self, txid: str) -> int:
        fingerprint = self.transactions[txid].fingerprint
        return fingerprint.code if fingerprint else 0

    def _clustered(self, paid: pl.Series) -> pl.DataFrame:
        """The `address` and `cluster` of all in their clusters, always in the same order."""
        clusters: Any = DisjointSet(self._names.values())
        for txid, transaction in self.transactions.items():
            together = (spent.script for spent in transaction.inputs if not spent.signs_alone)
            scripts = set(together) - {None, P2A_SCRIPT}
            for one, other in pairwise(() if self.coinjoins[txid] else scripts):
                clusters.merge(self._names[one], self._names[other])
        leaders = dict.fromkeys(clusters[name] for name in paid)
        rows = [(a, n) for n, leader in enumerate(leaders) for a in sorted(clusters.subset(leader))]
        return pl.DataFrame(rows, {"address": pl.String, "cluster": pl.Int64}, orient="row")

    def _spend(self, outpoint: Outpoint) -> Spend | None:
        return self.spends[outpoint.txid][outpoint.vout] if outpoint.txid in self.spends else None

    def _outputs(self, txid: str) -> Iterator[tuple[object, ...]]:
        for vout, output in enumerate(self.transactions[txid].outputs):
            outpoint = Outpoint(txid, vout)
            spender, spend = self.spender(outpoint), self._spend(outpoint)
            failure = None if spender else self.failures.get(outpoint)
            asked = spender is not None or (txid in self.spends and not failure)
            pending = spend.txid if spend and asked and not spender else None
            yield (
                *outpoint,
                output.value,
                self._names[output.script],
                spender,
                asked,
                failure,
                pending,
            )

    def _in_chain_order(self, txids: Collection[str]) -> list[str]:
        """A server does not say where in its block a transaction is, so parents go first."""
        by_block = sorted(txids, key=lambda txid: (self._blocks[txid].height, txid))
        return parents_first(
            {
                txid: [
                    each.outpoint.txid for each in self.transactions[txid].inputs if each.outpoint
                ]
                for txid in by_block
            }
        )
