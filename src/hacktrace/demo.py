"""The whole job, offline, on a simulated chain whose true answers are known."""

from dataclasses import dataclass
from pathlib import Path

from hacktrace.attribution.results import Comparison
from hacktrace.case.comparison import compare_cases
from hacktrace.case.tracing import trace_theft
from hacktrace.labels import load_labels
from hacktrace.ledger.index import open_index
from hacktrace.ledger.index.build import build_index
from hacktrace.report.page.libraries import warm_up
from hacktrace.report.write import report_cases
from hacktrace.runtime import atomic
from hacktrace.runtime.progress import Progress, silent
from hacktrace.simulate.chain import demo_chain
from hacktrace.trace.model import Trace


@dataclass(frozen=True, eq=False)
class Demo:
    traces: dict[str, Trace]
    comparison: Comparison
    report: Path


def run_demo(out: str | Path, *, overwrite: bool = False, progress: Progress = silent) -> Demo:
    """Fill `out` with `chain`, `index`, six `cases` and `report.html`."""
    out = Path(out)
    atomic.refuse_existing(out, overwrite=overwrite)
    warm_up()
    progress("Simulating a chain", 0, None)
    chain = demo_chain(out / "chain", overwrite=overwrite)
    build_index(chain.blocks_folder, out / "index", progress=progress)
    index, labels = open_index(out / "index"), load_labels([chain.labels_file], stored=False)
    traces: dict[str, Trace] = {}
    for theft in chain.thefts:
        progress("Tracing the thefts", len(traces), len(chain.thefts))
        case = out / "cases" / theft.name
        traces[theft.name] = trace_theft(
            theft.seeds, index, case, labels=labels, simulated=True, overwrite=overwrite
        )
    cases = [out / "cases" / name for name in traces]
    comparison = compare_cases(cases, progress=progress)
    report = out / "report.html"
    report_cases(cases, report, comparison=comparison, overwrite=overwrite, progress=progress)
    return Demo(traces, comparison, report)
