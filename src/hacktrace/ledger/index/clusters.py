"""Reading co-spend clusters. Each is named by its anchor, which changes only when the cluster
joins a larger one.

An owner's `link` is the join at which it ceased to be an anchor. While it is one, the writer
may leave any number from ANCHOR up there.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hacktrace.bitcoin import signing
from hacktrace.bitcoin.columns import Numbers, ranges
from hacktrace.ledger.graph import NOBODY, of_spent
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.store import Store

ANCHOR = 1 << 31
ALONE = ANCHOR + 1


class CoSpendStep(NamedTuple):
    """A transaction that spends from both of two owners."""

    transaction: int
    one: int
    other: int


class Clusters:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._link, self._joins = store["link"], store["join"]

    def anchors(self, owners: ArrayLike, before: int | None = None) -> Numbers:
        """The anchor of each owner's cluster, now or `before` a join."""
        anchors = np.array(owners, np.int64)
        moving = np.arange(len(anchors))
        while len(moving):
            links = self._link[anchors[moving]]
            linked = links < (len(self._joins) if before is None else before)
            moving = moving[linked]
            anchors[moving] = self._joins[links[linked], 1]
        return anchors

    def sizes(self, owners: ArrayLike) -> Numbers:
        anchors = self.anchors(owners)
        sizes = np.ones(len(anchors), np.int64)
        for span in tables.spans(self._store, "joins", anchors):
            sizes[span.which] = self._joins[span.rows(span.ends - 1), 2]
        return sizes

    def contents(self, owner: int) -> tuple[Numbers, Numbers]:
        """Every owner in its cluster, and the transactions that made it larger, oldest first."""
        level = self.anchors([owner])
        owners, joins = [], []
        while len(level):
            owners.append(level)
            joins.append(tables.rows_under(self._store, "joins", level)[1])
            level = self._absorbed_by(joins[-1])
        transactions = self._joins[np.concatenate(joins), 0].astype(np.int64)
        return np.sort(np.concatenate(owners)), np.sort(transactions)

    def chain(self, one: int, other: int) -> list[CoSpendStep] | None:
        """The co-spends that first connected two owners, or None if they are not connected."""
        if len(set(self.anchors([one, other]).tolist())) > 1:
            return None
        steps: list[CoSpendStep] = []
        waiting: list[CoSpendStep | tuple[int, int]] = [(one, other)]
        while waiting:
            item = waiting.pop()
            if isinstance(item, CoSpendStep):
                steps.append(item)
            elif item[0] != item[1]:
                step = self._bridge(*item)
                waiting += [(step.other, item[1]), step, (item[0], step.one)]
        return steps

    def _bridge(self, one: int, other: int) -> CoSpendStep:
        """The transaction that brought the two together, with a sender from each side."""
        join, left, right = 0, one, other
        while left != right:
            left, right = sorted((left, right), key=lambda owner: int(self._link[owner]))
            join = int(self._link[left])
            left = int(self._joins[join, 1])
        senders = self._senders(np.array([join]))
        sides = self.anchors(senders, before=join)
        ends = [
            end if end in senders else int(senders[sides == self.anchors([end], before=join)][0])
            for end in (one, other)
        ]
        return CoSpendStep(int(self._joins[join, 0]), *ends)

    def _absorbed_by(self, joins: Numbers) -> Numbers:
        """The anchors that lost their place at these joins, each of which is above a sender."""
        owners, absorbed = np.unique(self._senders(joins)), [np.empty(0, np.int64)]
        while len(owners):
            owners = owners[self._link[owners] < len(self._joins)]
            here = np.isin(self._link[owners], joins)
            absorbed.append(owners[here])
            owners = np.unique(self._joins[self._link[owners[~here]], 1]).astype(np.int64)
        return np.unique(np.concatenate(absorbed))

    def _senders(self, joins: Numbers) -> Numbers:
        store, transactions = self._store, self._joins[joins, 0].astype(np.int64)
        inputs = ranges(store["first_input"][transactions], store["first_input"][transactions + 1])
        senders = of_spent(store["spent_output"][inputs], store["owner"], store["outside_owner"])
        together = self._store["signing"][inputs] & signing.ALONE == 0
        return np.asarray(senders[together & (senders != NOBODY)], np.int64)
