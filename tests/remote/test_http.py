import base64
import gzip
import socket
import threading
from types import SimpleNamespace

import pytest

from hacktrace import InputError, SourceError
from hacktrace.runtime import http
from hacktrace.runtime.http import Patience, Server, download
from tests.esplora_server import impatient  # noqa: F401
from tests.loopback import LoopbackServer, Reply

pytestmark = pytest.mark.usefixtures("impatient")
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def answering(*replies):
    """Gives the replies in turn, and then the last one for ever."""
    left = list(replies)
    return LoopbackServer(lambda *_: left.pop(0) if len(left) > 1 else left[0])


def test_pauses_double_and_obey_retry_after_up_to_a_limit(monkeypatch):
    pauses = []
    pause = Server._pause
    monkeypatch.setattr(Server, "_pause", lambda *a: pauses.append(pause(*a)) or 0)
    monkeypatch.setattr(Server, "_sleep", lambda *_: None)
    busy = [Reply(429, headers={"Retry-After": after}) for after in ("", "", 30, 9999, "soon")]
    with answering(*busy, Reply(200, b"ok")) as web, Server(web.origin, patience=Patience()) as s:
        assert s.ask("/", lambda answer: answer.body) == b"ok"
    assert pauses == [0.25, 0.5, 30, 120, 4]


def test_after_a_429_every_request_waits(monkeypatch):
    waits = []
    monkeypatch.setattr(Server, "_sleep", lambda _, seconds: waits.append(seconds))
    busy = Reply(429, headers={"Retry-After": 100})
    with answering(busy, Reply()) as web, Server(web.origin) as server:
        server.ask("/first", repr)
        server.ask("/second", repr)
    assert waits[-1] > 50


def test_a_public_server_that_once_said_429_is_asked_gently(monkeypatch):
    waits = []
    monkeypatch.setattr(Server, "_sleep", lambda _, seconds: waits.append(seconds))
    monkeypatch.setattr(http, "time", SimpleNamespace(monotonic=lambda: 0.0))
    with answering(Reply(429), Reply()) as web, Server(web.origin) as server:
        server._is_local = False
        for _ in range(3):
            server.ask("/", repr)
    assert waits[-3:] == [0, 0.25, 0.5]


@pytest.mark.parametrize("packed", [False, True])
def test_an_answer_past_the_limit_is_refused(packed):
    body = bytes(2_000_000)
    reply = Reply(200, gzip.compress(body), {"Content-Encoding": "gzip"})
    with answering(reply if packed else Reply(200, body)) as web:
        assert download(web.origin) == body
        with pytest.raises(SourceError, match="over the limit of 1,000,000 bytes"):
            download(web.origin, limit=1_000_000)


def test_an_answer_that_takes_too_long_is_refused():
    hurried = Patience(answer_seconds=-1)
    with (
        answering(Reply(200, b"slow")) as web,
        Server(web.origin, patience=hurried) as server,
        pytest.raises(SourceError, match="for one answer"),
    ):
        server.ask("/", repr)


def test_a_redirect_is_followed_only_on_the_named_server():
    with answering(Reply(302, headers={"Location": "/there"}), Reply(200, b"ok")) as web:
        assert download(web.origin) == b"ok"
    with answering(Reply()) as other:
        away = Reply(302, headers={"Location": other.origin})
        with answering(away) as web, pytest.raises(SourceError, match="you did not name"):
            download(web.origin)
    assert other.requests == []


def test_a_named_proxy_carries_every_request():
    with answering(Reply()) as web, answering(Reply(200, b"relayed")) as proxy:
        assert download(f"{web.origin}/file", proxy=proxy.origin) == b"relayed"
    assert (proxy.requests, web.requests) == ([f"{web.origin}/file"], [])


def test_a_socks_proxy_is_given_the_name_to_resolve():
    asked = []

    def relay(listener):
        connection, _ = listener.accept()
        with connection:
            for reply in b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6), OK:
                asked.append(connection.recv(4096))
                connection.sendall(reply)

    with answering(Reply()) as web, socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        proxy = f"socks5h://127.0.0.1:{listener.getsockname()[1]}"
        assert download(web.origin.replace("127.0.0.1", "localhost"), proxy=proxy) == b"ok"
    assert b"localhost" in asked[1]
    assert web.requests == []


def test_a_proxy_from_the_environment_does_not_see_a_local_server(monkeypatch):
    with answering(Reply(200, b"direct")) as web, answering(Reply()) as proxy:
        for name in "http_proxy", "HTTP_PROXY":
            monkeypatch.setenv(name, proxy.origin)
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        assert download(web.origin) == b"direct"


def test_credentials_are_sent_but_never_shown():
    seen = []
    with LoopbackServer(lambda _, headers, __: seen.append(headers) or Reply(403)) as web:
        url = web.origin.replace("://", "://me:p%2Fss@") + "/file?key=sesame"
        with pytest.raises(SourceError) as failure:
            download(url)
    assert base64.b64decode(seen[0]["Authorization"].split()[1]) == b"me:p/ss"
    assert str(failure.value) == f"Cannot download from {web.origin}: HTTP 403."


@pytest.mark.parametrize("url", ["127.0.0.1/api", "ftp://127.0.0.1", "http://me:se/cret@127.0.0.1"])
def test_a_malformed_url_is_refused_without_repeating_it(url):
    with pytest.raises(InputError, match="must look like") as failure:
        Server(url)
    assert "cret" not in str(failure.value)


def test_a_server_that_has_gone_fails_at_first_contact():
    with answering(Reply()) as web:
        pass
    with Server(web.origin) as server, pytest.raises(SourceError, match="Cannot connect"):
        server.ask("/", repr)
    assert server.requests == 1
