"""Small chains written by hand, as any of the three ledgers.

chain = Chain()
(loot,) = chain.fund(("thief", 10 * BTC))
peel, rest = chain.spend([loot], ("shop", BTC), ("thief 2", REST))
trace_theft([str(loot)], chain.memory(), out)
"""

import hashlib
from dataclasses import asdict, astuple, replace
from itertools import count

import numpy as np
import polars as pl

from hacktrace import (
    BlockRef,
    Input,
    MemoryLedger,
    Outpoint,
    Output,
    Transaction,
    build_index,
    load_labels,
    load_subnetwork,
    open_index,
    profile_theft,
    whereabouts,
)
from hacktrace.bitcoin.addresses import address_of
from hacktrace.bitcoin.columns import Blocks, Scripts, SpentOutputs, hashes_from_hex
from hacktrace.bitcoin.networks import MAINNET
from hacktrace.ledger.feeds.protocol import FeedPlan

BTC = 10**8
FEE = 1_000
REST = None
FIRST_HEIGHT = 800_000
START = 1_700_000_000


def digest(text):
    return hashlib.sha256(str(text).encode()).hexdigest()


def script(owner):
    return owner if isinstance(owner, bytes) else bytes.fromhex("0014" + digest(owner)[:40])


def address(owner):
    return address_of(script(owner), MAINNET)


def labels_file(folder, *rows, name="labels.csv"):
    """Each row is an owner, a label, a category and perhaps whether it defines its cluster."""
    lines = [f"{address(row[0])},{row[1]},{row[2]},{row[3:] == (True,)}" for row in rows]
    path = folder / name
    path.write_text("\n".join(["address,label,category,is_cluster_definer", *lines]))
    return path


def labels_of(folder, *rows):
    return load_labels([labels_file(folder, *rows)], stored=False)


def outpoints(outputs):
    return [Outpoint(*row) for row in outputs["txid", "vout"].rows()]


def check_books(trace, case):
    """The classes add up, lie within their bounds, and are what the subnetwork shows."""
    for policy, balance in trace.policies.items():
        assert sum(astuple(balance)) == trace.stolen
        assert trace.outputs.select(pl.col(policy).is_between("lower", "upper").all()).item()
        for place, (lower, upper) in trace.bounds.items():
            assert lower <= getattr(balance, place) <= upper, (policy, place)
    assert sum(trace.not_followed.values()) == trace.balance.not_followed
    places, expected = whereabouts(profile_theft(load_subnetwork(case))), asdict(trace.balance)
    by_rho = trace.not_followed.get("rho", 0)
    expected["wallets"] = expected.pop("unspent") + by_rho
    expected["not_followed"] -= by_rho
    assert places == expected


class Chain:
    """Each transaction gets a block of its own, an hour after the last, unless `same_block`."""

    def __init__(self):
        self.transactions, self.outputs, self._fresh = [], {}, count()

    def fresh(self):
        return f"fresh {next(self._fresh)}"

    def fund(self, *payments, **place):
        """Clean coins from before the window."""
        total = sum(value for _, value in payments) + FEE
        source = Input(Outpoint(digest(self.fresh()), 0), total, script(self.fresh()))
        return self.spend([source], *payments, **place)

    def strangers(self, number, value=BTC):
        return [self.fund((self.fresh(), value))[0] for _ in range(number)]

    def unknown_input(self):
        return Input(Outpoint(digest(self.fresh()), 0), None, None)

    def spend(self, coins, *payments, fee=FEE, same_block=False, time=None):
        inputs = [
            coin if isinstance(coin, Input) else Input(coin, *self.outputs[coin]) for coin in coins
        ]
        rest = sum(each.value or 0 for each in inputs) - sum(v or 0 for _, v in payments) - fee
        outputs = [Output(rest if v is REST else v, script(owner)) for owner, v in payments]
        txid = digest(("transaction", len(self.transactions)))
        height = self.transactions[-1].block.height + 1 if self.transactions else FIRST_HEIGHT
        time = time or START + 3600 * (height - FIRST_HEIGHT)
        block = (
            self.transactions[-1].block if same_block else BlockRef(height, digest(height), time)
        )
        self.transactions.append(Transaction(txid, tuple(inputs), tuple(outputs), block))
        made = [Outpoint(txid, vout) for vout in range(len(outputs))]
        self.outputs |= {point: (o.value, o.script) for point, o in zip(made, outputs, strict=True)}
        return made

    def move(self, coin, owner=None):
        return self.spend([coin], (owner or self.fresh(), REST))[0]

    def value(self, coin):
        return self.outputs[coin][0]

    def whirlpool(self, coin):
        """The coin must be worth a little over 5,000,000."""
        others = self.strangers(4, 5_000_000)
        return self.spend([coin, *others], *[(self.fresh(), 5_000_000) for _ in range(5)])

    def unconfirm_last(self):
        last = self.transactions.pop()
        return replace(last, block=None)

    def memory(self):
        return MemoryLedger(self.transactions)

    def index(self, folder):
        build_index(_Feed(self.transactions), folder)
        return open_index(folder)


class _Feed:
    def __init__(self, transactions):
        self._transactions = transactions

    def describe(self):
        return "a chain written by hand"

    def plan(self, request):
        first, last = (self._transactions[at].block.height for at in (0, -1))
        return FeedPlan(MAINNET, first, last, [self._blocks])

    def _blocks(self):
        every = self._transactions
        blocks = list({each.block: None for each in every})
        inputs = [spent for each in every for spent in each.inputs]
        outputs = [output for each in every for output in each.outputs]
        return Blocks(
            blocks[0].height,
            hashes_from_hex([block.hash for block in blocks]),
            None,
            np.array([block.time for block in blocks]),
            np.bincount([each.block.height - blocks[0].height for each in every]),
            hashes_from_hex([each.txid for each in every]),
            np.array([len(each.inputs) for each in every]),
            np.array([len(each.outputs) for each in every]),
            hashes_from_hex([spent.outpoint.txid for spent in inputs]),
            np.array([spent.outpoint.vout for spent in inputs], np.uint32),
            np.array([output.value for output in outputs]),
            Scripts.of([output.script for output in outputs]),
            SpentOutputs(
                np.array([-1 if spent.value is None else spent.value for spent in inputs]),
                Scripts.of([spent.script for spent in inputs]),
            ),
        )
