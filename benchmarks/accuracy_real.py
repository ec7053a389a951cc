"""Deposits, swaps, grades and fingerprints on real blocks.

python -m benchmarks.accuracy_real DATA

DATA is the folder of public test data: it has blocks/831328-831335, blocks/0-4312 and truth-831328.
"""

import csv
import random
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from hacktrace import build_index, load_labels, open_index, trace_theft
from hacktrace.trace.utxo.marks import HABITS

NO_LABELS = load_labels([], stored=False)
SAMPLE = 1000


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def own_ending(seed, index, labels):
    return trace_theft([seed], index, labels=labels).at(seed).row(0, named=True)


def deposits(index, truth, labels):
    rows = table(truth / "deposits.csv")
    for name, used in (("with labels", labels), ("without labels", NO_LABELS)):
        found = [own_ending(row["output"], index, used) for row in rows]
        named = sum(end["label"] == row["exchange"] for end, row in zip(found, rows, strict=True))
        grades = dict(Counter(end["grade"] for end in found))
        print(f"{len(rows)} deposits, {name}: {grades}; {named} have the right name")


def swaps(index, truth, labels):
    """A swap is traced from the output that pays the vault."""
    right, grades, mistaken = 0, Counter(), 0
    for row in table(truth / "memos.csv"):
        trace = trace_theft([row["txid"]], index, labels=labels)
        own, fields = trace.swaps.filter(txid=row["txid"]), row["memo"].split(":")
        if fields[0].lower() not in ("=", "s", "swap", "$+"):
            mistaken += own.height
        elif trace.at(row["txid"]).filter(reason="refund").height:
            grades["refunded"] += 1
        else:
            grades.update(own["grade"].to_list() or ["missed"])
            right += own["destination"].to_list() == [fields[2].partition("/")[0]]
    print(f"Swaps and loans: {dict(grades)}; {right} have the right destination")
    print(f"Other memos taken for a swap: {mistaken}")


def before_services(index):
    """An output that was never spent cannot reach anything."""
    spent = np.flatnonzero(index.graph.spender[:] < index.summary.transactions)
    traces = (trace_theft([str(seed)], index, labels=NO_LABELS) for seed in index.outpoints(spent))
    stopped = Counter(grade for trace in traces for grade in trace.ends["grade"].drop_nulls())
    print(f"{len(spent)} spent outputs of the first blocks: graded stops {dict(stopped)}")


def random_outputs(index, labels):
    """Only outputs that are spent within the window can show anything."""
    graph = index.graph
    spent = np.flatnonzero((graph.spender[:] < index.summary.transactions) & (graph.value[:] > 0))
    draws = {"all": np.flatnonzero(graph.value[:] > 0), "spent": spent}
    for kind, outputs in draws.items():
        seeds = index.outpoints(random.Random(0).sample(outputs.tolist(), SAMPLE))
        for name, used in (("with labels", labels), ("without labels", NO_LABELS)):
            found = [own_ending(str(seed), index, used) for seed in seeds]
            counts = Counter((end["fate"], end["grade"]) for end in found if end["grade"])
            print(f"{SAMPLE} of {kind} outputs, {name}: {dict(counts)}", flush=True)


def fingerprints(index):
    """Each address counts once, with two of its spends drawn at random."""
    spends, draw = defaultdict(dict), random.Random(0)
    for each in index.transactions(np.arange(index.summary.transactions)):
        if each.inputs and each.inputs[0].script and not each.is_trade:
            habits = tuple(getattr(each.fingerprint, name) for name in HABITS)
            spends[each.inputs[0].script][each.txid] = habits
    same = [draw.sample([*own.values()], 2) for own in spends.values() if len(own) > 1]
    firsts = [next(iter(own.values())) for own in spends.values()]
    other = [draw.sample(firsts, 2) for _ in range(10 * len(same))]
    for name, pairs in (("one address", same), ("two addresses", other)):
        share = sum(one != two for one, two in pairs) / len(pairs)
        print(f"Fingerprints differ in {share:.1%} of {len(pairs):,} pairs of spends from {name}")


def main(data, parts):
    truth = data / "truth-831328"
    labels = load_labels([truth / "labels.csv"], stored=False)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("831328-831335", "0-4312"):
            build_index(data / "blocks" / name, Path(folder) / name)
        window, first = (open_index(Path(folder) / name) for name in ("831328-831335", "0-4312"))
        steps = {
            "deposits": lambda: deposits(window, truth, labels),
            "swaps": lambda: swaps(window, truth, labels),
            "first": lambda: before_services(first),
            "fingerprints": lambda: fingerprints(window),
            "random": lambda: random_outputs(window, labels),
        }
        for part in parts or steps:
            steps[part]()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
