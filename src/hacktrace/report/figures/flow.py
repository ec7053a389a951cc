"""The flow diagram: from the theft, to where it is now, to the services by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from hacktrace import wording
from hacktrace.profile.model import Profile
from hacktrace.report.figures import style
from hacktrace.report.figures.drawing import (
    Spec,
    calculate,
    category,
    expression,
    flatten,
    layer,
    mark,
    number,
)
from hacktrace.report.figures.figure import Figure, Rows
from hacktrace.report.findings import services_by_name

NAMED_SERVICES = 8
_THICKNESS = 190
_LABEL_HEIGHT = 30
_GAP = 6
_COLUMNS = (0.0, 0.45, 1.0)
_NAME_LENGTH = 42


def flow(profile: Profile, places: Mapping[str, int]) -> Figure:
    """`places` has keys of `wording.PLACES`, and adds up to the theft."""
    total, unit = profile.stolen, profile.subnetwork.unit
    bars: Rows = []
    bands: Rows = []

    def add(column: int, top: float, name: str, amount: int, colour: str) -> float:
        thickness = max(1.0, _THICKNESS * amount / total)
        middle = top + max(thickness, _LABEL_HEIGHT) / 2
        bars.append(
            {
                "x": _COLUMNS[column],
                "top": round(middle - thickness / 2, 2),
                "bottom": round(middle + thickness / 2, 2),
                "name": name,
                "amount": f"{wording.rounded(amount, unit)} · {wording.percent(amount / total)}",
                "colour": colour,
            }
        )
        return 2 * middle - top + _GAP

    def fan_out(origin: int, column: int, parts: Sequence[tuple[str, int, str]]) -> None:
        leaving, top = bars[origin]["top"], 0.0
        for name, amount, colour in parts:
            top = add(column, top, name, amount, colour)
            start, end = _COLUMNS[column - 1], _COLUMNS[column]
            left = leaving + _THICKNESS * amount / total
            bands.append(
                {
                    "band": len(bands),
                    "x": [round(start + (end - start) * along, 4) for along in (0, 0.4, 0.6, 1)],
                    "top": [round(leaving, 2)] * 2 + [bars[-1]["top"]] * 2,
                    "bottom": [round(left, 2)] * 2 + [bars[-1]["bottom"]] * 2,
                    "colour": colour,
                }
            )
            leaving = left

    add(0, 0, "Stolen", total, style.VERMILION)
    held = [place for place in wording.PLACES if places.get(place, 0) > 0]
    fan_out(0, 1, [(wording.PLACES[at], places[at], style.PLACE_COLOURS[at]) for at in held])
    if "services" in held:
        services = _largest(services_by_name(profile))
        fan_out(1, 2, [(name, amount, style.BLUE) for name, amount in services])
    height = round(max(bar["bottom"] for bar in bars) + _LABEL_HEIGHT / 2)
    return Figure(
        "flow",
        "From the theft to the services",
        "Each band is as wide as the stolen money that it carries.",
        _draw_flow,
        {"bars": bars, "bands": bands},
        {"extent": height, "room": max(170, 20 + 7 * max(len(bar["name"]) for bar in bars))},
        size=(960, height),
    )


def _largest(services: pl.DataFrame) -> list[tuple[str, int]]:
    """An address is shown whole or not at all."""
    named = []
    for label, node, balance in services.head(NAMED_SERVICES).rows():
        unlabelled = node if len(node) <= _NAME_LENGTH else "Unlabelled service"
        named.append((wording.clipped(label or unlabelled, _NAME_LENGTH), balance))
    rest = services["balance"][NAMED_SERVICES:]
    return named + [(wording.counted(len(rest), "other"), int(rest.sum()))] * bool(len(rest))


def _draw_flow() -> Spec:
    across = {"zero": True, "nice": False, "range": [5, expression("width - room")]}
    down = {"domain": expression("[extent, 0]"), "nice": False}
    place = {
        "x": number("x", axis=None, scale=across),
        "y": number("top", axis=None, stack=None, scale=down),
    }
    body = place | {"y2": {"field": "bottom"}, "color": category("colour", scale=None, legend=None)}
    band = mark("area", interpolate="basis", opacity=0.2, aria=False)

    def label(field: str, **look: Any) -> Spec:
        middle = calculate("top", "(datum.top + datum.bottom) / 2")
        text = mark("text", align="left", dx=12, **look)
        return layer("bars", text, middle, text=category(field), **place)

    return {
        "layer": [
            layer("bands", band, flatten("x", "top", "bottom"), detail=category("band"), **body),
            layer("bars", mark("rule", strokeWidth=10, aria=False), **body),
            label("name", dy=-6, fontSize=12, fontWeight="bold"),
            label("amount", dy=8),
        ]
    }
