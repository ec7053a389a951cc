"""Traits in an investigator's words."""

from collections.abc import Sequence

import numpy as np

from hacktrace.attribution.behaviour import Behaviour
from hacktrace.attribution.exits import Exits
from hacktrace.attribution.routes import REST, STEPS_BACK
from hacktrace.attribution.traits import TRAIT_NAMES
from hacktrace.profile.model import Floats

Seen = tuple[Exits, Behaviour]

_LIMITS = {
    "lean": (-0.05, 0.05),
    "bursts": (0.15, 0.4),
    "pause": (0.15, 0.45),
    "rhythm": (0.25, 0.6),
    "hours": (0.15, 0.5),
    "large_first": (-0.06, 0.06),
    "peeling": (0.2, 0.6),
    "merging": (0.2, 0.6),
}
# How to say a trait below its limits, between them, and above them.
_PHRASES = {
    "lean": "exits start fast and tail off|exits keep an even pace|exits speed up",
    "bursts": "exits flow steadily|exits come unevenly|exits come in sharp bursts",
    "pause": "no one pause stands out|one pause stands out|one pause takes most of the time",
    "rhythm": "exits keep no beat|exits keep a loose beat|exits come at regular intervals",
    "hours": "no time of day stands out|some hours are favoured|exits keep to one time of day",
    "large_first": "large exits come last|large and small exits are mixed|large exits come first",
    "peeling": "|".join(f"{how} exits come off peel chains" for how in ("few", "some", "most")),
    "merging": "coins are seldom merged again|some coins are merged again|"
    "coins are split and merged again",
}


def habit(trait: str, cases: Sequence[Seen]) -> str:
    """One trait of one theft, or of a group with the range of its thefts."""
    values = np.array([behaviour.traits[TRAIT_NAMES.index(trait)] for _, behaviour in cases])
    if trait in _LIMITS:
        return _PHRASES[trait].split("|")[int(np.searchsorted(_LIMITS[trait], np.median(values)))]
    if trait == "hops":
        low, high = np.exp([values.min(), values.max()]).round().astype(int)
        more = " or more" if high >= STEPS_BACK else ""
        return f"coins take {_range(str(low), str(high))}{more} hops to an exit"
    if trait == "dwell":
        rests = np.array([np.median(exits.routes[:, REST]) for exits, _ in cases])
        return f"coins rest {duration(rests)} before their last hop"
    first, half, last = np.array([_milestones(exits) for exits, _ in cases]).T
    if trait == "tempo":
        return f"half of the exits come within {duration(half)}"
    return f"exits begin after {duration(first)} and go on for {duration(last - first)}"


def describe_group(cases: Sequence[Seen]) -> str:
    """Its timing, and whichever other habits are marked."""
    middle = dict(zip(TRAIT_NAMES, np.median([b.traits for _, b in cases], axis=0), strict=True))
    marked = [t for t in ("bursts", "rhythm", "peeling", "merging") if middle[t] > _LIMITS[t][1]]
    text = "; ".join(habit(trait, cases) for trait in ("wait", *marked))
    return f"{text[0].upper()}{text[1:]}."


def duration(days: Floats | float) -> str:
    """Such as "5 hours", "12 to 40 days" or "1 hour to 4 days"."""
    (low, low_unit), (high, unit) = _counted(np.min(days)), _counted(np.max(days))
    if low_unit != unit:
        return f"{duration(np.min(days))} to {duration(np.max(days))}"
    text = _range(f"{low:,}", f"{high:,}")
    return f"{text} {unit}" + ("" if text == "1" else "s")


def _counted(days: float) -> tuple[int, str]:
    per_day, unit = (
        (1, "day") if days >= 2 else (24, "hour") if days >= 1 / 24 else (1440, "minute")
    )
    return round(days * per_day), unit


def _range(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _milestones(exits: Exits) -> Floats:
    """When a tenth, half and nine tenths of the exits had happened."""
    return np.quantile(exits.days, (0.1, 0.5, 0.9), weights=exits.weights, method="inverted_cdf")
