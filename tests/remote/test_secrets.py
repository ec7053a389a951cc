"""No key in a URL gets past the HTTP client, however a server echoes it."""

import base64
import html
import io
import json
import traceback
import zipfile
from urllib.parse import quote, quote_plus

import pytest

from hacktrace import HacktraceError, add_label_set, load_labels
from hacktrace.runtime.http import download, without_secrets
from tests.esplora_server import EsploraServer, impatient  # noqa: F401
from tests.loopback import LoopbackServer, Reply
from tests.remote.coins import mint, pay

pytestmark = pytest.mark.usefixtures("impatient", "home")

USER, PASSWORD = "Uq7zvWk2", "Pz9&x<w Q/é7vKj"
IN_PATH, IN_QUERY = "Tk4vXz8qJw2mZr6y", "Qy3wZx7kVj9zHq5x"
LOGIN = f"{USER}:{quote(PASSWORD, '')}"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
ECHO = f"/{IN_PATH}?key={IN_QUERY} {USER}:{PASSWORD}"
TRACES = [
    secret[at : at + 6].lower()
    for secret in (USER, PASSWORD, quote(PASSWORD), html.escape(PASSWORD), IN_PATH, IN_QUERY, BASIC)
    for at in range(len(secret) - 5)
]
ECHOES = {
    "plain": ECHO,
    "percent": quote(ECHO, ""),
    "form": quote_plus(quote_plus(ECHO)),
    "every byte": "".join(f"%{byte:02x}" for byte in ECHO.encode()),
    "html": html.escape(ECHO),
    "entities": "".join(f"&#{ord(character)};" for character in ECHO),
    "json": json.dumps(ECHO).replace("/", "\\/"),
    "upper case": ECHO.upper(),
    "cut short": f"{IN_PATH[:7]}... ...{IN_QUERY[-7:]}",
    "header": f"Authorization: Basic {BASIC}",
}
PAGE = f"{ECHOES['cut short']} {BASIC} {ECHO} {ECHOES['html']} {ECHOES['percent']}".encode()
REPLIES = {
    "403": Reply(403, PAGE),
    "404": Reply(404, PAGE),
    "429": Reply(429, PAGE),
    "500": Reply(500, PAGE),
    "200": Reply(200, PAGE),
    "long": Reply(400, b"x" * 150 + PAGE),
    "yaml": Reply(200, f"tags: [*{IN_PATH}]".encode()),
    "rpc error": Reply(200, json.dumps({"error": {"code": -1, "message": ECHO}}).encode()),
    "rpc chain": Reply(
        200, json.dumps([{"id": 0, "result": {"chain": ECHO, "blocks": 1}}]).encode()
    ),
    "circle": Reply(307, headers={"Location": f"/{IN_PATH}?key={IN_QUERY}"}),
    "away": Reply(307, headers={"Location": f"http://{LOGIN}@127.0.0.1:1/{IN_PATH}"}),
    "bad location": Reply(307, headers={"Location": f"http://127.0.0.1:{IN_PATH}/"}),
    "bad header": Reply(200, headers={f"{IN_PATH} {IN_QUERY}": ""}),
}
THEFT = mint("thief")
SPLIT = pay([(THEFT, 0)], ("left", 60_000_000), ("right", 39_999_000))
TABLE = "address,label,category\na,Shop,exchange\n"


def keyed(server, file=""):
    return f"{server.origin.replace('//', f'//{LOGIN}@')}/{IN_PATH}{file}?key={IN_QUERY}"


def leaks(text):
    return [trace for trace in TRACES if trace in text.lower()]


@pytest.fixture(autouse=True)
def _nothing_is_logged_or_stored(caplog, tmp_path):
    caplog.set_level("DEBUG", logger="httpx")
    caplog.set_level("DEBUG", logger="httpcore")
    yield
    assert not leaks(" ".join(record.getMessage() for record in caplog.get_records("call")))
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert not leaks(path.name + path.read_bytes().decode(errors="replace")), path


@pytest.fixture(params=REPLIES)
def reply(request):
    return REPLIES[request.param]


@pytest.mark.parametrize("form", ECHOES)
def test_every_form_of_an_echo_is_hidden_and_the_explanation_kept(form):
    url = f"https://{LOGIN}@host/api/{IN_PATH}?key={IN_QUERY}"
    shown = without_secrets(f"Too many requests: {ECHOES[form]} Use the api less.", url)
    assert not leaks(shown)
    assert len(shown) < 75
    assert shown.startswith("Too many requests: ")
    assert shown.endswith(" Use the api less.")


def test_short_logins_and_bare_keys_are_hidden_but_ordinary_words_are_not():
    url = "https://me:pw@host/v1/prices.csv?currency=USD&c2VzYW1l=="
    assert without_secrets("some me:pw c2VzYW1l", url) == "some …:… …"
    assert without_secrets("No prices in USD: 5%25", url) == "No prices in USD: 5%25"


def test_trace(run, reply, tmp_path):
    with EsploraServer() as server:
        server._base = f"/{IN_PATH}"
        server.mine([THEFT, SPLIT])
        trace = "trace", THEFT.txid, "--esplora", keyed(server), "--out"
        server.fail(f"{SPLIT.txid}/outspends", reply)
        midway = run(*trace, tmp_path / "case")
        server.fail("", reply)
        at_once = run(*trace, tmp_path / "other")
    assert (midway.status, at_once.status) == (3, 1)
    assert server.origin in midway.err + midway.out
    assert not leaks(midway.out + midway.err + at_once.err)


def test_an_echo_beside_a_good_answer_is_not_cached(run, tmp_path):
    with EsploraServer() as server:
        server._base, document = f"/{IN_PATH}", server._document
        server._document = lambda transaction: document(transaction) | {"self": ECHO}
        server.mine([THEFT, SPLIT])
        outcome = run("trace", THEFT.txid, "--esplora", keyed(server), "--out", tmp_path / "case")
    assert outcome.status == 0


def test_webhook(run, reply, tmp_path):
    with EsploraServer() as server, LoopbackServer(lambda *_: reply) as hook:
        server.mine([THEFT])
        run("trace", THEFT.txid, "--esplora", server.url, "--out", tmp_path / "case")
        server.mine([SPLIT])
        options = "--esplora", server.url, "--once", "--webhook", keyed(hook)
        outcome = run("watch", tmp_path / "case", *options)
    assert hook.requests[0] == f"/{IN_PATH}?key={IN_QUERY}"
    assert outcome.status == (0 if reply.status == 200 and not reply.headers else 3)
    assert not leaks(outcome.out + outcome.err)


@pytest.mark.parametrize("command", ["labels", "index"])
def test_labels_add_and_index(run, reply, tmp_path, command):
    before, after = (["labels", "add"], []) if command == "labels" else (["index"], ["--index"])
    with LoopbackServer(lambda *_: reply) as server:
        outcome = run(*before, keyed(server), *after, *[tmp_path / "index"] * len(after))
    assert (outcome.status, server.origin in outcome.err) == (1, True)
    assert not leaks(outcome.out + outcome.err)


def test_a_nodes_cookie_is_hidden_too(run, tmp_path, tmp_path_factory):
    cookie = tmp_path_factory.mktemp("node") / ".cookie"
    cookie.write_text(f"{USER}:{PASSWORD}")
    with LoopbackServer(lambda _, sent, __: Reply(400, sent["Authorization"].encode())) as node:
        outcome = run("index", node.origin, "--cookie", cookie, "--index", tmp_path / "index")
    assert "HTTP 400 (Basic …)" in outcome.err


def test_a_429s_explanation_is_kept():
    busy = Reply(429, f"Only 10 requests a minute for {IN_QUERY}".encode())
    with LoopbackServer(lambda *_: busy) as server, pytest.raises(HacktraceError) as failure:
        download(keyed(server))
    assert "HTTP 429 (Only 10 requests a minute for …)" in str(failure.value)


@pytest.mark.parametrize(
    "proxy", ["http://{login}@{host}", "bad://{login}@{host}", "http://{login}"]
)
def test_a_proxys_login_is_in_no_traceback(proxy):
    refusal = Reply(407, f"{USER}:{PASSWORD} {BASIC}".encode())
    with LoopbackServer(lambda *_: refusal) as relay, pytest.raises(HacktraceError) as failure:
        download(relay.origin, proxy=proxy.format(login=LOGIN, host=relay.origin[7:]))
    assert not leaks("".join(traceback.format_exception(failure.value)))


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.mark.parametrize("suffix", ["", ".csv", ".zip"])
@pytest.mark.parametrize("content", ["table", "link", "bare list"])
def test_a_label_set_is_not_named_after_its_url(suffix, content):
    def serve(*_):
        text = {
            "table": TABLE,
            "link": f"address,label,source\na,Shop,{keyed(server)}\n",
            "bare list": "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa\n",
        }[content]
        files = {f"{IN_PATH}/l.csv": text, f"{IN_PATH}/tool.py": ""}
        return Reply(200, zipped(files) if suffix == ".zip" else text.encode())

    with LoopbackServer(serve) as server:
        added = add_label_set(keyed(server, suffix))
    assert (added.source, added.labels) == (server.origin, 1)
    assert not leaks(f"{added} {[n.fields for n in added.notices]} {load_labels().table().rows()}")


def test_files_of_one_server_are_sets_of_their_own_and_a_sanctions_list_stays_one():
    with LoopbackServer(lambda *_: Reply(200, b"1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa")) as server:
        files = "/other.txt", "/sanctioned_addresses_XBT.txt"
        assert len({add_label_set(keyed(server, file)).name for file in files}) == 2
    assert set(load_labels().table()["kind"]) == {"other", "abuse"}
