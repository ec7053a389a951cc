"""Keeping everything busy: while one thread appends a batch, the workers read the next one and
the disk takes the one before."""

import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from hacktrace.bitcoin.columns import Blocks
from hacktrace.ledger.index import batches
from hacktrace.ledger.index.appending import append_blocks
from hacktrace.ledger.index.writer import Writer
from hacktrace.runtime.atomic import writing
from hacktrace.runtime.workers import Workers

COMMIT_SECONDS = 30

_SMALL_BATCH = 32 << 20
_LARGEST_BATCH = 1 << 30
"""It has fewer outputs than one run of a table can number."""
_MEMORY_PER_BATCH_BYTE = 12


class Pipeline:
    def __init__(self, writer: Writer, workers: Workers, memory: int) -> None:
        self._writer, self._workers, self._memory = writer, workers, memory
        self._committed = time.monotonic()
        self._flushes: list[Future[None]] = []

    def run(self, pieces: Iterable[Blocks]) -> None:
        """Append and commit them all."""
        with ThreadPoolExecutor(1) as disk, ThreadPoolExecutor(1) as appender:
            running = appender.submit(lambda: None)
            for batch in batches.gathered(pieces, self._batch_bytes):
                running.result()
                running = appender.submit(self._append, batch, disk)
            running.result()
            self._writer.manifest.writing = False
            self._commit()

    def _append(self, pieces: list[Blocks], disk: ThreadPoolExecutor) -> None:
        blocks = batches.joined(pieces)
        pieces.clear()
        with writing(self._writer.folder):
            append_blocks(self._writer, blocks, self._workers)
        self._flushes.append(disk.submit(self._writer.flush_columns))
        if time.monotonic() - self._committed > COMMIT_SECONDS:
            self._commit()

    def _commit(self) -> None:
        with writing(self._writer.folder):
            while self._flushes:  # The system reports a failed write only once.
                self._flushes.pop().result()
            self._writer.commit()
        self._committed = time.monotonic()

    def _batch_bytes(self) -> int:
        """Small batches stay in the cache, but each one reads the tables: so they grow too."""
        wanted = max(_SMALL_BATCH, 16 * self._writer.length("txid"))
        return min(wanted, _LARGEST_BATCH, self._memory // _MEMORY_PER_BATCH_BYTE)
