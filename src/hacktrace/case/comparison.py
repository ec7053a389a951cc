"""Comparing cases on disk, on this machine or on a cluster."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from hacktrace.attribution.compare import check_comparison, compare_thefts
from hacktrace.attribution.results import Comparison
from hacktrace.case import cache
from hacktrace.case.summaries import CaseSet
from hacktrace.case.summaries import summarise_case as summarise_case
from hacktrace.profile.model import DEFAULT_SETTINGS, ProfileSettings
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads, Workers
from hacktrace.tables.columns import Column
from hacktrace.tables.options import AS_WRITTEN, Dialect, ReadingOptions
from hacktrace.tables.table import read_table

_KNOWN_COLUMNS = (
    Column("case", ("case", "casename|name|theft|hack|file")),
    Column("group", ("group", "knowngroup|label|actor")),
)


def compare_cases(
    paths: Sequence[str | Path],
    known: Mapping[str, str] | None = None,
    *,
    reading: ReadingOptions = AS_WRITTEN,
    settings: ProfileSettings = DEFAULT_SETTINGS,
    order: float = 1.0,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> Comparison:
    """`compare_thefts` on case folders and files of transfers. The result is cached."""
    cases = CaseSet([*map(Path, paths)], reading, settings, workers or Threads())
    check_comparison(cases.names, known or {}, order)
    named = sorted(zip(cases.names, cases.keys, strict=True))
    key = cache.key_of(named, dict(known or {}), order)
    if all(cases.keys) and (comparison := cache.read(key, Comparison)):
        return comparison
    summaries = cases.summaries(progress, "Profiling the cases")
    comparison = compare_thefts(summaries, known, order, workers, progress)
    cache.write(key if all(cases.keys) else None, comparison)
    cache.trim()
    return comparison


def read_known_groups(path: Path, encoding: str = "utf-8") -> dict[str, str]:
    """From a table with the columns `case` and `group`. A case with an empty group is unknown."""
    table = read_table(path, _KNOWN_COLUMNS, Dialect(encoding))
    cases, groups = table.text("case"), table.text("group")
    table.refuse("case", cases.is_null(), "is not the name of a case")
    rows = pl.DataFrame([cases, groups])
    again = rows.select(pl.col("group").drop_nulls().n_unique().over("case") > 1).to_series()
    table.refuse("case", again, "is given two different groups")
    return dict(rows.drop_nulls().iter_rows())
