"""One transaction, in the same shape whichever ledger it came from."""

from dataclasses import dataclass, field
from typing import NamedTuple

from hacktrace.bitcoin.fingerprint import Fingerprint

MAX_MONEY = 21_000_000 * 10**8


class Outpoint(NamedTuple):
    """An output's name. A txid is lower-case hex, in the byte order that explorers show."""

    txid: str
    vout: int

    def __str__(self) -> str:
        return f"{self.txid}:{self.vout}"


@dataclass(frozen=True, slots=True)
class Output:
    value: int
    script: bytes


@dataclass(frozen=True, slots=True)
class Input:
    """What is None lies before the indexed window, and no feed supplied it."""

    outpoint: Outpoint | None
    value: int | None
    script: bytes | None
    """The script of the spent output."""
    signs_alone: bool = field(default=False, compare=False)
    """It signed only for itself and one output (SINGLE|ANYONECANPAY), as a seller does."""


@dataclass(frozen=True, slots=True)
class BlockRef:
    height: int
    hash: str
    time: int
    """Unix seconds as the miner stamped them, which can be earlier than the parent's."""


@dataclass(frozen=True, slots=True)
class Transaction:
    txid: str
    inputs: tuple[Input, ...]
    """Empty for a coinbase."""
    outputs: tuple[Output, ...]
    block: BlockRef | None
    """None while unconfirmed."""
    fingerprint: Fingerprint | None = field(default=None, compare=False)
    """None if the source left out the signed parts."""

    @property
    def is_trade(self) -> bool:
        """Whether others completed what some of its inputs signed alone, as in a marketplace."""
        return len({each.signs_alone for each in self.inputs}) == 2
