"""Answers that only a reorg can change, kept on disk so that an interrupted trace resumes."""

import hashlib
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from hacktrace.bitcoin.transaction import BlockRef

FORMAT_VERSION = 1
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS answers (
    route TEXT PRIMARY KEY, tip TEXT NOT NULL, height INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS by_tip ON answers (tip, height);
"""


class AnswerCache:
    """One server's answers, each filed under a tip whose chain it is true of.

    A cache that cannot be read or written only costs requests, so its faults are not errors.
    """

    def __init__(self, folder: Path | None, url: str) -> None:
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        if folder is None:
            return
        digest = hashlib.sha256(url.strip().rstrip("/").encode()).hexdigest()[:32]
        self._path = folder / f"{digest}.v{FORMAT_VERSION}.sqlite"
        with suppress(OSError, sqlite3.Error):
            # What is in here shows whom the user investigates.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(
                self._path, isolation_level=None, check_same_thread=False
            )
        for statement in _SCHEMA.split(";"):
            self._run(statement)

    def get(self, route: str, tip: BlockRef) -> bytes | None:
        rows = self._run("SELECT body FROM answers WHERE route = ? AND tip = ?", route, tip.hash)
        return rows[0][0] if rows else None

    def put(self, route: str, tip: BlockRef, body: bytes) -> None:
        self._run("REPLACE INTO answers VALUES (?, ?, ?, ?)", route, tip.hash, tip.height, body)

    def advance(self, tip: BlockRef, hash_at: Callable[[int], str | None]) -> None:
        """Carry over what is filed under this tip's ancestors, and drop what a reorg undid."""
        earlier = "SELECT DISTINCT tip, height FROM answers WHERE tip != ? AND height <= ?"
        carry = "UPDATE answers SET tip = ?, height = ? WHERE tip = ?"
        for old, height in self._run(earlier, tip.hash, tip.height):
            if hash_at(height) == old:
                self._run(carry, tip.hash, tip.height, old)
            else:
                self._run("DELETE FROM answers WHERE tip = ?", old)

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                if self._database:
                    return self._database.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    with suppress(OSError):
                        self._path.unlink()
            return []
