"""How a transaction hands its inputs' stolen parts to its outputs and its fee.

Outputs are filled in order and the fee last. All but `tiho` say how much of the first x satoshis
is stolen, and an output gets the difference between its two ends, so rounding loses nothing.
"""

from collections.abc import Sequence

import numpy as np

from hacktrace.bitcoin.transaction import MAX_MONEY
from hacktrace.errors import InputError
from hacktrace.trace.model import Part
from hacktrace.trace.settings import CONSERVING, Policy
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.layout import (
    FIFO,
    HAIRCUT,
    LIBR,
    LIFO,
    LOWER,
    PARTS,
    TIHO,
    UPPER,
    VALUE,
    WIDTH,
)


def split(policy: Policy, inputs: Sequence[Part], outputs: Sequence[int]) -> tuple[list[int], int]:
    """The stolen part of each output and of the fee.

    >>> split("fifo", [Part(50, 0), Part(30, 30), Part(20, 0)], [25, 65, 9])
    ([0, 30, 0], 0)
    """
    total = sum(value for value, _ in inputs)
    possible = all(0 <= stolen <= value for value, stolen in inputs) and min([0, *outputs]) == 0
    if not (possible and sum(outputs) <= total <= MAX_MONEY):
        raise InputError("No transaction has these amounts.")
    if policy == "poison":
        touched = any(stolen for _, stolen in inputs)
        return [value * touched for value in outputs], (total - sum(outputs)) * touched
    spent, made = (
        np.zeros((len(inputs), WIDTH), np.int64),
        np.zeros((len(outputs), WIDTH), np.int64),
    )
    spent[:, VALUE], made[:, VALUE] = [value for value, _ in inputs], outputs
    spent[:, :PARTS] = np.array([stolen for _, stolen in inputs])[:, None]
    fee, column = spent[:, :PARTS].sum(0, keepdims=True), CONSERVING.index(policy)
    share_out(spent, made, fee, total, True)
    return made[:, column].tolist(), int(fee[0, column])


def share_out(inputs: Integers, outputs: Integers, fee: Integers, total: int, exact: bool) -> None:
    """Move the parts in `fee`, at first those of all inputs, to the outputs.

    Unless the total is exact, the policies that need each input's place hand on nothing, and no
    output is certain to hold anything.
    """
    _largest_first(outputs, fee[0, TIHO])
    if exact:
        for policy in range(FIFO, LIFO + 1):
            _in_line(inputs, outputs, policy)
    end = haircut = libr = 0
    for at in range(len(outputs)):
        value = outputs[at, VALUE]
        end += value
        outputs[at, HAIRCUT] = _scaled(end, fee[0, HAIRCUT], total) - haircut
        haircut += outputs[at, HAIRCUT]
        outputs[at, UPPER] = min(value, fee[0, UPPER])
        if exact:
            outputs[at, LIBR] = max(0, end - (total - fee[0, LIBR])) - libr
            libr += outputs[at, LIBR]
            outputs[at, LOWER] = max(0, value - (total - fee[0, LOWER]))
    for at in range(len(outputs)):
        for policy in range(LOWER):
            fee[0, policy] -= outputs[at, policy]


def _scaled(amount: int, stolen: int, total: int) -> int:
    """amount * stolen // total, although the product does not fit in 64 bits."""
    if stolen == total or amount == 0:
        return amount
    if stolen == 0 or amount == total:
        return stolen
    if float(amount) * stolen < 2.0**62:
        return amount * stolen // total
    # Long division, 11 bits at a time: all the money there is fits in 51.
    quotient = rest = 0
    for shift in range(44, -1, -11):
        rest = (rest << 11) + amount * ((stolen >> shift) & 2047)
        quotient, rest = (quotient << 11) + rest // total, rest % total
    return quotient


def _in_line(inputs: Integers, outputs: Integers, policy: int) -> None:
    """FIFO or LIFO. Within one input the stolen part is spread evenly."""
    step = 1 if policy == FIFO else -1
    source = 0 if policy == FIFO else len(inputs) - 1
    into = passed = given = 0
    for at in range(len(outputs)):
        into += outputs[at, VALUE]
        while into > inputs[source, VALUE]:
            into -= inputs[source, VALUE]
            passed += inputs[source, policy]
            source += step
        stolen = passed + _scaled(into, inputs[source, policy], inputs[source, VALUE])
        outputs[at, policy] = stolen - given
        given = stolen


def _largest_first(outputs: Integers, stolen: int) -> None:
    """TIHO. Bisection finds the smallest output that gets anything, so nothing is sorted."""
    low = high = 0
    for at in range(len(outputs)):
        low += outputs[at, VALUE]
        high = max(high, outputs[at, VALUE])
    low, high = (high if stolen <= high else 0), (0 if stolen >= low else high)
    while low < high:
        middle, held = (low + high + 1) >> 1, 0
        for at in range(len(outputs)):
            held += outputs[at, VALUE] * (outputs[at, VALUE] >= middle)
        low, high = (middle, high) if held >= stolen else (low, middle - 1)
    for at in range(len(outputs)):
        if outputs[at, VALUE] > low:
            outputs[at, TIHO] = outputs[at, VALUE]
            stolen -= outputs[at, VALUE]
    for at in range(len(outputs)):
        if outputs[at, VALUE] == low:
            outputs[at, TIHO] = min(low, stolen)
            stolen -= outputs[at, TIHO]
