"""What the evidence itself says about some outputs: a swap's terms, and hints at a new owner."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.bitcoin import signing
from hacktrace.bitcoin.fingerprint import fingerprint_of
from hacktrace.bitcoin.swaps import UNKNOWN
from hacktrace.notices import Notice
from hacktrace.trace.columns import CONFIRMED
from hacktrace.trace.utxo.engine.run import distinct
from hacktrace.trace.utxo.evidence import TEXT, Evidence
from hacktrace.trace.utxo.memos import swap_of

HABITS = "version", "lock_time", "sequence"
"""One wallet keeps these. Orders are left out, since two shuffled rows are often sorted."""


def swap_columns(evidence: Evidence, outputs: pl.DataFrame) -> pl.DataFrame:
    """`protocol`, `asset` and `destination`. They are read from the memo, and never stored."""
    columns = ("protocol", "asset", "destination")
    is_swap = (pl.col("fate") == "swapped") | (pl.col("reason") == "memo")
    swaps = outputs.with_row_index("at").filter(is_swap)
    rows = distinct(swaps["transaction"])
    whole, found = dict(zip(rows.tolist(), evidence.whole(rows), strict=True)), []
    for at, row, service, grade in swaps["at", "transaction", "service", "grade"].rows():
        swap = (grade == CONFIRMED and swap_of(whole[row], service)) or swap_of(whole[row])
        if swap:
            found.append((at, swap.protocol, swap.asset, swap.destination))
        else:
            found.append((at, UNKNOWN, UNKNOWN, None))
    table = pl.DataFrame(found, {"at": pl.UInt32, **dict.fromkeys(columns, TEXT)}, orient="row")
    places = pl.select(at=pl.int_range(outputs.height, dtype=pl.UInt32))
    return places.join(table, "at", "left", maintain_order="left").drop("at")


def owner_marks(
    evidence: Evidence, outputs: pl.DataFrame, traced: NDArray[np.uint32]
) -> pl.DataFrame:
    """`remark` and `wallet_change`. `traced` are all outputs that stolen coins could reach."""
    graph, codes = evidence.graph, evidence.transactions["fingerprint"].fill_null(0)
    maker, vout = outputs["transaction"].to_numpy(), outputs["vout"].to_numpy()
    # An input that signs alone signs for the output of its own number.
    paired = np.flatnonzero(graph.first_input[maker] + vout < graph.first_input[maker + 1])
    inputs = graph.first_input[maker[paired]] + vout[paired]
    alone = evidence.signs_alone(inputs)
    sold = np.zeros(outputs.height, np.bool_)
    sold[paired[alone]] = ~np.isin(graph.spent_output[inputs[alone]], traced)
    made, spent = codes.gather(maker), codes.gather(outputs["spender"]).fill_null(0)
    pairs = pl.DataFrame({"made": made, "spent": spent})
    known = pairs.unique()
    changes = known.with_columns(
        wallet_change=pl.Series([_change(*pair) for pair in known.rows()], dtype=TEXT)
    )
    return pairs.join(changes, ["made", "spent"], "left", maintain_order="left").select(
        "wallet_change",
        remark=pl.when(pl.lit(sold))
        .then(pl.lit(str(Notice("paid_to_a_seller"))))
        .when(pl.col("made") & signing.FORCE_CLOSE > 0)
        .then(pl.lit(str(Notice("force_close")))),
    )


def _change(made: int, spent: int) -> str | None:
    before, after = fingerprint_of(made, ()), fingerprint_of(spent, ())
    pairs = (
        (name, getattr(before, name), getattr(after, name)) for name in HABITS if before and after
    )
    changes = [f"{name.replace('_', '')} {old} to {new}" for name, old, new in pairs if old != new]
    return ", ".join(changes) or None
