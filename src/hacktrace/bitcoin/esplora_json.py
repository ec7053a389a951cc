"""Transactions as Esplora and mempool servers describe them."""

from itertools import accumulate
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from hacktrace.bitcoin import signing
from hacktrace.bitcoin.columns import Scripts, SigningFacts
from hacktrace.bitcoin.fingerprint import fingerprint_of
from hacktrace.bitcoin.signing import Bodies, Findings, Signed
from hacktrace.bitcoin.transaction import MAX_MONEY, BlockRef, Input, Outpoint, Output, Transaction
from hacktrace.errors import InputError
lazy from hacktrace.bitcoin.signing_batches import with_revealed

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
    witness: list[str] | None = None
    sequence: Count | None = None

    def outpoint(self) -> Outpoint:
        if not self.txid or self.vout is None:
            raise ValueError("An entry of vin that is no coinbase lacks its txid or vout")
        return Outpoint(self.txid.lower(), self.vout)


class EsploraTransaction(Struct):
    txid: Hash
    vin: Annotated[list[_Vin], Meta(min_length=1)]
    vout: Annotated[list[_Vout], Meta(min_length=1)]
    status: Status | None = None
    version: int | None = None
    locktime: Count | None = None

    def transaction(self, block: BlockRef | None) -> Transaction:
        vins = [vin for vin in self.vin if not vin.is_coinbase]
        outpoints = [vin.outpoint() for vin in vins]
        outputs = tuple(Output(out.value, bytes.fromhex(out.scriptpubkey)) for out in self.vout)
        signed = self._signed(vins)
        found = Findings([0], *([0] * len(vins) for _ in range(3)))
        signing.read_signed(signed, _bodies(outpoints, outputs), found)
        values = [vin.prevout.value if vin.prevout else None for vin in vins]
        scripts = [bytes.fromhex(vin.prevout.scriptpubkey) if vin.prevout else None for vin in vins]
        if None in scripts and any(found.shown_ends):
            scripts = _with_revealed(scripts, signed.data, found)
        alone = [bool(each & signing.ALONE) for each in found.signing]
        inputs = tuple(map(Input, outpoints, values, scripts, alone, strict=True))
        is_whole = None not in (self.version, self.locktime) and all(
            vin.sequence is not None and (vin.scriptsig is not None or vin.witness) for vin in vins
        )
        fingerprint = fingerprint_of(found.fingerprints[0], found.signing) if is_whole else None
        return Transaction(self.txid.lower(), inputs, outputs, block, fingerprint)

    def _signed(self, vins: list[_Vin]) -> Signed:
        parts = [vin.scriptsig or "" for vin in vins]
        parts += [item for vin in vins for item in vin.witness or ()]
        data = [bytes.fromhex(part) for part in parts]
        edges = list(accumulate(map(len, data), initial=0))
        first_item = accumulate((len(vin.witness or ()) for vin in vins), initial=len(vins))
        numbers = [(self.version or 0) % 2**32], [self.locktime or 0]
        sequences, spans = [vin.sequence or 0 for vin in vins], (edges, edges[1:])
        return Signed(*numbers, sequences, b"".join(data), *spans, list(first_item), *spans)


def _bodies(outpoints: list[Outpoint], outputs: tuple[Output, ...]) -> Bodies:
    return Bodies(
        input_counts=[len(outpoints)],
        output_counts=[len(outputs)],
        spent_txids=b"".join(bytes.fromhex(each.txid)[::-1] for each in outpoints),
        spent_vouts=[each.vout for each in outpoints],
        values=[each.value for each in outputs],
        script_bytes=b"".join(each.script for each in outputs),
        script_starts=list(accumulate((len(each.script) for each in outputs), initial=0)),
    )


def _with_revealed(spent: list[bytes | None], data: bytes, found: Findings) -> list[bytes | None]:

    fingerprints, kinds, starts, ends = map(np.array, found)
    shown = Scripts(np.frombuffer(bytearray(data), np.uint8), starts, ends - starts)
    scripts = with_revealed(Scripts.of(spent), SigningFacts(fingerprints, kinds, shown))
    picked = zip(scripts.pick(np.arange(len(spent))), scripts.lengths >= 0, strict=True)
    return [script if is_known else None for script, is_known in picked]


def parse_transaction(document: Any) -> Transaction:
    """A status that gives no height, as in some data sets, leaves `block` None."""
    try:
        found = msgspec.convert(document, EsploraTransaction)
        status = found.status or Status()
        return found.transaction(None if status.block_height is None else status.block())
    except ValueError as error:
        raise InputError(f"this is not Esplora's JSON. {error}.") from None
