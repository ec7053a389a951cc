"""One investigation: the way in to everything that a case holds, and to changing it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self, get_args

import polars as pl

from hacktrace.case import load, store
from hacktrace.case.changes import Changes
from hacktrace.case.contents import Contents, Leg, Link
from hacktrace.case.log import (
    FIRST_LEG,
    LogEntry,
    State,
    added,
    decisions_in,
    entry_to_undo,
    in_force,
)
from hacktrace.case.prices import fetch_prices, price_files
from hacktrace.case.retracing import Retracing
from hacktrace.case.sources import LabelsLike, LedgerLike, Sources, recall, remember
from hacktrace.case.statuses import deposits_named, not_further_on, statuses
from hacktrace.case.valuation import Valuation, value_theft
from hacktrace.case.verify import Verification, verify_case
from hacktrace.errors import InputError
from hacktrace.money.prices import Prices
from hacktrace.notices import Notice
from hacktrace.profile.model import DEFAULT_SETTINGS, Profile, ProfileSettings
from hacktrace.runtime.progress import Progress, silent
from hacktrace.subnetwork.importers.assemble import assemble
from hacktrace.subnetwork.importers.transfers import transfers_of
from hacktrace.subnetwork.model import Subnetwork
from hacktrace.tables.options import AS_WRITTEN, PLAIN, Dialect, ReadingOptions
from hacktrace.trace.accounts.imported import ImportedTrace
from hacktrace.trace.files import Files
from hacktrace.trace.model import Trace
from hacktrace.trace.settings import Decision, Policy
lazy from hacktrace.ledger.midgard import Midgard


def open_case(
    path: str | Path,
    reading: ReadingOptions = AS_WRITTEN,
    settings: ProfileSettings = DEFAULT_SETTINGS,
) -> Case:
    """A case folder, a file of transfers, or a folder that holds one. Nothing is read yet.

    `reading` and `settings` change what this object shows, and never a stored case.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    return Case(load.case_name(path), path, reading, settings)


def open_cases(
    cases: Sequence[Case | str | Path],
    reading: ReadingOptions = AS_WRITTEN,
    settings: ProfileSettings = DEFAULT_SETTINGS,
) -> list[Case]:
    """Paths are opened under names that tell them apart."""
    paths = [Path(case) for case in cases if not isinstance(case, Case)]
    if len(paths) > 1 and (reading.declared_amount or reading.declared_date):
        raise InputError(Notice("declared_for_many"))
    opened = (
        Case(n, p, reading, settings) for n, p in zip(load.case_names(paths), paths, strict=True)
    )
    return [case if isinstance(case, Case) else next(opened) for case in cases]


class Case:
    """Shows one state of the case, and moves on to the newest whenever it changes the case.

    Each change is saved at once, whole or not at all, and is logged under `author`, which defaults
    to the variable HACKTRACE_AUTHOR or the user's login.
    """

    def __init__(
        self,
        name: str,
        path: Path | None = None,
        reading: ReadingOptions = AS_WRITTEN,
        settings: ProfileSettings = DEFAULT_SETTINGS,
    ) -> None:
        self.name, self.path, self._reading, self._settings = name, path, reading, settings
        self.folder = path if path and load.is_stored(path) else None
        """None for a file of transfers, which has nowhere to keep the analyst's work."""

    @classmethod
    def of(cls, result: Trace | Profile) -> Self:
        """A case in memory, for a report or an export."""
        case = cls(result.name)
        if isinstance(result, Profile):
            profile, result = result, ImportedTrace.of(result.subnetwork)
            result.profile, result.profile_settings = profile, profile.settings
        case.trace = result
        return case

    @cached_property
    def trace(self) -> Trace:
        """The result of the first leg."""
        reading = self._reading
        if self.folder is None:
            assert self.path
            subnetwork = replace(load.load_subnetwork(self.path, reading), name=self.name)
            trace: Trace = ImportedTrace.of(subnetwork)
        elif reading.says_anything:
            trace = self._contents.legs[FIRST_LEG].trace
            changed = assemble(self.name, transfers_of(trace.subnetwork), reading)
            trace = ImportedTrace.of(load.labelled(changed, load.named_labels(reading)))
        else:
            trace = self._contents.legs[FIRST_LEG].trace
        trace.profile_settings = self._settings
        return trace

    @property
    def subnetwork(self) -> Subnetwork:
        return self.trace.subnetwork

    @property
    def profile(self) -> Profile:
        return self.trace.profile

    @property
    def legs(self) -> tuple[Leg, ...]:
        others = [*self._contents.legs.values()][1:] if self.folder else []
        return Leg(FIRST_LEG, self.trace), *others

    @property
    def links(self) -> tuple[Link, ...]:
        return self._contents.links

    @property
    def prices(self) -> Prices | None:
        return self._contents.prices

    @property
    def log(self) -> tuple[LogEntry, ...]:
        """Every decision, note, state, link and undo, oldest first."""
        return self._contents.log

    @property
    def notes(self) -> list[LogEntry]:
        return in_force(self.log, "note")

    @property
    def inputs(self) -> tuple[Path, ...]:
        """The user's files that it reads or was traced with, which no result may replace."""
        if self.folder or not self.path:
            remembered = recall(self.folder).places if self.folder else ()
            return *load.input_files(self._reading), *remembered
        files, reading = load.files_and_options(self.path, self._reading)
        return load.input_files(reading, *files)

    @property
    def label_notices(self) -> tuple[str, ...]:
        """Says so if the labels on this machine have changed since the case was traced."""
        return recall(self.folder).label_notices(self.trace) if self.folder else ()

    def leg_of(self, target: str) -> Leg:
        """The first leg that reaches the target, or else the first leg."""
        legs = self.legs
        return next((leg for leg in legs if len(legs) > 1 and leg.trace.knows(target)), legs[0])

    def statuses(self, leg: str = FIRST_LEG) -> pl.DataFrame:
        """Each `deposit`, with its `state`, `reference`, `author` and time `recorded`."""
        return statuses(self._leg(leg), self.log, leg)

    def verify(self) -> Verification:
        return verify_case(self._stored())

    def decide(
        self,
        decision: Decision,
        ledger: LedgerLike | None = None,
        *,
        labels: LabelsLike | None = None,
        progress: Progress = silent,
    ) -> Changes:
        """Overrule the trace, in place of any earlier decision about the same target.

        The ledger, or else the one that the case was traced with on this machine, is read only if
        the trace goes past the case's evidence or `labels` are given.
        """
        with self._changing():
            leg = self.leg_of(decision.target)
            entry = LogEntry.of(leg.trace.checked(decision), leg.name)
            return self._record(entry, decision.author, Retracing(ledger, labels, progress))

    def withdraw(
        self,
        target: str,
        ledger: LedgerLike | None = None,
        *,
        labels: LabelsLike | None = None,
        author: str | None = None,
        progress: Progress = silent,
    ) -> Changes:
        """Take back the decision about this target."""
        with self._changing():
            leg = self.leg_of(target)
            target = leg.trace.normalise(target)
            if all(decision.target != target for decision in leg.trace.decisions):
                raise InputError(f"{self.folder} holds no decision about {target}.")
            entry = LogEntry("withdrawal", target, leg=leg.name)
            return self._record(entry, author, Retracing(ledger, labels, progress))

    def undo(
        self,
        number: int | None = None,
        ledger: LedgerLike | None = None,
        *,
        author: str | None = None,
        progress: Progress = silent,
    ) -> Changes:
        """Undo an entry of the log, by default the newest. Undoing an undo restores its entry."""
        with self._changing():
            undone = entry_to_undo(self.log, number)
            entry = LogEntry("undo", leg=undone.leg, undoes=undone.number)
            return self._record(entry, author, Retracing(ledger, None, progress))

    def note(self, target: str, text: str, *, author: str | None = None) -> LogEntry:
        """The target is `case`, a service, or anything that the trace reaches."""
        if not text.strip():
            raise InputError("The note is empty.")
        with self._changing():
            leg = self.leg_of(target)
            about = "case" if target.lower() == "case" else leg.trace.name_of(target)
            self._record(LogEntry("note", about, text, leg.name), author)
        return self.log[-1]

    def record_status(
        self, target: str, state: State, reference: str | None = None, *, author: str | None = None
    ) -> LogEntry:
        """For a deposit, or for the deposits that an address or a service has now."""
        if state not in get_args(State):
            raise InputError(f"{state!r} is no state. Choose from {', '.join(get_args(State))}.")
        with self._changing():
            leg = self.leg_of(target)
            named = deposits_named(leg.trace, target)
            if [deposit.lower() for deposit in named] != [target.strip().lower()]:
                named = not_further_on(named, self.statuses(leg.name), state)
            entry = LogEntry("status", target, reference, leg.name, state=state, deposits=(*named,))
            self._record(entry, author)
        return self.log[-1]

    def link(
        self, target: str, trace: Trace, name: str, reason: str, *, author: str | None = None
    ) -> Link:
        """Add a trace as the leg `name`, in which the money that ends at the target goes on."""
        if not re.fullmatch("[a-z0-9][a-z0-9_-]{0,39}", name) or trace.decisions:
            raise InputError(
                "A new leg needs a name of lower-case letters, digits, - and _, and a trace "
                "without decisions: make those in the case that it joins."
            )
        with self._changing():
            if name == FIRST_LEG or self._contents.leg_files(name):
                raise InputError(f"{self.folder} already has a leg named {name}.")
            leg = self.leg_of(target)
            entry = LogEntry("link", leg.trace.name_of(target), reason, leg.name, to_leg=name)
            self._commit({name: trace}, added(self.log, entry, author))
        return self.links[-1]

    def refresh(
        self,
        ledger: LedgerLike | None = None,
        *,
        labels: LabelsLike | None = None,
        policy: Policy | None = None,
        max_transactions: int | None = None,
        max_hops: int | None = None,
        midgard: Midgard | None = None,
        leg: str = FIRST_LEG,
        force: bool = False,
        progress: Progress = silent,
    ) -> Changes:
        """Trace again with today's ledger, labels and rules, and keep all of the analyst's work.

        Without a ledger, named or remembered, the case's evidence stands in. A result that shows
        less than the case did raises an error, unless `force` is set.
        """
        given = {"policy": policy, "max_transactions": max_transactions, "max_hops": max_hops}
        settings = {name: value for name, value in given.items() if value is not None}
        with self._changing() as folder:
            retracing, before = (
                Retracing(ledger, labels, progress, settings, force, midgard),
                self._leg(leg),
            )
            changes, sources = retracing.afresh(before, before.decisions, self._sources(leg))
            self._commit({leg: changes.after})
            if leg == FIRST_LEG:
                remember(folder, sources)
            return changes

    def add_prices(
        self,
        source: str | Path,
        *,
        currency: str | None = None,
        dialect: Dialect = PLAIN,
        proxy: str | None = None,
        overwrite: bool = False,
    ) -> Valuation:
        """Keep prices in the case: from a file, the URL of a file, or a mempool server's API."""
        with self._changing():
            if self.prices and not overwrite:
                raise InputError(
                    f"{self.folder} already has prices. Add `overwrite` to replace them."
                )
            profile = self._leg(FIRST_LEG).profile
            prices = fetch_prices(profile, source, currency, dialect, proxy)
            self._commit({}, more=price_files(prices))
        return value_theft(profile, prices)

    @cached_property
    def _state(self) -> tuple[store.Store | None, Contents]:
        if self.folder is None:
            return None, Contents(self.name, {}, store.FORMAT_VERSION)
        while True:
            try:
                found = store.open_store(self.folder)
                return found, Contents(self.name, found.read(found.hashes), found.version)
            except store.Outdated:
                continue

    @property
    def _contents(self) -> Contents:
        return self._state[1]

    def _stored(self) -> Path:
        if self.folder is None:
            raise InputError(
                f"{self.path or self.name} is not a case folder, so it has nothing to check and "
                "nowhere to keep this. Make one with `hacktrace import` or `hacktrace trace`."
            )
        return self.folder

    def _leg(self, name: str) -> Trace:
        legs = {leg.name: leg.trace for leg in self.legs}
        if name not in legs:
            raise InputError(f"{self.name} has no leg {name}, only {', '.join(legs)}.")
        return legs[name]

    def _sources(self, leg: str) -> Sources:
        return recall(self._stored()) if leg == FIRST_LEG else Sources()

    @contextmanager
    def _changing(self) -> Iterator[Path]:
        folder = self._stored()
        if self._reading.says_anything:
            raise InputError(f"Open {folder} without sources, services or labels to change it.")
        store.open_store(folder)  # a place that is no case must not get a lock file
        with store.changing(folder):
            known = vars(self).get("_state")
            if known and known[0].manifest != store.open_store(folder).manifest:
                self._forget()
            yield folder

    def _record(
        self, entry: LogEntry, author: str | None, retracing: Retracing | None = None
    ) -> Changes:
        log, before = added(self.log, entry, author), self._leg(entry.leg)
        decisions, sources = decisions_in(log, entry.leg), self._sources(entry.leg)
        if retracing is None or decisions == before.decisions:
            changes = Changes(before, before)
            self._commit({}, log)
        else:
            changes, sources = retracing.with_decisions(before, decisions, sources)
            self._commit({entry.leg: changes.after}, log)
            if entry.leg == FIRST_LEG:
                remember(self._stored(), sources)
        outdated = sources.label_notices(changes.after) if retracing else ()
        return replace(changes, notices=(*changes.notices, *outdated))

    def _commit(
        self, traces: Mapping[str, Trace], log: tuple[LogEntry, ...] = (), more: Files | None = None
    ) -> None:
        before, contents = self._state
        try:
            store.commit(self._stored(), before, contents.changed(traces, log, more))
        finally:
            self._forget()

    def _forget(self) -> None:
        for name in ("_state", "trace"):
            vars(self).pop(name, None)
