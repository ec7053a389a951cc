"""What a server says about the spends of a transaction's outputs, singly or 50 at a time."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.json import decode

from hacktrace.bitcoin.esplora_json import Status
from hacktrace.bitcoin.transaction import Transaction
from hacktrace.ledger.esplora.api import Api, require
from hacktrace.ledger.protocol import Spend

MAX_BATCH = 50
"""mempool refuses more."""

type Said = Spend | str | bool
"""As much as the server says: the spend, its txid, or whether there is one."""


class _Outspend(Struct):
    spent: bool
    txid: Annotated[str, Meta(pattern=r"^(?:[0-9a-f]{64})?\Z")] | None = None
    status: Status | None = None

    def said(self) -> Said:
        if not self.spent or not self.txid:
            return self.spent
        status = self.status or Status()
        # mempool on a node's spender index calls every spender confirmed, and names no block.
        is_placed = status.confirmed is False or (status.confirmed and status.block_hash)
        return Spend(self.txid, status.block()) if is_placed else self.txid


def route_of_outspends(txid: str) -> str:
    return f"/tx/{txid}/outspends"


def ask_one(api: Api, parent: Transaction) -> list[Said]:
    def read(body: bytes) -> list[Said]:
        entries, outputs = decode(body, type=list[_Outspend]), len(parent.outputs)
        require(len(entries) == outputs, f"The transaction has {outputs} outputs")
        return [entry.said() for entry in entries]

    return api.get(route_of_outspends(parent.txid), read)


def ask_batch(api: Api, parents: Sequence[Transaction]) -> dict[str, list[Said]] | None:
    """None if the server gives no such answer. A transaction that it lacks is left out."""

    def read(body: bytes) -> dict[str, list[Said]]:
        # The lists are in the order asked, and an unknown transaction gets an empty one.
        pairs = list(zip(parents, decode(body, type=list[list[_Outspend]]), strict=True))
        fits = all(len(entries) in (0, len(parent.outputs)) for parent, entries in pairs)
        require(fits, "The lists are of other transactions")
        return {parent.txid: [e.said() for e in entries] for parent, entries in pairs if entries}

    return api.if_offered(f"/txs/outspends?txids={','.join(p.txid for p in parents)}", read)
