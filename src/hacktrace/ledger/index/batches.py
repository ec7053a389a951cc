"""Checking what a feed yields, and gathering it into batches that fit the memory budget."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields

import numpy as np

from hacktrace.bitcoin.columns import Blocks, Scripts, SpentOutputs, hashes_to_hex, offsets
from hacktrace.bitcoin.transaction import MAX_MONEY
from hacktrace.errors import InputError
from hacktrace.ledger.feeds.protocol import FeedPlan, Piece


def read_piece(piece: Piece) -> Blocks:
    """Runs on a worker."""
    blocks = piece()
    impossible = blocks.values.view(np.uint64) > MAX_MONEY
    if impossible.any():
        at = np.searchsorted(offsets(blocks.output_counts), impossible.argmax(), "right") - 1
        raise InputError(
            f"The transaction {hashes_to_hex(blocks.txids[at : at + 1])[0]} pays an impossible "
            f"{blocks.values[impossible.argmax()]} satoshis."
        )
    if blocks.spent is not None and ((blocks.spent.values + 1).view(np.uint64) > MAX_MONEY).any():
        raise InputError(f"A block from height {blocks.first_height} on spends an impossible sum.")
    return blocks


def in_sequence(
    pieces: Iterable[Blocks], plan: FeedPlan, parent: bytes | None, source: str
) -> Iterator[Blocks]:
    """Fail unless the pieces cover the plan's heights, and each block follows the one before."""
    height = plan.first_height
    for blocks in pieces:
        if not len(blocks.hashes):
            continue
        if blocks.first_height != height:
            raise InputError(f"There is a gap: {source} lacks block {height}.")
        if blocks.parents is not None:
            broken = (blocks.parents != np.roll(blocks.hashes, 1, axis=0)).any(axis=1)
            broken[0] = parent not in (None, blocks.parents[0].tobytes())
            if broken.any():
                raise InputError(
                    f"In {source}, block {height + broken.argmax()} does not follow the block "
                    "before it: they belong to different chains."
                )
        height, parent = height + len(blocks.hashes), blocks.hashes[-1].tobytes()
        yield blocks
    if height <= plan.last_height:
        raise InputError(f"There is a gap: {source} lacks block {height}.")


def gathered(pieces: Iterable[Blocks], limit: Callable[[], int]) -> Iterator[list[Blocks]]:
    """Lists of pieces, each of which just reaches `limit()` bytes."""
    batch: list[Blocks] = []
    size = 0
    for blocks in pieces:
        batch.append(blocks)
        size += 48 * len(blocks.txids) + 36 * len(blocks.spent_vouts) + 24 * len(blocks.values)
        size += len(blocks.scripts.data)
        if blocks.spent is not None:
            size += 48 * len(blocks.spent_vouts) + 2 * len(blocks.spent.scripts.data)
        if size >= limit():
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def joined(pieces: Sequence[Blocks]) -> Blocks:
    special = {"first_height", "parents", "scripts", "spent"}
    plain = [field.name for field in fields(Blocks) if field.name not in special]
    spent = None
    if any(piece.spent for piece in pieces):
        parts = [piece.spent or SpentOutputs.unknown(len(piece.spent_vouts)) for piece in pieces]
        spent = SpentOutputs.joined(parts)
    return Blocks(
        first_height=pieces[0].first_height,
        parents=None,
        scripts=Scripts.joined([piece.scripts for piece in pieces]),
        spent=spent,
        **{name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in plain},
    )
