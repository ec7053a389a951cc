"""Tracing: the engine beside a plain Python heap, whole traces, verifying, and a server."""

import heapq
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import Row, time_call, time_command, time_python
from hacktrace import (
    Decision,
    EsploraLedger,
    TraceSettings,
    build_index,
    load_labels,
    load_subnetwork,
    open_case,
    open_index,
    read_trace,
    simulate_chain,
    trace_theft,
    verify_case,
)
from hacktrace.ledger.graph import NOBODY
from hacktrace.simulate.chain import read_truth
from hacktrace.trace.settings import POLICIES
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.run import flags_of, run_walk
from tests.esplora_server import EsploraServer

NO_LIMIT = 2**62
ENGINE_ALONE = """
import sys
sys.path.insert(0, sys.argv[1])
from benchmarks.bench_trace import engine, open_index
engine(open_index(sys.argv[2]).graph, int(sys.argv[3]))
"""
# What a command pays before any work, once its trace is large enough to need the compiled walk.
START_UP = """
import gc
gc.disable()
import hacktrace.trace.utxo.engine.native
from hacktrace.__main__ import start
start()
"""


def prepared(work, transactions, exits):
    folder = work / f"trace-{transactions}-{exits}"
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        options = {"transactions": transactions, "thefts": ["steady_leak"], "exits": exits}
        build_index(simulate_chain(folder / "chain", **options).blocks_folder, folder / "index")
        (folder / "done").touch()
    return folder, read_truth(folder / "chain")


def early_outputs(graph):
    """Some of the coins that were unspent after a twentieth of the chain."""
    then = len(graph.coinjoin) // 20
    made = slice(graph.first_output[then])
    return np.flatnonzero((graph.spender[made] >= then) & (graph.value[made] > 0))[::10]


def engine(graph, budget):
    """Five policies and both bounds, with no floors and no stops but CoinJoins."""
    flags = flags_of(graph, {}, {}, {}, {})
    floors = col.Limits(0, 0.0, 0, budget, NO_LIMIT, needs_order=False, strangers=NO_LIMIT)
    reach = run_walk(graph, early_outputs(graph), [], flags, floors)
    return len(reach.fees), int(reach.fees[:, col.HAIRCUT].sum())


def plain_heap(graph, budget):
    """Haircut alone over the same arrays, through memory views as the quickest way to read them."""
    seeds = set(early_outputs(graph).tolist())
    first_input, first_output, coinjoin, spent_output, value, _, spender, *_ = (
        column.data for column in map(np.asarray, graph)
    )
    stolen = {output: value[output] for output in seeds}
    waiting = sorted({spender[output] for output in seeds} - {NOBODY})
    followed, fees, last = 0, 0, -1
    while waiting and followed < budget:
        transaction = heapq.heappop(waiting)
        if transaction == last or coinjoin[transaction]:
            continue
        last, total, held = transaction, 0, 0
        for at in range(first_input[transaction], first_input[transaction + 1]):
            total += value[spent_output[at]]
            held += stolen.get(spent_output[at], 0)
        end = given = 0
        for output in range(first_output[transaction], first_output[transaction + 1]):
            end += value[output]
            stolen[output] = end * held // total - given
            given += stolen[output]
            if value[output] and spender[output] != NOBODY:
                heapq.heappush(waiting, spender[output])
        followed, fees = followed + 1, fees + held - given
    return followed, fees


def engine_rows(folder):
    graph = open_index(folder / "index").graph
    for budget in (100_000, 1_000_000):
        followed, fees = engine(graph, budget)
        assert (followed, fees) == plain_heap(graph, budget)
        api = time_call(partial(engine, graph, budget))
        plain = time_call(partial(plain_heap, graph, budget), repeat=1)
        root = Path(__file__).resolve().parents[1]
        process = time_python(ENGINE_ALONE, root, folder / "index", budget, repeat=1)
        speed, large = plain.seconds / api.seconds, budget == 1_000_000
        yield Row(
            "The engine alone: five policies and the bounds",
            f"{followed:,} transactions",
            process,
            api,
            "a plain Python heap, haircut only",
            plain,
            f"5 times as fast ({speed:.1f}), under 1 GB" if large else "",
            speed >= 5 and process.peak_mb < 1024 if large else None,
        )


def arguments(folder, chain):
    seeds, case = chain.seeds_file(chain.thefts[0]), folder / "case"
    sources = "--index", folder / "index", "--labels", chain.labels_file
    return "trace", seeds, *sources, "--out", case, "--overwrite"


def time_trace(folder, chain, **settings):
    labels, ledger = load_labels([chain.labels_file]), open_index(folder / "index")
    options = {"labels": labels, "settings": TraceSettings(**settings), "overwrite": True}
    return time_call(lambda: trace_theft(chain.thefts[0].seeds, ledger, folder / "case", **options))


def size_of(folder, chain):
    transfers = load_subnetwork(folder / "case").transfers.height
    return f"{transfers:,} transfers, index of {chain.transactions:,}"


def whole_rows(work, largest):
    for folder, chain in (prepared(work, 150_000, 250), largest):
        command = time_command(*arguments(folder, chain))
        yield Row("`trace`", size_of(folder, chain), command, time_trace(folder, chain))
    folder, chain = prepared(work, 150_000, 2_500)
    index = open_index(folder / "index")
    unspent = np.flatnonzero((index.graph.spender == NOBODY) & (index.graph.value > 0))[-1:]
    idle = "trace", *index.outpoints(unspent), *arguments(folder, chain)[2:]
    starts = {
        "one unspent output, with the compiled engine": time_python(START_UP, *idle),
        "one unspent output, which needs no compiled engine": time_command(*idle),
    }
    command, api = time_command(*arguments(folder, chain)), time_trace(folder, chain)
    size, case = size_of(folder, chain), folder / "case"
    for name, start in starts.items():
        ratio = command.seconds / start.seconds
        target = f"at most twice ({ratio:.1f})"
        yield Row("`trace`", size, command, api, name, start, target, ratio <= 2)
    verifying = time_command("verify", case), time_call(lambda: verify_case(case))
    yield Row("`verify`", size, *verifying, "`trace`", command)
    yield Row("`path`", size, time_command("path", case))
    for policy in POLICIES[1:]:
        yield Row(f"`--policy {policy}`", size, None, time_trace(folder, chain, policy=policy))


def large_rows(folder, chain):
    """Traces with no floors, from so many seeds that they reach most of the chain."""
    index, seeds, case = open_index(folder / "index"), folder / "seeds.txt", folder / "large"
    seeds.write_text("\n".join(map(str, index.outpoints(early_outputs(index.graph)))))
    trace = "trace", seeds, "--dust", 0, "--dilution", 0, "--index", folder / "index", "--out", case
    clear = partial(shutil.rmtree, case, ignore_errors=True)
    indexing = time_command("index", chain.blocks_folder, "--index", case, before=clear)

    detecting = time_command(*trace, before=clear, repeat=1, statuses=(0, 3))
    found = read_trace(case)
    size = f"{found.spends.height:,} transactions, {found.deposits.height:,} deposits"
    yield Row("`trace` with no floors", size, detecting)
    del found

    trace += ("--no-detect-services",)
    command = time_command(*trace, before=clear, statuses=(3,))
    ratio, size = command.seconds / indexing.seconds, "1,000,000 transactions"
    target = f"at most 4 times ({ratio:.1f}), under 2 GB"
    met = ratio <= 4 and command.peak_mb < 2048
    name, baseline = "`trace` with no floors or services", "`index` of 1.5M"
    yield Row(name, size, command, None, baseline, indexing, target, met)
    yield Row("`verify`", size, time_command("verify", case, repeat=1))

    time_command(*trace, "--max-transactions", 100_000, before=clear, repeat=1, statuses=(3,))
    yield decision_row(case)
    clear()


def decision_row(case):
    """From opening the case to its saved result, for a stop with much of the trace behind it."""
    copy = case.with_name("decided")
    followed = read_trace(case).outputs.filter(pl.col("fate") == "moved")
    txid, vout = followed.top_k(1, by="stolen")["txid", "vout"].row(0)
    decision = Decision("stop", f"{txid}:{vout}", "It is no part of the theft.")

    def afresh():
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(case, copy)

    command = time_command(
        "decide", copy, "stop", decision.target, "--reason", "No", before=afresh, statuses=(0, 3)
    )
    api = time_call(lambda: open_case(copy).decide(decision), before=afresh)
    shutil.rmtree(copy)
    size, target = "100,000 transactions", "under a second through the API"
    return Row("`decide`", size, command, api, target=target, met=api.seconds < 1)


def server_rows(work):
    for exits in (25, 250):
        folder, chain = prepared(work, 20_000, exits)
        index, labels = open_index(folder / "index"), load_labels([chain.labels_file])
        every = index.transactions(np.arange(index.summary.transactions))
        with (
            EsploraServer(every, network=index.network.name) as server,
            EsploraLedger(server.url, cache=False) as ledger,
        ):
            case, seeds = folder / "case", chain.thefts[0].seeds
            tracing = partial(trace_theft, seeds, ledger, case, labels=labels, overwrite=True)
            cost = time_call(tracing, repeat=1)
        outputs = read_trace(case).outputs
        traced = len({*outputs["txid"], *outputs["spent_by"].drop_nulls()})
        rate = len(server.requests) / traced
        target = f"at most 2 requests each ({rate:.2f})"
        size = f"{traced:,} transactions"
        yield Row("`trace --esplora`, on loopback", size, None, cost, target=target, met=rate <= 2)


def rows(work):
    largest = prepared(work, 1_500_000, 250)
    yield from engine_rows(largest[0])
    yield from large_rows(*largest)
    yield from whole_rows(work, largest)
    yield from server_rows(work)
