"""A node on loopback that answers a ledger's calls as the source of Bitcoin Core 31 does.

Its chain grows and reorganises like an `EsploraServer`'s, and `fail` matches a method's name.
"""

import base64
import json
import re

from hacktrace.bitcoin.networks import network_named
from tests.esplora_server import EsploraServer
from tests.loopback import Reply

WALLET_HINT = ". Use gettransaction for wallet transactions."


class Refused(Exception):
    """Its arguments are the code and the message."""


class CoreNode(EsploraServer):
    def __init__(self, transactions=(), *, network="mainnet"):
        super().__init__(transactions, network=network)
        self.login = "me:hunter2"
        self.indexes = {"txindex": True, "txospenderindex": True}
        """Whether each is synced. None stands for a node from before `getindexinfo`."""
        self.chain_info = {"chain": network_named(network).core_name}
        self.documents = {}
        """Txid -> fields that `getrawtransaction` gives instead of its own."""
        self.lost_spends = set()
        """Outpoints that the index has no entry for."""
        self.before_call = lambda method: None
        self.methods = []
        self._stale, self._stale_spenders = {}, {}

    @property
    def url(self):
        return self.origin.replace("://", f"://{self.login}@")

    def reorg(self, depth):
        """txindex keeps the transactions, and the spends go only when the next block comes."""
        last = self.tip.height - depth
        gone = [t for t in self.transactions.values() if t.block and t.block.height > last]
        self._stale |= {each.txid: each for each in gone}
        self._stale |= {block.hash: block for block in self._blocks.values() if block.height > last}
        self._stale_spenders = {spent.outpoint: each for each in gone for spent in each.inputs}
        super().reorg(depth)

    def mine(self, *arguments, **options):
        self._stale_spenders = {}
        return super().mine(*arguments, **options)

    def respond(self, path, headers, body):
        login = base64.b64encode(self.login.encode()).decode()
        if headers.get("Authorization") != f"Basic {login}":
            return Reply(401)
        calls = json.loads(body)
        self.methods.append(method := calls[0]["method"])
        self.before_call(method)
        for fault in self._faults:
            if re.search(fault[0], method) and fault[2] != 0:
                fault[2] = fault[2] and fault[2] - 1
                return fault[1]
        return Reply(200, json.dumps([self._reply(call) for call in calls[::-1]]).encode())

    def _reply(self, call):
        try:
            return {"id": call["id"], "result": getattr(self, call["method"])(*call["params"])}
        except Refused as refusal:
            return {
                "id": call["id"],
                "error": {"code": refusal.args[0], "message": refusal.args[1]},
            }

    def getblockchaininfo(self):
        height = self.tip.height
        usual = {"blocks": height, "headers": height, "initialblockdownload": False}
        return {"bestblockhash": self.tip.hash, **usual, **self.chain_info}

    def getindexinfo(self):
        if self.indexes is None:
            raise Refused(-32601, "Method not found")
        return {
            name: {"synced": synced, "best_block_height": self.tip.height if synced else 0}
            for name, synced in self.indexes.items()
        }

    def getblockhash(self, height):
        if height not in self._blocks:
            raise Refused(-8, "Block height out of range")
        return self._blocks[height].hash

    def getblockheader(self, wanted):
        best = next((block for block in self._blocks.values() if block.hash == wanted), None)
        if not (block := best or self._stale.get(wanted)):
            raise Refused(-5, "Block not found")
        depth = self.tip.height - block.height + 1 if best else -1
        return {"hash": wanted, "height": block.height, "time": block.time, "confirmations": depth}

    def getrawtransaction(self, txid, verbosity):
        found = self.transactions.get(txid) or self._stale.get(txid)
        if not found or (found.block and not self.indexes.get("txindex")):
            why = {
                None: "No such mempool transaction. Use -txindex or provide a block hash to "
                "enable blockchain transaction queries",
                False: "No such mempool transaction. Blockchain transactions are still in the "
                "process of being indexed",
                True: "No such mempool or blockchain transaction",
            }
            raise Refused(-5, why[self.indexes.get("txindex")] + WALLET_HINT)

        def output(side):
            return {"value": side.value / 1e8, "scriptPubKey": {"hex": side.script.hex()}}

        has_undo = verbosity == 2 and found.block
        vin = [
            {
                **spent.outpoint._asdict(),
                "scriptSig": {"asm": "", "hex": ""},
                **({"prevout": output(spent)} if has_undo and spent.value is not None else {}),
            }
            for spent in found.inputs
        ]
        return {
            "txid": txid,
            "vin": vin or [{"coinbase": "00"}],
            "vout": [{"n": n, **output(each)} for n, each in enumerate(found.outputs)],
            **({"blockhash": found.block.hash} if found.block else {}),
            **self.documents.get(txid, {}),
        }

    def gettxspendingprevout(self, outputs, options=None):
        if not outputs:
            raise Refused(-8, "Invalid parameter, outputs are missing")
        mempool_only = (options or {}).get("mempool_only", "txospenderindex" not in self.indexes)
        return [each | self._spending(each["txid"], each["vout"], mempool_only) for each in outputs]

    def _spending(self, txid, vout, mempool_only):
        spender, _ = self._spenders.get((txid, vout), (self._stale_spenders.get((txid, vout)), 0))
        if spender and not spender.block:
            return {"spendingtxid": spender.txid}
        if not mempool_only and not self.indexes.get("txospenderindex"):
            raise Refused(-1, "Mempool lacks a relevant spend, and txospenderindex is unavailable.")
        if mempool_only or not spender or (txid, vout) in self.lost_spends:
            return {}
        return {"spendingtxid": spender.txid, "blockhash": spender.block.hash}

    def gettxout(self, txid, vout):
        found = self.transactions.get(txid)
        if not found or (txid, vout) in self._spenders or found.outputs[vout].script[:1] == b"\x6a":
            return None
        return {"bestblock": self.tip.hash, "value": found.outputs[vout].value / 1e8}
