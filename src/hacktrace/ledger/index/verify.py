"""Checking every page of an index against its checksum."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hacktrace.errors import StoreError
from hacktrace.ledger.index.manifest import MANIFEST, DamagedIndex, kind_of, read_manifest
from hacktrace.ledger.index.pages import page_bits, page_count
from hacktrace.ledger.index.store import Files, open_store
from hacktrace.runtime.progress import Progress, silent

_BYTES_AT_ONCE = 64 << 20


@dataclass(frozen=True)
class IndexVerification:
    differences: tuple[str, ...]
    """One for each damaged file."""
    bytes: int
    """How many were checked."""

    @property
    def verified(self) -> bool:
        return not self.differences


def is_index(folder: str | Path) -> bool:
    """Also if its manifest is lost."""
    return any((Path(folder) / name).is_file() for name in (MANIFEST, "first_transaction"))


def verify_index(folder: str | Path, progress: Progress = silent) -> IndexVerification:
    """Whether the files are as they were written. It does not compare them with the chain."""
    while True:
        try:
            manifest = read_manifest(Path(folder))
        except DamagedIndex as error:
            return IndexVerification((str(error),), 0)
        found = _verify(Files(Path(folder), manifest), progress)
        # A writer removes files that the manifest no longer lists.
        if found.verified or read_manifest(Path(folder)) == manifest:
            return found


def _verify(files: Files, progress: Progress) -> IndexVerification:
    differences, done, total = [], 0, sum(files.manifest.sizes().values())
    try:
        if files.manifest.format == 1:
            open_store(files.folder)
            raise StoreError(
                f"The index {files.folder} has format 1, whose checksums cover only the ends of "
                "its files, so it cannot be verified. Build it again in a new folder."
            )
        files.check_checksums()
    except DamagedIndex as error:
        return IndexVerification((str(error),), 0)
    for file, size in files.manifest.sizes().items():
        pages = page_count(file, files.rows[file])
        step = (_BYTES_AT_ONCE >> page_bits(file)) // kind_of(file).itemsize
        try:
            for first in range(0, pages, step):
                files.check_pages(file, np.arange(first, min(pages, first + step)))
                files.release()
                progress(
                    "Checking megabytes", (done + size * first // pages) // 10**6, total // 10**6
                )
        except DamagedIndex as error:
            differences.append(str(error))
        done += size
    return IndexVerification(tuple(differences), done)
