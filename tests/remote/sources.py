"""Raw blocks as a node and as each kind of dump would give them, by way of python-bitcoinlib."""

import base64
import hashlib
import json
from datetime import UTC, datetime

import msgspec
import polars as pl
from bitcoin.core import CBlock, b2lx

from hacktrace.bitcoin.address_batches import owner_names
from hacktrace.bitcoin.networks import MAINNET
from tests.loopback import LoopbackServer, Reply


def verbose_blocks(raw, first_height, network=MAINNET):
    """As `getblock` at verbosity 3, with a `prevout` where these blocks hold the parent."""
    made = {}
    for height, content in enumerate(raw, first_height):
        block = CBlock.deserialize(content)
        scripts = [bytes(out.scriptPubKey) for each in block.vtx for out in each.vout]
        names = iter(owner_names(scripts, network))
        yield {
            "hash": b2lx(block.GetHash()),
            "height": height,
            "time": block.nTime,
            "merkleroot": b2lx(block.hashMerkleRoot),
            "previousblockhash": b2lx(block.hashPrevBlock),
            "tx": [
                _verbose_transaction(each, b2lx(txid), names, made)
                for each, txid in zip(block.vtx, block.vMerkleTree, strict=False)
            ],
        }


def _verbose_transaction(transaction, txid, names, made):
    vin = []
    for spent in transaction.vin:
        point, script = (b2lx(spent.prevout.hash), spent.prevout.n), spent.scriptSig.hex()
        known = {"prevout": made.pop(point)} if point in made else {}
        unlocking = {"scriptSig": {"asm": script, "hex": script}, "sequence": spent.nSequence}
        vin.append({"txid": point[0], "vout": point[1], **unlocking, **known})
    vout = []
    for n, (output, name) in enumerate(zip(transaction.vout, names, strict=False)):
        script = {"asm": output.scriptPubKey.hex(), "hex": output.scriptPubKey.hex()}
        address = {} if name.startswith("script:") else {"address": name}
        made[txid, n] = {"value": output.nValue / 1e8, "scriptPubKey": script | address}
        vout.append({"n": n, **made[txid, n]})
    whole = transaction.serialize()
    wtxid = b2lx(hashlib.sha256(hashlib.sha256(whole).digest()).digest())
    sizes = {"size": len(whole), "vsize": len(whole) - (wtxid != txid)}
    vin = [{"coinbase": ""}] if transaction.is_coinbase() else vin
    return {"txid": txid, "hash": wtxid, **sizes, "vin": vin, "vout": vout, "hex": whole.hex()}


class FakeNode(LoopbackServer):
    """Speaks JSON-RPC like Bitcoin Core. `verbose` is needed only for a window."""

    def __init__(self, raw, first_height=0, verbose=(), chain="main"):
        super().__init__()
        self.chain, self.first_height = chain, first_height
        self.login = "me:hunter2"
        self.faults = []
        """Replies to give before any real one."""
        self.before_call = lambda method, params: None
        self.calls, self.blocks = [], {}
        self.verbose = {block["hash"]: msgspec.Raw(msgspec.json.encode(block)) for block in verbose}
        self.follow(raw)

    @property
    def url(self):
        return self.origin.replace("://", f"://{self.login}@")

    def follow(self, raw):
        """Make this the best chain. Stale blocks are still served."""
        self.hashes = [b2lx(hashlib.sha256(hashlib.sha256(b[:80]).digest()).digest()) for b in raw]
        self.blocks.update(zip(self.hashes, (block.hex() for block in raw), strict=True))

    def respond(self, path, headers, body):
        if (
            headers.get("Authorization")
            != f"Basic {base64.b64encode(self.login.encode()).decode()}"
        ):
            return Reply(401)
        if self.faults:
            return self.faults.pop(0)
        # A node may answer a batch in any order.
        replies = [{"id": call["id"], **self._answer(call)} for call in json.loads(body)[::-1]]
        return Reply(200, msgspec.json.encode(replies))

    def _answer(self, call):
        self.calls.append(asked := (call["method"], *call["params"]))
        self.before_call(call["method"], call["params"])
        tip = self.first_height + len(self.hashes) - 1
        match asked:
            case ("getblockchaininfo",):
                pruned = {"pruneheight": self.first_height} if self.first_height else {}
                return {"result": {"chain": self.chain, "blocks": tip, "headers": tip, **pruned}}
            case ("getblockhash", height) if height > tip:
                return {"error": {"code": -8, "message": "Block height out of range"}}
            case ("getblockhash", height):
                at = height - self.first_height
                return {"result": self.hashes[at] if at >= 0 else "11" * 32}
            case ("getblock", wanted, verbosity) if wanted in self.blocks:
                return {"result": (self.verbose if verbosity else self.blocks)[wanted]}
        return {"error": {"code": -1, "message": "Block not available (pruned data)"}}


def block_rows(blocks):
    return [
        {
            "hash": block["hash"],
            "number": block["height"],
            "merkle_root": block["merkleroot"],
            "previousblockhash": block["previousblockhash"],
            "transaction_count": len(block["tx"]),
        }
        for block in blocks
    ]


def transaction_rows(blocks, style):
    """`style` is "aws", "etl" or "bigquery"."""
    number = str if style == "bigquery" else int

    def owned(output):
        value, address = output.get("value"), output.get("scriptPubKey", {}).get("address")
        if style == "aws":
            return {"address": address, "value": value}
        satoshis = None if value is None else number(round(value * 1e8))
        return {"addresses": [address or "nonstandard" + "0" * 40], "value": satoshis}

    for block in blocks:
        time = datetime.fromtimestamp(block["time"], UTC)
        stamps = {"aws": time, "etl": block["time"], "bigquery": f"{time:%Y-%m-%d %H:%M:%S} UTC"}
        for position, each in enumerate(block["tx"]):
            inputs = [
                {
                    "index": number(at),
                    "spent_transaction_hash": vin["txid"],
                    "spent_output_index": number(vin["vout"]),
                    "script_asm": vin["scriptSig"]["asm"],
                    "script_hex": vin["scriptSig"]["hex"],
                    "sequence": number(vin["sequence"]),
                    **owned(vin.get("prevout", {})),
                }
                for at, vin in enumerate(each["vin"] if position else [])
            ]
            outputs = [
                {
                    "index": number(vout["n"]),
                    "script_asm": vout["scriptPubKey"]["asm"],
                    "script_hex": vout["scriptPubKey"]["hex"],
                    **owned(vout),
                }
                for vout in each["vout"]
            ]
            yield {
                "hash": each["txid"],
                "size": number(each["size"]),
                "virtual_size": number(each["vsize"]),
                "block_hash": block["hash"],
                "block_number": number(block["height"]),
                "block_timestamp": stamps[style],
                **({} if style == "bigquery" else {"index": position}),
                "input_count": number(len(inputs)),
                "output_count": number(len(outputs)),
                "is_coinbase": position == 0,
                "inputs": None if style == "aws" and not inputs else inputs,
                "outputs": outputs,
            }


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        table = pl.read_ndjson(b"\n".join(map(msgspec.json.encode, rows)), infer_schema_length=None)
        times = pl.col("^block_timestamp$").str.to_datetime(time_zone="UTC")
        table.with_columns(times).write_parquet(path, compression="snappy")
    else:
        path.write_bytes(b"".join(msgspec.json.encode(row) + b"\n" for row in rows))
    return path


def write_dump(folder, blocks, style):
    suffix = ".parquet" if style == "aws" else ".json"
    write_rows(folder / "transactions" / f"part-0{suffix}", transaction_rows(blocks, style))
    write_rows(folder / "blocks" / f"part-0{suffix}", block_rows(blocks))
    return folder
