"""The way that the coins took to each exit."""

import numpy as np

from hacktrace.profile.columns import Counts, Flags, Floats

STEPS_BACK = 10
REST, HOPS, PEELS, MERGED = range(4)
"""The columns of `Routes.describe`."""
_CHANGE = 0.6
_ONE_FUNDER = 0.8


class Routes:
    """Follows a transfer back through the largest payment that each of its senders received."""

    def __init__(
        self, days: Floats, senders: Counts, receivers: Counts, amounts: Floats, nodes: int
    ) -> None:
        self._days, self._senders = days, senders
        largest, none = np.zeros(nodes), len(days)
        np.maximum.at(largest, receivers, amounts)
        rows = np.flatnonzero(amounts == largest[receivers])
        self._funding = np.full(nodes, none)
        np.minimum.at(self._funding, receivers[rows], rows)
        # Gathering what came from several victims is part of the theft, not of the laundering.
        passed_on = amounts * (self._funding[senders] < none)
        self._merges = largest < _ONE_FUNDER * np.bincount(receivers, passed_on, nodes)
        share = amounts / np.bincount(senders, amounts, nodes)[senders]
        # A tree has uneven splits too, but in a peel only the change splits again.
        splits = np.bincount(senders, minlength=nodes) > 1
        forks = np.bincount(senders, splits[receivers], nodes)[senders] - splits[receivers]
        self._is_change = (share >= _CHANGE) & splits[senders] & (forks == 0)

    def ends_peel_chain(self, rows: Counts) -> Flags:
        """Whether each transfer is the change of a peel that follows three or more."""
        return np.asarray(self._is_change[rows] & (self.describe(rows)[:, PEELS] >= 3))

    def describe(self, rows: Counts) -> Floats:
        """For each of these transfers, four columns that do not grow with the size of the theft.

        The days that the coins rested before it; the transfers that led to it, up to
        `STEPS_BACK`; how many of those were the change of a peel; and whether coins were merged.
        """
        rest, hops = self._days[rows].copy(), np.ones(len(rows))
        peels, merged = np.zeros(len(rows)), np.zeros(len(rows))
        walking, at = np.arange(len(rows)), rows
        for step in range(STEPS_BACK - 1):
            if not len(at):
                break
            wallet = self._senders[at]
            earlier = self._funding[wallet]
            goes_on = earlier < len(self._days)
            merged[walking] += self._merges[wallet]
            walking, at = walking[goes_on], earlier[goes_on]
            if not step:
                rest[walking] -= self._days[at]
            hops[walking] += 1
            peels[walking] += self._is_change[at]
        return np.column_stack([np.maximum(rest, 0), hops, peels, merged > 0])
