"""Mutated blocks and undo records. Run with NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR,
so that a read out of bounds raises: python -m tests.index.fuzz ROUNDS"""

import random
import sys
from collections import Counter

import numpy as np

from hacktrace.bitcoin.blocks import BadBlock, parse_blocks
from hacktrace.ledger.feeds.undo import decode_undo
from tests.index.chains import Chain

_LENGTHS = [b"\0", b"\1", b"\0\1", b"\xfc", b"\xfd\xff\xff", b"\xfe\xff\xff\xff\x7f", 9 * b"\xff"]
_UNDO_COUNTS = np.array([2, 2])
_UNDO = b"\2\2" + b"\4\0\x32\0" + bytes(20) + b"\1\x81\7\5" + 32 * b"\7"
_UNDO += b"\2" + b"\4\0\x09\1" + bytes(20) + b"\4\0\0\x09abc"


def mutated(data, draw):
    data = bytearray(data)
    for _ in range(draw.randint(1, 4)):
        at = draw.randrange(len(data) + 1)
        new = draw.choice([draw.choice(_LENGTHS), draw.randbytes(draw.randint(1, 4)), b""])
        data[at : at + draw.choice([len(new), len(new), 0, 1, len(data)])] = new
    return bytes(data)


def meaning(blocks):
    scripts = blocks.scripts.pick(np.arange(len(blocks.values)))
    arrays = blocks.txids, blocks.spent_txids, blocks.spent_vouts, blocks.values
    return scripts, *(array.tobytes() for array in arrays)


def fuzz(rounds):
    draw, outcomes = random.Random(0), Counter()
    blocks = [block.serialize() for block in Chain(0).grow(12, busiest=4).blocks]
    assert decode_undo(_UNDO, _UNDO_COUNTS) is not None
    for _ in range(rounds):
        block = draw.choice(blocks)
        try:
            parsed = parse_blocks([mutated(block, draw)], 0)
        except BadBlock as error:
            outcomes[error.cause] += 1
        else:  # Only a header or a witness can change unnoticed.
            assert meaning(parsed) == meaning(parse_blocks([block], 0))
            outcomes["the same transactions"] += 1
        spent = decode_undo(mutated(_UNDO, draw), _UNDO_COUNTS)
        outcomes["undo refused" if spent is None else "undo read"] += 1
    assert len(outcomes) == 5, outcomes
    return outcomes


if __name__ == "__main__":
    print(fuzz(int(sys.argv[1])))
