"""When each theft was cashed out, with the curves overlaid."""

from collections.abc import Mapping

import numpy as np

from hacktrace.attribution.results import Attribution, Comparison, ExitCurve
from hacktrace.report.figures import style
from hacktrace.report.figures.drawing import (
    Spec,
    as_category,
    category,
    expression,
    flatten,
    layer,
    mark,
    number,
    share_axis,
)
from hacktrace.report.figures.figure import Figure, Rows
from hacktrace.report.groups import group_of_each, left_out, sample_cases

CURVE_CASES = 60
_CURVE_POINTS = 100


def of_groups(comparison: Comparison) -> Figure:
    shown, note = sample_cases(comparison, CURVE_CASES)
    group_of = group_of_each(comparison)
    return _curves(comparison.curves, {name: group_of[name] for name in shown}, note)


def over_library(attribution: Attribution) -> Figure:
    nearest = [neighbour.name for neighbour in attribution.nearest]
    shown = list(dict.fromkeys([*nearest, *attribution.library]))[:CURVE_CASES]
    note = left_out(len(shown), len(attribution.library), "the nearest first")
    groups = {name: attribution.library[name] for name in shown if name != attribution.name}
    return _curves(attribution.curves, groups, note, attribution.name)


def _curves(
    curves: Mapping[str, ExitCurve], groups: Mapping[str, str], note: str, subject: str = ""
) -> Figure:
    def row(name: str, group: str) -> Rows:
        if name not in curves:
            return []
        curve = curves[name]
        kept = np.unique(np.linspace(0, len(curve.days) - 1, _CURVE_POINTS).round().astype(int))
        days = [float(f"{day:.4g}") for day in curve.days[kept]]
        shares = curve.by_value[kept].round(4).tolist()
        names = {"case": as_category(name), "group": as_category(group)}
        return [{**names, "day": [days[0], *days], "share": [0, *shares]}]

    lines = [curve for name, group in groups.items() for curve in row(name, group)]
    own = row(subject, "") if subject else []
    days = [day for line in lines + own for day in line["day"]] or [1]
    return Figure(
        "attribution" if subject else "exit_curves",
        "When the money was cashed out",
        "One line a theft: the share of its cashed-out value that had left by each day."
        + (f" The heavy black line is {subject}." if own else "")
        + note,
        _draw_curves,
        {"curves": lines, "subject": own},
        {"span": [min(days) / 1.1, max(days) * 1.1]},
        size=(560, 340),
    )


def _draw_curves() -> Spec:
    def lines(dataset: str, look: Spec, **encoding: Spec) -> Spec:
        return layer(
            dataset,
            mark("line", interpolate="step-after", **look),
            flatten("day", "share"),
            x=number(
                "day",
                title="Days since the theft (logarithmic)",
                scale={"type": "log", "nice": False, "domain": expression("span")},
                axis={"format": ",~f", "tickCount": 5},
            ),
            y=share_axis("share", "Cashed out"),
            detail=category("case"),
            tooltip=[category("case", title="Theft")],
            **encoding,
        )

    legend = {"columns": 3, "symbolSize": 500, "labelLimit": 100}
    colour, dash = (
        category("group", legend=legend, scale={"range": looks})
        for looks in (style.GROUP_COLOURS, style.GROUP_DASHES)
    )
    return {
        "layer": [
            lines("curves", {"strokeWidth": 1.8}, color=colour, strokeDash=dash),
            lines("subject", {"strokeWidth": 3.5, "color": style.INK}),
        ]
    }
