"""How far a trace believes a memo."""

import pytest

from hacktrace import Midgard, open_case, trace_theft, watch_cases
from tests.remote.test_midgard import DESTINATION, ETHER, action, serving, transfer
from tests.trace.chains import BTC, REST, outpoints

VAULT = ("vault", "THORChain", "defi_dex")


def memo(text):
    return bytes([0x6A, len(text)]) + text.encode(), 0


def swap(chain, coin, text=f"=:e:{DESTINATION}"):
    return chain.spend([coin], ("vault", REST), memo(text))[0]


def others_swap(chain):
    for coin in chain.strangers(3):
        swap(chain, coin)


@pytest.fixture
def loot(chain):
    return chain.fund(("thief", 10 * BTC))[0]


def test_a_memo_alone_is_possible(chain, trace, loot):
    paid = swap(chain, loot)
    traced = trace(loot)
    assert (traced.balance.swapped, traced.balance.pooled) == (0, chain.value(paid))
    assert traced.swaps["grade", "destination"].rows() == [("possible", DESTINATION)]


def test_a_false_memo_hides_nothing(chain, trace, loot):
    hidden = chain.move(swap(chain, loot))
    traced = trace(loot)
    assert traced.swaps.is_empty()
    assert outpoints(traced.unspent) == [hidden]


def test_memos_that_the_loot_pays_for_make_no_vault(chain, trace, loot):
    for part in chain.spend([loot], *[(n, BTC + n) for n in range(5)], ("rest", REST)):
        swap(chain, part)
    assert trace(loot).balance.swapped == 0


@pytest.mark.parametrize(("labels", "grade"), [([], "probable"), ([VAULT], "confirmed")])
def test_a_vault_shows_by_its_dealings_or_its_label(chain, trace, loot, labels, grade):
    others_swap(chain)
    paid = swap(chain, loot)
    chain.spend([paid], ("customer", BTC), ("vault", REST), memo("OUT:" + "AB" * 32))
    traced = trace(loot, labels=labels)
    assert traced.balance.swapped == chain.value(paid)
    assert traced.swaps["protocol", "asset", "grade"].rows() == [("THORChain", "ETH.ETH", grade)]


@pytest.mark.parametrize("kept", [50_000, 5 * BTC])
def test_a_refund_is_followed_unless_a_part_was_swapped(chain, trace, loot, kept):
    others_swap(chain)
    paid, (reserve,) = swap(chain, loot), chain.fund(("vault", 50 * BTC))
    back = "thief", chain.value(paid) - kept
    refund, *_ = chain.spend([reserve], back, ("vault", REST), memo(f"REFUND:{paid.txid.upper()}"))
    onward, traced = chain.move(refund), trace(loot)
    if kept < BTC:
        assert (outpoints(traced.unspent), traced.balance.swapped) == ([onward], 0)
    else:
        assert str(refund) in traced.swaps["detail"].item()


def test_a_refund_that_no_vault_paid_is_not_believed(chain, trace, loot):
    others_swap(chain)
    paid, (coin,) = swap(chain, loot), chain.fund(("prankster", 50 * BTC))
    back = "bystander", chain.value(paid) - 1
    chain.spend([coin], back, ("prankster", REST), memo(f"REFUND:{paid.txid.upper()}"))
    assert trace(loot).balance.swapped == chain.value(paid)


def test_midgard_confirms_a_swap(chain, run, loot, tmp_path):
    paid, index = swap(chain, loot), tmp_path / "index"
    chain.index(index)
    known = action("swap", ETHER) | {"in": [transfer("sender", BTC, "BTC.BTC", paid.txid)]}
    with serving([known]) as server:
        options = "--index", index, "--midgard", server.origin, "--json"
        (found,) = run("trace", loot, *options, "--out", tmp_path / "case").json["swaps"]
        assert (found["grade"], found["reason"]) == ("confirmed", "midgard")
        trace_theft([str(loot)], index, tmp_path / "later")
        assert run("refresh", tmp_path / "later", *options).json["swaps"] == [found]
    case = open_case(tmp_path / "case")
    case.refresh()
    assert case.verify().verified
    assert case.trace.payouts[paid.txid]["status"] == "done"
    assert case.trace.balance.swapped == chain.value(paid)
    with serving([]) as server, Midgard(server.origin) as midgard:
        assert trace_theft([str(loot)], index, midgard=midgard).balance.swapped == 0


@pytest.mark.usefixtures("home")
def test_a_swap_is_an_alert(chain, loot, tmp_path):
    others_swap(chain)
    trace_theft([str(loot)], chain.index(tmp_path / "before"), tmp_path / "case")
    swap(chain, loot)
    (found,) = watch_cases([tmp_path / "case"], chain.index(tmp_path / "after"), once=True)
    (alert,) = [each for each in found.alerts if each.kind == "swapped"]
    assert DESTINATION in alert.message


@pytest.mark.parametrize("tail", ["</script>", "\x1b[2J"])
def test_a_memo_stays_text(chain, trace_on_index, run, loot, tmp_path, tail):
    others_swap(chain)
    paid = swap(chain, loot, f"=:e:-name:0:{tail}")
    trace_on_index(loot)
    case, table, page = trace_on_index.case, tmp_path / "swaps.csv", tmp_path / "report.html"
    shown = run("path", case, paid).out + run("tx", paid, "--index", tmp_path / "index-1").out
    assert run("export", case, "--format", "csv", "--table", "swaps", "--out", table).status == 0
    assert run("report", case, "--out", page).status == 0
    assert "\x1b" not in shown + table.read_text()
    assert f"0:{tail}" not in page.read_text()
    if tail.isprintable():
        assert "-name" in shown
        assert ",'-name" in table.read_text()
