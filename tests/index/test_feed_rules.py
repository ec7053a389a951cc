"""What the index takes from any feed, and what it checks."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest

from hacktrace import InputError, SourceError, build_index
from hacktrace.bitcoin.blocks import parse_blocks
from hacktrace.bitcoin.columns import Scripts, SpentOutputs
from hacktrace.bitcoin.networks import REGTEST
from hacktrace.ledger.feeds.protocol import ChainMoved, FeedPlan
from tests.index.chains import Chain, assert_matches, plain_transactions, stored_state


@dataclass
class ListFeed:
    """One block a piece, with its spent outputs."""

    blocks: list
    skipped: int | None = None
    moves: int = 0

    def describe(self):
        return "the list"

    def plan(self, request):
        first, last = request.from_height or 0, len(self.blocks) - 1
        if request.held:
            first = request.held.first_difference(
                lambda h: self.blocks[h].GetHash()[::-1].hex(), last
            )
        transactions = plain_transactions(self.blocks)
        heights = [height for height in range(first, last + 1) if height != self.skipped]
        return FeedPlan(
            REGTEST, first, last, [partial(self._read, h, transactions) for h in heights]
        )

    def _read(self, height, transactions):
        if self.moves and height == len(self.blocks) - 1:
            self.moves -= 1
            raise ChainMoved
        inputs = [spent for tx in transactions if tx.block.height == height for spent in tx.inputs]
        values = np.array([spent.value for spent in inputs], np.int64)
        spent = SpentOutputs(values, Scripts.of([spent.script for spent in inputs]))
        return replace(parse_blocks([self.blocks[height].serialize()], height), spent=spent)


@pytest.mark.parametrize("seed", range(3))
def test_a_window_with_spent_outputs_through_a_reorg(tmp_path, seed):
    trunk = Chain(seed).grow(22)
    old, new = trunk.fork("old").grow(3).blocks, trunk.fork("new").grow(5).blocks
    build_index(ListFeed(old), tmp_path / "moved", from_height=18, memory=60_000)
    assert build_index(ListFeed(new), tmp_path / "moved").summary.outside_inputs > 0
    assert_matches(tmp_path / "moved", plain_transactions(new[18:], 18, new[:18]))
    build_index(ListFeed(new), tmp_path / "fresh", from_height=18)
    assert stored_state(tmp_path / "moved") == stored_state(tmp_path / "fresh")


def test_a_chain_that_moves_while_it_is_read(chain, tmp_path):
    build_index(ListFeed(chain.blocks[:5]), tmp_path)
    assert build_index(ListFeed(chain.blocks[:12], moves=2), tmp_path, memory=1).added == 7
    assert_matches(tmp_path, plain_transactions(chain.blocks[:12]))
    with pytest.raises(SourceError, match="keeps changing"):
        build_index(ListFeed(chain.blocks[:13], moves=99), tmp_path)


@pytest.mark.parametrize("skipped", [0, 4, 7])
def test_a_missing_block_is_named(chain, tmp_path, skipped):
    with pytest.raises(InputError, match=f"the list lacks block {skipped}"):
        build_index(ListFeed(chain.blocks[:8], skipped), tmp_path)


def test_blocks_of_two_chains_do_not_mix(tmp_path):
    blocks = Chain(1).grow(2).blocks + Chain(2).grow(3, busiest=1).blocks[2:]
    with pytest.raises(InputError, match="block 2 does not follow"):
        build_index(ListFeed(blocks), tmp_path)
