"""From the blocks that some files hold to the heights that the index should read."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from hacktrace.bitcoin.headers import OPENING_BYTES, meets_target, stated_height, target
from hacktrace.bitcoin.networks import Network
from hacktrace.errors import InputError
from hacktrace.ledger.feeds.best_chain import BlockTree, Stretch
from hacktrace.ledger.feeds.file_piece import FilePiece, Place
from hacktrace.ledger.feeds.protocol import FeedPlan, FeedRequest, HeldChain
from hacktrace.ledger.feeds.records import DataFile, Flaw, Record
from hacktrace.notices import Notice

DOWNLOAD_WINDOW = 1024
"""A node stores blocks at most this far out of order."""
_FLAWS_SHOWN = 3


@dataclass
class Inventory:
    name: str
    is_pruned: bool = False
    records: list[Record] = field(default_factory=list)
    sources: list[DataFile] = field(default_factory=list)
    """The file of each record."""
    flaws: list[Flaw] = field(default_factory=list)

    def add(self, source: DataFile, records: list[Record], flaws: list[Flaw]) -> None:
        self.records += records
        self.sources += [source] * len(records)
        self.flaws += flaws


def plan_files(inventory: Inventory, network: Network, request: FeedRequest) -> FeedPlan:
    planner = _Planner(inventory, request)
    chain = planner.choose_stretch()
    last = chain.last_height
    if request.to_height is not None and request.to_height <= last:
        last = request.to_height
    else:
        planner.check_end(chain)
    first = planner.first_new_height(chain, last)
    blocks = chain.blocks[first - chain.first_height : max(0, last + 1 - chain.first_height)]
    paths = sorted({inventory.sources[block].path for block in blocks})
    sizes = [inventory.records[block].size for block in blocks]
    pieces = planner.pieces(blocks, first)
    return FeedPlan(network, first, last, pieces, paths, sizes=sizes, notices=planner.notices)


class _Planner:
    def __init__(self, inventory: Inventory, request: FeedRequest) -> None:
        self.inventory, self.request = inventory, request
        self.tree = BlockTree(inventory.records)
        self.notices: list[Notice] = []
        self.stretches, self.unplaced = self.tree.stretches(request.held, self._stated_height)
        if not self.stretches and request.from_height is not None and self.unplaced:
            self.stretches = [Stretch(self.unplaced.pop(0), request.from_height)]
            self.notices.append(Notice("height_assumed", height=request.from_height))

    def choose_stretch(self) -> Stretch:
        """The one unbroken chain that covers the wanted heights."""
        request = self.request
        if not self.stretches:
            raise self._no_heights()
        lowest = request.held.last_height + 1 if request.held else request.from_height or 0
        wanted: list[Stretch] = []
        for stretch in self.stretches:
            is_stale = wanted and stretch.last_height <= wanted[-1].last_height
            is_after = (
                wanted
                and request.to_height is not None
                and wanted[-1].last_height >= request.to_height
            )
            if stretch.last_height >= lowest and not is_stale and not is_after:
                wanted.append(stretch)
        if self.inventory.is_pruned and not request.held and request.from_height is None:
            wanted = self._without_stragglers(wanted)
        if len(wanted) > 1:
            raise self._gap(*wanted[:2])
        return wanted[0] if wanted else max(self.stretches, key=lambda each: each.last_height)

    def check_end(self, chain: Stretch) -> None:
        """Damage must not pass for the end of the chain."""
        records, stop = self.inventory.records, f"`to_height={chain.last_height}`"
        tip, flaws = records[chain.blocks[-1]], self.inventory.flaws
        if self.unplaced:
            raise InputError(
                f"The chain in {self.inventory.name} breaks after block {chain.last_height} "
                f"({self._place(chain.blocks[-1])}): the parent of the block in "
                f"{self._place(self.unplaced[0][0])} is missing or damaged.{self._flaws()} "
                f"Add what is missing, or stop at the gap with {stop}."
            )
        for flaw in flaws:
            if flaw.parent == tip.hash and not flaw.torn:
                raise InputError(
                    f"Block {chain.last_height + 1} in {flaw.path} at offset {flaw.offset} is "
                    f"damaged: its magic or length is wrong. Stop before it with {stop}."
                )
        # No child vouches for the last header. Only a chain that is really mined can be tested.
        parents = [records[block] for block in chain.blocks[-3:-1]]
        is_mined = len(parents) == 2 and all(
            target(each.bits) < 1 << 240 and meets_target(each.hash, each.bits) for each in parents
        )
        if is_mined and not meets_target(tip.hash, tip.bits):
            raise InputError(
                f"Block {chain.last_height} in {self._place(chain.blocks[-1])} is damaged: its "
                "header lacks the proof of work. Stop before it with `to_height`."
            )
        self.notices += self._flaw_notices()

    def first_new_height(self, chain: Stretch, last: int) -> int:
        if self.request.held:
            return self._after(self.request.held, chain, last)
        first = chain.first_height if self.request.from_height is None else self.request.from_height
        if not chain.first_height <= first <= last:
            raise InputError(
                f"{self.inventory.name} holds the blocks {chain.first_height} to "
                f"{chain.last_height}, so it lacks some of the wanted heights."
            )
        return first

    def _after(self, held: HeldChain, chain: Stretch, last: int) -> int:
        def hash_at(height: int) -> str | None:
            at = height - chain.first_height
            record = self.inventory.records[chain.blocks[max(at, 0)]]
            return None if at < -1 else (record.parent if at < 0 else record.hash)[::-1].hex()

        first = held.first_difference(hash_at, last)
        if first < chain.first_height and last >= first:
            raise InputError(
                f"There is a gap after the index: {self.inventory.name} lacks "
                f"{_blocks(first, chain.first_height - 1)}.{self._flaws()} "
                "Add what is missing, or give it a new `index`."
            )
        tip = held.hashes[-1].tobytes()
        if first <= held.last_height >= chain.last_height and tip not in self.tree.position:
            self.notices.append(Notice("branch_left_out", height=first))
            return held.last_height + 1
        return first

    def pieces(self, blocks: list[int], height: int) -> Iterator[FilePiece]:
        with_spent_outputs = self.request.needs_spent_outputs(height)
        places: list[Place] = []
        size = 0
        for block in blocks:
            places.append(self._place(block))
            size += places[-1].size
            if size >= self.request.piece_bytes or block == blocks[-1]:
                yield FilePiece(height, places, with_spent_outputs)
                height, places, size = height + len(places), [], 0

    def _without_stragglers(self, wanted: list[Stretch]) -> list[Stretch]:
        """The oldest file that pruning spared lacks some blocks, which came early into others."""
        whole = [
            s for s in wanted if s.first_height <= wanted[0].first_height + 2 * DOWNLOAD_WINDOW
        ]
        if len(whole) > 1 and all(flaw.torn for flaw in self.inventory.flaws):
            self.notices.append(Notice("node_pruned", height=whole[-1].first_height))
            return wanted[len(whole) - 1 :]
        return wanted

    def _place(self, block: int) -> Place:
        record = self.inventory.records[block]
        source = self.inventory.sources[block]
        return Place(source, record.offset, record.size, self.tree.has_sibling(block))

    def _stated_height(self, block: int) -> int | None:
        place = self._place(block)
        with place.source.open() as file:
            return stated_height(place.source.read(file, place.offset, OPENING_BYTES))

    def _flaw_notices(self) -> list[Notice]:
        shown = [flaw.notice() for flaw in self.inventory.flaws[:_FLAWS_SHOWN]]
        more = len(self.inventory.flaws) - len(shown)
        return [*shown, Notice("more_flaws", count=more)] if more else shown

    def _flaws(self) -> str:
        return "".join(f" {notice}" for notice in self._flaw_notices())

    def _gap(self, before: Stretch, after: Stretch) -> InputError:
        last, following = min(before.last_height, after.first_height - 1), after.first_height
        cause = "has a damaged or stale block"
        if last + 1 < following:
            cause = f"lacks {_blocks(last + 1, following - 1)}"
        return InputError(
            f"There is a gap: {self.inventory.name} {cause}. Block {following} "
            f"({self._place(after.blocks[0])}) does not follow block {last} "
            f"({self._place(before.blocks[max(0, last - before.first_height)])}).{self._flaws()} "
            f"Add what is missing, or index one side with `to_height={last}` or "
            f"`from_height={following}`."
        )

    def _no_heights(self) -> InputError:
        if not self.unplaced:
            return InputError(f"{self.inventory.name} holds no whole block.{self._flaws()}")
        advice = (
            "Blocks are missing between it and the index."
            if self.request.held
            else "Give that height with `from_height`."
        )
        return InputError(
            f"The block in {self._place(self.unplaced[0][0])} has no known parent and does not "
            f"state its height. {advice}"
        )


def _blocks(first: int, last: int) -> str:
    return f"block {first}" if first == last else f"the blocks {first} to {last}"
