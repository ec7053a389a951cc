"""One state of an index's files, mapped into memory."""

import mmap
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from hacktrace.bitcoin.columns import Numbers, Scripts
from hacktrace.errors import StoreError
from hacktrace.ledger.index import format_1
from hacktrace.ledger.index.manifest import (
    CHECKSUM,
    MARKS,
    Manifest,
    Run,
    damaged,
    kind_of,
    read_manifest,
)
from hacktrace.ledger.index.pages import Column, checksums, page_bits, page_count


class Files:
    """The files of one manifest, as they are on disk."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest, self.rows = folder, manifest, manifest.rows()
        self._mapped: dict[str, NDArray[Any]] = {}

    def __getitem__(self, file: str) -> NDArray[Any]:
        if file not in self._mapped:
            self._mapped[file] = mapped(self.folder / file, kind_of(file), self.rows[file])
        return self._mapped[file]

    def compute_checksums(self, file: str, pages: Iterable[int]) -> NDArray[np.uint32]:
        ceiling = self.rows[MARKS[file]] if file in MARKS else None
        return checksums(file, self[file], pages, ceiling)

    @cached_property
    def stored_checksums(self) -> dict[str, NDArray[np.uint32]]:
        counts = [page_count(file, rows) for file, rows in self.rows.items()]
        (name,) = self.manifest.checks
        whole = self._mapped[name] = mapped(self.folder / name, CHECKSUM, sum(counts))
        return dict(zip(self.rows, np.split(whole, list(accumulate(counts))), strict=False))

    def check_pages(self, file: str, pages: Numbers) -> None:
        if self.manifest.format == 1 or not len(pages):
            return
        wrong = self.compute_checksums(file, pages.tolist()) != self.stored_checksums[file][pages]
        if wrong.any():
            require_no_reorg(self.folder, self.manifest)
            self.check_checksums()
            byte = (int(pages[wrong][0]) << page_bits(file)) * kind_of(file).itemsize
            raise damaged(self.folder, f"its file {file} has changed in the page at byte {byte:,}")

    def check_checksums(self) -> None:
        for name, checksum in self.manifest.checks.items() if self.stored_checksums else ():
            if xxh3_64_intdigest(self._mapped[name].data) != checksum:
                raise damaged(self.folder, f"its file {name} has changed")

    def release(self) -> None:
        """Give back the pages that were read. They are read again if they are needed."""
        for column in self._mapped.values() if hasattr(mmap, "MADV_DONTNEED") else ():
            if isinstance(memory := getattr(column.base, "obj", None), mmap.mmap):
                memory.madvise(mmap.MADV_DONTNEED)


class Store:
    """Columns by name. A writer's `manifest` is ahead of the `committed` one, which alone has
    checksums. It pickles as its folder and manifests, so a worker maps its own."""

    def __init__(self, folder: Path, manifest: Manifest, committed: Manifest | None = None) -> None:
        self.folder, self.manifest = folder, manifest
        self.files = Files(folder, manifest)
        self.committed = Files(folder, committed) if committed else self.files
        self._columns: dict[str, Column] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.folder, self.manifest, self.committed.manifest)

    def __getitem__(self, file: str) -> Column:
        if file not in self._columns:
            covered = self.committed.rows.get(file, 0)
            check = partial(self.committed.check_pages, file)
            rows = self.files[file] if file in self.files.rows else format_1.fill(self.files, file)
            self._columns[file] = Column(file, rows, covered, check)
        return self._columns[file]

    def entries(self, run: Run) -> Column:
        return self[run.file]

    def scripts(self, owners: Numbers) -> Scripts:
        starts, ends = self["first_script_byte"][owners], self["first_script_byte"][owners + 1]
        self["script_byte"].require_spans(starts, ends)
        return Scripts(self["script_byte"].unchecked, starts, ends - starts)

    def write(self, file: str, first_row: int, rows: NDArray[Any]) -> None:
        """Into rows that the writer has set aside."""
        if len(rows):
            kind = kind_of(file)
            with (self.folder / file).open("r+b") as opened:
                start = opened.seek(first_row * kind.itemsize)
                size = opened.write(np.ascontiguousarray(rows, kind.base).data)
                if file not in MARKS and hasattr(os, "posix_fadvise"):
                    # The disk then starts at once, and works during the build instead of after it.
                    os.posix_fadvise(opened.fileno(), start, size, os.POSIX_FADV_DONTNEED)


def mapped(path: Path, kind: np.dtype[Any], rows: int, *, writable: bool = False) -> NDArray[Any]:
    if not rows:
        return np.frombuffer(bytearray() if writable else b"", kind)
    try:
        with path.open("r+b" if writable else "rb") as file:
            access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
            with suppress(ValueError):
                size = rows * kind.itemsize
                return np.frombuffer(mmap.mmap(file.fileno(), size, access=access), kind)
    except FileNotFoundError:
        raise damaged(path.parent, f"its file {path.name} is missing") from None
    raise damaged(path.parent, f"its file {path.name} is cut short")


def open_store(folder: Path) -> Store:
    """The last committed state. Once it is open, a writer can remove files without harm to it."""
    while True:
        manifest = read_manifest(folder)
        try:
            store = Store(folder, manifest)
            for file, rows in manifest.rows().items():
                store[file].require([0, rows - 1] if rows else [])
            if manifest.format == 1:
                format_1.check_ends(store.files)
            return store
        except StoreError:
            if read_manifest(folder) == manifest:  # Or else a writer has moved on meanwhile.
                raise


def require_no_reorg(folder: Path, manifest: Manifest) -> None:
    if read_manifest(folder).reorgs != manifest.reorgs:
        raise StoreError(f"A reorg changed the index {folder} while it was read. Run again.")
