"""Whether a dump has every transaction of its blocks: a missing spend would read as unspent."""

import numpy as np
import polars as pl

from hacktrace.bitcoin.columns import Blocks, Numbers, hashes_to_hex, offsets
from hacktrace.bitcoin.hashing import merkle_roots

_WHOLE_BLOCKS = "An index needs every transaction of a block, so export it without a filter"
_SEGWIT_SAMPLE = 1000


def find_incomplete_block(
    blocks: pl.DataFrame, rows: pl.DataFrame, columns: Blocks
) -> tuple[int, str] | None:
    """The first height that fails a check, and why. `rows` are the transactions, in order."""
    sums = rows.select(
        "height", "position", coinbase=pl.Series(columns.input_counts == 0)
    ).group_by("height", maintain_order=True)
    facts = sums.agg(
        pl.col("coinbase").sum(),
        count=pl.len(),
        positions=pl.col("position").max() + 1,
        placed=pl.col("position").is_not_null().all(),
    ).hstack(blocks.select("block", "stated_count", "merkle_root"))
    roots = hashes_to_hex(merkle_roots(columns.txids, columns.transaction_counts))
    # Only a mined block is sure to keep to the subsidy, and made-up chains need not.
    mined = pl.col("block").str.starts_with("0" * 8)
    subsidy = pl.Series(50 * 10**8 >> np.minimum(blocks["height"].to_numpy() // 210_000, 63))
    count, stated = pl.col("count"), pl.coalesce("stated_count", "positions")
    checks = {
        "it has {count:,} of {expected:,} transactions. " + _WHOLE_BLOCKS: count != stated,
        "it has {coinbase} transactions without inputs, not one coinbase. " + _WHOLE_BLOCKS: (
            pl.col("coinbase") != 1
        ),
        "its txids do not give its merkle root. They are damaged, or they are wtxids": (
            pl.col("placed") & (pl.col("merkle_root") != pl.Series(roots))
        ),
        "its coinbase claims more fees than its transactions pay. " + _WHOLE_BLOCKS: (
            mined & (_coins_made(columns) > subsidy)
        ),
    }
    for cause, fails in checks.items():
        for block in facts.with_columns(expected=stated).filter(fails).iter_rows(named=True):
            return block["height"], cause.format(**block)
    if facts.select((mined & pl.col("merkle_root").is_null()).all()).item() and _has_wtxids(rows):
        return columns.first_height, "hash holds wtxids, which no input refers to. Add txid"
    return None


def _coins_made(columns: Blocks) -> pl.Series:
    """For each block its outputs less its inputs, or null if an input's value is unknown."""
    assert columns.spent
    transactions = offsets(columns.transaction_counts)

    def total(values: Numbers, counts: Numbers) -> Numbers:
        return np.diff(offsets(values)[offsets(counts)[transactions]])

    spent, counts = columns.spent.values, columns.input_counts
    made = total(columns.values, columns.output_counts) - total(spent, counts)
    return pl.Series(made).set(pl.Series(total(np.minimum(spent, 0), counts) < 0), None)


def _has_wtxids(rows: pl.DataFrame) -> bool:
    """In real blocks, a good share of the transactions is spent in the same block or the next."""
    segwit = rows["txid"].filter(rows["segwit"])
    if len(segwit) < _SEGWIT_SAMPLE:
        return False
    spent = rows["inputs"].explode().struct.field("txid")
    return not spent.is_in(segwit.implode()).any()
