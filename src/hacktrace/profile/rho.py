"""ρ, and the thresholds at which each node is terminal."""

import polars as pl

from hacktrace.profile.model import NEVER, STEPS
from hacktrace.profile.sums import totals
from hacktrace.subnetwork.model import Role

ALWAYS_TERMINAL = pl.col("role").is_in([Role.SERVICE.value, Role.MIXED.value, Role.SEIZED.value])
TERMINAL_BY_RHO = (pl.col("role") == Role.WALLET.value) & (pl.col("received") > 0)


def with_rho(nodes: pl.DataFrame, transfers: pl.DataFrame) -> pl.DataFrame:
    """Add what each node received and sent, and ρ = sent / received.

    The paper displays the fraction upside down; its prose and its examples use this one.
    """
    received, sent = pl.col("received"), pl.col("sent")
    # The least k with sent / received ≤ k / 50, in integers so that a ρ of exactly 0.1 counts.
    step = (sent * STEPS + received - 1) // received
    return nodes.with_columns(
        received=_totals(transfers, "receiver", nodes.height),
        sent=_totals(transfers, "sender", nodes.height),
    ).with_columns(
        balance=received - sent,
        rho=pl.when(ALWAYS_TERMINAL)
        .then(0.0)
        .when((pl.col("role") != Role.SOURCE.value) & (received > 0))
        .then(sent.cast(pl.Float64) / received.cast(pl.Float64)),
        terminal_from=pl.when(ALWAYS_TERMINAL)
        .then(0)
        .when(TERMINAL_BY_RHO)
        .then((step - 1).clip(0, NEVER))
        .otherwise(NEVER)
        .cast(pl.UInt8),
    )


def _totals(transfers: pl.DataFrame, side: str, size: int) -> pl.Series:
    sums = totals(transfers["amount"], transfers[side].fill_null(size).to_numpy(), size + 1)[:size]
    return pl.Series(sums.tolist() if sums.dtype == object else sums, dtype=pl.Int128)
