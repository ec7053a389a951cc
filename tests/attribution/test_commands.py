import shutil

import numpy as np
import pytest

from hacktrace import InputError, compare_cases, load_library
from hacktrace.case import cache, summaries
from hacktrace.runtime.workers import Threads
from hacktrace.simulate.styles import PAPER_STYLES
from tests.attribution.thefts import as_json, fields_of, from_rows, simulated, summary_of

GROUPS = [[f"{style}-{seed}" for seed in range(3)] for style in PAPER_STYLES]


def test_compare_prints_the_promised_json(run, files):
    found = run("compare", *files, "--json").json
    assert found["groups"] == GROUPS and "distances" not in found
    for verdict in (found["paper"]["all"], found["paper"]["temporal"]):
        names = sorted(name for group in verdict["groups"] for name in group)
        assert list(verdict["p"]) == names == found["names"]


def test_compare_gives_the_matrices_at_any_order(run, files):
    first, second = (run("compare", *files, "--matrices", "--order", p).json for p in (1, 2))
    assert np.shape(first["distances"]) == np.shape(first["paper"]["similarities"]["ttn"]) == (6, 6)
    assert second["paper"]["distances"]["ttn"][0][5] > first["paper"]["distances"]["ttn"][0][5]


def test_compare_reads_known_groups_as_people_save_them(run, files, tmp_path):
    table = tmp_path / "groups.csv"
    text = "Case;Group\r\nsteady_leak-0; Équipe A\r\nwait_then_burst-1;B\r\nsteady_leak-1;\r\n"
    table.write_text(text, encoding="utf-8-sig")
    said = run("compare", *files, "--known", table).out
    assert "Group 1 (Équipe A)" in said and "Adjusted Rand index" in said and "not proof" in said
    table.write_text("case,group\nsteady_leak-0,A\nsteady_leak-0,B\n")
    assert "row 2, column 'case'" in run("compare", *files, "--known", table).err


def test_compare_writes_a_report_and_keeps_an_existing_one(run, files, tmp_path):
    assert run("compare", *files[2:5], "--out", tmp_path / "out").status == 0
    page = tmp_path / "out" / "report.html"
    assert "wait_then_burst-0" in page.read_text()
    page.write_text("mine")
    assert "--overwrite" in run("compare", *files, "--out", tmp_path / "out").err
    assert page.read_text() == "mine"


def test_compare_names_the_file_at_fault(run, files, tmp_path):
    assert "gone.csv does not exist" in run("compare", *files, tmp_path / "gone.csv").err
    assert "describe one theft" in run("compare", *files, "--amount", 5).err
    files[4].write_text("time,from,to,amount\n2020-01-01,a,b,lots\n")
    outcome = run("compare", *files)
    assert outcome.status == 1 and f"{files[4].name}, row 2" in outcome.err


def test_tiny_cases_get_words_and_no_nan(run, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.csv").write_text(f"time,from,to,amount\n2020-01-01,v{name},{name},5\n")
    cases = sorted(tmp_path.glob("*.csv"))
    assert "Too early to say" in run("compare", *cases).out
    assert run("compare", *cases, "--json").json["paper"]["all"]["p"] == dict.fromkeys("abc", 1)


def test_attribute_and_evaluate(run, known, new):
    found = run("attribute", new, "--library", known, "--json").json
    assert found["group"] == "steady_leak" and set(found["probabilities"]) == set(PAPER_STYLES)
    assert "new resembles steady_leak" in run("attribute", new, "--library", known).out
    assert run("evaluate", known, "--json").json["accuracy"] == 1
    assert "6 of 6 cases get their own group" in run("evaluate", "--library", known).out
    assert run("evaluate").status == 2


def test_a_library_may_hold_case_folders_and_repeat_names(run, known, new):
    for group in known.iterdir():
        file = min(group.iterdir())
        assert run("import", file, "--out", group / "first").status == 0
        file.unlink()
    shutil.copy(new, known / "loose.csv")
    outcome = run("attribute", new, "--library", known, "--json")
    assert {f"{style}/first" for style in PAPER_STYLES} < set(outcome.json["library"])
    assert "loose.csv" in outcome.err
    assert fields_of(load_library(known), "not_in_library")["cases"] == ["loose.csv"]


def test_a_damaged_library_case_is_refused_even_when_cached(run, known, new):
    case = known / "steady_leak" / "imported"
    run("import", new, "--out", case)
    assert run("attribute", new, "--library", known).status == 0
    (case / "nodes.parquet").write_bytes(b"damaged")
    assert "nodes.parquet is missing or has changed" in run("evaluate", known).err


@pytest.mark.parametrize("place", ["steady_leak", "absent"])
def test_a_folder_that_is_no_library_is_explained(run, known, new, place):
    outcome = run("attribute", new, "--library", known / place)
    assert outcome.status == 1 and "one subfolder for each group" in outcome.err


@pytest.fixture
def profiled(home, monkeypatch):
    paths, load = [], summaries.load_subnetwork
    monkeypatch.setattr(summaries, "load_subnetwork", lambda *a: paths.append(a[0]) or load(*a))
    return paths


def test_only_changed_cases_are_profiled_again(run, known, files, new, profiled):
    first = run(*(command := ("attribute", new, "--library", known, "--json")))
    assert sorted(profiled) == [*files, new]
    assert run(*command) == first and profiled[7:] == [new]
    shutil.copy2(files[0], files[5])
    assert run(*command).json != first.json and profiled[8:] == [new, files[5]]
    assert sorted(known.glob("*/*")) == files


def test_a_comparison_is_kept_until_an_input_changes(run, files, tmp_path, profiled):
    (services := tmp_path / "services.txt").write_text("nobody")
    first = run(*(command := ("compare", *files, "--services", services, "--matrices")))
    assert run(*command) == first != run(*command, "--order", 2) and len(profiled) == 6
    assert run(*command, "--amount-in-play", "gross").status == 0 and len(profiled) == 12
    services.write_text(files[0].read_text().splitlines()[-1].split(",")[2])
    assert run(*command).json != first.json and len(profiled) == 18


@pytest.mark.parametrize("limit", [cache.MAX_BYTES, 80_000])
def test_a_damaged_full_or_unwritable_cache_costs_only_time(run, home, files, limit, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", limit)
    first = run(*(command := ("compare", *files, "--matrices")))
    kept = {file: file.read_bytes() for file in home.glob("cache/summaries/*")}
    assert 0 < sum(map(len, kept.values())) <= limit
    for at, (file, content) in enumerate(kept.items()):
        file.write_bytes((b"", content[:500], content[:900] + b"x" + content[901:])[at % 3])
    assert run(*command) == first
    shutil.rmtree(home / "cache")
    (home / "cache").touch()
    assert run(*command) == first


def test_worker_processes_give_the_same_results_and_errors(files, profiled, monkeypatch):
    expected = as_json(compare_cases(files))
    monkeypatch.setattr(summaries, "_CASES_A_PROCESS", 1)
    monkeypatch.setattr(cache, "read", lambda key, kind: None)
    assert as_json(compare_cases(files, workers=Threads(2))) == expected and len(profiled) == 6
    files[1].write_text("time,from,to,amount\n2020-01-01,a,b,lots\n")
    with pytest.raises(InputError, match=f"{files[1].name}, row 2"):
        compare_cases(files, workers=Threads(2))


def test_a_case_that_changes_while_it_is_read_is_not_kept(home, files, monkeypatch):
    load = summaries.load_subnetwork
    monkeypatch.setattr(summaries, "load_subnetwork", lambda to, _: load(shutil.copy(files[1], to)))
    assert compare_cases(files[:1]) and not list(home.glob("cache/*/*"))


def test_a_stored_summary_comes_back_whole():
    tiny = summary_of(from_rows("tiny", [(0, "victim", "thief", 5)]))
    for summary in (simulated("steady_leak", 0), tiny):
        cache.write("key", summary)
        back = cache.read("key", type(summary))
        assert back.nodes.equals(summary.nodes) and as_json(back) == as_json(summary)
        assert [n.stored() for n in back.notices] == [n.stored() for n in summary.notices]
