import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from hacktrace import InputError, SourceError
from hacktrace.ledger.midgard import Midgard, Payout, SwapOutcome
from hacktrace.runtime import http
from tests.loopback import LoopbackServer, Reply

TXID, PAYOUT, REFUND = "ab" * 32, "cd" * 32, "ef" * 32
SENDER, DESTINATION = "bc1q" + "s" * 38, "0x" + "aB" * 20


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(http, "PATIENCE", http.Patience(attempts=2, busy_attempts=2, first_pause=0))


def serving(actions, *, tokens=True, counts=True):
    def respond(path, *_):
        if urlsplit(path).path != "/v2/actions":
            return Reply(404, b"Not Found")
        query = dict(parse_qsl(urlsplit(path).query))
        found = [a for a in actions if query["txid"] in [t["txID"] for t in a["in"] + a["out"]]]
        start = int(query.get("nextPageToken") or query["offset"])
        page = found[start : start + int(query["limit"])]
        answer = {"actions": page, "count": str(len(found) if counts else -1)}
        if tokens:
            answer["meta"] = {"nextPageToken": str(start + len(page)) if page else ""}
        return Reply(200, json.dumps(answer).encode())

    return LoopbackServer(respond)


def ask(actions, txids=(TXID,), **options):
    with serving(actions, **options) as server, Midgard(server.origin) as midgard:
        return midgard.outcomes(txids)


def recorded(data, name):
    """The outcome of every inbound transaction in a recorded answer, by its txid's start."""
    actions = json.loads((data / f"api-answers/midgard-{name}.json").read_text())["actions"]
    outcomes = ask(actions, [action["in"][0]["txID"].lower() for action in actions])
    return {txid[:8]: outcome for txid, outcome in outcomes.items()}


def brief(outcome):
    paid = [(each.asset[:9], each.address[:8], each.amount) for each in outcome.paid_out]
    return outcome.status, outcome.protocol, paid


def transfer(address, amount, asset, txid="", **more):
    coins = [{"amount": str(amount), "asset": asset}]
    return {"address": address, "coins": coins, "txID": txid.upper(), **more}


def action(kind, *paid, status="success", memo=f"=:e:{DESTINATION}:0/1/0:t:50"):
    return {
        "type": kind,
        "status": status,
        "in": [transfer(SENDER, 10**8, "BTC.BTC", TXID)],
        "out": list(paid),
        "metadata": {kind: {"memo": memo}},
    }


ETHER = transfer(DESTINATION.lower(), 7, "ETH.ETH", PAYOUT)
BITCOIN = transfer(SENDER, 4, "BTC.BTC", REFUND)
FEE = transfer("thor1affiliate", 9, "THOR.RUNE")


def test_a_refund_beside_the_swap_of_an_affiliates_fee(data):
    (outcome,) = recorded(data, "swap").values()
    assert brief(outcome) == ("refunded", "THORChain", [("ETH.ETH", "0x54e658", 60_601_683)])
    assert outcome.paid_out[0].txid.startswith("97b19761")


def test_mayas_answers(data):
    assert {txid: brief(each) for txid, each in recorded(data, "maya").items()} == {
        "4c8a83c3": ("pending", "Maya", []),
        "224caf4d": ("done", "Maya", [("MAYA.CACA", "maya17xu", 332_973_360_360)]),
        "4cc77e1f": ("done", "Maya", [("ARB.TGT-0", "0xAA278b", 7_720_844_802_738)]),
    }


def test_recorded_refunds_and_swaps(data):
    refunds, swaps = recorded(data, "refunds"), recorded(data, "swaps-with-affiliates")
    assert [each.status for each in refunds.values()] == ["refunded"] * 50
    assert refunds["e51d98d7"].paid_out == ()
    assert brief(swaps.pop("2d382899")) == ("pending", None, [])
    assert brief(swaps["0a1cced5"]) == ("done", None, [("BNB.BNB", "bnb1uh3d", 22_954_303)])
    assert [(each.status, len(each.paid_out)) for each in swaps.values()] == [("done", 1)] * 48


def test_a_partly_refunded_swap_is_done_and_lists_both_payouts():
    paid = ETHER, FEE, BITCOIN, transfer("0xfee", 1, "ETH.ETH", "11" * 32, affiliate=True)
    payouts = (
        Payout("ETH.ETH", DESTINATION.lower(), 7, PAYOUT),
        Payout("BTC.BTC", SENDER, 4, REFUND),
    )
    assert ask([action("swap", *paid), action("refund", *paid)]) == {
        TXID: SwapOutcome("done", "THORChain", payouts)
    }


@pytest.mark.parametrize(
    ("actions", "status"),
    [
        ([action("swap", BITCOIN)], "refunded"),
        ([action("swap", FEE)], "pending"),
        ([action("swap", ETHER), action("refund", ETHER, status="pending")], "pending"),
        ([action("failed", status="failed")], "pending"),
        ([action("failed", status="failed"), action("refund", BITCOIN)], "refunded"),
        ([action("addLiquidity")], "done"),
    ],
)
def test_the_status(actions, status):
    assert ask(actions)[TXID].status == status


def test_rune_for_a_registered_name_is_not_taken_for_a_fee():
    swap = action("swap", FEE, transfer("thor1alice", 900, "THOR.RUNE"), memo="=:r:alice::t:100")
    assert ask([swap])[TXID].paid_out == (Payout("THOR.RUNE", "thor1alice", 900, None),)


def test_an_unknown_txid_and_that_of_a_payout_are_absent():
    assert list(ask([action("swap", ETHER)], ["00" * 32, PAYOUT, TXID])) == [TXID]


@pytest.mark.parametrize("options", [{}, {"tokens": False}, {"counts": False}])
def test_every_page_is_read(options):
    actions = [action("swap", transfer(DESTINATION, n, "ETH.ETH", PAYOUT)) for n in range(120)]
    assert [each.amount for each in ask(actions, **options)[TXID].paid_out] == [*range(120)]


def test_one_request_a_txid_and_a_url_may_end_in_the_version():
    with serving([action("swap", ETHER)]) as server, Midgard(server.origin + "/v2/") as midgard:
        assert list(midgard.outcomes([TXID, TXID])) == [TXID]
        with pytest.raises(InputError):
            midgard.outcomes(["abc&limit=1"])
    assert len(server.requests) == 1


def page(*actions, count="1"):
    return Reply(200, json.dumps({"actions": actions, "count": count}).encode())


@pytest.mark.parametrize(
    "reply",
    [
        Reply(404, b"Not Found"),
        Reply(500, b'{"actions":[]}'),
        Reply(429, b"slow down"),
        Reply(200, b"<html>Checking your browser</html>"),
        Reply(200, b"{}"),
        Reply(200, b'{"actions":[],"count":"0"}', hang_up_after=12),
        page(),
        page(action("swap", ETHER), count="1000000"),
        page(action("swap") | {"in": [transfer(SENDER, 1, "BTC.BTC", REFUND)]}),
        page(action("swap", transfer("\x1b[2J", 1, "ETH.ETH"))),
        page(action("swap", transfer(DESTINATION, 0.5, "ETH.ETH"))),
    ],
)
def test_a_failure_is_never_an_empty_answer(reply):
    with (
        LoopbackServer(lambda *_: reply) as server,
        Midgard(server.origin + "/secret-key-1234") as midgard,
        pytest.raises(SourceError) as failure,
    ):
        midgard.outcomes([TXID])
    assert "secret-key" not in str(failure.value)
