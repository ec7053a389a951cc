"""Opening a CASE: a case folder, a file of transfers, or a folder that holds such a file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hacktrace.case.folder import is_case, read_case_files
from hacktrace.case.importing import read_subnetwork
from hacktrace.formats.options import AS_WRITTEN, ReadingOptions
from hacktrace.subnetwork.files import from_files
from hacktrace.subnetwork.model import Subnetwork


def load_subnetwork(path: Path, options: ReadingOptions = AS_WRITTEN) -> Subnetwork:
    if is_case(path):
        return from_files(case_name(path), read_case_files(path).files)
    return read_subnetwork(case_name(path), [path], options)


def load_subnetworks(
    paths: Sequence[Path], options: ReadingOptions = AS_WRITTEN
) -> list[Subnetwork]:
    return [replace(load_subnetwork(p, options), name=n) for p, n in zip(paths, case_names(paths))]


def case_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem


def case_names(paths: Sequence[Path]) -> list[str]:
    return [case_name(path) for path in paths]
