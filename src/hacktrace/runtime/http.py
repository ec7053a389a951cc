"""The one place that speaks HTTP, and only to a server that the user named or asked for.

Whatever a server or a library says is stripped of the URL's secrets before it goes further.
"""

import ipaddress
import logging
import re
import ssl
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, urlsplit
lazy from urllib.request import getproxies

lazy import httpx

from hacktrace.errors import InputError, SourceError
from hacktrace.runtime.proxy import ProxyFault, ProxyWatch
from hacktrace.runtime.redaction import without_secrets as without_secrets

MAX_ANSWER_BYTES = 64 << 20
MAX_DOWNLOAD_BYTES = 256 << 20
_MAX_REDIRECTS = 5
_GENTLE_SECONDS = 0.25
"""Between requests to a server that has once said to slow down. Repeated excess brings a ban."""
_PASSING_STATUSES = {408, 429, 502, 503, 504}
_SLOW_DOWN_STATUSES = {429, 503}
_LOCATION = re.compile(r"""(?i)(b'location', b)(['"]).*?\2\)""")
_HOURLY_CAP = re.compile(r"(\d[\d,]{0,11}) ?(?:requests|calls) ?(?:/|per|an) ?h(?:ou)?r", re.I)
_ASKED: ContextVar[Server | None] = ContextVar("asked", default=None)


@dataclass(frozen=True)
class Patience:
    """Pauses double from the first to the longest; a server may ask for longer ones."""

    attempts: int = 6
    busy_attempts: int = 9
    """For a server that says it is busy, since that passes more surely than a fault."""
    capped_attempts: int = 4
    """For a server that names an hourly cap: enough to outlast a limit on bursts."""
    first_pause: float = 0.25
    longest_pause: float = 120.0
    silence_seconds: float = 60.0
    answer_seconds: float = 600.0


PATIENCE = Patience()


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: bytes = field(repr=False)
    hide: Callable[[str], str] = field(repr=False)

    @property
    def excerpt(self) -> str:
        """The status and the start of the body, for a message."""
        text = " ".join(self.hide(self.body[:4096].decode(errors="replace")).split())
        # A server that refuses further requests tends to name its limit last.
        text = text[: 600 if self.status == 429 else 160]
        return f"HTTP {self.status}" + (f" ({text})" if text else "")


class TryAgain(Exception):
    """A fault that may pass. `Server.ask` retries it; its reader may raise it too."""

    def __init__(self, reason: str, *, seconds: float = 0.0, slow_down: bool = False) -> None:
        super().__init__(reason)
        self.seconds = seconds
        self.slow_down = slow_down


class StillBusy(SourceError):
    """The server asked us to wait for as long as we would."""


class _Elsewhere(SourceError):
    """A redirect to another server, which only `fetch` follows."""

    target: httpx.URL


class CapReached(StillBusy):
    """The server allows only so many requests an hour, so trying again soon is of no use."""


class _Capped(TryAgain):
    def __init__(self, reason: str, seconds: float, cap: str) -> None:
        super().__init__(reason, seconds=seconds, slow_down=True)
        self.cap = cap


class Server:
    """One server. Threads may share it, and all of them pause when it says to slow down."""

    def __init__(
        self, url: str, *, proxy: str | None = None, patience: Patience | None = None
    ) -> None:
        self.name = server_name(url)
        self.requests = 0
        """How many were sent, retries included."""
        self._secret_urls = [url, *([proxy] if proxy else getproxies().values())]
        self._patience = patience or PATIENCE
        self._quiet_until = self._gap = 0.0
        self._capped: tuple[str, float] | None = None
        """While its hourly cap is reached: the message, and when it may be asked again."""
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
        except httpx.InvalidURL, ValueError:
            raise InputError(
                f"The URL of {self.name} or its proxy is not valid. A proxy looks like "
                "http://HOST:PORT or socks5h://127.0.0.1:9050."
            ) from None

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
        self._secret_urls.append(f"{quote(user, '')}:{quote(password, '')}@")

    def hide(self, text: str) -> str:
        return without_secrets(text, *self._secret_urls)

    def ask[T](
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
        patience, attempt = self._patience, 0
        while True:
            attempt += 1
            if (capped := self._capped) and time.monotonic() < capped[1]:
                raise CapReached(capped[0])
            try:
                answer = self._exchange(path, post, limit)
                self._capped = None
                return read(answer)
            except TryAgain as fault:
                if isinstance(fault, _Capped):
                    self._stop_at_cap(attempt, fault)
                if attempt >= (patience.busy_attempts if fault.slow_down else patience.attempts):
                    failure = StillBusy if fault.slow_down else SourceError
                    raise failure(f"{self.name} keeps failing: {fault}.") from None
                self._sleep(self._pause(attempt, fault))
            except ProxyFault as fault:
                # On first contact the proxy is off or mistyped, and waiting would only hide that.
                if attempt >= patience.attempts or not (fault.passing or self.requests > 1):
                    raise SourceError(str(fault)) from None
                self._sleep(self._pause(attempt, TryAgain(str(fault))))

    def _stop_at_cap(self, attempt: int, fault: _Capped) -> None:
        patience = self._patience
        is_long = fault.seconds > patience.longest_pause
        if self._capped or is_long or attempt >= patience.capped_attempts:
            seconds = min(fault.seconds, 3600)
            wait = f"{seconds / 60:.0f} minutes" if is_long else "up to an hour"
            message = (
                f"{self.name} allows {fault.cap} requests an hour, and they are used up. "
                f"It answered {fault}. Wait {wait} before you try again."
            )
            self._capped = message, time.monotonic() + seconds
            raise CapReached(message) from None

    def _pause(self, attempt: int, fault: TryAgain) -> float:
        doubled = self._patience.first_pause * 2.0 ** (attempt - 1)
        seconds = min(max(doubled, fault.seconds), self._patience.longest_pause)
        if fault.slow_down:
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
        url = self._under_base(path)
        headers = {} if post is None else {"Content-Type": "application/json"}
        watch = ProxyWatch(url, self.name, self._patience.silence_seconds)
        asking = _ASKED.set(self)
        try:
            for _ in range(_MAX_REDIRECTS):
                self._wait_for_turn()
                method = "GET" if post is None else "POST"
                with self._client.stream(
                    method, url, content=post, headers=headers, extensions={"trace": watch}
                ) as response:
                    if response.next_request is None:
                        return self._receive(response, limit)
                    if not path:  # a file's new address may be signed
                        self._secret_urls.append(str(response.next_request.url))
                    url = self._on_this_server(response.next_request.url)
        except httpx.ProxyError as error:
            cause = self.hide(str(error)).rstrip(".")
            message = f"The proxy at {watch.proxy} did not connect to {self.name}: {cause}."
            raise ProxyFault(message, passing=cause.startswith("5")) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = self.hide(str(error)).rstrip(".") or type(error).__name__
            if not isinstance(error, httpx.ConnectError):
                raise TryAgain(cause) from None
            if self.requests > 1:
                raise TryAgain(f"no connection ({cause})") from None
            # On first contact this is a mistyped URL, and waiting would only hide that.
            raise SourceError(f"Cannot connect to {self.name}: {cause}.") from None
        finally:
            _ASKED.reset(asking)
        raise SourceError(f"{self.name} redirects in a circle.")

    def _under_base(self, path: str) -> httpx.URL:
        if not path:
            return self._url
        route, _, query = path.encode().partition(b"?")
        base, _, base_query = self._url.raw_path.partition(b"?")
        query = b"&".join(filter(None, [base_query, query]))
        return self._url.copy_with(raw_path=base.rstrip(b"/") + route + (query and b"?" + query))

    def _on_this_server(self, target: httpx.URL) -> httpx.URL:
        named = self._url
        if (target.scheme, target.host, target.port) != (named.scheme, named.host, named.port):
            other = self.hide(f"{target.scheme}://{target.netloc.decode()}")
            refusal = _Elsewhere(
                f"{self.name} redirects to {other}, which you did not name. "
                "If you trust that server, give its URL instead."
            )
            refusal.target = target
            raise refusal
        return target

    def _receive(self, response: httpx.Response, limit: int) -> HttpResponse:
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
        answer = HttpResponse(response.status_code, b"".join(pieces), self.hide)
        if answer.status in _PASSING_STATUSES:
            after = response.headers.get("Retry-After", "")
            seconds = float(after) if after.isdecimal() else 0.0
            if answer.status == 429 and (cap := _HOURLY_CAP.search(answer.excerpt)):
                raise _Capped(answer.excerpt, seconds, cap[1])
            raise TryAgain(
                answer.excerpt, seconds=seconds, slow_down=answer.status in _SLOW_DOWN_STATUSES
            )
        return answer


def download(url: str, *, proxy: str | None = None, limit: int = MAX_DOWNLOAD_BYTES) -> bytes:
    """The body at this URL. Anything but HTTP 200 is a `SourceError`."""
    with Server(url, proxy=proxy) as server:
        answer = server.ask("", lambda answer: answer, limit=limit)
    if answer.status != 200:
        raise SourceError(f"Cannot download from {server.name}: {answer.excerpt}.")
    return answer.body


def fetch(url: str, *, proxy: str | None = None, limit: int = MAX_DOWNLOAD_BYTES) -> HttpResponse:
    """`download` for a published file, which its server may hand over to another one.

    Each server gets a client of its own, so no login or cookie is passed on.
    """
    first, visited = server_name(url), list[str]()
    for _ in range(_MAX_REDIRECTS):
        with Server(url, proxy=proxy) as server:
            server._secret_urls += visited
            if visited:
                server.name = f"{server.hide(server.name)} (where {first} redirects)"
            try:
                answer = server.ask("", lambda answer: answer, limit=limit)
            except _Elsewhere as redirect:
                target = str(redirect.target.copy_with(userinfo=b""))
                if not may_redirect(url, target):
                    raise
                url, visited = target, server._secret_urls
                continue
        if answer.status != 200:
            raise SourceError(f"Cannot download from {server.name}: {answer.excerpt}.")
        return answer
    raise SourceError(f"{first} redirects in a circle.")


def may_redirect(url: str, target: str) -> bool:
    """Never from HTTPS to plain HTTP, nor from outside to a local or private IP address."""
    schemes = ("https",) if server_name(url).startswith("https") else ("http", "https")
    if urlsplit(target).scheme not in schemes:
        return False
    return is_local(url) or not (is_local(target) or (_is_private(target) and not _is_private(url)))


def _is_private(url: str) -> bool:
    try:
        return not ipaddress.ip_address(urlsplit(url.strip()).hostname or "").is_global
    except ValueError:
        return False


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


def is_local(url: str) -> bool:
    host = urlsplit(server_name(url)).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _hide_in_log(record: logging.LogRecord) -> bool:
    if server := _ASKED.get():
        # A redirect's target is logged before the server can know it as a secret.
        message = _LOCATION.sub(r"\1'…')", record.getMessage())
        record.msg, record.args = server.hide(message), ()
    return True


# These log URLs, headers and a proxy's login, in any program that turns logging on.
for _logger in "httpx", "httpcore.http11", "httpcore.proxy", "httpcore.socks":
    logging.getLogger(_logger).addFilter(_hide_in_log)
