"""Keeping only the wallets and labels that bear on the gathered transactions."""

import polars as pl

from hacktrace.labels import Labels, label_table
from hacktrace.trace.utxo.evidence import WALLETS, positions


def relevant(
    outputs: pl.DataFrame, wallets: pl.DataFrame, labels: Labels
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The wallets that these outputs pay or that label their clusters, and the labels on them.

    Clusters are numbered as they appear, so that the ledger's own numbers leave no mark.
    """
    paid = outputs.select("address").unique(maintain_order=True)
    paid = paid.join(wallets, on="address", maintain_order="left")
    beside = wallets.join(paid, on="cluster", how="semi").join(paid, on="address", how="anti")
    defining = {
        address: spreading
        for address, found in sorted(labels.on(beside["address"]).items())
        if (spreading := [label for label in found if label.defines_cluster])
    }
    definers = pl.DataFrame({"address": list(defining)}, {"address": pl.String})
    definers = definers.join(beside.select("address", "cluster"), "address", maintain_order="left")
    kept = pl.concat([paid, definers], how="diagonal")
    numbers = positions(kept["cluster"], kept["cluster"].unique(maintain_order=True))
    found = labels.on(paid["address"]) | defining
    if labels:
        outpoints = outputs.select(pl.format("{}:{}", "txid", "vout")).to_series()
        found |= labels.on(pl.concat([outputs["txid"].unique(), outpoints]))
    return (
        kept.with_columns(cluster=numbers).select(WALLETS.names()).cast(WALLETS),
        label_table([label for subject in sorted(found) for label in found[subject]]),
    )
