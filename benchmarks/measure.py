"""Timing a command or a call, and the row that a benchmark reports."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HACKTRACE = str(Path(sys.executable).with_name("hacktrace"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float | None = None


@dataclass(frozen=True)
class Row:
    """One line of the performance table. `met` is None where there is no target."""

    feature: str
    size: str
    command: Cost | None = None
    api: Cost | None = None
    baseline_name: str = ""
    baseline: Cost | None = None
    target: str = ""
    met: bool | None = None


# A child's peak memory starts at its parent's size, so a small process launches the command.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def time_process(*arguments, repeat=3, before=None, statuses=(0,), env=None):
    """The fastest of several runs of a whole process. `before` runs untimed ahead of each."""
    costs = []
    for _ in range(repeat):
        if before:
            before()
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)],
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
        )
        if done.returncode not in statuses:
            raise RuntimeError(f"{arguments} ended with {done.returncode}:\n{done.stderr}")
        costs.append(Cost(*map(float, done.stdout.split())))
    return min(costs, key=lambda cost: cost.seconds)


def time_command(*arguments, **options):
    return time_process(HACKTRACE, *arguments, **options)


def time_python(code, *arguments, **options):
    return time_process(sys.executable, "-c", code, *arguments, **options)


def time_call(function, *, repeat=3, before=None):
    """The fastest of several calls in this process."""
    costs = []
    for _ in range(repeat):
        if before:
            before()
        started, cpu_started = time.perf_counter(), time.process_time()
        function()
        costs.append(Cost(time.perf_counter() - started, time.process_time() - cpu_started))
    return min(costs, key=lambda cost: cost.seconds)


def default_work_folder():
    return Path(tempfile.gettempdir()) / "hacktrace-benchmarks"
