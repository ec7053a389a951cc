"""How often the paper's method recovers two groups: `python -m benchmarks.accuracy_paper`.

Each seed simulates three thefts in each of the paper's two styles, with their services named.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks.pools import FIRST_HELD_OUT_SEED, print_table
from hacktrace import compare_thefts, profile_theft, simulate_theft
from hacktrace.attribution.paper import ALGORITHMS, consensus
from hacktrace.attribution.partitions import named_groups, score
from hacktrace.profile.model import FEATURES, STATIC_FEATURES, TEMPORAL_FEATURES
from hacktrace.simulate.styles import PAPER_STYLES


def verdicts(seed, flaws):
    """Whether each partition and each consensus is exactly right on this seed's six thefts."""
    first = FIRST_HELD_OUT_SEED + 3 * seed
    thefts = [
        (simulate_theft(s, first + at, flaws=flaws), s) for s in PAPER_STYLES for at in range(3)
    ]
    # Names that sort by style would let a tie fall the right way.
    names = np.random.default_rng(seed).permutation(list("abcdef")).tolist()
    known = {name: style for name, (_, style) in zip(names, thefts, strict=True)}
    profiles = [
        profile_theft(replace(theft, name=name))
        for name, (theft, _) in zip(names, thefts, strict=True)
    ]
    comparison = compare_thefts(profiles)
    paper = comparison.paper
    cuts = {(p.feature, p.algorithm): np.array(p.with_anchor, np.int64) for p in paper.partitions}
    found = {key: named_groups(paper.names, cut) for key, cut in cuts.items()}
    for name, features in (("static", STATIC_FEATURES), ("temporal", TEMPORAL_FEATURES)):
        votes = [cut for (feature, _), cut in cuts.items() if feature in features]
        found[f"Only the {name} features, split at the median"] = consensus(
            paper.names, votes, at_median=True
        ).groups
    found["`paper.all`: all features, split at the median"] = paper.all.groups
    found["`paper.temporal`: temporal features, split at ½"] = paper.temporal.groups
    found["`groups`: hacktrace's own"] = comparison.groups
    return {key: score(groups, known).exact for key, groups in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--clean", action="store_true", help="no strays, gaps or giant payments")
    options = parser.parse_args()
    seeds, flaws = options.seeds, not options.clean
    right = Counter()
    for seed in range(seeds):
        right.update({key: int(exact) for key, exact in verdicts(seed, flaws).items()})
    rows = [
        [f"`{feature}`", "static" if feature in STATIC_FEATURES else "temporal"]
        + [f"{right[feature, algorithm] / seeds:.0%}" for algorithm in ALGORITHMS]
        for feature in FEATURES
    ]
    title = f"Exactly right, over {seeds} simulated sets of 3 + 3"
    print_table(title, ["Feature", "Kind", "Walktrap", "Greedy modularity"], rows)
    rows = [[key, f"{count / seeds:.0%}"] for key, count in right.items() if isinstance(key, str)]
    print_table(title, ["Verdict", "Exactly right"], rows)


if __name__ == "__main__":
    main()
