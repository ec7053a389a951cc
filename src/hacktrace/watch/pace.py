"""When the pace of cash-out changed: the last day's deposits against the week before."""

import numpy as np
import polars as pl

from hacktrace.money.columns import TIME
from hacktrace.trace.utxo.result import ChainTrace

DAY = 86_400
WEEK = 7 * DAY
FACTOR = 3
"""How many times more or less than usual is a change."""
LEAST_RISE, LEAST_USUAL = 0.05, 0.01
"""Shares of the theft a day. Below them, every lone deposit would be a rise and a fall."""
_CLOCK_SLACK = 2 * 3600
"""A block can be stamped this much earlier than one before it."""


def pace_changes(trace: ChainTrace) -> pl.DataFrame:
    """The `time` of each change, `faster` or `slower` as its `reason`, the day's `stolen` amount
    and the `usual` one. They follow from the deposits alone, however often a case is watched."""
    deposits = trace.deposits.sort("time")
    began = trace.outputs["time"].dt.epoch("s").head(1).sum()
    times, amounts = deposits["time"].dt.epoch("s").to_list(), deposits["stolen"].to_list()
    changes = find_changes(times, amounts, int(began), trace.source.tip.time, trace.stolen)
    schema = {"time": pl.Int64, "reason": pl.String, "stolen": pl.Int64, "usual": pl.Int64}
    table = pl.DataFrame(changes, schema, orient="row")
    return table.with_columns(time=pl.from_epoch("time").dt.replace_time_zone("UTC").cast(TIME))


def find_changes(
    times: list[int], amounts: list[int], began: int, now: int, stolen: int
) -> list[tuple[int, str, int, int]]:
    """The day's sum changes only when a deposit is made, and when it becomes a day old."""
    made = np.array(times, np.int64)
    aged = made[made + DAY <= now - _CLOCK_SLACK] + DAY
    moments = np.union1d(made, aged)
    sums = np.cumsum([0, *amounts])
    to_now, to_day, to_week = (
        sums[np.searchsorted(made, moments - back, "right")] for back in (0, DAY, DAY + WEEK)
    )
    day = to_now - to_day
    usual = (to_day - to_week) / (np.clip(moments - DAY - began, DAY, WEEK) / DAY)
    faster = (day >= LEAST_RISE * stolen) & (day >= FACTOR * usual) & np.isin(moments, made)
    slower = (usual >= LEAST_USUAL * stolen) & (day * FACTOR <= usual)
    changes: list[tuple[int, str, int, int]] = []
    for at in np.flatnonzero(faster | slower):
        moment, level = int(moments[at]), "faster" if faster[at] else "slower"
        if not changes or changes[-1][1] != level or moment - changes[-1][0] > WEEK:
            changes.append((moment, level, int(day[at]), round(usual[at])))
    return changes
