"""The Ledger protocol, answered by a server."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from math import inf
from multiprocessing.pool import ThreadPool
from typing import Self
from urllib.parse import urlsplit

from msgspec.json import decode, encode

from hacktrace.bitcoin.esplora_json import EsploraTransaction
from hacktrace.bitcoin.networks import MAINNET, NETWORKS, Network, network_with_genesis
from hacktrace.bitcoin.scripts import is_unspendable, owner_script
from hacktrace.bitcoin.transaction import BlockRef, Outpoint, Transaction
from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.esplora.api import MALFORMED, Api, no_such, require
from hacktrace.ledger.esplora.cache import AnswerCache
from hacktrace.ledger.esplora.history import Entry, History, read_entry, read_page
from hacktrace.ledger.esplora.outspends import (
    MAX_BATCH,
    Said,
    ask_batch,
    ask_one,
    route_of_outspends,
)
from hacktrace.ledger.esplora.standing import RECHECKS, StandingAnswers, Subject
from hacktrace.ledger.order import parents_first
from hacktrace.ledger.protocol import LATEST, Spend, Spends, answered, checked_txid, or_failure
from hacktrace.ledger.views import HoldsView
from hacktrace.runtime.home import cache_folder
from hacktrace.runtime.http import Server


class EsploraLedger(HoldsView):
    """An Esplora or mempool server, given by the URL of its API. Threads may share it.

    Each call of `tip` starts a fresh view: what could have changed since is asked again, in up to
    `rechecks` requests (None for any number). The rest is checked against the new blocks, which
    show no unconfirmed spends. With `cache`, answers are also kept on disk for later runs.
    """

    def __init__(
        self,
        url: str,
        *,
        proxy: str | None = None,
        cache: bool = True,
        parallel: int = 4,
        rechecks: int | None = RECHECKS,
    ) -> None:
        self._server = Server(url, proxy=proxy)
        self.name = self._server.name
        self.parallel = parallel
        self._url = url
        self._api = Api(self._server)
        self._cache = AnswerCache(cache_folder() / "esplora" if cache else None, url)
        self._standing = StandingAnswers(self._api, self._cache, rechecks)
        # Its threads, unlike an executor's, do not make Ctrl-C wait for a silent server.
        self._pool = ThreadPool(parallel)
        self._starting = threading.Lock()
        self._tip: BlockRef | None = None
        self._takes_batches = True
        self._transactions: dict[str, Transaction] = {}
        self._said: dict[str, list[Said]] = {}
        self._spends: dict[str, Spends] = {}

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

    @property
    def lacks(self) -> tuple[str, ...]:
        return ("mempool_not_asked",) * self._standing.were_used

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
        self._api.forget_failures()
        if self._is_view_held and self._tip:
            return self._tip
        tip = self._api.tip(self._tip)
        self._cache.advance(tip, self._api.hash_at)
        self._standing.begin(tip)
        self._tip, self._transactions, self._said, self._spends = tip, {}, {}, {}
        self._takes_batches = True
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

    def fetch_transactions(self, txids: Sequence[str]) -> list[Transaction | SourceError | None]:
        return self.each(self.transaction, txids)

    def spenders(self, txid: str) -> tuple[str | None, ...]:
        return tuple(spend and spend.txid for spend in self.spends(txid))

    def spends(self, txid: str) -> Spends:
        return answered(self.fetch_spends([txid])[0])

    def fetch_spends(
        self, txids: Sequence[str], soon: Iterable[str] = ()
    ) -> list[Spends | SourceError]:
        parents = self.each(self._required, dict.fromkeys(txids))
        due = [p for p in parents if isinstance(p, Transaction) and self._is_due(p)]
        # Those never asked about come first, and then the others take turns.
        due.sort(key=lambda parent: self._asked_at(parent) or 0)
        later = map(self._transactions.get, filter(lambda txid: txid not in txids, soon))
        spare = (parent for parent in later if parent and self._is_due(parent))
        due = self._ask_in_batches(due, spare, rationed=True)
        self._ask_in_batches([p for p in due if not self._still_stands(p)], spare, rationed=False)
        found = self.each(lambda parent: self._find_spends(answered(parent)), parents)
        by_txid = dict(zip(dict.fromkeys(txids), found, strict=True))
        return [by_txid[txid] for txid in txids]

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
        history = History(self._api, script, self.network)
        entries = self._standing_history(history, script)
        if entries is None:
            entries = history.first_pages()
            self._keep_history(history, entries, is_whole=len(entries) < LATEST)
        newest = [entry.transaction for entry in entries]
        confirmed = [each for each in newest if each.block][:LATEST]
        return _in_chain_order([*confirmed[::-1], *(each for each in newest if not each.block)])

    def each[T, R](self, question: Callable[[T], R], items: Iterable[T]) -> list[R | SourceError]:
        ask, items = partial(or_failure, question), list(items)
        # One question stays on its thread, which may be one of the pool's own.
        return self._pool.map(ask, items, chunksize=1) if len(items) > 1 else [*map(ask, items)]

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
        history = History(self._api, script, self.network)
        entries = self._standing_history(history, script)
        if entries is None:
            entries = history.whole()
            self._keep_history(history, entries, is_whole=True)
        for entry in entries:
            self._remember(entry)
        return entries[::-1]

    def _standing_history(self, history: History, script: bytes) -> list[Entry] | None:
        def subjects(entries: list[Entry]) -> Iterator[Subject]:
            yield script
            transactions = [entry.transaction for entry in entries]
            spent = {spent.outpoint for each in transactions for spent in each.inputs}
            for each in transactions:
                paid = (v for v, output in enumerate(each.outputs) if output.script == script)
                yield from {Outpoint(each.txid, vout) for vout in paid} - spent

        return self._standing.instead_of_asking(history.route, self._view(), read_page, subjects)

    def _keep_history(self, history: History, entries: list[Entry], *, is_whole: bool) -> None:
        """Only a whole history names every output whose spend would add to it."""
        stands = is_whole and all(self._is_settled(entry.transaction.block) for entry in entries)
        body = encode([entry.document for entry in entries]) if stands else None
        self._cache.put_standing(history.route, self._view(), body)

    def _is_due(self, parent: Transaction) -> bool:
        """Whether neither this view nor the cache has its spends."""
        txid = parent.txid
        if txid in self._spends or txid in self._said:
            return False
        if cached := self._cached(route_of_outspends(txid), _read_spends):
            self._spends[txid] = cached
        return not cached

    def _asked_at(self, parent: Transaction) -> float | None:
        earlier = self._cache.standing(route_of_outspends(parent.txid))
        return earlier.asked_at if earlier else None

    def _still_stands(self, parent: Transaction) -> bool:
        spends = self._standing.instead_of_asking(
            route_of_outspends(parent.txid),
            self._view(),
            _read_spends,
            lambda spends: (Outpoint(parent.txid, v) for v, by in enumerate(spends) if not by),
        )
        if spends:
            self._spends[parent.txid] = spends
        return bool(spends)

    def _ask_in_batches(
        self, due: list[Transaction], spare: Iterator[Transaction], *, rationed: bool
    ) -> list[Transaction]:
        """Returns those that it did not get to. `spare` ones fill up the last request."""
        while due and self._takes_batches:
            batch = due[:MAX_BATCH]
            batch += islice(spare, MAX_BATCH - len(batch))
            if len(batch) == 1:
                break
            if rationed and self._asked_at(batch[0]) and not self._standing.take_recheck():
                break
            said = or_failure(partial(ask_batch, self._api), batch)
            if isinstance(said, dict):
                self._said |= said
                due = due[MAX_BATCH:]
            else:
                self._takes_batches = False  # asking singly will show any real failure
        return due

    def _find_spends(self, parent: Transaction) -> Spends:
        if known := self._spends.get(parent.txid):
            return known
        said = self._said.pop(parent.txid, None) or ask_one(self._api, parent)
        # A server that asks a node's set of unspent outputs calls an OP_RETURN spent.
        live = [v for v, output in enumerate(parent.outputs) if not is_unspendable(output.script)]
        found = {vout: self._complete(parent, vout, said[vout]) for vout in live}
        spends = self._spends[parent.txid] = tuple(found.get(vout) for vout in range(len(said)))
        route, tip = route_of_outspends(parent.txid), self._view()
        is_settled = all(self._is_settled(spend.block) for spend in spends if spend)
        is_final = is_settled and all(found.values())
        if is_final:
            self._cache.put(route, tip, encode(spends))
        stands = is_settled and not is_final
        self._cache.put_standing(route, tip, encode(spends) if stands else None)
        return spends

    def _complete(self, parent: Transaction, vout: int, said: Said) -> Spend | None:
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
    return f"/tx/{checked_txid(txid)}"


def _read_spends(body: bytes) -> Spends:
    return decode(body, type=tuple[Spend | None, ...])


def _in_chain_order(transactions: list[Transaction]) -> list[Transaction]:
    by_height = sorted(transactions, key=lambda each: each.block.height if each.block else inf)
    named = {each.txid: each for each in by_height}
    parents = {
        txid: [spent.outpoint.txid for spent in each.inputs if spent.outpoint]
        for txid, each in named.items()
    }
    return [named[txid] for txid in parents_first(parents)]
