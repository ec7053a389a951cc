"""Esplora's routes. Whatever is not exactly the answer to the question is a failure."""

import re
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct
from msgspec.json import decode

from hacktrace.bitcoin.esplora_json import Count
from hacktrace.bitcoin.transaction import BlockRef
from hacktrace.errors import SourceError
from hacktrace.runtime.http import CapReached, HttpResponse, Server, StillBusy, TryAgain

MALFORMED = (ValueError, RecursionError)
"""What reading a document of the wrong shape raises."""

HASH = re.compile(r"[0-9a-f]{64}")
_FAILURES_IN_A_ROW = 8


class _Block(Struct):
    id: str
    height: Count
    timestamp: Count


class Api:
    """After several failures in a row it gives up until told to go on, so that a trace ends."""

    def __init__(self, server: Server) -> None:
        self.name = server.name
        self._server = server
        self._failures: list[SourceError] = []
        self._heard_from = False
        self.lacks_chain_pages = False
        """It has no `/txs/chain`, like mempool on an Electrum backend."""

    def forget_failures(self) -> None:
        self._failures = []

    def get[T](self, route: str, read: Callable[[bytes], T]) -> T:
        return self._ask(route, lambda answer: self._read(route, answer, read))

    def find[T](
        self, route: str, read: Callable[[bytes], T], absent: Callable[[HttpResponse], bool]
    ) -> T | None:
        """Like `get`, but None where `absent` recognises the server's way of saying no."""
        return self._ask(
            route, lambda answer: None if absent(answer) else self._read(route, answer, read)
        )

    def if_offered[T](self, route: str, read: Callable[[bytes], T]) -> T | None:
        """For a route that only saves requests: None for anything but a good answer."""

        def read_if_good(answer: HttpResponse) -> T | None:
            with suppress(*MALFORMED):
                return read(answer.body) if answer.status == 200 else None
            return None

        return self._ask(route, read_if_good)

    def tip(self, last: BlockRef | None) -> BlockRef:
        route = "/blocks/tip/hash"

        def read(answer: HttpResponse) -> str:
            is_hash = HASH.fullmatch(_text(answer.body))
            if not self._heard_from and answer.status in (200, 404) and not is_hash:
                raise SourceError(
                    f"{self.name} does not answer like an Esplora server: {answer.excerpt}. "
                    "Give the URL of its API, which usually ends in /api."
                )
            return self._read(route, answer, _hash_line)

        block_hash = self._ask(route, read)
        return last if last and last.hash == block_hash else self.block(block_hash)

    def genesis_hash(self) -> str | None:
        return self.find("/block-height/0", _hash_line, lambda answer: answer.status == 404)

    def hash_at(self, height: int) -> str | None:
        def absent(answer: HttpResponse) -> bool:
            # mempool on an Electrum backend answers a height above its tip as it does any fault.
            if answer.status == 500:
                return height > self.get("/blocks/tip/height", int)
            return no_such("block")(answer)

        return self.find(f"/block-height/{height}", _hash_line, absent)

    def block(self, block_hash: str) -> BlockRef:
        def read(body: bytes) -> BlockRef:
            block = decode(body, type=_Block)
            require(block.id == block_hash, "It is another block")
            return BlockRef(block.height, block_hash, block.timestamp)

        return self.get(f"/block/{block_hash}", read)

    def _ask[T](self, route: str, read: Callable[[HttpResponse], T]) -> T:
        if len(failures := self._failures) >= _FAILURES_IN_A_ROW:
            raise SourceError(str(failures[-1]))
        try:
            result = self._server.ask(route, read)
        except CapReached as error:
            failure = SourceError(
                f"{error} The answers so far are cached. To go on now, name another server with "
                "`esplora`, or use your own `node` or `index`."
            )
            self._failures = [failure] * _FAILURES_IN_A_ROW
            raise failure from None
        except SourceError as error:
            # One that took a minute of waiting counts for half of them.
            self._failures += [error] * (
                _FAILURES_IN_A_ROW // 2 if isinstance(error, StillBusy) else 1
            )
            raise
        self._failures, self._heard_from = [], True
        return result

    def _read[T](self, route: str, answer: HttpResponse, read: Callable[[bytes], T]) -> T:
        if answer.status >= 500:
            raise TryAgain(answer.excerpt)
        if answer.status != 200:
            raise SourceError(f"{self.name} refused {route}: {answer.excerpt}.")
        try:
            return read(answer.body)
        except MALFORMED as error:
            raise TryAgain(f"{answer.excerpt} is no answer to {route}. {error}") from None


def no_such(thing: str) -> Callable[[HttpResponse], bool]:
    """Wording varies, but the server's own 404 names the thing and a proxy's page does not."""
    words = re.compile(rf"[^<]*({thing}[^<]* not found|no such [^<]*{thing})", re.IGNORECASE)
    return lambda answer: answer.status == 404 and bool(words.match(_text(answer.body[:200])))


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def _hash_line(body: bytes) -> str:
    require(HASH.fullmatch(_text(body)), "It is not a hash")
    return _text(body)


def _text(body: bytes) -> str:
    return body.decode(errors="replace").strip()
