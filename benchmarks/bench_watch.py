"""One step of `watch` on an index, beside tracing the same theft afresh."""

import shutil

from benchmarks.measure import Row, time_call, time_command
from hacktrace import build_index, load_labels, open_index, simulate_chain, trace_theft, watch_cases
from hacktrace.case.sources import private_folder, recall, remember


def steps(work, exits):
    folder = work / f"watch-{exits}"
    shutil.rmtree(folder, ignore_errors=True)
    index, before, case = folder / "index", folder / "before", folder / "case"
    chain = simulate_chain(
        folder / "chain", transactions=20 * exits, thefts=["steady_leak"], exits=exits, labelled=1
    )
    labels, seeds = load_labels([chain.labels_file]), chain.seeds_file(chain.thefts[0])
    build_index(chain.blocks_folder, folder / "whole")
    whole = trace_theft([seeds], open_index(folder / "whole"), folder / "fresh", labels=labels)
    height = whole.spends["height"].max()
    build_index(chain.blocks_folder, index, to_height=height - 1)
    trace_theft([seeds], open_index(index), before, labels=labels)
    build_index(chain.blocks_folder, index, to_height=height)

    def step():
        return sum(len(found.alerts) for found in watch_cases([case], once=True))

    def rewind():
        for stale in case, private_folder(case):
            shutil.rmtree(stale, ignore_errors=True)
        shutil.copytree(before, case)
        remember(case, recall(before))

    rewind()
    assert step(), "the new block should move stolen coins"
    options = "--index", index, "--labels", chain.labels_file, "--out", folder / "fresh"
    fresh = time_command("trace", seeds, *options, "--overwrite", "--force")
    size = f"{whole.transactions:,} traced transactions"
    for name, reset in ("one new block", rewind), ("no new block", None):
        command = time_command("watch", case, "--once", before=reset)
        api = time_call(step, before=reset)
        yield Row(f"`watch --once`, {name}", size, command, api, "a fresh `trace`", fresh)


def rows(work):
    for exits in (500, 5_000):
        yield from steps(work, exits)
