"""A theft's nodes: the paper's figures 4 to 7 and 9."""

import math

import numpy as np
import polars as pl

from hacktrace import wording
from hacktrace.profile.model import NEVER, RHO, STEPS, Floats, Profile
from hacktrace.report.figures import style
from hacktrace.report.figures.drawing import (
    FROM_ZERO,
    Spec,
    calculate,
    category,
    count_axis,
    expression,
    keep,
    layer,
    mark,
    number,
)
from hacktrace.report.figures.figure import Figure
from hacktrace.subnetwork.model import Role

_MOST_BINS = 40
_BAR = mark("rect", stroke="white", strokeWidth=0.6, aria=False)
_RHO_AXIS = number(
    "rho", title="ρ = sent / received", scale={"domain": [0, 1]}, axis={"tickCount": 5}
)
_MEANINGS = [
    {"rho": 0, "align": "left", "text": ["Keeps nearly all:", "a service or a store"]},
    {"rho": 0.5, "align": "center", "text": ["Leaks: a wallet", "to watch"]},
    {"rho": 1, "align": "right", "text": ["Passes nearly all on:", "a stepping stone"]},
]


def log_balance(profile: Profile) -> Figure:
    held = profile.nodes["balance"].filter(profile.nodes["balance"] > 0)
    amounts = held.cast(pl.Float64).to_numpy() / 10.0**profile.subnetwork.unit.decimals
    caption = "What each node that kept stolen money still holds"
    return _distribution(profile, "log_balance", "Balance", caption, amounts)


def in_degree(profile: Profile) -> Figure:
    caption = "The stolen money that each node received, sources aside"
    return _distribution(profile, "in_degree", "In-degree", caption, profile.features["in_degree"])


def out_degree(profile: Profile) -> Figure:
    caption, amounts = "The stolen money that each node sent on", profile.features["out_degree"]
    return _distribution(profile, "out_degree", "Out-degree", caption, amounts)


def _distribution(profile: Profile, name: str, title: str, caption: str, amounts: Floats) -> Figure:
    """A histogram on a logarithmic axis, since the amounts span many powers of ten."""
    powers = np.log10(amounts[amounts > 0])
    low, high = (math.floor(powers.min()), math.floor(powers.max()) + 1) if len(powers) else (0, 1)
    bins = (high - low) * max(1, min(10, _MOST_BINS // (high - low)))
    counts, edges = np.histogram(powers, bins, (low, high))
    bars = [
        {"from": float(f"{10**start:.4g}"), "to": float(f"{10**end:.4g}"), "nodes": count}
        for start, end, count in zip(edges[:-1], edges[1:], counts.tolist(), strict=True)
        if count
    ]
    caption += ", on a logarithmic axis."
    if zeros := min(len(amounts) - len(powers), profile.nodes.height):
        caption += f" Not drawn: {wording.counted(zeros, 'node')} at zero."
    unit = profile.subnetwork.unit.name
    ticks = [float(f"1e{power}") for power in range(low, high + 1, math.ceil((high - low) / 7))]
    return Figure(
        name,
        f"{title} of the nodes" + (f", in {unit}" if unit else ""),
        caption,
        _draw_distribution,
        {"bars": bars},
        {
            "span": [float(f"1e{low}"), float(f"1e{high}")],
            "ticks": ticks,
            "most": int(counts.max()),
        },
    )


def _draw_distribution() -> Spec:
    label = "format(datum.value, datum.value < 1e-4 || datum.value > 1e9 ? '.0e' : ',~f')"
    return layer(
        "bars",
        _BAR | {"color": style.BLUE},
        x=number(
            "from",
            title="Amount",
            scale={"type": "log", "domain": expression("span"), "nice": False},
            axis={"values": expression("ticks"), "labelExpr": label},
        ),
        x2={"field": "to"},
        y=count_axis("nodes", "Nodes"),
        y2=FROM_ZERO,
        tooltip=[number("from"), number("to"), number("nodes")],
    )


def terminals_by_rho(profile: Profile, step: int) -> Figure:
    counts = profile.terminal_nodes.tolist()
    return Figure(
        "terminals_by_rho",
        "Terminal nodes by ρ",
        "A higher threshold counts more nodes as places where the money came to rest.",
        _draw_terminals_by_rho,
        {"counts": [{"at": at, "rho": RHO[at], "nodes": nodes} for at, nodes in enumerate(counts)]},
        {"step": step, "most": counts[-1]},
    )


def _draw_terminals_by_rho() -> Spec:
    place = {"x": _RHO_AXIS, "y": count_axis("nodes", "Nodes")}
    line = mark("line", interpolate="step-after", color=style.BLUE, strokeWidth=2)
    dot = mark("circle", size=110, color=style.VERMILION, opacity=1, tooltip=True)
    chosen = keep("datum.at == step")
    return {"layer": [layer("counts", line, **place), layer("counts", dot, chosen, **place)]}


def rho_spectrum(profile: Profile, step: int) -> Figure:
    steps = profile.nodes.filter(pl.col("role") != Role.SOURCE.value)["terminal_from"].to_numpy()
    bars = [
        {"at": at, "rho": at / STEPS, "to": (at + 1) / STEPS, "nodes": nodes}
        for at, nodes in enumerate(np.bincount(steps, minlength=NEVER + 1).tolist())
        if nodes
    ]
    most = max((bar["nodes"] for bar in bars), default=1)
    return Figure(
        "rho_spectrum",
        "The ρ spectrum",
        "ρ is the share of its stolen money that a node sent on. Nodes left of the line are "
        "terminal. The last bar also holds the nodes that were not followed.",
        _draw_rho_spectrum,
        {"bars": bars, "meanings": _MEANINGS, "line": [{}]},
        {"step": step, "most": most, "ticks": [0] + [10**power for power in range(len(str(most)))]},
    )


def _draw_rho_spectrum() -> Spec:
    terminal = {"test": "datum.at <= step", "value": style.BLUE}
    bars = layer(
        "bars",
        _BAR,
        x=_RHO_AXIS,
        x2={"field": "to"},
        y=number(
            "nodes",
            title="Nodes (logarithmic)",
            scale={"type": "symlog", "nice": False, "domain": expression("[0, most]")},
            axis={"values": expression("ticks"), "format": ",d"},
        ),
        y2=FROM_ZERO,
        color={"condition": terminal, "value": style.FAINT},
        tooltip=[number("to", title="ρ up to"), number("nodes")],
    )
    rule = mark("rule", color=style.VERMILION, strokeWidth=2)
    meaning = mark("text", align=expression("datum.align"), y=-24)
    return {
        "layer": [
            bars,
            layer("line", rule, calculate("rho", f"(step + 1) / {STEPS}"), x=_RHO_AXIS),
            layer("meanings", meaning, x=_RHO_AXIS, text=category("text")),
        ]
    }
