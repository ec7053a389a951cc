"""A server's answers, kept on disk so that an interrupted trace resumes."""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from hacktrace.bitcoin.transaction import BlockRef

FORMAT_VERSION = 1
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS answers (
    route TEXT PRIMARY KEY, tip TEXT NOT NULL, height INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS by_tip ON answers (tip, height);
CREATE TABLE IF NOT EXISTS standing (
    route TEXT PRIMARY KEY, tip TEXT NOT NULL, height INTEGER NOT NULL, asked_at REAL NOT NULL,
    body BLOB NOT NULL
);
"""


class Standing(NamedTuple):
    """An answer that held at this tip, and that any later block could change."""

    tip: str
    height: int
    asked_at: float
    body: bytes


class AnswerCache:
    """One server's answers, each filed under a tip whose chain it is true of.

    Only a reorg can change those of `get` and `put`. Without a folder, all are kept in memory.
    A cache that cannot be read or written only costs requests, so its faults are not errors.
    """

    def __init__(self, folder: Path | None, url: str) -> None:
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        digest = hashlib.sha256(url.strip().rstrip("/").encode()).hexdigest()[:32]
        self._path = folder / f"{digest}.v{FORMAT_VERSION}.sqlite" if folder else None
        with suppress(OSError, sqlite3.Error):
            if folder:
                # What is in here shows whom the user investigates.
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(
                self._path or ":memory:", isolation_level=None, check_same_thread=False
            )
        for statement in _SCHEMA.split(";"):
            self._run(statement)

    def get(self, route: str, tip: BlockRef) -> bytes | None:
        rows = self._run("SELECT body FROM answers WHERE route = ? AND tip = ?", route, tip.hash)
        return rows[0][0] if rows else None

    def put(self, route: str, tip: BlockRef, body: bytes) -> None:
        self._run("REPLACE INTO answers VALUES (?, ?, ?, ?)", route, tip.hash, tip.height, body)

    def standing(self, route: str) -> Standing | None:
        rows = self._run("SELECT tip, height, asked_at, body FROM standing WHERE route = ?", route)
        return Standing(*rows[0]) if rows else None

    def put_standing(self, route: str, tip: BlockRef, body: bytes | None) -> None:
        """None drops what was there."""
        if body is None:
            self._run("DELETE FROM standing WHERE route = ?", route)
        else:
            row = route, tip.hash, tip.height, time.time(), body
            self._run("REPLACE INTO standing VALUES (?, ?, ?, ?, ?)", *row)

    def carry_standing(self, route: str, tip: BlockRef) -> None:
        carry = "UPDATE standing SET tip = ?, height = ? WHERE route = ?"
        self._run(carry, tip.hash, tip.height, route)

    def drop_standing_before(self, height: int) -> None:
        self._run("DELETE FROM standing WHERE height < ?", height)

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
                damage = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB
                if self._path and error.sqlite_errorcode in damage:
                    with suppress(OSError):
                        self._path.unlink()
            return []
