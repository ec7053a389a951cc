"""The latest transactions of the few addresses whose history could change a trace on a server."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from hacktrace.bitcoin.addresses import script_of
from hacktrace.bitcoin.scripts import owner_script
from hacktrace.bitcoin.transaction import Outpoint, Transaction
from hacktrace.trace.utxo.engine.layout import STRANGERS_IN_A_SWEEP, STRANGERS_INTO_A_SERVICE
from hacktrace.trace.utxo.engine_inputs import LOOT_SHARE
from hacktrace.trace.utxo.evidence import HISTORY, ROW, Evidence
from hacktrace.trace.utxo.gather.counterparties import SMALLEST_RECEIPT, count_dealings
from hacktrace.trace.utxo.memos import count_memos


class Samples:
    def __init__(self) -> None:
        self._latest: dict[str, Sequence[Transaction] | None] = {}
        self._loot: set[str] = set()
        self.table = pl.Schema({"address": pl.String(), **HISTORY}).to_frame()
        """HISTORY by `address`."""

    def wanted(
        self, evidence: Evidence, traced: pl.DataFrame, vaults: Collection[str]
    ) -> list[str]:
        """Addresses that may be a hot wallet or a vault and were not asked about. `traced` are
        outputs."""
        inputs = evidence.input_table(np.arange(evidence.transactions.height))
        is_labelled = pl.col("address").is_in(evidence.labels["subject"].implode())
        alone = evidence.output_table().filter(pl.col("txid").is_unique())
        swept_into = alone.join(inputs.group_by("txid").len(), "txid").filter(
            is_labelled | pl.col("address").is_duplicated() | (pl.col("len") > STRANGERS_IN_A_SWEEP)
        )
        clean = inputs.filter(~np.isin(inputs["output"], traced["output"]))
        paid_by_others = traced.join(clean, "address", "semi")
        # A withdrawal's change may go to a labelled wallet too.
        crowded = inputs.filter(pl.len().over("txid") > STRANGERS_INTO_A_SERVICE)
        change = evidence.output_table().join(crowded, "txid", "semi").filter(is_labelled)
        found = {*swept_into["address"], *paid_by_others["address"], *change["address"], *vaults}
        return sorted(found.difference(self._latest))

    def latest(self, address: str) -> Sequence[Transaction]:
        return self._latest.get(address) or ()

    def add(self, address: str, latest: Sequence[Transaction] | None) -> None:
        """Oldest first, or None if the server would not say."""
        self._latest[address] = latest

    def update(self, stolen: Mapping[Outpoint | None, int]) -> bool:
        """Count again, given the stolen parts known so far. Returns whether that was news."""
        loot = {
            each.txid
            for latest in self._latest.values()
            for each in latest or ()
            if sum(stolen.get(spent.outpoint, 0) for spent in each.inputs)
            >= LOOT_SHARE * sum(output.value for output in each.outputs)
        }
        if loot <= self._loot and len(self._latest) == self.table.height:
            return False
        self._loot |= loot
        asked = pl.DataFrame(
            {
                "address": list(self._latest),
                "unavailable": [latest is None for latest in self._latest.values()],
            }
        )
        memos = [count_memos(script_of(a), self.latest(a), self._loot) for a in self._latest]
        asked = asked.hstack(
            pl.DataFrame(memos, {"memo_dealings": ROW, "plain_spends": ROW}, orient="row")
        )
        counted = asked.with_row_index("owner").cast({"owner": pl.Int64})
        counted = counted.join(self._count(), "owner", "left").drop("owner")
        self.table = pl.concat([self.table.clear(), counted], how="diagonal_relaxed")
        return True

    def _count(self) -> pl.DataFrame:
        """The sampled addresses are the first owners, in their order."""
        owners = {script_of(address): number for number, address in enumerate(self._latest)}

        def number(script: bytes | None) -> int:
            key = b"unknown %d" % len(owners) if script is None else owner_script(script)
            return owners.setdefault(key, len(owners))

        samples = [
            (o, each) for o, latest in enumerate(self._latest.values()) for each in latest or ()
        ]
        received, spends, senders, receivers = [], [], [], []
        for at, (owner, each) in enumerate(samples):
            spent = {number(one.script) for one in each.inputs}
            paid = [(number(one.script), one.value) for one in each.outputs]
            senders += [(at, other) for other in spent]
            receivers += [(at, other) for other, _ in paid]
            spends += [(at, owner)] * (owner in spent)
            if any(other == owner and value >= SMALLEST_RECEIPT for other, value in paid):
                received.append((at, owner, len(each.inputs), len(paid), each.txid in self._loot))
        return count_dealings(
            _table(received, "owner", "inputs", "outputs", "stolen").cast({"stolen": pl.Boolean}),
            _table(spends, "owner"),
            _table(senders, "other"),
            _table(receivers, "other"),
        )


def _table(rows: Sequence[tuple[int, ...]], *columns: str) -> pl.DataFrame:
    return pl.DataFrame(rows, dict.fromkeys(("transaction", *columns), pl.Int64), orient="row")
