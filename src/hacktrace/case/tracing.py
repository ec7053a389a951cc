"""Making a case: by tracing on a chain, by tracing through accounts, or by importing transfers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hacktrace.case import load
from hacktrace.case.saving import check_destination, save
from hacktrace.case.sources import LabelsLike, Sources
from hacktrace.errors import InputError
from hacktrace.ledger.protocol import Ledger
from hacktrace.runtime.progress import Progress, silent
from hacktrace.subnetwork.model import Subnetwork
from hacktrace.tables.names import gather_nodes
from hacktrace.tables.options import AS_WRITTEN, PLAIN, Dialect, ReadingOptions, one_or_more
from hacktrace.trace.accounts.imported import ImportedTrace
from hacktrace.trace.model import LedgerFile, Rerun, Trace
from hacktrace.trace.settings import AccountSettings, Decision, Seeds, TracePlan, TraceSettings
lazy from hacktrace.ledger.midgard import Midgard
lazy from hacktrace.trace.accounts.result import AccountTrace, trace_through
lazy from hacktrace.trace.utxo.result import ChainTrace
lazy from hacktrace.trace.utxo.tracing import normalise_seeds, trace_on_chain

_DEFAULTS = TraceSettings()


def trace_theft(
    seeds: Seeds | Sequence[str | Path],
    ledger: Ledger | str | Path,
    out: str | Path | None = None,
    *,
    settings: TraceSettings = _DEFAULTS,
    labels: LabelsLike | None = None,
    dialect: Dialect = PLAIN,
    midgard: Midgard | None = None,
    simulated: bool = False,
    overwrite: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> ChainTrace:
    """Follow the seeds through a ledger or an index's folder, and with `out` save the case.

    A seed is `txid:vout`, a txid, an address, or a file of them. Overwriting a case of the same
    theft keeps the analyst's work, and raises an error if the result is worse, unless `force`.
    """
    check_destination(out, overwrite=overwrite)
    sources = Sources(dialect=dialect)
    chain, known = sources.open_ledger(ledger), sources.open_labels(labels)
    if chain is None or isinstance(chain, LedgerFile):
        raise InputError(f"{ledger} is no index. For a file of transfers, name it as the `ledger`.")
    theft, about_seeds = normalise_seeds(seeds, chain, dialect)

    def make(name: str, decisions: tuple[Decision, ...]) -> ChainTrace:
        plan = TracePlan(theft, settings, decisions)
        trace = trace_on_chain(
            name, plan, chain, known, progress, simulated=simulated, midgard=midgard
        )
        progress("Writing the case", 0, None)
        return trace

    rerun = None if force else Rerun((), chain, settings=vars(settings))
    sources = sources.with_ledger(chain).with_labels(known)
    trace = save(out, theft.names, make, sources, rerun)
    trace.saving_notices += (*about_seeds, *known.notices)
    return trace


def trace_accounts(
    ledger: str | Path | Sequence[str | Path],
    settings: AccountSettings,
    out: str | Path | None = None,
    *,
    opening_balances: str | Path | None = None,
    reading: ReadingOptions = AS_WRITTEN,
    overwrite: bool = False,
    force: bool = False,
) -> AccountTrace:
    """Follow stolen money through files of transfers or statements, as `trace_theft` does.

    `reading` says how the files are written, and which accounts are services.
    """
    paths = tuple(map(Path, one_or_more(ledger)))
    check_destination(out, load.input_files(reading, *paths, opening_balances), overwrite=overwrite)
    file = LedgerFile(paths, Path(opening_balances) if opening_balances else None, reading)
    settings = replace(
        settings, seeds=tuple(gather_nodes(settings.seeds, reading.dialect.encoding))
    )
    labels = load.named_labels(reading, stored=True)
    return save(
        out,
        settings.seeds,
        lambda name, decisions: trace_through(name, file, settings, labels, decisions),
        Sources().with_ledger(file).with_labels(labels),
        None if force else Rerun((), file),
    )


def import_case(
    files: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    options: ReadingOptions = AS_WRITTEN,
    *,
    overwrite: bool = False,
    force: bool = False,
) -> Subnetwork:
    """Make a case folder from one theft's files. Rows that they share count once.

    Without `out` nothing is saved. The result's `readings` say how each file was read. Overwriting
    a case of the same theft with less than it holds raises an error, unless `force`.
    """
    paths = [Path(file) for file in one_or_more(files)]
    named = load.case_name(paths[0]) if paths else ""
    if len(paths) == 1 and not load.is_stored(paths[0]):
        paths, options = load.files_and_options(paths[0], options)
    check_destination(out, load.input_files(options, *paths), overwrite=overwrite)
    labels = load.named_labels(options, stored=True)
    if stored := [path for path in paths if load.is_stored(path)]:
        raise InputError(
            f"{stored[0]} is a case, not a file of transfers. Give the files that it was made "
            "from, along with the new ones, and name the case with `out` and `overwrite`."
        )
    name = Path(out).resolve().name if out else named
    imported = load.labelled(load.read_subnetwork(name, paths, options), labels)
    trace = ImportedTrace.of(imported)
    trace = ImportedTrace.of(imported, trace.labels_met(labels))

    def make(_: str, decisions: tuple[Decision, ...]) -> Trace:
        return trace.again(Rerun(decisions)) if decisions else trace

    sources = Sources(dialect=replace(options.dialect, columns={})).with_labels(labels)
    saved = save(out, trace.seed_names, make, sources, None if force else Rerun(()))
    return replace(imported, notices=imported.notices + saved.saving_notices)


def save_case(result: Trace | Subnetwork, out: str | Path) -> None:
    """Make a new case of a trace that was not saved, or of a subnetwork built in Python."""
    trace = ImportedTrace.of(result) if isinstance(result, Subnetwork) else result
    if trace.decisions:
        raise InputError(
            f"{trace.name} rests on decisions in its case's log. Copy that case instead."
        )
    check_destination(out, overwrite=False)
    save(out, (), lambda *_: trace, Sources(), None)
