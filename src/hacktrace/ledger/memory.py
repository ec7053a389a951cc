"""A ledger over transactions that are already in hand."""

from collections import defaultdict
from collections.abc import Iterable

from hacktrace.bitcoin.networks import MAINNET, Network
from hacktrace.bitcoin.scripts import owner_script
from hacktrace.bitcoin.transaction import BlockRef, Outpoint, Transaction
from hacktrace.errors import InputError


class MemoryLedger:
    """What none of its transactions spends is unspent. Unconfirmed ones are left out."""

    def __init__(self, transactions: Iterable[Transaction], network: Network = MAINNET) -> None:
        self.network = network
        self._transactions: dict[str, Transaction] = {}
        self._blocks: dict[int, BlockRef] = {}
        self._spenders: dict[Outpoint | None, str] = {}
        self._paid: defaultdict[bytes, list[tuple[int, Outpoint]]] = defaultdict(list)
        for each in transactions:
            if each.block is None or each.txid in self._transactions:
                continue
            self._transactions[each.txid] = each
            self._blocks[each.block.height] = each.block
            self._spenders.update((spent.outpoint, each.txid) for spent in each.inputs)
            for vout, output in enumerate(each.outputs):
                paid = each.block.height, Outpoint(each.txid, vout)
                self._paid[owner_script(output.script)].append(paid)
        if not self._blocks:
            raise InputError("A ledger needs at least one confirmed transaction.")

    def describe(self) -> str:
        return f"{len(self._transactions):,} {self.network} transactions in memory"

    def tip(self) -> BlockRef:
        return self._blocks[max(self._blocks)]

    def block_at(self, height: int) -> BlockRef | None:
        return self._blocks.get(height)

    def transaction(self, txid: str) -> Transaction | None:
        return self._transactions.get(txid)

    def spenders(self, txid: str) -> tuple[str | None, ...]:
        if txid not in self._transactions:
            raise InputError(f"{txid} is not among the {self.describe()}.")
        outputs = range(len(self._transactions[txid].outputs))
        return tuple(self._spenders.get(Outpoint(txid, vout)) for vout in outputs)

    def outputs_to(self, script: bytes) -> list[Outpoint]:
        paid = sorted(self._paid.get(owner_script(script), ()), key=lambda entry: entry[0])
        return [outpoint for _, outpoint in paid]
