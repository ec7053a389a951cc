"""Printing: results on standard output, notices and progress on standard error."""

import re
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import BarColumn, SpinnerColumn, TextColumn
lazy from rich.progress import Progress as Bars

from hacktrace.notices import as_options
from hacktrace.runtime.progress import Progress
lazy from hacktrace.documents.encoding import to_json

CUT_SHORT = 3
"""The exit status of work that finished, but was cut short by a budget or a failing source."""

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LONG_SCRIPT = re.compile(r"\bscript:([0-9a-f]{84,})")
_WIDEST = 160
_LOG_SECONDS = 2


def say(text: str = "") -> None:
    print(_harmless(text))


def notice(*texts: str) -> None:
    for text in texts:
        print(_harmless(as_options(text)), file=sys.stderr)


def print_json(document: Any) -> None:

    print(to_json(document))


def say_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, right: Collection[int] = ()
) -> None:
    """Aligned columns that are never wrapped, so an address or an output can be copied whole."""
    lines = [[_cell(value) for value in row] for row in rows]
    # A column that no row fills is left out.
    filled = [not lines or any(line[at] for line in lines) for at in range(len(header))]
    lines.insert(0, list(header))
    # One very long cell must not widen every other row.
    widths = [
        max(len(c) for c in column if len(c) <= _WIDEST) for column in zip(*lines, strict=True)
    ]
    for line in lines:
        cells = (
            cell.rjust(width) if at in right else cell.ljust(width)
            for at, (cell, width) in enumerate(zip(line, widths, strict=True))
            if filled[at]
        )
        say(("  " + "  ".join(cells)).rstrip())


def _cell(value: object) -> str:
    return "" if value is None else _short_scripts(" ".join(str(value).split()))


def _short_scripts(text: str) -> str:
    """An output without an address goes by its script, which can be thousands of bytes long."""
    return _LONG_SCRIPT.sub(lambda m: f"script:{m[1][:32]}… ({len(m[1]) // 2:,} bytes)", text)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Rate and time left: a live bar on a terminal, elsewhere a line every few seconds."""
    if not sys.stderr.isatty():
        with _logging_progress() as log:
            yield log
        return

    pace = _Pace()
    columns = SpinnerColumn(), BarColumn(20), TextColumn("{task.description}", markup=False)
    with Bars(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:
        task = bars.add_task("Starting", total=None)

        def show(stage: str, done: int, total: int | None) -> None:
            text = _harmless(pace.describe(stage, done, total))
            bars.update(task, description=text, completed=done, total=total or done + 1)

        yield show


@contextmanager
def _logging_progress() -> Iterator[Progress]:
    """From a thread, so that a stage with nothing to count still shows that it is alive."""
    pace, started, finished = _Pace(), time.monotonic(), threading.Event()
    latest = "Starting"

    def note(stage: str, done: int, total: int | None) -> None:
        nonlocal latest
        latest = pace.describe(stage, done, total)

    def log() -> None:
        elapsed = 0.0
        while not finished.wait(min(60, max(_LOG_SECONDS, elapsed / 10))):
            elapsed = time.monotonic() - started
            notice(f"[{elapsed:.0f} s] {latest}")

    logger = threading.Thread(target=log, daemon=True)
    logger.start()
    try:
        yield note
    finally:
        finished.set()
        logger.join()


class _Pace:
    def __init__(self) -> None:
        self._starts: dict[str, tuple[float, int]] = {}

    def describe(self, stage: str, done: int, total: int | None) -> str:
        now = time.monotonic()
        started, done_then = self._starts.setdefault(stage, (now, done))
        if not done and not total:
            return stage
        text = f"{stage}: {done:,}" + (f" of {total:,}" if total else "")
        if done > done_then and now > started:
            rate = (done - done_then) / (now - started)
            text += f", {rate:,.{0 if rate >= 10 else 1}f} a second"
            if total:
                minutes, seconds = divmod(round(max(0, total - done) / rate), 60)
                text += f", {minutes}:{seconds:02} left"
        return text


def _harmless(text: str) -> str:
    # A label from a stranger's file must not be able to drive the terminal.
    return _CONTROL.sub("\ufffd", _short_scripts(text))
