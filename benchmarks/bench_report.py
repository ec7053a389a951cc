"""Building the report, opening it in Chromium, and writing the figures."""

import shutil
import time

from playwright.sync_api import sync_playwright

from benchmarks.bench_profile import transfers_file
from benchmarks.measure import Cost, Row, time_call, time_command
from hacktrace import (
    build_index,
    load_labels,
    load_subnetwork,
    open_index,
    profile_theft,
    report_cases,
    simulate_chain,
    theft_figures,
    trace_theft,
    write_figures,
)

LARGEST_PAGE = 10_000_000


def traced_case(work):
    """A simulated theft of about 15,000 transfers, traced on its chain."""
    case = work / "report-traced"
    if not case.exists():
        options = {"transactions": 60_000, "thefts": ["steady_leak"], "exits": 5_000}
        chain = simulate_chain(work / "report-chain", **options, overwrite=True)
        build_index(chain.blocks_folder, work / "report-index")
        labels = load_labels([chain.labels_file], stored=False)
        trace_theft(chain.thefts[0].seeds, open_index(work / "report-index"), case, labels=labels)
    return case


def time_opening(page_file):
    """From the request for the file until its last figure is drawn: the fastest of three."""
    costs = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(3):
            page = browser.new_page()
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable", {"timeDomain": "threadTicks"})
            started = time.perf_counter()
            page.goto(page_file.resolve().as_uri())
            page.wait_for_selector("body[data-ready]")
            seconds = time.perf_counter() - started
            used = {
                m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]
            }
            costs.append(Cost(seconds, used["ProcessTime"]))
            page.close()
    return min(costs, key=lambda cost: cost.seconds)


def rows(work):
    out = work / "report.html"
    cases = [transfers_file(work, size) for size in (1_500, 15_000, 150_000)] + [traced_case(work)]
    for case in cases:
        size = f"{load_subnetwork(case).transfers['receiver'].count():,} transfers"
        size += ", traced" * case.is_dir()
        command = time_command("report", case, "--out", out, "--overwrite")
        api = time_call(lambda case=case: report_cases([case], out, overwrite=True))
        written = out.stat().st_size
        yield Row(
            "`report`",
            f"{size}; {written / 1e6:.1f} MB",
            command,
            api,
            "`profile`",
            time_command("profile", case),
            "under 10 MB",
            written < LARGEST_PAGE,
        )
        yield Row("Opening the report in Chromium", size, time_opening(out))
    yield _first_run(work, cases[0], out)
    yield from _figures(work, cases[1])


def _first_run(work, case, out):
    home, arguments = work / "report-home", ("report", case, "--out", out, "--overwrite")
    env = {"HACKTRACE_HOME": str(home)}
    first = time_command(
        *arguments, env=env, before=lambda: shutil.rmtree(home, ignore_errors=True)
    )
    later = time_command(*arguments, env=env)
    return Row("`report` with an empty cache", "1,500 transfers", first, None, "a later run", later)


def _figures(work, case):
    folder, profile = work / "figures", profile_theft(load_subnetwork(case))
    for kind in ("svg", "png", "pdf"):
        yield Row(
            f"`figures --format {kind}`",
            "11 figures of 15,000 transfers",
            time_command(
                "figures", case, "--out", folder, "--format", kind, "--overwrite", repeat=2
            ),
            time_call(
                lambda kind=kind: write_figures(
                    folder, theft_figures(profile), formats=[kind], overwrite=True
                ),
                repeat=2,
            ),
        )
