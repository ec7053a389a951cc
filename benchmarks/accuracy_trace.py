"""How often a trace names the right deposit, on simulated thefts among ordinary traffic.

python -m benchmarks.accuracy_trace [SEED...]
"""

import sys
import tempfile
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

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
from hacktrace.simulate.styles import STYLES
from hacktrace.trace.utxo.gather.remote import MAX_REMOTE_TRANSACTIONS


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
    return sums


def measure(chain, ledger, work):
    labels, sums = load_labels([chain.labels_file], stored=False), Counter()
    budget = MAX_REMOTE_TRANSACTIONS if isinstance(ledger, MemoryLedger) else None
    options = {"labels": labels, "settings": TraceSettings(max_transactions=budget)}
    for theft in chain.thefts:
        trace = trace_theft(theft.seeds, ledger, work / "case", overwrite=True, **options)
        sums.update(score(trace, theft, chain.services))
    return sums


def main(seeds):
    print("| Seed | Ledger | Right deposit | batch | single | direct ", end="")
    print("| Past the deposit | Wrongly stopped | Wrong name |\n" + "|---" * 9 + "|")
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            work, styles = Path(folder), [*islice(cycle(STYLES), 50)]
            chain = simulate_chain(
                work / "chain", transactions=150_000, thefts=styles, services=20, seed=seed
            )
            build_index(chain.blocks_folder, work / "index")
            index = open_index(work / "index")
            ledgers = {"index": index}
            if seed == seeds[0]:
                every = index.transactions(np.arange(index.summary.transactions))
                ledgers["as a server answers"] = MemoryLedger(every, index.network)
            for name, ledger in ledgers.items():
                sums = measure(chain, ledger, work)
                shares = [sums["right"] / sums["cashed out"]]
                shares += [
                    sums["right", habit] / sums["cashed out", habit]
                    for habit in ("batch", "single", "direct")
                ]
                shares += [sums[kind] / sums["stolen"] for kind in ("late", "wrong", "misnamed")]
                print(f"| {seed} | {name} |", *(f"{share:.2%} |" for share in shares), flush=True)


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [1, 2, 3])
