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

_SHORTEST_PAGE = 10
"""That of mempool on an Electrum backend. Esplora's holds 25, and mempool's own 50."""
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
        self.route = (
            f"/address/{address}"
            if address
            else f"/scripthash/{hashlib.sha256(script).hexdigest()}"
        )

    def whole(self) -> list[Entry]:
        """Newest first. Within a block the server's order stands, whichever is the parent."""
        try:
            return list(self.newest_first())
        except _Incomplete:
            return list(self.newest_first())  # a block may have come while we read

    def newest_first(self) -> Iterator[Entry]:
        """A page's length says nothing, so only the server's own count marks the end."""
        page = self._api.get(f"{self.route}/txs", read_page)
        yield from page
        # Counted after the first page, so that a new block cannot make the end come early.
        total = self._api.get(self.route, partial(decode, type=_Address)).chain_stats.tx_count
        if total > MAX_HISTORY:
            raise SourceError(
                f"{self._name} has {total:,} transactions, and at most {MAX_HISTORY:,} are read "
                "from a server. Name the outputs as txid:vout, or use an index."
            )
        seen = {entry.transaction.txid: entry.transaction.block for entry in page}
        while len(confirmed := [txid for txid, block in seen.items() if block]) < total:
            more = self._next_page(list(seen), confirmed) if len(seen) < 2 * MAX_HISTORY else []
            page = [entry for entry in more or () if entry.transaction.txid not in seen]
            if not page:
                raise _Incomplete(
                    f"{self._api.name} counts {total:,} transactions of {self._name} "
                    f"but lists only {len(confirmed):,}."
                )
            seen.update((entry.transaction.txid, entry.transaction.block) for entry in page)
            yield from page

    def first_pages(self) -> list[Entry]:
        """Newest first: the whole history, or else at least LATEST confirmed transactions."""
        page = self._api.get(f"{self.route}/txs", read_page)
        entries = {entry.transaction.txid: entry for entry in page}
        while len(page) >= _SHORTEST_PAGE:
            confirmed = [txid for txid, entry in entries.items() if entry.transaction.block]
            if len(confirmed) >= LATEST:
                break
            # A sample that is too short would hide a service, so it must not pass for the whole.
            following = self._next_page(list(entries), confirmed)
            if following is None or len(entries) > 10 * LATEST:
                raise SourceError(f"{self._api.name} does not list the history of {self._name}.")
            page = following
            entries |= {entry.transaction.txid: entry for entry in page}
        return list(entries.values())

    def _next_page(self, seen: list[str], confirmed: list[str]) -> list[Entry] | None:
        """Esplora's way, then mempool's. A server refuses the one it lacks, or repeats itself.

        The page is empty at the end of the history, and None if neither way leads further.
        """
        by_chain = "/txs/chain" + (f"/{confirmed[-1]}" if confirmed else "")
        after = [f"/txs?after_txid={last}" for last in seen[-1:]]
        known = set(seen)
        for way in [*after, by_chain] if self._api.lacks_chain_pages else [by_chain, *after]:
            page = self._api.find(
                self.route + way, read_page, lambda answer: answer.status in (404, 405, 422)
            )
            if page is None:
                self._api.lacks_chain_pages |= way == by_chain
            elif not page or not known.issuperset(entry.transaction.txid for entry in page):
                return page
        return None


class _Incomplete(SourceError):
    """The pages ended before the count was reached."""


def read_page(body: bytes) -> list[Entry]:
    entries = map(read_entry, decode(body, type=list[EsploraTransaction]))
    return list({entry.transaction.txid: entry for entry in entries}.values())
