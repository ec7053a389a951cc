"""One state of a case: its legs, its log and its prices, and how they lie in its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from hacktrace.case.log import FIRST_LEG, LOG, LogEntry, decisions_in, in_force, numbered
from hacktrace.case.prices import PRICE_FILES, prices_in
from hacktrace.money.prices import Prices
from hacktrace.trace.files import Content, Files, json_bytes, read_json, reading
from hacktrace.trace.model import Trace
from hacktrace.trace.opening import format_1_decisions, open_trace

LEGS = "legs/"


@dataclass(frozen=True, eq=False)
class Leg:
    """One trace in one ledger, or one import."""

    name: str
    trace: Trace


@dataclass(frozen=True)
class Link:
    """The money that ends at `target` in one leg goes on as the theft of another."""

    leg: str
    target: str
    to_leg: str
    reason: str


class Contents:
    """The first leg's files lie at the top of the case, and the others' under `legs/NAME/`."""

    def __init__(self, name: str, files: Files, version: int) -> None:
        self.name, self.files, self.version = name, files, version

    @cached_property
    def log(self) -> tuple[LogEntry, ...]:
        if self.version == 1:
            return numbered(format_1_decisions(self.name, self.files))
        with reading(self.name):
            log = read_json(self.files, LOG, tuple[LogEntry, ...]) if LOG in self.files else ()
            if [entry.number for entry in log] != [*range(1, len(log) + 1)]:
                raise ValueError(f"{LOG} lacks an entry")
            return log

    @cached_property
    def prices(self) -> Prices | None:
        with reading(self.name):
            return prices_in(self.files) if PRICE_FILES[0] in self.files else None

    @cached_property
    def links(self) -> tuple[Link, ...]:
        entries = in_force(self.log, "link")
        return tuple(Link(e.leg, e.target or "", e.to_leg or "", e.text or "") for e in entries)

    @cached_property
    def legs(self) -> dict[str, Leg]:
        with reading(self.name):
            names = FIRST_LEG, *(link.to_leg for link in self.links)
            return {name: Leg(name, self._open(name)) for name in names}

    def leg_files(self, leg: str) -> dict[str, Content]:
        if leg == FIRST_LEG:
            return {n: file for n, file in self.files.items() if n not in self.analysts_files}
        prefix = f"{LEGS}{leg}/"
        return {n.removeprefix(prefix): f for n, f in self.files.items() if n.startswith(prefix)}

    @cached_property
    def analysts_files(self) -> dict[str, Content]:
        """All but the first leg."""
        own = (LOG, *PRICE_FILES)
        files = {n: file for n, file in self.files.items() if n in own or n.startswith(LEGS)}
        return files | ({LOG: json_bytes(self.log)} if self.log and LOG not in files else {})

    def changed(
        self, traces: Mapping[str, Trace], log: tuple[LogEntry, ...] = (), more: Files | None = None
    ) -> dict[str, Content]:
        """The files of the newest format, with these legs and this log in place of the old."""
        first = traces.get(FIRST_LEG) or (self.version == 1 and self.legs[FIRST_LEG].trace)
        files = {**(first.files if first else self.leg_files(FIRST_LEG)), **self.analysts_files}
        for leg, trace in traces.items():
            if leg != FIRST_LEG:
                prefix = f"{LEGS}{leg}/"
                files = {name: file for name, file in files.items() if not name.startswith(prefix)}
                files |= {prefix + name: file for name, file in trace.files.items()}
        return files | ({LOG: json_bytes(log)} if log else {}) | {**(more or {})}

    def _open(self, leg: str) -> Trace:
        name = self.name if leg == FIRST_LEG else f"{self.name}/{leg}"
        return open_trace(name, self.leg_files(leg), decisions_in(self.log, leg), self.version)
