"""The swaps and refunds that a trace's transactions claim, and how far each can be believed."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from hacktrace.bitcoin.scripts import OP_RETURN, owner_script
from hacktrace.bitcoin.swaps import Swap, swap_in, vault_memo_in
from hacktrace.bitcoin.transaction import Transaction
from hacktrace.labels import Kind, is_swap_service
from hacktrace.ledger.graph import TransactionGraph
from hacktrace.trace.columns import CONFIRMED, POSSIBLE, PROBABLE
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.wallets import Finding

WRITE_MEMOS = "THORChain", "Maya"
"""Their vaults put a memo into every spend."""
_MOST_KEPT = 200_000
"""Satoshis, or else a fiftieth. If the vault keeps more, a part was swapped after all."""


class Claimed(NamedTuple):
    """A swap as its memo has it."""

    txid: str
    swap: Swap
    vault: int
    sender: bytes | None
    is_likeliest: bool
    """Of the outputs that could be the one to the vault."""


class GradedSwap(NamedTuple):
    grade: str
    reason: str
    """What bears the memo out: "label", "midgard" or "vault"; or else "memo"."""
    protocol: str
    refund: int | None
    """The output that pays it back."""
    in_part: bool


class Memos:
    def __init__(self, graph: TransactionGraph, outcomes: pl.DataFrame) -> None:
        self._graph, self._known = graph, dict(outcomes["txid", "protocol"].iter_rows())
        self.swaps: dict[int, Claimed] = {}
        """By each output that could pay the vault."""
        self.from_vaults: set[int] = set()
        """The transactions with a memo that only a vault has reason to write."""
        self._refunds: dict[str, list[tuple[int, Transaction]]] = {}

    def read(self, rows: Integers, transactions: Sequence[Transaction]) -> None:
        for row, each in zip(rows.tolist(), transactions, strict=True):
            if memo := vault_memo_in(each.outputs):
                self.from_vaults.add(row)
                if memo.kind == "refund" and memo.inbound:
                    self._refunds.setdefault(memo.inbound, []).append((row, each))
            elif swap := swap_of(each):
                sender = each.inputs[0].script if each.inputs else None
                for vout in paid_out(each) if swap.protocol != "Chainflip" else [swap.vout]:
                    output = int(self._graph.first_output[row]) + vout
                    vault = int(self._graph.owner[output])
                    self.swaps[output] = Claimed(each.txid, swap, vault, sender, vout == swap.vout)

    @property
    def vaults(self) -> set[int]:
        """The owners that are said to be one."""
        refunding = (pair for pairs in self._refunds.values() for pair in pairs)
        paying = (self._own_output(*pair) for pair in refunding)
        return {each.vault for each in self.swaps.values()} | {o for o in paying if o is not None}

    def graded(self, findings: Mapping[int, Finding], *, detect: bool) -> dict[int, GradedSwap]:
        """By output. Without `detect` only a label or Midgard counts."""
        best: dict[str, tuple[tuple[bool, ...], int]] = {}
        for output, claimed in self.swaps.items():
            finding = findings.get(claimed.vault)
            rank = (
                bool(_labelled_as(claimed, finding)),
                bool(finding and finding.vault),
                claimed.is_likeliest,
            )
            best[claimed.txid] = max((rank, output), best.get(claimed.txid, (rank, output)))
        found = {}
        for (_, acts, _), output in best.values():
            claimed, finding = self.swaps[output], findings.get(self.swaps[output].vault)
            protocol = claimed.swap.protocol
            if claimed.txid in self._known:
                grade, reason, protocol = (
                    CONFIRMED,
                    "midgard",
                    self._known[claimed.txid] or protocol,
                )
            elif named := _labelled_as(claimed, finding):
                grade, reason, protocol = CONFIRMED, "label", named
            elif not detect or (finding and finding.verdict and finding.verdict.stops):
                continue  # A memo changes nothing about a deposit at an exchange.
            else:
                grade, reason = (PROBABLE, "vault") if acts else (POSSIBLE, "memo")
            refund = self._refund(output, claimed, findings) if grade != POSSIBLE else None
            value = int(self._graph.value[output])
            kept = 0 if refund is None else value - int(self._graph.value[refund])
            in_part = kept > max(_MOST_KEPT, value // 50)
            found[output] = GradedSwap(grade, reason, protocol, refund, in_part)
        return found

    def _refund(self, output: int, claimed: Claimed, findings: Mapping[int, Finding]) -> int | None:
        """Anyone can write a refund's memo too, so it must come from a vault."""
        for row, each in sorted(self._refunds.get(claimed.txid, ()), key=lambda pair: pair[0]):
            payer, first = self._own_output(row, each), int(self._graph.first_output[row])
            finding = None if payer is None else findings.get(payer)
            is_vault = payer == claimed.vault or self._graph.spender[output] == row
            paid = paid_out(each)
            fits = (
                paid and first > output and each.outputs[paid[0]].value <= self._graph.value[output]
            )
            if fits and (is_vault or (finding and finding.vault)):
                return first + paid[0]
        return None

    def _own_output(self, row: int, transaction: Transaction) -> int | None:
        """The owner of its change."""
        senders, first = (
            {spent.script for spent in transaction.inputs},
            self._graph.first_output[row],
        )
        own = [at for at, output in enumerate(transaction.outputs) if output.script in senders]
        return int(self._graph.owner[first + own[0]]) if own else None


def _labelled_as(claimed: Claimed, finding: Finding | None) -> str | None:
    """The protocol, if a trusted label says that the address is a swap service's."""
    if not (finding and finding.verdict and finding.verdict.kind is Kind.SERVICE):
        return None
    label, swap = finding.verdict.label, claimed.swap
    readings = swap.protocol, *(swap.other_reading or ())[:1]
    named = [each for each in readings if each.lower() in label.holder.lower()]
    return (named or readings)[0] if named or is_swap_service(label) else None


def paid_out(transaction: Transaction) -> list[int]:
    """The outputs with a value that do not go back to a sender."""
    senders = {spent.script for spent in transaction.inputs}
    outputs = enumerate(transaction.outputs)
    return [at for at, output in outputs if output.value and output.script not in senders]


def swap_of(transaction: Transaction, protocol: str | None = None) -> Swap | None:
    senders = {spent.script for spent in transaction.inputs if spent.script}
    return swap_in(transaction.outputs, senders, protocol=protocol)


def refund_script(txid: str) -> bytes:
    memo = b"REFUND:" + txid.upper().encode()
    return bytes([OP_RETURN, len(memo)]) + memo


def count_memos(
    script: bytes, sample: Iterable[Transaction], loot: Collection[str]
) -> tuple[int, int]:
    """The `memo_dealings` and `plain_spends` of an address. What the loot pays for is no sign."""
    dealings, plain, writes_memos = 0, 0, False
    for each in sample:
        if any(spent.script and owner_script(spent.script) == script for spent in each.inputs):
            has_memo = vault_memo_in(each.outputs) is not None
            plain += not any(output.script[:1] == b"\x6a" for output in each.outputs)
            writes_memos |= has_memo
        elif swap := swap_of(each):
            has_memo, writes_memos = True, writes_memos or swap.protocol in WRITE_MEMOS
        else:
            continue
        dealings += has_memo and each.txid not in loot
    return dealings, plain * writes_memos
