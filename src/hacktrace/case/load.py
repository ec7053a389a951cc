"""Opening a CASE: a case folder, a file of transfers, or a folder that holds such a file."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hacktrace.errors import InputError
from hacktrace.runtime.atomic import MANIFEST
from hacktrace.subnetwork.files import DESCRIPTION
from hacktrace.subnetwork.importers.assemble import assemble, declared_date
from hacktrace.subnetwork.importers.merging import read_files
from hacktrace.subnetwork.model import Subnetwork
from hacktrace.tables.names import look_alikes
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions
from hacktrace.tables.text import looks_like_a_file
lazy from hacktrace.case.model import open_case
lazy from hacktrace.labels import Labels, load_labels
lazy from hacktrace.trace.accounts.roles import label_notices, with_labels

_LISTS = {"sources": "sources", "services": "services", "terminals": "services", "labels": "labels"}
"""Files that may lie beside a file of transfers, and the option that each stands for."""
_TRANSFER_FILES = ("transfers", "transactions")


def load_subnetwork(path: str | Path, options: ReadingOptions = AS_WRITTEN) -> Subnetwork:
    """Roles, labels, an amount or a date in `options` change the result, never a stored case."""
    path = Path(path)
    if is_stored(path):
        return open_case(path, options).subnetwork
    files, options = files_and_options(path, options)
    subnetwork = read_subnetwork(case_name(path), files, options)
    return labelled(subnetwork, named_labels(options)) if options.labels else subnetwork


def is_case(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def is_stored(path: Path) -> bool:
    """A case that has lost its manifest is damaged, and no file of transfers."""
    return is_case(path) or (path / DESCRIPTION).exists()


def read_subnetwork(name: str, files: Sequence[Path], options: ReadingOptions) -> Subnetwork:
    """Without labels. Shared rows count once, and a file with no transfers is only reported."""
    if not files:
        raise InputError("Name at least one file of transfers.")
    read = read_files(files, options.dialect, declared_date(options)).transfers
    subnetwork = assemble(name, read, options)
    doubts = () if read.description else look_alikes(subnetwork.nodes["node"])
    return replace(subnetwork, notices=subnetwork.notices + doubts) if doubts else subnetwork


def named_labels(options: ReadingOptions, *, stored: bool = False) -> Labels:

    return load_labels(options.labels, stored=stored, dialect=replace(options.dialect, columns={}))


def labelled(subnetwork: Subnetwork, labels: Labels) -> Subnetwork:

    if subnetwork.traced:  # its roles came from tracing
        return subnetwork
    notices = subnetwork.notices + label_notices(subnetwork, labels)
    return replace(with_labels(subnetwork, labels), notices=notices)


def input_files(options: ReadingOptions, *files: str | Path | None) -> tuple[Path, ...]:
    """These, and the files that the options name."""
    given = *files, *options.sources, *options.services, *options.labels
    return tuple(Path(each) for each in given if each and os.path.exists(each))  # noqa: PTH110


def files_and_options(path: Path, options: ReadingOptions) -> tuple[list[Path], ReadingOptions]:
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
                raise InputError(f"{file} is a link out of its folder. Name it with `{option}`.")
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
