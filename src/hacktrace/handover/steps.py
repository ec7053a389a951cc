"""The path from the theft to each deposit, with no stretch of it told twice."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import polars as pl

from hacktrace.report.findings import Theft
from hacktrace.report.graph.forest import depths
from hacktrace.report.graph.routes import funding_transfers
from hacktrace.trace.paths import Paths


class Step(NamedTuple):
    time: datetime
    transaction: str | None
    sender: str | None
    """Only where no output identifies the coins."""
    address: str
    stolen: int


@dataclass(frozen=True)
class Path:
    steps: list[Step]
    continues: tuple[int, Step] | None
    """The number of an earlier deposit, and the step of its path at which this one branches off."""


class Steps:
    """A forest of steps: the outputs of a trace, or else the transfers of a profile."""

    def __init__(self, theft: Theft) -> None:
        if trace := theft.trace:
            parent, outpoint = Paths(trace).parent, pl.format("{}:{}", "txid", "vout")
            self._table = trace.outputs.select("time", outpoint, pl.lit(None), "address", "stolen")
        else:
            parent, names = funding_transfers(theft.profile), pl.lit(theft.profile.nodes["node"])
            ends = (names.gather(side).alias(side) for side in ("sender", "receiver"))
            self._table = theft.profile.transfers.select("time", "txid", *ends, "amount")
        self._parent = parent
        self.lengths = pl.Series(depths(parent) + 1)
        """Of the path that ends with each step."""

    def paths_to(self, rows: list[int]) -> list[Path]:
        told_for: dict[int, int] = {}
        stretches = []
        for number, row in enumerate(rows, 1):
            stretch = []
            while row not in told_for:
                told_for[row] = number
                stretch.append(row)
                row = int(self._parent[row])  # a root is its own parent, which ends the walk
            stretches.append((stretch[::-1], row if told_for[row] < number else None))
        found = map(Step._make, self._table[list(told_for)].rows())
        steps = dict(zip(told_for, found, strict=True))
        return [
            Path([steps[row] for row in rows], None if at is None else (told_for[at], steps[at]))
            for rows, at in stretches
        ]
