"""Time hacktrace beside its peers: `python -m benchmarks [AREA ...]`.

An area is a module `bench_AREA.py` whose `rows(work)` yields `measure.Row`s. It keeps its
simulated inputs in the folder `work` between runs.
"""

import argparse
import compileall
import os
from importlib import import_module
from pathlib import Path

import hacktrace
from benchmarks.measure import default_work_folder

AREAS = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
HEADER = ["Feature", "Input", "Command", "Peak memory", "API", "Baseline", "Target"]


def seconds(cost):
    return f"{cost.seconds:.3g} s" if cost else ""


def cells(row):
    verdict = {True: ": met", False: ": **missed**", None: ""}[row.met]
    peak = row.command and row.command.peak_mb
    return [
        row.feature,
        row.size,
        seconds(row.command),
        f"{peak:,.0f} MB" if peak else "",
        seconds(row.api),
        ": ".join(filter(None, [row.baseline_name, seconds(row.baseline)])),
        row.target + verdict,
    ]


def print_line(values):
    print("| " + " | ".join(values) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(AREAS)}; all by default")
    parser.add_argument("--work", type=Path, default=default_work_folder())
    options = parser.parse_args()
    if unknown := set(options.areas) - set(AREAS):
        parser.error(f"no such area: {', '.join(sorted(unknown))}")
    options.work.mkdir(parents=True, exist_ok=True)
    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(Path(hacktrace.__file__).parent, quiet=1)
    os.environ["HACKTRACE_HOME"] = str(options.work / "home")
    for area in options.areas or AREAS:
        print(f"\n### {area}\n")
        print_line(HEADER)
        print_line(["---"] * len(HEADER))
        for row in import_module(f"benchmarks.bench_{area}").rows(options.work):
            print_line(cells(row))


if __name__ == "__main__":
    main()
