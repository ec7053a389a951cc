"""The path from the theft to each deposit, with no stretch of it told twice."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import polars as pl

from hacktrace.report.findings import Theft
from hacktrace.subnetwork.model import Role
from hacktrace.trace.paths import Paths

_NONE = -1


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


class Routes(NamedTuple):
    """Each of a profile's transfers follows the largest that its sender had received by then."""

    before: list[int]
    hops: list[int]
    node_hops: list[int]


class Steps:
    """A forest of steps: the outputs of a trace, or else the transfers of a profile."""

    def __init__(self, theft: Theft) -> None:
        self._theft = theft

    def paths_to(self, rows: list[int]) -> list[Path]:
        before, table = self._forest
        told_for: dict[int, int] = {}
        stretches = []
        for number, row in enumerate(rows, 1):
            stretch = []
            while row != _NONE and row not in told_for:
                told_for[row] = number
                stretch.append(row)
                row = before[row]
            stretches.append((stretch[::-1], row))
        steps = dict(zip(told_for, map(Step._make, table[list(told_for)].rows()), strict=True))
        return [
            Path([steps[row] for row in rows], None if at == _NONE else (told_for[at], steps[at]))
            for rows, at in stretches
        ]

    @cached_property
    def routes(self) -> Routes:
        nodes, transfers = self._theft.profile.nodes, self._theft.profile.transfers
        largest = [float("inf") if role == Role.SOURCE else 0.0 for role in nodes["role"].to_list()]
        arrival, routes = [_NONE] * nodes.height, Routes([], [], [0] * nodes.height)
        moves = transfers.select("sender", "receiver", pl.col("amount").cast(pl.Float64))
        for row, (sender, receiver, amount) in enumerate(moves.iter_rows()):
            hops = routes.node_hops[sender] + 1
            routes.before.append(arrival[sender])
            routes.hops.append(hops)
            if amount > largest[receiver]:
                largest[receiver], arrival[receiver] = amount, row
                routes.node_hops[receiver] = hops
        return routes

    @cached_property
    def _forest(self) -> tuple[list[int], pl.DataFrame]:
        """The row before each step, and the fields of `Step`."""
        if trace := self._theft.trace:
            parents = enumerate(Paths(trace).parent.tolist())
            outpoint = pl.format("{}:{}", "txid", "vout")
            table = trace.outputs.select("time", outpoint, pl.lit(None), "address", "stolen")
            return [parent if parent < row else _NONE for row, parent in parents], table
        profile = self._theft.profile
        names = pl.lit(profile.nodes["node"])
        ends = (names.gather(side).alias(side) for side in ("sender", "receiver"))
        return self.routes.before, profile.transfers.select("time", "txid", *ends, "amount")
