"""The policies and the walk, written the slow and obvious way with Python's own numbers."""

from fractions import Fraction
from itertools import accumulate, pairwise
from math import floor

from hacktrace import Outpoint


def split(policy, inputs, outputs):
    """The stolen part of each output, and last of the fee."""
    total, stolen = sum(value for value, _ in inputs), sum(part for _, part in inputs)
    places = [*outputs, total - sum(outputs)]
    if policy == "lower":
        return [max(0, value - (total - stolen)) for value in places]
    if policy == "upper":
        return [min(value, stolen) for value in places]
    if policy == "tiho":
        parts = [0] * len(places)
        for at in [*sorted(range(len(outputs)), key=lambda at: -outputs[at]), len(outputs)]:
            parts[at] = min(places[at], stolen - sum(parts))
        return parts
    line = {
        "haircut": [(total, stolen)],
        "fifo": inputs,
        "lifo": inputs[::-1],
        "libr": [(total - stolen, 0), (stolen, stolen)],
    }[policy]

    def among_the_first(satoshis):
        found = 0
        for value, part in line:
            taken = min(value, satoshis)
            found, satoshis = found + (value and Fraction(part * taken, value)), satoshis - taken
        return floor(found)

    return [b - a for a, b in pairwise(map(among_the_first, accumulate(places, initial=0)))]


def follow(policy, transactions, seed):
    """The stolen part of every output, with no stops, and the stolen part of the fees."""
    parts, fees = {}, 0
    for each in transactions:
        inputs = [(spent.value, parts.get(spent.outpoint, 0)) for spent in each.inputs]
        *made, fee = split(policy, inputs, [output.value for output in each.outputs])
        parts |= {Outpoint(each.txid, vout): part for vout, part in enumerate(made)}
        fees += fee
        if each.txid == seed.txid:
            parts[seed] = each.outputs[seed.vout].value
    return {outpoint: part for outpoint, part in parts.items() if part}, fees
