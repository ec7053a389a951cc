"""All that a trace on a chain rests on. Every ledger fills these tables, and the result is
computed from them alone. They refer to transactions and addresses by row number."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.bitcoin.addresses import NO_ADDRESS, script_of
from hacktrace.bitcoin.coinjoin import KINDS
from hacktrace.bitcoin.transaction import MAX_MONEY, Input, Output, Transaction
from hacktrace.labels import LABEL_SCHEMA, Labels, label_table
from hacktrace.ledger.graph import NOBODY, UNKNOWN_VALUE, TransactionGraph
from hacktrace.money.columns import TIME
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import distinct, spans

ROW = pl.UInt32()
MAY_BE_MEMO = f"^{NO_ADDRESS}6a[0-4]"
"""The name of an OP_RETURN output that pushes data."""
HISTORY = pl.Schema(
    {
        "cluster_size": ROW,
        "strangers": ROW,  # addresses of the cluster that got no real part of the theft
        "stolen_receipts": ROW,
        "receipts": ROW,  # from others, without dust and change; of a sample if many
        "sweeps": ROW,  # the receipts that gathered coins and left no change
        "payers": ROW,  # the addresses behind those receipts
        "payees": ROW,
        "gatherings": ROW,  # the receipts, stolen or not, that came from many coins
        "opened_by_loot": pl.Boolean(),  # its first receipt was a plain payment of stolen coins
        "memo_dealings": ROW,  # swaps that others paid to it, and its payouts with a vault's memo
        "plain_spends": ROW,  # its spends without the memo that its protocol's vaults write
        "unavailable": pl.Boolean(),  # a server was asked, and failed
    }
)
"""What the ledger knows about an address beyond the trace. Null where it was not looked into."""
TEXT, _WHOLE = pl.String(), pl.Int64()
SCHEMAS = {
    # Those that are held come first, parents before children. The others have only their txid.
    "transactions": pl.Schema(
        {"txid": TEXT, "height": pl.Int64(), "block_hash": TEXT, "time": TIME, "coinjoin": TEXT}
        | {"fingerprint": pl.UInt16()}
    ),
    # The anchor is the address that names the cluster in the index.
    "addresses": pl.Schema({"address": TEXT, "cluster": ROW, "anchor": ROW, **HISTORY}),
    # All but the first column are null where the ledger does not know.
    "inputs": pl.Schema(
        {"transaction": ROW, "parent": ROW, "vout": ROW, "value": pl.Int64(), "address": ROW}
        | {"signs_alone": pl.Boolean()}
    ),
    "outputs": pl.Schema({"transaction": ROW, "value": pl.Int64(), "address": ROW, "spender": ROW}),
    # Outputs whose spend is open: the ledger was not asked, failed, or has it in no block yet.
    "unsettled": pl.Schema(
        {"output": ROW, "asked": pl.Boolean(), "failure": TEXT, "pending": TEXT}
    ),
    # The outputs that each seed and each claim names.
    "named": pl.Schema({"given": TEXT, "txid": TEXT, "vout": pl.Int64()}),
    "labels": LABEL_SCHEMA,
    # What Midgard said of a swap's transaction. The payouts are JSON.
    "outcomes": pl.Schema(dict.fromkeys(("txid", "status", "protocol", "payouts"), TEXT)),
}
INPUTS_AS_TEXT = pl.Schema(
    {"txid": TEXT, "spent_txid": TEXT, "spent_vout": _WHOLE, "value": _WHOLE, "address": TEXT}
)
OUTPUTS_AS_TEXT = pl.Schema(
    {"txid": TEXT, "vout": _WHOLE, "value": _WHOLE, "address": TEXT, "spent_by": TEXT}
    | dict(list(SCHEMAS["unsettled"].items())[1:])
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Inputs and outputs are in the order of their transactions."""

    transactions: pl.DataFrame
    addresses: pl.DataFrame
    inputs: pl.DataFrame
    outputs: pl.DataFrame
    unsettled: pl.DataFrame
    named: pl.DataFrame
    labels: pl.DataFrame
    outcomes: pl.DataFrame

    @classmethod
    def of(cls, **tables: pl.DataFrame) -> Self:
        """A table or a column that is not given is empty."""
        filled = {
            name: pl.concat([schema.to_frame(), tables[name]], how="diagonal_relaxed")
            if name in tables
            else schema.to_frame()
            for name, schema in SCHEMAS.items()
        }
        return cls(**{n: filled[n].select(s.names()).cast(s).rechunk() for n, s in SCHEMAS.items()})

    @classmethod
    def from_text(
        cls, transactions: pl.DataFrame, inputs: pl.DataFrame, outputs: pl.DataFrame, **rest: Any
    ) -> Self:
        """From INPUTS_AS_TEXT, OUTPUTS_AS_TEXT, and `addresses` whose anchors are text."""
        known = rest.pop("addresses")
        others = _distinct(outputs["spent_by"], inputs["spent_txid"]).to_frame("txid")
        transactions = pl.concat(
            [transactions, others.join(transactions, "txid", "anti", maintain_order="left")],
            how="diagonal",
        )
        txids, names = (
            transactions["txid"],
            _distinct(known["address"], inputs["address"], known["anchor"]),
        )

        def row(column: pl.Series, among: pl.Series) -> pl.Series:
            return pl.Series(positions(column.cast(TEXT), among)).replace(-1, None)

        addresses = names.to_frame("address").join(known, "address", "left", maintain_order="left")
        is_open = ~pl.col("asked") | pl.col("pending").is_not_null()
        return cls.of(
            transactions=transactions,
            addresses=addresses.with_columns(anchor=row(addresses["anchor"], names)),
            inputs=inputs.with_columns(
                transaction=row(inputs["txid"], txids),
                parent=row(inputs["spent_txid"], txids),
                vout="spent_vout",
                address=row(inputs["address"], names),
            ),
            outputs=outputs.with_columns(
                transaction=row(outputs["txid"], txids),
                address=row(outputs["address"], names),
                spender=row(outputs["spent_by"], txids),
            ),
            unsettled=outputs.with_row_index("output").filter(is_open),
            **rest,
        )

    @property
    def txids(self) -> pl.Series:
        return self.transactions["txid"]

    @cached_property
    def clusters(self) -> NDArray[np.uint32]:
        return self.addresses["cluster"].fill_null(NOBODY).to_numpy()

    @cached_property
    def graph(self) -> TransactionGraph:
        """Raises ValueError unless the tables make a chain."""
        first_input, first_output = self._starts(self.inputs), self._starts(self.outputs)
        held, inputs = self.transactions["height"].count(), self.inputs
        inside = (inputs["parent"] < held).fill_null(False).to_numpy()
        parent, vout = (inputs[c].fill_null(NOBODY).to_numpy()[inside] for c in ("parent", "vout"))
        spent = -1 - np.arange(inputs.height)
        spent[inside] = first_output[parent] + vout
        beyond = spent[inside] >= first_output[parent + 1]
        self._refuse(inputs["transaction"].filter(inside), beyond, "spends a missing output")
        kinds = pl.Series([kind or "" for kind in KINDS], dtype=pl.String)
        graph = TransactionGraph(
            first_input,
            first_output,
            positions(self.transactions["coinjoin"], kinds).clip(0).astype(np.uint8),
            spent,
            self.outputs["value"].fill_null(-1).to_numpy(),
            self.outputs["address"].fill_null(NOBODY).to_numpy(),
            self.outputs["spender"].fill_null(NOBODY).to_numpy(),
            inputs["value"].fill_null(UNKNOWN_VALUE).to_numpy(),
            inputs["address"].fill_null(NOBODY).to_numpy(),
        )
        self._check(graph, held)
        return graph

    def find_transactions(self, txids: Sequence[str]) -> Integers:
        return positions(pl.Series(txids, dtype=pl.String), self.txids)

    def find_addresses(self, addresses: Sequence[str]) -> Integers:
        return positions(pl.Series(addresses, dtype=pl.String), self.addresses["address"])

    def clusters_of(self, owners: Integers) -> Integers:
        return self.clusters[owners].astype(np.int64)

    def signs_alone(self, inputs: Integers) -> NDArray[np.bool_]:
        return self.inputs["signs_alone"].gather(inputs).fill_null(False).to_numpy()

    def count_before(self, time: int) -> int:
        return int((self.transactions["time"].cum_max().dt.epoch("s") < time).sum())

    def with_memos(self) -> Integers:
        """The transactions that have an output of data."""
        is_memo = self.addresses["address"].str.contains(MAY_BE_MEMO).to_numpy()
        return distinct(self.outputs["transaction"].filter(is_memo[self.graph.owner]))

    def whole(self, rows: Integers) -> list[Transaction]:
        """With no more than the values and scripts of their inputs and outputs."""
        inputs, outputs = defaultdict(list), defaultdict(list)
        for row, value, address in self.input_table(rows)["transaction", "value", "address"].rows():
            inputs[row].append(Input(None, value, address and script_of(address)))
        made = self.output_table(spans(self.graph.first_output, rows)[0])
        for row, value, address in made["transaction", "value", "address"].rows():
            outputs[row].append(Output(value, script_of(address)))
        return [
            Transaction(txid, tuple(inputs[row]), tuple(outputs[row]), None)
            for row, txid in zip(rows.tolist(), self.txids.gather(rows), strict=True)
        ]

    def output_table(self, numbers: Integers | None = None) -> pl.DataFrame:
        """These outputs, or all, with their `txid`, `vout`, `address` and `spent_by` as text."""
        numbers = np.arange(self.outputs.height) if numbers is None else numbers
        outputs = self.outputs[numbers]
        return outputs.with_columns(
            output=pl.Series(numbers, dtype=ROW),
            owner="address",
            txid=self.txids.gather(outputs["transaction"]),
            vout=numbers - self.graph.first_output[outputs["transaction"].to_numpy()],
            address=self.addresses["address"].gather(outputs["address"]),
            spent_by=self.txids.gather(outputs["spender"]),
        )

    def input_table(self, transactions: Integers) -> pl.DataFrame:
        """The inputs of these transactions, with `txid` and `address` as text."""
        numbers, _ = spans(self.graph.first_input, transactions)
        inputs = self.inputs[numbers]
        return inputs.with_columns(
            output=self.graph.spent_output[numbers],
            owner="address",
            txid=self.txids.gather(inputs["transaction"]),
            address=self.addresses["address"].gather(inputs["address"]),
        )

    def relevant_labels(self, labels: Labels) -> pl.DataFrame:
        """Those on what the outputs pay, and those that stand for one of their clusters."""
        if not labels:
            return label_table([])
        paid = np.zeros(self.addresses.height, np.bool_)
        paid[self.outputs["address"].to_numpy()] = True
        names = self.addresses["address"]
        beside = names.filter(~paid & np.isin(self.clusters, self.clusters[paid], kind="sort"))
        found = [
            labels.rows_on(names.filter(paid)),
            labels.rows_on(beside).filter("defines_cluster"),
        ]
        on_transactions = labels.on_transactions()
        held = self.txids.head(self.transactions["height"].count())
        is_held = positions(on_transactions["subject"].str.head(64), held) >= 0
        return pl.concat([*found, on_transactions.filter(is_held)]).sort(
            "subject", maintain_order=True
        )

    def _starts(self, side: pl.DataFrame) -> Integers:
        numbers = side["transaction"]
        held = self.transactions["height"].count()
        if numbers.has_nulls() or not numbers.is_sorted() or (numbers >= held).any():
            raise ValueError("an input or output is out of order, or its transaction is missing")
        counts = np.bincount(numbers.to_numpy(), minlength=self.transactions.height)
        return np.concatenate([[0], counts.cumsum()])

    def _check(self, graph: TransactionGraph, held: int) -> None:
        """The kernels check no bounds, and a case or a server may be anybody's."""
        maker, taker = (side["transaction"].to_numpy() for side in (self.outputs, self.inputs))
        inside, refuse = graph.spent_output >= 0, self._refuse
        spent, spending = graph.spent_output[inside], taker[inside]
        unlisted = (self.outputs["spender"] >= len(self.txids)).fill_null(False).to_numpy()
        refuse(maker, unlisted | (graph.owner >= len(self.clusters)), "names what is not listed")
        refuse(
            maker,
            self.clusters[graph.owner] >= len(self.clusters),
            "pays an address without a cluster",
        )
        refuse(maker, graph.spender <= maker, "is spent before it is made")
        refuse(spending, graph.spender[spent] != spending, "spends what names another spender")
        differs = graph.value[spent] != graph.outside_value[inside]
        differs |= graph.owner[spent] != graph.outside_owner[inside]
        refuse(spending, differs, "spends another amount or address than its parent paid")
        times_spent = np.bincount(spent, minlength=len(maker))
        refuse(maker, times_spent != (graph.spender < held), "names a wrong spender")
        refuse(maker, graph.value < 0, "pays a negative amount")
        sums = np.bincount(maker, graph.value, held), np.bincount(taker, graph.outside_value, held)
        refuse(range(held), np.maximum(*sums) > MAX_MONEY, "moves over 21 million BTC")
        heights = self.transactions["height"].head(held).fill_null(-1).to_numpy()
        refuse(range(held), np.diff(heights, prepend=0) < 0, "is in a block out of order")

    def _refuse(self, transactions: Any, wrong: NDArray[np.bool_], fault: str) -> None:
        if wrong.any():
            txid = self.txids[int(transactions[int(wrong.argmax())])]
            raise ValueError(f"transaction {txid} {fault}")


def positions(names: pl.Series, among: pl.Series) -> Integers:
    """Where each name stands among distinct others, or -1."""
    if names.is_empty():
        return np.empty(0, np.int64)
    numbered = among.to_frame("name").with_row_index()
    if len(names) < len(among):
        numbered = numbered.filter(among.is_in(names.implode()))
    found = names.to_frame("name").join(numbered, on="name", how="left", maintain_order="left")
    if found.height != len(names):
        raise ValueError(f"{among.filter(among.is_duplicated())[0]} is listed twice")
    return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()


def _distinct(*names: pl.Series) -> pl.Series:
    return pl.concat([each.cast(TEXT) for each in names]).drop_nulls().unique(maintain_order=True)
