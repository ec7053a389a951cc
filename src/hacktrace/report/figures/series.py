"""A theft over time: the paper's figures 2, 3 and 8."""

import math
from itertools import groupby

import altair as alt
import numpy as np

from hacktrace.profile.model import RHO, STEPS, Floats, Profile
from hacktrace.report.figures import style
from hacktrace.report.figures.figure import Chart, Figure, count_axis, data

MAX_POINTS = 300
_CHOSEN = f"'ρ = ' + format((step + 1) / {STEPS}, '.2f')"


def amount_in_play(profile: Profile, step: int) -> Figure:
    aip = profile.series.aip
    curves = []
    for _, same in groupby(range(len(RHO)), key=lambda step: aip[step].tobytes()):
        steps = list(same)
        curves.append({"first": steps[0], "last": steps[-1], **_corners(aip[steps[0]], 1)})
    return Figure(
        "amount_in_play",
        "Amount in play",
        "The share of the theft that has not reached a terminal node, at the end of each day. "
        "A slope is a steady leak; a cliff is an abrupt cash-out.",
        _draw_amount_in_play,
        {"curves": curves, "mean": [_corners(profile.series.aip_mean, 1)]},
        {"step": step, "days": profile.days},
    )


def _draw_amount_in_play() -> Chart:
    names = ["Chosen ρ", "Mean over ρ", "Every ρ"]
    colour = alt.Color("line:N").scale(domain=names, range=[style.BLUE, style.INK, style.FAINT])
    colour = colour.legend(labelExpr=f"replace(datum.label, '{names[0]}', {_CHOSEN})")

    def line(dataset: str, name: str, width: float, dash: list[int]) -> alt.Chart:
        chart: alt.Chart = (
            data(dataset)
            .transform_flatten(["day", "value"])
            .transform_calculate(line=repr(name))
            .mark_line(interpolate="step-after", strokeWidth=width, strokeDash=dash, aria=False)
            .encode(
                x=_days(),
                y=alt.Y("value:Q", title="Share of the theft")
                .scale(domain=[0, 1])
                .axis(format="%", tickCount=5),
                color=colour,
            )
        )
        return chart

    chosen = line("curves", names[0], 2.5, [1, 0])
    return alt.LayerChart(
        layer=[
            line("curves", names[2], 1, [1, 0]).encode(detail="first:N"),
            chosen.transform_filter("datum.first <= step && step <= datum.last"),
            line("mean", names[1], 1.2, [4, 3]),
        ]
    )


def aip_deviation(profile: Profile) -> Figure:
    return Figure(
        "aip_deviation",
        "Deviation of the amount in play",
        "The standard deviation over the 49 thresholds. Where it is near zero, the choice of ρ "
        "does not matter.",
        _draw_aip_deviation,
        {"deviation": [_corners(profile.series.aip_std, 0)]},
        {"days": profile.days, "most": max(0.01, float(profile.series.aip_std.max()))},
    )


def _draw_aip_deviation() -> Chart:
    chart: alt.Chart = (
        data("deviation")
        .transform_flatten(["day", "value"])
        .mark_area(
            interpolate="step-after", color=style.BLUE, opacity=0.2, line={"color": style.BLUE}
        )
        .encode(
            x=_days(),
            y=alt.Y("value:Q", title="Share of the theft", stack=None)
            .scale(domain=alt.ExprRef("[0, most]"), nice=True)
            .axis(format=".3~%", tickCount=5),
        )
    )
    return chart


def transfers_per_day(profile: Profile, step: int) -> Figure:
    width = math.ceil(profile.days / MAX_POINTS)
    starts = np.arange(0, profile.days, width)
    totals = np.add.reduceat(profile.series.transfers, starts)
    to_terminals = np.add.reduceat(profile.series.ttn, starts, axis=1)
    bars = [
        {"day": day, "end": min(day + width, profile.days), "all": total, "ttn": ttn}
        for day, total, ttn in zip(
            starts.tolist(), totals.tolist(), to_terminals.T.tolist(), strict=True
        )
        if total
    ]
    return Figure(
        "transfers_per_day",
        "Transfers a day" if width == 1 else f"Transfers in each {width} days",
        "How active the thief was, and how many of the transfers went to a terminal node.",
        _draw_transfers_per_day,
        {"bars": bars},
        {"step": step, "days": profile.days, "most": int(totals.max())},
    )


def _draw_transfers_per_day() -> Chart:
    names = ["To terminal nodes", "All transfers"]

    def bars(name: str, field: str) -> alt.Chart:
        chart: alt.Chart = (
            data("bars")
            .transform_calculate(kind=repr(name), terminal="datum.ttn[step]")
            .mark_rect(aria=False)
            .encode(
                x=_days(),
                x2="end:Q",
                y=count_axis(field, "Transfers"),
                y2=alt.datum(0),
                color=alt.Color("kind:N")
                .scale(domain=names, range=[style.BLUE, style.FAINT])
                .legend(labelExpr=f"replace(datum.label, 'nodes', 'nodes at ' + {_CHOSEN})"),
                tooltip=[
                    alt.Tooltip("day:Q", title="Day"),
                    alt.Tooltip("all:Q", title=names[1]),
                    alt.Tooltip("terminal:Q", title=names[0]),
                ],
            )
        )
        return chart

    return alt.LayerChart(layer=[bars(names[1], "all"), bars(names[0], "terminal")])


def _days() -> alt.X:
    scale = alt.Scale(domain=alt.ExprRef("[0, days]"), nice=False)
    axis = alt.Axis(tickCount=alt.ExprRef("min(8, days)"), format=",d")
    return alt.X("day:Q", title="Days since the theft", axis=axis, scale=scale)


def _corners(values: Floats, before: float) -> dict[str, list[float]]:
    """The days on which a step curve changes. If they are too many, the largest changes stay."""
    change = np.abs(np.diff(values, prepend=before))
    days = np.flatnonzero(change)
    if len(days) > MAX_POINTS:
        largest = np.argsort(-change, kind="stable")[: MAX_POINTS // 2]
        days = np.union1d(largest, days[:: math.ceil(2 * len(days) / MAX_POINTS)])
    return {
        "day": [0, *days.tolist(), len(values)],
        "value": [before, *values[days].round(5).tolist(), round(float(values[-1]), 5)],
    }
