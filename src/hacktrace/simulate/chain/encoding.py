"""Transactions as bytes. Signatures are filler of the real size, and verify nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256, shake_128

from embit import compact

from hacktrace.bitcoin.headers import hash_of

_VERSION = (2).to_bytes(4, "little")
_SEQUENCE = b"\xfd\xff\xff\xff"
_LOCK_TIME = bytes(4)

Encoded = tuple[bytes, bytes]
"""A transaction's id, in stored order, and the transaction."""

compact_size: Callable[[int], bytes] = cache(compact.to_bytes)


@dataclass(frozen=True)
class ScriptType:
    """An output script is `head`, a hash of `size` bytes, and `tail`."""

    head: bytes
    size: int
    tail: bytes
    after_outpoint: bytes
    """The rest of an input that spends it."""
    witness: bytes


def prefixed(content: bytes) -> bytes:
    return compact_size(len(content)) + content


def _script_type(
    head: str, size: int, tail: str = "", pushes: Sequence[int] = (), witness: Sequence[int] = ()
) -> ScriptType:
    def filler(sizes: Sequence[int]) -> bytes:
        return b"".join(prefixed(shake_128(head.encode()).digest(size)) for size in sizes)

    stack = compact_size(len(witness)) + filler(witness) if witness else b""
    after_outpoint = prefixed(filler(pushes)) + _SEQUENCE
    return ScriptType(bytes.fromhex(head), size, bytes.fromhex(tail), after_outpoint, stack)


P2WPKH = _script_type("0014", 20, witness=(72, 33))
P2SH = _script_type("a914", 20, "87", pushes=(22,), witness=(72, 33))
P2PKH = _script_type("76a914", 20, "88ac", pushes=(72, 33))
P2WSH = _script_type("0020", 32, witness=(0, 72, 72, 105))
P2TR = _script_type("5120", 32, witness=(64,))
NULL_DATA = _script_type("6a14", 20)
SCRIPT_TYPES = (P2WPKH, P2SH, P2PKH, P2WSH, P2TR, NULL_DATA)
SCRIPT_SHARES = (0.45, 0.16, 0.12, 0.16, 0.11, 0.0)
"""Of wallets. They give a transaction the size that it has on mainnet."""

_BY_HEAD = {each.head[:2]: each for each in SCRIPT_TYPES}


def type_of(script: bytes) -> ScriptType:
    return _BY_HEAD[script[:2]]


def encode_outputs(outputs: Sequence[tuple[int, bytes]]) -> bytes:
    return b"".join([value.to_bytes(8, "little") + prefixed(script) for value, script in outputs])


def encode(spent: ScriptType, outpoints: Sequence[bytes], count: int, outputs: bytes) -> Encoded:
    """A transaction whose inputs are all of one type, with `count` encoded outputs."""
    rest = spent.after_outpoint
    body = b"".join(
        (compact_size(len(outpoints)), rest.join(outpoints), rest, compact_size(count), outputs)
    )
    raw = _VERSION + body + _LOCK_TIME
    txid = sha256(sha256(raw).digest()).digest()
    if spent.witness:
        raw = b"".join((_VERSION, b"\x00\x01", body, spent.witness * len(outpoints), _LOCK_TIME))
    return txid, raw


def encode_coinbase(script: bytes, outputs: Sequence[tuple[int, bytes]]) -> Encoded:
    spends_nothing = b"\x01" + bytes(32) + b"\xff" * 4 + prefixed(script) + b"\xff" * 4
    paid = compact_size(len(outputs)) + encode_outputs(outputs)
    raw = (1).to_bytes(4, "little") + spends_nothing + paid + _LOCK_TIME
    return hash_of(raw), raw
