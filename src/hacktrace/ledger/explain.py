"""Explaining single transactions, from a file of Esplora JSON or from a ledger."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import msgspec
import polars as pl

from hacktrace.bitcoin.address_batches import owner_names
from hacktrace.bitcoin.addresses import NO_ADDRESS
from hacktrace.bitcoin.change import likely_change
from hacktrace.bitcoin.coinjoin import CoinJoin, coinjoin_kinds
from hacktrace.bitcoin.esplora_json import parse_transaction
from hacktrace.bitcoin.fingerprint import Fingerprint
from hacktrace.bitcoin.networks import MAINNET, Network
from hacktrace.bitcoin.patterns import describe_pattern, message_in
from hacktrace.bitcoin.scripts import ScriptKind, script_kind
from hacktrace.bitcoin.swaps import Swap, swap_in
from hacktrace.bitcoin.transaction import BlockRef, Transaction
from hacktrace.errors import InputError
from hacktrace.labels import Labels, load_labels
from hacktrace.ledger.protocol import Ledger
from hacktrace.notices import Notice
from hacktrace.tables.text import read_text
lazy from hacktrace.ledger.index import Index

TXID = re.compile(r"[0-9a-fA-F]{64}")
_TXID_OR_OUTPUT = re.compile(r"([0-9a-fA-F]{64})(?::([0-9]{1,9}))?")


@dataclass(frozen=True)
class ExplainedInput:
    """What is None lies before the indexed window."""

    outpoint: str | None
    address: str | None
    script_type: ScriptKind | None
    value: int | None
    label: str | None
    signs_alone: bool


@dataclass(frozen=True)
class ExplainedOutput:
    vout: int
    address: str | None
    script_type: ScriptKind
    value: int
    label: str | None
    change: tuple[str, ...]
    """Why it is likely change, if it is."""
    message: str | None
    spent: bool | None
    """None without a ledger to ask."""
    spent_by: str | None
    pays_seller: bool = False
    """Whether it is a seller's proceeds in a marketplace trade."""


@dataclass(frozen=True)
class Explanation:
    txid: str
    block: BlockRef | None
    coinjoin: CoinJoin | None
    pattern: str
    fee: int | None
    """None for a coinbase, and where an input's value is unknown."""
    label: str | None
    inputs: tuple[ExplainedInput, ...]
    outputs: tuple[ExplainedOutput, ...]
    trade: bool
    fingerprint: Fingerprint | None
    """None if the ledger or the file leaves out the signed parts."""
    swap: Swap | None
    """What its memo asks for. Anyone can write one, and nothing here confirms the vault."""


def explain_file(
    path: str | Path, labels: Labels | None = None, network: Network = MAINNET
) -> list[Explanation]:
    """The file holds one transaction as Esplora gives it, a list of them, or one a line."""
    transactions = []
    for place, document in _documents(Path(path)):
        try:
            transactions.append(parse_transaction(document))
        except InputError as error:
            raise InputError(f"{path}{place}: {error}") from None
    return _explain(transactions, {}, labels, network)


def split_txids(given: Sequence[str]) -> tuple[list[str], list[Path]]:
    """Those that are txids or outputs, and those that are files."""
    txids = [each for each in given if _TXID_OR_OUTPUT.fullmatch(each) and not Path(each).is_file()]
    files = [Path(each) for each in given if each not in txids]
    if missing := [path for path in files if not path.exists()]:
        raise InputError(f"{missing[0]} is neither a file nor a txid, which has 64 hex digits.")
    return txids, files


def explain_txids(
    txids: Sequence[str], ledger: Ledger, labels: Labels | None = None
) -> list[Explanation]:
    """An output, written as txid:vout, stands for its transaction."""
    transactions = []
    for given in txids:
        if not (found := _TXID_OR_OUTPUT.fullmatch(given)):
            raise InputError(f"{given[:100]!r} is not a txid, which has 64 hexadecimal digits.")
        if (transaction := ledger.transaction(found[1].lower())) is None:
            raise InputError(f"The transaction {found[1]} is not in {ledger.describe()}.")
        if found[2] and int(found[2]) >= (count := len(transaction.outputs)):
            raise InputError(f"There is no {given}: the outputs run from 0 to {count - 1}.")
        transactions.append(transaction)
    spenders = {each.txid: ledger.spenders(each.txid) for each in transactions}
    return _explain(
        transactions,
        spenders,
        labels,
        ledger.network,
        cast("Index", ledger) if hasattr(ledger, "clusters") else None,
    )


def _documents(path: Path) -> Iterator[tuple[str, Any]]:
    """Each transaction's JSON, with its place for a message."""
    text = read_text(path)
    first_line, _, rest = text.strip().partition("\n")
    if not first_line:
        raise InputError(f"{path} is empty.")
    one_a_line = bool(rest) and _is_json(first_line)
    for above, piece in enumerate(text.split("\n") if one_a_line else [text]):
        try:
            document = msgspec.json.decode(piece) if piece.strip() else []
        except (msgspec.DecodeError, RecursionError) as error:
            byte = re.search(r"\(byte (\d+)\)", str(error))
            number = above + piece.encode()[: int(byte[1]) if byte else None].count(b"\n") + 1
            raise InputError(f"{path}, line {number}: this is not valid JSON ({error}).") from None
        line = f", line {above + 1}" if one_a_line else ""
        if isinstance(document, list):
            yield from ((f"{line}, entry {at}", each) for at, each in enumerate(document, 1))
        else:
            yield line, document


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except msgspec.DecodeError, RecursionError:
        return False
    return True


def _explain(
    transactions: Sequence[Transaction],
    spenders: Mapping[str, Sequence[str | None]],
    labels: Labels | None,
    network: Network,
    index: Index | None = None,
) -> list[Explanation]:
    labels = load_labels() if labels is None else labels
    names, kinds = _Names(transactions, labels, network), coinjoin_kinds(transactions)
    swaps = [None if k else _swap(t, network) for t, k in zip(transactions, kinds, strict=True)]
    change = _change(
        [None if k or _is_force_close(t) else t for t, k in zip(transactions, kinds, strict=True)],
        names,
        index,
    )
    for number, (transaction, swap) in enumerate(zip(transactions, swaps, strict=True)):
        # What a vault or a seller is paid is no change.
        for vout in [swap.vout] if swap else _sellers(transaction):
            change.get(number, {}).pop(vout, None)
    return [
        Explanation(
            transaction.txid,
            transaction.block,
            coinjoin,
            describe_pattern(transaction, coinjoin, swaps[number]),
            _fee(transaction),
            names.label(transaction.txid),
            tuple(_inputs(transaction, names)),
            tuple(
                _outputs(transaction, names, change.get(number, {}), spenders.get(transaction.txid))
            ),
            transaction.is_trade,
            transaction.fingerprint,
            swaps[number],
        )
        for number, (transaction, coinjoin) in enumerate(zip(transactions, kinds, strict=True))
    ]


def _is_force_close(transaction: Transaction) -> bool:
    return bool(transaction.fingerprint and transaction.fingerprint.force_close)


def _sellers(transaction: Transaction) -> list[int]:
    """An input that signs alone signs for the output of its own number."""
    alone = [at for at, spent in enumerate(transaction.inputs) if spent.signs_alone]
    return alone if transaction.is_trade else []


def _swap(transaction: Transaction, network: Network) -> Swap | None:
    if not transaction.inputs:
        return None
    senders = {spent.script for spent in transaction.inputs if spent.script}
    return swap_in(transaction.outputs, senders, network=network)


def _change(
    transactions: Sequence[Transaction | None], names: _Names, index: Index | None
) -> dict[int, dict[int, tuple[str, ...]]]:
    """By transaction and output, why it is likely change. Only an index knows clusters."""
    scripts = list(names.owner)
    anchors = index.clusters.anchors(index.find_owners(scripts)).tolist() if index else []
    clusters = dict(zip(scripts, anchors, strict=False))
    schema = dict.fromkeys(("transaction", "vout", "value", "cluster"), pl.Int64) | {
        "address": pl.String
    }
    sides = (
        [
            (number, at, each.value, clusters.get(each.script), names.owner.get(each.script))
            for number, transaction in enumerate(transactions)
            for at, each in enumerate(getattr(transaction, side, ()))
        ]
        for side in ("inputs", "outputs")
    )
    found = likely_change(*(pl.DataFrame(rows, schema, orient="row") for rows in sides))
    return {number: {vout: tuple(map(Notice, signs))} for number, vout, signs in found.iter_rows()}


class _Names:
    """The address of every script in some transactions, and the labels on them."""

    def __init__(
        self, transactions: Sequence[Transaction], labels: Labels, network: Network
    ) -> None:
        scripts = {output.script for each in transactions for output in each.outputs}
        scripts |= {spent.script for each in transactions for spent in each.inputs if spent.script}
        self.owner = dict(zip(scripts, owner_names(list(scripts), network), strict=True))
        self.address = {
            script: name for script, name in self.owner.items() if not name.startswith(NO_ADDRESS)
        }
        subjects = [*self.address.values()] if labels else []
        for each in transactions if labels else ():
            subjects += [each.txid, *(f"{each.txid}:{vout}" for vout in range(len(each.outputs)))]
            subjects += [str(spent.outpoint) for spent in each.inputs if spent.outpoint]
        self._labels = {subject: found.name for subject, found in labels.verdicts(subjects).items()}

    def label(self, *subjects: str | None) -> str | None:
        if not self._labels:
            return None
        return "; ".join(self._labels[each] for each in subjects if each in self._labels) or None


def _inputs(transaction: Transaction, names: _Names) -> Iterator[ExplainedInput]:
    for spent in transaction.inputs:
        outpoint = str(spent.outpoint) if spent.outpoint else None
        address = names.address.get(spent.script or b"")
        kind = None if spent.script is None else script_kind(spent.script)
        label = names.label(address, outpoint)
        yield ExplainedInput(outpoint, address, kind, spent.value, label, spent.signs_alone)


def _outputs(
    transaction: Transaction,
    names: _Names,
    change: Mapping[int, tuple[str, ...]],
    spenders: Sequence[str | None] | None,
) -> Iterator[ExplainedOutput]:
    sellers = set(_sellers(transaction))
    for vout, output in enumerate(transaction.outputs):
        address = names.address.get(output.script)
        yield ExplainedOutput(
            vout,
            address,
            script_kind(output.script),
            output.value,
            names.label(address, f"{transaction.txid}:{vout}"),
            change.get(vout, ()),
            None if address else message_in(output.script),
            spenders[vout] is not None if spenders else None,
            spenders[vout] if spenders else None,
            vout in sellers,
        )


def _fee(transaction: Transaction) -> int | None:
    known = [spent.value for spent in transaction.inputs if spent.value is not None]
    if not known or len(known) < len(transaction.inputs):
        return None
    return sum(known) - sum(output.value for output in transaction.outputs)
