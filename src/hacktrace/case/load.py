"""Opening a CASE: a case folder, a file of transfers, or a folder that holds such a file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hacktrace.case.importing import assemble, read_subnetwork
from hacktrace.case.store import MANIFEST, is_case, read_case_files
from hacktrace.errors import InputError
from hacktrace.subnetwork.files import DESCRIPTION, from_files
from hacktrace.subnetwork.importers.transfers import transfers_of
from hacktrace.subnetwork.model import Subnetwork
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions
from hacktrace.tables.text import looks_like_a_file

_LISTS = {"sources": "sources", "services": "services", "terminals": "services", "labels": "labels"}
"""Files that may lie beside a file of transfers, and the option that each stands for."""
_TRANSFER_FILES = ("transfers", "transactions")


def load_subnetwork(path: str | Path, options: ReadingOptions = AS_WRITTEN) -> Subnetwork:
    """Roles, labels, an amount or a date in `options` change the result, never a stored case."""
    path = Path(path)
    name = case_name(path)
    if is_case(path) or (path / DESCRIPTION).exists():  # a damaged case is no file of transfers
        stored = from_files(name, read_case_files(path).files)
        return assemble(name, transfers_of(stored), options) if options.says_anything else stored
    return read_subnetwork(name, *_files_and_options(path, options))


def load_subnetworks(
    paths: Sequence[Path], options: ReadingOptions = AS_WRITTEN
) -> list[Subnetwork]:
    if len(paths) > 1 and (options.declared_amount or options.declared_date):
        raise InputError(
            "--amount and --date describe one theft. Give each its own with `hacktrace import`."
        )
    named = zip(paths, case_names(paths), strict=True)
    return [replace(load_subnetwork(path, options), name=name) for path, name in named]


def _files_and_options(path: Path, options: ReadingOptions) -> tuple[list[Path], ReadingOptions]:
    """For a folder its file of transfers, and its lists in place of options that were not given."""
    if not path.is_dir():
        return [path], options
    files = _data_files(path)
    others = [file for file in files if case_name(file).lower() not in _LISTS]
    chosen = [file for file in others if case_name(file).lower() in _TRANSFER_FILES] or others
    if len(chosen) != 1:
        holds = f"{len(chosen)} files that could be its transfers" if chosen else "no transfers"
        raise InputError(
            f"{path} is not a case: it has no {MANIFEST}, and holds {holds}. Name a file, or make "
            "a case with `hacktrace import`."
        )

    def beside(option: str) -> list[Path]:
        lists = [file for file in files if _LISTS.get(case_name(file).lower()) == option]
        for file in lists:
            if file.resolve().parent != path.resolve():
                raise InputError(f"{file} is a link out of its folder. Name it with --{option}.")
        return lists

    return chosen, replace(
        options,
        sources=options.sources or beside("sources"),
        services=options.services or beside("services"),
        labels=options.labels or beside("labels"),
    )


def list_cases(folder: Path) -> list[Path]:
    """The CASEs that lie directly in a folder."""
    folders = [path for path in folder.iterdir() if path.is_dir() and path.name[0] not in "._"]
    files = [file for file in _data_files(folder) if case_name(file).lower() not in _LISTS]
    return sorted(folders + files)


def case_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem


def case_names(paths: Sequence[Path]) -> list[str]:
    """Cases with one name are told apart by their folders, and at last by their file endings."""
    places = [path.resolve() for path in paths]
    for place, count in Counter(places).items():
        if count > 1:
            raise InputError(f"{place} is named {count} times. Name each case once.")
    names = [case_name(path) for path in paths]
    for name, count in Counter(names).items():
        if count > 1:
            alike = [at for at, other in enumerate(names) if other == name]
            for at, ending in zip(
                alike, _distinct([places[at] for at in alike], name), strict=True
            ):
                names[at] = ending
    return names


def _distinct(places: list[Path], name: str) -> list[str]:
    for depth in range(1, max(len(place.parts) for place in places)):
        endings = ["/".join([*place.parent.parts[-depth:], name]) for place in places]
        if len(set(endings)) == len(places):
            return endings
    names = [place.name for place in places]
    return names if len(set(names)) == len(places) else [place.as_posix() for place in places]


def _data_files(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if path.is_file()
        and looks_like_a_file(path.name)
        and not path.name.lower().startswith((".", "~$", "readme", "license", "licence"))
    )
