"""Which output of a transaction probably went back to its sender. It never merges clusters."""

from collections.abc import Callable
from typing import NamedTuple

from hacktrace.bitcoin.coinjoin import CoinJoin
from hacktrace.bitcoin.scripts import is_unspendable, owner_script, script_kind
from hacktrace.bitcoin.transaction import Input, Output, Transaction

ROUND_SATOSHIS = 10_000
_Sign = Callable[[tuple[Input, ...], dict[int, Output]], list[int]]


class Change(NamedTuple):
    vout: int
    reasons: tuple[str, ...]


def likely_change(transaction: Transaction, coinjoin: CoinJoin | None) -> Change | None:
    """An output that pays an input's address; otherwise one on which the weaker signs agree."""
    inputs = transaction.inputs
    outputs = {
        vout: output
        for vout, output in enumerate(transaction.outputs)
        if not is_unspendable(output.script)
    }
    if not inputs or len(outputs) < 2 or coinjoin:
        return None
    senders = {owner_script(spent.script) for spent in inputs if spent.script is not None}
    if back := [vout for vout, paid in outputs.items() if owner_script(paid.script) in senders]:
        return Change(max(back, key=lambda vout: outputs[vout].value), (_REUSE,))
    # In a batch, some payment shows each of these signs by chance.
    if len(outputs) > 2:
        return None
    pointed = {why: vouts[0] for why, sign in _SIGNS if len(vouts := sign(inputs, outputs)) == 1}
    named = set(pointed.values())
    return Change(named.pop(), tuple(pointed)) if len(named) == 1 else None


def _of_the_inputs_type(inputs: tuple[Input, ...], outputs: dict[int, Output]) -> list[int]:
    kinds = {None if spent.script is None else script_kind(spent.script) for spent in inputs}
    return [vout for vout, output in outputs.items() if {script_kind(output.script)} == kinds]


def _not_round(inputs: tuple[Input, ...], outputs: dict[int, Output]) -> list[int]:
    return [vout for vout, output in outputs.items() if output.value % ROUND_SATOSHIS]


def _below_every_input(inputs: tuple[Input, ...], outputs: dict[int, Output]) -> list[int]:
    smallest = min(spent.value or 0 for spent in inputs) if len(inputs) > 1 else 0
    return [vout for vout, output in outputs.items() if output.value < smallest]


_REUSE = "it pays an address that also funds the transaction"
_SIGNS: tuple[tuple[str, _Sign], ...] = (
    ("only it has the inputs' script type", _of_the_inputs_type),
    ("the other output is a round amount", _not_round),
    ("had it been the payment, one input would have been enough", _below_every_input),
)
