"""The first step: workers read pieces of blocks, and write the columns that need no join."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hacktrace.bitcoin.columns import Blocks, Scripts, SpentOutputs, offsets
from hacktrace.bitcoin.script_batches import packed
from hacktrace.bitcoin.signing_batches import with_revealed
from hacktrace.ledger.feeds.protocol import Piece
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.building.parents import spill_outpoints
from hacktrace.ledger.index.building.pieces import Outline, Unbroken, read_piece
from hacktrace.ledger.index.building.rounds import Placed, Round, Rows, Stretch
from hacktrace.ledger.index.building.runs import NewEntries
from hacktrace.ledger.index.building.scripts import BareKeys, set_keys_aside, spill_by_key
from hacktrace.ledger.index.building.shuffle import Scratch, partitions
from hacktrace.ledger.index.store import Store
from hacktrace.runtime.workers import Workers

_PER_TRANSACTION = "txid", "first_input", "first_output", "fingerprint", "coinjoin"
_PER_INPUT = "spent_output", "signing"
_PER_OUTPUT = "value", "owner", "spender"
_BYTES_A_SLOT = 32


class _Read(NamedTuple):
    blocks: Blocks
    owners: Scripts
    keys: BareKeys


class Placing:
    def __init__(self, round_: Round, chain: Unbroken) -> None:
        self._round, self._chain = round_, chain
        self._outlines: list[Outline] = []
        self.placed: list[Placed] = []

    def run(self, readers: Workers, pieces: Iterable[Piece]) -> Iterator[int]:
        """Yields how many blocks each piece had."""
        for at, placed in enumerate(readers.relay(_read, self._assign, pieces)):
            self.placed.append(placed)
            yield len(self._outlines[at].hashes)

    def finish(self) -> list[list[Placed]]:
        """Store the blocks' own rows and cut the round into stretches. Returns their pieces."""
        round_, writer = self._round, self._round.writer
        counts = np.concatenate([each.counts for each in self._outlines])
        writer.append("block_hash", np.concatenate([each.hashes for each in self._outlines]))
        writer.append("block_time", np.concatenate([each.times for each in self._outlines]))
        writer.count("first_transaction", counts[:, 0])
        writer.count("unsigned_before", counts[:, 3])
        starts = np.array([first + offsets(counts[:, at]) for at, first in enumerate(round_.start)])
        blocks = offsets(np.array([len(each.hashes) for each in self._outlines]))
        sizes, groups = _BYTES_A_SLOT * np.diff(starts[1:, blocks].sum(axis=0)), []
        for first, end in partitions(sizes, round_.task_size(sizes.sum())):
            groups.append(pieces := self.placed[first:end])
            transactions, inputs, outputs = starts[:, blocks[first] : blocks[end] + 1]
            opcodes, scripts = [p.opcodes for p in pieces], [p.scripts for p in pieces]
            round_.stretches.append(
                Stretch(int(blocks[first]), transactions, inputs, outputs, opcodes, scripts)
            )
        return groups

    def _assign(self, outline: Outline) -> Callable[[_Read], Placed]:
        self._chain.add(outline)
        self._outlines.append(outline)
        round_, writer, first = self._round, self._round.writer, self._round.end
        counts = outline.counts.sum(axis=0).tolist()
        for columns, count in zip(
            (_PER_TRANSACTION, _PER_INPUT, _PER_OUTPUT), counts, strict=False
        ):
            for column in columns:
                writer.reserve(column, count)
        first_key = writer.reserve("key_output", outline.bare_keys)
        writer.reserve("key_script", outline.bare_keys)
        store = Store(writer.folder, writer.committed)
        return partial(_place, store, round_.scratch, round_.start, first, first_key)


def _read(piece: Piece) -> tuple[_Read, Outline]:
    blocks = read_piece(piece)
    owners, keys = set_keys_aside(blocks.scripts)
    edges = offsets(blocks.transaction_counts)
    unsigned = blocks.facts.fingerprints == 0 if blocks.facts else np.ones(edges[-1], np.bool_)
    totals = [
        offsets(each)[edges] for each in (blocks.input_counts, blocks.output_counts, unsigned)
    ]
    counts = np.diff(np.stack([edges, *totals])).T
    outline = blocks.first_height, blocks.hashes, blocks.parents, blocks.times, counts
    return _Read(blocks, owners, keys), Outline(*outline, len(keys.positions))


def _place(
    store: Store, scratch: Scratch, start: Rows, first: Rows, first_key: int, read: _Read
) -> Placed:
    blocks, facts, inputs = read.blocks, read.blocks.facts, len(read.blocks.spent_vouts)
    first_input, first_output = offsets(blocks.input_counts), offsets(blocks.output_counts)
    fingerprints = facts.fingerprints if facts else np.zeros(len(blocks.txids))
    store.write("txid", first.transactions, blocks.txids)
    store.write("first_input", first.transactions + 1, first.inputs + first_input[1:])
    store.write("first_output", first.transactions + 1, first.outputs + first_output[1:])
    store.write("fingerprint", first.transactions, fingerprints)
    store.write("signing", first.inputs, facts.signing if facts else np.zeros(inputs))
    store.write("value", first.outputs, blocks.values)
    store.write("key_output", first_key, first.outputs + read.keys.positions)
    store.write("key_script", first_key, read.keys.padded)

    rows, edges = (
        first.transactions + np.arange(len(blocks.txids)),
        offsets(blocks.transaction_counts),
    )
    slots = np.repeat(
        first_input[edges[1:]] + first.slots - start.slots, np.diff(first_output[edges])
    )
    slots += np.arange(len(slots))
    kept = None
    if store.manifest.first_height > 0:  # Or else the index holds all that is spent.
        spent = blocks.spent or SpentOutputs.unknown(inputs)
        scripts = with_revealed(spent.scripts, facts) if facts else spent.scripts
        data = packed(scripts[np.flatnonzero(scripts.lengths > 0)]).data
        values, lengths = spent.values, scripts.lengths.astype(np.int32)
        keep = partial(scratch.keep, "spent")
        kept = keep(values), keep(lengths), keep(data)
    return Placed(
        NewEntries("txids", start.transactions).spill(
            scratch, tables.txid_keys(blocks.txids), rows
        ),
        spill_outpoints(scratch, blocks, rows, first.inputs - start.inputs),
        spill_by_key(scratch, read.owners, slots),
        scratch.keep("opcodes", blocks.scripts.opcodes()),
        kept,
    )
