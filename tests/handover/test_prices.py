import json
from contextlib import nullcontext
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
        ("Date,Open,High,Low,Close,Adj Close,Volume\n2023-11-13,1,2,3,35500.5,4,5\n", "USD"),
        ("snapped_at,price,market_cap,total_volume\n2023-11-14 00:00:00 UTC,35500.5,1,2\n", "USD"),
        ('\ufeff"Date","Price","Open","Vol."\n"11/13/2023","35,500.5","1","9K"\n', "USD"),
        ("Kurse\nDatum;Kurs\n14.11.2023;35.500,50 €\n", "EUR"),
        ("time,PriceEUR\n1699920000000,35500.5\n", "EUR"),
        ("date,EUR,USD\n2023-11-14,1,35500.5\n", "USD"),
        ("date,symbol,close\n2023-11-13,ETH/GBP,9\n2023-11-13,BTC/GBP,35500.5\n", "GBP"),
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
    text = "date,price\n2023-11-14,32000\n"
    assert prices(text, "chf", "prices.csv").currency == "CHF"
    for name, cause in (("prices.csv", "`currency="), ("eth-usd-max.csv", "prices of ETH")):
        with pytest.raises(InputError, match=cause):
            prices(text, name=name)


def test_a_missing_price_is_blank_and_never_borrowed():
    read = prices("date,price\n2023-11-16,3e4\n2023-11-13,1e4\n2023-11-14,0\n2023-11-15,\n")
    values = [read.value(10**8, BITCOIN, at(day, 0)) for day in range(12, 18)]
    assert values == [None, 10_000, None, None, 30_000, None]
    assert read.value(10**8, BITCOIN, at(13, 23)) == 10_000
    assert (read.latest(at(15)), read.latest(at(12))) == (at(13, 0), None)


def test_values_are_exact_in_any_unit():
    read = prices("date,price\n2023-11-14,35500.125\n")
    assert read.value(10**8, Unit("sat", 0), at(14)) == Decimal("35500.13")
    assert read.value(10**30 + 10**18, Unit("BTC", 18), at(14)) == Decimal("35500125000035500.13")


def test_a_case_keeps_its_prices_and_still_verifies(run, traced, tmp_path):
    file = tmp_path / "btc-usd.csv"
    file.write_text("date,price\n2020-01-01,7000\n2023-11-14,35000\n2024-02-01,40000\n")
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
    (tmp_path / "old.csv").write_text("date,BTC price (USD)\n2020-01-01,7000\n")
    assert "before the theft" in run("prices", traced.case, tmp_path / "old.csv").err
    assert "the case is in ETH" in run("prices", imported.case, tmp_path / "old.csv").err
    assert "hacktrace import" in run("prices", tmp_path / "flows.csv", tmp_path / "old.csv").err


@pytest.fixture
def march(run, data, tmp_path):
    """10 BTC stolen on 1 March 2023, of which 4 reach an exchange on 1 April."""
    roles = ["--sources", "thief", "--services", "exch"]
    assert run("import", data / "small/00-case.csv", *roles, "--out", tmp_path / "c").status == 0
    return tmp_path / "c"


@pytest.mark.parametrize(
    ("name", "options", "in_april"),
    [
        ("07-monthly-prices.csv", ["--date-order", "mdy", "--currency", "USD"], 30_000),
        ("12-XBTUSD_1440.csv", [], 29_000),
    ],
)
def test_a_close_is_not_used_before_its_period_ends(run, data, march, name, options, in_april):
    done = run("prices", march, data / "small" / name, *options, "--json").json
    assert (done["at_theft"], done["currency"]) == (200_000, "USD")
    assert [notice["code"] for notice in done["notice_codes"]] == ["prices_at_period_end"]
    deposited = datetime(2023, 4, 1, 12, tzinfo=UTC)
    assert read_prices(march).value(10**8, BITCOIN, deposited) == in_april


def test_another_coins_series_is_refused_whatever_its_name(run, data, march, tmp_path):
    (tmp_path / "btc.csv").write_bytes((data / "small/08-ada-usd-max.csv").read_bytes())
    for file in (data / "small/08-ada-usd-max.csv", tmp_path / "btc.csv"):
        assert run("prices", march, file, "--currency", "USD").status == 1
    assert read_prices(march) is None


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("date,close\n2023-11-13,30000\n", [(14, 0, 30_000)]),
        ("date,average price\n2023-11-13,30000\n", [(14, 0, 30_000)]),
        ("date,open,close\n2023-11-13,29000.5,30000\n", [(13, 0, 29_000.5), (14, 0, 30_000)]),
        ("date,close\n2023-11-06,3e4\n2023-11-13,4e4\n", [(13, 0, 30_000), (20, 0, 40_000)]),
        ("date,close\n2023-11-02,3e4\n2023-11-20,4e4\n", [(3, 0, 30_000), (21, 0, 40_000)]),
        ("date,close\n2023-10-01,3e4\n2023-11-01,\n", [(1, 0, 30_000)]),
        ("time,close\n2023-11-13 04:00,3e4\n2023-11-13 08:00,\n", [(13, 8, 30_000)]),
        ("timestamp,close\n2023-11-13T23:59:59.999Z,30000\n", [(14, 0, 30_000)]),
        ("date,close\n2023-11-13,3e4\n2070-11-12,4e4\n2070-11-13,4e4\n", [(14, 0, 30_000)]),
        ("1699833600000,29000,31000,28000,30000,5,9,9\n", [(13, 0, 29_000), (14, 0, 30_000)]),
        ("1699833600,28000,31000,29000,30000,5\n", [(13, 0, 29_000), (14, 0, 30_000)]),
        ("2023-11-13;30000\n", [(13, 0, 30_000)]),
    ],
)
def test_each_price_is_dated_when_it_was_known(text, known):
    assert prices(text).table.rows() == [(at(day, hour), price) for day, hour, price in known]


def test_a_theft_on_the_first_day_of_the_closes_has_no_value_and_says_so(run, march, tmp_path):
    (tmp_path / "btc-usd.csv").write_text("date,close\n2023-03-01,23000\n")
    done = run("prices", march, tmp_path / "btc-usd.csv", "--json").json
    assert (done["at_theft"], done["notice_codes"][-1]["code"]) == (None, "theft_unpriced")


def test_a_slip_in_a_long_series_is_left_out():
    rows = [f"2023-11-{day:02},{35 if day == 14 else 35_000}" for day in range(1, 30)]
    read = prices("\n".join(["date,price", *rows]))
    assert (read.value(10**8, BITCOIN, at(14)), read.table.height) == (None, 28)
    assert [(each.code, each.fields["row"]) for each in read.notices] == [
        ("prices_implausible", 15)
    ]


@pytest.mark.parametrize(
    ("asset", "name", "row", "fits"),
    [
        ("BTC", "BTC-JPY.csv", "2023-11-14,5400000", True),
        ("BTC", "BTC-USD.csv", "2023-11-14,5400000", False),
        ("BTC", "BTC-USD.csv", "2010-08-01,0.06", True),
        ("ETH", "in-usd.csv", "2023-11-14,35000", False),
        ("USDT", "in-usd.csv", "2023-11-14,2000", False),
        ("SOL", "ada-usd-max.csv", "2023-11-14,0.35", False),
        ("ADA", "ada-usd-max.csv", "2023-11-14,0.35", True),
    ],
)
def test_a_series_must_fit_its_asset_and_currency(asset, name, row, fits):
    with nullcontext() if fits else pytest.raises(InputError, match=f"file of {asset} prices"):
        parse_prices(
            Path(name), f"date,price\n{row}\n".encode(), asset, "JPY" if "JPY" in name else "USD"
        )
