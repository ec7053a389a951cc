"""Checking what a feed yields."""

from typing import NamedTuple

import numpy as np

from hacktrace.bitcoin.columns import Blocks, Hashes, Numbers, hashes_to_hex, offsets
from hacktrace.bitcoin.transaction import MAX_MONEY
from hacktrace.errors import InputError
from hacktrace.ledger.feeds.protocol import FeedPlan, Piece


def read_piece(piece: Piece) -> Blocks:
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


class Outline(NamedTuple):
    """All that the coordinator learns of a piece. It has a row for each block."""

    first_height: int
    hashes: Hashes
    parents: Hashes | None
    times: Numbers
    counts: Numbers
    """Of transactions, inputs and outputs, and of transactions without signing facts."""
    bare_keys: int


class Unbroken:
    """Fails unless the pieces cover the plan's heights, and each block follows the one before."""

    def __init__(self, plan: FeedPlan, parent: bytes | None, source: str) -> None:
        self.height, self._last = plan.first_height, plan.last_height
        self._parent, self._source = parent, source

    def add(self, piece: Outline) -> None:
        if not len(piece.hashes):
            return
        if piece.first_height != self.height:
            raise self._gap()
        if piece.parents is not None:
            broken = (piece.parents != np.roll(piece.hashes, 1, axis=0)).any(axis=1)
            broken[0] = self._parent not in (None, piece.parents[0].tobytes())
            if broken.any():
                raise InputError(
                    f"In {self._source}, block {self.height + broken.argmax()} does not follow "
                    "the block before it: they belong to different chains."
                )
        self.height, self._parent = self.height + len(piece.hashes), piece.hashes[-1].tobytes()

    def require_complete(self) -> None:
        if self.height <= self._last:
            raise self._gap()

    def _gap(self) -> InputError:
        return InputError(f"There is a gap: {self._source} lacks block {self.height}.")
