"""Choosing the chain with the most work from blocks that lie in any order."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hacktrace.bitcoin.headers import NO_PARENT, work
from hacktrace.bitcoin.networks import network_with_genesis
from hacktrace.ledger.feeds.protocol import HeldChain
from hacktrace.ledger.feeds.records import Record


@dataclass
class Stretch:
    """Consecutive blocks, as positions in the list of records, whose first has no parent there."""

    blocks: list[int]
    first_height: int

    @property
    def last_height(self) -> int:
        return self.first_height + len(self.blocks) - 1


class BlockTree:
    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        # Of a block that is stored twice, the later copy counts: the earlier may be torn.
        self.position = {record.hash: at for at, record in enumerate(records)}
        self._children: dict[bytes, list[int]] = defaultdict(list)
        for at in self.position.values():
            self._children[records[at].parent].append(at)

    def has_sibling(self, block: int) -> bool:
        return len(self._children[self.records[block].parent]) > 1

    def stretches(
        self, held: HeldChain | None, stated_height: Callable[[int], int | None]
    ) -> tuple[list[Stretch], list[list[int]]]:
        """The best branch from each missing parent: those of known height by rising height,
        then the others."""
        placed, unplaced = [], []
        for parent in [parent for parent in self._children if parent not in self.position]:
            blocks = self._best_branch(parent)
            height = self._first_height(blocks, held, stated_height)
            if height is None:
                unplaced.append(blocks)
            else:
                placed.append(Stretch(blocks, height))
        return sorted(placed, key=lambda each: (each.first_height, -len(each.blocks))), unplaced

    def _best_branch(self, root: bytes) -> list[int]:
        """On equal work the block that arrived first wins, as in Bitcoin Core."""
        best, waiting = (-1, 0), [(0, child) for child in self._children[root]]
        while waiting:
            total, at = waiting.pop()
            total += work(self.records[at].bits)
            best = max(best, (total, -at))
            waiting += [(total, child) for child in self._children.get(self.records[at].hash, ())]
        branch = [-best[1]]
        while (parent := self.records[branch[-1]].parent) != root:
            branch.append(self.position[parent])
        return branch[::-1]

    def _first_height(
        self, blocks: list[int], held: HeldChain | None, stated_height: Callable[[int], int | None]
    ) -> int | None:
        first = self.records[blocks[0]]
        if first.parent == NO_PARENT:
            return 0
        if network_with_genesis(first.parent[::-1].hex()):
            return 1
        if held and (height := held.height_of(first.parent)) is not None:
            return height + 1
        if held and (height := held.height_of(first.hash)) is not None:
            return height
        # Before BIP 34 was enforced a coinbase could state anything, so two must agree.
        stated = [stated_height(block) for block in blocks[-2:]]
        if stated[0] is None or stated[-1] != stated[0] + len(stated) - 1:
            return None
        height = stated[0] + len(stated) - len(blocks)
        return height if height > 0 else None
