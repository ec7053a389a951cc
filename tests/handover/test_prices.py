import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from hacktrace import InputError, Unit, read_prices
from hacktrace.money.unit import BITCOIN
from hacktrace.tables.prices import parse_prices
from tests.loopback import LoopbackServer, Reply

DAY = 86_400
MIDNIGHT = 1_699_920_000  # 2023-11-14, the day of the traced theft


def prices(text, currency=None, name="BTC-USD.csv"):
    return parse_prices(Path(name), text.encode(), "BTC", currency)


def at(day, hour=12):
    return datetime(2023, 11, day, hour, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "currency"),
    [
        ("date,price\n2023-11-14,35500.5\n", "USD"),
        ("Date,Open,High,Low,Close,Adj Close,Volume\n2023-11-14,1,2,3,35500.5,4,5\n", "USD"),
        ("snapped_at,price,market_cap,total_volume\n2023-11-14 00:00:00 UTC,35500.5,1,2\n", "USD"),
        ('\ufeff"Date","Price","Open","Vol."\n"11/14/2023","35,500.5","1","9K"\n', "USD"),
        ("Kurse\nDatum;Kurs\n14.11.2023;35.500,50 €\n", "EUR"),
        ("time,PriceEUR\n1699920000000,35500.5\n", "EUR"),
        ("date,EUR,USD\n2023-11-14,1,35500.5\n", "USD"),
        ("date,symbol,close\n2023-11-14,ETH/GBP,9\n2023-11-14,BTC/GBP,35500.5\n", "GBP"),
        ("date,price\n2023-11-13,null\n2023-11-14,35500.5\n2023-11-14,35500.50\n", "USD"),
    ],
)
def test_price_files_as_they_are_downloaded(text, currency):
    read = prices(text)
    assert (read.currency, read.value(2 * 10**8, BITCOIN, at(14))) == (currency, 71_001)


@pytest.mark.parametrize(
    ("text", "currency", "cause"),
    [
        ("date,ETH-USD\n2023-11-14,5\n", None, "prices of ETH"),
        ("date,price_eur\n2023-11-14,5\n", "usd", "in EUR, not in USD"),
        ("date,price,currency\n2023-11-14,5,USD\n2023-11-15,5,EUR\n", None, "one currency"),
        ("date,price\n2023-11-14,5\n2023-11-14,6\n", None, "row 3, column 'price'"),
        ("date,price\n2023-11-14,about 5\n", None, "row 2, column 'price'"),
        ("date,price\n2023-11-14,0\n", None, "no prices"),
    ],
)
def test_prices_that_would_mislead_are_refused(text, currency, cause):
    with pytest.raises(InputError, match=cause):
        prices(text, currency)


def test_neither_coin_nor_currency_is_assumed():
    text = "date,price\n2023-11-14,5\n"
    assert prices(text, "chf", "prices.csv").currency == "CHF"
    for name, cause in (("prices.csv", "`currency="), ("eth-usd-max.csv", "prices of ETH")):
        with pytest.raises(InputError, match=cause):
            prices(text, name=name)


def test_a_missing_price_is_blank_and_never_borrowed():
    read = prices("date,price\n2023-11-16,30\n2023-11-13,10\n2023-11-14,0\n2023-11-15,\n")
    values = [read.value(10**8, BITCOIN, at(day, 0)) for day in range(12, 18)]
    assert values == [None, 10, None, None, 30, None]
    assert read.value(10**8, BITCOIN, at(13, 23)) == 10
    assert (read.latest(at(15)), read.latest(at(12))) == (at(13, 0), None)


def test_values_are_exact_in_any_unit():
    read = prices("date,price\n2023-11-14,35500.125\n")
    assert read.value(10**8, Unit("sat", 0), at(14)) == Decimal("35500.13")
    assert read.value(10**30 + 10**18, Unit("BTC", 18), at(14)) == Decimal("35500125000035500.13")


def test_a_case_keeps_its_prices_and_still_verifies(run, traced, tmp_path):
    file = tmp_path / "btc-usd.csv"
    file.write_text("date,price\n2020-01-01,7\n2023-11-14,35000\n2024-02-01,40000\n")
    done = run("prices", traced.case, file, "--json").json
    assert (done["at_theft"], done["at_latest"]) == (350_000, 400_000)
    assert (done["deposits"], done["deposits_priced"]) == (3, 1)
    assert "--overwrite" in run("prices", traced.case, file).err
    file.unlink()
    assert read_prices(traced.case).table["price"].to_list() == [35_000, 40_000]
    assert run("verify", traced.case).status == 0
    assert run("requests", traced.case, "--out", tmp_path / "out", "--json").json[
        "notice_codes"
    ] == [{"code": "deposits_unpriced", "fields": {"count": 2}}]


def test_a_server_is_asked_once_and_learns_no_times(run, traced):
    series = [{"time": MIDNIGHT + DAY * day, "EUR": 30_000 + day, "USD": 1} for day in (1, 0, -900)]
    answer = json.dumps({"prices": series, "exchangeRates": {"USDEUR": 0.9}}).encode()
    with LoopbackServer(lambda *_: Reply(body=answer)) as server:
        url = server.origin.replace("//", "//user:secret@") + "/api"
        done = run("prices", traced.case, url, "--currency", "eur", "--json").json
    assert server.requests == ["/api/v1/historical-price?currency=EUR"]
    assert (done["currency"], done["source"], done["at_theft"]) == ("EUR", server.origin, 300_000)
    assert b"secret" not in (traced.case / "prices.json").read_bytes()


@pytest.mark.parametrize("reply", [Reply(), Reply(body=b"<html>Banned</html>"), Reply(400, b"no")])
def test_a_bad_answer_leaves_the_case_as_it_was(run, traced, reply):
    with LoopbackServer(lambda *_: reply) as server:
        assert run("prices", traced.case, f"{server.origin}/btc.csv").status == 1
    assert read_prices(traced.case) is None


def test_prices_must_fit_the_case(run, traced, imported, tmp_path):
    (tmp_path / "old.csv").write_text("date,BTC price (USD)\n2020-01-01,7\n")
    assert "before the theft" in run("prices", traced.case, tmp_path / "old.csv").err
    assert "the case is in ETH" in run("prices", imported.case, tmp_path / "old.csv").err
    assert "hacktrace import" in run("prices", tmp_path / "flows.csv", tmp_path / "old.csv").err
