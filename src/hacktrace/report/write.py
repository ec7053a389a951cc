"""From cases to the HTML report and to figure files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from hacktrace.attribution.results import Attribution, Comparison
from hacktrace.case.model import Case, open_cases
from hacktrace.errors import InputError
from hacktrace.profile.leads import DEFAULT_RHO
from hacktrace.profile.model import Profile, ProfileSettings
from hacktrace.report.figures import comparison_figures, theft_figures
from hacktrace.report.figures.figure import Figure, FileFormat
from hacktrace.report.findings import Report
from hacktrace.report.page.libraries import warm_up
from hacktrace.report.page.render import render_page
from hacktrace.runtime import atomic
from hacktrace.runtime.progress import Progress, silent
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions
from hacktrace.wording import file_stem
lazy from hacktrace.attribution.attribute import attribute_theft
lazy from hacktrace.attribution.compare import compare_thefts
lazy from hacktrace.case.library import load_library

MAX_SHEETS = 50
_DEFAULTS = ProfileSettings()


def report_cases(
    cases: Sequence[Case | str | Path],
    out: str | Path,
    *,
    reading: ReadingOptions = AS_WRITTEN,
    settings: ProfileSettings = _DEFAULTS,
    library: str | Path | None = None,
    comparison: Comparison | None = None,
    attributions: Sequence[Attribution] = (),
    overwrite: bool = False,
    progress: Progress = silent,
) -> Report:
    """Write one offline HTML file on these cases, with their traces and prices.

    Several cases are compared, unless `comparison` is given. With a `library`, which has one
    subfolder of cases for each known group, each case is also attributed.
    """
    thefts, page = open_cases(cases, reading, settings), Path(out)
    inputs = [file for case in thefts for file in case.inputs]
    inputs += [Path(library)] if library else []
    _check(page, len(thefts), inputs, overwrite=overwrite)
    warm_up()
    profiles = profiles_of(thefts, progress)
    if comparison is None and len(profiles) > 1:
        comparison = _compare(profiles, progress)
    if library is not None:
        attributions = _attribute(profiles, Path(library), reading, progress)
    progress("Writing the report", 0, None)
    return _write(page, Report(thefts, comparison, attributions))


def write_report(
    out: str | Path,
    *,
    profiles: Sequence[Profile] = (),
    comparison: Comparison | None = None,
    attributions: Sequence[Attribution] = (),
    overwrite: bool = False,
) -> Report:
    """Write the same file from results in memory."""
    _check(Path(out), len(profiles), (), overwrite=overwrite)
    thefts = [Case.of(profile) for profile in profiles]
    return _write(Path(out), Report(thefts, comparison, attributions))


def profiles_of(cases: Sequence[Case], progress: Progress = silent) -> list[Profile]:
    profiles: list[Profile] = []
    for case in cases:
        progress("Profiling", len(profiles), len(cases))
        profiles.append(case.profile)
    return profiles


def case_figures(
    profiles: Sequence[Profile], rho: float = DEFAULT_RHO, progress: Progress = silent
) -> dict[str, Figure]:
    """Every figure by file name. Several thefts get a numbered folder each, and are compared."""
    if len(profiles) == 1:
        return theft_figures(profiles[0], rho)
    figures: dict[str, Figure] = {}
    for number, profile in enumerate(profiles, 1):
        folder = file_stem(f"{number} {profile.name}")
        figures |= {f"{folder}/{n}": figure for n, figure in theft_figures(profile, rho).items()}
    return figures | comparison_figures(_compare(profiles, progress))


def write_figures(
    folder: str | Path,
    figures: Mapping[str, Figure],
    *,
    formats: Sequence[FileFormat] = ("svg",),
    overwrite: bool = False,
    progress: Progress = silent,
) -> list[Path]:
    """Write each figure as `folder/NAME.FORMAT`."""
    folder = Path(folder)
    atomic.refuse_existing(folder, overwrite=overwrite)
    if unknown := set(formats) - set(get_args(FileFormat)):
        raise InputError(f"A figure can be svg, png or pdf, not {min(unknown)}.")
    files: dict[str, bytes] = {}
    for done, (name, figure) in enumerate(figures.items()):
        progress("Drawing figures", done, len(figures))
        files |= {f"{name}.{kind}": figure.render(kind) for kind in formats}
    atomic.write_folder(folder, files)
    return [folder / name for name in files]


def _check(out: Path, thefts: int, inputs: Sequence[Path], *, overwrite: bool) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file, such as {out / 'report.html'}.")
    atomic.refuse_existing(out, overwrite=overwrite, inputs=inputs)
    if thefts > MAX_SHEETS:
        raise InputError(
            f"A report describes at most {MAX_SHEETS} thefts, not {thefts:,}. "
            "`hacktrace compare` reports the grouping of any number."
        )


def _write(out: Path, report: Report) -> Report:
    if not (report.thefts or report.comparison or report.attributions):
        raise InputError(
            "There is nothing to report: give a theft, a comparison or an attribution."
        )
    atomic.write_file(out, render_page(report).encode())
    return report


# These two load scipy and igraph, which a report on one theft need not wait for.
def _compare(profiles: Sequence[Profile], progress: Progress) -> Comparison:

    return compare_thefts(profiles, progress=progress)


def _attribute(
    profiles: Sequence[Profile], folder: Path, reading: ReadingOptions, progress: Progress
) -> list[Attribution]:

    library = load_library(folder, ReadingOptions(dialect=reading.dialect), progress=progress)
    return [attribute_theft(profile, library) for profile in profiles]
