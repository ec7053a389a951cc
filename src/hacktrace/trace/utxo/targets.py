"""What a user points at: an output, a transaction or an address."""

import re

from hacktrace.bitcoin.addresses import owner_name, script_of
from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.transaction import Outpoint
from hacktrace.errors import InputError
from hacktrace.tables.text import INVISIBLE

_SPELLED = re.compile(r"([0-9a-f]{64})(?::([0-9]+))?")
_MEANT_AS_TXID = re.compile(
    r"(0x)?((?:[0-9a-f]{40}|[0-9a-f]{6}(?=\w{58}(?!\w)))\w*)(?::(.*))?", re.I
)
_LINK = re.compile(
    r"(?:https?://\S*/(?:tx|transaction|address)/|bitcoin:)([^/?#\s]+)(?:\S*#\S*vout=(\d+))?\S*"
)


def normalise_target(text: str, network: Network) -> str:
    """`txid:vout`, a txid in lower case, or an address as the ledger writes it."""
    text = bare(text)
    found = _MEANT_AS_TXID.fullmatch(text)
    if not found or (found[1] and len(found[2]) == 40):
        return owner_name(script_of(text, network), network)
    txid, vout = found[2].lower(), found[3]
    if found[1]:
        raise InputError(f"{text:.140} starts with 0x like a hash from Ethereum, not from Bitcoin.")
    if len(txid) != 64:
        raise InputError(f"{text:.140} is no txid: it has {len(txid)} digits, not 64.")
    if odd := re.search("[^0-9a-f]", txid):
        raise InputError(f"{text:.140} is no txid: character {odd.end()} is not hexadecimal.")
    if vout is not None and not re.fullmatch("[0-9]{1,9}", vout):
        raise InputError(f"{text:.140} is no output: after the colon comes its number, from 0.")
    return txid if vout is None else str(Outpoint(txid, int(vout)))


def bare(text: str) -> str:
    """Without quotes, and out of an explorer's or a wallet's link."""
    text = text.strip(INVISIBLE + "\"'")
    link = _LINK.fullmatch(text)
    return ":".join(filter(None, link.groups())) if link else text


def transaction_in(target: str) -> tuple[str, int | None] | None:
    """The txid and perhaps the vout of a spelled target; None for an address."""
    found = _SPELLED.fullmatch(target)
    return (found[1], None if found[2] is None else int(found[2])) if found else None
