"""Results kept on disk as MessagePack. A cache that is damaged or unwritable costs only time."""

import hashlib
import json
import os
import zlib
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from hacktrace.notices import Notice
from hacktrace.runtime.home import cache_folder

MAX_BYTES = 2**30


def key_of(*inputs: object) -> str:
    """Names a result by its inputs and by the code that made it, so that none is ever stale."""
    return hashlib.sha256(_program() + ascii(inputs).encode()).hexdigest()


def read[T](key: str | None, kind: type[T]) -> T | None:
    if key:
        with suppress(OSError, msgspec.MsgspecError):
            content = memoryview((_folder() / key).read_bytes())
            if content[:4] == _checksum(key, content[4:]):
                with suppress(OSError):
                    os.utime(_folder() / key)
                return msgspec.msgpack.decode(content[4:], type=kind, dec_hook=_restored)
    return None


def write(key: str | None, result: object) -> None:
    """In place and without waiting for the disk: a file that is not whole fails its checksum."""
    with suppress(OSError, UnicodeError):
        if key and len(content := msgspec.msgpack.encode(result, enc_hook=_plain)) < MAX_BYTES / 2:
            _folder().mkdir(parents=True, exist_ok=True)
            with (_folder() / key).open("wb") as file:
                file.writelines([_checksum(key, content), content])


def trim() -> None:
    """Delete what was used longest ago, until the rest fits."""
    with suppress(OSError):
        files, total = [(file.stat(), file) for file in _folder().iterdir()], 0
        for status, file in sorted(files, key=lambda pair: -pair[0].st_mtime_ns):
            if (total := total + status.st_size) > MAX_BYTES:
                file.unlink(missing_ok=True)


def _folder() -> Path:
    return cache_folder() / "summaries"


def _checksum(key: str, content: bytes | memoryview) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(4)


@cache
def _program() -> bytes:
    versions = [version(name) for name in ("hacktrace", "igraph", "numpy", "polars", "scipy")]
    source = b"".join(file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(repr(versions).encode() + source).digest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, np.ascontiguousarray(value, "<f8").data
    if isinstance(value, Notice):
        return json.dumps(value.stored())
    return value.write_ipc(None).getvalue()


def _restored(kind: Any, value: Any) -> Any:
    if kind is pl.DataFrame:
        return pl.read_ipc(value)
    if kind is Notice:
        return Notice.from_stored(json.loads(value))
    return np.frombuffer(value[1], "<f8").reshape(value[0]).copy()
