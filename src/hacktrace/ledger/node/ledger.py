"""The Ledger protocol, answered by a node's `-txindex` and `-txospenderindex`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from pathlib import Path
from typing import Self

from msgspec import Struct

from hacktrace.bitcoin.addresses import owner_name
from hacktrace.bitcoin.esplora_json import Count, Hash
from hacktrace.bitcoin.networks import NETWORKS, REGTEST, Network
from hacktrace.bitcoin.scripts import is_unspendable
from hacktrace.bitcoin.transaction import BlockRef, Outpoint, Transaction
from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.feeds.rpc_client import NOT_FOUND, OUT_OF_RANGE, Fault, RpcClient
from hacktrace.ledger.node.documents import CoreTransaction
from hacktrace.ledger.node.readiness import ChainInfo, require_ready
from hacktrace.ledger.protocol import (
    NO_HISTORIES,
    Spend,
    Spends,
    answered,
    checked_txid,
    or_failure,
)
from hacktrace.ledger.views import HoldsView
from hacktrace.runtime.http import is_local

_BATCH = 50
"""Transactions a request. The node reads a whole block for each, and answers only at the end."""
_ABSENT = "No such mempool or blockchain transaction", "The genesis block coinbase"
"""Core gives the same code when it lacks its index or is building it, in other words."""
_FAILURES_IN_A_ROW = 3


class _Header(Struct):
    hash: Hash
    height: Count
    time: Count
    confirmations: int


class _Spending(Struct):
    txid: Hash
    vout: Count
    spendingtxid: Hash | None = None
    blockhash: Hash | None = None


class _Coin(Struct):
    bestblock: Hash


class NodeLedger(HoldsView):
    """Bitcoin Core 31 or later with `-txindex` and `-txospenderindex`, given by its RPC URL.

    It logs in with the `cookie` file, or else with the URL's user and password. Each call of `tip`
    starts a fresh view, and checks the node's indexes. A node cannot look up an address.
    """

    def __init__(
        self, url: str, *, cookie: str | Path | None = None, proxy: str | None = None
    ) -> None:
        # A proxy must not see the password of a node on this machine.
        proxy = None if is_local(url) else proxy
        self._node = RpcClient(url, Path(cookie) if cookie else None, proxy=proxy)
        self.name = self._node.name
        self._seen: tuple[ChainInfo, BlockRef] | None = None
        self._failures: list[SourceError] = []
        self._blocks: dict[str, BlockRef | None] = {}
        self._transactions: dict[str, Transaction] = {}
        self._spends: dict[str, Spends] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._node.close()

    @property
    def lacks(self) -> tuple[str, ...]:
        chain = self._seen[0] if self._seen else None
        # An idle regtest node always says that it is catching up.
        is_old = chain and chain.initialblockdownload and chain.chain != REGTEST.core_name
        return (NO_HISTORIES, "node_out_of_date") if is_old else (NO_HISTORIES,)

    @property
    def network(self) -> Network:
        name = self._view().chain
        if network := next((each for each in NETWORKS if each.core_name == name), None):
            return network
        raise InputError(f"{self.name} serves a chain that is not Bitcoin.")

    def describe(self) -> str:
        return f"the node {self.name}"

    def tip(self) -> BlockRef:
        self._failures = []
        if self._is_view_held and self._seen:
            return self._seen[1]
        chain = require_ready(self._node)
        self._blocks, self._spends = {}, {}
        tip = self._blocks_named([chain.bestblockhash])[chain.bestblockhash]
        if tip is None:
            raise SourceError(f"{self.name} replaced its newest block just now. Try again.")
        last = self._seen[1] if self._seen else None
        settled = last.height if last and self._blocks_named([last.hash])[last.hash] else -1
        self._transactions = {
            txid: each
            for txid, each in self._transactions.items()
            if each.block and each.block.height <= settled
        }
        self._seen = chain, tip
        return tip

    def block_at(self, height: int) -> BlockRef | None:
        (found,) = self._node.try_batch("getblockhash", [(height,)], str)
        if isinstance(found, Fault):
            if found.code == OUT_OF_RANGE:
                return None
            raise self._node.refusal("getblockhash", found)
        return self._blocks_named([found])[found]

    def transaction(self, txid: str) -> Transaction | None:
        return answered(self.fetch_transactions([txid])[0])

    def fetch_transactions(self, txids: Sequence[str]) -> list[Transaction | SourceError | None]:
        self._view()
        due = [txid for txid in map(checked_txid, txids) if txid not in self._transactions]
        failures = self._in_batches(self._read_transactions, due)
        return [self._transactions.get(txid) or failures.get(txid) for txid in txids]

    def spenders(self, txid: str) -> tuple[str | None, ...]:
        return tuple(spend and spend.txid for spend in self.spends(txid))

    def spends(self, txid: str) -> Spends:
        return answered(self.fetch_spends([txid])[0])

    def fetch_spends(
        self, txids: Sequence[str], soon: Iterable[str] = ()
    ) -> list[Spends | SourceError]:
        """Asking ahead would cost the node reads from its disk, so `soon` is ignored."""
        failures = {
            txid: parent or SourceError(f"{self.name} does not have the transaction {txid}.")
            for txid, parent in zip(txids, self.fetch_transactions(txids), strict=True)
            if not isinstance(parent, Transaction)
        }
        due = [txid for txid in txids if txid not in self._spends and txid not in failures]
        failures |= self._in_batches(self._read_spends, due)
        # A spend may have come between two of the questions, so a disagreement is asked again.
        due = [txid for txid in due if txid not in self._spends and txid not in failures]
        failures |= self._in_batches(self._read_spends, due)
        return [self._spends.get(t) or failures.get(t) or self._disagreement(t) for t in txids]

    def outputs_to(self, script: bytes) -> list[Outpoint]:
        raise InputError(
            f"A node cannot list the payments to an address, such as "
            f"{owner_name(script, self.network)}. Give the stolen outputs as txid:vout or by their "
            "txid, or trace with `index` or `esplora`."
        )

    def latest(self, script: bytes) -> list[Transaction]:
        raise SourceError(f"{self.name} is a node, and cannot list the history of an address.")

    def each[T, R](self, question: Callable[[T], R], items: Iterable[T]) -> list[R | SourceError]:
        return [or_failure(question, item) for item in items]

    def _view(self) -> ChainInfo:
        if self._seen is None:
            self.tip()
        assert self._seen is not None
        return self._seen[0]

    def _in_batches(
        self, read: Callable[[Sequence[str]], None], txids: Iterable[str]
    ) -> dict[str, SourceError]:
        """The failures. After several in a row it gives up until the next `tip`."""
        failures: dict[str, SourceError] = {}
        for batch in batched(dict.fromkeys(txids), _BATCH, strict=False):
            if len(self._failures) < _FAILURES_IN_A_ROW:
                failure = or_failure(read, batch)
                self._failures = [*self._failures, failure] if failure else []
            if self._failures:
                failures |= dict.fromkeys(batch, self._failures[-1])
        return failures

    def _blocks_named(self, hashes: Iterable[str | None]) -> dict[str, BlockRef | None]:
        """At least these blocks, with None for one that is no longer in the best chain."""
        due = [each for each in dict.fromkeys(hashes) if each and each not in self._blocks]
        headers = self._node.batch("getblockheader", [(each,) for each in due], _Header)
        for block_hash, header in zip(due, headers, strict=True):
            block = BlockRef(header.height, header.hash, header.time)
            self._blocks[block_hash] = block if header.confirmations > 0 else None
        return self._blocks

    def _documents(self, txids: Sequence[str], verbosity: int) -> dict[str, CoreTransaction]:
        """Of those that the node has."""
        calls = [(txid, verbosity) for txid in txids]
        answers = self._node.try_batch("getrawtransaction", calls, CoreTransaction)
        documents = {}
        for txid, answer in zip(txids, answers, strict=True):
            if isinstance(answer, Fault):
                if answer.code != NOT_FOUND or not answer.message.startswith(_ABSENT):
                    raise self._node.refusal("getrawtransaction", answer)
            elif answer.txid != txid:
                raise SourceError(f"{self.name} sent another transaction than {txid}.")
            else:
                documents[txid] = answer
        return documents

    def _read_transactions(self, txids: Sequence[str]) -> None:
        documents = self._documents(txids, verbosity=2).values()
        blocks = self._blocks_named(each.blockhash for each in documents)
        # The index keeps the transactions of a block that a reorg has replaced.
        live = [each for each in documents if not each.blockhash or blocks[each.blockhash]]
        needed = dict.fromkeys(txid for each in live for txid in each.parents_needed)
        parents: dict[str, CoreTransaction] = {}
        for batch in batched(needed, _BATCH, strict=False):
            parents |= self._documents(batch, verbosity=1)
        for each in live:
            try:
                block = blocks[each.blockhash] if each.blockhash else None
                self._transactions[each.txid] = each.transaction(block, parents)
            except ValueError as error:
                raise SourceError(
                    f"{self.name} describes {each.txid} in a way that cannot be read. {error}."
                ) from None

    def _read_spends(self, txids: Sequence[str]) -> None:
        """Leaves out a transaction about which the node's index and its coins disagree."""
        outpoints = [
            Outpoint(txid, vout)
            for txid in txids
            for vout, output in enumerate(self._transactions[txid].outputs)
            if not is_unspendable(output.script)
        ]
        spends = self._spenders(outpoints) if outpoints else {}
        # "Unspent" is what people act on, so the node's set of unspent outputs must say so too.
        unspent = [outpoint for outpoint in outpoints if outpoint not in spends]
        coins = self._node.batch("gettxout", unspent, _Coin | None)
        doubted = {o.txid for o, coin in zip(unspent, coins, strict=True) if coin is None}
        for txid in {*txids} - doubted:
            vouts = range(len(self._transactions[txid].outputs))
            self._spends[txid] = tuple(spends.get(Outpoint(txid, vout)) for vout in vouts)

    def _spenders(self, outpoints: list[Outpoint]) -> dict[Outpoint, Spend]:
        # Left to its default, a node without the index would look only in its mempool.
        call = [outpoint._asdict() for outpoint in outpoints], {"mempool_only": False}
        (answers,) = self._node.batch("gettxspendingprevout", [call], list[_Spending])
        blocks = self._blocks_named(each.blockhash for each in answers)
        return {
            Outpoint(each.txid, each.vout): Spend(each.spendingtxid, block)
            for each in answers
            # The index drops the spends of a replaced block only when the next one comes.
            if each.spendingtxid
            and ((block := blocks.get(each.blockhash or "")) or not each.blockhash)
        }

    def _disagreement(self, txid: str) -> SourceError:
        return SourceError(
            f"{self.name} says that an output of {txid} is spent, but not by what. If that lasts, "
            "its txospenderindex is damaged: stop it, delete that index's folder and restart it."
        )
