"""A proxy's fault is put down to the proxy."""

import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from hacktrace import EsploraLedger, SourceError, add_label_set
from hacktrace.runtime import http
from tests.loopback import LoopbackServer, Reply

WELCOME = b"\x05\x00"
SILENCE = None
FAULTS = {
    "hangs up": ([b""], "hung up"),
    "hangs up later": ([WELCOME, b""], "hung up"),
    "speaks HTTP": ([b"HTTP/1.0 400 Bad Request\r\n\r\n"], "does not answer as a SOCKS5 proxy"),
    "waits for a line of HTTP": ([SILENCE], "may not be a SOCKS5 proxy"),
    "wants a login": ([b"\x05\xff"], "refused the login"),
    "finds no route": ([WELCOME, b"\x05\x04\x00\x01" + bytes(6)], "Host unreachable"),
    "is not running": (None, "Cannot connect to the proxy"),
}


@pytest.fixture(autouse=True)
def _hurried(monkeypatch, home):
    patience = http.Patience(attempts=2, first_pause=0, silence_seconds=0.5)
    monkeypatch.setattr(http, "PATIENCE", patience)


@contextmanager
def proxy_that_says(replies):
    """Its host and port. Without replies, the port is held but nothing listens on it."""

    def serve():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    for reply in replies:
                        connection.recv(4096)
                        connection.recv(1) if reply is SILENCE else connection.sendall(reply)

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if replies:
            listener.listen()
            threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("command", ["labels", "trace"])
def test_a_failing_socks_proxy_gives_one_message_with_the_cause(run, tmp_path, command, fault):
    replies, cause = FAULTS[fault]
    with LoopbackServer(lambda *_: Reply()) as web, proxy_that_says(replies) as proxy:
        arguments = {
            "labels": ["labels", "add", web.origin],
            "trace": ["trace", "ab" * 32, "--esplora", web.origin, "--out", tmp_path / "case"],
        }
        outcome = run(*arguments[command], "--proxy", f"socks5h://{proxy}")
    (message,) = [line for line in outcome.err.splitlines() if line.startswith("Error")]
    assert outcome.status == 1
    assert f"proxy at {proxy}" in message
    assert cause in message
    assert (web.origin in message) == (fault == "finds no route")
    assert web.requests == []


def test_an_http_proxy_that_is_not_running_is_named_without_its_login():
    with (
        LoopbackServer(lambda *_: Reply()) as web,
        proxy_that_says(None) as proxy,
        pytest.raises(SourceError, match=f"proxy at {proxy}") as failure,
    ):
        add_label_set(web.origin, proxy=f"http://someone:sesame@{proxy}")
    assert "sesame" not in str(failure.value)


def test_an_http_proxy_that_refuses_a_tunnel_is_named():
    with (
        LoopbackServer(lambda *_: Reply()) as web,
        proxy_that_says([b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n"]) as proxy,
        pytest.raises(SourceError, match=f"proxy at {proxy}.*403"),
    ):
        add_label_set(web.origin.replace("http", "https"), proxy=f"http://{proxy}")


def test_a_server_that_is_not_running_is_not_put_down_to_a_proxy():
    with proxy_that_says(None) as server, pytest.raises(SourceError) as failure:
        EsploraLedger(f"http://{server}", cache=False).tip()
    assert server in str(failure.value)
    assert "proxy" not in str(failure.value)
