"""Whether a spend of traced coins is followed, and if not, why."""

from typing import NamedTuple

from hacktrace.compiled import kernel
from hacktrace.ledger.graph import NOBODY
from hacktrace.trace.engine.heap import Integers, count_below, pop, push
from hacktrace.trace.engine.layout import (
    COLLECTOR,
    FLAG_BITS,
    OUTPUT,
    OWNER,
    SERVICE,
    STRANGERS_IN_A_SWEEP,
    STRANGERS_INTO_A_SERVICE,
    SUSPECT,
    UPPER,
    VALUE,
)


class Flags(NamedTuple):
    """Each is sorted, and an entry is a number shifted left by FLAG_BITS, plus its flags."""

    owners: Integers
    outputs: Integers
    transactions: Integers


class Floors(NamedTuple):
    dust: int
    dilution: float
    diluted_below: int
    """More than this is followed however diluted it is."""
    transactions: int
    hops: int
    needs_order: bool
    detect_services: bool


@kernel
def flags_in(table: Integers, number: int) -> int:
    at = count_below(table, len(table), number << FLAG_BITS)
    if at < len(table) and table[at] >> FLAG_BITS == number:
        return int(table[at] - (number << FLAG_BITS))
    return 0


@kernel
def count_strangers(
    inputs: Integers, mixes: Integers, mix_edges: int, heap: Integers
) -> tuple[int, int]:
    """How many of the inputs' owners bring traced coins, and how many bring none.

    `mixes` has the first output and the end of each CoinJoin that the trace entered. What comes
    out of one may well be the thief's again, so it is no stranger's.
    """
    strangers = traced = 0
    for at in range(len(inputs)):
        if inputs[at, UPPER]:
            push(heap, 2 * inputs[at, OWNER])
        elif inputs[at, OWNER] == NOBODY:
            strangers += 1
        elif count_below(mixes, mix_edges, inputs[at, OUTPUT] + 1) % 2 == 0:
            push(heap, 2 * inputs[at, OWNER] + 1)
    last = -1
    while heap[0]:
        key = pop(heap)
        if key >> 1 != last:
            strangers += key & 1
            traced += 1 - (key & 1)
        last = key >> 1
    return traced, strangers


@kernel
def is_sweep(
    inputs: int, outputs: Integers, traced: int, strangers: int, senders: int, receivers: int
) -> bool:
    """Whether a service gathers its customers' deposits here.

    `senders` are the flags that any traced input has, and `receivers` those that all outputs have.
    """
    if receivers & COLLECTOR or (receivers & SERVICE and senders & SUSPECT):
        return True
    if 2 * strangers < traced:
        return False  # a thief gathers the loot
    if receivers & SERVICE:
        return strangers >= STRANGERS_INTO_A_SERVICE
    paid = 0
    for at in range(len(outputs)):
        paid += outputs[at, VALUE] > 0
    return strangers >= STRANGERS_IN_A_SWEEP and paid <= max(2, inputs // 4)
