"""How often a trace names the right deposit or swap, on simulated thefts among ordinary traffic.

python -m benchmarks.accuracy_trace [SEED...]
"""

import sys
import tempfile
from collections import Counter
from itertools import cycle, islice, product
from pathlib import Path
from typing import get_args

import numpy as np

from hacktrace import (
    MemoryLedger,
    Paths,
    TraceSettings,
    build_index,
    load_labels,
    open_index,
    simulate_chain,
    trace_theft,
)
from hacktrace.simulate.chain.truth import HardCase
from hacktrace.simulate.styles import STYLES
from hacktrace.trace.utxo.gather.remote import MAX_REMOTE_TRANSACTIONS

HABITS = ("batch", "single", "direct")
MISSES = {
    "late": "Past the deposit",
    "wrong": "Wrongly stopped",
    "misnamed": "Wrong name",
    "false swap": "Wrongly swapped",
    "pooled": "Pooled",
}
"""Shares of the stolen value. What is pooled keeps both readings, and is not right or wrong."""


def score(trace, theft, services):
    """Satoshis: stolen, cashed out, placed at the right deposit, and stopped short of any."""
    planted = {(deposit.txid, deposit.vout): deposit for deposit in theft.deposits}
    habits = {service.name: service.habit for service in services}
    sums, paths = Counter(stolen=theft.stolen), Paths(trace)
    for deposit in theft.deposits:
        sums["cashed out"] += deposit.stolen
        sums["cashed out", habits[deposit.service]] += deposit.stolen
    for txid, vout, stolen, label in trace.deposits["txid", "vout", "stolen", "label"].rows():
        if deposit := planted.get((txid, vout)):
            sums["right"] += min(stolen, deposit.stolen)
            sums["right", habits[deposit.service]] += min(stolen, deposit.stolen)
            sums["misnamed"] += stolen * (label not in (None, deposit.service))
        elif planted.keys().isdisjoint(paths.to(txid, vout)["txid", "vout"].rows()):
            sums["wrong"] += stolen
        else:
            sums["late"] += stolen
    sums.update(score_swaps(trace, theft))
    sums["pooled"] += trace.ends_in("pooled")["stolen"].sum()
    return sums


def score_swaps(trace, theft):
    """A refunded swap cashed nothing out, so a trace that ends there has lost the coins."""
    planted = {(swap.txid, swap.vout): swap.stolen for swap in theft.swaps if not swap.refund}
    sums = Counter({"cashed out": sum(planted.values())})
    for txid, vout, stolen in trace.ends_in("swapped")["txid", "vout", "stolen"].rows():
        if (txid, vout) in planted:
            sums["right"] += min(stolen, planted[txid, vout])
        else:
            sums["false swap"] += stolen
    return sums


def measure(chain, ledger, work):
    labels, sums = load_labels([chain.labels_file], stored=False), Counter()
    budget = MAX_REMOTE_TRANSACTIONS if isinstance(ledger, MemoryLedger) else None
    options = {"labels": labels, "settings": TraceSettings(max_transactions=budget)}
    for theft in chain.thefts:
        trace = trace_theft(theft.seeds, ledger, work / "case", overwrite=True, **options)
        scored = score(trace, theft, chain.services)
        sums.update(scored)
        sums.update({(theft.hard_case, name): value for name, value in scored.items()})
    return sums


def print_row(names, sums):
    parts = [(sums["right"], sums["cashed out"])]
    parts += [(sums["right", habit], sums["cashed out", habit]) for habit in HABITS]
    parts += [(sums[miss], sums["stolen"]) for miss in MISSES]
    shares = (f"{part / whole:.2%}" if whole else "" for part, whole in parts)
    print("|", " | ".join([*map(str, names), *shares]), "|", flush=True)


def of_kind(sums, kind):
    pairs = ((key, value) for key, value in sums.items() if isinstance(key, tuple))
    return Counter({name: value for (first, name), value in pairs if first == kind})


def main(seeds):
    columns = ["Seed", "Ledger", "Thefts", "Right deposit or swap", *HABITS, *MISSES.values()]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for hard_cases, seed in product((False, True), seeds):
        with tempfile.TemporaryDirectory() as folder:
            work, styles = Path(folder), [*islice(cycle(STYLES), 50)]
            chain = simulate_chain(
                work / "chain",
                transactions=150_000,
                thefts=styles,
                services=20,
                seed=seed,
                hard_cases=hard_cases,
            )
            build_index(chain.blocks_folder, work / "index")
            index = open_index(work / "index")
            ledgers = {"index": index}
            if seed == seeds[0]:
                every = index.transactions(np.arange(index.summary.transactions))
                ledgers["as a server answers"] = MemoryLedger(every, index.network)
            for name, ledger in ledgers.items():
                sums = measure(chain, ledger, work)
                print_row([seed, name, "hard cases" if hard_cases else "usual"], sums)
                for kind in get_args(HardCase) if hard_cases else ():
                    print_row([seed, name, kind], of_kind(sums, kind))


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [1, 2, 3])
