"""The habits of the wallet that made a transaction."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from hacktrace.bitcoin import signing

Order = Literal["single", "bip69", "other"]
LockTime = Literal["zero", "height", "time"]
SequenceStyle = Literal["final", "lock_time", "replaceable", "other", "mixed"]

_ORDERS: tuple[Order, ...] = ("single", "bip69", "other")
_LOCK_TIMES: tuple[LockTime, ...] = ("zero", "height", "time")
_SEQUENCES: tuple[SequenceStyle, ...] = ("final", "lock_time", "replaceable", "other", "mixed")
_INPUT_TYPES = ("other", "p2pkh", "p2sh", "p2sh-p2wpkh", "p2sh-p2wsh", "p2wpkh", "p2wsh", "p2tr")


@dataclass(frozen=True, slots=True)
class Fingerprint:
    version: int | None
    """None for any but 1, 2 and 3."""
    lock_time: LockTime
    sequence: SequenceStyle
    """Of all inputs: 0xffffffff, 0xfffffffe, 0xfffffffd, anything lower, or a mix of these."""
    input_order: Order
    output_order: Order
    input_types: tuple[str, ...]
    force_close: bool
    """Whether one party closes a Lightning channel with it."""
    code: int = field(default=0, compare=False, repr=False)
    """All but the input types, as `signing` numbers them."""


def fingerprint_of(code: int, inputs: Iterable[int]) -> Fingerprint | None:
    """From the numbers that `signing` gives. None if the source left the signed parts out."""
    if not code & signing.KNOWN:
        return None
    return Fingerprint(
        version=code >> signing.VERSION & 3 or None,
        lock_time=_LOCK_TIMES[code >> signing.LOCK_TIME & 3],
        sequence=_SEQUENCES[code >> signing.SEQUENCE & 7],
        input_order=_ORDERS[code >> signing.INPUT_ORDER & 3],
        output_order=_ORDERS[code >> signing.OUTPUT_ORDER & 3],
        input_types=tuple(sorted({_INPUT_TYPES[each & signing.KIND] for each in inputs})),
        force_close=bool(code & signing.FORCE_CLOSE),
        code=code,
    )
