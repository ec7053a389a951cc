"""Thefts beside each other: the paper's figures 10 and 11, and our own distances."""

from collections.abc import Sequence

import numpy as np

from hacktrace import wording
from hacktrace.attribution.results import Comparison
from hacktrace.profile.model import FEATURES, Floats
from hacktrace.report.figures import style
from hacktrace.report.figures.drawing import Spec, as_category, category, layer, mark, number
from hacktrace.report.figures.figure import Figure, Rows
from hacktrace.report.groups import sample_cases

MATRIX_CASES = 16
_SIDES = {True: "With the anchor", False: "Apart from it"}
_FEATURE_ORDER = list(wording.FEATURE_TITLES.values())
_ALGORITHMS = {"walktrap": "Walktrap", "modularity": "Greedy modularity"}


def communities(comparison: Comparison) -> Figure:
    paper = comparison.paper
    shown, left_out = sample_cases(comparison, MATRIX_CASES)
    position = {name: at for at, name in enumerate(paper.names)}
    cells = [
        {
            "case": as_category(name),
            "feature": wording.FEATURE_TITLES[partition.feature],
            "algorithm": _ALGORITHMS[partition.algorithm],
            "side": _SIDES[partition.with_anchor[position[name]]],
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


def _draw_communities() -> Spec:
    def side(*looks: str) -> Spec:
        return category("side", scale={"domain": list(_SIDES.values()), "range": list(looks)})

    dots = layer(
        "cells",
        mark("point", filled=True, size=170, opacity=1),
        x=_cases("case", -60),
        y=category("feature", title=None, sort=_FEATURE_ORDER, axis={"grid": True}),
        color=side(style.BLUE, style.ORANGE),
        shape=side("circle", "diamond"),
        column=category("algorithm", title=None, sort="descending", spacing=40),
        tooltip=[category("case"), category("feature"), category("side")],
    )
    return dots | {"width": {"step": 32}, "height": {"step": 24}}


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


def _draw_similarity() -> Spec:
    features = category("feature", title=None, sort=_FEATURE_ORDER, columns=4, spacing=14)
    return _matrix({"domain": [0, 1]}, facet=features) | {"width": 180, "height": 180}


def behaviour(comparison: Comparison) -> Figure:
    shown, left_out = sample_cases(comparison, MATRIX_CASES)
    measured = np.isfinite(comparison.distances).sum(axis=1) > 1
    comparable = {name for name, has in zip(comparison.names, measured, strict=True) if has}
    placed = [name for name in shown if name in comparable]
    return Figure(
        "behaviour",
        "Distance in behaviour",
        f"Darker is more alike. A distance of about 1 is usual inside a group.{left_out}"
        + " A theft that is still unfolding is left out." * (placed != shown),
        _draw_behaviour,
        {"cells": _cells(comparison.distances, comparison.names, placed)},
        size=(420, 340),
    )


def _draw_behaviour() -> Spec:
    return _matrix({"reverse": True, "zero": True})


def _matrix(scale: Spec, **encoding: Spec) -> Spec:
    legend = {"gradientLength": 160, "gradientThickness": 10}
    return layer(
        "cells",
        mark("rect", stroke="white", strokeWidth=1, aria=False),
        x=_cases("a", -60),
        y=_cases("b", 0),
        color=number("value", scale=scale | {"scheme": "blues"}, legend=legend),
        tooltip=[category("a", title="Theft"), category("b", title="Beside"), number("value")],
        **encoding,
    )


def _cases(field: str, angle: int) -> Spec:
    axis = {"labelAngle": angle, "labelLimit": 150, "labelOverlap": False}
    return category(field, title=None, sort=None, axis=axis | {"domain": False, "ticks": False})


def _cells(matrix: Floats, names: Sequence[str], shown: Sequence[str]) -> Rows:
    at = {name: position for position, name in enumerate(names)}
    return [
        {"a": as_category(a), "b": as_category(b), "value": round(float(matrix[at[a], at[b]]), 3)}
        for a in shown
        for b in shown
    ]
