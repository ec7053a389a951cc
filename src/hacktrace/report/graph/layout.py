"""Where each mark and link of the folded graph goes."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import polars as pl

from hacktrace import wording
from hacktrace.profile.model import Counts, Profile
from hacktrace.report.graph.folding import Fold, Folding, fold_graph
from hacktrace.report.graph.marks import Mark, describe_marks
from hacktrace.report.graph.routes import Routes, sum_links

OVERVIEW_ROWS = 30
DETAIL_ROWS = 150
_CROSS_LINKS_A_ROW = 1
_FOLD_NOUNS = {
    Fold.CHAIN: ("chain", "chains"),
    Fold.BRANCHES: ("bundle of side branches", "bundles of side branches"),
    Fold.SOURCES: ("set of sources", "sets of sources"),
    Fold.EXITS: ("set of smaller exits", "sets of smaller exits"),
}


@dataclass(frozen=True, eq=False)
class Layout:
    marks: list[Mark]
    links: list[dict[str, Any]]
    """Between every two marks. A link that is not `drawn` shows only on a highlighted path."""
    columns: dict[str, list[Any]]
    """The heading of each column, for the marks' `hop` and for their `time`."""
    rows: int
    mark_of: Counts
    """For each node."""
    summary: str
    """What is folded or left out."""


def lay_out(profile: Profile, routes: Routes, rows: int = OVERVIEW_ROWS) -> Layout:
    folding = fold_graph(profile, routes, rows)
    links = _links_between(routes, folding)
    marks = describe_marks(profile, routes, folding, links)
    _place_in_rows(marks, folding)
    columns = _place_in_columns(marks)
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
    between = routes.links.with_columns(**ends).filter(pl.col("sender") != pl.col("receiver"))
    return sum_links(between)


def _place_in_rows(marks: list[Mark], folding: Folding) -> None:
    """Each branch gets a row and its largest child continues on it."""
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


def _place_in_columns(marks: list[Mark]) -> dict[str, list[Any]]:
    """Turn each `hop` and `time` into a column, and give the headings. Ends share the last hop.

    Only what occurs gets a column, so that no long chain or long wait crowds out the rest.
    """
    hops = sorted({mark["hop"] for mark in marks if not mark["end"]})
    moments = sorted({(mark["time"], mark["hop"]) for mark in marks})
    for mark in marks:
        mark["time"] = moments.index((mark["time"], mark["hop"]))
        mark["hop"] = len(hops) if mark["end"] else hops.index(mark["hop"])
    return {
        "hop": [f"{hop:,}" for hop in hops] + ["Ends"] * any(mark["end"] for mark in marks),
        "time": [wording.moment(datetime.fromtimestamp(time, UTC)).split() for time, _ in moments],
    }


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
