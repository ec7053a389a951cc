"""The index and labels that a case was traced with on this machine.

They are kept in the user's home, so a case from someone else can never choose what is read.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hacktrace.errors import StoreError
from hacktrace.runtime.atomic import write_file
from hacktrace.runtime.home import data_folder


@dataclass(frozen=True)
class Sources:
    index: Path | None = None
    labels: tuple[Path, ...] = ()


def private_folder(case: Path) -> Path:
    return data_folder() / "watch" / hashlib.sha256(bytes(case.resolve())).hexdigest()[:32]


def remember_sources(case: Path, index: Path | None, labels: Iterable[Path] = ()) -> None:
    document = {
        "index": index and str(index.resolve()),
        "labels": [str(path.resolve()) for path in labels],
    }
    with suppress(StoreError):  # then they have to be named again
        write_file(_file(case), json.dumps(document).encode())


def recall_sources(case: Path) -> Sources:
    try:
        document = json.loads(_file(case).read_bytes())
        index = Path(document["index"]) if document["index"] else None
        return Sources(index, tuple(map(Path, document["labels"])))
    except (OSError, ValueError, KeyError, TypeError):
        return Sources()


def _file(case: Path) -> Path:
    return private_folder(case) / "sources.v1.json"
