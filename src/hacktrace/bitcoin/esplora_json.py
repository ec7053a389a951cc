"""Transactions as Esplora and mempool servers describe them."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from hacktrace.bitcoin.transaction import MAX_MONEY, BlockRef, Input, Outpoint, Output, Transaction
from hacktrace.errors import InputError

T = TypeVar("T")

_HASH = re.compile(r"[0-9a-fA-F]{64}")


def parse_transaction(document: Any) -> Transaction:
    """Raises `InputError` naming the field that is missing or wrong.

    A status that gives no height, as in some data sets, leaves `block` None.
    """
    txid = _field(document, "txid", _hash, "")
    inputs, outputs = _field(document, "vin", _list, ""), _field(document, "vout", _list, "")
    status = document.get("status")
    placed = isinstance(status, dict) and status.get("block_height") is not None
    return Transaction(
        txid,
        tuple(
            _input(entry, f"vin[{at}].")
            for at, entry in enumerate(inputs)
            if not (isinstance(entry, dict) and entry.get("is_coinbase") is True)
        ),
        tuple(_output(entry, f"vout[{at}].") for at, entry in enumerate(outputs)),
        parse_status(status) if placed else None,
    )


def parse_status(status: Any) -> BlockRef | None:
    """The block of a `status` object; None while unconfirmed."""
    if not _field(status, "confirmed", _flag, "status."):
        return None
    return BlockRef(
        _field(status, "block_height", _count, "status."),
        _field(status, "block_hash", _hash, "status."),
        _field(status, "block_time", _count, "status."),
    )


def _input(entry: Any, place: str) -> Input:
    outpoint = Outpoint(_field(entry, "txid", _hash, place), _field(entry, "vout", _count, place))
    if entry.get("prevout") is None:
        return Input(outpoint, None, None)
    spent = _output(entry["prevout"], f"{place}prevout.")
    return Input(outpoint, spent.value, spent.script)


def _output(entry: Any, place: str) -> Output:
    return Output(
        _field(entry, "value", _satoshis, place), _field(entry, "scriptpubkey", _script, place)
    )


def _field(entry: Any, name: str, read: Callable[[Any], T], place: str) -> T:
    if not isinstance(entry, dict) or name not in entry:
        raise InputError(f"{place}{name} is missing, so this is not Esplora's JSON.")
    try:
        return read(entry[name])
    except ValueError as error:
        raise InputError(f"{place}{name} is {entry[name]!r:.80}, not {error}.") from None


def _hash(value: Any) -> str:
    if isinstance(value, str) and _HASH.fullmatch(value):
        return value.lower()
    raise ValueError("64 hexadecimal digits")


def _script(value: Any) -> bytes:
    try:
        return bytes.fromhex(value)
    except (TypeError, ValueError):
        raise ValueError("a script in hexadecimal") from None


def _satoshis(value: Any) -> int:
    if type(value) is int and 0 <= value <= MAX_MONEY:
        return value
    raise ValueError("a whole number of satoshis up to 21 million BTC")


def _count(value: Any) -> int:
    if type(value) is int and 0 <= value < 2**32:
        return value
    raise ValueError("a whole number below 2^32")


def _flag(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise ValueError("true or false")


def _list(value: Any) -> list[Any]:
    if isinstance(value, list) and value:
        return value
    raise ValueError("a list with at least one entry")
