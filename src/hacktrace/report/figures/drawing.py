"""Shorthand for Vega-Lite.

Drawings are plain dictionaries because building them with Altair would take longer than all the
rest of a report. The tests have Altair check each against the schema.
"""

from typing import Any

Spec = dict[str, Any]


def layer(dataset: str, mark: Spec, *transforms: Spec, **encoding: Any) -> Spec:
    """One mark, drawn from one of a figure's datasets."""
    drawn = {"data": {"name": dataset}, "mark": mark, "encoding": encoding}
    return drawn | ({"transform": list(transforms)} if transforms else {})


def mark(kind: str, **look: Any) -> Spec:
    return {"type": kind, **look}


def number(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", **options}


def category(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "nominal", **options}


def as_category(name: str) -> str:
    """Vega uses categories as keys of objects, where a name like `constructor` is taken."""
    return f"{name} "


def expression(text: str) -> Spec:
    """Users' text is never part of one: it reaches a drawing only as data or a parameter."""
    return {"expr": text}


def calculate(name: str, text: str) -> Spec:
    return {"calculate": text, "as": name}


def keep(test: str) -> Spec:
    return {"filter": test}


def flatten(*fields: str) -> Spec:
    return {"flatten": list(fields)}


def count_axis(field: str, title: str) -> Spec:
    """From zero to the parameter `most`, and far enough that every tick is a whole number."""
    scale = {"domain": expression("[0, max(4, most)]"), "nice": True}
    return number(field, title=title, scale=scale, axis={"tickCount": 4, "format": ",d"})


def share_axis(field: str, title: str) -> Spec:
    return number(
        field, title=title, scale={"domain": [0, 1]}, axis={"format": "%", "tickCount": 5}
    )


FROM_ZERO = {"datum": 0}
