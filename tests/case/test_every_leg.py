"""The same commands on a trace through accounts and on imported transfers."""

import csv
import shutil
from dataclasses import astuple
from pathlib import Path

import polars as pl
import pytest

from hacktrace import (
    AccountSettings,
    Balance,
    Decision,
    InputError,
    LedgerNeeded,
    ReadingOptions,
    WorseResult,
    add_label_set,
    import_case,
    open_case,
    remove_label_set,
    trace_accounts,
    trace_theft,
)
from tests.cases import codes, files_of, forge

EXCHANGE = ReadingOptions(services=["exchange"])


def through_accounts(out="case", ledger="bank.csv", **options):
    return trace_accounts(
        ledger, AccountSettings(("victim:mule",)), out, reading=EXCHANGE, **options
    )


@pytest.fixture(params=["accounts", "imported"])
def case(request, bank):
    if request.param == "accounts":
        through_accounts()
    else:
        import_case("bank.csv", "case", ReadingOptions(["victim"], ["exchange"]))
    return open_case("case")


def test_path_explains_a_deposit_and_a_balance(case, run):
    for lead, ids in (
        (None, "t1 t2 t3"),
        ("exchange", "t1 t2 t3"),
        ("garage", "t1 t4 t6"),
        ("T2", "t1 t2"),
    ):
        (path,) = run("path", "case", *filter(None, [lead]), "--json").json["paths"]
        assert [hop["txid"] for hop in path] == ids.split()
    assert "victim" in run("path", "case").out
    assert run("path", "case", "customer").status == 1


@pytest.mark.parametrize(
    ("action", "target", "balance"),
    [
        ("stop", "second", Balance(unspent=4000, not_followed=6000)),
        ("stop", "t2", Balance(unspent=4000, not_followed=6000)),
        ("service", "dealer", Balance(unspent=2000, services=8000)),
        ("service", "t4", Balance(unspent=2000, services=8000)),
        ("seized", "mule", Balance(seized=10000)),
        ("returned", "t1", Balance(seized=10000)),
        ("follow", "exchange", Balance(unspent=10000)),
    ],
)
def test_each_decision_moves_the_balance_and_can_be_undone(case, run, action, target, balance):
    before = case.trace.balance
    after = case.decide(Decision(action, target, "why", "Holder")).after
    assert after.balance == open_case("case").trace.balance == balance
    assert sum(after.not_followed.values()) == balance.not_followed
    assert after.ends["stolen"].sum() == sum(astuple(balance))
    assert case.verify().differences == ()
    assert run("report", "case", "--out", "report.html").status == 0
    assert case.undo().after.balance == before == Balance(unspent=5000, services=5000)


def test_a_decided_deposit_gets_its_request_and_its_state(case, run):
    run("decide", "case", "service", "t4", "--label", "Car Dealer", "--reason", "It is their IBAN.")
    run("requests", "case", "--out", "drafts")
    (row,) = csv.DictReader(
        Path("drafts/request-Car-Dealer.csv").read_text("utf-8-sig").splitlines()
    )
    assert (row["address"], row["txid"], row["stolen"]) == ("dealer", "t4", "30.00")
    assert "It is their IBAN." in row["grounds"]
    for target in ("car dealer", "t3"):
        listed = run("status", "case", target, "requested", "--json").json["deposits"]
    assert [each["state"] for each in listed] == ["requested"] * 2


def test_a_decision_without_a_meaning_changes_nothing(case):
    before = files_of(Path("case"))
    for action, target in (("claim", "t2"), ("stop", "victim"), ("stop", "nobody")):
        with pytest.raises(InputError):
            case.decide(Decision(action, target, "why"))
    assert files_of(Path("case")) == before


def test_refresh_applies_labels_that_come_and_go(case):
    add_label_set("names.csv")
    assert codes(case.label_notices) == ["labels_outdated"]
    assert case.refresh().new_deposits["service", "stolen"].rows() == [("Car Dealer", 3000)]
    assert case.verify().verified
    remove_label_set("names")
    assert case.refresh().after.balance == Balance(unspent=5000, services=5000)
    assert case.label_notices == ()


def test_overwriting_keeps_the_work(case, run):
    case.decide(Decision("stop", "second", "why"))
    source = ["trace", "victim:mule", "--ledger"] if case.trace.bounds else ["import"]
    assert run(*source, "bank.csv", "--out", "case", "--overwrite").status == 0
    assert open_case("case").trace.not_followed == {"decision": 6000}


def test_a_decision_about_the_stolen_transfer_itself_counts_it_once(bank):
    trace_accounts("bank.csv", AccountSettings(("t1",)), "case")
    after = open_case("case").decide(Decision("returned", "t1", "It was recalled.")).after
    assert (after.stolen, after.balance) == (10000, Balance(seized=10000))


def test_a_case_from_elsewhere_needs_its_ledger_to_go_past_a_service(bank):
    through_accounts()
    case, decision = (
        open_case(shutil.copytree("case", "received")),
        Decision("follow", "exchange", "why"),
    )
    with pytest.raises(LedgerNeeded):
        case.decide(decision)
    assert "customer" in case.decide(decision, "bank.csv").after.holdings["node"]


def test_refresh_reads_the_longer_ledger_and_refuses_one_that_lacks_rows(bank):
    through_accounts()
    rows, case = Path("bank.csv").read_text().splitlines(), open_case("case")
    for lacking in (rows[:-1], rows[:2] + rows[3:]):
        Path("bank.csv").write_text("\n".join(lacking))
        with pytest.raises(WorseResult):
            case.refresh()
        with pytest.raises(WorseResult):
            through_accounts(overwrite=True)
    Path("bank.csv").write_text("\n".join([*rows, "t7,2024-03-07,garage,exchange,10"]))
    assert case.refresh(policy="fifo").new_deposits["txid"].to_list() == ["t7"]


def test_nothing_of_unreached_rows_is_stored(bank, run):
    others = ["Aunt Agatha,aunt agatha", "MULE,Uncle Ulrich"]
    rows = [f"x{n},2024-03-02,{names},5\n" for n, names in enumerate(others)]
    Path("bank.csv").write_text(Path("bank.csv").read_text() + "".join(rows))
    Path("weak.csv").write_text(
        "address,label,category\nAunt Agatha,One,exchange\nAunt Agatha,Two,exchange\n"
    )
    add_label_set("weak.csv")
    assert "look_alike_names" in codes(through_accounts().notices)
    run("report", "case", "--out", "report.html")
    run("export", "case", "--format", "csv", "--out", "table.csv")
    texts = [Path(name).read_text("utf-8") for name in ("report.html", "table.csv")]
    for name, content in files_of(Path("case")).items():
        texts.append(
            pl.read_parquet(content).write_csv() if "parquet" in name else content.decode()
        )
    assert [name for name in ("gatha", "MULE", "Ulrich") if name in "".join(texts)] == []


def test_a_linked_leg_is_decided_explained_and_verified_in_the_one_case(desk, bank, run):
    trace_theft([desk.thief], desk.index(), "case", labels="labels.csv")
    case = open_case("case")
    link = case.link(str(desk.paid[0]), through_accounts(None), "bank", "The exchange paid it out.")
    assert (link.leg, link.to_leg) == ("main", "bank")
    assert run("decide", "case", "stop", "dealer", "--reason", "why").status == 0
    assert len(run("path", "case", "exchange", "--json").json["paths"][0]) == 3
    case.refresh()
    assert [leg.trace.not_followed for leg in case.legs] == [{}, {"decision": 3000}]
    assert case.verify().verified
    forge(Path("case"), "legs/bank/transfers.parquet", lambda table: table.head(1))
    assert not case.verify().verified
