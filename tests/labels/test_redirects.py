"""OFAC's server hands each download over to a signed address on another host."""

import logging

import pytest

from hacktrace import SourceError, add_label_set, load_labels
from hacktrace.runtime.http import may_redirect
from tests.loopback import LoopbackServer, Reply

ADDRESS = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"
SDN = f"""<sdnList><sdnEntry><lastName>SOMEONE</lastName><idList><id>
<idType>Digital Currency Address - XBT</idType><idNumber>{ADDRESS}</idNumber>
</id></idList></sdnEntry></sdnList>""".encode()
SIGNATURE = "9f8e7d6c5b4a39281706"


def redirecting(bucket):
    signed = f"{bucket.origin}/Published/SDN.XML?X-Amz-Expires=3600&X-Amz-Signature={SIGNATURE}"
    headers = {"Location": signed.replace("//", "//me:sesame@"), "Set-Cookie": "session=sesame"}
    return LoopbackServer(lambda *_: Reply(302, headers=headers))


def with_login(server):
    return f"{server.origin.replace('//', '//me:sesame@')}/exports/SDN.XML?key=sesame"


def test_a_signed_address_is_followed_without_credentials_and_is_not_kept(run, home, caplog):
    caplog.set_level(logging.DEBUG)
    seen = []
    with (
        LoopbackServer(lambda _, sent, __: seen.append(sent) or Reply(200, SDN)) as bucket,
        redirecting(bucket) as ofac,
    ):
        outcome = run("labels", "add", with_login(ofac), "--json")
    assert (outcome.json["labels"], outcome.json["source"]) == (1, ofac.origin)
    assert load_labels().verdicts([ADDRESS])[ADDRESS].name == "SOMEONE"
    assert SIGNATURE in bucket.requests[0]
    assert {"authorization", "cookie", "referer"}.isdisjoint(map(str.lower, seen[0]))
    assert "sesame" not in f"{seen[0]} {bucket.requests}"
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    everything = f"{outcome} {caplog.text} {stored} {load_labels().table().rows()}"
    assert SIGNATURE[:8] not in everything


@pytest.mark.parametrize("status", [200, 403])
def test_an_echo_of_the_signature_is_not_shown(run, home, status):
    echo = Reply(status, f"refused,{SIGNATURE}\na,b\n".encode())
    with LoopbackServer(lambda *_: echo) as bucket, redirecting(bucket) as ofac:
        outcome = run("labels", "add", with_login(ofac))
    assert outcome.status == 1
    assert "refused" in outcome.err
    assert SIGNATURE[:8] not in outcome.err


def test_two_servers_that_redirect_to_each_other_are_given_up(home):
    with (
        LoopbackServer(lambda *_: Reply(302, headers={"Location": other.origin})) as one,
        LoopbackServer(lambda *_: Reply(302, headers={"Location": one.origin})) as other,
        pytest.raises(SourceError, match="circle"),
    ):
        add_label_set(one.origin)


@pytest.mark.parametrize(
    ("url", "target", "allowed"),
    [
        ("https://a.example", "https://b.example", True),
        ("http://a.example", "https://b.example", True),
        ("https://a.example", "http://b.example", False),
        ("https://a.example", "ftp://b.example", False),
        ("https://a.example", "https://localhost", False),
        ("https://a.example", "https://192.0.2.1", False),
    ],
)
def test_which_redirects_are_allowed(url, target, allowed):
    """Only the rule is asked. Nothing connects."""
    assert may_redirect(url, target) is allowed
