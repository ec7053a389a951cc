"""Reading some consecutive blocks from files, with their spent outputs where a node kept them."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hacktrace.bitcoin.blocks import SLACK, BadBlock, parse_buffer
from hacktrace.bitcoin.columns import Blocks, Bytes, Numbers, SpentOutputs, offsets
from hacktrace.errors import InputError
from hacktrace.ledger.feeds.records import DataFile
from hacktrace.ledger.feeds.undo import UndoFile


class Place(NamedTuple):
    source: DataFile
    offset: int
    size: int
    has_sibling: bool

    def __str__(self) -> str:
        return f"{self.source.path} at offset {self.offset}"


@dataclass(frozen=True)
class FilePiece:
    first_height: int
    places: list[Place]
    with_spent_outputs: bool

    def __call__(self) -> Blocks:
        sizes = np.array([place.size for place in self.places], np.int64)
        try:
            blocks = parse_buffer(self._read(sizes), sizes, self.first_height)
        except BadBlock as error:
            height = self.first_height + error.position
            raise InputError(
                f"Block {height} in {self.places[error.position]} is damaged: {error.cause}. "
                "Get that file again, or stop before the block with `to_height`."
            ) from error
        return replace(blocks, spent=self._spent(blocks)) if self.with_spent_outputs else blocks

    def _read(self, sizes: Numbers) -> Bytes:
        buffer, at = np.empty(sizes.sum() + SLACK, np.uint8), 0
        buffer[-SLACK:] = 0
        for source, places in groupby(self.places, lambda place: place.source):
            with source.open() as file:
                for place in places:
                    block = buffer[at : at + place.size]
                    file.seek(place.offset)
                    if file.readinto(block.data) != place.size:
                        raise InputError(f"{source.path} changed while it was read. Run again.")
                    source.decode(block, place.offset)
                    at += place.size
        return buffer

    def _spent(self, blocks: Blocks) -> SpentOutputs:
        assert blocks.parents is not None
        undo_files = {source: _undo_file(source) for source in {p.source for p in self.places}}
        parts, starts = [], offsets(blocks.transaction_counts)
        for at, place in enumerate(self.places):
            counts, spent = blocks.input_counts[starts[at] + 1 : starts[at + 1]], None
            if len(counts) and (undo := undo_files[place.source]):
                spent = undo.spent_by(blocks.parents[at].tobytes(), counts, place.has_sibling)
            parts.append(spent or SpentOutputs.unknown(int(counts.sum())))
        return SpentOutputs.joined(parts)


def _undo_file(blocks: DataFile) -> UndoFile | None:
    path = blocks.path.with_name(blocks.path.name.replace("blk", "rev", 1))
    return UndoFile(DataFile(path, blocks.key)) if path != blocks.path and path.is_file() else None
