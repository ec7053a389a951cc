"""A figure is a Vega-Lite drawing, which every case shares, and the data of one case."""

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

lazy import altair as alt
lazy import vl_convert

from hacktrace import wording
from hacktrace.report.figures.drawing import Spec
from hacktrace.report.figures.style import CONFIG

Rows = list[dict[str, Any]]
FileFormat = Literal["svg", "png", "pdf"]

_PIXELS_A_LETTER = 5.4


@dataclass(frozen=True, eq=False)
class Figure:
    name: str
    title: str
    caption: str
    draw: Callable[[], Spec]
    """Refers to `datasets` and `params` by name."""
    datasets: Mapping[str, Rows]
    params: Mapping[str, Any] = field(default_factory=dict)
    size: tuple[int, int] | None = (560, 230)
    """None where the number of cases sets it."""
    subject: str = ""
    """What it is a figure of, for a reader who sees it outside the report."""

    def chart(self) -> alt.TopLevelMixin:
        """The figure as an Altair chart, to change or to combine with others."""
        return alt.Chart.from_dict(self.specification())

    def specification(self) -> Spec:
        """The whole Vega-Lite specification, with title and caption."""
        width = round((self.size[0] if self.size else 640) / _PIXELS_A_LETTER)
        title = {
            "text": wording.visible(self.title + (f": {self.subject}" if self.subject else "")),
            "subtitle": textwrap.wrap(wording.visible(self.caption), width),
        }
        datasets = {name: list(map(_visible, rows)) for name, rows in self.datasets.items()}
        return self.drawing() | self.settings() | {"datasets": datasets, "title": title}

    def drawing(self) -> Spec:
        """The part of the specification that every case shares."""
        return self.draw() | {"config": CONFIG}

    def settings(self) -> Spec:
        """The part that holds its size and parameters."""
        size = {"width": self.size[0], "height": self.size[1]} if self.size else {}
        return {"params": [{"name": k, "value": v} for k, v in self.params.items()], **size}

    def render(self, file_format: FileFormat) -> bytes:
        """The content of an SVG, PNG or PDF file. It takes no browser and no network."""
        if file_format == "png":
            return vl_convert.svg_to_png(self._svg, scale=2)
        return vl_convert.svg_to_pdf(self._svg) if file_format == "pdf" else self._svg.encode()

    def _repr_svg_(self) -> str:
        # For notebooks. Altair's own display would fetch its JavaScript from a public server.
        return self._svg

    @cached_property
    def _svg(self) -> str:
        return vl_convert.vegalite_to_svg(self.specification())


def _visible(row: Mapping[str, Any]) -> dict[str, Any]:
    return {k: wording.visible(v) if isinstance(v, str) else v for k, v in row.items()}
