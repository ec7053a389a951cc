"""JSON-RPC calls to a Bitcoin node, in batches."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeForm

from msgspec import Raw, Struct
from msgspec.json import decode, encode

from hacktrace.errors import InputError, SourceError
from hacktrace.ledger.feeds.protocol import ChainMoved
from hacktrace.runtime.http import HttpResponse, Server, TryAgain

MAX_RPC_ANSWER_BYTES = 1 << 30
NOT_FOUND, OUT_OF_RANGE, _WARMING_UP, UNKNOWN_METHOD = -5, -8, -28, -32601

type Calls = Sequence[Sequence[object]]
"""The arguments of each call."""


class MalformedReply(SourceError):
    """The answer does not have the shape that was asked for."""


class Fault(Struct):
    """The node's refusal of one call."""

    code: int
    message: str


class _Reply(Struct):
    id: int | None = None
    result: Raw = Raw(b"null")
    error: Fault | None = None


class RpcClient:
    """Logs in with the cookie file if there is one, otherwise with the URL's user and password."""

    def __init__(self, url: str, cookie: Path | None, *, proxy: str | None = None) -> None:
        self._server = Server(url, proxy=proxy)
        self.name = self._server.name
        self._cookie = cookie
        self._log_in()

    def close(self) -> None:
        self._server.close()

    def batch[T](self, method: str, calls: Calls, kind: TypeForm[T]) -> list[T]:
        """The results in the order of the calls."""
        results = []
        for result in self.try_batch(method, calls, kind):
            if isinstance(result, Fault):
                raise self.refusal(method, result)
            results.append(result)
        return results

    def try_batch[T](self, method: str, calls: Calls, kind: TypeForm[T]) -> list[T | Fault]:
        """Like `batch`, but a call that is refused has its fault in the place of its result."""
        if not calls:
            return []
        requests = [
            {"jsonrpc": "2.0", "id": at, "method": method, "params": params}
            for at, params in enumerate(calls)
        ]
        body, secret = encode(requests), self._secret

        def read(answer: HttpResponse) -> list[T | Fault]:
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

    def _results[T](
        self, method: str, count: int, kind: TypeForm[T], answer: HttpResponse
    ) -> list[T | Fault]:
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
            by_id = {}
            for reply in replies if isinstance(replies, list) else [replies]:
                if reply.error and (reply.id is None or reply.error.code == _WARMING_UP):
                    raise self.refusal(method, reply.error)
                by_id[reply.id] = reply
            if not by_id.keys() >= {*range(count)}:
                raise ValueError("A call has no reply")
            return [by_id[at].error or decode(by_id[at].result, type=kind) for at in range(count)]
        except (ValueError, RecursionError) as error:
            if answer.status >= 500:
                raise TryAgain(answer.excerpt) from None
            raise MalformedReply(
                f"{self.name} does not answer {method} like a Bitcoin node: {answer.excerpt}. "
                f"{answer.hide(str(error))}."
            ) from None

    def refusal(self, method: str, fault: Fault) -> Exception:
        message = self._server.hide(fault.message[:4096])[:200].rstrip(".")
        if fault.code == _WARMING_UP:
            return TryAgain(f"it is still starting ({message})", slow_down=True)
        if fault.code == OUT_OF_RANGE and method == "getblockhash":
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
