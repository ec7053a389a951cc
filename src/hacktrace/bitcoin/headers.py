"""What the first bytes of a block say about its place in the chain."""

from functools import cache
from hashlib import sha256

HEADER_BYTES = 80
OPENING_BYTES = 144
"""Enough of a block to hold the height that its coinbase states."""
MAX_BLOCK_BYTES = 32_000_000
"""Eight times what Bitcoin allows."""
NO_PARENT = bytes(32)

_COINBASE_INPUT = b"\x01" + bytes(32) + 4 * b"\xff"


def hash_of(data: bytes) -> bytes:
    return sha256(sha256(data).digest()).digest()


def target(bits: int) -> int:
    return ((bits & 0x7FFFFF) << 8 * (bits >> 24)) >> 24


@cache
def work(bits: int) -> int:
    return (1 << 256) // (target(bits) + 1)


def meets_target(block_hash: bytes, bits: int) -> bool:
    return int.from_bytes(block_hash, "little") <= target(bits)


def looks_like_block(opening: bytes) -> bool:
    """Whether a header, a count, a version and perhaps a marker lead up to a coinbase input."""
    return opening.find(_COINBASE_INPUT, HEADER_BYTES) - HEADER_BYTES in (5, 7, 9, 11)


def stated_height(opening: bytes) -> int | None:
    """The height at the start of the coinbase script (BIP 34), which version 1 blocks lack."""
    push = opening[HEADER_BYTES:].partition(_COINBASE_INPUT)[2][1:]
    if len(push) < 5 or int.from_bytes(opening[:4], "little") < 2:
        return None
    if 0x51 <= push[0] <= 0x60:
        return push[0] - 0x50
    return int.from_bytes(push[1 : 1 + push[0]], "little") if 1 <= push[0] <= 4 else None
