"""Transactions as Bitcoin Core's `getrawtransaction` describes them."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct, convert, field

from hacktrace.bitcoin.esplora_json import Count, EsploraTransaction, Hash
from hacktrace.bitcoin.transaction import BlockRef, Transaction


class _Script(Struct):
    hex: str


class _Vout(Struct):
    value: Annotated[float, Meta(ge=0, le=21_000_000)]
    script: _Script = field(name="scriptPubKey")

    def as_esplora(self) -> dict[str, object]:
        # Any amount of bitcoin survives the trip through a double, if it is rounded.
        return {"value": round(self.value * 1e8), "scriptpubkey": self.script.hex}


class _Vin(Struct):
    coinbase: str | None = None
    txid: Hash | None = None
    vout: Count | None = None
    script: _Script | None = field(default=None, name="scriptSig")
    txinwitness: list[str] | None = None
    sequence: Count | None = None
    prevout: _Vout | None = None

    def as_esplora(self, parents: Mapping[str, CoreTransaction]) -> dict[str, object]:
        prevout = self.prevout
        if not prevout and self.txid and self.txid in parents and self.vout is not None:
            prevout = next(iter(parents[self.txid].vout[self.vout :]), None)
        return {
            "is_coinbase": self.coinbase is not None,
            "txid": self.txid,
            "vout": self.vout,
            "prevout": prevout and prevout.as_esplora(),
            "scriptsig": self.script and self.script.hex,
            "witness": self.txinwitness,
            "sequence": self.sequence,
        }


class CoreTransaction(Struct):
    txid: Hash
    vin: list[_Vin]
    vout: list[_Vout]
    version: int | None = None
    locktime: Count | None = None
    blockhash: Hash | None = None
    """Absent in the mempool. It can name a block that a reorg has replaced."""

    @property
    def parents_needed(self) -> list[str]:
        """Core leaves `prevout` out for a transaction in the mempool."""
        return [vin.txid for vin in self.vin if vin.txid and not vin.prevout]

    def transaction(
        self, block: BlockRef | None, parents: Mapping[str, CoreTransaction]
    ) -> Transaction:
        """By way of Esplora's shape, so that one piece of code reads the signatures of both."""
        document = {
            "txid": self.txid,
            "version": self.version,
            "locktime": self.locktime,
            "vin": [vin.as_esplora(parents) for vin in self.vin],
            "vout": [vout.as_esplora() for vout in self.vout],
        }
        return convert(document, EsploraTransaction).transaction(block)
