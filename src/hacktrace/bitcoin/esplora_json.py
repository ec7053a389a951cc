"""Transactions as Esplora and mempool servers describe them."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from hacktrace.bitcoin.transaction import MAX_MONEY, BlockRef, Input, Outpoint, Output, Transaction
from hacktrace.errors import InputError

Hash = Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{64}\Z")]
Count = Annotated[int, Meta(ge=0, lt=2**32)]


class Status(Struct):
    confirmed: bool | None = None
    block_height: Count | None = None
    block_hash: Hash | None = None
    block_time: Count | None = None

    def block(self) -> BlockRef | None:
        if self.confirmed is False:
            return None
        if self.block_height is None or self.block_time is None or not self.block_hash:
            raise ValueError("The status lacks block_height, block_hash or block_time")
        return BlockRef(self.block_height, self.block_hash.lower(), self.block_time)


class _Vout(Struct):
    value: Annotated[int, Meta(ge=0, le=MAX_MONEY)]
    scriptpubkey: Annotated[str, Meta(pattern=r"^(?:[0-9a-fA-F]{2})*+\Z")]


class _Vin(Struct):
    txid: Annotated[str, Meta(pattern=r"^(?:[0-9a-fA-F]{64})?\Z")] | None = None
    vout: Count | None = None
    is_coinbase: bool = False
    prevout: _Vout | None = None
    scriptsig: str | None = None

    def input(self) -> Input:
        if not self.txid or self.vout is None:
            raise ValueError("An entry of vin that is no coinbase lacks its txid or vout")
        outpoint, spent = Outpoint(self.txid.lower(), self.vout), self.prevout
        if spent is None:
            return Input(outpoint, None, None)
        return Input(outpoint, spent.value, bytes.fromhex(spent.scriptpubkey))


class EsploraTransaction(Struct):
    txid: Hash
    vin: Annotated[list[_Vin], Meta(min_length=1)]
    vout: Annotated[list[_Vout], Meta(min_length=1)]
    status: Status | None = None

    def transaction(self, block: BlockRef | None) -> Transaction:
        inputs = tuple(vin.input() for vin in self.vin if not vin.is_coinbase)
        outputs = tuple(Output(out.value, bytes.fromhex(out.scriptpubkey)) for out in self.vout)
        return Transaction(self.txid.lower(), inputs, outputs, block)


def parse_transaction(document: Any) -> Transaction:
    """A status that gives no height, as in some data sets, leaves `block` None."""
    try:
        found = msgspec.convert(document, EsploraTransaction)
        status = found.status or Status()
        return found.transaction(None if status.block_height is None else status.block())
    except ValueError as error:
        raise InputError(f"this is not Esplora's JSON. {error}.") from None
