import shutil

from hacktrace import read_trace
from hacktrace.simulate.chain import read_truth


def test_the_demo_finds_what_was_planted(demo):
    thefts = read_truth(demo / "chain").thefts
    assert len(thefts) == 6
    for theft in thefts:
        found = read_trace(demo / "cases" / theft.name).deposits
        assert set(found.select("txid", "vout").iter_rows()) == {
            (deposit.txid, deposit.vout) for deposit in theft.deposits
        }


def test_a_second_run_needs_consent_and_gives_the_same_report(run, demo, tmp_path):
    again = shutil.copytree(demo, tmp_path / "demo")
    assert "--overwrite" in run("demo", "--out", again).err
    (again / "report.html").unlink()
    groups = run("demo", "--out", again, "--overwrite", "--json").json["groups"]
    assert [{name.partition("-")[0] for name in group} for group in groups] == [
        {"steady_leak"},
        {"wait_then_burst"},
    ]
    assert (again / "report.html").read_bytes() == (demo / "report.html").read_bytes()
