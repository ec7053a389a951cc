"""A case over time: refreshing, overwriting, labels that change, and the analyst's log."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from hacktrace import (
    Decision,
    InputError,
    Seeds,
    TraceSettings,
    WorseResult,
    add_label_set,
    attribute_theft,
    build_library,
    compare_cases,
    load_subnetwork,
    open_case,
    profile_theft,
    remove_label_set,
    report_cases,
    save_case,
    trace_theft,
    watch_cases,
    write_requests,
)
from tests.cases import codes, files_of
from tests.esplora_server import EsploraServer, impatient  # noqa: F401
from tests.trace.chains import BTC, FIRST_HEIGHT, START, address


@pytest.fixture
def case(desk):
    """Of the first five blocks, with work of every kind."""
    trace_theft([desk.thief], desk.index(5, folder="index"), "case", labels="labels.csv")
    case = open_case("case")
    case.decide(Decision("stop", desk.shop, "A known shop", author="Desk 1"))
    case.note("kraken", "They answer within a day.")
    case.record_status("Kraken", "requested", "Ticket 7")
    case.add_prices("usd.csv")
    return case


def work_in(folder):
    case = open_case(folder)
    return case.log, case.trace.decisions, case.prices.table.rows()


def services(trace):
    return sorted(trace.deposits["service"])


def test_refresh_keeps_all_work_and_says_what_changed(case, desk, run):
    before = work_in("case")
    shutil.rmtree("index")
    desk.index(folder="index")
    found = run("refresh", "case", "--policy", "fifo", "--labels", "more.csv", "--json").json
    assert work_in("case") == before
    assert (found["policy"], found["stolen"]) == ("fifo", 10 * BTC + BTC // 100)
    assert found["balance"]["not_followed"] == BTC
    changes = found["changes"]
    assert {each["deposit"] for each in changes["new_deposits"]} == {*map(str, desk.paid[3::2])}
    assert (changes["before"]["stolen"], changes["labels_added"]) == (10 * BTC, 1)
    assert "Nothing changed" in run("refresh", "case").out
    assert run("verify", "case").status == 0


def test_without_a_ledger_refresh_works_from_the_evidence_and_says_so(case):
    copy = open_case(shutil.copytree("case", "received"))
    changes = copy.refresh(policy="lifo", labels="more.csv")
    assert codes(changes.notices) == ["labels_not_here", "no_ledger_read"]
    assert services(changes.after) == ["Bitstamp", "Kraken", "Kraken"]
    assert copy.verify().verified


def test_overwriting_with_the_same_seeds_keeps_all_work(case, desk):
    before = work_in("case")
    trace = trace_theft([desk.thief], desk.index(), "case", overwrite=True)
    assert work_in("case") == before
    assert trace.not_followed == {"decision": BTC}


def test_overwriting_with_another_theft_sets_the_work_aside(case, desk):
    before = files_of(Path("case"))
    trace = trace_theft([str(desk.paid[4])], desk.index(), "case", overwrite=True)
    assert codes(trace.saving_notices) == ["work_set_aside"]
    assert (open_case("case").log, open_case("case").prices) == ((), None)
    kept = {path.name: path.read_bytes() for path in Path("case/replaced-1").iterdir()}
    assert kept == {name: before[name] for name in ("log.json", "prices.csv", "prices.json")}


@pytest.mark.parametrize("blocks", [{"start": 3}, {"end": 3}], ids=["later", "shorter"])
def test_a_ledger_that_does_not_cover_the_case_never_replaces_it(case, desk, run, blocks):
    before, index = files_of(Path("case")), ("--index", desk.index(**blocks))
    for command in (
        ("refresh", "case"),
        ("watch", "case", "--once"),
        ("decide", "case", "follow", desk.paid[0], "--reason", "why", "--labels", "more.csv"),
        ("trace", desk.thief, "--out", "case", "--overwrite"),
    ):
        outcome = run(*command, *index)
        assert outcome.status == (3 if command[0] == "watch" and "end" in blocks else 1)
        assert "left as it was" in outcome.err
        assert "reorg" not in outcome.out + outcome.err
        assert files_of(Path("case")) == before
    assert run("refresh", "case").status == 0
    assert run("refresh", "case", *index, "--force", "--json").json["stolen"] in (10 * BTC, 10**6)
    assert work_in("case")[0] == case.log


def test_a_first_trace_says_what_its_window_may_miss(desk):
    late = desk.index(start=3)
    (notice, *_) = trace_theft([desk.thief], late).notices
    assert (notice.code, notice.fields) == ("window_may_miss", {"first_height": FIRST_HEIGHT + 3})
    with pytest.raises(InputError, match="`since` is before"):
        trace_theft(Seeds((desk.thief,), since=datetime.fromtimestamp(START, UTC)), late)
    assert "window_may_miss" not in codes(trace_theft([str(desk.paid[4])], late).notices)


@pytest.mark.usefixtures("impatient")
def test_a_failing_server_never_replaces_a_whole_case(case, desk, run):
    before = files_of(Path("case"))
    with EsploraServer(desk.chain.transactions) as server:
        server.fail("/outspends", "crash", times=None)
        for command in (("refresh", "case"), ("trace", desk.thief, "--out", "case", "--overwrite")):
            assert run(*command, "--esplora", server.url).status == 1
            assert files_of(Path("case")) == before


@pytest.mark.usefixtures("impatient")
def test_refresh_resumes_after_a_failing_server(desk, run):
    with EsploraServer(desk.chain.transactions) as server:
        server.fail(f"{desk.paid[2].txid}/outspends", "crash", times=3)
        assert run("trace", desk.loot, "--esplora", server.url, "--out", "case").status == 3
        found = run("refresh", "case", "--esplora", server.url, "--json")
    assert (found.status, found.json["balance"]["not_followed"]) == (0, 0)


def test_a_servers_budget_never_cuts_down_a_larger_case(case, desk, run, monkeypatch):
    monkeypatch.setattr("hacktrace.trace.utxo.engine_inputs.MAX_REMOTE_TRANSACTIONS", 2)
    with EsploraServer(desk.chain.transactions) as server:
        deciding = "--reason", "why", "--esplora", server.url, "--json"
        assert run("decide", "case", "follow", desk.paid[0], *deciding).json["transactions"] == 4
        assert run("refresh", "case", "--esplora", server.url).status == 1
    assert open_case("case").trace.transactions == 4


def test_a_lower_budget_is_carried_out_when_it_is_asked_for(case):
    assert case.refresh(max_hops=1).after.cut_short
    assert not case.refresh(max_hops=100).after.cut_short


def test_commands_say_that_labels_are_out_of_date_and_refresh_applies_them(case, desk, run):
    commands = [
        ("watch", "case", "--once"),
        ("requests", "case", "--out", "drafts", "--overwrite"),
        ("decide", "case", "stop", desk.shop, "--reason", "again"),
        ("status", "case"),
        ("path", "case"),
    ]

    def warned():
        return {"out of date" in run(*command).err for command in commands}

    assert warned() == {False}
    add_label_set("more.csv", "extra")
    assert warned() == {True}
    assert services(case.refresh().after) == ["Bitstamp", "Kraken", "Kraken"]
    assert warned() == {False}
    remove_label_set("extra")
    assert warned() == {True}
    changes = case.refresh()
    assert (services(changes.after), changes.labels) == (["Kraken", "Kraken"], (0, 1))
    assert changes.former_deposits["deposit"].to_list() == [str(desk.paid[3])]


def test_a_copied_case_knows_that_its_labels_are_out_of_date_too(case):
    copy = open_case(shutil.copytree("case", "copy"))
    assert copy.label_notices == ()
    add_label_set("more.csv")
    assert codes(copy.label_notices) == ["labels_outdated"]


@pytest.mark.parametrize("change", ["stop", "follow", "refresh", "overwrite"])
def test_no_change_swallows_news(desk, change):
    for name in ("case", "untouched"):
        trace_theft(
            [desk.thief], desk.index(9 if change == "follow" else 3), name, labels="labels.csv"
        )
    whole, case = desk.index(), open_case("case")
    if change == "refresh":
        case.refresh(whole)
    elif change == "overwrite":
        trace_theft([desk.thief], whole, "case", labels="labels.csv", overwrite=True)
    else:
        case.decide(Decision(change, str(desk.paid[0]), "why"), whole)
    (found,) = watch_cases(["case", "untouched"], whole, once=True)
    alerts = [alert for alert in found.alerts if alert.kind != "pace"]  # a stop changes the pace
    told = [{(a.kind, a.txid) for a in alerts if a.case == n} for n in ("case", "untouched")]
    assert told[0] == told[1] != set()


def test_python_traces_as_the_command_does_and_need_not_save(desk, run):
    add_label_set("labels.csv")
    index, before = desk.index(), set(Path().iterdir())
    trace = trace_theft([desk.thief], str(index), settings=TraceSettings("fifo"))
    assert set(Path().iterdir()) == before
    assert services(trace) == ["Kraken"] * 3
    save_case(trace, "later")
    trace_theft([desk.thief], index, "python", settings=TraceSettings("fifo"))
    run("trace", desk.thief, "--index", index, "--policy", "fifo", "--out", "command")
    assert files_of(Path("python")) == files_of(Path("command")) == files_of(Path("later"))
    assert [found.failures for found in watch_cases(["python"], once=True)] == [()]


def test_a_case_and_its_copy_share_the_same_deposits_for_every_command(demo, tmp_path, run):
    cases = [shutil.copytree(demo / "cases/steady_leak-1", tmp_path / name) for name in "ab"]
    a, b = (profile_theft(load_subnetwork(case)) for case in cases)
    answers = [
        compare_cases(cases).shared,
        report_cases(cases, tmp_path / "both.html").comparison.shared,
        attribute_theft(a, build_library({"known": [b]})).shared,
    ]
    deposits = [[each.nodes for each in shared if each.kind == "deposit"] for shared in answers]
    assert deposits[0] == deposits[1] == deposits[2] != []
    run("profile", cases[0], "--out", tmp_path / "profile.html")
    run("report", cases[0], "--out", tmp_path / "report.html")
    assert (tmp_path / "profile.html").read_bytes() == (tmp_path / "report.html").read_bytes()


def test_the_log_has_each_authors_work_with_its_time(case, run, monkeypatch):
    monkeypatch.setenv("HACKTRACE_AUTHOR", "Desk 2")
    run("note", "case", "case", "A line\nand another")
    run("status", "case", "Kraken", "frozen", "--author", "Desk 3")
    log = run("log", "case", "--json").json["log"]
    assert [entry["kind"] for entry in log] == ["decision", "note", "status", "note", "status"]
    assert [log[at]["author"] for at in (0, 3, 4)] == ["Desk 1", "Desk 2", "Desk 3"]
    assert all(datetime.fromisoformat(entry["time"]) <= datetime.now(UTC) for entry in log)
    assert [(note.target, note.text) for note in open_case("case").notes] == [
        ("Kraken", "They answer within a day."),
        ("case", "A line\nand another"),
    ]


def test_each_entry_can_be_undone_and_restored(case, desk):
    before = files_of(Path("case"), but=["log.json"])
    case.undo()
    assert case.statuses()["state"].count() == 0
    case.undo()
    assert case.notes == []
    assert case.undo().after.not_followed == {}
    with pytest.raises(InputError, match="nothing to undo"):
        case.undo()
    for number in (4, 5, 6):
        case.undo(number)
    assert (len(case.notes), case.statuses()["state"].count()) == (1, 2)
    assert files_of(Path("case"), but=["log.json"]) == before


def test_a_state_is_about_the_deposits_of_its_time(case, desk, run):
    run("status", "case", desk.paid[0], "frozen", "--reference", "Order 12")
    case.refresh(desk.index())
    case.decide(Decision("follow", str(desk.paid[2]), "It is a shop's."))
    listed = run("status", "case", "--json").json["deposits"]
    assert {d["deposit"]: (d["state"], d["reference"], d["current"]) for d in listed} == {
        str(desk.paid[0]): ("frozen", "Order 12", True),
        str(desk.paid[2]): ("requested", "Ticket 7", False),
        str(desk.paid[5]): (None, None, True),
    }


def test_work_about_what_the_case_lacks_is_refused(case, desk, run):
    for command, cause in (
        (("note", "case", address("nobody"), "text"), "does not reach"),
        (("note", "case", "Krakn", "text"), "No service in this trace has that name"),
        (("note", "case", "case", " "), "empty"),
        (("note", "case", "case", "x" * 20_001), "limit"),
        (("status", "case", desk.shop, "frozen"), "is no deposit"),
        (("undo", "case", 9), "no entry 9"),
        (("note", "usd.csv", "case", "text"), "not a case folder"),
    ):
        outcome = run(*command)
        assert (outcome.status, cause in outcome.err) == (1, True)
    assert open_case("case").log == case.log


def test_a_note_stays_text_in_the_report(case, run):
    case.note("case", "<script>alert(1)</script>")
    run("report", "case", "--out", "report.html")
    assert "&lt;script&gt;alert(1)" in Path("report.html").read_text("utf-8")


def test_an_error_about_a_worse_result_can_be_told_from_others(case, desk):
    with pytest.raises(WorseResult):
        case.refresh(desk.index(3))


def test_the_same_theft_under_another_seed_keeps_all_work(case, desk):
    before = work_in("case")
    trace = trace_theft([str(desk.loot)], desk.index(), "case", overwrite=True)
    assert (work_in("case"), trace.saving_notices) == (before, ())


@pytest.mark.parametrize("edited", ["prices.csv", "log.json", "nodes.parquet"])
def test_overwriting_a_damaged_case_keeps_what_is_whole_and_sets_the_rest_aside(case, desk, edited):
    log, text = case.log, Path("case", edited).read_bytes() + b"\n"
    Path("case", edited).write_bytes(text)
    trace_theft([desk.thief], desk.index(), "case", overwrite=True)
    assert open_case("case").log == (() if edited == "log.json" else log)
    if edited != "nodes.parquet":
        assert Path("case/replaced-1", edited).read_bytes() == text
        assert not Path("case", edited).exists()
    open_case("case").note("case", "It can be changed again.")
    assert open_case("case").verify().verified


def test_a_state_for_a_service_sets_no_deposit_back(desk):
    trace_theft([desk.thief], desk.index(), "case", labels="labels.csv")
    case, first = open_case("case"), str(desk.paid[0])
    case.record_status(first, "frozen", "order")
    case.record_status("Kraken", "requested", "ticket")
    states = dict(case.statuses()["deposit", "state"].rows())
    assert (states.pop(first), [*states.values()]) == ("frozen", ["requested"] * 2)
    assert "drafts_settled" in codes(write_requests(case, "drafts").notices)
    case.record_status(first, "refused")
    assert dict(case.statuses()["deposit", "state"].rows())[first] == "refused"


def test_no_result_replaces_what_the_case_was_traced_with(desk, run):
    index = desk.index()
    trace_theft([desk.thief], index, "case", labels="labels.csv")
    for place in (Path("labels.csv"), index / "index.json"):
        before = place.read_bytes()
        assert run("export", "case", "--format", "csv", "--out", place, "--overwrite").status == 1
        assert place.read_bytes() == before


def test_a_deposit_keeps_its_name_and_a_new_name_is_no_new_deposit(desk):
    trace_theft([desk.thief], desk.index(), "case", labels="labels.csv")
    case, first = open_case("case"), str(desk.paid[0])
    assert services(case.decide(Decision("service", first, "confirmed")).after) == ["Kraken"] * 3
    changes = case.decide(Decision("service", first, "confirmed", "Payward"))
    assert changes.renamed.rows() == [("Kraken", "Payward", 1)]
    assert (changes.new_deposits.height, changes.former_deposits.height) == (0, 0)


def test_a_lower_budget_needs_no_ledger_and_says_that_seeds_may_overlap(desk):
    seeds = [str(desk.loot), str(desk.paid[4])]
    assert trace_theft(seeds, desk.index(), "case").stolen == 10 * BTC
    shorter = open_case(shutil.copytree("case", "copy")).refresh(max_hops=1).after
    assert (shorter.stolen, "seeds_may_overlap" in codes(shorter.notices)) == (11 * BTC, True)


@pytest.mark.parametrize("first", ["import", "trace"])
def test_an_import_with_less_replaces_a_case_only_by_force(bank, run, first):
    rows = Path("bank.csv").read_text().splitlines(keepends=True)
    Path("other.csv").write_text("".join(rows[:3] if first == "import" else rows))
    run(first, *(["victim", "--ledger"] * (first == "trace")), "bank.csv", "--out", "case")
    before, again = files_of(Path("case")), ("import", "other.csv", "--out", "case", "--overwrite")
    assert (run(*again).status, files_of(Path("case"))) == (1, before)
    assert run(*again, "--force").status == 0
