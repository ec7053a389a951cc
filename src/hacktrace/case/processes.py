"""Worker processes, for tasks that would keep threads waiting for the interpreter's lock.

`multiprocessing` would run the caller's script again in each, or fork while polars has threads.
"""

import gc
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from queue import SimpleQueue
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, cast

from hacktrace.runtime.workers import Threads

_START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.serve()"
_ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def in_processes[T, R](count: int, task: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """What a process fails to do is done again here, so errors are raised as without it."""
    idle: SimpleQueue[Any] = SimpleQueue()

    def run(item: T) -> R:
        worker = idle.get()
        try:
            pickle.dump((task, item), worker.stdin)
            worker.stdin.flush()
            return cast("R", pickle.load(worker.stdout))
        except OSError, EOFError, pickle.UnpicklingError:
            return task(item)
        finally:
            idle.put(worker)

    command = [sys.executable, "-c", _START, *sys.path]
    start = partial(Popen, command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    with ExitStack() as stack:
        for _ in range(count):
            worker = start(env=os.environ | _ONE_THREAD)
            stack.callback(_end, worker)
            idle.put(worker)
        # More threads than processes, so that a long task holds up no other.
        yield from Threads(8 * count).map(run, items)


def _end(worker: Popen[Any]) -> None:
    with suppress(BrokenPipeError), worker:  # one that has failed reads no more
        pass


def serve() -> None:
    gc.set_threshold(200_000)
    while True:
        task, item = pickle.load(sys.stdin.buffer)
        pickle.dump(task(item), sys.stdout.buffer, 5)
        sys.stdout.flush()
