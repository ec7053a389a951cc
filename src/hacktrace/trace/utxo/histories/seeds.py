"""Which payments in a wallet's history are the theft, as seeds that need no file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hacktrace.bitcoin.addresses import owner_name
from hacktrace.bitcoin.transaction import Transaction
from hacktrace.errors import InputError
from hacktrace.ledger.protocol import Ledger
from hacktrace.money.unit import BITCOIN
from hacktrace.notices import Notice
from hacktrace.trace.settings import Seeds
from hacktrace.trace.utxo.histories.model import History, Payment, payments_in
from hacktrace.trace.utxo.histories.outputs import fitting, outputs_paid, value_of, with_value
from hacktrace.trace.utxo.targets import normalise_target, transaction_in
from hacktrace.wording import exact, listed, moment

_SHOWN = 20
_CLOCK_DOUBT = timedelta(hours=38)
"""A row may have only a date, and that in any time zone."""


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
        names, points, excluded = _outputs_of(transaction, seeds, ledger)
        taken = frozenset(at for at, point in enumerate(points) if point in seeds.given)
        taken = taken or outputs_paid(payment, transaction, names, excluded)
        # What is excluded stays among the seeds, so that the case records it as left out.
        given += [points[at] for at in sorted(taken | excluded)]
        paid = value_of(transaction, taken - excluded)
        stolen, kept = stolen + paid, kept + value_of(transaction, range(len(names))) - paid
    used = {row.txid for history in histories for row in history.rows}
    used -= {seed.partition(":")[0] for seed in given}
    resolved = Seeds(
        given=tuple(dict.fromkeys(given)),
        excluded=tuple(target for target in seeds.excluded if target not in used),
        since=None if all(map(transaction_in, given)) else seeds.since,
    )
    return resolved, _notices(histories, len(chosen), len(payments), stolen, kept)


def seeds_from_amounts(
    lists: Sequence[History], seeds: Seeds, ledger: Ledger
) -> tuple[Seeds, tuple[Notice, ...]]:
    """A listed txid stands for the outputs that its amount fits. If none fit, it stays whole."""
    narrowed, kept, whole = {}, 0, {*seeds.given}
    for txid, payment in payments_in(lists).items():
        transaction = ledger.transaction(txid) if txid in whole and payment.first.amount else None
        if transaction is None or not (
            fits := fitting(payment, transaction, with_value(transaction))
        ):
            continue
        if frozenset() in fits or with_value(transaction) in fits:
            continue
        names, points, excluded = _outputs_of(transaction, seeds, ledger)
        paid = frozenset(at for at, point in enumerate(points) if point in whole)
        paid = paid or outputs_paid(payment, transaction, names, excluded)
        narrowed[txid] = [points[at] for at in sorted(paid | excluded)]
        kept += value_of(transaction, with_value(transaction) - paid)
    given = [target for seed in seeds.given for target in narrowed.get(seed, [seed])]
    files = listed([each.path.name for each in lists])
    notice = Notice(
        "amounts_chose_outputs", files=files, count=len(narrowed), amount=exact(kept, BITCOIN)
    )
    return replace(seeds, given=tuple(dict.fromkeys(given))), (notice,) * bool(narrowed)


def _outputs_of(
    transaction: Transaction, seeds: Seeds, ledger: Ledger
) -> tuple[list[str], list[str], set[int]]:
    """Each output's address and txid:vout, and which of them are excluded."""
    names = [owner_name(each.script, ledger.network) for each in transaction.outputs]
    points = [f"{transaction.txid}:{vout}" for vout in range(len(names))]
    return names, points, {at for at, n in enumerate(names) if {n, points[at]} & {*seeds.excluded}}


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
