"""Where each mark and link of the folded graph goes, and what it says about itself."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hacktrace.profile.model import NEVER, Counts, Profile
from hacktrace.report import wording
from hacktrace.report.graph.folding import EXITS, Fold, Folding, fold_graph
from hacktrace.report.graph.routes import Routes

OVERVIEW_ROWS = 30
DETAIL_ROWS = 150
CHAIN = "Folded chain"
BRANCHES = "Folded branches"
_CROSS_LINKS_A_ROW = 1
_FOLD_NOUNS = {
    Fold.CHAIN: ("chain", "chains"),
    Fold.BRANCHES: ("bundle of side branches", "bundles of side branches"),
    Fold.SOURCES: ("set of sources", "sets of sources"),
    Fold.EXITS: ("set of smaller exits", "sets of smaller exits"),
}
_PLURALS = {"source": "sources", "service": "services", "mixed": "CoinJoins", "seized": "seizures"}

Mark = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Layout:
    marks: list[Mark]
    links: list[dict[str, Any]]
    """Between every two marks. A link that is not `drawn` shows only on a highlighted path."""
    columns: list[str]
    """The heading of each column when the graph is laid out by hop."""
    rows: int
    mark_of: Counts
    """For each node."""
    summary: str
    """What is folded or left out."""


def lay_out(profile: Profile, routes: Routes, rows: int = OVERVIEW_ROWS) -> Layout:
    folding = fold_graph(profile, routes, rows)
    links = _links_between(routes, folding)
    marks = _describe(profile, routes, folding, links)
    columns = _place(marks, folding)
    on_route = pl.lit(pl.Series(folding.parent)).gather("receiver") == pl.col("sender")
    links = links.select(
        link=pl.int_range(pl.len()),
        sender="sender",
        receiver="receiver",
        onRoute=on_route,
        drawn=on_route | ((~on_route).cum_sum() <= _CROSS_LINKS_A_ROW * rows),
        share=(pl.col("amount").cast(pl.Float64) / float(profile.stolen)).clip(0, 1).round(5),
    )
    summary = _summary(marks, folding, links.filter(~pl.col("drawn")).height)
    return Layout(marks, links.to_dicts(), columns, folding.rows, folding.mark, summary)


def _links_between(routes: Routes, folding: Folding) -> pl.DataFrame:
    ends = {side: folding.mark[routes.links[side]] for side in ("sender", "receiver")}
    return (
        routes.links.with_columns(**ends)
        .filter(pl.col("sender") != pl.col("receiver"))
        .group_by("sender", "receiver")
        .agg(pl.sum("amount"))
        .sort("amount", "sender", "receiver", descending=[True, False, False])
    )


def _describe(
    profile: Profile, routes: Routes, folding: Folding, links: pl.DataFrame
) -> list[Mark]:
    unit = profile.subnetwork.unit
    totals = (
        profile.nodes.select("balance", mark=folding.mark, last_day=routes.last_day)
        .group_by("mark")
        .agg(members=pl.len(), holds=pl.col("balance").clip(0).sum(), last=pl.max("last_day"))
        .sort("mark")
    )
    inflow = dict(links.group_by("receiver").agg(pl.sum("amount")).rows())
    outflow = dict(links.group_by("sender").agg(pl.sum("amount")).rows())
    payees = dict(links.group_by("sender").len().rows())
    payers = dict(links.group_by("receiver").len().rows())
    heads = profile.nodes[folding.head].select("node", "role", "label", "terminal_from").rows()
    marks = []
    for total, (node, role, label, step) in zip(totals.rows(), heads, strict=True):
        mark, members, holds, last_day = total
        fold, head = folding.folds[mark], folding.head[mark]
        kind, name = _kind_and_name(fold, role, label, members, peels=payees.get(mark, 0) > 1)
        # An unnamed wallet that many pay and that pays nobody looks like a service.
        is_end = role in EXITS or (
            fold is Fold.NODE and mark not in payees and payers.get(mark, 0) > 1
        )
        amount = max(inflow.get(mark, 0), outflow.get(mark, 0))
        marks.append(
            {
                "mark": mark,
                "kind": kind,
                "name": wording.clipped(name),
                "node": node if fold is Fold.NODE else "",
                "members": members,
                "hop": int(routes.hops[head]),
                "day": round(float(last_day if is_end else routes.day[head]), 5),
                "end": is_end,
                "step": step if fold is Fold.NODE else NEVER,
                "share": round(min(1, amount / profile.stolen), 5),
                "passed": wording.exact(amount, unit),
                "holds": wording.exact(holds, unit),
                "text": f"{wording.clipped(name, 22)} · {wording.rounded(amount, unit)}",
            }
        )
    return marks


def _kind_and_name(
    fold: Fold, role: str, label: str | None, members: int, *, peels: bool
) -> tuple[str, str]:
    match fold:
        case Fold.NODE:
            return wording.ROLES[role], label or wording.ROLES[role]
        case Fold.CHAIN:
            return CHAIN, f"{'Peel chain' if peels else 'Chain'} of {members:,}"
        case Fold.BRANCHES:
            return BRANCHES, f"{members:,} nodes"
        case _:
            return wording.ROLES[role], f"{members:,} more {_PLURALS.get(role, 'nodes')}"


def _place(marks: list[Mark], folding: Folding) -> list[str]:
    """Each branch gets a row and its largest child continues on it. Ends share the last column."""
    children: dict[int | None, list[int]] = defaultdict(list)
    for mark in sorted(range(len(marks)), key=lambda mark: marks[mark]["share"]):
        parent = int(folding.parent[mark])
        children[None if parent == mark else parent].append(mark)
    row, waiting = 0, list(children[None])
    while waiting:
        mark = waiting.pop()
        marks[mark] |= {"row": row, "leaf": not children[mark]}
        row += not children[mark]
        waiting += children[mark]
    hops = np.unique([mark["hop"] for mark in marks if not mark["end"]])
    for placed in marks:
        placed["column"] = len(hops) if placed["end"] else int(hops.searchsorted(placed["hop"]))
    return [f"{hop:,}" for hop in hops.tolist()] + ["Ends"] * any(mark["end"] for mark in marks)


def _summary(marks: list[Mark], folding: Folding, links_left_out: int) -> str:
    sizes = defaultdict(list)
    for mark, fold in zip(marks, folding.folds, strict=True):
        sizes[fold].append(mark["members"])
    parts = [
        f"{sum(sizes[fold]):,} in {wording.counted(len(sizes[fold]), *nouns)}"
        for fold, nouns in _FOLD_NOUNS.items()
        if sizes[fold]
    ]
    alone, total = len(sizes[Fold.NODE]), len(folding.mark)
    text = (
        f"{alone:,} of {total:,} nodes are drawn singly. Folded: {', '.join(parts)}."
        if parts
        else f"Every node is drawn: {total:,} in all."
    )
    if links_left_out:
        text += f" Not drawn: {wording.counted(links_left_out, 'smaller link')} between branches."
    return text
