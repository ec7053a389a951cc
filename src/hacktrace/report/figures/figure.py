"""A figure is an Altair drawing, made once, and the data of one case."""

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import altair as alt

from hacktrace.report import wording
from hacktrace.report.figures.style import CONFIG

Chart = alt.Chart | alt.LayerChart | alt.FacetChart
Rows = list[dict[str, Any]]
FileFormat = Literal["svg", "png", "pdf"]

_PIXELS_A_LETTER = 5.4


@dataclass(frozen=True, eq=False)
class Figure:
    name: str
    title: str
    caption: str
    draw: Callable[[], Chart]
    """Refers to `datasets` and `params` by name, so one drawing serves every case."""
    datasets: Mapping[str, Rows]
    params: Mapping[str, Any] = field(default_factory=dict)
    size: tuple[int, int] | None = (560, 230)
    """None where the number of cases sets it."""
    subject: str = ""
    """What it is a figure of, for a reader who sees it outside the report."""

    def chart(self) -> Chart:
        """The whole Altair chart, to show in a notebook or to change."""
        return type(self.draw()).from_dict(self.specification())

    def specification(self) -> dict[str, Any]:
        """The whole Vega-Lite specification, with title and caption."""
        width = round((self.size[0] if self.size else 640) / _PIXELS_A_LETTER)
        title = {
            "text": wording.visible(self.title + (f": {self.subject}" if self.subject else "")),
            "subtitle": textwrap.wrap(wording.visible(self.caption), width),
        }
        datasets = {name: list(map(_visible, rows)) for name, rows in self.datasets.items()}
        return self.drawing() | self.settings() | {"datasets": datasets, "title": title}

    def drawing(self) -> dict[str, Any]:
        """The part of the specification that every case shares."""
        return _drawing(self.draw)

    def settings(self) -> dict[str, Any]:
        """The part that holds its size and parameters."""
        size = {"width": self.size[0], "height": self.size[1]} if self.size else {}
        return {"params": [{"name": k, "value": v} for k, v in self.params.items()], **size}

    def render(self, file_format: FileFormat) -> bytes:
        """The content of an SVG, PNG or PDF file. It takes no browser and no network."""
        import vl_convert

        if file_format == "png":
            return vl_convert.vegalite_to_png(self.specification(), scale=2)
        if file_format == "pdf":
            return vl_convert.vegalite_to_pdf(self.specification())
        return vl_convert.vegalite_to_svg(self.specification()).encode()

    def _repr_svg_(self) -> str:
        # Altair's own display fetches its JavaScript from a public server.
        return self.render("svg").decode()


@cache
def _drawing(draw: Callable[[], Chart]) -> dict[str, Any]:
    # The tests validate each drawing, so a user need not wait for that.
    with alt.utils.schemapi.debug_mode(False):
        return {**draw().to_dict(validate=False), "config": CONFIG}


def _visible(row: Mapping[str, Any]) -> dict[str, Any]:
    return {k: wording.visible(v) if isinstance(v, str) else v for k, v in row.items()}


def data(name: str) -> alt.Chart:
    """Start a drawing from one of a figure's datasets."""
    return alt.Chart(alt.NamedData(name))


def count_axis(field: str, title: str) -> alt.Y:
    """From zero to the parameter `most`, and far enough that every tick is a whole number."""
    scale = alt.Scale(domain=alt.ExprRef("[0, max(4, most)]"), nice=True)
    return alt.Y(f"{field}:Q", title=title, scale=scale).axis(tickCount=4, format=",d")
