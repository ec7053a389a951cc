"""One state of an index's files, mapped into memory."""

import mmap
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Numbers, Scripts
from hacktrace.errors import StoreError
from hacktrace.ledger.index.manifest import COLUMNS, MARKS, Manifest, Run, damaged, read_manifest

_END_BYTES = 4096


class Store:
    """Columns by name. It pickles as its folder and manifest, so a worker maps its own."""

    def __init__(self, folder: Path, manifest: Manifest, writable: bool = False) -> None:
        self.folder, self.manifest, self._writable = folder, manifest, writable
        self._mapped: dict[str, NDArray[Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.folder, self.manifest, self._writable)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._map(column, COLUMNS[column], self.manifest.lengths[column])

    def entries(self, run: Run) -> Numbers:
        return self._map(run.file, np.dtype("<i8"), run.entries)

    def scripts(self, owners: Numbers) -> Scripts:
        starts = self["first_script_byte"][owners]
        return Scripts(self["script_byte"], starts, self["first_script_byte"][owners + 1] - starts)

    def map_all(self) -> None:
        """From here on a writer can replace or remove files without harm to this state."""
        for column in COLUMNS:
            self[column]
        for runs in self.manifest.runs.values():
            for run in runs:
                self.entries(run)

    def release(self) -> None:
        """Give back the pages that were read. They are read again if they are needed."""
        for column in self._mapped.values() if hasattr(mmap, "MADV_DONTNEED") else ():
            if isinstance(memory := getattr(column.base, "obj", None), mmap.mmap):
                memory.madvise(mmap.MADV_DONTNEED)

    def _map(self, name: str, kind: np.dtype[Any], rows: int) -> NDArray[Any]:
        if name not in self._mapped:
            memory: Any = bytearray() if self._writable else b""
            if rows:
                access = mmap.ACCESS_WRITE if self._writable else mmap.ACCESS_READ
                with (self.folder / name).open("r+b" if self._writable else "rb") as file:
                    memory = mmap.mmap(file.fileno(), rows * kind.itemsize, access=access)
            self._mapped[name] = np.frombuffer(memory, kind)
        return self._mapped[name]


def open_store(folder: Path) -> Store:
    """The last committed state."""
    while True:
        manifest = read_manifest(folder)
        try:
            _check_files(folder, manifest)
            store = Store(folder, manifest)
            store.map_all()
            _check_marks(store)
            return store
        except (StoreError, FileNotFoundError):
            if read_manifest(folder) == manifest:  # Or else a writer has moved on meanwhile.
                raise


def checksums(folder: Path, manifest: Manifest) -> dict[str, int]:
    """Cheap enough for every opening, and they notice a file that was replaced or blanked."""
    checks = {}
    for name, size in manifest.sizes().items():
        if size and name not in MARKS:
            with (folder / name).open("rb", buffering=0) as file:
                head = file.read(min(size, _END_BYTES))
                file.seek(size - len(head))
                checks[name] = zlib.crc32(head + file.read(len(head)))
    return checks


def _check_files(folder: Path, manifest: Manifest) -> None:
    for name, size in manifest.sizes().items():
        if size and not (folder / name).is_file():
            raise damaged(folder, f"its file {name} is missing")
        if size and not 0 < size <= (folder / name).stat().st_size:
            raise damaged(folder, f"its file {name} is cut short")
    found = checksums(folder, manifest)
    for name in found | manifest.checks:
        if found.get(name) != manifest.checks.get(name):
            raise damaged(folder, f"its file {name} has changed")


def _check_marks(store: Store) -> None:
    """Marks have no checksum, but the last output is unspent and the last anchor unlinked."""
    if (store["spender"][-1:] < len(store["txid"])).any():
        raise damaged(store.folder, "its file spender has changed")
    if (store["link"][store["join"][-1:, 1]] < len(store["join"])).any():
        raise damaged(store.folder, "its file link has changed")
