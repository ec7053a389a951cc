"""Which reader a file needs, and which files of a folder or an archive hold labels."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from hacktrace.errors import InputError
from hacktrace.labels import ofac
from hacktrace.labels.bip329 import read_bip329
from hacktrace.labels.claims import Claims
from hacktrace.labels.tables import only_addresses, read_label_table
from hacktrace.labels.tagpack import NotATagPack, read_actor_pack, read_tagpack
from hacktrace.notices import Notice
from hacktrace.tables.options import Dialect
from hacktrace.tables.text import check_expansion, decode, read_bytes, split_lines
from hacktrace.wording import listed

MAX_ARCHIVE_FILES = 100_000
_YAML = re.compile(r".*\.ya?ml(\.gz)?")
_LABEL_FILE = re.compile(r".*\.(ya?ml|csv|tsv|xlsx?|parquet|jsonl|xml)(\.gz)?|sanctioned_addr.*")
_NOT_LABELS = re.compile(rf"(header|config)\.ya?ml|{ofac.COMMENTS}|(readme|licen[cs]e).*|.*\.md")
_ACTOR_PACK = re.compile(r".*actorpack\.ya?ml")
_HEAD_BYTES = 2**16
_TAGPACK = re.compile(r"^tags:", re.MULTILINE)
_BIP329 = re.compile(r'\s*\{(?=.*"type"\s*:)(?=.*"ref"\s*:)')
_SDN_CSV = re.compile(r'[0-9]+,"[^\n]*,-0- ?,')
_XML = re.compile(r"\s*<")
_ADDRESS_LINE = re.compile(r'[0-9A-Za-z:]{20,200}|[\[\]\s,]*+(?:"[0-9A-Za-z:]{20,200}"[\]\s,]*+)*+')
_SANCTIONS_NAME = re.compile(r"sanctioned_addresses_([a-z]+)|ofac|\bsdn\b")


def read_claims(path: Path, dialect: Dialect, *, skip_faulty: bool = False) -> list[Claims]:
    """What a file, a folder or a ZIP archive says. Finding no label at all is an error.

    With `skip_faulty`, a file among others that cannot be read gives a notice instead.
    """
    if path.is_dir():
        parts = _read_folder(path, dialect, skip_faulty=skip_faulty)
    elif _is_archive(path):
        with scratch_folder(shown_as=f"{path}/") as folder:
            _unpack(path, folder)
            parts = _read_folder(folder, dialect, skip_faulty=skip_faulty)
    else:
        parts = [_read_file(path, path.name, dialect)]
    if not any(part.rows.height for part in parts):
        raise InputError(" ".join([f"{path} holds no labels.", *parts[-1].notices]))
    return parts


@contextmanager
def scratch_folder(shown_as: str) -> Iterator[Path]:
    """A temporary folder, which error messages call by a name that the user knows."""
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        try:
            yield folder
        except InputError as error:
            message = re.sub(re.escape(str(folder)) + r"[/\\]?", lambda _: shown_as, str(error))
            raise InputError(message) from None


def _is_archive(path: Path) -> bool:
    """A workbook is a ZIP file too, and a download's name need not say which it is."""
    if path.suffix.lower() == ".zip":
        return True
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with _opened(path) as archive:
        return {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def _read_folder(folder: Path, dialect: Dialect, *, skip_faulty: bool) -> list[Claims]:
    parts, unread, notices = [], [], []
    for path in sorted(folder.rglob("*")):
        inside, name = path.relative_to(folder), path.name.lower()
        hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in inside.parts)
        if hidden or not path.is_file() or _NOT_LABELS.fullmatch(name):
            continue
        if not _LABEL_FILE.fullmatch(name):
            unread.append(inside.as_posix())
            continue
        try:
            parts.append(_read_file(path, inside.as_posix(), dialect))
        except NotATagPack:
            unread.append(inside.as_posix())
        except InputError as error:
            if not (skip_faulty or _ACTOR_PACK.fullmatch(name)):  # which holds only names
                raise
            cause = str(error).replace(str(path), inside.as_posix())
            notices.append(Notice("label_file_skipped", origin=inside.as_posix(), cause=cause))
    if unread:
        notices.append(Notice("not_label_files", count=len(unread), files=listed(unread, 5)))
    return [*parts, Claims.of(pl.DataFrame(schema={"subject": pl.String}), notices)]


def _read_file(path: Path, origin: str, dialect: Dialect) -> Claims:
    content = read_bytes(path)
    head = content[:_HEAD_BYTES].decode("utf-8-sig", "replace")

    def text() -> str:
        return decode(path, content, dialect.encoding)

    if _ACTOR_PACK.fullmatch(path.name.lower()):
        return read_actor_pack(path, text())
    if _YAML.fullmatch(path.name.lower()) or _TAGPACK.search(head):
        return read_tagpack(path, text(), origin)
    if _BIP329.match(head):
        return read_bip329(path, text(), origin)
    if _SDN_CSV.match(head):
        return ofac.read_sdn_csv(path, text(), origin, dialect.encoding)
    if _XML.match(head):
        return ofac.read_sdn_xml(path, content, origin)
    if _is_bare_list(head):
        return _read_bare_list(path, text(), origin)
    return read_label_table(path, content, origin, dialect)


def _is_bare_list(head: str) -> bool:
    lines = split_lines(head)[:3]
    return bool(lines) and all(_ADDRESS_LINE.fullmatch(line.text) for line in lines)


def _read_bare_list(path: Path, text: str, origin: str) -> Claims:
    """Addresses and nothing else, one a line or as a JSON list. Only the name says whose."""
    addresses = []
    for line in split_lines(text):
        if not _ADDRESS_LINE.fullmatch(line.text):
            raise InputError(f"{path}, line {line.number}: {line.text[:120]!r} is no address.")
        addresses += re.findall(r"[\w:]+", line.text)
    if named := _SANCTIONS_NAME.search(path.name.lower()):
        return ofac.sanctions([(a, "Sanctioned by OFAC", named[1]) for a in addresses], origin)
    return only_addresses(pl.Series(addresses, dtype=pl.String), path, origin)


def _unpack(path: Path, folder: Path) -> None:
    with _opened(path) as archive:
        members = archive.infolist()
        if len(members) > MAX_ARCHIVE_FILES:
            raise InputError(f"{path} has more than the limit of {MAX_ARCHIVE_FILES:,} files.")
        check_expansion(path, path.stat().st_size, sum(each.file_size for each in members))
        archive.extractall(folder)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"Cannot unpack {path}: {error}.") from None
