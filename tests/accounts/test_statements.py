"""One account's statement, and several joined into a ledger."""

import random
from pathlib import Path

import pytest

from hacktrace import (
    AccountSettings,
    Decision,
    Dialect,
    ReadingOptions,
    import_case,
    open_case,
    trace_accounts,
)
from tests.accounts.test_rules import held
from tests.cases import codes
from tests.tables.rows import notices_of, rows_of

DAY_1, DAY_2 = "2024-03-01 00:00:00", "2024-03-02 00:00:00"
VICTIM = """Account number: V1
Date,Transaction ID,Counterparty,Debit,Credit,Balance
2024-02-28,900,Employer,,2000,2500
2024-03-01,901,M1,1000,,1500
"""
MULE = """Date,Account,Transaction ID,Counterparty,Amount,Balance
2024-03-01,M1,17,Shop,-300,200
2024-03-01,M1,18,V1,1000,1200
2024-03-01,M1,19,Exchange,-900,300
"""


def read(paths, sources=("Ann",), **dialect):
    return import_case(paths, None, ReadingOptions(sources, dialect=Dialect(**dialect)))


def trace(paths, seed="V1:M1", out=None, balances=None, **dialect):
    reading = ReadingOptions(services=["Exchange"], dialect=Dialect(**dialect))
    settings = AccountSettings((seed,), policy="libr")
    return trace_accounts(paths, settings, out, opening_balances=balances, reading=reading)


@pytest.mark.parametrize(
    ("header", "receipt", "payment"),
    [
        ("Counterparty,Debit,Credit", "Ann,,1300.50", "Cy,120,"),
        ("Counterparty,Debit,Credit", 'Ann,0.00,"1,300.50"', "Cy,-120.00,0.00"),
        ("Payee,Money Out,Money In,Balance", "Ann,-,1300.50,1300.50", "Cy,120,-,1180.50"),
        ("Counter Party,Amount", "Ann,1300.50", "Cy,-120"),
        ("Counterparty,Amount", 'Ann,"+ $1,300.50"', "Cy,- $120.00"),
        ("Counterparty,Amount", "Ann,1300.50", "Cy,(120.00)"),
        ("Counterparty,Amount", 'Ann,"1.300,50"', 'Cy,"120,00-"'),
        ("Counterparty,Amount", "Ann,1300.50 CR", "Cy,120.00 DR"),
        ("Name,Amount,Memo", "Ann,1300.50,hello", "Cy,−120,"),
        ("Counterparty,Amount,Direction", "Ann,1300.50,IN", "Cy,120,OUT"),
        ("Counterparty,Amount,Dr/Cr", "Ann,1300.50,C", "Cy,-120,D"),
        ("Name,Type,Amount", "Ann,Credit,1300.50", "Cy,Debit,120"),
        ("Description,Amount", "Incoming from Ann,1300.50", "Transfer to Cy,-120"),
        ("Description,Amount", "Payment from Ann,1300.50", "Payment to Cy,120"),
        ("Counterparty,Amount,Status", "Ann,1300.50,Success", "Cy,-120,Success"),
    ],
)
def test_each_way_to_write_a_statement(files, header, receipt, payment):
    paths = files(bo=f"Date,{header}\n2024-03-01,{receipt}\n2024-03-02,{payment}\n")
    expected = [(DAY_1, "Ann", "Bo", "1300.5"), (DAY_2, "Bo", "Cy", "120")]
    assert rows_of(read(paths, statement_of="Bo")) == expected


@pytest.mark.parametrize(
    "content",
    [
        '"Datum";"Naam / Omschrijving";"Rekening";"Tegenrekening";"Code";"Af Bij";"Bedrag (EUR)";'
        '"Mutatiesoort";"Mededelingen";"Saldo na mutatie";"Tag"\n'
        '"20240302";"C. Smit";"Bo";"Cy";"GT";"Af";"120,00";"Online bankieren";"";"180,00";""\n'
        '"20240301";"A. Vos";"Bo";"Ann";"OV";"Bij";"300,00";"Overschrijving";"";"300,00";""\n',
        '"IBAN/BBAN","Munt","BIC","Volgnr","Datum","Rentedatum","Bedrag","Saldo na trn",'
        '"Tegenrekening IBAN/BBAN","Naam tegenpartij","Code","Omschrijving-1"\n'
        '"Bo","EUR","RABONL2U","1","2024-03-01","2024-03-01","+300,00","+300,00","Ann","A","cb",""\n'
        '"Bo","EUR","RABONL2U","2","2024-03-02","2024-03-02","-120,00","+180,00","","Cy","bc",""\n',
        '"Booking Date","Value Date","Partner Name","Partner Iban",Type,"Payment Reference",'
        '"Account Name","Amount (EUR)","Original Amount","Original Currency","Exchange Rate"\n'
        '2024-03-01,2024-03-01,"A. Vos",Ann,"Credit Transfer",,"Main Account",300.00,,,\n'
        '2024-03-02,2024-03-02,Cy,,Presentment,,"Main Account",-120.00,130.00,USD,0.923\n',
        "Date,Counter Party,Reference,Type,Amount (EUR),Balance (EUR),Spending Category,Notes\n"
        ",Opening Balance,,,,0.00,,\n2024-03-01,Ann,,FASTER PAYMENT,300.00,300.00,INCOME,\n"
        "2024-03-02,Cy,,CARD,-120.00,180.00,GENERAL,\n",
    ],
    ids=["ING", "Rabobank", "N26", "Starling"],
)
def test_banks_own_exports(files, content):
    subnetwork = read(files(bo=content), statement_of=None if "atum" in content else "Bo")
    assert rows_of(subnetwork) == [(DAY_1, "Ann", "Bo", "300"), (DAY_2, "Bo", "Cy", "120")]
    assert (subnetwork.unit.name, subnetwork.notices) == ("EUR", ())


def test_a_walletexplorer_export_names_its_wallet_and_its_fees(data):
    path, wallet = data / "small" / "13-walletexplorer.csv", "00aa00aa00aa00aa"
    subnetwork = read([path], ())
    assert {row[1:] for row in rows_of(subnetwork)} == {
        ("00cc00cc00cc00cc", wallet, "1"),
        (wallet, "00bb00bb00bb00bb", "0.4"),
        (wallet, "", "0.0001"),
    }
    assert subnetwork.nodes["label"].drop_nulls().to_list() == ["Madeup.example"]
    found = trace([path], "t1")
    assert (found.subnetwork.unit.name, found.balance.fees) == ("BTC", 10_000)
    assert held(found) == {wallet: 0.5999, "00bb00bb00bb00bb": 0.4}
    assert "no_opening_balances" in codes(found.notices)
    assert found.books.opening.rows() == [(wallet, 0)]


def test_descriptions_that_name_the_parties(data):
    subnetwork = read([data / "small" / "17-one-account-statement.csv"], (), statement_of="B")
    expected = [("Payer A", "B", "300"), ("B", "Payee C", "120")]
    assert [row[1:] for row in rows_of(subnetwork)] == expected
    assert "parties_from_descriptions" in codes(subnetwork.notices)


def test_cash_that_is_drawn_does_not_come_back(files):
    paths = files(bo="Date,Counterparty,Amount\n2024-03-01,Ann,9\n2024-03-02,,-9\n2024-03-03,,9\n")
    assert held(trace(paths, "Ann", statement_of="Bo")) == {"unnamed payee of Bo": 9}


@pytest.mark.parametrize("newest_first", [False, True])
def test_running_balances_give_the_order_and_the_opening_balance(files, newest_first):
    header, *rows = MULE.splitlines()
    mule = "\n".join([header, *rows[:: -1 if newest_first else 1]])
    found = trace(files(victim=VICTIM, mule=mule), out="case")
    assert held(found) == held(found, "lower") | {"M1": 300} == {"Exchange": 700, "M1": 300}
    assert held(found, "upper") == {"Exchange": 900, "M1": 300}
    assert dict(found.books.opening.rows()) == {"M1": 50_000, "V1": 50_000}
    assert notices_of(found)["seen_from_both_sides"] == {"count": 1}
    assert open_case("case").verify().differences == ()


def test_a_given_opening_balance_wins(files):
    *paths, balances = files(victim=VICTIM, mule=MULE, balances="account,balance\nM1,600.001\n")
    opening = trace(paths, balances=balances).books.opening
    assert dict(opening.rows()) == {"M1": 600_001, "V1": 500_000}


def test_a_balance_that_does_not_add_up_is_not_used(files):
    found = trace(files(mule=MULE.replace("-900,300", "-900,250")))
    assert notices_of(found)["balance_does_not_add_up"] == {"file": "mule.csv", "row": 4}
    assert found.books.opening.is_empty()
    found = trace(files(mule=MULE.replace("-900,300", "-900,n/a")))
    assert "balance_unreadable" in codes(found.notices)


def test_a_payment_that_arrives_days_later_counts_once(files):
    found = trace(files(victim=VICTIM, mule=MULE.replace("03-01", "03-04")))
    assert (found.stolen, held(found)) == (100_000, {"Exchange": 700, "M1": 300})


def test_equal_payments_each_count_and_overlapping_statements_do_not(files):
    victim = VICTIM + "2024-03-01,902,M1,1000,,500\n"
    mule = MULE + "2024-03-02,M1,20,V1,1000,1300\n"
    found = trace(files(victim=victim, early=MULE, mule=mule))
    assert found.stolen == 200_000
    assert dict(found.books.opening.rows())["M1"] == 50_000


def test_a_missing_month_is_pointed_out(files):
    later = MULE.splitlines()[0] + "\n2024-05-01,M1,40,Shop,-10,40\n"
    found = trace(files(march=MULE, may=later))
    gap = {"file": "march.csv", "other_file": "may.csv"}
    assert notices_of(found)["statements_have_a_gap"] == gap
    assert found.books.opening.is_empty()


def test_one_file_with_both_sides_of_each_payment(files):
    both = MULE + "2024-03-01,V1,901,M1,-1000,1500\n"
    assert trace(files(bank=both)).stolen == 100_000


def test_a_statement_joins_a_file_of_transfers(files):
    wires = "time,from,to,amount\n2024-02-20 09:00:07,Aunt,M1,50\n2024-03-01 10:00:07,V1,M1,1000\n"
    found = trace(files(wires=wires, mule=MULE))
    assert (found.stolen, held(found)) == (100_000, {"Exchange": 700, "M1": 300})
    assert dict(found.books.opening.rows()) == {"M1": 45_000}


def test_an_account_without_a_statement_is_not_said_to_hold_anything_for_certain(files):
    found = trace(files(victim=VICTIM), out="case")
    assert (held(found), held(found, "lower")) == ({"M1": 1000}, {})
    assert notices_of(found)["no_statement"] == {"count": 1}
    assert open_case("case").verify().differences == ()


def test_statements_that_disagree_on_the_order_still_conserve(files):
    header = "Date,Account,Counterparty,Amount,Balance\n"
    a = header + "2024-03-01,A,V1,50,60\n2024-03-02,A,B,-20,40\n2024-03-02,A,B,5,45\n"
    b = header + "2024-03-01,B,Job,7,17\n2024-03-02,B,A,-5,12\n2024-03-02,B,A,20,32\n"
    found = trace(files(a=a, b=b), "V1", "case")
    assert sum(held(found).values()) == 50
    assert open_case("case").verify().differences == ()


def test_the_command_takes_several_ledgers_and_remembers_them(files, run, monkeypatch):
    bare = VICTIM.partition("\n")[2]
    files(victim=bare, mule=MULE, shop="Date,Counterparty,Amount\n2024-03-05,Far,-1\n")
    ledgers = "--ledger", "victim.csv", "--ledger", "mule.csv", "--ledger", "shop.csv"
    owners = "--statement-of", "victim.csv=V1", "--statement-of", "shop.csv=Other"
    done = run(
        "trace", "V1:M1", *ledgers, *owners, "--services", "Exchange", "--out", "c", "--json"
    )
    assert done.json["balance"]["services"] == 75_000
    assert "Other" not in Path("c/accounts.json").read_text()
    Path("mule.csv").write_text(MULE + "2024-03-09,M1,20,Exchange,-300,0\n")
    monkeypatch.chdir("c")
    assert run("refresh", ".", "--json").json["balance"]["services"] == 100_000
    after = open_case(".").decide(Decision("stop", "19", "why")).after
    assert (after.balance.services, after.balance.not_followed) == (25_000, 75_000)
    assert open_case(".").verify().differences == ()


def test_money_is_not_spent_before_it_arrives(files):
    mule = MULE.replace("03-01,M1,17", "03-02,M1,17").replace("03-01", "03-04")
    paths = files(victim=VICTIM, mule=mule)
    trace(paths[0], out="case")
    found = open_case("case").refresh(paths).after
    assert held(found, "upper") == {"Exchange": 900, "M1": 300}


def test_a_payment_that_its_payer_books_late_is_still_followed(files):
    found = trace(files(victim=VICTIM.replace("03-01", "03-02"), mule=MULE))
    assert held(found) == {"Exchange": 700, "M1": 300}


def test_daily_payments_that_each_take_a_day_count_once(files):
    header, days = "Date,Account,Counterparty,Amount\n", range(10, 22)
    victim = header + "".join(f"2024-03-{day},V1,M1,-50\n" for day in days)
    mule = header + "".join(f"2024-03-{day + 1},M1,V1,+50\n" for day in days)
    assert trace(files(victim=victim, mule=mule)).stolen == 60_000


@pytest.mark.parametrize("seed", range(15))
def test_statements_with_only_dates_give_what_exact_times_do(files, seed):
    rng = random.Random(seed)
    balances = {name: rng.choice([0, 7, 100]) for name in ("V1", "M1", "a", "b")}
    opening = "account,balance\n" + "".join(f"{name},{b}\n" for name, b in balances.items())
    ledger, rows = "time,from,to,amount\n", {name: [] for name in balances}
    moves = [(1, name, "shop", 1) for name in balances] + [(2, "V1", "M1", 40)]
    moves += [(2 + n // 7, *rng.sample(["M1", "a", "b"], 2), rng.randint(5, 8)) for n in range(14)]
    for minute, (day, sender, receiver, amount) in enumerate(moves):
        ledger += f"2024-03-0{day} 10:{minute:02},{sender},{receiver},{amount}\n"
        for own, other, change in ((sender, receiver, -amount), (receiver, sender, amount)):
            if own in rows:
                balances[own] += change
                rows[own].append(f"2024-03-0{day},{own},{other},{change},{balances[own]}\n")
    header = "Date,Account,Counterparty,Amount,Balance\n"
    listed = {name: header + "".join(own[:: rng.choice([1, -1])]) for name, own in rows.items()}
    found = trace(files(**listed), out="case")
    path, given = files(ledger=ledger, opening=opening)
    assert found.holdings.equals(trace(path, balances=given).holdings)
    assert open_case("case").verify().differences == ()
