"""The way from a seed to any output of a trace."""

import numpy as np
import polars as pl

from hacktrace.bitcoin.networks import network_named
from hacktrace.errors import InputError
from hacktrace.trace.model import Trace
from hacktrace.trace.utxo.targets import normalise_target


class Paths:
    """At each merge a path takes the input that brought the most stolen coins."""

    def __init__(self, trace: Trace) -> None:
        self._outputs = trace.outputs
        outputs = trace.outputs.select(
            "txid", "vout", "fate", "spent_by", "stolen", "upper", "hops"
        )
        outputs = outputs.with_row_index("row")
        spends = (
            outputs.filter(fate="moved")
            .sort("stolen", "upper", descending=True, maintain_order=True)
            .group_by(txid="spent_by")
            .agg(spent=pl.first("row"))
        )
        claims = (
            trace.claims.sort("stolen", descending=True, maintain_order=True)
            .join(
                outputs,
                left_on=["from_txid", "from_vout"],
                right_on=["txid", "vout"],
                maintain_order="left",
            )
            .group_by("txid", "vout")
            .agg(mixed=pl.first("row"))
        )
        linked = outputs.join(spends, "txid", "left", maintain_order="left").join(
            claims, ["txid", "vout"], "left", maintain_order="left"
        )
        parent = pl.coalesce(pl.when(pl.col("hops") > 0).then(pl.coalesce("mixed", "spent")), "row")
        self.parent = linked.select(parent).to_series().to_numpy().astype(np.int64)
        """For each row of `trace.outputs`, the row before it. A seed is its own parent."""
        self._rows: dict[tuple[str, int], int] = {}

    def to(self, txid: str, vout: int) -> pl.DataFrame:
        """The rows of `trace.outputs` from a seed to this output."""
        if not self._rows:
            outpoints = self._outputs.select("txid", "vout").iter_rows()
            self._rows = {outpoint: row for row, outpoint in enumerate(outpoints)}
        if (txid, vout) not in self._rows:
            raise InputError(f"The trace does not reach {txid}:{vout}.")
        rows = [self._rows[txid, vout]]
        while self.parent[rows[-1]] < rows[-1]:
            rows.append(int(self.parent[rows[-1]]))
        return self._outputs[rows[::-1]]


def outputs_of_lead(trace: Trace, lead: str | None) -> pl.DataFrame:
    """The outputs that a target, a service, a label or a node names, largest stolen part first."""
    if lead is None:
        return trace.deposits if trace.deposits.height else trace.ends
    names = pl.col("service", "label", "node").str.to_lowercase() == lead.strip().lower()
    outputs = trace.outputs.filter(pl.any_horizontal(names))
    if outputs.is_empty() or not trace.at(lead).is_empty():
        try:
            target = normalise_target(lead, network_named(trace.origin.network))
        except InputError as error:
            raise InputError(f"No service in this trace has that name, and {error}") from None
        outputs = trace.at(target)
        if outputs.is_empty():
            outputs = trace.outputs.filter(spent_by=target)
    if outputs.is_empty():
        raise InputError(f"The trace does not reach {lead}.")
    return outputs.sort("stolen", descending=True, maintain_order=True)
