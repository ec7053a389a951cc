"""Being the only writer of an index's folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hacktrace.errors import InputError, StoreError
from hacktrace.ledger.index.manifest import MANIFEST
from hacktrace.runtime.atomic import writing

CACHE, SCRATCH = "feed-cache", "feed-scratch"
_LOCK = "writer.lock"


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Takes an index, or a folder that is empty or missing. A failure before the first block
    leaves no new folder behind."""
    existed = folder.exists()
    if existed and not (folder / MANIFEST).exists() and _holds_other_things(folder):
        raise InputError(
            f"{folder} is neither an index nor an empty folder. Choose another `index`."
        )
    lock = FileLock(folder / _LOCK, blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout as error:
            raise StoreError(
                f"Another `hacktrace index` is writing {folder}. Wait for it to end."
            ) from error
    try:
        with writing(folder):
            shutil.rmtree(folder / SCRATCH, ignore_errors=True)
            for name in (CACHE, SCRATCH):
                (folder / name).mkdir(exist_ok=True)
        yield
    finally:
        is_unused = not existed and not (folder / MANIFEST).exists()
        shutil.rmtree(folder if is_unused else folder / SCRATCH, ignore_errors=True)
        lock.release()


def _holds_other_things(folder: Path) -> bool:
    ours = (CACHE, SCRATCH, _LOCK, "lost+found")
    return not folder.is_dir() or any(
        path.name not in ours and not path.name.startswith(".") for path in folder.iterdir()
    )
