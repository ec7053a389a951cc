"""A theft's exits: the payments by which the thief cashed out, in days since the theft."""

from dataclasses import dataclass, replace

import numpy as np

from hacktrace.attribution.results import ExitCurve
from hacktrace.attribution.routes import HOPS, Routes
from hacktrace.profile.columns import Flags, amounts_of, ends, microseconds
from hacktrace.profile.model import DAY, RHO, Counts, Floats, Profile
from hacktrace.subnetwork.model import EXITS, Role

EXIT_RHO = 0.5
HALF_DAY = 0.5
FEW_WALLETS = 10
MOST_EXITS = 500
"""More are thinned evenly to this many, which describe the timing just as well."""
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

    def until(self, day: float) -> Exits:
        seen = self.days <= day
        arrays = ("days", "weights", "values", "routes")
        return replace(self, **{name: getattr(self, name)[seen] for name in arrays})


class CashOut:
    """Reads the exits off a profile, whether or not anybody has named the services."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        transfers, nodes, has_role = profile.transfers, profile.nodes, profile.has_role
        self._senders, self._receivers = senders, receivers = ends(transfers, nodes.height)
        amounts, balance, received = (
            amounts_of(column).astype(np.float64)
            for column in (transfers["amount"], nodes["balance"], nodes["received"])
        )
        self._amounts, self._times = amounts / profile.stolen, microseconds(transfers)
        self._began = self._start(np.flatnonzero(has_role(Role.SOURCE)[senders]))
        self._days = (self._times - self._began) / DAY
        kept = balance / np.maximum(received, 1)
        self._left = self._amounts * kept[receivers]
        is_wallet = has_role(Role.WALLET)
        self._is_unnamed = is_wallet[receivers]
        # A trace knows its wallets to be unspent, and one that pays out piecemeal is a holder.
        paid, was_paid = (np.bincount(end, minlength=nodes.height) for end in (senders, receivers))
        is_exit = is_wallet & (paid <= was_paid) & (not profile.subnetwork.traced)
        is_exit |= has_role(*EXITS)
        self._possible = np.flatnonzero((is_exit & (kept > 0))[receivers] & (self._days >= 0))
        self._terminal_from = nodes["terminal_from"].to_numpy()[receivers[self._possible]]
        self._routes = Routes(self._days, senders, receivers, self._amounts, nodes.height)
        self._rows: dict[int, Counts] = {}

    def rows(self, rho: float = EXIT_RHO) -> Counts:
        """The transfers into services, into CoinJoins, and into wallets that are terminal."""
        rows = self._possible[self._terminal_from <= RHO.index(rho)]
        if len(rows) not in self._rows:  # a higher ρ only adds rows
            self._rows[len(rows)] = rows[~self._parked(rows)] if len(rows) else rows
        return self._rows[len(rows)]

    def share(self, rows: Counts) -> float:
        """The share of the theft that left by these transfers."""
        return float(self._left[rows].sum())

    def only_split(self, rows: Counts) -> bool:
        """Whether the bulk went straight to a few unidentified wallets, and no further."""
        at_once = rows[(self._days[rows] < HALF_DAY) & self._is_unnamed[rows]]
        direct = at_once[self._routes.describe(at_once)[:, HOPS] <= 2]
        largest = np.sort(self._left[direct])[::-1]
        few = largest[:FEW_WALLETS].sum()
        rest = self.share(rows) - few
        # One large payment among ordinary exits is not a split.
        bulk = few > 30 * rest or largest[1:FEW_WALLETS].sum() > 4 * rest
        return bool(bulk and few > 0.98 * largest.sum())

    def last_day(self) -> float:
        """How many days after the theft the data is known to reach."""
        until = self._profile.subnetwork.observed_until
        known = (until.timestamp() * 1e6 - self._began) / DAY if until else 0.0
        return max(known, float(self._days.max(initial=0)))

    def exits(self, rows: Counts) -> Exits:
        values = self._left[rows]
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
        days, left = np.maximum(self._days[rows], _MINUTE), self._left[rows].cumsum()
        by_value, by_count = left / left[-1], np.arange(1, len(rows) + 1) / len(rows)
        marks = np.linspace(0, 1, _CURVE_POINTS)
        shown = np.unique(days[np.searchsorted((by_value + by_count) / 2, marks)])
        last = np.searchsorted(days, shown, "right") - 1
        return ExitCurve(shown, by_value[last], by_count[last])

    def _parked(self, rows: Counts) -> Flags:
        """Which of these transfers are the rest of the theft, waiting in wallets for its turn.

        They are far larger than the exits, and are either the change at the ends of a few peel
        chains, or several payments that came well before the exits.
        """
        values, days = self._left[rows], self._days[rows]
        size = values / np.median(values) * self._is_unnamed[rows]
        early = np.flatnonzero((size > 15) & (days < np.median(days) / 10))
        large = np.flatnonzero(size > 4)
        change = large[self._routes.ends_peel_chain(rows[large])]
        parked = np.zeros(len(rows), np.bool_)
        parked[early] = 1 < len(early) <= min(2 * FEW_WALLETS, len(rows) / 4)
        parked[change] |= len(change) <= FEW_WALLETS
        return parked

    def _start(self, rows: Counts) -> int:
        """When the theft began, by these rows from the sources. A stray one must not move it."""
        if declared := self._profile.subnetwork.theft_time:
            return round(declared.timestamp() * 1e6)
        if not len(rows):
            return 0
        _, first, source = np.unique(self._senders[rows], return_index=True, return_inverse=True)
        by_start = np.argsort(first)
        brought = np.bincount(source, self._amounts[rows])[by_start].cumsum()
        return int(self._times[rows[first[by_start[np.searchsorted(brought, brought[-1] / 5)]]]])


def _resolution(times: Counts) -> float:
    """A day or an hour, if nearly all the times are whole ones apart."""
    distinct = times[np.diff(times, prepend=-1) != 0]
    for step in (DAY, DAY // 24):
        offsets = np.sort(distinct % step)
        if len(offsets) and (offsets == offsets[len(offsets) // 2]).sum() > 0.8 * len(offsets):
            return step / DAY
    return 0.0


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
