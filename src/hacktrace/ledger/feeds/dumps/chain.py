"""Which blocks of a dump make up the chain, and on which network."""

from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from hacktrace.bitcoin.addresses import is_address
from hacktrace.bitcoin.networks import NETWORKS, Network, network_with_genesis
from hacktrace.errors import InputError
from hacktrace.ledger.feeds.dumps.runs import Survey


def list_blocks(parts: pl.DataFrame, headers: pl.DataFrame) -> pl.DataFrame:
    """By height, each block that has transactions and is not known to be stale."""
    blocks = (
        parts.group_by("height", "block")
        .agg(pl.col("time").first(), pl.col("rows").sum())
        .join(headers.unique("block"), on=["height", "block"], how="left")
        .sort("height", "block")
    )
    for height in blocks.filter(pl.col("height").is_duplicated())["height"].unique().reverse():
        parents = blocks.filter(height=height + 1)["parent"]
        if len(parents) == 1 and parents[0] in blocks.filter(height=height)["block"]:
            blocks = blocks.filter((pl.col("height") != height) | (pl.col("block") == parents[0]))
    return blocks


def take_window(path: Path, blocks: pl.DataFrame, first: int, last: int) -> pl.DataFrame:
    """Exactly one block for each of these heights, with its time in Unix seconds."""
    window = blocks.filter(pl.col("height").is_between(first, last))
    if (rivals := window.filter(pl.col("height").is_duplicated())).height:
        raise InputError(
            f"{path} has two blocks at height {rivals['height'][0]}, {rivals['block'][0]} and "
            f"{rivals['block'][1]}, and does not say which one is stale. Remove that one, or stop "
            "before it with `to_height`."
        )
    edges = pl.Series([first - 1, *window["height"], last + 1])
    for at in (edges.diff() > 1).arg_true().head(1):
        start, end = edges[at - 1] + 1, edges[at] - 1
        missing = f"block {start}" if start == end else f"blocks {start} to {end}"
        raise InputError(
            f"{path} lacks the transactions of {missing}. Add them (a block can be filed under "
            "the day before or after), or index a window without that gap, with `from_height` "
            "or `to_height`."
        )
    seconds = [_seconds(path, stamp) for stamp in window["time"]]
    return window.with_columns(time=pl.Series(seconds, dtype=pl.Int64))


def find_network(
    path: Path, blocks: pl.DataFrame, surveys: list[Survey], chosen: Network | None
) -> Network:
    """A dump does not name its network, but its genesis block or its addresses can."""
    if genesis := network_with_genesis(blocks["block"][0]):
        return genesis
    samples = [address for survey in surveys[:100] for address in survey.sample]
    real = [address for address in samples if not address.startswith("nonstandard")][:3]
    fitting = [n for n in NETWORKS if all(is_address(address, n) for address in real)]
    if chosen in fitting or (fitting and not chosen and (len(fitting) == 1 or not real)):
        return chosen or fitting[0]
    raise InputError(
        f"{path} has addresses such as {real[0]}, which "
        + (
            f"belong to {' or '.join(map(str, fitting))}. Say which with `network`."
            if fitting and not chosen
            else f"are not those of {chosen or 'Bitcoin'}."
        )
    )


def _seconds(path: Path, stamp: str) -> int:
    try:
        if ":" not in stamp:
            time = datetime.fromtimestamp(float(stamp), UTC)
        else:
            time = datetime.fromisoformat(stamp.removesuffix(" UTC"))
    except ValueError, OverflowError, OSError:
        raise InputError(
            f"{path}: block_timestamp {stamp!r:.60} is neither Unix seconds nor an ISO time."
        ) from None
    return int(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
