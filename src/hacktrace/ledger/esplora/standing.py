"""Answers that a new block could change, such as "unspent", and whether one has.

Asking about hundreds of outputs at every block would use up a public server's hourly cap. So each
view repeats only a few requests. Any other earlier answer is used again only if the raw blocks
since then show that it still holds. What that cannot show is an unconfirmed transaction.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

lazy import numpy as np

from hacktrace.bitcoin.columns import hashes_to_hex
from hacktrace.bitcoin.transaction import BlockRef, Outpoint
from hacktrace.errors import SourceError
from hacktrace.ledger.esplora.api import MALFORMED, Api, require
from hacktrace.ledger.esplora.cache import AnswerCache
lazy from hacktrace.bitcoin.blocks import BadBlock, parse_blocks

RECHECKS = 40
"""Twelve looks an hour then take 480 of blockstream.info's 700 requests."""
MAX_BLOCKS = 36
"""About six hours and 60 MB. An older answer is asked for again."""

type Subject = Outpoint | bytes
"""An output that a block may spend, or a script that it may pay."""


class _Block(NamedTuple):
    height: int
    parent: str
    touched: frozenset[Subject]


class StandingAnswers:
    def __init__(self, api: Api, cache: AnswerCache, rechecks: int | None) -> None:
        self._api, self._cache, self._rechecks = api, cache, rechecks
        self._lock = threading.Lock()
        self._blocks: dict[str, _Block | None] = {}
        self._rechecked = 0
        self.were_used = False
        """Whether this view has used one instead of asking."""

    def begin(self, tip: BlockRef) -> None:
        oldest = tip.height - MAX_BLOCKS
        self._cache.drop_standing_before(oldest)
        self._blocks = {key: b for key, b in self._blocks.items() if b and b.height >= oldest}
        self._rechecked, self.were_used = 0, False

    def take_recheck(self) -> bool:
        """Whether this view may repeat one more request."""
        with self._lock:
            self._rechecked += 1
            return self._rechecks is None or self._rechecked <= self._rechecks

    def instead_of_asking[T](
        self,
        route: str,
        tip: BlockRef,
        read: Callable[[bytes], T],
        subjects: Callable[[T], Iterable[Subject]],
    ) -> T | None:
        """The earlier answer, if the rechecks are used up and no block has touched its subjects."""
        earlier = self._cache.standing(route)
        if earlier is None or self.take_recheck():
            return None
        with suppress(*MALFORMED):
            answer = read(earlier.body)
            if self._untouched(set(subjects(answer)), earlier.tip, earlier.height, tip):
                if earlier.tip != tip.hash:
                    self._cache.carry_standing(route, tip)
                self.were_used = True
                return answer
        return None

    def _untouched(self, subjects: set[Subject], since: str, height: int, tip: BlockRef) -> bool:
        """The block `since` is read too: a server's index can lag behind the tip that it names."""
        block_hash = tip.hash
        for at in range(tip.height, height - 1, -1):
            block = self._block(block_hash, at)
            if block is None or not block.touched.isdisjoint(subjects):
                return False
            if block_hash == since:
                return True
            block_hash = block.parent
        return False  # a reorg has replaced it

    def _block(self, block_hash: str, height: int) -> _Block | None:
        with self._lock:
            if block_hash not in self._blocks:
                self._blocks[block_hash] = None
                with suppress(SourceError):
                    self._blocks[block_hash] = self._api.if_offered(
                        f"/block/{block_hash}/raw", partial(_read_block, block_hash, height)
                    )
            return self._blocks[block_hash]


def _read_block(block_hash: str, height: int, raw: bytes) -> _Block:
    """Its hash and merkle root are checked, so no transaction can be missing."""
    try:
        block = parse_blocks([raw], height)
    except BadBlock as error:
        raise ValueError(str(error)) from None
    require(hashes_to_hex(block.hashes) == [block_hash], "It is another block")
    assert block.parents is not None
    spent = map(Outpoint, hashes_to_hex(block.spent_txids), block.spent_vouts.tolist(), strict=True)
    paid = block.scripts.pick(np.arange(len(block.scripts)))
    return _Block(height, hashes_to_hex(block.parents)[0], frozenset([*spent, *paid]))
