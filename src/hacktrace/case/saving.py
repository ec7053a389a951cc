"""Saving a new trace as a case, without losing anything of a case that is already there."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import count
from pathlib import Path

import polars as pl

from hacktrace.case import load, store
from hacktrace.case.contents import LEGS, Contents
from hacktrace.case.log import FIRST_LEG, LOG, decisions_in
from hacktrace.case.prices import PRICE_FILES
from hacktrace.case.sources import Sources, recall, remember
from hacktrace.errors import InputError, StoreError
from hacktrace.notices import Notice
from hacktrace.runtime import atomic
from hacktrace.trace.model import Rerun, Trace
from hacktrace.trace.settings import Decision

_UNSAVED = "theft"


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


def save[T: Trace](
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
    traced = cache(partial(make, name))
    if not load.is_case(folder):
        trace = traced(())
        with store.changing(folder):
            check_destination(folder, overwrite=False)
            store.commit(folder, None, trace.files)
        remember(folder, sources.first_seen(trace))
        return trace
    with store.changing(folder):
        before, found, altered = _existing(folder, name)
        work, kept = found.analysts_files, {}
        earlier = _same_theft(found, altered, seeds, partial(traced, ())) if before else None
        guard = None if altered else guard
        if earlier and guard:
            earlier.require_covered_by(guard)
        trace = traced(decisions_in(found.log, FIRST_LEG) if earlier else ())
        if earlier and guard:
            trace.require_no_worse(earlier)
        if earlier:
            priced = altered.isdisjoint(PRICE_FILES) and _has_same_unit(earlier, trace)
            kept = {n: file for n, file in work.items() if priced or n not in PRICE_FILES}
            sources = replace(sources, first_tip=recall(folder).first_tip)
        aside = {n: file for n, file in work.items() if n not in kept and isinstance(file, bytes)}
        if aside:
            place = next(p for n in count(1) if not (p := folder / f"replaced-{n}").exists())
            atomic.write_folder(place, aside)
            code = "prices_set_aside" if earlier else "work_set_aside"
            trace.saving_notices = (Notice(code, folder=str(place)),)
        store.commit(folder, before, {**trace.files, **kept})
        for left in aside.keys() & (altered | {LOG}):
            (folder / left).unlink(missing_ok=True)
        remember(folder, sources.first_seen(earlier if earlier and not altered else trace))
        return trace


def _existing(folder: Path, name: str) -> tuple[store.Store | None, Contents, set[str]]:
    """As much as can be read of a case that is about to be replaced, and its altered files."""
    try:
        before = store.open_store(folder)
    except store.Damaged:
        found = {
            p.name: p.read_bytes() for p in folder.iterdir() if p.is_file() and not p.is_symlink()
        }
        return None, Contents(name, found, store.FORMAT_VERSION), set()
    files, altered = before.read_as_found(before.hashes)
    return before, Contents(name, files, before.version), {*altered}


def _same_theft(
    found: Contents, altered: set[str], seeds: Collection[str], undecided: Callable[[], Trace]
) -> Trace | None:
    """The old trace, if its log is whole and it shares a seed or a stolen output with the new."""
    holds_the_log = LOG if found.version > 1 else "plan.json"
    if any(name == holds_the_log or name.startswith(LEGS) for name in altered):
        return None
    with suppress(StoreError):
        earlier = found.legs[FIRST_LEG].trace
        if not earlier.seed_names.isdisjoint(seeds):
            return earlier
        old, new = (t.seed_outputs.filter(pl.col("stolen") > 0) for t in (earlier, undecided()))
        return earlier if old.join(new, ["txid", "vout"], "semi").height else None
    return None


def _has_same_unit(earlier: Trace, trace: Trace) -> bool:
    with suppress(StoreError):
        return earlier.subnetwork.unit.name == trace.subnetwork.unit.name
    return False
