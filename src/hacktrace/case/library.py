"""A library on disk: one subfolder of cases for each known group. Summaries are cached."""

from dataclasses import replace
from pathlib import Path

from hacktrace.attribution.library import Library, build_library
from hacktrace.attribution.summary import TheftSummary, about
from hacktrace.case.load import is_case, list_cases
from hacktrace.case.summaries import CaseSet
from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.profile.model import DEFAULT_SETTINGS
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions

_LAYOUT = "A library has one subfolder for each group, with that group's cases inside."


def load_library(
    folder: str | Path, reading: ReadingOptions = AS_WRITTEN, progress: Progress = silent
) -> Library:
    """Only cases that have changed are profiled again.

    Of `reading` only the dialect applies: the rest describes one theft.
    """
    group_of, notices = _find_cases(Path(folder))
    cases = CaseSet(
        [*group_of], ReadingOptions(dialect=reading.dialect), DEFAULT_SETTINGS, Threads()
    )
    groups: dict[str, list[TheftSummary]] = {}
    found = cases.summaries(progress, "Reading the library")
    for group, case in zip(group_of.values(), found, strict=True):
        groups.setdefault(group, []).append(case)
    library = build_library(groups)
    return replace(library, notices=(*notices, *library.notices))


def _find_cases(folder: Path) -> tuple[dict[Path, str], list[Notice]]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. {_LAYOUT}")
    entries = list_cases(folder)
    groups = {path: list_cases(path) for path in entries if path.is_dir() and not is_case(path)}
    group_of = {case: group.name for group, cases in groups.items() for case in cases}
    if not group_of:
        raise InputError(f"{folder} holds no group of cases. {_LAYOUT}")
    unused = [path.name for path in entries if not groups.get(path)]
    return group_of, [about("not_in_library", unused)] if unused else []
