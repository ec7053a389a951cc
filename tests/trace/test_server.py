import pytest

from hacktrace import EsploraLedger, TraceSettings, WorseResult, trace_theft
from tests.cases import codes
from tests.esplora_server import DIALECTS, EsploraServer, impatient  # noqa: F401
from tests.trace.chains import BTC, REST, address, check_books, labels_of, outpoints

pytestmark = pytest.mark.usefixtures("impatient", "home")


def over(server, seed, out, **options):
    with EsploraLedger(server.url) as ledger:
        trace = trace_theft([str(seed)], ledger, out, overwrite=True, **options)
    check_books(trace, out)
    return trace


@pytest.fixture
def loot(chain):
    return chain.fund(("thief", 100 * BTC))[0]


def test_a_server_and_the_index_agree_at_two_requests_a_transaction(chain, loot, tmp_path):
    coin = loot
    for step in range(30):
        paid, coin = chain.spend([coin], (step, 5_010_000), (chain.fresh(), REST))
        if step % 3 == 0:
            chain.move(chain.spend([paid, *chain.strangers(9)], ("hot", REST))[0])
        elif step % 3 == 1:
            chain.move(chain.whirlpool(paid)[0])
        else:
            coin, _ = chain.spend([paid, coin, *chain.strangers(1)], ("a", REST), ("shop", 10**6))
    labels = labels_of(tmp_path, ("hot", "Kraken", "exchange"), ("shop", "Shop", "shop"))
    local = trace_theft([str(loot)], chain.index(tmp_path / "i"), tmp_path / "a", labels=labels)
    with EsploraServer(chain.transactions) as server:
        remote = over(server, loot, tmp_path / "b", labels=labels)
    assert remote.policies == local.policies
    assert remote.outputs.drop("cluster", "spent_by").equals(
        local.outputs.drop("cluster", "spent_by")
    )
    reached = {*local.outputs["txid"], *local.outputs["spent_by"].drop_nulls()}
    assert len(server.requests) <= 2 * len(reached)


def test_the_largest_value_is_followed_first(chain, loot, tmp_path):
    *small, large = chain.spend([loot], *[(n, BTC) for n in range(9)], ("large", REST))
    for _ in range(6):
        small = [chain.move(coin) for coin in small]
    for _ in range(6):
        large = chain.move(large)
    with EsploraServer(chain.transactions) as server:
        trace = over(server, loot, tmp_path / "c", settings=TraceSettings(max_transactions=7))
    assert outpoints(trace.unspent) == [large]
    assert trace.not_followed == {"budget": 9 * BTC}


@pytest.mark.parametrize("fault", ["ban page", "empty list", "crash", "proxy's 404"])
@pytest.mark.parametrize("route", ["/{paid}/outspends", "/{spend}"])
def test_a_failure_is_never_unspent(chain, loot, tmp_path, run, fault, route):
    paid = chain.move(chain.spend([loot], ("a", 40 * BTC), ("b", REST))[0])
    spend = chain.move(paid)
    with EsploraServer(chain.transactions) as server:
        server.fail(route.format(paid=paid.txid, spend=spend.txid), fault, times=None)
        command = "trace", loot, "--esplora", server.url, "--out", tmp_path / "c", "--json"
        outcome = run(*command)
    assert outcome.status == 3
    assert outcome.json["not_followed"] == {"source error": chain.value(paid)}
    assert outcome.err.count("will see") == 1
    assert run("verify", tmp_path / "c").status == 0


def test_unconfirmed_transactions_are_announced_but_not_traced(chain, loot, tmp_path):
    chain.move(loot)
    chain.fund(("thief", BTC))
    payment, spend = chain.unconfirm_last(), chain.unconfirm_last()
    with EsploraServer([*chain.transactions, spend, payment]) as server:
        trace = over(server, address("thief"), tmp_path / "c")
    assert trace.balance.unspent == trace.stolen == 100 * BTC
    assert spend.txid in trace.unspent["detail"].item()
    assert any(payment.txid in text for text in trace.notices)


def test_nothing_is_fetched_from_beyond_a_labelled_cluster(chain, loot, tmp_path):
    (beyond,) = chain.spend([chain.move(loot), *chain.fund(("hot", BTC))], ("cold", REST))
    chain.move(beyond)
    labels = labels_of(tmp_path, ("hot", "Kraken", "exchange", True))
    with EsploraServer(chain.transactions) as server:
        trace = over(server, loot, tmp_path / "c", labels=labels)
    assert trace.deposits["reason"].to_list() == ["cluster label"]
    assert not any(f"{beyond.txid}/outspends" in path for path in server.requests)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_hot_wallets_history_shows_a_deposit_forwarded_alone(chain, loot, tmp_path, dialect):
    deposit = chain.move(loot)
    swept = [chain.move(coin, "hot") for coin in (deposit, *chain.strangers(40))]
    chain.spend(swept[:5], ("customer", BTC), ("hot", REST))
    with EsploraServer(chain.transactions, dialect=dialect) as server:
        assert outpoints(over(server, loot, tmp_path / "c").deposits) == [deposit]
        server.fail("/address/", "crash", times=None)
        assert "no_history" in codes(over(server, loot, tmp_path / "d").notices)
        with pytest.raises(WorseResult):
            over(server, loot, tmp_path / "c")
