"""A freeze request as plain text, in which nothing from a label can act or start a new line."""

import textwrap
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from hacktrace import wording
from hacktrace.case.model import Case
from hacktrace.case.valuation import theft_time
from hacktrace.trace.paths import Paths

_WIDTH = 78
_RULES = {
    "haircut": "pro rata (every payment out of mixed funds carries its share of the stolen part)",
    "fifo": "first in, first out",
    "lifo": "last in, first out",
    "tiho": "taint in, highest out (the stolen part goes to the largest output first)",
    "libr": "lowest intermediate balance (clean funds are taken to leave first)",
}


@dataclass(frozen=True)
class Letterhead:
    """What only the person who sends a request knows. The draft marks whatever is missing."""

    sender: str | None = None
    reference: str | None = None
    police_reference: str | None = None
    account: str | None = None
    """What happened, in a few sentences."""


def draft_letter(case: Case, deposits: pl.DataFrame, head: Letterhead, attachment: str) -> str:
    """`deposits` are those of one service, with their values."""
    profile, prices, unit = case.profile, case.prices, case.profile.subnetwork.unit
    stolen_at = theft_time(profile)
    rows = deposits.rows(named=True)
    trace = case.trace
    stretches = Paths(trace).stretches(deposits["row"])
    told = [row for stretch in stretches for row in stretch.rows]
    steps = dict(zip(told, trace.rows(np.array(told)).iter_rows(named=True), strict=True))
    priced = not deposits["fiat_value"].has_nulls()
    bounded = not deposits["lower"].has_nulls()
    grounds = deposits.group_by("grounds", "grade", maintain_order=True).agg(
        pl.col("address").unique(maintain_order=True)
    )
    return (
        _environment()
        .get_template("letter.txt")
        .render(
            case=case,
            steps=steps,
            head=head,
            attachment=attachment,
            name=actor_of(deposits),
            flagged=trace.flagged.filter(
                pl.col("address").is_in([s["address"] for s in steps.values()])
            ).to_dicts(),
            amount=partial(wording.exact, unit=unit),
            theft_value=prices and prices.value(profile.stolen, unit, stolen_at),
            stolen_at=stolen_at,
            stolen=deposits["stolen"].sum(),
            lower=deposits["lower"].sum() if bounded else None,
            upper=min(int(deposits["upper"].sum()), profile.stolen) if bounded else None,
            value=deposits["fiat_value"].sum() if priced else None,
            rule=_RULES.get(trace.accounting),
            estimated=deposits["estimated"].any(),
            grounds=grounds.rows(),
            deposits=list(zip(rows, stretches, strict=True)),
        )
    )


def actor_of(deposits: pl.DataFrame) -> str | None:
    """Whom the deposits of one service are with. In a file of transfers only a label says so."""
    service, label, address = deposits["service", "label", "address"].row(0)
    name: str | None = service if label and service != address else label
    return name


def _one_line(value: object) -> object:
    return " ".join(wording.visible(value).split()) if isinstance(value, str) else value


def _paragraph(text: str, first: str = "") -> str:
    """An address is never broken, so that it can be copied."""
    return (
        textwrap.fill(
            " ".join(text.split()),
            _WIDTH,
            initial_indent=first,
            subsequent_indent=" " * len(first),
            break_long_words=False,
            break_on_hyphens=False,
        )
        + "\n"
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        undefined=StrictUndefined,
        finalize=_one_line,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "clipped": wording.clipped,
        "counted": wording.counted,
        "moment": wording.moment,
        "money": "{:,}".format,
        "paragraph": _paragraph,
    }
    return environment
