"""Adding one batch of blocks to the index. The result does not depend on where batches end."""

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin import coinjoin
from hacktrace.bitcoin.columns import (
    Blocks,
    Numbers,
    Scripts,
    SpentOutputs,
    hashes_to_hex,
    offsets,
    ranges,
)
from hacktrace.bitcoin.scripts import OP_RETURN, P2A_SCRIPT
from hacktrace.errors import InputError
from hacktrace.ledger.graph import NOBODY, of_spent
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.cospend import join_clusters
from hacktrace.ledger.index.joins import join_txids
from hacktrace.ledger.index.owners import number_owners, set_keys_aside
from hacktrace.ledger.index.payments import later_payments
from hacktrace.ledger.index.writer import Writer
from hacktrace.runtime.compiled import kernel
from hacktrace.runtime.workers import Workers


def append_blocks(writer: Writer, blocks: Blocks, workers: Workers) -> None:
    batch = _Batch(writer, blocks, workers)
    batch.add_transactions()
    spent = batch.link_inputs()
    owners = batch.add_owners(np.flatnonzero(spent < 0))
    batch.add_payments(owners)
    store = writer.view()
    senders = of_spent(spent, store["owner"], store["outside_owner"])
    mixes = batch.add_coinjoins(spent, senders, owners)
    batch.add_joins(senders, mixes)


class _Batch:
    """Positions count from the start of the batch, rows from the start of the index."""

    def __init__(self, writer: Writer, blocks: Blocks, workers: Workers) -> None:
        self.writer, self.blocks, self.workers = writer, blocks, workers
        self.rows = dict(writer.manifest.lengths)
        self.first_input = offsets(blocks.input_counts)
        self.first_output = offsets(blocks.output_counts)
        self.block_transactions = offsets(blocks.transaction_counts)
        self.block_inputs = self.first_input[self.block_transactions]
        self.block_outputs = self.first_output[self.block_transactions]

    def add_transactions(self) -> None:
        writer, blocks = self.writer, self.blocks
        writer.append("block_hash", blocks.hashes)
        writer.append("block_time", blocks.times)
        writer.count("first_transaction", blocks.transaction_counts)
        writer.append("txid", blocks.txids)
        writer.count("first_input", blocks.input_counts)
        writer.count("first_output", blocks.output_counts)
        writer.append("value", blocks.values)
        writer.append("spender", np.full(len(blocks.values), NOBODY, np.uint32))
        entries = tables.sorted_entries(tables.txid_keys(blocks.txids))
        writer.add_run("txids", self.rows["txid"], writer.length("txid"), entries)

    def link_inputs(self) -> Numbers:
        """Find and mark the output that each input spends."""
        blocks, store = self.blocks, self.writer.view()
        spenders = np.repeat(np.arange(self.rows["txid"], len(store["txid"])), blocks.input_counts)
        parents = join_txids(store, blocks.spent_txids, self.workers)
        if len(later := np.flatnonzero(parents >= spenders)):
            parents[later] = tables.find_txids(store, blocks.spent_txids[later], spenders[later])
            if (parents[later] < 0).any():
                raise self._invalid(later[parents[later] < 0][0], "which comes after it")

        store = self.writer.view()
        spent: Numbers = store["first_output"][parents] + blocks.spent_vouts
        missing = (spent >= store["first_output"][1:][parents]) & (parents >= 0)
        if missing.any():
            raise self._invalid(int(missing.argmax()), "which does not exist")
        outside = np.flatnonzero(parents < 0)
        spent[outside] = -1 - self.rows["outside_value"] - np.arange(len(outside))
        if (twice := _mark_spent(self.writer.marks("spender"), spent, spenders)) >= 0:
            raise self._invalid(twice, "which is already spent")
        self.writer.append("spent_output", spent)
        return spent

    def add_owners(self, outside: Numbers) -> Numbers:
        """Number the owners of what the `outside` inputs spend, and of the outputs, which it
        returns. In each block the former come first."""
        scripts = set_keys_aside(self.writer, "", self.blocks.scripts, self.rows["value"])
        earlier = self._add_outside(outside)
        known = np.flatnonzero(earlier.lengths >= 0)
        outside_owners = np.full(len(outside), NOBODY, np.uint32)
        if len(known):
            block_known = np.searchsorted(outside[known], self.block_inputs)
            starts = block_known + self.block_outputs
            before = np.repeat(self.block_outputs[:-1], np.diff(block_known))
            order = np.insert(np.arange(len(scripts)), before, len(scripts) + known)
            owners = self._number(Scripts.joined([scripts, earlier])[order], starts)
            is_earlier = order >= len(scripts)
            outside_owners[known], owners = owners[is_earlier], owners[~is_earlier]
        else:
            owners = self._number(scripts, self.block_outputs)
        self.writer.append("outside_owner", outside_owners)
        self.writer.append("owner", owners)
        return owners

    def add_payments(self, owners: Numbers) -> None:
        block_owners = self.writer.view()["first_owner"][self.rows["block_hash"] : -1]
        later = later_payments(owners, self.block_outputs, block_owners)
        entries = tables.sorted_entries(owners[later], later)
        self.writer.add_run("payments", self.rows["value"], self.writer.length("value"), entries)

    def _number(self, scripts: Scripts, block_starts: Numbers) -> Numbers:
        owners, new = number_owners(self.writer, scripts, self.workers)
        self._count("first_owner", new, block_starts)
        self._count("data_owners_before", new[scripts[new].opcodes() == OP_RETURN], block_starts)
        return owners

    def _count(self, column: str, positions: Numbers, block_starts: Numbers) -> None:
        """Extend a running total by how many of these positions fall in each block."""
        self.writer.count(column, np.diff(np.searchsorted(positions, block_starts)))

    def _add_outside(self, inputs: Numbers) -> Scripts:
        writer, blocks = self.writer, self.blocks
        spent = SpentOutputs.unknown(len(inputs))
        if blocks.spent is not None:
            spent = SpentOutputs(blocks.spent.values[inputs], blocks.spent.scripts[inputs])
        writer.append("outside_txid", blocks.spent_txids.take(inputs, axis=0))
        writer.append("outside_vout", blocks.spent_vouts[inputs])
        writer.append("outside_value", spent.values)
        self._count("first_outside", inputs, self.block_inputs)
        self._count("unknown_before", inputs[spent.values < 0], self.block_inputs)
        return set_keys_aside(writer, "outside_", spent.scripts, self.rows["outside_value"])

    def add_coinjoins(
        self, spent: Numbers, senders: NDArray[np.uint32], owners: Numbers
    ) -> Numbers:
        """Returns the positions of the CoinJoins."""
        blocks, store = self.blocks, self.writer.view()
        likely = np.flatnonzero(
            coinjoin.could_be_coinjoin(blocks.input_counts, blocks.output_counts)
        )
        inputs = ranges(self.first_input[likely], self.first_input[likely + 1])
        outputs = ranges(self.first_output[likely], self.first_output[likely + 1])
        shapes = coinjoin.Shapes(
            input_counts=blocks.input_counts[likely],
            input_values=of_spent(spent[inputs], store["value"], store["outside_value"]),
            input_owners=np.where(senders[inputs] == NOBODY, np.int64(-1), senders[inputs]),
            output_counts=blocks.output_counts[likely],
            output_values=blocks.values[outputs],
            output_owners=owners[outputs],
            output_opcodes=blocks.scripts[outputs].opcodes(),
        )
        codes = np.zeros(len(blocks.txids), np.uint8)
        codes[likely] = coinjoin.classify(shapes)
        mixes = np.flatnonzero(codes)
        self.writer.append("coinjoin", codes)
        self._count("coinjoins_before", mixes, self.block_transactions)
        return mixes

    def add_joins(self, senders: NDArray[np.uint32], mixes: Numbers) -> None:
        writer, store = self.writer, self.writer.view()
        senders[ranges(self.first_input[mixes], self.first_input[mixes + 1])] = NOBODY
        if (anyone := tables.find_scripts(store, [P2A_SCRIPT])[0]) >= 0:
            senders[senders == anyone] = NOBODY
        joins, absorbed = join_clusters(
            writer.marks("link"), store["join"], self.rows["txid"], self.first_input, senders
        )
        writer.append("join", joins)
        block_joins: Numbers = np.searchsorted(
            joins[:, 0], self.rows["txid"] + self.block_transactions
        )
        writer.count("absorbed_before", np.diff(offsets(absorbed)[block_joins]))
        entries = tables.sorted_entries(joins[:, 1].astype(np.int64))
        writer.add_run("joins", self.rows["join"], writer.length("join"), entries)

    def _invalid(self, at: int, cause: str) -> InputError:
        blocks = self.blocks
        position = np.searchsorted(self.first_input, at, "right") - 1
        height = blocks.first_height + np.searchsorted(self.block_inputs, at, "right") - 1
        txid, parent = hashes_to_hex(np.stack([blocks.txids[position], blocks.spent_txids[at]]))
        return InputError(
            f"Block {height} is not valid: its transaction {txid} spends "
            f"{parent}:{blocks.spent_vouts[at]}, {cause}. "
            f"Stop before it with `to_height={height - 1}`."
        )


@kernel
def _mark_spent(spender: NDArray[np.uint32], outputs: Numbers, transactions: Numbers) -> int:
    """Returns the first input whose output was spent before, or -1."""
    for at in range(len(outputs)):
        if outputs[at] >= 0:
            if spender[outputs[at]] != NOBODY:
                return at
            spender[outputs[at]] = transactions[at]
    return -1
