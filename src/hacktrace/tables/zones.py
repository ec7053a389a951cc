"""Time zones as a column of a table names them."""

import re
from functools import lru_cache

import polars as pl

_OFFSETS = {
    "+00:00": "UTC GMT Z WET",
    "+01:00": "CET MEZ WEST",
    "+02:00": "CEST MESZ EET SAST",
    "+03:00": "EEST MSK",
    "+08:00": "HKT SGT AWST",
    "+09:00": "JST KST",
    "+10:00": "AEST",
    "+11:00": "AEDT",
    "+12:00": "NZST",
    "+13:00": "NZDT",
    "-04:00": "EDT",
    "-05:00": "EST CDT",
    "-06:00": "MDT",
    "-07:00": "MST PDT",
    "-08:00": "PST",
    "-10:00": "HST",
}
_CLEAR = {name: offset for offset, names in _OFFSETS.items() for name in names.split()}
UTC = "+00:00"
ABBREVIATIONS = {name for name in _CLEAR if _CLEAR[name] != UTC} | {"IST", "CST", "BST", "AST"}
"""Of zones other than UTC. The last four each stand for several."""
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+])(?:([01]?\d)(?::([0-5]\d))?|([01]\d)([0-5]\d))")
_HOURS = re.compile(r"([-+]?)(1[0-4]|0?\d)(?:\.(0+|50?|75))?")
_MINUTES = {"5": "30", "50": "30", "75": "45"}
_WINDOWS = re.compile(r"\((?:UTC|GMT)(?: ?[-+]\d\d:\d\d)?\) *(.+)")
_WINDOWS_PLACES = {
    "Eastern Time (US & Canada)": "America/New_York",
    "Central Time (US & Canada)": "America/Chicago",
    "Mountain Time (US & Canada)": "America/Denver",
    "Pacific Time (US & Canada)": "America/Los_Angeles",
    "Atlantic Time (Canada)": "America/Halifax",
    "Alaska": "America/Anchorage",
    "Arizona": "America/Phoenix",
    "Hawaii": "Pacific/Honolulu",
    "Coordinated Universal Time": "UTC",
}
_CONTINENTS = ("Europe", "Asia", "America", "Africa", "Australia", "Pacific")
_REGION = re.compile(r"[A-Z][A-Za-z]+(/[A-Za-z_+\d-]+){1,2}")


@lru_cache(maxsize=1024)
def zone_named(cell: str, *, in_hours: bool = False) -> str | None:
    """An offset such as `+02:00`, or a region. None if the cell does not name exactly one zone.

    A bare number is an offset only `in_hours`.
    """
    if in_hours and (found := _HOURS.fullmatch(cell)):
        cell = f"{found[1] or '+'}{found[2]}:{_MINUTES.get(found[3], '00')}"
    if found := _WINDOWS.fullmatch(cell):
        # The offset in such a name is that of winter, so only the place will do.
        cities = [city.replace(" ", "_") for city in found[1].split(", ")]
        places = [f"{continent}/{city}" for city in cities for continent in _CONTINENTS]
        return next(
            filter(None, map(zone_named, [_WINDOWS_PLACES.get(found[1], ""), *places])), None
        )
    if found := _OFFSET.fullmatch(cell.upper()):
        hours, minutes = int(found[2] or found[4]), int(found[3] or found[5] or 0)
        return f"{found[1]}{hours:02}:{minutes:02}" if hours or minutes else UTC
    if not _REGION.fullmatch(cell):
        return _CLEAR.get(cell.upper())
    try:
        pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(cell)
    except pl.exceptions.PolarsError:
        return None
    return cell


def looks_like_a_zone(cell: str) -> bool:
    """Whatever its column is called. A bare `+1` or `West` could be anything."""
    if re.fullmatch(r"[-+]\d{1,2}|Z|[A-Za-z][a-z]+", cell):
        return False
    return cell in ABBREVIATIONS or zone_named(cell) is not None
