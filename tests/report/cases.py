"""Small made-up cases whose right answers can be read off the page."""

import csv
import hashlib
from datetime import UTC, datetime, timedelta

import polars as pl

from hacktrace import (
    BlockRef,
    Input,
    MemoryLedger,
    Outpoint,
    Output,
    Transaction,
    Unit,
    build_subnetwork,
    load_labels,
    profile_theft,
    trace_theft,
)
from hacktrace.bitcoin.addresses import address_of
from hacktrace.bitcoin.networks import MAINNET

START = datetime(2024, 3, 1, 12, tzinfo=UTC)
COIN = 10**8
HOSTILE = "=1+1 </script><img src=x onerror=\"document.title='run'\"> '../../up' &amp; <!-- {{7*7}}"


def profile_of(rows, *, name="made-up", unit=Unit("USD", 2), labels=None, **roles):  # noqa: B008
    """Each row is (day, sender, receiver, amount)."""
    transfers = pl.DataFrame(
        [(START + timedelta(days=day), *rest) for day, *rest in rows],
        {"time": pl.Datetime("us", "UTC"), "sender": str, "receiver": str, "amount": pl.Int128},
        orient="row",
    )
    details = labels and pl.DataFrame({"node": list(labels), "label": list(labels.values())})
    return profile_theft(build_subnetwork(name, unit, transfers, details=details, **roles))


def script(name):
    return b"\x00\x14" + hashlib.sha256(name.encode()).digest()[:20]


def address(name):
    return address_of(script(name), MAINNET)


class Chain:
    """One transaction a block, a day apart."""

    def __init__(self):
        self.transactions = []

    def pay(self, spent, **outputs):
        inputs = tuple(
            Input(Outpoint(paid.txid, vout), paid.outputs[vout].value, paid.outputs[vout].script)
            for paid, vout in spent
        )
        height = len(self.transactions)
        time = int((START + timedelta(days=height)).timestamp())
        self.transactions.append(
            Transaction(
                hashlib.sha256(b"transaction %d" % height).hexdigest(),
                inputs,
                tuple(Output(value, script(name)) for name, value in outputs.items()),
                BlockRef(800_000 + height, hashlib.sha256(b"block %d" % height).hexdigest(), time),
            )
        )
        return self.transactions[-1]


def traced_case(folder, label="Acme Exchange"):
    """10 BTC stolen. 3 go straight to an exchange, and 2 rest. Of the other 5, 0.1 is a fee and 4.9
    meet 5.1 clean ones: of the 10 that result, 6 go to the same exchange and 4 rest."""
    chain = Chain()
    theft = chain.pay([], thief=10 * COIN)
    clean = chain.pay([], savings=51 * COIN // 10)
    split = chain.pay([(theft, 0)], first_deposit=3 * COIN, hoard=2 * COIN, mule=49 * COIN // 10)
    chain.pay([(split, 2), (clean, 0)], second_deposit=6 * COIN, change=4 * COIN)
    labels = folder.with_name("labels.csv")
    with labels.open("w", newline="") as file:
        deposits = [(address(f"{n}_deposit"), label, "exchange") for n in ("first", "second")]
        csv.writer(file).writerows([("address", "label", "category"), *deposits])
    ledger = MemoryLedger(chain.transactions)
    trace_theft([f"{theft.txid}:0"], ledger, folder, labels=load_labels([labels], stored=False))
    return chain
