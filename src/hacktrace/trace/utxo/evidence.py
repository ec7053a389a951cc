"""All that a trace rests on, as plain tables. Every ledger fills them, and the result is
computed from them alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.bitcoin.coinjoin import KINDS
from hacktrace.bitcoin.transaction import MAX_MONEY
from hacktrace.ledger.graph import NOBODY, UNKNOWN_VALUE, TransactionGraph
from hacktrace.money.columns import TIME
from hacktrace.trace.model import Origin

TRANSACTIONS = pl.Schema(
    {
        "txid": pl.String(),  # parents come before their children
        "height": pl.Int64(),
        "block_hash": pl.String(),
        "time": TIME,
        "coinjoin": pl.String(),
    }
)
INPUTS = pl.Schema(
    {
        "txid": pl.String(),
        "spent_txid": pl.String(),  # these four are null where the ledger does not know
        "spent_vout": pl.Int64(),
        "value": pl.Int64(),
        "address": pl.String(),
    }
)
OUTPUTS = pl.Schema(
    {
        "txid": pl.String(),
        "vout": pl.Int64(),
        "value": pl.Int64(),
        "address": pl.String(),
        "spent_by": pl.String(),
        "asked": pl.Boolean(),  # the ledger said whether it is spent
        "failure": pl.String(),  # why the ledger gave no answer about the spend
        "pending": pl.String(),  # a spender that is not in a block up to the tip
    }
)
HISTORY = pl.Schema(
    {
        "anchor": pl.String(),  # the address that names the cluster in the index
        "cluster_size": pl.Int64(),
        "strangers": pl.Int64(),  # addresses of the cluster that got no real part of the theft
        "stolen_receipts": pl.Int64(),
        "receipts": pl.Int64(),  # from others, without dust and change; of a sample if many
        "sweeps": pl.Int64(),  # the receipts that gathered coins and left no change
        "payers": pl.Int64(),  # the addresses behind those receipts
        "payees": pl.Int64(),
        "gatherings": pl.Int64(),  # the receipts, stolen or not, that came from many coins
        "opened_by_loot": pl.Boolean(),  # its first receipt was a plain payment of stolen coins
        "unavailable": pl.Boolean(),  # a server was asked, and failed
    }
)
"""What the ledger knows about a wallet beyond the trace. Null where it was not looked into."""
WALLETS = pl.Schema({"address": pl.String(), "cluster": pl.Int64(), **HISTORY})
NAMED = pl.Schema({"given": pl.String(), "txid": pl.String(), "vout": pl.Int64()})


@dataclass(frozen=True, eq=False)
class Transactions:
    """Inputs and outputs are in the order of their transactions."""

    transactions: pl.DataFrame
    inputs: pl.DataFrame
    outputs: pl.DataFrame


@dataclass(frozen=True, eq=False)
class Evidence(Transactions):
    wallets: pl.DataFrame
    """Each address that an output pays, and each whose label stands for one of their clusters."""
    labels: pl.DataFrame
    named: pl.DataFrame
    """The outputs that each seed and each claim names."""
    origin: Origin
    labelled: bool

    @cached_property
    def txids(self) -> pl.Series:
        """By their number in `graph`. Spenders that are not held come last, with no outputs."""
        return (
            pl.concat([self.transactions["txid"], self.outputs["spent_by"]])
            .drop_nulls()
            .unique(maintain_order=True)
        )

    @cached_property
    def graph(self) -> TransactionGraph:
        """Owners are rows of `wallets`. Raises ValueError unless the tables make a chain."""
        first_input = self._starts(self.inputs)
        first_output = self._starts(self.outputs)
        addresses = pl.concat([self.wallets["address"], self.inputs["address"]])
        owners = addresses.drop_nulls().unique(maintain_order=True)
        parent = positions(self.inputs["spent_txid"], self.transactions["txid"])
        vout = self.inputs["spent_vout"].fill_null(-1).to_numpy()
        inside = parent >= 0
        kinds = pl.Series([kind or "" for kind in KINDS], dtype=pl.String)
        coinjoin = np.zeros(len(self.txids), np.uint8)
        coinjoin[: self.transactions.height] = positions(self.transactions["coinjoin"], kinds, 0)
        graph = TransactionGraph(
            first_input,
            first_output,
            coinjoin,
            np.where(inside, first_output[parent] + vout, -1 - np.arange(len(parent))),
            self.outputs["value"].fill_null(-1).to_numpy(),
            positions(self.outputs["address"], owners, NOBODY).astype(np.uint32),
            positions(self.outputs["spent_by"], self.txids, NOBODY).astype(np.uint32),
            self.inputs["value"].fill_null(UNKNOWN_VALUE).to_numpy(),
            positions(self.inputs["address"], owners, NOBODY).astype(np.uint32),
        )
        beyond = inside & ((vout < 0) | (vout >= np.diff(first_output, append=0)[parent]))
        _refuse(self.inputs, beyond, "spends an output that does not exist")
        self._check(graph)
        return graph

    def find_transactions(self, txids: Sequence[str]) -> NDArray[np.int64]:
        return positions(pl.Series(txids, dtype=pl.String), self.txids)

    def _starts(self, side: pl.DataFrame) -> NDArray[np.int64]:
        number = positions(side["txid"], self.transactions["txid"])
        _refuse(side, np.diff(number, prepend=0) < 0, "is missing or out of order")
        return np.searchsorted(number, np.arange(len(self.txids) + 1))

    def _check(self, graph: TransactionGraph) -> None:
        """The kernels check no bounds, and a case or a server may be anybody's."""
        numbers, held = np.arange(len(self.txids)), self.transactions.height
        maker = np.repeat(numbers, np.diff(graph.first_output))
        taker = np.repeat(numbers, np.diff(graph.first_input))
        inside = graph.spent_output >= 0
        spent = graph.spent_output[inside]
        times_spent = np.bincount(spent, minlength=len(maker))
        wrong = np.zeros((2, len(taker)), np.bool_)
        wrong[0, inside] = graph.spender[spent] != taker[inside]
        wrong[1, inside] = graph.value[spent] != graph.outside_value[inside]
        sums = np.bincount(maker, graph.value, held), np.bincount(taker, graph.outside_value, held)
        vout = np.arange(len(maker)) - graph.first_output[maker]
        _refuse(self.outputs, self.outputs["vout"].to_numpy() != vout, "lacks an output")
        _refuse(self.outputs, graph.owner >= self.wallets.height, "pays an unlisted address")
        _refuse(self.outputs, graph.spender <= maker, "is spent before it is made")
        _refuse(self.inputs, wrong[0], "spends an output that names another spender")
        _refuse(self.inputs, wrong[1], "spends another amount than its parent paid")
        _refuse(self.outputs, times_spent != (graph.spender < held), "names a wrong spender")
        _refuse(self.outputs, graph.value < 0, "pays a negative amount")
        _refuse(self.transactions, np.maximum(*sums) > MAX_MONEY, "moves over 21 million BTC")


def positions(names: pl.Series, among: pl.Series, absent: int = -1) -> NDArray[np.int64]:
    """Where each name stands among distinct others."""
    numbered = among.to_frame("name").with_row_index()
    found = names.to_frame("name").join(numbered, on="name", how="left", maintain_order="left")
    if found.height != len(names):
        raise ValueError(f"{among.filter(among.is_duplicated())[0]} is listed twice")
    return found["index"].cast(pl.Int64).fill_null(absent).to_numpy()


def _refuse(table: pl.DataFrame, wrong: NDArray[np.bool_], fault: str) -> None:
    if wrong.any():
        raise ValueError(f"transaction {table['txid'][int(wrong.argmax())]} {fault}")
