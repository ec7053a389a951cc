"""Which outputs of a transaction a wallet paid out, going by the amount in its history."""

from collections.abc import Iterable
from itertools import combinations
from math import comb

from hacktrace.bitcoin.transaction import Transaction
from hacktrace.errors import InputError
from hacktrace.money.unit import BITCOIN
from hacktrace.trace.utxo.histories.model import Payment
from hacktrace.wording import counted, exact

_SHOWN = 20
_MOST_SUBSETS = 50_000
_MOST_FEE = 1_000_000
"""What a lone output may fall short of the amount by, where nothing states the fee."""


def outputs_paid(
    payment: Payment, transaction: Transaction, names: list[str], excluded: set[int]
) -> frozenset[int]:
    """Those that add up to what the wallet says it paid. The rest is its change."""
    row, outputs = payment.first, transaction.outputs
    worth = with_value(transaction)
    if payment.vouts and payment.vouts <= worth:
        return payment.vouts
    addressed = frozenset(at for at in worth if names[at] in payment.addresses)
    spent_from = {spent.script for spent in transaction.inputs}
    returned = {at for at in worth if outputs[at].script in spent_from}
    if row.amount is None:
        if (excluded or len(worth - returned) == 1) and not addressed - returned:
            return worth - returned
        if addressed - returned:
            return addressed - returned
        cause = "it has no amount in bitcoin that would tell the payment from the change"
        raise _which_outputs(payment, transaction, names, cause)
    fits = fitting(payment, transaction, (at for at in worth if names[at] != payment.owner))
    if addressed - returned:
        # Another customer in an exchange's batch may be paid the same, and its fee is its own.
        values = {at: outputs[at].value for at in addressed}
        net = _subsets(values, row.amount - (row.fee or 0)) - {frozenset()}
        fits = {each for each in fits if each & addressed or not each} or net
    if not fits and _is_swept(payment, transaction, worth):
        return worth
    for likely in (
        {each for each in fits if each == addressed},
        {each for each in fits if each.isdisjoint(excluded)},
        {each for each in fits if each.isdisjoint(returned)},
    ):
        fits = (likely & fits) or fits
    amount = exact(row.amount, BITCOIN)
    if len(fits) != 1:
        cause = f"{'several choices of' if fits else 'no'} outputs add up to its {amount}"
        advice = "" if fits else _advice_on_misfit(payment, transaction)
        raise _which_outputs(payment, transaction, names, cause, advice)
    (paid,) = fits
    if not paid:
        raise InputError(
            f"{row.place}: {row.txid} paid only its fee, and the rest stayed in the wallet. Leave "
            f"it out with `excluded={row.txid}`."
        )
    if payment.owner and len(paid) > 1 and not returned and not excluded:
        cause = "the history of one address does not show whether an output is its wallet's change"
        raise _which_outputs(payment, transaction, names, cause)
    return paid


def fitting(
    payment: Payment, transaction: Transaction, among: Iterable[int]
) -> set[frozenset[int]]:
    """Each choice of outputs that adds up to the payment."""
    values = {at: transaction.outputs[at].value for at in among}
    return {each for paid in _amounts_paid(payment, transaction) for each in _subsets(values, paid)}


def with_value(transaction: Transaction) -> frozenset[int]:
    """The outputs that hold anything."""
    return frozenset(at for at, output in enumerate(transaction.outputs) if output.value)


def _fee(transaction: Transaction) -> int | None:
    values = [spent.value for spent in transaction.inputs]
    if None in values:
        return None
    return sum(filter(None, values)) - sum(output.value for output in transaction.outputs)


def _amounts_paid(payment: Payment, transaction: Transaction) -> set[int]:
    row, fee = payment.first, _fee(transaction)
    amount, fee = row.amount or 0, row.fee if fee is None else fee
    with_fee = set() if row.includes_fee is False or fee is None else {amount - fee}
    return with_fee | (set() if row.includes_fee else {amount})


def _is_swept(payment: Payment, transaction: Transaction, worth: frozenset[int]) -> bool:
    """Into one output, for a fee that neither the file nor the ledger states."""
    if len(worth) != 1 or payment.first.fee or _fee(transaction) is not None:
        return False
    return 0 <= (payment.first.amount or 0) - value_of(transaction, worth) <= _MOST_FEE


def _subsets(values: dict[int, int], total: int) -> set[frozenset[int]]:
    """Those that add up to `total`. Of many values, only the few paid or the few kept are tried."""
    found, rest = set(), sum(values.values()) - total
    for size in range(len(values) // 2 + 1):
        if size > 1 and comb(len(values), size) > _MOST_SUBSETS:
            break
        for few in combinations(values, size):
            held = sum(values[at] for at in few)
            if held == total:
                found.add(frozenset(few))
            if held == rest:
                found.add(frozenset(values.keys() - few))
    return found


def value_of(transaction: Transaction, vouts: Iterable[int]) -> int:
    return sum(transaction.outputs[vout].value for vout in vouts)


def _advice_on_misfit(payment: Payment, transaction: Transaction) -> str:
    """A thief may empty several wallets at once, and then no output is this wallet's loss alone."""
    values = {at: spent.value for at, spent in enumerate(transaction.inputs) if spent.value}
    if len(fits := _subsets(values, payment.first.amount or 0)) == 1:
        coins = " ".join(str(transaction.inputs[at].outpoint) for at in sorted(fits.pop()))
        return (
            " It spends other coins too. To follow only those of this history, name these as the "
            f"seeds in place of the file: {coins}."
        )
    return " If the file's amounts were misread, say what they count: `unit=BTC`, mBTC or sat."


def _which_outputs(
    payment: Payment, transaction: Transaction, names: list[str], cause: str, advice: str = ""
) -> InputError:
    outputs = transaction.outputs
    largest = sorted(range(len(outputs)), key=lambda at: -outputs[at].value)[:_SHOWN]
    lines = [
        f"\n  {transaction.txid}:{at}  {BITCOIN.format(outputs[at].value)}  {names[at][:90]}"
        for at in sorted(largest)
    ]
    hidden = len(outputs) - len(lines)
    return InputError(
        f"{payment.first.place}: {cause}. Which outputs were stolen? Name them as further seeds "
        f"after the file.{advice} The outputs are:{''.join(lines)}"
        + f"\n  and {counted(hidden, 'smaller one')}"
        * bool(hidden)
    )
