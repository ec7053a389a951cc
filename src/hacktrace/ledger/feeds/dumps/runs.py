"""A dump's rows come in any order, so each chunk is sorted by height and set aside as a run."""

import secrets
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.ledger.feeds.dumps.files import DumpTable, reading
from hacktrace.ledger.feeds.dumps.rows import split_rows
from hacktrace.runtime.atomic import writing

NO_END = 2**31
_BATCH_ROWS = 4096
"""The least that is read back from a run."""


@dataclass(frozen=True)
class Survey:
    """What one chunk holds."""

    parts: pl.DataFrame
    """For each block with transactions here: its `height`, `block` and `time`, and the `file`.
    If they were kept, they are the `rows` rows from `start` in the file `run`."""
    headers: pl.DataFrame
    sample: list[str]
    """A few addresses, which tell the network."""


def sort_table(table: DumpTable, *, heights: range, scratch: Path, rows: int) -> list[Survey]:
    """Survey a whole table, and keep the transactions at these heights."""
    surveys = []
    with reading(table.path):
        for chunk in table.chunks(rows):
            transactions, headers = split_rows(chunk)
            _require_placed(table.path, transactions)
            parts = _keep(transactions, heights, scratch / f"{secrets.token_hex(8)}.arrow")
            named = parts.with_columns(file=pl.lit(str(table.path)))
            surveys.append(Survey(named, headers, _sample(transactions)))
    return surveys


def read_parts(parts: pl.DataFrame) -> pl.DataFrame:
    """The transactions of these parts, which have consecutive heights."""
    spans = parts.group_by("run", maintain_order=True).agg(
        pl.col("start").min(), end=(pl.col("start") + pl.col("rows")).max()
    )
    scans = [pl.scan_ipc(run, glob=False)[start:end] for run, start, end in spans.iter_rows()]
    return pl.concat(scans).collect()


def rows_at(table: pl.DataFrame, heights: range) -> tuple[int, int]:
    """Where these heights start and end in a table that is sorted by height."""
    column = table["height"]
    return column.search_sorted(heights.start, "left"), column.search_sorted(heights.stop, "left")


def _require_placed(path: Path, transactions: pl.DataFrame) -> None:
    if any(column.has_nulls() for column in transactions["height", "block", "time", "txid"]):
        raise InputError(
            f"{path} has a row that lacks one of hash, block_number, block_hash and "
            "block_timestamp, so it is not a whole transaction."
        )
    heights = transactions["height"]
    for height in heights.filter(~heights.is_between(0, NO_END - 1)).head(1):
        raise InputError(f"{path} has the block_number {height}, which is no height.")


def _keep(transactions: pl.DataFrame, heights: range, run: Path) -> pl.DataFrame:
    if not transactions["height"].is_sorted():
        transactions = transactions.sort("height", "block", maintain_order=True)
    start, end = rows_at(transactions, heights)
    if start < end:
        with writing(run.parent):
            transactions[start:end].drop("time").write_ipc(run, record_batch_size=_BATCH_ROWS)
    return (
        transactions.select("height", "block", "time", row=pl.int_range(pl.len()) - start)
        .group_by("height", "block", maintain_order=True)
        .agg(
            pl.col("time").first(),
            start=pl.col("row").first(),
            rows=pl.col("row").last() - pl.col("row").first() + 1,
        )
        .with_columns(pl.col("block").str.to_lowercase(), run=pl.lit(str(run)))
    )


def _sample(transactions: pl.DataFrame) -> list[str]:
    outputs = transactions["outputs"].head(20).explode().struct.unnest()
    return outputs["address"].drop_nulls().head(20).to_list()
