"""The swaps and refunds that a trace's transactions claim, and how far each can be believed."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from hacktrace.bitcoin.scripts import OP_RETURN, owner_script
from hacktrace.bitcoin.swaps import Swap, swap_in, vault_memo_in
from hacktrace.bitcoin.transaction import Transaction
from hacktrace.labels import Kind
from hacktrace.labels.pending import is_swap_service
from hacktrace.ledger.graph import TransactionGraph
from hacktrace.trace.model import CONFIRMED, POSSIBLE, PROBABLE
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
        """By the output that pays the vault."""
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
                output = int(self._graph.first_output[row]) + swap.vout
                sender = each.inputs[0].script if each.inputs else None
                self.swaps[output] = Claimed(
                    each.txid, swap, int(self._graph.owner[output]), sender
                )

    @property
    def vaults(self) -> set[int]:
        """The owners that are said to be one."""
        refunding = (pair for pairs in self._refunds.values() for pair in pairs)
        paying = (self._own_output(*pair) for pair in refunding)
        return {each.vault for each in self.swaps.values()} | {o for o in paying if o is not None}

    def graded(self, findings: Mapping[int, Finding], *, detect: bool) -> dict[int, GradedSwap]:
        """By output. Without `detect` only a label or Midgard counts."""
        found = {}
        for output, claimed in self.swaps.items():
            finding, protocol = findings.get(claimed.vault), claimed.swap.protocol
            readings = protocol, *(claimed.swap.other_reading or ())[:1]
            if claimed.txid in self._known:
                grade, reason, protocol = (
                    CONFIRMED,
                    "midgard",
                    self._known[claimed.txid] or protocol,
                )
            elif finding and finding.verdict and finding.verdict.stops:
                label = finding.verdict.label
                named = [each for each in readings if each.lower() in label.holder.lower()]
                if not (named or is_swap_service(label)) or label.kind is not Kind.SERVICE:
                    continue  # A memo changes nothing about a deposit at an exchange.
                grade, reason, protocol = CONFIRMED, "label", (named or readings)[0]
            elif not detect:
                continue
            else:
                grade, reason = (
                    (PROBABLE, "vault") if finding and finding.vault else (POSSIBLE, "memo")
                )
            refund = self._refund(output, claimed, findings) if grade != POSSIBLE else None
            value = int(self._graph.value[output])
            kept = 0 if refund is None else value - int(self._graph.value[refund])
            found[output] = GradedSwap(
                grade, reason, protocol, refund, kept > max(_MOST_KEPT, value // 50)
            )
        return found

    def _refund(self, output: int, claimed: Claimed, findings: Mapping[int, Finding]) -> int | None:
        """Anyone can write a refund's memo too, so it must come from a vault."""
        for row, each in sorted(self._refunds.get(claimed.txid, ()), key=lambda pair: pair[0]):
            payer, first = self._own_output(row, each), int(self._graph.first_output[row])
            finding = None if payer is None else findings.get(payer)
            is_vault = payer == claimed.vault or self._graph.spender[output] == row
            senders = {spent.script for spent in each.inputs}
            paid = [at for at, o in enumerate(each.outputs) if o.value and o.script not in senders]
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
        elif (swap := swap_of(each)) and owner_script(each.outputs[swap.vout].script) == script:
            has_memo, writes_memos = True, writes_memos or swap.protocol in WRITE_MEMOS
        else:
            continue
        dealings += has_memo and each.txid not in loot
    return dealings, plain * writes_memos
