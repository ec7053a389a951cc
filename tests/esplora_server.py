"""An Esplora server on loopback that can grow, reorganise, hold a mempool and misbehave.

    with EsploraServer(read_blocks(data / "blocks/0-4312")) as server:   # or any Transactions
        run("trace", seed, "--esplora", server.url, ...)
        server.requests                       # every path asked for
        server.fail("/outspends", "ban page", times=2)   # any of FAULTS; times=None for ever
        server.mine(transactions); server.reorg(depth=1); server.broadcast(transaction)

Ask for the fixture `impatient` (import it from here) to skip the pauses between retries.
"""

import hashlib
import json
import re
import secrets
import threading
from collections import defaultdict
from dataclasses import replace
from functools import cache
from urllib.parse import parse_qs, urlsplit

import pytest
from bitcoin.core import CBlock, b2lx
from embit.script import address_to_scriptpubkey

from hacktrace import BlockRef, Input, Outpoint, Output, Transaction
from hacktrace.runtime import http
from tests.loopback import LoopbackServer, Reply

DIALECTS = ["esplora", "mempool", "electrum", "electrum indexed"]
GENESIS = {
    "mainnet": "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f",
    "testnet3": "000000000933ea01ad0ee984209779baaec3ced90fa3f408719526f8d77f4943",
    "testnet4": "00000000da84f2bafbbc53dee25a72ae507ff4914b867c565be350b0da8bf043",
    "signet": "00000008819873e925422c1ff0f99f7cc9bbb232af63a077a480a3633bee1ef6",
    "regtest": "0f9188f13cb7b2c71f2a335e3a4fc328bf5beb436012afca590b1a11466e2206",
}
FAULTS = {
    "rate limit": Reply(429, b"<html><h1>429 Too Many Requests</h1></html>"),
    "rate limit as json": Reply(429, b'{"error":"Too many requests"}', {"Retry-After": 0}),
    "overloaded": Reply(503, b"Service Unavailable"),
    "crash": Reply(500, b"Internal Server Error"),
    "forbidden": Reply(403, b"<html>Your IP address is banned</html>"),
    "ban page": Reply(200, b"<!doctype html><html>Checking your browser</html>"),
    "error as 200": Reply(200, b'{"error":"banned"}'),
    "empty body": Reply(200, b""),
    "empty list": Reply(200, b"[]"),
    "list of blanks": Reply(200, b"[{},{}]"),
    "proxy's 404": Reply(404, b"<html><h1>404 Not Found</h1></html>"),
    "no such route": Reply(404, b'endpoint does not exist "/tx/"'),
    "hang up": Reply(200, b'[{"spent":false},{"spent":false}]', hang_up_after=16),
}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(
        http,
        "PATIENCE",
        http.Patience(attempts=3, busy_attempts=3, capped_attempts=2, first_pause=0),
    )


def raw_blocks(folder):
    """The blocks of a folder of raw blocks or of plain block files, in file order."""
    for path in sorted(folder.iterdir()):
        content, at = path.read_bytes(), 0
        if path.suffix == ".bin":
            yield content
        while content[at : at + 4] in (b"\xf9\xbe\xb4\xd9", b"\xfa\xbf\xb5\xda"):
            size = int.from_bytes(content[at + 4 : at + 8], "little")
            yield content[at + 8 : at + 8 + size]
            at += 8 + size


@cache
def read_blocks(folder):
    """Real blocks as python-bitcoinlib reads them. The folder's name starts with their height."""
    return parse_blocks(raw_blocks(folder), int(folder.name.split("-")[0]))


def parse_blocks(blocks, first_height):
    transactions, outputs = [], {}
    for height, raw in enumerate(blocks, first_height):
        block = CBlock.deserialize(raw)
        place = BlockRef(height, b2lx(block.GetHash()), block.nTime)
        for each, txid in zip(block.vtx, block.vMerkleTree, strict=False):
            spent = [Outpoint(b2lx(i.prevout.hash), i.prevout.n) for i in each.vin]
            inputs = [Input(point, *outputs.get(point, (None, None))) for point in spent]
            paid = [Output(out.nValue, bytes(out.scriptPubKey)) for out in each.vout]
            for vout, out in enumerate(paid):
                outputs[b2lx(txid), vout] = out.value, out.script
            inputs = [] if each.is_coinbase() else inputs
            transactions.append(Transaction(b2lx(txid), tuple(inputs), tuple(paid), place))
    return tuple(transactions)


class EsploraServer(LoopbackServer):
    """`dialect` is "esplora", "mempool", or "electrum" for a mempool on an Electrum backend.
    "electrum indexed" is the last with a node that has -txospenderindex.

    An input whose value is None, as before a window of real blocks, is served without `prevout`.
    """

    def __init__(self, transactions=(), *, network="mainnet", dialect="esplora"):
        super().__init__()
        self.dialect = dialect
        self.genesis = GENESIS.get(network, network)
        self.unlocking_scripts = {}
        """Outpoint -> the bytes served as `scriptsig` where it is spent."""
        self.raw = {}
        """Block hash -> the bytes served as that block."""
        self.children_first = False
        """List a child before its parent within one block, counting from the oldest."""
        self.history_ends_after = None
        """Pretend that a history has only this many transactions."""
        self.before_request = lambda path: None
        self.most_at_once = self._at_once = 0
        # Ports are reused, and two servers must not share a client's cache.
        self._base = f"/{secrets.token_hex(8)}/api"
        self._faults = []
        self._lock = threading.RLock()
        self.serve(transactions)

    @property
    def url(self):
        return self.origin + self._base

    @property
    def _on_electrum(self):
        return self.dialect.startswith("electrum")

    @property
    def tip(self):
        return self._blocks[max(self._blocks)]

    def serve(self, transactions, empty_blocks=()):
        """Replace the whole chain. Transactions without a block are the mempool."""
        with self._lock:
            self.transactions = {each.txid: each for each in transactions}
            self._blocks = {0: BlockRef(0, self.genesis, 1231006505)}
            self._blocks.update((block.height, block) for block in empty_blocks)
            self._spenders, self._histories = {}, defaultdict(list)
            for each in self.transactions.values():
                if each.block:
                    self._blocks[each.block.height] = each.block
                for vin, spent in enumerate(each.inputs):
                    self._spenders[spent.outpoint] = each, vin
                for script in {side.script for side in each.inputs + each.outputs} - {None}:
                    self._histories[hashlib.sha256(script).hexdigest()].append(each)

    def mine(self, transactions=(), *, seconds=600):
        """Add a block. Its transactions leave the mempool, and so do their rivals."""
        height, time = self.tip.height + 1, self.tip.time + seconds
        name = f"{self.tip.hash} {time} {[each.txid for each in transactions]}"
        block = BlockRef(height, hashlib.sha256(name.encode()).hexdigest(), time)
        self._add([replace(each, block=block) for each in transactions], [block])
        return block

    def broadcast(self, transaction):
        """Put a transaction in the mempool, replacing any that spends the same outputs."""
        self._add([replace(transaction, block=None)], [])

    def evict(self, txid):
        kept = [each for each in self.transactions.values() if each.txid != txid]
        self.serve(kept, list(self._blocks.values()))

    def reorg(self, depth):
        """Drop the last blocks and their transactions."""
        last = self.tip.height - depth
        kept = [t for t in self.transactions.values() if not t.block or t.block.height <= last]
        self.serve(kept, [block for block in self._blocks.values() if block.height <= last])

    def fail(self, pattern, fault, *, times=None):
        """Answer paths that match the pattern with a name from FAULTS or a Reply."""
        self._faults.append([pattern, FAULTS[fault] if isinstance(fault, str) else fault, times])

    def recover(self):
        self._faults.clear()

    def _add(self, transactions, blocks):
        spent = {i.outpoint for each in transactions for i in each.inputs}
        kept = [
            each
            for each in self.transactions.values()
            if each.block or spent.isdisjoint(i.outpoint for i in each.inputs)
        ]
        self.serve(kept + transactions, [*self._blocks.values(), *blocks])

    def respond(self, path, headers, body):
        with self._lock:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        self.before_request(path)
        with self._lock:
            self._at_once -= 1
            for fault in self._faults:
                if re.search(fault[0], path) and fault[2] != 0:
                    fault[2] = fault[2] and fault[2] - 1
                    return fault[1]
            if not path.startswith(self._base):
                return Reply(200, b"<!doctype html><html>The explorer's front page</html>")
            url = urlsplit(path.removeprefix(self._base))
            answer = self._route(url.path.strip("/").split("/"), parse_qs(url.query))
        if isinstance(answer, Reply):
            return answer
        return Reply(200, (answer if isinstance(answer, str) else json.dumps(answer)).encode())

    def _route(self, route, query):
        match route:
            case ["blocks", "tip", "hash"]:
                return self.tip.hash
            case ["blocks", "tip", "height"]:
                return str(self.tip.height)
            case ["block-height", height] if int(height) in self._blocks:
                return self._blocks[int(height)].hash
            case ["block", wanted] if found := [
                block for block in self._blocks.values() if block.hash == wanted
            ]:
                return {"id": wanted, "height": found[0].height, "timestamp": found[0].time}
            case ["block", wanted, "raw"] if wanted in self.raw:
                return Reply(200, self.raw[wanted])
            case ["block-height", _] if self._on_electrum:
                return self._error(500, "Failed to get block at height")
            case ["txs", "outspends"] if self.dialect != "esplora":
                return self._batch(query["txids"][0].split(","))
            case ["block-height" | "block", _]:
                return self._error(404, "Block not found")
            case ["tx", txid, *_] if txid not in self.transactions:
                return self._error(
                    404,
                    "No such mempool or blockchain transaction"
                    if self._on_electrum
                    else "Transaction not found",
                )
            case ["tx", txid]:
                return self._document(self.transactions[txid])
            case ["tx", txid, "outspends"]:
                outputs = self.transactions[txid].outputs
                return [self._outspend(txid, vout, out) for vout, out in enumerate(outputs)]
            case ["address", address, *rest]:
                digest = hashlib.sha256(address_to_scriptpubkey(address).data).hexdigest()
                return self._route(["scripthash", digest, *rest], query)
            case ["scripthash", digest]:
                history = self._histories.get(digest, [])
                confirmed = sum(each.block is not None for each in history)
                return {
                    "chain_stats": {"tx_count": confirmed},
                    "mempool_stats": {"tx_count": len(history) - confirmed},
                }
            case ["scripthash", digest, "txs"]:
                return self._page(digest, query.get("after_txid", [None])[0])
            case ["scripthash", digest, "txs", "chain", *cursor] if not self._on_electrum:
                return self._chain_page(digest, *cursor)
        return self._error(404, f"endpoint does not exist {'/'.join(route)!r}")

    def _error(self, status, text):
        return Reply(status, (json.dumps({"error": text}) if self._on_electrum else text).encode())

    def _batch(self, txids):
        if len(txids) > 50:
            return self._error(400, "Too many txids requested")
        if self._on_electrum and not self.transactions.keys() >= set(txids):
            return self._error(500, "Failed to get batched outspends")
        return [
            self._route(["tx", txid, "outspends"], {}) if txid in self.transactions else []
            for txid in txids
        ]

    def _outspend(self, txid, vout, output):
        spender, vin = self._spenders.get((txid, vout), (None, None))
        if self.dialect == "electrum":
            # It asks the node's set of unspent outputs, which never holds an OP_RETURN.
            return {"spent": spender is not None or output.script[:1] == b"\x6a"}
        if spender is None:
            return {"spent": False}
        status = {"confirmed": True} if self._on_electrum else self._status(spender)
        return {"spent": True, "txid": spender.txid, "vin": vin, "status": status}

    def _newest_first(self, digest):
        history = self._histories.get(digest, [])
        confirmed = [each for each in history if each.block]
        confirmed = confirmed if self.children_first else confirmed[::-1]
        confirmed.sort(key=lambda each: -each.block.height)
        return [each for each in history if not each.block], confirmed[: self.history_ends_after]

    def _page(self, digest, after):
        waiting, confirmed = self._newest_first(digest)
        if self.dialect == "esplora":
            return [self._document(each) for each in waiting[:50] + confirmed[:25]]
        txids = [each.txid for each in waiting + confirmed]
        if after and after not in txids:
            return self._error(422, "after_txid not found")
        start = txids.index(after) + 1 if after else 0
        size = 50 if self.dialect == "mempool" else 10
        return [self._document(each) for each in (waiting + confirmed)[start : start + size]]

    def _chain_page(self, digest, cursor=""):
        confirmed = self._newest_first(digest)[1]
        txids, start = [each.txid for each in confirmed], 0
        if re.fullmatch("[0-9a-f]{64}", cursor):
            start = txids.index(cursor) + 1 if cursor in txids else len(txids)
        return [self._document(each) for each in confirmed[start : start + 25]]

    def _status(self, transaction):
        block = transaction.block
        if block is None:
            nulls = dict.fromkeys(["block_height", "block_hash", "block_time"])
            return {"confirmed": False, **(nulls if self.dialect == "mempool" else {})}
        return {
            "confirmed": True,
            "block_height": block.height,
            "block_hash": block.hash,
            "block_time": block.time,
        }

    def _document(self, transaction):
        def output(side):
            known = side.value is not None
            return {"scriptpubkey": side.script.hex(), "value": side.value} if known else None

        coinbase = {"txid": "0" * 64, "vout": 0xFFFFFFFF, "is_coinbase": True, "prevout": None}
        inputs = [
            {
                "txid": spent.outpoint.txid,
                "vout": spent.outpoint.vout,
                "is_coinbase": False,
                "prevout": output(spent),
                "scriptsig": self.unlocking_scripts.get(spent.outpoint, b"").hex(),
            }
            for spent in transaction.inputs
        ]
        return {
            "txid": transaction.txid,
            "vin": inputs or [coinbase],
            "vout": [output(each) for each in transaction.outputs],
            "status": self._status(transaction),
        }
