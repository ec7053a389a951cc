"""A wallet's history: what each transaction did to its balance."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path


@dataclass(frozen=True)
class HistoryRow:
    place: str
    txid: str
    outgoing: bool
    amount: int | None
    """In satoshis, without its sign. None if the file has no amount in bitcoin."""
    fee: int | None = None
    time: datetime | None = None
    includes_fee: bool | None = None
    address: str | None = None
    vout: int | None = None


@dataclass(frozen=True)
class History:
    path: Path
    rows: tuple[HistoryRow, ...]
    owner: str | None = None
    """Set for the history of one address, which does not know the rest of its wallet."""
    off_chain: int = 0
    """Outgoing rows that have no txid, such as Lightning payments."""
    is_list: bool = False
    """It only lists the theft's txids with their amounts, and so has no row to choose."""


@dataclass(frozen=True)
class Payment:
    """All the rows of one transaction that took more from the wallet than its fee."""

    first: HistoryRow
    """With the net amount of them all."""
    addresses: frozenset[str]
    vouts: frozenset[int]
    owner: str | None


def payments_in(histories: Iterable[History]) -> dict[str, Payment]:
    """By txid. Rows that overlapping exports share count once."""
    rows: dict[str, dict[HistoryRow, HistoryRow]] = {}
    owners: dict[str, str | None] = {}
    for history in histories:
        for row in history.rows:
            rows.setdefault(row.txid, {}).setdefault(replace(row, place="", time=None), row)
            if row.outgoing:
                owners.setdefault(row.txid, history.owner)
    payments = {txid: _payment([*rows[txid].values()], owner) for txid, owner in owners.items()}
    return {txid: payment for txid, payment in payments.items() if payment}


def _payment(rows: list[HistoryRow], owner: str | None) -> Payment | None:
    sent = [row for row in rows if row.outgoing]
    first = replace(sent[0], amount=None)
    if all(row.amount is not None for row in rows):
        # A move between the wallet's own accounts is listed as both sent and received.
        net = sum((row.amount or 0) * (1 if row.outgoing else -1) for row in rows)
        fee = next((row.fee for row in sent if row.fee), None)
        if net <= 0 or (net == fee and first.includes_fee is not False):
            return None
        first = replace(first, amount=net, fee=fee)
    addresses = frozenset(row.address for row in sent if row.address)
    return Payment(first, addresses, frozenset(r.vout for r in sent if r.vout is not None), owner)
