"""JSON-RPC calls to a Bitcoin node, in batches."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Raw, Struct
from msgspec.json import decode, encode

from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.feeds.protocol import ChainMoved
from hacktrace.runtime.http import HttpResponse, Server, TryAgain

MAX_RPC_ANSWER_BYTES = 1 << 30
_OUT_OF_RANGE, _WARMING_UP = -8, -28


class MalformedReply(SourceError):
    """The answer does not have the shape that was asked for."""


class _Fault(Struct):
    code: int
    message: str


class _Reply(Struct):
    id: int | None = None
    result: Raw = Raw(b"null")
    error: _Fault | None = None


class RpcClient:
    """Logs in with the cookie file if there is one, otherwise with the URL's user and password."""

    def __init__(self, url: str, cookie: Path | None) -> None:
        self._server = Server(url)
        self.name = self._server.name
        self._cookie = cookie
        self._log_in()

    def batch[T](self, method: str, calls: Sequence[Sequence[object]], kind: type[T]) -> list[T]:
        """The results in the order of the calls."""
        requests = [
            {"jsonrpc": "2.0", "id": at, "method": method, "params": params}
            for at, params in enumerate(calls)
        ]
        body, secret = encode(requests), self._secret

        def read(answer: HttpResponse) -> list[T]:
            nonlocal secret
            if answer.status == 401:
                self._log_in()
                if secret != self._secret:
                    secret = self._secret
                    raise TryAgain("it restarted with a new cookie")
            return self._results(method, len(calls), kind, answer)

        return self._server.ask("", read, post=body, limit=MAX_RPC_ANSWER_BYTES)

    def _log_in(self) -> None:
        self._secret = _read_cookie(self._cookie) if self._cookie else None
        if self._secret:
            self._server.log_in(*self._secret)

    def _results[T](self, method: str, count: int, kind: type[T], answer: HttpResponse) -> list[T]:
        if answer.status == 401:
            raise InputError(
                f"{self.name} refused the login. Give the node's .cookie file with `cookie`, "
                "or a URL of the form http://USER:PASSWORD@HOST:PORT."
            )
        if answer.status == 403:
            raise InputError(
                f"{self.name} forbids {method}. Check its rpcallowip and rpcwhitelist settings."
            )
        try:
            # A fault of the whole batch comes as one reply, under any status.
            replies = decode(answer.body, type=list[_Reply] | _Reply)
            results = {}
            for reply in replies if isinstance(replies, list) else [replies]:
                if reply.error:
                    raise self._refusal(method, reply.error)
                results[reply.id] = reply.result
            return [decode(results.get(at, b"null"), type=kind) for at in range(count)]
        except (ValueError, RecursionError) as error:
            if answer.status >= 500:
                raise TryAgain(answer.excerpt) from None
            raise MalformedReply(
                f"{self.name} does not answer {method} like a Bitcoin node: {answer.excerpt}. "
                f"{answer.hide(str(error))}."
            ) from None

    def _refusal(self, method: str, fault: _Fault) -> Exception:
        message = self._server.hide(fault.message[:4096])[:200].rstrip(".")
        if fault.code == _WARMING_UP:
            return TryAgain(f"it is still starting ({message})", slow_down=True)
        if fault.code == _OUT_OF_RANGE and method == "getblockhash":
            return ChainMoved()
        return SourceError(f"{self.name} refused {method}: {message} ({fault.code}).")


def _read_cookie(path: Path) -> tuple[str, str]:
    try:
        with path.open(errors="replace") as file:
            user, colon, password = file.read(1000).strip().partition(":")
    except OSError as error:
        raise InputError(
            f"Cannot read the cookie {path}: {error.strerror}. A node has one only while it runs."
        ) from None
    if not colon or "\n" in user + password:
        raise InputError(f"{path} is not a node's cookie, which is one line of USER:PASSWORD.")
    return user, password
