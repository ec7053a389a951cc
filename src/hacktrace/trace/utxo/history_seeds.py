"""Which payments in a wallet's history are the theft, and which of their outputs were paid out."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import combinations
from math import comb

from hacktrace.bitcoin.addresses import owner_name
from hacktrace.bitcoin.transaction import Transaction
from hacktrace.errors import InputError
from hacktrace.ledger.protocol import Ledger
from hacktrace.money.unit import BITCOIN
from hacktrace.notices import Notice
from hacktrace.trace.settings import Seeds
from hacktrace.trace.utxo.history import History, Payment, payments_in
from hacktrace.trace.utxo.targets import normalise_target, transaction_in
from hacktrace.wording import counted, exact, listed, moment

_SHOWN = 20
_MOST_SUBSETS = 50_000
_CLOCK_DOUBT = timedelta(hours=38)
"""A row may have only a date, and that in any time zone."""
_MOST_FEE = 1_000_000
"""What a lone output may fall short of the amount by, where nothing states the fee."""


def seeds_from_histories(
    histories: Sequence[History], seeds: Seeds, ledger: Ledger
) -> tuple[Seeds, tuple[Notice, ...]]:
    """`seeds` are those given beside the histories. The result names outputs, and needs no file."""
    payments = payments_in(histories)
    files = listed([str(history.path) for history in histories])
    for row in (row for history in histories for row in history.rows):
        if row.txid in seeds.given and row.txid not in payments:
            raise InputError(
                f"{row.place}: {row.txid} took nothing from the wallet, so it cannot be the theft. "
                "Name an outgoing payment, or one of its outputs as txid:vout."
            )
    chosen = _choose(files, payments, seeds, ledger)
    given = [seed for seed in seeds.given if seed not in payments]
    stolen = kept = 0
    for payment in chosen:
        transaction = _transaction(payment, ledger)
        names = [owner_name(each.script, ledger.network) for each in transaction.outputs]
        points = [f"{transaction.txid}:{vout}" for vout in range(len(names))]
        excluded = {at for at, n in enumerate(names) if {n, points[at]} & {*seeds.excluded}}
        taken = frozenset(at for at, point in enumerate(points) if point in seeds.given)
        taken = taken or _outputs_paid(payment, transaction, names, excluded)
        # What is excluded stays among the seeds, so that the case records it as left out.
        given += [points[at] for at in sorted(taken | excluded)]
        paid = _total(transaction, taken - excluded)
        stolen, kept = stolen + paid, kept + _total(transaction, range(len(names))) - paid
    used = {row.txid for history in histories for row in history.rows}
    used -= {seed.partition(":")[0] for seed in given}
    resolved = Seeds(
        given=tuple(dict.fromkeys(given)),
        excluded=tuple(target for target in seeds.excluded if target not in used),
        since=None if all(map(transaction_in, given)) else seeds.since,
    )
    return resolved, _notices(histories, len(chosen), len(payments), stolen, kept)


def _notices(
    histories: Sequence[History], count: int, payments: int, stolen: int, kept: int
) -> tuple[Notice, ...]:
    files = listed([history.path.name for history in histories])
    amount = exact(stolen, BITCOIN)
    notices = [Notice("history_read", files=files, count=count, payments=payments, amount=amount)]
    if kept:
        notices.append(Notice("history_change_left_out", amount=exact(kept, BITCOIN)))
    for history in histories:
        if history.owner:
            notices.append(
                Notice("history_of_address", file=history.path.name, owner=history.owner)
            )
        if history.off_chain:
            notices.append(
                Notice("history_off_chain", file=history.path.name, count=history.off_chain)
            )
    return tuple(notices)


def _choose(
    files: str, payments: dict[str, Payment], seeds: Seeds, ledger: Ledger
) -> list[Payment]:
    if not payments:
        raise InputError(
            f"{files} lists no payment of bitcoin out of the wallet, and only such a payment can "
            "be the theft. Export the history again after the theft. If it is the thief's wallet, "
            "name its addresses or the stolen outputs in place of the file."
        )
    named = [payments[txid] for txid in payments if txid in seeds.names]
    if named and not seeds.all_payments:
        return named
    left = [
        payment
        for txid, payment in payments.items()
        if txid not in seeds.excluded
        and (txid in seeds.names or _is_since(payment, seeds.since, ledger))
    ]
    if not left:
        raise InputError(
            f"`since` and `excluded` leave none of the payments in {files}. Give an earlier time, "
            f"or name the theft's txid after the file. The payments are:{_list(payments.values())}"
        )
    if len(left) > 1 and not seeds.all_payments:
        raise InputError(
            f"{files} lists {len(left):,} payments out of the wallet. Which are the theft? Name "
            "their txids as further seeds after the file. If they all are, add `all_payments`, and "
            f"leave out the owner's own with `since` or `excluded`. The payments are:{_list(left)}"
        )
    return left


def _is_since(payment: Payment, since: datetime | None, ledger: Ledger) -> bool:
    """The ledger is asked only in doubt, since a server would learn the victim's whole wallet."""
    row = payment.first
    if since is None or (row.time and row.time >= since):
        return True
    if (row.time and row.time < since - _CLOCK_DOUBT) or not transaction_in(row.txid):
        return row.time is None
    found = ledger.transaction(row.txid)
    if found is None or found.block is None:
        return row.time is None
    return datetime.fromtimestamp(found.block.time, UTC) >= since


def _list(payments: Iterable[Payment]) -> str:
    rows = [payment.first for payment in payments]
    rows.sort(key=lambda row: row.time or datetime.max.replace(tzinfo=UTC))
    lines = [
        (
            row.txid[:140],
            moment(row.time) if row.time else None,
            BITCOIN.format(row.amount) if row.amount else None,
            f"({row.place.rpartition(', ')[2]})",
        )
        for row in rows[-_SHOWN:]
    ]
    more = [f"{len(rows) - _SHOWN:,} earlier ones, and"] * (len(rows) > _SHOWN)
    return "".join(f"\n  {text}" for text in more + ["  ".join(filter(None, x)) for x in lines])


def _transaction(payment: Payment, ledger: Ledger) -> Transaction:
    row = payment.first
    try:
        named = transaction_in(normalise_target(row.txid, ledger.network))
    except InputError as error:
        raise InputError(f"{row.place}: {error}") from None
    found = ledger.transaction(named[0]) if named else None
    if found is None or found.block is None:
        raise InputError(
            f"{row.place}: there is no confirmed transaction {row.txid} in {ledger.describe()}. "
            "Check that the data covers its block. If it was replaced and never confirmed, leave "
            f"it out with `excluded={row.txid}`."
        )
    return found


def _outputs_paid(
    payment: Payment, transaction: Transaction, names: list[str], excluded: set[int]
) -> frozenset[int]:
    """Those that add up to what the wallet says it paid. The rest is its change."""
    row, outputs = payment.first, transaction.outputs
    worth = frozenset(at for at, output in enumerate(outputs) if output.value)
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
    values = {at: outputs[at].value for at in worth if names[at] != payment.owner}
    fits = {each for paid in _amounts_paid(payment, transaction) for each in _subsets(values, paid)}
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
    return 0 <= (payment.first.amount or 0) - _total(transaction, worth) <= _MOST_FEE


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


def _total(transaction: Transaction, vouts: Iterable[int]) -> int:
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
