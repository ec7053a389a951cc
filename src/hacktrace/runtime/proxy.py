"""Telling a proxy's faults from a server's. httpx reports both alike, or not at all."""

from typing import Any

lazy import httpx

_GREETING_SECONDS = 10.0
"""A SOCKS proxy answers the greeting by itself, so it has no reason to be slow."""
_CHECK = "Check that it is running, and that its URL has the right scheme and port."


class ProxyFault(Exception):
    """Its message is complete. `passing` is true if the proxy itself is known to work."""

    def __init__(self, message: str, *, passing: bool = False) -> None:
        super().__init__(message)
        self.passing = passing


class ProxyWatch:
    """Follows one request through httpcore's `trace` events, and raises `ProxyFault`.

    The events also show a proxy that comes from the environment.
    """

    def __init__(self, url: httpx.URL, server: str, silence_seconds: float) -> None:
        port = url.port or (443 if url.scheme == "https" else 80)
        self._direct = url.raw_host.decode(), port
        self._server, self._silence_seconds = server, silence_seconds
        self._handshake: _Handshake | None = None
        self.proxy: str | None = None
        """Its host and port, if this request opened a connection to one."""

    def __call__(self, event: str, details: dict[str, Any]) -> None:
        match event.partition(".")[2]:
            case "connect_tcp.started" if (details["host"], details["port"]) != self._direct:
                self.proxy = f"{details['host']}:{details['port']}"
            case "connect_tcp.failed" if self.proxy:
                cause = str(details["exception"]).rstrip(".")
                raise ProxyFault(f"Cannot connect to the proxy at {self.proxy}: {cause}. {_CHECK}")
            case "setup_socks5_connection.started":
                self._handshake = _Handshake(details["stream"], self._silence_seconds)
                details["stream"] = self._handshake
            case "setup_socks5_connection.failed" if self._handshake:
                self._handshake.stream.close()
                if isinstance(details["exception"], Exception):
                    raise self._fault(details["exception"], self._handshake.replies)

    def _fault(self, error: Exception, replies: list[bytes]) -> ProxyFault:
        proxy, kind = f"The proxy at {self.proxy}", type(error).__name__
        if kind.endswith("Timeout") and replies:
            return ProxyFault(f"{proxy} did not reach {self._server} in time.", passing=True)
        if kind.endswith("Timeout"):
            return ProxyFault(f"{proxy} is silent, so it may not be a SOCKS5 proxy. {_CHECK}")
        if kind in ("ReadError", "WriteError") or b"" in replies:
            return ProxyFault(f"{proxy} hung up during the SOCKS5 handshake. {_CHECK}")
        if kind != "ProxyError":
            return ProxyFault(f"{proxy} does not answer as a SOCKS5 proxy does. {_CHECK}")
        if "could not connect" in str(error):
            cause = str(error).rpartition(": ")[2].rstrip(".")
            return ProxyFault(f"{proxy} could not reach {self._server}: {cause}.", passing=True)
        return ProxyFault(f"{proxy} refused the login. Check the user and password in its URL.")


class _Handshake:
    """httpcore reads a SOCKS proxy's replies without a time limit, so this stream adds one."""

    def __init__(self, stream: Any, silence_seconds: float) -> None:
        self.stream, self._seconds = stream, silence_seconds
        self.replies: list[bytes] = []

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self.stream.write(buffer, self._seconds)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        seconds = self._seconds if self.replies else min(self._seconds, _GREETING_SECONDS)
        self.replies.append(self.stream.read(max_bytes, seconds))
        return self.replies[-1]
