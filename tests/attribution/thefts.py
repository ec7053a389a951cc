"""Small thefts for the tests: simulated, or made from a list of exit days."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

from hacktrace import build_library, build_subnetwork, profile_theft, simulate_theft, to_json
from hacktrace.attribution.summary import summarise
from hacktrace.money.unit import BITCOIN

START = datetime(2021, 3, 1, 9, 30, tzinfo=UTC)
COIN = 10**8


def summary_of(subnetwork):
    return summarise(profile_theft(subnetwork))


def as_json(result):
    return to_json(result)


def fields_of(result, code):
    (notice,) = (notice for notice in result.notices if notice.code == code)
    return notice.fields


@cache
def simulated(style, seed):
    return summary_of(simulate_theft(style, seed, transfers=(120, 300, 800)[seed % 3]))


def several(style, count, first=0):
    return [simulated(style, seed) for seed in range(first, first + count)]


def library_of(*styles, examples=4):
    return build_library({style: several(style, examples) for style in styles})


def from_rows(name, rows, **roles):
    """Each row is day, sender, receiver and coins."""
    table = [(START + timedelta(days=float(d)), s, r, round(a * COIN)) for d, s, r, a in rows]
    frame = pl.DataFrame(table, schema=["time", "sender", "receiver", "amount"], orient="row")
    return build_subnetwork(name, BITCOIN, frame, **roles)


def payouts(name, days, *, held_back=0):
    """One wallet pays a coin to a fresh address on each of these days."""
    rows = [(0, f"{name} victim", f"{name} thief", len(days) + held_back)]
    return rows + [(day, f"{name} thief", f"{name} {at}", 1) for at, day in enumerate(days)]


def leak_days(seed, count=80, length=200):
    return np.random.default_rng(seed).uniform(1, length, count)


def changed(subnetwork, *columns):
    return replace(subnetwork, transfers=subnetwork.transfers.with_columns(*columns))
