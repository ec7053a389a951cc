"""Making a case: by tracing on a chain, by tracing through accounts, or by importing transfers."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from hacktrace.case import load, store
from hacktrace.case.contents import Contents
from hacktrace.case.log import FIRST_LEG, decisions_in
from hacktrace.case.sources import LabelsLike, Sources, recall, remember
from hacktrace.errors import InputError, StoreError
from hacktrace.ledger.protocol import Ledger
from hacktrace.notices import Notice
from hacktrace.runtime import atomic
from hacktrace.runtime.progress import Progress, silent
from hacktrace.subnetwork.model import Subnetwork
from hacktrace.tables.names import gather_nodes
from hacktrace.tables.options import AS_WRITTEN, PLAIN, Dialect, ReadingOptions, one_or_more
from hacktrace.trace.accounts.imported import ImportedTrace
from hacktrace.trace.model import LedgerFile, Rerun, Trace
from hacktrace.trace.settings import AccountSettings, Decision, Seeds, TracePlan, TraceSettings

if TYPE_CHECKING:
    from hacktrace.trace.accounts.result import AccountTrace
    from hacktrace.trace.utxo.result import ChainTrace

T = TypeVar("T", bound=Trace)
_DEFAULTS = TraceSettings()
_UNSAVED = "theft"


def trace_theft(
    seeds: Seeds | Sequence[str | Path],
    ledger: Ledger | str | Path,
    out: str | Path | None = None,
    *,
    settings: TraceSettings = _DEFAULTS,
    labels: LabelsLike | None = None,
    dialect: Dialect = PLAIN,
    simulated: bool = False,
    overwrite: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> "ChainTrace":
    """Follow the seeds through a ledger or an index's folder, and with `out` save the case.

    A seed is `txid:vout`, a txid, an address, or a file of them. Overwriting a case of the same
    theft keeps the analyst's work, and raises an error if the result is worse, unless `force`.
    """
    from hacktrace.trace.utxo.tracing import normalise_seeds, trace_on_chain

    check_destination(out, overwrite=overwrite)
    sources = Sources(dialect=dialect)
    chain, known = sources.open_ledger(ledger), sources.open_labels(labels)
    if chain is None or isinstance(chain, LedgerFile):
        raise InputError(f"{ledger} is no index. For a file of transfers, name it as the `ledger`.")
    theft = normalise_seeds(seeds, chain.network, dialect)

    def make(name: str, decisions: tuple[Decision, ...]) -> "ChainTrace":
        plan = TracePlan(theft, settings, decisions)
        trace = trace_on_chain(name, plan, chain, known, progress, simulated=simulated)
        progress("Writing the case", 0, None)
        return trace

    rerun = None if force else Rerun((), chain, settings=vars(settings))
    sources = sources.with_ledger(chain).with_labels(known)
    trace = _save(out, theft.names, make, sources, rerun)
    trace.saving_notices += known.notices
    return trace


def trace_accounts(
    ledger: str | Path,
    settings: AccountSettings,
    out: str | Path | None = None,
    *,
    opening_balances: str | Path | None = None,
    reading: ReadingOptions = AS_WRITTEN,
    overwrite: bool = False,
    force: bool = False,
) -> "AccountTrace":
    """Follow stolen money through a file of transfers between accounts, as `trace_theft` does.

    `reading` says how the files are written, and which accounts are services.
    """
    from hacktrace.trace.accounts.result import trace_through

    check_destination(out, load.input_files(reading, ledger, opening_balances), overwrite=overwrite)
    file = LedgerFile(Path(ledger), Path(opening_balances) if opening_balances else None, reading)
    settings = replace(
        settings, seeds=tuple(gather_nodes(settings.seeds, reading.dialect.encoding))
    )
    labels = load.named_labels(reading, stored=True)
    return _save(
        out,
        settings.seeds,
        lambda name, decisions: trace_through(name, file, settings, labels, decisions),
        Sources().with_ledger(file).with_labels(labels),
        None if force else Rerun((), file),
    )


def import_case(
    files: str | Path | Sequence[str | Path],
    out: str | Path,
    options: ReadingOptions = AS_WRITTEN,
    *,
    overwrite: bool = False,
) -> Subnetwork:
    """Make a case folder from one theft's files. Rows that they share count once."""
    paths = [Path(file) for file in one_or_more(files)]
    check_destination(out, load.input_files(options, *paths), overwrite=overwrite)
    labels = load.named_labels(options, stored=True)
    imported = load.labelled(load.read_subnetwork(Path(out).resolve().name, paths, options), labels)
    trace = ImportedTrace.of(imported)
    trace = ImportedTrace.of(imported, trace.labels_met(labels))

    def make(_: str, decisions: tuple[Decision, ...]) -> Trace:
        return trace.again(Rerun(decisions)) if decisions else trace

    sources = Sources(dialect=replace(options.dialect, columns={})).with_labels(labels)
    saved = _save(out, trace.seed_names, make, sources, None)
    return replace(imported, notices=imported.notices + saved.saving_notices)


def save_case(result: Trace | Subnetwork, out: str | Path) -> None:
    """Make a new case of a trace that was not saved, or of a subnetwork built in Python."""
    trace = ImportedTrace.of(result) if isinstance(result, Subnetwork) else result
    if trace.decisions:
        raise InputError(
            f"{trace.name} rests on decisions in its case's log. Copy that case instead."
        )
    check_destination(out, overwrite=False)
    _save(out, (), lambda *_: trace, Sources(), None)


def check_destination(
    out: str | Path | None, inputs: Collection[Path] = (), *, overwrite: bool
) -> None:
    """Fail now, before any long work, if the case could not be saved there."""
    if out is None or not (folder := Path(out)).exists():
        return
    if not (load.is_case(folder) or atomic.is_empty(folder)):
        raise InputError(f"{folder} already exists and is not a case. Choose another `out`.")
    atomic.refuse_existing(folder, overwrite=overwrite)
    for given in inputs:
        if folder.resolve() in given.resolve().parents:
            atomic.refuse_existing(given, overwrite=True)


def _save(
    out: str | Path | None,
    seeds: Collection[str],
    make: Callable[[str, tuple[Decision, ...]], T],
    sources: Sources,
    guard: Rerun | None,
) -> T:
    """`guard` is what the trace runs with, if a worse result is to be refused."""
    if out is None:
        return make(_UNSAVED, ())
    folder = Path(out)
    name = folder.resolve().name
    if not load.is_case(folder):
        trace = make(name, ())
        with store.changing(folder):
            check_destination(folder, overwrite=False)
            store.commit(folder, None, trace.files)
        remember(folder, sources.first_seen(trace))
        return trace
    with store.changing(folder):
        before, contents, earlier = _existing(folder, name)
        if earlier and not earlier.seed_names.isdisjoint(seeds):
            guarded = guard if earlier.seed_names <= {*seeds} else None
            if guarded:
                earlier.require_covered_by(guarded)
            trace = make(name, decisions_in(contents.log, FIRST_LEG))
            if guarded:
                trace.require_no_worse(earlier)
            if trace.subnetwork.unit.name == earlier.subnetwork.unit.name or not contents.prices:
                store.commit(folder, before, contents.changed({FIRST_LEG: trace}))
                first_tip = recall(folder).first_seen(earlier).first_tip
                remember(folder, replace(sources, first_tip=first_tip))
                return trace
        trace = make(name, ())
        trace.saving_notices = _set_aside(folder, contents)
        store.commit(folder, before, trace.files)
        remember(folder, sources.first_seen(trace))
        return trace


def _existing(folder: Path, name: str) -> tuple[store.Store | None, Contents, Trace | None]:
    """As much as can be read of a case that is about to be replaced."""
    try:
        before = store.open_store(folder)
    except store.Damaged:
        found = {
            p.name: p.read_bytes() for p in folder.iterdir() if p.is_file() and not p.is_symlink()
        }
        return None, Contents(name, found, store.FORMAT_VERSION), None
    files, altered = before.read_as_found(before.hashes)
    contents = Contents(name, files, before.version)
    with suppress(StoreError):
        trace = contents.legs[FIRST_LEG].trace
        if not altered and trace.seed_names:
            return before, contents, trace
    return before, contents, None


def _set_aside(folder: Path, contents: Contents) -> tuple[str, ...]:
    """The work on another theft does not apply to this one, but it is not thrown away."""
    work = {n: file for n, file in contents.analysts_files.items() if isinstance(file, bytes)}
    if not work:
        return ()
    place = next(p for n in count(1) if not (p := folder / f"replaced-{n}").exists())
    atomic.write_folder(place, work)
    return (Notice("work_set_aside", folder=str(place)),)
