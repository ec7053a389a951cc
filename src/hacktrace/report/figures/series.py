"""A theft over time: the paper's figures 2, 3 and 8."""

import math
from itertools import groupby
from typing import Any

import numpy as np

from hacktrace.profile.model import RHO, STEPS, Floats, Profile
from hacktrace.report.figures import style
from hacktrace.report.figures.drawing import (
    FROM_ZERO,
    Spec,
    calculate,
    category,
    count_axis,
    expression,
    flatten,
    keep,
    layer,
    mark,
    number,
    share_axis,
)
from hacktrace.report.figures.figure import Figure

MAX_POINTS = 300
_DAYS = number(
    "day",
    title="Days since the theft",
    scale={"domain": expression("[0, days]"), "nice": False},
    axis={"tickCount": expression("min(8, days)"), "format": ",d"},
)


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


def _draw_amount_in_play() -> Spec:
    colours = {"CHOSEN": style.BLUE, "Mean over ρ": style.INK, "Every ρ": style.FAINT}

    def line(dataset: str, name: str, test: str = "true", **look: Any) -> Spec:
        return layer(
            dataset,
            mark("line", interpolate="step-after", aria=False, **look),
            keep(test),
            flatten("day", "value"),
            calculate("kind", repr(name)),
            x=_DAYS,
            y=share_axis("value", "Share of the theft"),
            color=_key(colours),
            detail=category("first"),
        )

    return {
        "layer": [
            line("curves", "Every ρ", strokeWidth=1),
            line("curves", "CHOSEN", "datum.first <= step && step <= datum.last", strokeWidth=2.5),
            line("mean", "Mean over ρ", strokeWidth=1.2, strokeDash=[4, 3]),
        ]
    }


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


def _draw_aip_deviation() -> Spec:
    look = {"color": style.BLUE, "opacity": 0.2, "line": {"color": style.BLUE}}
    return layer(
        "deviation",
        mark("area", interpolate="step-after", **look),
        flatten("day", "value"),
        x=_DAYS,
        y=number(
            "value",
            title="Share of the theft",
            stack=None,
            scale={"domain": expression("[0, most]"), "nice": True},
            axis={"format": ".3~%", "tickCount": 5},
        ),
    )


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


def _draw_transfers_per_day() -> Spec:
    terminal = "To terminal nodes at CHOSEN"

    def bars(name: str, field: str) -> Spec:
        return layer(
            "bars",
            mark("rect", aria=False),
            calculate("kind", repr(name)),
            calculate("terminal", "datum.ttn[step]"),
            x=_DAYS,
            x2={"field": "end"},
            y=count_axis(field, "Transfers"),
            y2=FROM_ZERO,
            color=_key({terminal: style.BLUE, "All transfers": style.FAINT}),
            tooltip=[
                number("day", title="Day"),
                number("all", title="All transfers"),
                number("terminal", title="To terminal nodes"),
            ],
        )

    return {"layer": [bars("All transfers", "all"), bars(terminal, "terminal")]}


def _key(colours: dict[str, str]) -> Spec:
    """A colour for each `kind`. In the legend, the word CHOSEN becomes the chosen threshold."""
    chosen = f"'ρ = ' + format((step + 1) / {STEPS}, '.2f')"
    return category(
        "kind",
        scale={"domain": list(colours), "range": list(colours.values())},
        legend={"labelExpr": f"replace(datum.label, 'CHOSEN', {chosen})"},
    )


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
