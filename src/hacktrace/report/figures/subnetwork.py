"""The money-flow graph: the paper's figure 1."""

from collections.abc import Sequence
from typing import Any

from hacktrace.report.figures import style
from hacktrace.report.figures.drawing import (
    Spec,
    calculate,
    category,
    expression,
    flatten,
    keep,
    layer,
    mark,
    number,
)
from hacktrace.report.figures.figure import Figure
from hacktrace.report.graph.layout import OVERVIEW_ROWS, Layout
from hacktrace.report.graph.marks import BRANCHES, CHAIN

_KINDS = {
    "Source": (style.VERMILION, "triangle-right"),
    "Wallet": (style.MUTED, "circle"),
    "Service": (style.BLUE, "square"),
    "CoinJoin": (style.PURPLE, "diamond"),
    "Seized": (style.GREEN, "cross"),
    "Not followed": (style.INK, "triangle-down"),
    CHAIN: (style.SKY, "M-1.3,-.5H1.3A.5,.5 0 0 1 1.3,.5H-1.3A.5,.5 0 0 1 -1.3,-.5Z"),
    BRANCHES: (style.FAINT, "M-1.1,0L-.55,-.95H.55L1.1,0L.55,.95H-.55Z"),
}
_HEIGHT = 18 * OVERVIEW_ROWS


def subnetwork(layout: Layout, step: int, *, by_time: bool = False) -> Figure:
    across = "time" if by_time else "hop"
    last = max(1, len(layout.columns[across]) - 1)
    present = [kind for kind in _KINDS if any(each["kind"] == kind for each in layout.marks)]
    return Figure(
        "subnetwork_by_time" if by_time else "subnetwork",
        "How the money moved",
        "Money flows from left to right, and a wider line carries more. Terminal wallets are "
        f"ringed. {layout.summary}",
        _draw_by_time if by_time else _draw_by_hop,
        {"marks": layout.marks, "links": layout.links},
        {
            "step": step,
            "xDomain": [0, last],
            "yDomain": [max(1, layout.rows) - 0.2, -0.8],
            "bend": max(1, last / 20),
            "room": 20 + 6.2 * max((len(m["text"]) for m in layout.marks if m["leaf"]), default=0),
            "columns": layout.columns[across],
            "kinds": present,
            "selected": -1,
            "route": [],
        },
        size=(960, min(_HEIGHT, 36 * (layout.rows + 2))),
    )


def _draw_by_hop() -> Spec:
    return _draw("hop", "Hops from the theft", ticks=12)


def _draw_by_time() -> Spec:
    title = "Time in UTC, not to scale: a wallet at its mean receipt, an end at its last"
    return _draw("time", title, ticks=6)


def _draw(across: str, title: str, ticks: int) -> Spec:
    axis = {"title": title, "tickCount": ticks, "tickMinStep": 1, "labelOverlap": True}
    axis["labelExpr"] = "columns[datum.value] || ''"
    exactly = {"nice": False, "zero": False}
    span = {"domain": expression("xDomain"), "range": [14, expression("width - room")]}
    place = {
        "x": number("x", axis=axis, scale=span | exactly),
        "y": number("y", axis=None, scale={"domain": expression("yDomain")} | exactly),
    }
    return {"layer": [*_links(across, place), *_marks(across, place)]}


def _links(across: str, place: Spec) -> list[Spec]:
    def end(field: str, name: str) -> Spec:
        return {"lookup": field, "from": {"data": {"name": "marks"}, "key": "mark"}, "as": name}

    def curves(test: str, **look: Any) -> Spec:
        return layer(
            "links",
            mark("line", interpolate="basis", clip=True, **look),
            keep(test),
            end("sender", "a"),
            end("receiver", "b"),
            calculate("run", f"datum.b.{across} - datum.a.{across}"),
            # A link on a route bends at once and then runs along its own row, which is free.
            calculate("turn", "datum.onRoute ? min(bend, datum.run) : datum.run"),
            calculate("at", "sequence(5)"),
            flatten("at"),
            calculate(
                "along", "datum.at == 4 ? datum.run : datum.turn * [0, .45, .55, 1][datum.at]"
            ),
            calculate("x", f"datum.a.{across} + datum.along"),
            calculate("y", "datum.at < 2 ? datum.a.row : datum.b.row"),
            calculate("thickness", "0.7 + 9 * sqrt(datum.share)"),
            detail=category("link"),
            order=number("at"),
            strokeWidth=number("thickness", scale=None, legend=None),
            **place,
        )

    faded = expression("datum.onRoute ? 0.9 : 0.45")
    on_path = "indexof(route, datum.link) >= 0"
    return [
        curves("datum.drawn", color=style.FAINT, opacity=faded, aria=False),
        curves(on_path, color=style.VERMILION, description="The route from the theft"),
    ]


def _marks(across: str, place: Spec) -> list[Spec]:
    row_height = "(height / (yDomain[0] - yDomain[1]))"

    def marks(test: str, look: Spec, **encoding: Any) -> Spec:
        return layer(
            "marks",
            look | {"clip": True},
            calculate("x", f"datum.{across}"),
            calculate("y", "datum.row"),
            calculate("area", f"(55 + 170 * sqrt(datum.share)) * min(1, {row_height} / 14)"),
            keep(test),
            **place | encoding,
        )

    def ring(colour: str, area: str) -> Spec:
        return mark(
            "point", color=colour, size=expression(area), strokeWidth=2, opacity=1, aria=False
        )

    def kind(looks: Sequence[str]) -> Spec:
        legend = {"values": expression("kinds"), "symbolOpacity": 1, "symbolSize": 90}
        return category("kind", legend=legend, scale={"domain": list(_KINDS), "range": list(looks)})

    colours, shapes = zip(*_KINDS.values(), strict=True)
    labelled = f"datum.leaf && ({row_height} >= 11 || datum.mark == selected)"
    label = mark("text", text=expression("datum.text"), align="left", dx=15, aria=False)
    count = mark("text", text=expression("datum.members"), dy=-10, fontSize=9, aria=False)
    return [
        marks(
            "datum.kind == 'Wallet' && datum.step <= step", ring(style.ORANGE, "datum.area * 1.7")
        ),
        marks("datum.mark == selected", ring(style.INK, "datum.area + 330")),
        marks(f"datum.kind == '{CHAIN}' && {row_height} >= 11", count),
        marks(
            "true",
            mark("point", filled=True, opacity=1, stroke="white", strokeWidth=1, cursor="pointer"),
            color=kind(colours),
            shape=kind(shapes),
            size=number("area", scale=None, legend=None),
            tooltip=[
                category("name", title="Name"),
                category("node", title="Address"),
                category("passed", title="Stolen money through it"),
            ],
        ),
        marks(labelled, label | {"stroke": "white", "strokeWidth": 3, "strokeJoin": "round"}),
        marks(labelled, label),
    ]
