"""Where alerts go besides the caller: a file of JSON lines, or a webhook."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import msgspec

from hacktrace.errors import SourceError
from hacktrace.runtime.atomic import refuse_existing, writing
from hacktrace.runtime.http import HttpResponse, Patience, Server, is_local
from hacktrace.watch.alerts import Alert

# The next round tries again, and until then other alerts should not have to wait.
_WEBHOOK_PATIENCE = Patience(
    attempts=3, busy_attempts=3, longest_pause=5, silence_seconds=15, answer_seconds=15
)


class Destination(Protocol):
    def deliver(self, alerts: Sequence[Alert]) -> Iterator[Alert]:
        """Yields each alert once it has safely arrived."""


class JsonLines:
    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        refuse_existing(path, overwrite=True, inputs=inputs)
        self._path = path
        self._append(b"")  # a path that cannot be written fails now, not at the first alert

    def deliver(self, alerts: Sequence[Alert]) -> Iterator[Alert]:
        self._append(b"".join(msgspec.json.encode(alert) + b"\n" for alert in alerts))
        yield from alerts

    def _append(self, lines: bytes) -> None:
        with writing(self._path), self._path.open("a+b") as file:
            file.seek(max(0, file.tell() - 1))
            torn = lines and file.read() not in (b"", b"\n")
            file.write(b"\n" + lines if torn else lines)
            file.flush()
            os.fsync(file.fileno())


class Webhook:
    def __init__(self, url: str, proxy: str | None) -> None:
        # Tor cannot reach back to this machine.
        proxy = None if is_local(url) else proxy
        self._server = Server(url, proxy=proxy, patience=_WEBHOOK_PATIENCE)

    def close(self) -> None:
        self._server.close()

    def deliver(self, alerts: Sequence[Alert]) -> Iterator[Alert]:
        for alert in alerts:
            self._server.ask("", self._accept, post=msgspec.json.encode(alert), limit=1 << 20)
            yield alert

    def _accept(self, answer: HttpResponse) -> None:
        if answer.status // 100 != 2:
            raise SourceError(f"The webhook {self._server.name} answered {answer.excerpt}.")
