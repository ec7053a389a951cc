"""Grouping and attribution on simulated thefts that no setting was chosen on.

    python -m benchmarks.accuracy_attribution [--styles held-out|tuning|all|second] [--dates-only]

Each trial draws its styles at random, and its thefts from a pool for each style.
"""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks import second_simulator
from benchmarks.pools import held_out_thefts, print_table, summaries
from hacktrace import attribute_theft, build_library
from hacktrace.attribution.compare import scores_against
from hacktrace.attribution.paper import compare_as_paper
from hacktrace.profile.model import TEMPORAL_FEATURES
from hacktrace.simulate.styles import HELD_OUT_STYLES, STYLES, TUNING_STYLES

SHAPES = {"3 + 3": (3, 3), "2 + 5": (2, 5), "4 groups of 4": (4, 4, 4, 4), "One group of 6": (6,)}
METHODS = ("ours", "paper.all", "paper.temporal")
STYLE_SETS = {"held-out": HELD_OUT_STYLES, "tuning": TUNING_STYLES, "all": tuple(STYLES)}
LIBRARY_GROUPS = 3
BANDS = ((0, 0.8), (0.8, 0.95), (0.95, 1.01))


def draw(rng, pools, sizes):
    """Distinct thefts for each of so many styles, under names that say nothing of the style."""
    styles = rng.permutation(list(pools))[: len(sizes)].tolist()
    names = iter(rng.permutation(sum(sizes)).tolist())
    return {
        style: [
            replace(pools[style][at], name=f"case-{next(names)}")
            for at in rng.permutation(len(pools[style]))[:size]
        ]
        for style, size in zip(styles, sizes, strict=True)
    }


def grouping_rows(pools, trials):
    for title, sizes in SHAPES.items():
        rng, scores = np.random.default_rng(sizes), []
        for _ in range(trials):
            groups = draw(rng, pools, sizes)
            cases = [case for members in groups.values() for case in members]
            known = {case.name: style for style, members in groups.items() for case in members}
            paper = compare_as_paper({case.name: case.features for case in cases})
            found = scores_against(known, cases, paper)
            scores.append([(found[m].adjusted_rand, found[m].exact) for m in METHODS])
        yield [title, *(f"{index:.2f} ({exact:.0%})" for index, exact in np.mean(scores, axis=0))]


def attribute_trials(pools, trials, examples, seen_as=lambda case: case):
    """Each trial has a library of three groups, a new theft from each, and one from a fourth."""
    rng, answers = np.random.default_rng(examples), []
    for _ in range(trials):
        groups = draw(rng, pools, [examples + 1] * (LIBRARY_GROUPS + 1))
        inside = {style: groups[style][1:] for style in list(groups)[:LIBRARY_GROUPS]}
        library = build_library(inside)
        for style, (new, *_) in groups.items():
            found = attribute_theft(seen_as(new), library)
            stated = found.probabilities.get(found.group, found.none_probability)
            truth = style if style in inside else None
            answers.append((truth, found.group, stated, paper_nearest(new, library)))
    schema = {"truth": pl.String, "given": pl.String, "stated": pl.Float64, "paper": pl.String}
    table = pl.DataFrame(answers, schema=schema, orient="row")
    return table.with_columns(
        right=pl.col("truth").eq_missing(pl.col("given")) & pl.col("stated").is_not_null()
    )


def paper_nearest(new, library):
    """The paper attributes nothing; its nearest case by the temporal features stands in."""
    paper = compare_as_paper({case.name: case.features for case in (new, *library.cases)})
    alike = sum(paper.similarity(f) for f in TEMPORAL_FEATURES)[paper.names.index(new.name)]
    return library.groups[paper.names[int(alike.argmax())]]


def attribution_row(examples, answers):
    inside = answers.filter(pl.col("truth").is_not_null())
    outside, sure = (
        answers.filter(pl.col("truth").is_null()),
        answers.filter(pl.col("stated") >= 0.8),
    )
    shares = [part["right"].mean() for part in (inside, outside, sure)]
    paper = (inside["paper"] == inside["truth"]).mean()
    return [str(examples), *(f"{share:.1%}" for share in shares), f"{paper:.1%}"]


def calibration_rows(answers):
    for low, high in BANDS:
        band = answers.filter(pl.col("stated").is_between(low, high, "left"))
        if band.height:
            means = (f"{band[column].mean():.1%}" for column in ("stated", "right"))
            yield [f"{low:.0%} to {min(high, 1):.0%}", str(band.height), *means]


def unfolding_row(thefts, pools, trials, share, dates_only):
    """The new theft's file stops once this share of its time has passed."""

    def cut(theft):
        time = pl.col("time")
        end = time.min() + (time.quantile(0.95) - time.min()) * share
        return replace(theft, transfers=theft.transfers.filter(time <= end))

    # A pool's cases are renamed when drawn, but keep their exits.
    whole = {
        case.exits: theft for s in pools for case, theft in zip(pools[s], thefts[s], strict=True)
    }

    def seen_as(case):
        return replace(
            summaries([cut(whole[case.exits])], dates_only=dates_only)[0], name=case.name
        )

    answers = attribute_trials(pools, trials, 4, seen_as).filter(pl.col("truth").is_not_null())
    early, named = answers["stated"].is_null(), answers["given"].is_not_null()
    outcomes = answers["right"], early, ~early & ~named, named & ~answers["right"]
    return [f"{share:.0%}", *(f"{outcome.mean():.0%}" for outcome in outcomes)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--styles", choices=[*STYLE_SETS, "second"], default="held-out")
    parser.add_argument("--dates-only", action="store_true", help="cut every time to its date")
    parser.add_argument("--unfolding", action="store_true", help="cut the new thefts short")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--pool", type=int, default=60, help="thefts a style")
    options = parser.parse_args()
    if options.styles == "second":
        thefts = {
            style: [second_simulator.simulate(style, seed) for seed in range(options.pool)]
            for style in second_simulator.EXIT_DAYS
        }
    else:
        thefts = {s: held_out_thefts(s, options.pool) for s in STYLE_SETS[options.styles]}
    pools = {style: summaries(thefts[style], dates_only=options.dates_only) for style in thefts}
    if options.unfolding:
        header = ["Time seen", "Its group", "Too early", "None", "A wrong group"]
        rows = (
            unfolding_row(thefts, pools, options.trials, s, options.dates_only)
            for s in (0.1, 0.25, 0.5)
        )
        print_table("New thefts cut short, four examples a group", header, rows)
        return
    header = ["True groups", "`groups`", "`paper.all`", "`paper.temporal`"]
    title = "Mean adjusted Rand index (share of trials exactly right)"
    print_table(title, header, grouping_rows(pools, options.trials))
    answers = {examples: attribute_trials(pools, options.trials, examples) for examples in (4, 2)}
    header = ["Examples a group", "Gets its group", "Outsider gets none", "Right at 80% or more"]
    rows = [attribution_row(*item) for item in answers.items()]
    print_table("Attribution", [*header, "Paper's nearest case"], rows)
    header = ["Given at", "Answers", "Mean stated", "Right"]
    print_table("Calibration, both sizes", header, calibration_rows(pl.concat(answers.values())))


if __name__ == "__main__":
    main()
