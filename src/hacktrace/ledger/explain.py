"""Explaining single transactions, from a file of Esplora JSON or from a ledger."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from hacktrace.bitcoin.address_batches import owner_names
from hacktrace.bitcoin.addresses import NO_ADDRESS
from hacktrace.bitcoin.change import Change, likely_change
from hacktrace.bitcoin.coinjoin import CoinJoin, coinjoin_kinds
from hacktrace.bitcoin.esplora_json import parse_transaction
from hacktrace.bitcoin.networks import MAINNET, Network
from hacktrace.bitcoin.patterns import describe_pattern, message_in
from hacktrace.bitcoin.scripts import ScriptKind, script_kind
from hacktrace.bitcoin.transaction import BlockRef, Transaction
from hacktrace.errors import InputError
from hacktrace.labels import NO_LABELS, Labels
from hacktrace.ledger.protocol import Ledger
from hacktrace.tables.text import read_text

TXID = re.compile(r"[0-9a-fA-F]{64}")


@dataclass(frozen=True)
class ExplainedInput:
    """What is None lies before the indexed window."""

    outpoint: str | None
    address: str | None
    script_type: ScriptKind | None
    value: int | None
    label: str | None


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


def explain_file(
    path: str | Path, labels: Labels = NO_LABELS, network: Network = MAINNET
) -> list[Explanation]:
    """The file holds one transaction as Esplora gives it, a list of them, or one a line."""
    transactions = []
    for place, document in _documents(Path(path)):
        try:
            transactions.append(parse_transaction(document))
        except InputError as error:
            raise InputError(f"{path}{place}: {error}") from None
    return _explain(transactions, {}, labels, network)


def explain_txids(
    txids: Sequence[str], ledger: Ledger, labels: Labels = NO_LABELS
) -> list[Explanation]:
    transactions = []
    for txid in txids:
        if not TXID.fullmatch(txid):
            raise InputError(f"{txid[:100]!r} is not a txid, which has 64 hexadecimal digits.")
        if (transaction := ledger.transaction(txid.lower())) is None:
            raise InputError(f"The transaction {txid} is not in {ledger.describe()}.")
        transactions.append(transaction)
    spenders = {each.txid: ledger.spenders(each.txid) for each in transactions}
    return _explain(transactions, spenders, labels, ledger.network)


def _documents(path: Path) -> Iterator[tuple[str, Any]]:
    """Each transaction's JSON, with its place for a message."""
    text = read_text(path)
    first_line, _, rest = text.strip().partition("\n")
    if not first_line:
        raise InputError(f"{path} is empty.")
    one_a_line = bool(rest) and _is_json(first_line)
    for above, piece in enumerate(text.split("\n") if one_a_line else [text]):
        try:
            document = orjson.loads(piece) if piece.strip() else []
        except orjson.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {above + error.lineno}: this is not valid JSON ({error.msg})."
            ) from None
        line = f", line {above + 1}" if one_a_line else ""
        if isinstance(document, list):
            yield from ((f"{line}, entry {at}", each) for at, each in enumerate(document, 1))
        else:
            yield line, document


def _is_json(text: str) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def _explain(
    transactions: Sequence[Transaction],
    spenders: Mapping[str, Sequence[str | None]],
    labels: Labels,
    network: Network,
) -> list[Explanation]:
    names = _Names(transactions, labels, network)
    return [
        Explanation(
            transaction.txid,
            transaction.block,
            coinjoin,
            describe_pattern(transaction, coinjoin),
            _fee(transaction),
            names.label(transaction.txid),
            tuple(_inputs(transaction, names)),
            tuple(
                _outputs(
                    transaction,
                    names,
                    likely_change(transaction, coinjoin),
                    spenders.get(transaction.txid),
                )
            ),
        )
        for transaction, coinjoin in zip(transactions, coinjoin_kinds(transactions), strict=True)
    ]


class _Names:
    """The address of every script in some transactions, and the labels on them."""

    def __init__(
        self, transactions: Sequence[Transaction], labels: Labels, network: Network
    ) -> None:
        scripts = {output.script for each in transactions for output in each.outputs}
        scripts |= {spent.script for each in transactions for spent in each.inputs if spent.script}
        named = zip(scripts, owner_names(list(scripts), network), strict=True)
        self.address = {script: name for script, name in named if not name.startswith(NO_ADDRESS)}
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
        yield ExplainedInput(outpoint, address, kind, spent.value, names.label(address, outpoint))


def _outputs(
    transaction: Transaction,
    names: _Names,
    change: Change | None,
    spenders: Sequence[str | None] | None,
) -> Iterator[ExplainedOutput]:
    for vout, output in enumerate(transaction.outputs):
        address = names.address.get(output.script)
        yield ExplainedOutput(
            vout,
            address,
            script_kind(output.script),
            output.value,
            names.label(address, f"{transaction.txid}:{vout}"),
            change.reasons if change and change.vout == vout else (),
            None if address else message_in(output.script),
            spenders[vout] is not None if spenders else None,
            spenders[vout] if spenders else None,
        )


def _fee(transaction: Transaction) -> int | None:
    known = [spent.value for spent in transaction.inputs if spent.value is not None]
    if not known or len(known) < len(transaction.inputs):
        return None
    return sum(known) - sum(output.value for output in transaction.outputs)
