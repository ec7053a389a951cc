"""The analyst's work on a case. Entries are only ever added, so undoing one loses nothing."""

import getpass
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from hacktrace.errors import InputError
from hacktrace.trace.settings import Action, Decision

LOG = "log.json"
FIRST_LEG = "main"
MAX_TEXT = 20_000
State = Literal["requested", "frozen", "refused", "returned"]


@dataclass(frozen=True)
class LogEntry:
    kind: Literal["decision", "withdrawal", "note", "status", "link", "undo"]
    target: str | None = None
    text: str | None = None
    """The reason, the note, or a state's reference."""
    leg: str = FIRST_LEG
    action: Action | None = None
    label: str | None = None
    state: State | None = None
    deposits: tuple[str, ...] = ()
    """Those that a state is about."""
    to_leg: str | None = None
    undoes: int | None = None
    number: int = 0
    author: str | None = None
    time: datetime | None = None
    """It and the author are None for a decision that case format 1 stored."""

    @classmethod
    def of(cls, decision: Decision, leg: str = FIRST_LEG) -> LogEntry:
        return cls(
            "decision", decision.target, decision.reason, leg, decision.action, decision.label
        )


def added(log: Sequence[LogEntry], entry: LogEntry, author: str | None) -> tuple[LogEntry, ...]:
    if len(entry.text or "") > MAX_TEXT:
        raise InputError(f"The text is past the limit of {MAX_TEXT:,} characters.")
    now = datetime.now(UTC).replace(microsecond=0)
    return *log, replace(entry, number=len(log) + 1, author=author or _user(), time=now)


def in_force(log: Sequence[LogEntry], *kinds: str) -> list[LogEntry]:
    """The entries of these kinds that are not undone, oldest first. An undo can be undone too."""
    undone: set[int | None] = set()
    for entry in reversed(log):
        if entry.number not in undone:
            undone.add(entry.undoes)
    return [e for e in log if e.number not in undone and (not kinds or e.kind in kinds)]


def decisions_in(log: Sequence[LogEntry], leg: str) -> tuple[Decision, ...]:
    """Of two decisions about one target, the later one stands."""
    standing: dict[str | None, Decision] = {}
    for e in in_force(log, "decision", "withdrawal"):
        if e.leg == leg:
            standing.pop(e.target, None)
            if e.action and e.target:
                standing[e.target] = Decision(
                    e.action, e.target, e.text or "", e.label, e.author, e.time
                )
    return tuple(standing.values())


def entry_to_undo(log: Sequence[LogEntry], number: int | None) -> LogEntry:
    """Without a number, the newest that is in force and is no undo itself."""
    found = [e for e in in_force(log) if (e.number == number if number else e.kind != "undo")]
    if not found:
        raise InputError(
            f"The log has no entry {number} that is in force."
            if number
            else "There is nothing to undo."
        )
    return found[-1]


def numbered(decisions: Iterable[Decision]) -> tuple[LogEntry, ...]:
    return tuple(replace(LogEntry.of(each), number=n) for n, each in enumerate(decisions, 1))


def _user() -> str:
    try:
        return os.environ.get("HACKTRACE_AUTHOR") or getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return "unknown"
