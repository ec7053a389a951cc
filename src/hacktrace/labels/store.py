"""Label sets that the user added once: one Parquet file each, sorted for look-ups."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from polars.exceptions import PanicException, PolarsError

from hacktrace.errors import InputError, StoreError
from hacktrace.labels.claims import interpret, with_category
from hacktrace.labels.download import download_claims, name_for_url
from hacktrace.labels.model import IS_STOPPING, TRUSTED_LEVEL
from hacktrace.labels.reading import read_claims
from hacktrace.labels.vocabulary import kind_of
from hacktrace.notices import Notice
from hacktrace.runtime import atomic, home, http
from hacktrace.tables.options import PLAIN, Dialect

FORMAT_VERSION = 2
_KEY = "hacktrace labels"
_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,79}")
_ROW_GROUP = 16_384


@dataclass(frozen=True)
class LabelSet:
    name: str
    source: str
    """The path that it was added from, or the server alone: the rest of a URL may hold a key."""
    added: str
    labels: int
    stopping: int
    """How many of them can end a trace."""
    notices: tuple[Notice, ...]
    """What was said about its files when they were read."""
    licence: str | None = None
    credit: str | None = None
    """Whose work a public set is."""

    @property
    def path(self) -> Path:
        return _path_of(self.name)


def add_label_set(
    source: str | Path,
    name: str | None = None,
    *,
    category: str | None = None,
    overwrite: bool = False,
    dialect: Dialect = PLAIN,
    proxy: str | None = None,
) -> LabelSet:
    """Store the labels of a file, a folder or a URL, for every later trace to use.

    Labels that have no category get `category`, such as "exchange".
    """
    if category is not None and kind_of(category) is None:
        raise InputError(
            f"`category={category}` is not a known category. Give one such as `category=exchange`, "
            "mixer, gambling, seized, theft, ransomware, sanction or other."
        )
    url = str(source) if http.is_url(str(source)) else None
    shown = http.server_name(url) if url else str(Path(source).absolute())
    name = name or _tidy_name(name_for_url(url) if url else _stem_of(Path(source)))
    if _path_of(name).exists() and not overwrite:
        raise InputError(
            f"There already is a label set named {name}. "
            "Choose another `name`, or add `overwrite` to replace it."
        )
    parts = (
        download_claims(url, name, dialect, proxy) if url else read_claims(Path(source), dialect)
    )
    table, notices = interpret(with_category(parts, category) if category else parts)
    return store_set(name, shown, table, notices)


def store_set(
    name: str,
    source: str,
    table: pl.DataFrame,
    notices: Iterable[Notice],
    *,
    licence: str | None = None,
    credit: str | None = None,
) -> LabelSet:
    """Replaces the set of this name in one step."""
    path = _path_of(name)
    description = {
        "version": FORMAT_VERSION,
        "source": source,
        "licence": licence,
        "credit": credit,
        "added": f"{datetime.now(UTC):%Y-%m-%d}",
        "labels": table.height,
        "stopping": table.filter(IS_STOPPING, pl.col("level") >= TRUSTED_LEVEL).height,
        "notices": [notice.stored() for notice in notices],
    }
    content = io.BytesIO()
    table.sort("subject", maintain_order=True).write_parquet(
        content,
        compression="lz4",
        row_group_size=_ROW_GROUP,
        metadata={_KEY: msgspec.json.encode(description).decode()},
    )
    _note_removal(path)
    atomic.write_file(path, content.getvalue())
    return _describe(path)


def label_sets() -> list[LabelSet]:
    return [_describe(path) for path in _stored_files()]


def stored_set(name: str) -> LabelSet | None:
    path = _path_of(name)
    return _describe(path) if path.exists() else None


def remove_label_set(name: str) -> None:
    """Works on a damaged or newer set too."""
    path = _path_of(name)
    if not path.is_file():
        names = ", ".join(path.stem for path in _stored_files()) or "none"
        raise InputError(f"There is no label set named {name}. Stored sets: {names}.")
    _note_removal(path)
    with atomic.writing(path):
        path.unlink()


def removed_origins() -> list[str]:
    """The files of sets that were removed or replaced. A case drops the labels that came from
    these, but keeps those from a file that was never on this machine."""
    notes = (home.data_folder() / "labels").glob("*.removed")
    return [origin for note in notes for origin in note.read_text("utf-8").splitlines()]


def _note_removal(path: Path) -> None:
    with suppress(StoreError), reading_set(path):  # a damaged set can be removed all the same
        origins = pl.scan_parquet(path, glob=False).select("origin").unique().collect().to_series()
        with path.with_suffix(".removed").open("a", encoding="utf-8") as note:
            note.writelines(f"{origin}\n" for origin in origins)


@contextmanager
def reading_set(path: Path) -> Iterator[None]:
    try:
        yield
    except (PolarsError, PanicException, OSError, ValueError, KeyError, TypeError) as error:
        raise StoreError(
            f"The label set in {path} is damaged. "
            f"Run `hacktrace labels remove {path.stem}`, then add it again."
        ) from error


def _describe(path: Path) -> LabelSet:
    with reading_set(path):
        stored = msgspec.json.decode(pl.read_parquet_metadata(path)[_KEY], type=dict[str, Any])
        if stored["version"] > FORMAT_VERSION:
            raise StoreError(
                f"The label set {path.stem} has format {stored['version']}, and this hacktrace "
                f"reads up to {FORMAT_VERSION}. Upgrade hacktrace, or remove the set."
            )
        described = msgspec.convert(stored | {"name": path.stem, "notices": ()}, LabelSet)
        return replace(described, notices=tuple(map(Notice.from_stored, stored["notices"])))


def _stem_of(path: Path) -> str:
    return Path(path.resolve().name.removesuffix(".gz")).stem


def _tidy_name(name: str) -> str:
    return re.sub(r"[^a-z0-9_.]+", "-", name.lower()).strip("-_.")[:80] or "labels"


def _path_of(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a label set. Use up to 80 lower-case letters, digits, - and _."
        )
    return home.data_folder() / "labels" / f"{name}.parquet"


def _stored_files() -> list[Path]:
    return sorted((home.data_folder() / "labels").glob("*.parquet"))
