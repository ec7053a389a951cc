"""The Ledger protocol, answered by a server."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from math import inf
from multiprocessing.pool import ThreadPool
from typing import Annotated, Self
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from msgspec.json import decode, encode

from hacktrace.bitcoin.esplora_json import EsploraTransaction, Status
from hacktrace.bitcoin.networks import MAINNET, NETWORKS, Network, network_with_genesis
from hacktrace.bitcoin.scripts import is_unspendable, owner_script
from hacktrace.bitcoin.transaction import BlockRef, Outpoint, Transaction
from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.esplora.api import HASH, MALFORMED, Api, no_such, require
from hacktrace.ledger.esplora.cache import AnswerCache
from hacktrace.ledger.esplora.history import Entry, History, read_entry
from hacktrace.ledger.order import parents_first
from hacktrace.ledger.protocol import Spend
from hacktrace.runtime.home import cache_folder
from hacktrace.runtime.http import Server


class _Outspend(Struct):
    spent: bool
    txid: Annotated[str, Meta(pattern=r"^(?:[0-9a-f]{64})?\Z")] | None = None
    status: Status | None = None

    def said(self) -> Spend | str | bool:
        """As much as the server says: the spend, its txid, or whether there is one."""
        if not self.spent or not self.txid:
            return self.spent
        status = self.status or Status()
        return self.txid if status.confirmed is None else Spend(self.txid, status.block())


class EsploraLedger:
    """An Esplora or mempool server, given by the URL of its API. Threads may share it.

    Each call of `tip` starts a fresh view: what could have changed since is asked again.
    With `cache`, confirmed answers are also kept on disk for later runs.
    """

    def __init__(
        self, url: str, *, proxy: str | None = None, cache: bool = True, parallel: int = 4
    ) -> None:
        self._server = Server(url, proxy=proxy)
        self.name = self._server.name
        self.parallel = parallel
        self._url = url
        self._api = Api(self._server)
        self._cache = AnswerCache(cache_folder() / "esplora" if cache else None, url)
        # Its threads, unlike an executor's, do not make Ctrl-C wait for a silent server.
        self._pool = ThreadPool(parallel)
        self._starting = threading.Lock()
        self._tip: BlockRef | None = None
        self._transactions: dict[str, Transaction] = {}
        self._spends: dict[str, tuple[Spend | None, ...]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.terminate()
        self._server.close()
        self._cache.close()

    @property
    def requests(self) -> int:
        """How many were sent, retries included."""
        return self._server.requests

    @cached_property
    def network(self) -> Network:
        self._view()
        genesis = self._api.genesis_hash()
        if genesis is None:
            # It holds only part of a chain. By convention, its path names any test network.
            path = urlsplit(self._url).path.split("/")
            return next((n for n in NETWORKS if {n.name, n.name.rstrip("3")} & {*path}), MAINNET)
        if network := network_with_genesis(genesis):
            return network
        raise InputError(f"{self.name} serves a chain that is not Bitcoin: it starts at {genesis}.")

    def describe(self) -> str:
        return f"the server {self.name}"

    def tip(self) -> BlockRef:
        tip = self._api.tip()
        self._cache.advance(tip, self._api.hash_at)
        self._tip, self._transactions, self._spends = tip, {}, {}
        return tip

    def block_at(self, height: int) -> BlockRef | None:
        tip = self._view()
        block_hash = self._api.hash_at(height) if height >= 0 else None
        if block_hash is None:
            return None
        return tip if block_hash == tip.hash else self._api.block(block_hash)

    def transaction(self, txid: str) -> Transaction | None:
        def read(body: bytes) -> Entry:
            entry = read_entry(decode(body, type=EsploraTransaction))
            require(entry.transaction.txid == txid, "It is another transaction")
            return entry

        if txid not in self._transactions:
            route = _route_of(txid)
            if cached := self._cached(route, read):
                self._transactions[txid] = cached.transaction
            elif entry := self._api.find(route, read, no_such("transaction")):
                self._remember(entry)
        return self._transactions.get(txid)

    def spenders(self, txid: str) -> tuple[str | None, ...]:
        return tuple(spend and spend.txid for spend in self.spends(txid))

    def spends(self, txid: str) -> tuple[Spend | None, ...]:
        if txid not in self._spends:
            self._spends[txid] = self._find_spends(self._required(txid))
        return self._spends[txid]

    def outputs_to(self, script: bytes) -> list[Outpoint]:
        """A server files P2PK apart, so those outputs are found only once the key is known."""
        owner = owner_script(script)
        entries = self._history(owner)
        key = next(filter(None, (entry.revealed_key(owner) for entry in entries)), None)
        by_key = bytes([len(key)]) + key + b"\xac" if key and script == owner else script
        if by_key != owner and owner_script(by_key) == owner:
            entries += self._history(by_key)
        return [
            Outpoint(transaction.txid, vout)
            for transaction in _in_chain_order([entry.transaction for entry in entries])
            for vout, output in enumerate(transaction.outputs)
            if owner_script(output.script) == owner
        ]

    def latest(self, script: bytes) -> list[Transaction]:
        entries = History(self._api, script, self.network).first_pages()
        return _in_chain_order([entry.transaction for entry in entries])

    def each[T, R](self, question: Callable[[T], R], items: Iterable[T]) -> list[R | SourceError]:
        def ask(item: T) -> R | SourceError:
            try:
                return question(item)
            except SourceError as error:
                return error

        return self._pool.map(ask, items, chunksize=1)

    def _view(self) -> BlockRef:
        with self._starting:
            return self._tip or self.tip()

    def _is_settled(self, block: BlockRef | None) -> bool:
        return block is not None and block.height <= self._view().height

    def _cached[T](self, route: str, read: Callable[[bytes], T]) -> T | None:
        if body := self._cache.get(route, self._view()):
            with suppress(*MALFORMED):
                return read(body)
        return None

    def _remember(self, entry: Entry) -> None:
        transaction = entry.transaction
        self._transactions[transaction.txid] = transaction
        if self._is_settled(transaction.block):
            self._cache.put(_route_of(transaction.txid), self._view(), encode(entry.document))

    def _required(self, txid: str) -> Transaction:
        if transaction := self.transaction(txid):
            return transaction
        raise SourceError(f"{self.name} does not have the transaction {txid}.")

    def _history(self, script: bytes) -> list[Entry]:
        entries = History(self._api, script, self.network).oldest_first()
        for entry in entries:
            self._remember(entry)
        return entries

    def _find_spends(self, parent: Transaction) -> tuple[Spend | None, ...]:
        route = f"{_route_of(parent.txid)}/outspends"
        if cached := self._cached(route, lambda body: decode(body, type=tuple[Spend | None, ...])):
            return cached
        said = self._api.get(route, lambda body: _read_outspends(body, len(parent.outputs)))
        # A server that asks a node's set of unspent outputs calls an OP_RETURN spent.
        live = [v for v, output in enumerate(parent.outputs) if not is_unspendable(output.script)]
        found = {vout: self._complete(parent, vout, said[vout]) for vout in live}
        spends = tuple(found.get(vout) for vout in range(len(said)))
        if all(spend and self._is_settled(spend.block) for spend in found.values()):
            self._cache.put(route, self._view(), encode(spends))
        return spends

    def _complete(self, parent: Transaction, vout: int, said: Spend | str | bool) -> Spend | None:
        if isinstance(said, Spend):
            return said
        if isinstance(said, str):
            return Spend(said, self._required(said).block)
        return self._search_spender(parent, vout) if said else None

    def _search_spender(self, parent: Transaction, vout: int) -> Spend:
        outpoint = Outpoint(parent.txid, vout)
        for entry in History(self._api, parent.outputs[vout].script, self.network).newest_first():
            if any(spent.outpoint == outpoint for spent in entry.transaction.inputs):
                self._remember(entry)
                return Spend(entry.transaction.txid, entry.transaction.block)
        raise SourceError(f"{self.name} says that {outpoint} is spent, but not by what.")


def _route_of(txid: str) -> str:
    if not HASH.fullmatch(txid):
        raise InputError(f"{txid!r:.80} is not a txid of 64 lower-case hex digits.")
    return f"/tx/{txid}"


def _in_chain_order(transactions: list[Transaction]) -> list[Transaction]:
    by_height = sorted(transactions, key=lambda each: each.block.height if each.block else inf)
    named = {each.txid: each for each in by_height}
    parents = {
        txid: [spent.outpoint.txid for spent in each.inputs if spent.outpoint]
        for txid, each in named.items()
    }
    return [named[txid] for txid in parents_first(parents)]


def _read_outspends(body: bytes, outputs: int) -> list[Spend | str | bool]:
    entries = decode(body, type=list[_Outspend])
    require(len(entries) == outputs, f"The transaction has {outputs} outputs")
    return [entry.said() for entry in entries]
