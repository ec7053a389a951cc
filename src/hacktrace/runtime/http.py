"""The one place that speaks HTTP, and only to a server that the user named."""

import ipaddress
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeVar
from urllib.parse import urlsplit

from hacktrace.errors import InputError, SourceError

if TYPE_CHECKING:
    import httpx
    import tenacity

T = TypeVar("T")

MAX_ANSWER_BYTES = 64 << 20
MAX_DOWNLOAD_BYTES = 256 << 20
_MAX_REDIRECTS = 5
_GENTLE_SECONDS = 0.25
"""Between requests to a server that has once said to slow down. Repeated excess brings a ban."""
_PASSING_STATUSES = {408, 429, 502, 503, 504}
_SLOW_DOWN_STATUSES = {429, 503}


@dataclass(frozen=True)
class Patience:
    """Pauses double from the first to the longest; a server may ask for longer ones."""

    attempts: int = 6
    busy_attempts: int = 9
    """For a server that says it is busy, since that passes more surely than a fault."""
    first_pause: float = 0.25
    longest_pause: float = 120.0
    silence_seconds: float = 60.0
    answer_seconds: float = 600.0


PATIENCE = Patience()


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: bytes

    @property
    def excerpt(self) -> str:
        """The status and the start of the body, for a message."""
        text = " ".join(self.body[:160].decode(errors="replace").split())
        return f"HTTP {self.status}" + (f" ({text})" if text else "")


class TryAgain(Exception):
    """A fault that may pass. `Server.ask` retries it; its reader may raise it too."""

    def __init__(self, reason: str, *, seconds: float = 0.0, slow_down: bool = False) -> None:
        super().__init__(reason)
        self.seconds = seconds
        self.slow_down = slow_down


class StillBusy(SourceError):
    """The server asked us to wait for as long as we would."""


class Server:
    """One server. Threads may share it, and all of them pause when it says to slow down."""

    def __init__(
        self, url: str, *, proxy: str | None = None, patience: Patience | None = None
    ) -> None:
        import httpx

        self.name = server_name(url)
        self.requests = 0
        """How many were sent, retries included."""
        self._patience = patience or PATIENCE
        self._quiet_until = self._gap = 0.0
        self._is_local = is_local(url)
        self._closed = threading.Event()
        self._counting = threading.Lock()
        try:
            address = httpx.URL(url.strip())
            self._url = address.copy_with(userinfo=b"", fragment=None)
            self._client = httpx.Client(
                auth=(address.username, address.password) if address.userinfo else None,
                proxy=proxy,
                # A proxy from the environment must not see the password of a local node.
                trust_env=not self._is_local,
                # Loading the certificate store is slow, and plain HTTP has no use for it.
                verify=address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                timeout=self._patience.silence_seconds,
                headers={"Accept-Encoding": "gzip"},
            )
        except (httpx.InvalidURL, ValueError) as error:
            raise InputError(
                f"The URL of {self.name} or its proxy is not valid. A proxy looks like "
                "http://HOST:PORT or socks5h://127.0.0.1:9050."
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Also ends the pauses of other threads."""
        self._closed.set()
        self._client.close()

    def log_in(self, user: str, password: str) -> None:
        self._client.auth = (user, password)

    def ask(
        self,
        path: str,
        read: Callable[[HttpResponse], T],
        *,
        post: bytes | None = None,
        limit: int = MAX_ANSWER_BYTES,
    ) -> T:
        """GET a path under the server's URL, or POST JSON to it, and read the answer.

        Broken connections and busy servers are retried. `read` gets every other status.
        """
        import tenacity

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TryAgain),
            stop=self._is_last,
            wait=self._pause,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(lambda: read(self._exchange(path, post, limit)))
        except TryAgain as fault:
            failure = StillBusy if fault.slow_down else SourceError
            raise failure(f"{self.name} keeps failing: {fault}.") from None

    def _is_last(self, state: "tenacity.RetryCallState") -> bool:
        patience, busy = self._patience, _fault_of(state).slow_down
        return state.attempt_number >= (patience.busy_attempts if busy else patience.attempts)

    def _pause(self, state: "tenacity.RetryCallState") -> float:
        fault = _fault_of(state)
        doubled = self._patience.first_pause * 2.0 ** (state.attempt_number - 1)
        seconds = min(max(doubled, fault.seconds), self._patience.longest_pause)
        if fault.slow_down and not self._is_last(state):
            self._gap = 0.0 if self._is_local else _GENTLE_SECONDS
            self._quiet_until = max(self._quiet_until, time.monotonic() + seconds)
        return seconds

    def _sleep(self, seconds: float) -> None:
        if self._closed.wait(max(0.0, seconds)):
            raise SourceError(f"The connection to {self.name} was closed.")

    def _wait_for_turn(self) -> None:
        with self._counting:
            self.requests += 1
            turn = max(self._quiet_until, time.monotonic())
            self._quiet_until = turn + self._gap
        self._sleep(turn - time.monotonic())

    def _exchange(self, path: str, post: bytes | None, limit: int) -> HttpResponse:
        import httpx

        url = self._under_base(path)
        headers = {} if post is None else {"Content-Type": "application/json"}
        try:
            for _ in range(_MAX_REDIRECTS):
                self._wait_for_turn()
                method = "GET" if post is None else "POST"
                with self._client.stream(method, url, content=post, headers=headers) as response:
                    if response.next_request is None:
                        return self._receive(response, limit)
                    url = self._on_this_server(response.next_request.url)
        except httpx.ConnectError as error:
            if self.requests > 1:
                raise TryAgain(f"no connection ({error})") from None
            # On first contact this is a mistyped URL, and waiting would only hide that.
            raise SourceError(f"Cannot connect to {self.name}: {error}.") from None
        except httpx.HTTPError as error:
            raise TryAgain(str(error).rstrip(".") or type(error).__name__) from None
        raise SourceError(f"{self.name} redirects in a circle.")

    def _under_base(self, path: str) -> "httpx.URL":
        if not path:
            return self._url
        route, _, query = path.encode().partition(b"?")
        base, _, base_query = self._url.raw_path.partition(b"?")
        query = b"&".join(filter(None, [base_query, query]))
        return self._url.copy_with(raw_path=base.rstrip(b"/") + route + (query and b"?" + query))

    def _on_this_server(self, target: "httpx.URL") -> "httpx.URL":
        named = self._url
        if (target.scheme, target.host, target.port) != (named.scheme, named.host, named.port):
            raise SourceError(
                f"{self.name} redirects to {public_url(str(target))}, which you did not name. "
                "If you trust that server, give its URL instead."
            )
        return target

    def _receive(self, response: "httpx.Response", limit: int) -> HttpResponse:
        # One layer of gzip bounds what a single piece can inflate to.
        if response.headers.get("Content-Encoding", "gzip").lower() not in ("gzip", "identity"):
            raise SourceError(f"{self.name} answered in an encoding that was not asked for.")
        deadline = time.monotonic() + self._patience.answer_seconds
        pieces, size = [], 0
        for piece in response.iter_bytes():
            pieces.append(piece)
            size += len(piece)
            if size > limit:
                raise SourceError(f"{self.name} sent an answer over the limit of {limit:,} bytes.")
            if time.monotonic() > deadline:
                raise SourceError(
                    f"{self.name} took over {self._patience.answer_seconds:g} s for one answer."
                )
        answer = HttpResponse(response.status_code, b"".join(pieces))
        if answer.status in _PASSING_STATUSES:
            after = response.headers.get("Retry-After", "")
            raise TryAgain(
                answer.excerpt,
                seconds=float(after) if after.isdecimal() else 0.0,
                slow_down=answer.status in _SLOW_DOWN_STATUSES,
            )
        return answer


def download(url: str, *, proxy: str | None = None, limit: int = MAX_DOWNLOAD_BYTES) -> bytes:
    """The body at this URL. Anything but HTTP 200 is a `SourceError`."""
    with Server(url, proxy=proxy) as server:
        answer = server.ask("", lambda answer: answer, limit=limit)
    if answer.status != 200:
        raise SourceError(f"Cannot download {public_url(url)}: {answer.excerpt}.")
    return answer.body


def is_url(text: str) -> bool:
    return text.strip().lower().startswith(("http://", "https://"))


def server_name(url: str) -> str:
    """Scheme, host and port alone: hosted services put keys in the path as well."""
    try:
        parts = urlsplit(url.strip())
        if is_url(url) and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    except ValueError:
        pass
    # The text is not repeated, since it may hold a password.
    raise InputError(
        "A server's URL must look like https://HOST/PATH or http://HOST:PORT. "
        "In a password, write / as %2F, ? as %3F and # as %23."
    )


def public_url(url: str) -> str:
    """A download's URL without its user, password and query, to show or store."""
    parts = urlsplit(url.strip())
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def is_local(url: str) -> bool:
    host = urlsplit(server_name(url)).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _fault_of(state: "tenacity.RetryCallState") -> TryAgain:
    fault = state.outcome.exception() if state.outcome else None
    assert isinstance(fault, TryAgain)
    return fault
