"""Putting the sheets, styles and scripts together as one file."""

import base64
import hashlib
from functools import cache
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from hacktrace import wording
from hacktrace.attribution.attribute import stated
from hacktrace.attribution.results import CAVEAT
from hacktrace.notices import Notice, as_options
from hacktrace.profile.model import RHO
from hacktrace.report import groups
from hacktrace.report.figures.style import PLACE_COLOURS
from hacktrace.report.findings import Report
from hacktrace.report.page.libraries import warm_up
from hacktrace.report.page.payload import drawings_json, sheet_json
from hacktrace.report.page.sheets import sheets_of

# They become one module, in this order.
_SCRIPTS = ("dom", "data", "figures", "table", "zoom", "details", "search", "graph", "rho", "main")
_STYLES = ("base", "answer", "tables", "graph", "narrow", "print")


def render_page(report: Report) -> str:
    libraries = warm_up()
    sheets = sheets_of(report)
    data = {sheet.id: sheet_json(sheet) for sheet in sheets} | {"drawings": drawings_json(sheets)}
    template = _environment().get_template("page.html")
    scripts = [libraries.result(), _joined("scripts", _SCRIPTS, "js")]
    return template.render(
        report=report,
        comparison=report.comparison,
        sheets=sheets,
        data={name: wording.visible(text) for name, text in data.items()},
        styles=_joined("styles", _STYLES, "css"),
        scripts=scripts,
        policy=_content_policy(scripts),
    )


def _content_policy(scripts: list[str]) -> str:
    """The browser itself refuses any request, and any script but these. Vega needs `eval`."""
    digests = (base64.b64encode(hashlib.sha256(text.encode()).digest()) for text in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed} 'unsafe-eval'; style-src 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )


def _joined(folder: str, names: tuple[str, ...], suffix: str) -> str:
    place = files(__package__) / folder
    return "\n".join((place / f"{name}.{suffix}").read_text("utf-8") for name in names)


def _shown(value: object) -> object:
    value = as_options(value) if isinstance(value, Notice) else value
    return wording.visible(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clipped": wording.clipped,
        "counted": wording.counted,
        "digits": wording.digits,
        "exact": wording.exact,
        "moment": wording.moment,
        "percent": wording.percent,
        "rounded": wording.rounded,
        "stated": stated,
        "as_options": as_options,
        "grouped": "{:,}".format,
    }
    environment.globals |= {
        "wording": wording,
        "groups": groups,
        "CAVEAT": CAVEAT,
        "PLACE_COLOURS": PLACE_COLOURS,
        "RHO": RHO,
        "version": version("hacktrace"),
    }
    return environment
