"""Where the stolen money enters, when the user has not said."""

from decimal import Decimal

import numpy as np
import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.unit import Unit
from hacktrace.notices import Notice
from hacktrace.subnetwork.importers.file_reading import FileReading

_TOLERATED = 0.02
"""Of the theft. Drifting prices, and the thief's own funds, explain as much."""
_SHOWN = 5


class UnclearSources(InputError):
    """Taking the nodes that never receive as the sources would leave out real value."""

    def __init__(self, message: str, likely: dict[str, Decimal] | None = None) -> None:
        super().__init__(message)
        self.likely = likely or {}
        """What each likely source sends of its own, largest first."""
        self.readings: tuple[FileReading, ...] = ()


def guess_sources(
    name: str, unit: Unit, names: pl.Series, is_wallet: pl.Series, transfers: pl.DataFrame
) -> tuple[pl.Series, list[Notice]]:
    """The wallets that send and never receive, unless others too send mostly their own money.

    If there are none, the one wallet that does, unless the others' own money comes to much.
    """
    real = (pl.col("amount") > 0) & pl.col("sender").ne_missing(pl.col("receiver"))
    rows = transfers.select(
        pl.col("time").cast(pl.Int64),
        "sender",
        pl.col("receiver").fill_null(len(names)),
        pl.when(real).then(pl.col("amount").cast(pl.Float64)).otherwise(0),
    )
    times, senders, receivers, amounts = (column.to_numpy() for column in rows)
    first_paid = np.full(len(names) + 1, never := np.iinfo(np.int64).max)
    np.minimum.at(first_paid, receivers, np.where(amounts > 0, times, never))
    sent, received, early = (
        np.bincount(nodes, weights, len(names) + 1)[:-1] * is_wallet.to_numpy()
        for nodes, weights in (
            (senders, amounts),
            (receivers, amounts),
            (senders, amounts * (times < first_paid[senders])),
        )
    )
    own, only_sends = np.maximum(sent - received, early), (sent > 0) & (received == 0)
    doubtful = (2 * own > sent) & ~only_sends
    if only_sends.any() and own[doubtful].sum() <= _TOLERATED * own[only_sends].sum():
        notices = [Notice("sources_guessed", count=int(only_sends.sum()))]
        notices += [Notice("sources_in_doubt", count=int(doubtful.sum()))] * bool(doubtful.any())
        return pl.Series(only_sends), notices
    candidates = np.flatnonzero(only_sends | doubtful)
    if len(candidates) == 1 and own[~doubtful].sum() <= _TOLERATED * own[doubtful].sum():
        return pl.Series(doubtful), [Notice("sources_guessed", count=1)]
    likely = _own_amounts(names, transfers.filter(real), candidates.tolist())
    exact = {node: unit.decimal(amount) for node, amount in likely.items()}
    raise UnclearSources(_question(name, unit, likely), exact)


def _own_amounts(names: pl.Series, transfers: pl.DataFrame, nodes: list[int]) -> dict[str, int]:
    """The most by which each had sent more than it received, exactly."""
    flows = pl.concat(
        [
            transfers.select("time", node="receiver", owed=0 - pl.col("amount")),
            transfers.select("time", node="sender", owed="amount"),
        ]
    ).filter(pl.col("node").is_in(nodes))
    deepest = flows.sort("time", maintain_order=True).group_by("node")
    found = deepest.agg(pl.col("owed").cum_sum().max()).sort(
        "owed", "node", descending=[True, False]
    )
    return dict(zip(names.gather(found["node"]), found["owed"], strict=True))


def _question(name: str, unit: Unit, likely: dict[str, int]) -> str:
    start = f"{name}: it is unclear where the stolen money enters"
    if not likely:
        return f"{start}, since no node sends more than it receives. Name the place with `sources`."
    shown = [*likely.items()][:_SHOWN]
    listed = ", ".join(f"{node:.100} ({unit.format(own)})" for node, own in shown)
    more = len(likely) - len(shown)
    rest = f" and {more:,} more, which a dry run of `hacktrace import` lists" if more else ""
    return (
        f"{start}, since some nodes that receive also send mostly money of their own. The likely "
        f"sources are {listed}{rest}. Name each real one, such as `sources={shown[0][0]:.100}`, "
        "or give a file of them."
    )
