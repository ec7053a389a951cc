"""What a memo claims."""

from dataclasses import dataclass
from typing import Literal

THORCHAIN, MAYA, CHAINFLIP, RSK = "THORChain", "Maya", "Chainflip", "RSK"
UNKNOWN = "unknown"
"""The asset and the destination of a swap whose memo is registered on THORChain."""


@dataclass(frozen=True, slots=True)
class Swap:
    """A request to pay the coins out on another chain. Anyone can write one, so it is a claim."""

    protocol: str
    """THORChain, Maya, Chainflip or RSK."""
    asset: str
    """Spelled out, as in `ETH.ETH`, or "unknown" if the memo only refers to a registered one."""
    destination: str | None
    """As written. It is None if the memo means the sender, and "unknown" if the asset is."""
    vout: int
    """The output that most likely pays the vault."""
    memo: str
    """Printable ASCII, with binary data in hex."""
    refund_address: str | None = None
    """None if a refund goes to the address of the first input."""
    other_reading: tuple[str, str] | None = None
    """The protocol and the asset, if the memo is also valid on the other of THORChain and Maya."""


@dataclass(frozen=True, slots=True)
class VaultMemo:
    """What a THORChain or Maya vault writes when it spends. Anyone can write this too."""

    kind: Literal["out", "refund", "internal"]
    inbound: str | None
    """The txid that it answers, in lower case, which may be of another chain."""
