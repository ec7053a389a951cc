"""Simulated thefts as an investigator would get them: time, from, to and amount, nothing else."""

from dataclasses import replace

import polars as pl

from hacktrace import build_subnetwork, profile_theft, simulate_theft
from hacktrace.attribution.summary import summarise

FIRST_HELD_OUT_SEED = 100_000
"""No setting was chosen on a seed from here up."""


def unlabelled(subnetwork, *, dates_only=False):
    """The same transfers with no service named and the sources left to be inferred."""
    transfers = subnetwork.named_transfers()
    if dates_only:
        transfers = transfers.with_columns(pl.col("time").dt.truncate("1d"))
    return replace(build_subnetwork(subnetwork.name, subnetwork.unit, transfers), simulated=True)


def held_out_thefts(style, count):
    return [simulate_theft(style, FIRST_HELD_OUT_SEED + seed) for seed in range(count)]


def summaries(thefts, **options):
    return [summarise(profile_theft(unlabelled(theft, **options))) for theft in thefts]


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for line in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(line) + " |", flush=True)
