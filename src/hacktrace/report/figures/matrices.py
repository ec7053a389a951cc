"""Thefts beside each other: the paper's figures 10 and 11, and our own distances."""

from collections.abc import Sequence

import altair as alt
import numpy as np

from hacktrace.attribution.results import Comparison
from hacktrace.profile.model import FEATURES, Floats
from hacktrace.report import wording
from hacktrace.report.figures import style
from hacktrace.report.figures.figure import Chart, Figure, Rows, data
from hacktrace.report.groups import sample_cases

MATRIX_CASES = 16
_ALGORITHMS = {"walktrap": "Walktrap", "modularity": "Greedy modularity"}


def communities(comparison: Comparison) -> Figure:
    paper = comparison.paper
    shown, left_out = sample_cases(comparison, MATRIX_CASES)
    position = {name: at for at, name in enumerate(paper.names)}
    cells = [
        {
            "case": name,
            "feature": wording.FEATURE_TITLES[partition.feature],
            "algorithm": _ALGORITHMS[partition.algorithm],
            "side": "With the anchor" if partition.with_anchor[position[name]] else "Apart from it",
        }
        for partition in paper.partitions
        for name in shown
    ]
    return Figure(
        "communities",
        "Communities by feature and algorithm",
        f"Each row cuts the thefts in two; the anchor is {paper.all.anchor}. The first four "
        f"features are static and the last four temporal. A feature on which all thefts are "
        f"equally far apart casts no vote.{left_out}",
        _draw_communities,
        {"cells": cells},
        size=None,
    )


def _draw_communities() -> Chart:
    sides = ["With the anchor", "Apart from it"]
    chart: alt.FacetChart = (
        data("cells")
        .mark_point(filled=True, size=170, opacity=1)
        .encode(
            x=_cases(alt.X, "case"),
            y=alt.Y("feature:N", title=None, sort=list(wording.FEATURE_TITLES.values())).axis(
                grid=True
            ),
            color=alt.Color("side:N").scale(domain=sides, range=[style.BLUE, style.ORANGE]),
            shape=alt.Shape("side:N").scale(domain=sides, range=["circle", "diamond"]),
            tooltip=["case:N", "feature:N", "side:N"],
        )
        .properties(width=alt.Step(32), height=alt.Step(24))
        .facet(column=alt.Column("algorithm:N", title=None, sort="descending"), spacing=40)
    )
    return chart


def similarity(comparison: Comparison) -> Figure:
    paper = comparison.paper
    shown, left_out = sample_cases(comparison, MATRIX_CASES)
    cells = [
        {"feature": wording.FEATURE_TITLES[feature], **cell}
        for feature in FEATURES
        if feature in paper.distances
        for cell in _cells(paper.similarity(feature) + np.eye(len(paper.names)), paper.names, shown)
    ]
    return Figure(
        "similarity",
        "Similarity of the thefts, by feature",
        "Darker is more alike: one minus the Wasserstein distance between two thefts, as a share "
        f"of the largest.{left_out}",
        _draw_similarity,
        {"cells": cells},
        size=None,
    )


def _draw_similarity() -> Chart:
    order = list(wording.FEATURE_TITLES.values())
    chart: alt.FacetChart = (
        _matrix(alt.Color("value:Q").scale(domain=[0, 1], scheme="blues"))
        .properties(width=180, height=180)
        .facet(alt.Facet("feature:N", title=None, sort=order), columns=4, spacing=14)
    )
    return chart


def behaviour(comparison: Comparison) -> Figure:
    shown, left_out = sample_cases(comparison, MATRIX_CASES)
    placed = [name for name in shown if name not in comparison.undecided]
    return Figure(
        "behaviour",
        "Distance in behaviour",
        f"Darker is more alike. A distance of about 1 is usual inside a group.{left_out}",
        _draw_behaviour,
        {"cells": _cells(comparison.distances, comparison.names, placed)},
        size=(420, 340),
    )


def _draw_behaviour() -> Chart:
    return _matrix(alt.Color("value:Q").scale(scheme="blues", reverse=True, zero=True))


def _matrix(colour: alt.Color) -> alt.Chart:
    chart: alt.Chart = (
        data("cells")
        .mark_rect(stroke="white", strokeWidth=1, aria=False)
        .encode(
            x=_cases(alt.X, "a"),
            y=_cases(alt.Y, "b"),
            color=colour.legend(gradientLength=160, gradientThickness=10),
            tooltip=[
                alt.Tooltip("a:N", title="Theft"),
                alt.Tooltip("b:N", title="Beside"),
                alt.Tooltip("value:Q", title="Value"),
            ],
        )
    )
    return chart


def _cases(channel: type[alt.X] | type[alt.Y], field: str) -> alt.X | alt.Y:
    angle = -60 if channel is alt.X else 0
    axis = alt.Axis(labelAngle=angle, labelLimit=150, domain=False, ticks=False, labelOverlap=False)
    return channel(f"{field}:N", title=None, sort=None, axis=axis)


def _cells(matrix: Floats, names: Sequence[str], shown: Sequence[str]) -> Rows:
    at = {name: position for position, name in enumerate(names)}
    return [
        {"a": a, "b": b, "value": round(float(matrix[at[a], at[b]]), 3)}
        for a in shown
        for b in shown
    ]
