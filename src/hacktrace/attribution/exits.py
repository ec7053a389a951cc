"""A theft's exits: the payments by which the thief cashed out, in days since the theft."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.attribution.results import ExitCurve
from hacktrace.attribution.routes import HOPS, Routes
from hacktrace.profile.model import RHO, Counts, Floats, Profile
from hacktrace.profile.sums import narrowed
from hacktrace.subnetwork.model import Role

EXIT_RHO = 0.5
HALF_DAY = 0.5
FEW_WALLETS = 10
MOST_EXITS = 500
"""More are thinned evenly to this many, which describe the timing just as well."""
_DAY = 86_400_000_000
_CURVE_POINTS = 200
_MINUTE = 1 / 1440


@dataclass(frozen=True, eq=False)
class Exits:
    """In time order."""

    days: Floats
    weights: Floats
    """1 for an exit of an ordinary size or more; dust counts for less, by its amount."""
    values: Floats
    """Amounts on an arbitrary scale, with the very largest cut down to the next."""
    routes: Floats
    """The columns of `Routes.describe`."""
    resolution: float
    """How finely the data tells the time, in days: 1 if it has dates only."""

    @property
    def count(self) -> int:
        """How many exits there are, not counting dust."""
        return round(float(self.weights.sum()))

    def until(self, day: float) -> "Exits":
        seen = self.days <= day
        arrays = ("days", "weights", "values", "routes")
        return replace(self, **{name: getattr(self, name)[seen] for name in arrays})


class CashOut:
    """Reads the exits off a profile, whether or not anybody has named the services."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        transfers, nodes = profile.transfers, profile.nodes
        self._senders, self._receivers = (
            transfers[side].to_numpy().astype(np.int64) for side in ("sender", "receiver")
        )
        self._amounts = _floats(transfers["amount"]) / profile.stolen
        self._roles = nodes["role"].to_physical().to_numpy()
        self._terminal_from = nodes["terminal_from"].to_numpy()
        self._times = transfers["time"].dt.epoch("us").to_numpy()
        self._days = (self._times - self._start()) / _DAY
        self._kept = _floats(nodes["balance"]) / np.maximum(_floats(nodes["received"]), 1)

    def rows(self, rho: float = EXIT_RHO) -> Counts:
        """The transfers into services, into CoinJoins, and into wallets that are terminal."""
        terminal = self._terminal_from <= RHO.index(rho)
        is_exit = self._has_role(Role.SERVICE, Role.MIXED) | (terminal & self._may_be_service)
        rows = np.flatnonzero((is_exit & (self._kept > 0))[self._receivers] & (self._days >= 0))
        return rows[~self._parked(rows)] if len(rows) else rows

    def share(self, rows: Counts) -> float:
        """The share of the theft that left by these transfers."""
        return float(self._left_by(rows).sum())

    def only_split(self, rows: Counts) -> bool:
        """Whether the bulk went straight to a few unidentified wallets, and no further."""
        at_once = rows[(self._days[rows] < HALF_DAY) & self._is_unnamed(rows)]
        direct = at_once[self._routes.describe(at_once)[:, HOPS] <= 2]
        largest = np.sort(self._left_by(direct))[::-1]
        few = largest[:FEW_WALLETS].sum()
        rest = self.share(rows) - few
        # One large payment among ordinary exits is not a split.
        bulk = few > 30 * rest or largest[1:FEW_WALLETS].sum() > 4 * rest
        return bool(bulk and few > 0.98 * largest.sum())

    def last_day(self) -> float:
        """How many days after the theft the data is known to reach."""
        until = self._profile.subnetwork.observed_until
        known = (until.timestamp() * 1e6 - self._start()) / _DAY if until else 0.0
        return max(known, float(self._days.max(initial=0)))

    def exits(self, rows: Counts) -> Exits:
        values = self._left_by(rows)
        order = np.lexsort((values, self._days[rows]))
        rows, values = rows[order], _without_giants(values[order])
        weights = np.minimum(values / _ordinary(values), 1).round(6)
        if len(rows) > MOST_EXITS:
            marks = (np.arange(MOST_EXITS) + 0.5) / MOST_EXITS * weights.sum()
            chosen, times = np.unique(np.searchsorted(weights.cumsum(), marks), return_counts=True)
            # A small exit that was drawn stands for several that were not.
            stands_for = np.minimum(times * weights.sum() / MOST_EXITS, 1)
            values = values[chosen] * stands_for / weights[chosen]
            rows, weights = rows[chosen], stands_for
        resolution = _resolution(self._times)
        # Dates alone would make each day look like a burst, so exits are spread over theirs.
        spread = np.random.default_rng(0).random(len(rows)) * resolution
        days = self._days[rows] + spread
        order = np.argsort(days, kind="stable")
        routes = self._routes.describe(rows[order])
        return Exits(days[order], weights[order], values[order], routes, resolution)

    def curve(self, rows: Counts) -> ExitCurve:
        days, left = np.maximum(self._days[rows], _MINUTE), self._left_by(rows).cumsum()
        by_value, by_count = left / left[-1], np.arange(1, len(rows) + 1) / len(rows)
        marks = np.linspace(0, 1, _CURVE_POINTS)
        shown = np.unique(days[np.searchsorted((by_value + by_count) / 2, marks)])
        last = np.searchsorted(days, shown, "right") - 1
        return ExitCurve(shown, by_value[last], by_count[last])

    def _parked(self, rows: Counts) -> NDArray[np.bool_]:
        """Which of these transfers are the rest of the theft, waiting in wallets for its turn.

        They are far larger than the exits, and are either the change at the ends of a few peel
        chains, or several payments that came well before the exits.
        """
        values, days = self._left_by(rows), self._days[rows]
        size = values / np.median(values) * self._is_unnamed(rows)
        early = np.flatnonzero((size > 15) & (days < np.median(days) / 10))
        large = np.flatnonzero(size > 4)
        change = large[self._routes.ends_peel_chain(rows[large])]
        parked = np.zeros(len(rows), np.bool_)
        parked[early] = 1 < len(early) <= min(2 * FEW_WALLETS, len(rows) / 4)
        parked[change] |= len(change) <= FEW_WALLETS
        return parked

    def _left_by(self, rows: Counts) -> Floats:
        return self._amounts[rows] * self._kept[self._receivers[rows]]

    def _is_unnamed(self, rows: Counts) -> NDArray[np.bool_]:
        return np.asarray(self._has_role(Role.WALLET)[self._receivers[rows]])

    def _has_role(self, *roles: Role) -> NDArray[np.bool_]:
        return np.asarray(np.array([role in roles for role in Role])[self._roles])

    @cached_property
    def _may_be_service(self) -> NDArray[np.bool_]:
        """A trace knows its wallets to be unspent, and one that pays out piecemeal is a holder."""
        paid = np.bincount(self._senders, minlength=len(self._roles))
        was_paid = np.bincount(self._receivers, minlength=len(self._roles))
        possible = self._has_role(Role.WALLET) & (paid <= was_paid)
        return possible & (not self._profile.subnetwork.traced)

    @cached_property
    def _routes(self) -> Routes:
        return Routes(self._days, self._senders, self._receivers, self._amounts, len(self._roles))

    def _start(self) -> int:
        """When the theft began. A stray payment from an inferred source must not move it."""
        if declared := self._profile.subnetwork.theft_time:
            return round(declared.timestamp() * 1e6)
        rows = np.flatnonzero(self._has_role(Role.SOURCE)[self._senders])
        if not len(rows):
            return 0
        _, first, source = np.unique(self._senders[rows], return_index=True, return_inverse=True)
        by_start = np.argsort(first)
        brought = np.bincount(source, self._amounts[rows])[by_start].cumsum()
        return int(self._times[rows[first[by_start[np.searchsorted(brought, brought[-1] / 5)]]]])


def _resolution(times: Counts) -> float:
    """A day or an hour, if nearly all the times are whole ones apart."""
    distinct = times[np.diff(times, prepend=-1) != 0]
    for step in (_DAY, _DAY // 24):
        _, counts = np.unique(distinct % step, return_counts=True)
        if counts.max(initial=0) > 0.8 * len(distinct):
            return step / _DAY
    return 0.0


def _floats(amounts: pl.Series) -> Floats:
    return narrowed(amounts).cast(pl.Float64).to_numpy()


def _without_giants(values: Floats) -> Floats:
    """Cut the largest twentieth, and at least the largest two, down to the next."""
    giants = min(max(2, len(values) // 20), (len(values) - 1) // 2)
    return np.minimum(values, np.sort(values)[-1 - giants]) if len(values) else values


def _ordinary(values: Floats) -> float:
    """The size below which the exits hold a twentieth of the value between them."""
    if not len(values):
        return 1.0
    rising = np.sort(values)
    return float(rising[np.searchsorted(rising.cumsum(), rising.sum() / 20)])
