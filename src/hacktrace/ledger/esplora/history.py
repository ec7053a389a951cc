"""Every transaction of one script, through whichever way of paging the server has."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.json import decode

from hacktrace.bitcoin.addresses import address_of
from hacktrace.bitcoin.esplora_json import Count, EsploraTransaction, Status
from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.scripts import ScriptKind, script_kind
from hacktrace.bitcoin.transaction import Transaction
from hacktrace.errors import SourceError
from hacktrace.ledger.esplora.api import Api
from hacktrace.ledger.protocol import LATEST

MAX_HISTORY = 10_000
"""Transactions of one address. More would take a public server hours, and earn a ban."""

_PUSHED_KEY = re.compile(r"(?:21(0[23].{64})|41(0[467].{128}))$")


class Entry(NamedTuple):
    transaction: Transaction
    document: EsploraTransaction

    def revealed_key(self, script: bytes) -> bytes | None:
        """What ends the unlocking script of a spend from this script: for P2PKH, the key."""
        for spent, vin in zip(self.transaction.inputs, self.document.vin, strict=False):
            if spent.script == script and (key := _PUSHED_KEY.search(vin.scriptsig or "")):
                return bytes.fromhex(key[1] or key[2])
        return None


def read_entry(document: EsploraTransaction) -> Entry:
    # A server, unlike a data set, must say whether and where it was confirmed.
    return Entry(document.transaction((document.status or Status()).block()), document)


class _Counts(Struct):
    tx_count: Count


class _Address(Struct):
    chain_stats: _Counts


class History:
    def __init__(self, api: Api, script: bytes, network: Network) -> None:
        self._api = api
        address = script_kind(script) is not ScriptKind.P2PK and address_of(script, network)
        self._name = address or f"the script {script.hex()}"
        self._route = (
            f"/address/{address}"
            if address
            else f"/scripthash/{hashlib.sha256(script).hexdigest()}"
        )

    def oldest_first(self) -> list[Entry]:
        """Within a block the server's order stands, and it can put a child before its parent."""
        try:
            entries = list(self.newest_first())
        except _Incomplete:
            entries = list(self.newest_first())  # a block may have come while we read
        return entries[::-1]

    def newest_first(self) -> Iterator[Entry]:
        """A page's length says nothing, so only the server's own count marks the end."""
        page = self._api.get(f"{self._route}/txs", _read_page)
        yield from page
        # Counted after the first page, so that a new block cannot make the end come early.
        total = self._api.get(self._route, partial(decode, type=_Address)).chain_stats.tx_count
        if total > MAX_HISTORY:
            raise SourceError(
                f"{self._name} has {total:,} transactions, and at most {MAX_HISTORY:,} are read "
                "from a server. Name the outputs as txid:vout, or use an index."
            )
        seen = {entry.transaction.txid: entry.transaction.block for entry in page}
        while len(confirmed := [txid for txid, block in seen.items() if block]) < total:
            page = self._next_page(list(seen), confirmed) if len(seen) < 2 * MAX_HISTORY else []
            if not page:
                raise _Incomplete(
                    f"{self._api.name} counts {total:,} transactions of {self._name} "
                    f"but lists only {len(confirmed):,}."
                )
            seen.update((entry.transaction.txid, entry.transaction.block) for entry in page)
            yield from page

    def first_pages(self) -> list[Entry]:
        """A sample, so a short first page is taken for the whole, and a second is enough."""
        page = self._api.get(f"{self._route}/txs", _read_page)
        confirmed = [entry.transaction.txid for entry in page if entry.transaction.block]
        if LATEST // 2 <= len(confirmed) < LATEST:
            page += self._next_page([entry.transaction.txid for entry in page], confirmed)
        return page

    def _next_page(self, seen: list[str], confirmed: list[str]) -> list[Entry]:
        """Esplora's way, then mempool's. A server refuses the one it lacks, or repeats itself."""
        ways = ["/txs/chain" + (f"/{confirmed[-1]}" if confirmed else "")]
        ways += [f"/txs?after_txid={last}" for last in seen[-1:]]
        known = set(seen)
        for way in ways:
            page = self._api.find(
                self._route + way, _read_page, lambda answer: answer.status in (404, 405, 422)
            )
            if new := [entry for entry in page or [] if entry.transaction.txid not in known]:
                return new
        return []


class _Incomplete(SourceError):
    """The pages ended before the count was reached."""


def _read_page(body: bytes) -> list[Entry]:
    entries = map(read_entry, decode(body, type=list[EsploraTransaction]))
    return list({entry.transaction.txid: entry for entry in entries}.values())
