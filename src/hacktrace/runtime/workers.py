"""Where independent tasks run: threads on this machine, or an existing Dask cluster."""

import os
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

from hacktrace.errors import InputError, SourceError

CONNECT_SECONDS = 5


class Workers(Protocol):
    """Runs tasks that can be pickled, and can safely run twice if a worker dies."""

    @property
    def count(self) -> int:
        """How many tasks run at once."""

    def map[T, R](self, task: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Results in the order of the items, with only a few tasks running ahead."""

    def relay[T, R, K, S](
        self,
        prepare: Callable[[T], tuple[K, S]],
        assign: Callable[[S], Callable[[K], R]],
        items: Iterable[T],
    ) -> Iterator[R]:
        """`map` in two steps. `prepare` gives something large, which stays on the worker, and its
        summary. From that `assign`, which runs here and in order, makes the step that finishes."""

    def require_visible(self, paths: Iterable[Path]) -> None:
        """Fail unless every worker can read these absolute paths."""

    def require_shared(self, folder: Path) -> None:
        """Fail unless what is written to this folder here is seen by every worker."""


class Threads:
    """This machine's cores. Kernels, numpy and polars release the GIL."""

    def __init__(self, count: int | None = None) -> None:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
        self.count = count or usable or os.cpu_count() or 1

    def map[T, R](self, task: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        with ThreadPoolExecutor(self.count) as pool:
            yield from _in_order(lambda item: pool.submit(task, item), items, self.count + 1)

    def relay[T, R, K, S](
        self,
        prepare: Callable[[T], tuple[K, S]],
        assign: Callable[[S], Callable[[K], R]],
        items: Iterable[T],
    ) -> Iterator[R]:
        with ThreadPoolExecutor(self.count) as pool:
            prepared = _in_order(lambda item: pool.submit(prepare, item), items, self.count + 1)
            yield from _in_order(
                lambda both: pool.submit(assign(both[1]), both[0]), prepared, self.count + 1
            )

    def require_visible(self, paths: Iterable[Path]) -> None:
        """Threads see what their process sees."""

    def require_shared(self, folder: Path) -> None:
        """Threads see what their process sees."""


class DaskWorkers:
    """The workers behind a `distributed.Client`, which must share storage with this machine."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.count: int = sum(self._client.nthreads().values())
        if not self.count:
            raise SourceError("The Dask scheduler has no workers. Start some with `dask worker`.")

    def map[T, R](self, task: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return self._results(lambda item: self._submit(partial(task, item)), items)

    def relay[T, R, K, S](
        self,
        prepare: Callable[[T], tuple[K, S]],
        assign: Callable[[S], Callable[[K], R]],
        items: Iterable[T],
    ) -> Iterator[R]:
        prepared: deque[Any] = deque()
        in_use: deque[Any] = deque()  # Dask forgets a result as soon as its future is dropped.

        def start(item: T) -> Any:
            # In one graph, since the scheduler may take two submissions in either order.
            keys = [f"{name}-{uuid4().hex}" for name in ("prepare", "summary")]
            graph = {keys[0]: (lambda: prepare(item),), keys[1]: (itemgetter(1), keys[0])}
            both, summary = self._client.get(graph, keys, sync=False)
            prepared.append(both)
            return summary

        def finish(summary: S) -> Any:
            step = assign(summary)
            in_use.append(prepared.popleft())
            return self._submit(lambda both: step(both[0]), in_use[-1])

        for result in self._results(finish, self._results(start, items)):
            in_use.popleft()
            yield result

    def _submit(self, task: Callable[..., Any], *earlier: Any) -> Any:
        # In a closure, Dask cannot mistake a tuple or a string for a task of its own.
        return self._client.submit(lambda *results: task(*results), *earlier, pure=False)

    def _results[T](self, submit: Callable[[T], Any], items: Iterable[T]) -> Iterator[Any]:
        from distributed import KilledWorker

        try:
            yield from _in_order(submit, items, 2 * self.count)
        except KilledWorker as error:
            raise SourceError(
                "One task killed several Dask workers in turn. Give the workers more memory."
            ) from error

    def require_visible(self, paths: Iterable[Path]) -> None:
        for worker, missing in sorted(self._client.run(_missing, list(paths)).items()):
            if missing:
                raise InputError(
                    f"The Dask worker {worker} cannot see {missing[0]}. "
                    "Put it on storage that every worker mounts at the same path."
                )

    def require_shared(self, folder: Path) -> None:
        # A folder of the same name on a worker's own disk must not pass for this one.
        probe = folder / f".hacktrace-probe-{secrets.token_hex(6)}"
        probe.touch()
        try:
            self.require_visible([folder, probe])
        finally:
            probe.unlink()


def task_scale(workers: Workers) -> int:
    """How many times larger than a thread's its tasks should be. Sending one takes milliseconds."""
    return 1 if isinstance(workers, Threads) else 6


@contextmanager
def connect(scheduler: str | None) -> Iterator[Workers]:
    """The cluster at this address, or local threads if there is none."""
    if scheduler is None:
        yield Threads()
        return
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            "`scheduler` needs Dask. Install hacktrace with its `cluster` extra."
        ) from error
    open_client: Any = distributed.Client
    try:
        client = open_client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SourceError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        yield DaskWorkers(client)


def _in_order[T](submit: Callable[[T], Any], items: Iterable[T], ahead: int) -> Iterator[Any]:
    running: deque[Any] = deque()
    try:
        for item in items:
            running.append(submit(item))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def _missing(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not os.access(path, os.R_OK)]
