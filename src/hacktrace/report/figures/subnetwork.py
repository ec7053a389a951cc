"""The money-flow graph: the paper's figure 1."""

import altair as alt

from hacktrace.report.figures import style
from hacktrace.report.figures.figure import Chart, Figure, data
from hacktrace.report.graph.layout import BRANCHES, CHAIN, OVERVIEW_ROWS, Layout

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
_ROW_HEIGHT = 18


def subnetwork(layout: Layout, step: int, *, by_time: bool = False) -> Figure:
    across = "day" if by_time else "column"
    places = [mark[across] for mark in layout.marks] or [0]
    low, high = min(places), max(*places, min(places) + (0.01 if by_time else 1))
    present = [kind for kind in _KINDS if any(mark["kind"] == kind for mark in layout.marks)]
    return Figure(
        "subnetwork_by_time" if by_time else "subnetwork",
        "How the money moved",
        "Money flows from left to right, and a wider line carries more. Terminal wallets are "
        f"ringed. {layout.summary}",
        _draw_by_time if by_time else _draw_by_hop,
        {"marks": layout.marks, "links": layout.links},
        {
            "step": step,
            "xDomain": [low, high],
            "yDomain": [max(1, layout.rows) - 0.2, -0.8],
            "bend": (high - low) / 25 if by_time else 1,
            "room": 20 + 6.2 * max((len(m["text"]) for m in layout.marks if m["leaf"]), default=0),
            "columns": layout.columns,
            "kinds": present,
            "selected": -1,
            "route": [],
        },
        size=(960, _ROW_HEIGHT * max(10, min(layout.rows, OVERVIEW_ROWS))),
    )


def _draw_by_hop() -> Chart:
    axis = alt.Axis(
        title="Hops from the theft", labelExpr="columns[datum.value] || ''", tickMinStep=1
    )
    return _draw("column", axis)


def _draw_by_time() -> Chart:
    title = "Days since the theft (a wallet when first paid, an end when last paid)"
    return _draw("day", alt.Axis(title=title))


def _draw(across: str, axis: alt.Axis) -> Chart:
    span = [14, alt.ExprRef("width - room")]
    x = alt.X("x:Q", axis=axis).scale(
        domain=alt.ExprRef("xDomain"), range=span, nice=False, zero=False
    )
    y = alt.Y("y:Q", axis=None).scale(domain=alt.ExprRef("yDomain"), nice=False, zero=False)
    return alt.LayerChart(layer=[*_links(across, x, y), *_marks(across, x, y)])


def _links(across: str, x: alt.X, y: alt.Y) -> list[alt.Chart]:
    # A link on a route bends at once and then runs along its own row, which is free.
    curves = (
        data("links")
        .transform_filter("datum.drawn || indexof(route, datum.link) >= 0")
        .transform_lookup("sender", alt.LookupData(alt.NamedData("marks"), "mark"), as_="a")
        .transform_lookup("receiver", alt.LookupData(alt.NamedData("marks"), "mark"), as_="b")
        .transform_calculate(x0=f"datum.a.{across}", x1=f"datum.b.{across}", at="sequence(5)")
        .transform_calculate(run="datum.x1 - datum.x0")
        .transform_calculate(run="datum.onRoute ? min(bend, datum.run) : datum.run")
        .transform_flatten(["at"])
        .transform_calculate(
            x="datum.at == 4 ? datum.x1 : datum.x0 + datum.run * [0, .45, .55, 1][datum.at]",
            y="datum.at < 2 ? datum.a.row : datum.b.row",
            thickness="0.7 + 9 * sqrt(datum.share)",
        )
        .encode(x=x, y=y, detail="link:N", order="at:Q")
        .encode(strokeWidth=alt.StrokeWidth("thickness:Q", scale=None, legend=None))
    )
    faded = "datum.onRoute ? 0.9 : 0.45"
    line = {"interpolate": "basis", "clip": True, "aria": False}
    return [
        curves.mark_line(color=style.FAINT, opacity=alt.ExprRef(faded), **line),
        curves.transform_filter("indexof(route, datum.link) >= 0").mark_line(
            color=style.VERMILION, description="The route from the theft", **line
        ),
    ]


def _marks(across: str, x: alt.X, y: alt.Y) -> list[alt.Chart]:
    row_height = "(height / (yDomain[0] - yDomain[1]))"
    marks = (
        data("marks")
        .transform_calculate(x=f"datum.{across}", y="datum.row")
        .transform_calculate(area=f"(55 + 170 * sqrt(datum.share)) * min(1, {row_height} / 14)")
        .encode(x=x, y=y)
    )
    legend = alt.Legend(values=alt.ExprRef("kinds"), symbolOpacity=1, symbolSize=90)
    colours, shapes = zip(*_KINDS.values(), strict=True)
    nodes = marks.mark_point(
        filled=True, opacity=1, stroke="white", strokeWidth=1, clip=True, cursor="pointer"
    ).encode(
        color=alt.Color("kind:N", legend=legend).scale(domain=list(_KINDS), range=colours),
        shape=alt.Shape("kind:N", legend=legend).scale(domain=list(_KINDS), range=shapes),
        size=alt.Size("area:Q", scale=None, legend=None),
        tooltip=[
            alt.Tooltip("name:N", title="Name"),
            alt.Tooltip("node:N", title="Address"),
            alt.Tooltip("passed:N", title="Stolen money through it"),
        ],
    )

    def ring(test: str, colour: str, size: str) -> alt.Chart:
        ringed: alt.Chart = marks.transform_filter(test).mark_point(
            color=colour, size=alt.ExprRef(size), strokeWidth=2, opacity=1, clip=True, aria=False
        )
        return ringed

    ends = marks.transform_filter(f"datum.leaf && ({row_height} >= 11 || datum.mark == selected)")
    label = {
        "align": "left",
        "dx": 15,
        "clip": True,
        "aria": False,
        "text": alt.ExprRef("datum.text"),
    }
    counts = marks.transform_filter(f"datum.kind == '{CHAIN}' && {row_height} >= 11")
    return [
        ring("datum.kind == 'Wallet' && datum.step <= step", style.ORANGE, "datum.area * 1.7"),
        ring("datum.mark == selected", style.INK, "datum.area + 330"),
        ends.mark_text(stroke="white", strokeWidth=3, strokeJoin="round", **label),
        ends.mark_text(**label),
        nodes,
        counts.mark_text(dx=15, dy=-6, fontSize=9, clip=True, aria=False).encode(text="members:Q"),
    ]
