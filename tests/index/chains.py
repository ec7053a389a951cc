"""Small random chains as real bytes, and the slow, obvious twin of an index of them."""

import random
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
from bitcoin.core import (
    CBlock,
    COutPoint,
    CScript,
    CScriptWitness,
    CTransaction,
    CTxIn,
    CTxInWitness,
    CTxOut,
    CTxWitness,
    Hash160,
    b2lx,
)
from bitcoin.core.script import CScriptInvalidError
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hacktrace import BlockRef, Input, Outpoint, Output, Transaction, open_index
from hacktrace.bitcoin.coinjoin import KINDS, coinjoin_kind
from hacktrace.bitcoin.networks import REGTEST
from hacktrace.bitcoin.scripts import P2A_SCRIPT, owner_script
from hacktrace.ledger.index.manifest import COLUMNS, TABLES
from hacktrace.ledger.index.store import open_store
from hacktrace.ledger.index.tables import ROW, ROW_BITS

_TEMPLATES = [("76a914", 20, "88ac"), ("a914", 20, "87"), ("0014", 20, ""), ("5120", 32, "")]
_TEMPLATES += [("2102", 32, "ac"), ("4104", 64, "ac"), ("6a08", 8, ""), ("4d2c01", 300, "")]


def block_of(parent, height, transactions, *, tag=b"", bits=0x207FFFFF, payout=None):
    script = CScript([height, tag + b"made up"])
    payout = payout or [CTxOut(50 * 10**8, CScript(b"\x00\x14" + sha256(script).digest()[:20]))]
    transactions = [CTransaction([CTxIn(COutPoint(), script)], payout), *transactions]
    root = CBlock.build_merkle_tree_from_txids([each.GetTxid() for each in transactions])[-1]
    return CBlock(4, parent, root, 1_700_000_000 + 600 * height, bits, 0, transactions)


@dataclass
class Chain:
    """Every script type, reused addresses, spends within a block, and Whirlpool rounds."""

    seed: int
    blocks: list = field(default_factory=list)
    coins: list = field(default_factory=list)
    scripts: list = field(default_factory=lambda: [P2A_SCRIPT, b""])

    def fork(self, seed):
        return Chain(seed, list(self.blocks), list(self.coins), list(self.scripts))

    def grow(self, count, busiest=12):
        draw = random.Random(f"{self.seed} {len(self.blocks)}")
        for _ in range(count):
            transactions = []
            for _ in range(draw.randrange(busiest)):
                if len(self.coins) >= 8:
                    transactions += self._mix(draw) if draw.random() < 0.05 else [self._pay(draw)]
            parent = self.blocks[-1].GetHash() if self.blocks else bytes(32)
            payout = [CTxOut(10**9, self._script(draw)) for _ in range(3)]
            tag = str(self.seed).encode()
            self.blocks.append(
                block_of(parent, len(self.blocks), transactions, tag=tag, payout=payout)
            )
            self._keep(self.blocks[-1].vtx[0])
        return self

    def _script(self, draw):
        if draw.random() < 0.35:
            script = draw.choice(self.scripts)
            return CScript(owner_script(script) if draw.random() < 0.5 else script)
        head, size, tail = draw.choice(_TEMPLATES)
        self.scripts.append(bytes.fromhex(head) + draw.randbytes(size) + bytes.fromhex(tail))
        return CScript(self.scripts[-1])

    def _pay(self, draw, outputs=None):
        coins = [
            self.coins.pop(draw.randrange(len(self.coins)))
            for _ in range(draw.choice([1, 1, 2, 2, 4]))
        ]
        outputs = outputs or [
            CTxOut(draw.randrange(10**8), self._script(draw)) for _ in range(draw.randint(1, 4))
        ]
        stacks = [
            [draw.randbytes(draw.choice([0, 33, 72, 260])) for _ in range(draw.randint(1, 3))]
            for _ in coins
        ]
        witness = CTxWitness(
            [CTxInWitness(CScriptWitness(stack)) for stack in stacks] if draw.random() < 0.5 else []
        )
        inputs = [
            CTxIn(coin, CScript(draw.randbytes(draw.choice([0, 107, 253])))) for coin in coins
        ]
        return self._keep(CTransaction(inputs, outputs, draw.randrange(1000), 2, witness))

    def _mix(self, draw):
        def five():
            return [CTxOut(100_000, CScript(b"\x00\x14" + draw.randbytes(20))) for _ in range(5)]

        funding = self._pay(draw, five())
        inputs = [CTxIn(self.coins.pop()) for _ in range(5)]
        return [funding, self._keep(CTransaction(inputs, five()))]

    def _keep(self, transaction):
        txid = transaction.GetTxid()
        outputs = enumerate(transaction.vout)
        self.coins += [COutPoint(txid, n) for n, out in outputs if out.scriptPubKey[:1] != b"\x6a"]
        return transaction


def framed(blocks, magic=REGTEST.magic):
    raw = [block if isinstance(block, bytes) else block.serialize() for block in blocks]
    return b"".join(magic + len(block).to_bytes(4, "little") + block for block in raw)


def framed_blocks(path):
    data, blocks = path.read_bytes(), []
    while data:
        end = 8 + int.from_bytes(data[4:8], "little")
        blocks.append(CBlock.deserialize(data[8:end]))
        data = data[end:]
    return blocks


def write_files(folder, *contents, key=None, padding=0, first=0):
    """Each content is a list of blocks, or bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    if key:
        (folder / "xor.dat").write_bytes(key)
    for number, content in enumerate(contents, first):
        data = np.frombuffer(content if isinstance(content, bytes) else framed(content), np.uint8)
        data = data ^ np.resize(np.frombuffer(key or b"\0", np.uint8), len(data))
        (folder / f"blk{number:05}.dat").write_bytes(data.tobytes() + bytes(padding))
    return folder


def stored_state(folder):
    """All that an index says, however its tables are split into runs."""
    store = open_store(folder)
    state = {column: store[column][:].tobytes() for column in COLUMNS}
    state["link"] = np.minimum(store["link"], len(store["join"])).tobytes()
    for table in TABLES:
        runs = [(run.first_row, store.entries(run)[:]) for run in store.manifest.runs[table]]
        pairs = (
            zip((e >> ROW_BITS).tolist(), (first + (e & ROW)).tolist(), strict=True)
            for first, e in runs
        )
        state[f"table {table}"] = sorted(pair for run in pairs for pair in run)
    return state


def plain_unlocking(tx):
    """For each input, the script that it reveals and whether it signs alone, by the usual forms."""
    for at, txin in enumerate(tx.vin if not tx.is_coinbase() else ()):
        stack = list(tx.wit.vtxinwit[at].scriptWitness.stack) if tx.wit.vtxinwit else []
        try:
            pushes = [push for push in txin.scriptSig if isinstance(push, bytes)]
        except CScriptInvalidError:
            pushes = []
        last = (pushes or stack or [b""])[-1]
        is_key = len(last) in (33, 65) and last[0] in (2, 3, 4) and len(pushes or stack) == 2
        alone = any(item[:1] == b"0" and item[-1] == 0x83 for item in pushes[:-1] + stack[:-1])
        if stack and not pushes and (len(stack) == 1 or last[:1] in (b"\xc0", b"\xc1")):
            signatures = stack[:-2] or stack[:1]
            yield None, any(len(item) == 65 and item[-1] == 0x83 for item in signatures)
        elif pushes and last[:1] == b"0":
            yield None, alone
        elif pushes:
            form = "76a914{}88ac" if is_key else "a914{}87"
            yield bytes.fromhex(form.format(Hash160(last).hex())), alone
        else:
            program = b"\x14" + Hash160(last) if is_key else b"\x20" + sha256(last).digest()
            yield b"\0" + program if stack else None, alone and len(stack) != 5


def plain_transactions(blocks, first_height=0, earlier=(), *, real=False):
    """As python-bitcoinlib reads them. `earlier` blocks supply spent outputs. The inputs of
    made-up blocks hold filler, which shows nothing."""
    made, transactions = {}, []
    for height, block in enumerate([*earlier, *blocks], first_height - len(earlier)):
        where = BlockRef(height, b2lx(block.GetHash()), block.nTime)
        for tx in block.vtx:
            points = [
                Outpoint(b2lx(i.prevout.hash), i.prevout.n) for i in tx.vin if not tx.is_coinbase()
            ]
            unlocking = zip(points, plain_unlocking(tx), strict=False)
            inputs = tuple(
                Input(point, *made.get(point, (None, revealed if real else None)), alone and real)
                for point, (revealed, alone) in unlocking
            )
            outputs = tuple(Output(out.nValue, bytes(out.scriptPubKey)) for out in tx.vout)
            txid = b2lx(tx.GetTxid())
            made.update({(txid, n): (out.value, out.script) for n, out in enumerate(outputs)})
            if height >= first_height:
                transactions.append(Transaction(txid, inputs, outputs, where))
    return transactions


def _signing_alone(transactions):
    return [spent.outpoint for tx in transactions for spent in tx.inputs if spent.signs_alone]


def assert_matches(index, transactions):
    """Every answer of an index, or of a folder that holds one, against plain Python and scipy."""
    index = index if hasattr(index, "graph") else open_index(index)
    rows = np.arange(len(transactions))
    assert index.summary.transactions == len(transactions)
    stored = index.transactions(rows)
    assert stored == transactions
    assert _signing_alone(stored) == _signing_alone(transactions)
    assert index.find_transactions([tx.txid for tx in transactions]).tolist() == rows.tolist()
    kinds = [coinjoin_kind(tx) for tx in transactions]
    assert [KINDS[code] for code in index.graph.coinjoin[:]] == kinds
    assert index.summary.coinjoins == sum(kind is not None for kind in kinds)
    unknown = [spent for tx in transactions for spent in tx.inputs if spent.value is None]
    assert index.summary.unknown_inputs == len(unknown)

    spender = {spent.outpoint: row for row, tx in enumerate(transactions) for spent in tx.inputs}
    outputs = [
        (Outpoint(tx.txid, n), out) for tx in transactions for n, out in enumerate(tx.outputs)
    ]
    expected = [spender.get(point, len(rows)) for point, _ in outputs]
    assert np.minimum(index.graph.spender, len(rows)).tolist() == expected

    paid = {
        owner_script(i.script): [] for tx in transactions for i in tx.inputs if i.script is not None
    }
    for row, (_, output) in enumerate(outputs):
        paid.setdefault(owner_script(output.script), []).append(row)
    owners = index.find_owners(list(paid))
    assert sorted(owners.tolist()) == list(range(len(paid)))
    first_payments = [len(each) for each in paid.values()] - index.later_payments(owners)
    assert set(first_payments) <= ({0, 1} if len(index.graph.outside_owner) else {1})
    assert index.outputs_of(owners[::2]).tolist() == sorted(
        r for each in [*paid.values()][::2] for r in each
    )
    assert index.outputs_of(owners, 2).tolist() == sorted(
        r for each in paid.values() for r in each[:2]
    )
    data = sum(script[:1] == b"\x6a" for script in paid)
    assert index.summary.addresses == len(paid) - data

    number, edges = dict(zip(paid, owners.tolist(), strict=True)), [(0, 0)]
    for tx, kind in zip(transactions, kinds, strict=True):
        senders = [
            number[owner_script(i.script)]
            for i in tx.inputs
            if i.script not in (None, P2A_SCRIPT) and not i.signs_alone
        ]
        edges += [(senders[0], sender) for sender in senders if kind is None]
    graph = coo_array(
        (np.ones(len(edges)), tuple(zip(*edges, strict=True))), shape=(len(paid),) * 2
    )
    count, component = connected_components(graph, directed=False)
    everyone = np.arange(len(paid))
    anchors = index.clusters.anchors(everyone)
    assert (component[anchors] == component).all()
    assert len(set(anchors.tolist())) == count == index.summary.clusters + data
    sizes = index.clusters.sizes(everyone)
    assert (sizes == np.bincount(component)[component]).all()
    for anchor in np.unique(anchors[sizes > 1])[:30]:
        assert (index.clusters.contents(anchor)[0] == np.flatnonzero(anchors == anchor)).all()
