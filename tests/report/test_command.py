"""`hacktrace report`: odd cases, limits, and the cache."""

import subprocess
import sys

import pytest

from hacktrace import (
    InputError,
    MemoryLedger,
    compare_thefts,
    report_cases,
    trace_theft,
    write_report,
)
from hacktrace.report import write
from hacktrace.report.page import libraries, sheets
from hacktrace.simulate.thefts import write_transfers
from tests.report.cases import COIN, Chain, address, profile_of, traced_case


def test_the_three_real_thefts_are_reported_and_compared(run, data, tmp_path, show):
    cases = [data / "thefts" / name for name in ("atomic", "harmony", "lifi")]
    done = run("report", *cases, "--out", tmp_path / "report.html")
    assert "harmony: 70,525,147.27 USD stolen" in done.out
    page = show(tmp_path / "report.html")
    page.get_by_label("Sheets").get_by_role("link", name="harmony").click()
    page.locator("#theft-2 .rho input").fill("0.5")
    page.wait_for_selector("body[data-ready]")
    assert page.inner_text("#theft-2 [data-rho=terminal]") == "15"


def test_a_theft_that_has_not_moved_yet_says_what_to_watch(tmp_path, show):
    chain = Chain()
    theft = chain.pay([], thief=COIN)
    trace_theft([f"{theft.txid}:0"], MemoryLedger(chain.transactions), tmp_path / "case")
    report_cases([tmp_path / "case"], tmp_path / "report.html")
    page = show(tmp_path / "report.html")
    assert address("thief") in page.locator(".card").nth(1).inner_text()
    assert "has not moved" in page.inner_text(".lede")
    assert "NaN" not in page.inner_text("main")


def test_thefts_of_one_transfer_each_get_a_plain_answer(tmp_path, show):
    profiles = [profile_of([(0, "S", "a", 1)], name=name) for name in ("one", "two")]
    write_report(tmp_path / "report.html", profiles=profiles, comparison=compare_thefts(profiles))
    page = show(tmp_path / "report.html")
    assert "Too early to say" in page.inner_text("#overview")
    page.get_by_label("Sheets").get_by_role("link", name="two").click()
    page.wait_for_selector("#theft-2 [data-figure=out_degree] svg")
    assert "NaN" not in page.text_content("main")


def test_a_case_from_an_account_ledger_shows_its_rules_side_by_side(run, tmp_path, show):
    (tmp_path / "ledger.csv").write_text(
        "time,from,to,amount\n2024-01-01,employer,mule,30\n2024-01-02,victim,mule,10\n"
        "2024-01-03,mule,casino,20\n"
    )
    ledger = "--ledger", tmp_path / "ledger.csv", "--services", "casino"
    assert run("trace", "victim:mule", *ledger, "--out", tmp_path / "case").status == 0
    assert run("report", tmp_path / "case", "--out", tmp_path / "report.html").status == 0
    page = show(tmp_path / "report.html")
    at_services = page.locator(".side-by-side tbody tr").first.locator("td").all_inner_texts()
    assert list(map(float, at_services)) == [0, 5, 0, 10, 0, 10]
    assert "casino" in page.inner_text("[data-table=deposits]")


def test_a_library_adds_the_attribution(run, tmp_path, simulated, show):
    for profile in simulated[1:]:
        group = profile.name.rpartition("-")[0]
        write_transfers(profile.subnetwork, tmp_path / "known" / group / f"{profile.name}.csv")
    write_transfers(simulated[0].subnetwork, tmp_path / "new.csv")
    known = "--library", tmp_path / "known"
    verdict = run("report", tmp_path / "new.csv", *known, "--out", tmp_path / "r.html").out
    page = show(tmp_path / "r.html")
    assert page.locator(".card p").filter(has_text="resembles").inner_text() in verdict
    groups = page.locator(".likelihoods th").all_inner_texts()
    assert groups == ["steady_leak", "wait_then_burst", "None of them"]
    assert page.locator("[data-figure=attribution] .mark-line path").count() == 6


def test_what_a_page_has_no_room_for_is_announced(tmp_path, monkeypatch, show):
    monkeypatch.setattr(sheets, "MAX_ROWS", 10)
    rows = [(hop, str(hop), str(hop + 1), 1000 - hop) for hop in range(30)]
    write_report(tmp_path / "report.html", profiles=[profile_of(rows, services=["30"])])
    page = show(tmp_path / "report.html")
    assert "Only the first 10 of 30 rows" in page.inner_text("[data-table=transfers]")
    assert "21 smallest transfers are not in this file" in page.inner_text(".graph figcaption")
    assert "Some hops of this path are not listed" in page.inner_text(".details")


def test_the_same_case_gives_the_same_bytes_and_nothing_is_replaced_unasked(run, tmp_path):
    traced_case(tmp_path / "case")
    first, second = tmp_path / "first.html", tmp_path / "second.html"
    assert run("report", tmp_path / "case", "--out", first, "--json").json["report"] == str(first)
    command = [sys.executable, "-m", "hacktrace", "report", tmp_path / "case", "--out", second]
    subprocess.run(command, check=True, capture_output=True)
    assert first.read_bytes() == second.read_bytes()
    assert str(tmp_path) not in first.read_text()
    for out, options, cause in (
        (first, [], "--overwrite"),
        (tmp_path, ["--overwrite"], "is a folder"),
        (tmp_path / "case" / "case.json", ["--overwrite"], "part of the case"),
    ):
        refused = run("report", tmp_path / "case", "--out", out, *options)
        assert refused.status == 1
        assert cause in refused.err


def test_too_many_thefts_are_refused_before_any_is_read(tmp_path):
    absent = [tmp_path / f"{number}.csv" for number in range(write.MAX_SHEETS + 1)]
    with pytest.raises(InputError, match="at most 50 thefts"):
        report_cases(absent, tmp_path / "report.html")


def test_the_javascript_is_built_once_and_also_where_no_cache_can_be_written(home, monkeypatch):
    home.write_text("a file where the folder should be")
    built = libraries.warm_up.__wrapped__().result()
    assert "vegaEmbed" in built
    home.unlink()
    made = subprocess.CompletedProcess([], 0, built.encode())
    monkeypatch.setattr(subprocess, "run", lambda *arguments, **options: made)
    libraries.warm_up.__wrapped__().result()
    monkeypatch.delattr(subprocess, "run")
    assert libraries.warm_up.__wrapped__().result() == built
