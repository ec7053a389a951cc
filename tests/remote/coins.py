"""Made-up transactions for a test server."""

import hashlib

from hacktrace import Input, Outpoint, Output, Transaction


def script(name):
    return b"\x00\x14" + hashlib.sha256(str(name).encode()).digest()[:20]


def pay(spent, *outputs):
    """`spent` holds (transaction, vout), and each output is (script or a name for one, value)."""
    inputs = tuple(
        Input(Outpoint(parent.txid, vout), parent.outputs[vout].value, parent.outputs[vout].script)
        for parent, vout in spent
    )
    paid = tuple(
        Output(value, to if isinstance(to, bytes) else script(to)) for to, value in outputs
    )
    return Transaction(
        hashlib.sha256(repr((inputs, paid)).encode()).hexdigest(), inputs, paid, None
    )


def mint(to, value=10**8):
    return pay([], (to, value))
