"""Tracing a theft into a case, tracing it again, and reading it back."""

from collections.abc import Sequence
from datetime import UTC
from pathlib import Path

import polars as pl

from hacktrace.bitcoin.networks import Network
from hacktrace.case.store import CaseFiles, check_destination, create_case, is_case, read_case_files
from hacktrace.errors import InputError
from hacktrace.labels import NO_LABELS, Labels
from hacktrace.ledger.index import Index
from hacktrace.ledger.protocol import Ledger
from hacktrace.runtime.progress import Progress, silent
from hacktrace.subnetwork.files import to_files
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.trace import files as stored
from hacktrace.trace.model import Trace
from hacktrace.trace.settings import Plan, Seeds, TraceSettings
from hacktrace.trace.utxo.evidence import Evidence
from hacktrace.trace.utxo.gather.indexed import gather_from_index
from hacktrace.trace.utxo.gather.remote import gather_by_asking
from hacktrace.trace.utxo.replay import replay
from hacktrace.trace.utxo.seed_files import read_targets

_DEFAULTS = TraceSettings()


def trace_theft(
    seeds: Seeds | Sequence[str | Path],
    ledger: Ledger,
    out: str | Path,
    *,
    settings: TraceSettings = _DEFAULTS,
    labels: Labels | None = None,
    dialect: Dialect = PLAIN,
    simulated: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Trace:
    """Follow the seeds through the ledger, and save the result with its evidence as a case.

    A seed is `txid:vout`, a txid, an address, or a file of them.
    """
    out = Path(out)
    check_destination(out, overwrite=overwrite)
    plan = Plan(normalise_seeds(seeds, ledger.network, dialect), settings)
    evidence = gather(plan, ledger, labels or NO_LABELS, progress)
    progress("Writing the case", 0, None)
    trace, files = conclude(out.name, plan, evidence, simulated=simulated)
    create_case(out, files, overwrite=overwrite)
    return trace


def retrace(
    case: CaseFiles,
    ledger: Ledger,
    *,
    labels: Labels | None = None,
    plan: Plan | None = None,
    progress: Progress = silent,
) -> tuple[Trace, dict[str, bytes]]:
    """The case's trace against the ledger as it is now, and its files. Nothing is written.

    Labels in the case that come from a file which `labels` lacks still count.
    """
    name = case.folder.name
    before = _trace_in(case)
    if before.origin.network != ledger.network.name:
        raise InputError(
            f"{case.folder} was traced on {before.origin.network}, but this is {ledger.describe()}."
        )
    plan = plan or stored.plan_from_files(name, case.files)
    evidence = gather(plan, ledger, _with_kept(labels or NO_LABELS, before), progress)
    return conclude(name, plan, evidence, simulated=stored.is_simulated(name, case.files))


def read_trace(folder: str | Path) -> Trace:
    return _trace_in(read_case_files(Path(folder)))


def find_trace(path: str | Path) -> Trace | None:
    """None for a CASE that was not traced on a chain."""
    if is_case(Path(path)) and stored.is_traced((case := read_case_files(Path(path))).files):
        return _trace_in(case)
    return None


def gather(plan: Plan, ledger: Ledger, labels: Labels, progress: Progress = silent) -> Evidence:
    if isinstance(ledger, Index):
        return gather_from_index(plan, ledger, labels, progress)
    return gather_by_asking(plan, ledger, labels, progress)


def conclude(
    name: str, plan: Plan, evidence: Evidence, *, simulated: bool
) -> tuple[Trace, dict[str, bytes]]:
    """The result of this evidence, and all the files of its case."""
    trace, subnetwork = replay(name, plan, evidence, simulated=simulated)
    files = stored.evidence_files(plan, evidence, simulated=simulated)
    return trace, files | stored.result_files(trace) | to_files(subnetwork)


def require_traced(case: CaseFiles) -> None:
    if not stored.is_traced(case.files) and stored.PLAN not in case.altered:
        raise InputError(
            f"{case.folder} holds no trace of Bitcoin transactions. "
            "Make one with `hacktrace trace` and --index or --esplora."
        )


def _trace_in(case: CaseFiles) -> Trace:
    require_traced(case)
    return stored.trace_from_files(case.folder.name, case.files)


def normalise_seeds(
    seeds: Seeds | Sequence[str | Path], network: Network, dialect: Dialect
) -> Seeds:
    """With files read, and each seed in its one spelling."""
    if not isinstance(seeds, Seeds):
        seeds = Seeds(tuple(map(str, [seeds] if isinstance(seeds, str | Path) else seeds)))
    if not seeds.given:
        raise InputError(
            "Name at least one seed: txid:vout, a txid, an address, or a file of them."
        )
    since = seeds.since and seeds.since.replace(tzinfo=seeds.since.tzinfo or UTC).astimezone(UTC)
    given, excluded = (
        read_targets(each, network, dialect) for each in (seeds.given, seeds.excluded)
    )
    return Seeds(given, excluded, since)


def _with_kept(labels: Labels, before: Trace) -> Labels:
    present = labels.rows_on(before.labels["subject"])["origin"]
    kept = before.labels.filter(~pl.col("origin").is_in([*labels.names, *present]))
    return labels.plus(kept) if kept.height else labels
