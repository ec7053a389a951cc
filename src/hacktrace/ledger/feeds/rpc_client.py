"""JSON-RPC calls to a Bitcoin node, in batches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from hacktrace.errors import InputError, SourceError
from hacktrace.runtime.http import HttpResponse, Server, TryAgain

MAX_RPC_ANSWER_BYTES = 1 << 30
_WARMING_UP = -28


class RpcError(SourceError):
    """The node understood the call and refused it."""

    def __init__(self, message: str, code: object) -> None:
        super().__init__(message)
        self.code = code


class RpcClient:
    """Logs in with the cookie file if there is one, otherwise with the URL's user and password."""

    def __init__(self, url: str, cookie: Path | None) -> None:
        self._server = Server(url)
        self.name = self._server.name
        self._cookie = cookie
        self._log_in()

    def call(self, method: str, *params: object) -> Any:
        return self.batch(method, [params])[0]

    def batch(self, method: str, calls: Sequence[Sequence[object]]) -> list[Any]:
        """The results in the order of the calls. The first that fails raises `RpcError`."""
        requests = [
            {"jsonrpc": "2.0", "id": at, "method": method, "params": params}
            for at, params in enumerate(calls)
        ]
        body, secret = orjson.dumps(requests), self._secret

        def read(answer: HttpResponse) -> list[Any]:
            nonlocal secret
            if answer.status == 401:
                self._log_in()
                if secret != self._secret:
                    secret = self._secret
                    raise TryAgain("it restarted with a new cookie")
            return self._results(method, len(calls), answer)

        return self._server.ask("", read, post=body, limit=MAX_RPC_ANSWER_BYTES)

    def _log_in(self) -> None:
        self._secret = _read_cookie(self._cookie) if self._cookie else None
        if self._secret:
            self._server.log_in(*self._secret)

    def _results(self, method: str, count: int, answer: HttpResponse) -> list[Any]:
        if answer.status == 401:
            raise InputError(
                f"{self.name} refused the login. Give the node's .cookie file with --cookie, "
                "or a URL of the form http://USER:PASSWORD@HOST:PORT."
            )
        if answer.status == 403:
            raise InputError(
                f"{self.name} forbids {method}. Check its rpcallowip and rpcwhitelist settings."
            )
        try:
            replies = orjson.loads(answer.body)
            # A fault of the whole batch comes as one reply, under any status.
            replies = replies if isinstance(replies, list) else [replies]
            for reply in replies:
                self._raise_error(method, reply.get("error"))
            results = {reply["id"]: reply["result"] for reply in replies}
            return [results[at] for at in range(count)]
        except (ValueError, KeyError, TypeError, AttributeError):
            if answer.status >= 500:
                raise TryAgain(answer.excerpt) from None
            raise SourceError(
                f"{self.name} does not answer {method} like a Bitcoin node: {answer.excerpt}."
            ) from None

    def _raise_error(self, method: str, error: Any) -> None:
        if error is None:
            return
        code, message = error["code"], str(error["message"])[:200].rstrip(".")
        if code == _WARMING_UP:
            raise TryAgain(f"it is still starting ({message})", slow_down=True)
        raise RpcError(f"{self.name} refused {method}: {message} ({code}).", code)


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
