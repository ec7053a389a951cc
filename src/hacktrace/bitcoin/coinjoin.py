"""Which transactions are CoinJoins. The rules run on whole columns, of one transaction or many.

What is unknown about the inputs never counts against a shape: the outputs then decide.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.scripts import OP_RETURN
from hacktrace.bitcoin.transaction import Transaction

Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


class CoinJoin(StrEnum):
    WHIRLPOOL = "whirlpool"
    WASABI1 = "wasabi1"
    WASABI2 = "wasabi2"
    JOINMARKET = "joinmarket"


KINDS: tuple[CoinJoin | None, ...] = (None, *CoinJoin)
"""By the code that `classify` gives."""

WHIRLPOOL_POOLS = (100_000, 1_000_000, 2_500_000, 5_000_000, 25_000_000, 50_000_000)
WHIRLPOOL_SURPLUS = 110_000
WASABI1_RANGE = (8_000_000, 12_000_000)
WASABI2_DENOMINATIONS = np.array(
    sorted(
        {
            factor * base**power
            for base, factors in ((2, (1,)), (3, (1, 2)), (10, (1, 2, 5)))
            for factor in factors
            for power in range(44)
            if 5_000 <= factor * base**power <= 2**43
        }
    )
)
JOINMARKET_SMALLEST = 27_300
"""Its makers offer nothing smaller, while token transfers use many equal outputs below it."""
JOINMARKET_USUAL = 5
"""With fewer parties the shape is common by chance, so the amounts must show a maker too."""
_MAKER_SLACK = 5_000

_SEGWIT, _TAPROOT, _P2SH, _P2PKH = 0x00, 0x51, 0xA9, 0x76


@dataclass(frozen=True)
class Shapes:
    """Transactions as columns: a count for each, and their inputs and outputs end to end.

    An owner is any number that is equal for equal scripts; an unknown owner or value is negative.
    """

    input_counts: Integers
    input_values: Integers
    input_owners: Integers
    output_counts: Integers
    output_values: Integers
    output_owners: Integers
    output_opcodes: Integers
    """The first byte of each script; anything but 0 for an empty one."""


def could_be_coinjoin(input_counts: Any, output_counts: Any) -> Any:
    """The cheap test, on numbers or arrays. Only what passes needs gathering into `Shapes`."""
    return (input_counts >= 3) & (output_counts >= 5) & (output_counts // 4 <= input_counts)


def coinjoin_kind(transaction: Transaction) -> CoinJoin | None:
    if not could_be_coinjoin(len(transaction.inputs), len(transaction.outputs)):
        return None
    return KINDS[int(classify(shapes_of([transaction]))[0])]


def coinjoin_kinds(transactions: Sequence[Transaction]) -> list[CoinJoin | None]:
    likely = [could_be_coinjoin(len(each.inputs), len(each.outputs)) for each in transactions]
    chosen = [each for each, passed in zip(transactions, likely, strict=True) if passed]
    codes = iter(classify(shapes_of(chosen)).tolist())
    return [KINDS[next(codes)] if passed else None for passed in likely]


def shapes_of(transactions: Sequence[Transaction]) -> Shapes:
    inputs = [spent for transaction in transactions for spent in transaction.inputs]
    outputs = [output for transaction in transactions for output in transaction.outputs]
    owners: dict[bytes | None, int] = {None: -1}
    columns = (
        [len(transaction.inputs) for transaction in transactions],
        [-1 if spent.value is None else spent.value for spent in inputs],
        [owners.setdefault(spent.script, len(owners)) for spent in inputs],
        [len(transaction.outputs) for transaction in transactions],
        [output.value for output in outputs],
        [owners.setdefault(output.script, len(owners)) for output in outputs],
        [output.script[0] if output.script else 0xFF for output in outputs],
    )
    return Shapes(*(np.array(column, np.int64) for column in columns))


def classify(shapes: Shapes) -> NDArray[np.uint8]:
    """For each transaction its position in `KINDS`: 0 unless it is a CoinJoin."""
    codes = np.zeros(len(shapes.input_counts), np.uint8)
    likely = could_be_coinjoin(shapes.input_counts, shapes.output_counts)
    if likely.any():
        inputs = _Side(likely, shapes.input_counts, shapes.input_values, shapes.input_owners)
        outputs = _Side(likely, shapes.output_counts, shapes.output_values, shapes.output_owners)
        round_ = _Round(inputs, outputs, shapes.output_opcodes[outputs.rows])
        found = [rule(round_) for rule in (_whirlpool, _wasabi1, _wasabi2, _joinmarket)]
        codes[likely] = np.select(found, range(1, len(KINDS)))
    return codes


class _Side:
    """The inputs or the outputs of the chosen transactions."""

    def __init__(self, chosen: Mask, counts: Integers, values: Integers, owners: Integers) -> None:
        self.rows = np.repeat(chosen, counts)
        self.count = counts[chosen].astype(np.int64)
        self.values = values[self.rows].astype(np.int64)
        self.owners = owners[self.rows].astype(np.int64)
        self.transaction = np.repeat(np.arange(len(self.count)), self.count)
        self._starts = np.cumsum(self.count) - self.count

    def total(self, of_rows: Any) -> NDArray[np.int64]:
        return np.asarray(np.add.reduceat(of_rows, self._starts, dtype=np.int64))

    def of(self, transaction: int) -> Integers:
        start = self._starts[transaction]
        return self.values[start : start + self.count[transaction]]

    def each(self, of_transactions: Integers) -> Integers:
        return of_transactions[self.transaction]

    def commonest(self, column: Integers) -> tuple[Integers, Integers, Integers]:
        """Per transaction: the commonest known entry (the largest, on a tie), how often it
        occurs, and how many different entries there are if each unknown one is different."""
        entries, ranks = np.unique(column, return_inverse=True)
        keys, runs = np.unique(self.transaction * len(entries) + ranks, return_counts=True)
        transaction, rank = np.divmod(keys, len(entries))
        known = entries[rank] >= 0
        starts = np.flatnonzero(np.diff(transaction, prepend=-1))
        best = np.maximum.reduceat(np.where(known, runs, 1) * len(entries) + rank, starts)
        different = np.add.reduceat(np.where(known, 1, runs), starts)
        return entries[best % len(entries)], best // len(entries), different

    def falling(self) -> Mask:
        """Whether the known values never rise."""
        values, transaction = self.values[self.values >= 0], self.transaction[self.values >= 0]
        rises = (values[1:] > values[:-1]) & (transaction[1:] == transaction[:-1])
        return np.asarray(np.bincount(transaction[1:][rises], minlength=len(self.count)) == 0)


class _Round:
    """What several rules ask about the same transactions."""

    def __init__(self, inputs: _Side, outputs: _Side, opcodes: Integers) -> None:
        self.inputs, self.outputs, self.opcodes = inputs, outputs, opcodes
        self.amount, self.equal, self.amounts = outputs.commonest(outputs.values)
        self.is_equal = outputs.values == outputs.each(self.amount)
        _, _, self.senders = inputs.commonest(inputs.owners)
        _, _, self.receivers = outputs.commonest(outputs.owners)
        self.unknown = inputs.total(inputs.values < 0)
        self.segwit = outputs.total(opcodes == _SEGWIT)
        # A party's coins cover the amount, so one large coin cannot pay for two parties.
        amount = inputs.each(self.amount)
        shares = inputs.total(
            np.where(inputs.values < 0, amount, np.minimum(inputs.values, amount))
        )
        self.funded = shares // self.equal >= self.amount - self.amount // 50


def _whirlpool(round_: _Round) -> Mask:
    inputs, size = round_.inputs, round_.outputs.count
    surplus = inputs.values - inputs.each(round_.amount)
    remixed = inputs.total(surplus == 0)
    entering = inputs.total((surplus > 0) & (surplus <= WHIRLPOOL_SURPLUS))
    return np.asarray(
        (size <= 10)
        & (inputs.count == size)
        & (round_.equal == size)
        & np.isin(round_.amount, WHIRLPOOL_POOLS)
        & (round_.segwit == size)
        & (round_.receivers == size)
        & (round_.senders == size)
        & (remixed + entering + round_.unknown == size)
        & (remixed + round_.unknown > 0)
    )


def _wasabi1(round_: _Round) -> Mask:
    outputs = round_.outputs
    return np.asarray(
        (round_.equal >= 10)
        & (round_.amount >= WASABI1_RANGE[0])
        & (round_.amount <= WASABI1_RANGE[1])
        & (round_.senders >= round_.equal)
        & round_.funded
        & (round_.amounts >= 3)
        & (round_.segwit == outputs.count)
        & (10 * round_.receivers >= 9 * outputs.count)
    )


def _wasabi2(round_: _Round) -> Mask:
    inputs, outputs = round_.inputs, round_.outputs
    standard = np.isin(outputs.values, WASABI2_DENOMINATIONS)
    # People pay round decimal sums too, but only Wasabi pays powers of two and three.
    telling = outputs.total(standard & (outputs.values % 1000 != 0))
    native = round_.segwit + outputs.total(round_.opcodes == _TAPROOT)
    return np.asarray(
        (round_.senders >= 15)
        & (4 * outputs.total(standard) > 3 * outputs.count)
        & (10 * telling >= outputs.count)
        & (round_.equal >= 2)
        & (10 * native >= 9 * outputs.count)
        & inputs.falling()
        & outputs.falling()
    )


def _joinmarket(round_: _Round) -> Mask:
    inputs, outputs, parties = round_.inputs, round_.outputs, round_.equal
    changes = outputs.count - parties
    # Makers share one script type; only the taker's two outputs may differ from it.
    one_type = np.zeros(len(parties), np.bool_)
    for opcode in (_SEGWIT, _P2SH, _P2PKH):
        other = round_.opcodes != opcode
        one_type |= (outputs.total(other & round_.is_equal) <= 1) & (
            outputs.total(other & ~round_.is_equal) <= 1
        )
    shaped: Mask = (
        (parties >= 3)
        & (round_.amount >= JOINMARKET_SMALLEST)
        & ((changes == parties) | (changes == parties - 1))
        & (round_.senders >= parties)
        & (round_.receivers == outputs.count)
        & (outputs.total(round_.opcodes == OP_RETURN) == 0)
        & one_type
        & round_.funded
    )
    doubtful = shaped & (parties < JOINMARKET_USUAL) & (round_.unknown == 0)
    for at in np.flatnonzero(doubtful).tolist():
        shaped[at] = _shows_a_maker(inputs.of(at), outputs.of(at), int(round_.amount[at]))
    return shaped


def _shows_a_maker(inputs: Integers, outputs: Integers, amount: int) -> bool:
    """Whether one input comes back as the amount and a change, with a maker's small fee added."""
    earned = amount + outputs[outputs != amount, None] - inputs
    return bool(((earned >= -_MAKER_SLACK) & (earned <= _MAKER_SLACK + amount // 200)).any())
