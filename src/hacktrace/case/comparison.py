"""Comparing cases on disk, on this machine or on a cluster."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from hacktrace.attribution.compare import check_comparison, compare_thefts
from hacktrace.attribution.results import Comparison
from hacktrace.attribution.summary import Summary, summarise
from hacktrace.case.load import case_names, load_subnetwork
from hacktrace.errors import InputError
from hacktrace.profile.build import profile_theft
from hacktrace.profile.model import ProfileSettings
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads, Workers
from hacktrace.tables.columns import Column
from hacktrace.tables.options import AS_WRITTEN, Dialect, ReadingOptions
from hacktrace.tables.table import read_table

_DEFAULTS = ProfileSettings()
_KNOWN_COLUMNS = (
    Column("case", ("case", "casename|name|theft|hack|file")),
    Column("group", ("group", "knowngroup|label|actor")),
)


def compare_cases(
    paths: Sequence[str | Path],
    known: Mapping[str, str] | None = None,
    *,
    reading: ReadingOptions = AS_WRITTEN,
    settings: ProfileSettings = _DEFAULTS,
    order: float = 1.0,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> Comparison:
    """`compare_thefts` on case folders and files of transfers."""
    check_comparison(case_names([*map(Path, paths)]), known or {}, order)
    summaries = summarise_cases(paths, reading, settings, workers, progress)
    return compare_thefts(summaries, known, order, workers, progress)


def summarise_cases(
    cases: Sequence[str | Path],
    reading: ReadingOptions = AS_WRITTEN,
    settings: ProfileSettings = _DEFAULTS,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> list[Summary]:
    """Profile each case on a worker, and keep only what comparing needs."""
    paths = [*map(Path, cases)]
    if len(paths) > 1 and (reading.declared_amount or reading.declared_date):
        raise InputError(
            "--amount and --date describe one theft. Give each its own with `hacktrace import`."
        )
    workers, names = workers or Threads(), case_names(paths)
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    reading, lists = _with_absolute_paths(reading)
    places = [path.absolute() for path in paths]
    workers.require_visible([*places, *lists])
    summaries = []
    found = workers.map(partial(summarise_case, reading=reading, settings=settings), places)
    for name, summary in zip(names, found, strict=True):
        summaries.append(replace(summary, name=name))
        progress("Profiling the cases", len(summaries), len(paths))
    return summaries


def summarise_case(
    path: Path, reading: ReadingOptions = AS_WRITTEN, settings: ProfileSettings = _DEFAULTS
) -> Summary:
    return summarise(profile_theft(load_subnetwork(path, reading), settings))


def read_known_groups(path: Path, encoding: str = "utf-8") -> dict[str, str]:
    """From a table with the columns `case` and `group`. A case with an empty group is unknown."""
    table = read_table(path, _KNOWN_COLUMNS, Dialect(encoding))
    cases, groups = table.text("case"), table.text("group")
    table.refuse("case", cases.is_null(), "is not the name of a case")
    rows = pl.DataFrame([cases, groups])
    again = rows.select(pl.col("group").drop_nulls().n_unique().over("case") > 1).to_series()
    table.refuse("case", again, "is given two different groups")
    return dict(rows.drop_nulls().iter_rows())


def _with_absolute_paths(reading: ReadingOptions) -> tuple[ReadingOptions, list[Path]]:
    """A cluster's workers have working folders of their own."""
    sources, services = (
        [Path(given).absolute() if os.path.isfile(given) else given for given in nodes]  # noqa: PTH113
        for nodes in (reading.sources, reading.services)
    )
    labels = [Path(path).absolute() for path in reading.labels]
    files = [given for given in (*sources, *services, *labels) if isinstance(given, Path)]
    return replace(reading, sources=sources, services=services, labels=labels), files
