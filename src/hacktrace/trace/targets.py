"""What a user points at: an output, a transaction or an address, alone or in a file."""

import re
from collections.abc import Iterable
from pathlib import Path

from hacktrace.bitcoin.addresses import owner_name, script_of
from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.transaction import Outpoint
from hacktrace.errors import InputError
from hacktrace.formats.nodes import Entry, read_list
from hacktrace.formats.text import INVISIBLE

MAX_SEEDS = 1_000_000
_HEADERS = (
    "outpoints?|utxos?",
    "seeds?",
    "(tx|txn|transaction)(id|hash)?s?|hash",
    "addr(ess(es)?)?",
)
_TRANSACTION = re.compile(r"(?:0x)?([0-9a-f]{40,})(?:\s*[:#]\s*(.*))?", re.IGNORECASE)
_EXPLORER_LINK = re.compile(
    r"https?://\S*/(?:tx|transaction|address)/([^/?#\s]+)(?:#vout=(\d+))?\S*"
)
_FILE_NAME = re.compile(r"(?!https?://).*([/\\]|\.\w{2,7}$)")


def read_targets(
    given: Iterable[str | Path], network: Network, encoding: str = "utf-8"
) -> tuple[str, ...]:
    """Each target once, in its one spelling. A mistyped one is refused with its place."""
    targets = {}
    for item in given:
        entries = _entries(Path(item), encoding) if _is_file(item) else [Entry(str(item), "")]
        for entry in entries:
            try:
                targets[spelled(entry.text, network)] = None
            except InputError as error:
                raise InputError(f"{entry.place}: {error}".removeprefix(": ")) from None
    return tuple(targets)


def spelled(text: str, network: Network) -> str:
    """`txid:vout`, a txid in lower case, or an address as the ledger writes it."""
    text = text.strip(INVISIBLE + "\"'")
    if link := _EXPLORER_LINK.fullmatch(text):
        text = ":".join(filter(None, link.groups()))
    found = _TRANSACTION.fullmatch(text)
    if not found or (text.startswith("0x") and len(text) == 42):
        return owner_name(script_of(text, network), network)
    txid, vout = found[1].lower(), found[2]
    if len(txid) != 64:
        raise InputError(f"{text:.140} is no txid: it has {len(txid)} digits, not 64.")
    if text.startswith("0x"):
        raise InputError(f"{text:.140} starts with 0x like a hash from Ethereum, not from Bitcoin.")
    if vout is not None and not re.fullmatch("[0-9]{1,9}", vout):
        raise InputError(f"{text:.140} is no output: after the colon comes its number, from 0.")
    return txid if vout is None else str(Outpoint(txid, int(vout)))


def transaction_in(target: str) -> tuple[str, int | None] | None:
    """The txid and perhaps the vout of a spelled target; None for an address."""
    found = _TRANSACTION.fullmatch(target)
    return (found[1], None if found[2] is None else int(found[2])) if found else None


def _is_file(item: str | Path) -> bool:
    if isinstance(item, Path) or (_FILE_NAME.match(item) and ".." not in item[3:]):
        return True
    return len(item) < 200 and "\0" not in item and Path(item).is_file()


def _entries(path: Path, encoding: str) -> list[Entry]:
    entries = read_list(path, encoding, names=_HEADERS)
    if not 0 < len(entries) <= MAX_SEEDS:
        raise InputError(f"{path} has {len(entries):,} entries. It needs 1 to {MAX_SEEDS:,}.")
    return entries
