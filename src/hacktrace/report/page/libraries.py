"""Vega's JavaScript, taken from vl-convert once and then kept in the user's cache."""

import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.metadata import version

from hacktrace.errors import HacktraceError, StoreError
from hacktrace.runtime import atomic
from hacktrace.runtime.home import cache_folder

_BUILD = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@cache
def warm_up() -> Future[str]:
    """Start fetching the JavaScript, which takes seconds on the first run, beside other work."""
    return ThreadPoolExecutor(1).submit(_load)


def _load() -> str:
    path = cache_folder() / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return path.read_text("utf-8")
    # In a process of its own, because vl-convert holds the interpreter's lock throughout.
    built = subprocess.run([sys.executable, "-P", "-c", _BUILD], capture_output=True, check=False)
    if built.returncode:
        cause = built.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise HacktraceError(f"vl-convert could not make the report's JavaScript: {cause}")
    with suppress(StoreError):  # without a cache the report is only slower
        atomic.write_file(path, built.stdout)
    return built.stdout.decode()
