"""How many requests a server gets, and that saving them changes no answer."""

import json
from dataclasses import replace

import pytest
from bitcoin.core import CBlock, COutPoint, CTransaction, CTxIn, CTxOut, b2lx, lx
from bitcoin.core.script import CScript

from hacktrace import (
    BlockRef,
    EsploraLedger,
    Outpoint,
    SourceError,
    TraceSettings,
    open_case,
    trace_theft,
    watch_cases,
)
from hacktrace.ledger.protocol import LATEST
from tests.cases import codes
from tests.esplora_server import DIALECTS, FAULTS, EsploraServer, impatient  # noqa: F401
from tests.loopback import Reply
from tests.remote.coins import mint, pay, script
from tests.trace.chains import BTC, REST, Chain

pytestmark = pytest.mark.usefixtures("impatient", "home")

CAP = json.dumps(
    {
        "error": "Too Many Requests",
        "message": "NOTICE: You are over the limit. " + "It applies to everyone. " * 8 + "Use is "
        "capped at 500,000 requests/month and 700 requests/hour per IP.",
    }
).encode()


class BlockServer(EsploraServer):
    """Its blocks are also served raw, with a true hash and merkle root."""

    def mine_raw(self, *spends):
        """Each is what `pay` takes. Returns the transactions."""
        made, wire = [], []
        for spent, *outputs in [([], (f"miner {len(self.raw)}", 1)), *spends]:
            each = pay(spent, *outputs)
            points = [COutPoint(lx(i.outpoint.txid), i.outpoint.vout) for i in each.inputs]
            paid = [CTxOut(output.value, CScript(output.script)) for output in each.outputs]
            wire.append(CTransaction([CTxIn(point) for point in points or [COutPoint()]], paid))
            made.append(replace(each, txid=b2lx(wire[-1].GetTxid())))
        raw = CBlock(hashPrevBlock=lx(self.tip.hash), nTime=self.tip.time + 600, vtx=wire)
        block = BlockRef(self.tip.height + 1, b2lx(raw.GetHash()), raw.nTime)
        self.raw[block.hash] = raw.serialize()
        self._add([replace(each, block=block) for each in made], [block])
        return made[1:]

    def spread(self, count):
        """A theft that ends in this many unspent outputs, each of a transaction of its own."""
        (theft,) = self.mine_raw(([], ("thief", count * BTC + 1000)))
        (split,) = self.mine_raw(([(theft, 0)], *[(n, BTC) for n in range(count)]))
        moves = [([(split, n)], (f"end {n}", BTC - 1000)) for n in range(count)]
        return theft, self.mine_raw(*moves)


def wide_theft():
    """Forty branches of unequal size, each peeled six times. Every peel moves once more."""
    chain = Chain()
    (loot,) = chain.fund(("thief", 1000 * BTC))
    shares = [(chain.fresh(), (n + 1) * BTC) for n in range(39)]
    for coin in chain.spend([loot], *shares, ("last", REST)):
        for _ in range(6):
            paid = (chain.fresh(), chain.value(coin) // 10), (chain.fresh(), REST)
            peel, coin = chain.spend([coin], *paid)
            chain.move(peel)
    return chain, str(loot)


def traced_on(chain, seed, dialect, **options):
    with EsploraServer(chain.transactions, dialect=dialect) as s, EsploraLedger(s.url) as ledger:
        return trace_theft([seed], ledger, **options), len(s.requests)


def test_a_wide_trace_on_mempool_takes_little_over_one_request_a_transaction():
    chain, seed = wide_theft()
    trace, requests = traced_on(chain, seed, "mempool")
    assert trace.spends.height == 481
    assert requests <= 1.2 * 481
    assert trace.policies == trace_theft([seed], chain.memory()).policies


def test_a_budget_cuts_a_trace_at_the_same_places_on_every_server():
    chain, seed = wide_theft()
    settings = TraceSettings(max_transactions=60)
    first, *others = [traced_on(chain, seed, d, settings=settings)[0] for d in DIALECTS]
    assert first.cut_short
    assert all(each.outputs.equals(first.outputs) for each in others)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("waiting", [0, 12])
@pytest.mark.parametrize("count", [3, 10, 25, 49, 80])
def test_a_sample_of_a_history_is_the_same_on_every_server(dialect, count, waiting):
    paid = [mint("busy", 1000 + n) for n in range(count + waiting)]
    with EsploraServer(dialect=dialect) as server, EsploraLedger(server.url) as ledger:
        for each in paid[:count]:
            server.mine([each])
        for each in paid[count:]:
            server.broadcast(each)
        sample = [each.txid for each in ledger.latest(script("busy")) if each.block]
    assert sample == [each.txid for each in paid[:count][-LATEST:]]


def test_a_first_page_that_cannot_be_left_is_no_sample():
    with EsploraServer(dialect="electrum") as server, EsploraLedger(server.url) as ledger:
        server.mine([mint("busy", 1000 + n) for n in range(30)])
        server.fail("after_txid", "no such route")
        with pytest.raises(SourceError):
            ledger.latest(script("busy"))


def test_a_500_means_no_block_only_above_the_tip():
    with EsploraServer(dialect="electrum") as server, EsploraLedger(server.url) as ledger:
        server.mine()
        assert ledger.block_at(2) is None
        server.fail("/block-height/", "crash")
        with pytest.raises(SourceError):
            ledger.block_at(1)


@pytest.mark.parametrize(
    "fault", [*FAULTS, Reply(200, b"[[],[]]"), Reply(200, b'[[{"spent":false}],[{"spent":false}]]')]
)
def test_a_bad_batch_gives_way_to_single_questions(fault):
    theft = mint("thief")
    split = pay([(theft, 0)], ("left", 5), ("right", 6))
    with EsploraServer(dialect="mempool") as server, EsploraLedger(server.url) as ledger:
        server.mine([theft, split])
        server.fail("/txs/outspends", fault)
        first, second = ledger.fetch_spends([theft.txid, split.txid])
    assert (first[0].txid, second) == (split.txid, (None, None))


@pytest.mark.parametrize("dialect", ["esplora", "mempool"])
def test_an_idle_watch_of_500_outputs_stays_within_the_cap_and_misses_nothing(dialect, tmp_path):
    with BlockServer(dialect=dialect) as server:
        theft, ends = server.spread(500)
        with EsploraLedger(server.url) as ledger:
            assert trace_theft([theft.txid], ledger, tmp_path / "c").unspent.height == 500
        before = len(server.requests)
        with EsploraLedger(server.url) as ledger:
            rounds = watch_cases([tmp_path / "c"], ledger, every=0)
            for look in range(12):  # an hour: a look every five minutes, and a block every ten
                if look % 2:
                    server.mine_raw()
                found = next(rounds)
                assert (found.alerts, found.failures) == ((), ())
            assert len(server.requests) - before < 700
            assert ("mempool_not_asked" in codes(found.notices)) == (dialect == "esplora")

            moves = server.mine_raw(*[([(end, 0)], ("away", BTC - 2000)) for end in ends[::10]])
            server.mine_raw()
            told = [alert.txid for alert in next(rounds).alerts if alert.kind == "moved"]
            assert sorted(told) == sorted(each.txid for each in moves)


@pytest.fixture
def spread():
    """A server, a ledger that has asked once and repeats nothing, and three unspent outputs."""
    with BlockServer() as server, EsploraLedger(server.url, rechecks=0) as ledger:
        _, ends = server.spread(3)
        assert ledger.fetch_spends([end.txid for end in ends]) == [(None,)] * 3
        yield server, ledger, ends


def spenders_now(ledger, ends):
    ledger.tip()
    return [ledger.spenders(end.txid)[0] for end in ends]


def test_blocks_show_which_outputs_to_ask_about_again(spread):
    server, ledger, ends = spread
    (move,) = server.mine_raw(([(ends[1], 0)], ("away", 5)))
    server.mine_raw()
    before = len(server.requests)
    assert spenders_now(ledger, ends) == [None, move.txid, None]
    assert sum("outspends" in path for path in server.requests[before:]) == 1
    assert ledger.lacks == ("mempool_not_asked",)


@pytest.mark.parametrize("trouble", ["absent", "another block", "cut short", "crash"])
def test_without_the_true_block_every_output_is_asked_about(spread, trouble):
    server, ledger, ends = spread
    harmless = server.raw[server.tip.hash]
    (move,) = server.mine_raw(([(ends[1], 0)], ("away", 5)))
    served = {
        "absent": FAULTS["proxy's 404"],
        "another block": Reply(200, harmless),
        "cut short": Reply(200, server.raw[server.tip.hash][:-9]),
        "crash": FAULTS["overloaded"],
    }
    server.fail(f"{server.tip.hash}/raw", served[trouble])
    assert spenders_now(ledger, ends) == [None, move.txid, None]
    assert ledger.lacks == ()


def test_an_answer_from_a_replaced_block_does_not_stand():
    with BlockServer() as server, EsploraLedger(server.url, rechecks=0) as ledger:
        (coins,) = server.mine_raw(([], ("left", 5), ("right", 6)))
        (move,) = server.mine_raw(([(coins, 0)], ("away", 4)))
        assert spenders_now(ledger, [coins]) == [move.txid]
        server.reorg(1)
        server.mine_raw()
        server.mine_raw()
        assert spenders_now(ledger, [coins]) == [None]


def test_an_unspent_from_a_server_behind_its_own_tip_does_not_stand(spread):
    server, ledger, ends = spread
    (move,) = server.mine_raw(([(ends[0], 0)], ("away", 5)))
    server.fail("/outspends", Reply(200, b'[{"spent":false}]'), times=1)
    assert spenders_now(ledger, ends[:1]) == [None]
    server.mine_raw()
    assert spenders_now(ledger, ends[:1]) == [move.txid]


def test_a_history_is_read_again_only_when_a_block_adds_to_it(spread):
    server, ledger, ends = spread

    def history():
        ledger.tip()
        before = len(server.requests)
        txids = [each.txid for each in ledger.latest(script("end 0"))]
        return txids, any("/address/" in path for path in server.requests[before:])

    server.mine_raw()
    assert history() == ([ends[0].txid], True)
    server.mine_raw()
    assert history() == ([ends[0].txid], False)
    (spend,) = server.mine_raw(([(ends[0], 0)], ("away", 5)))
    assert history() == ([ends[0].txid, spend.txid], True)
    server.mine_raw()
    history()
    (payment,) = server.mine_raw(([(ends[1], 0)], ("end 0", 5)))
    assert history() == ([ends[0].txid, spend.txid, payment.txid], True)
    assert ledger.outputs_to(script("end 0"))[-1] == Outpoint(payment.txid, 0)


def test_outputs_take_turns_so_that_each_unconfirmed_spend_is_seen(tmp_path):
    with BlockServer() as server, EsploraLedger(server.url, rechecks=2) as ledger:
        theft, ends = server.spread(6)
        trace_theft([theft.txid], ledger, tmp_path / "c")
        for end in ends:
            server.broadcast(pay([(end, 0)], ("away", BTC - 2000)))
        rounds = watch_cases([tmp_path / "c"], ledger, every=0)
        told = [len(next(rounds).alerts) for _ in range(4)]
    assert (max(told), sum(told)) == (2, 6)


def cap_after(server, requests):
    server.recover()
    limit = len(server.requests) + requests
    server.before_request = lambda path: (
        len(server.requests) > limit and server.fail("", Reply(429, CAP))
    )


def test_a_trace_stops_at_an_hourly_cap_and_each_hour_takes_it_further(run, tmp_path):
    case = tmp_path / "c"
    with BlockServer() as server:
        theft, _ = server.spread(150)
        cap_after(server, 120)
        outcome = run("trace", theft.txid, "--esplora", server.url, "--out", case)
        assert outcome.status == 3
        said = " ".join((outcome.out + outcome.err).split())
        for words in "700 requests an hour", "700 requests/hour per IP", "up to an hour", "--node":
            assert words in said
        assert len(server.requests) < 120 + 20
        for _ in range(3):
            server.mine_raw()
            cap_after(server, 120)
            outcome = run("refresh", case, "--esplora", server.url)
    assert outcome.status == 0
    assert open_case(case).trace.unspent.height == 150


@pytest.mark.parametrize(("headers", "later"), [({}, 1), ({"Retry-After": 1800}, 0)])
def test_a_server_at_its_cap_is_left_alone(headers, later):
    with EsploraServer() as server, EsploraLedger(server.url) as ledger:
        server.fail("", Reply(429, CAP, headers))
        for _ in range(2):
            before = len(server.requests)
            with pytest.raises(SourceError, match="30 minutes" if headers else "an hour before"):
                ledger.tip()
        assert len(server.requests) - before == later
