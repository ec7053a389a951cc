"""Labels from a URL. Its path may hold a key, so nothing is named after the path."""

import re
import zlib
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import polars as pl

from hacktrace.errors import InputError
from hacktrace.labels.claims import Claims
from hacktrace.labels.reading import read_claims, scratch_folder
from hacktrace.notices import Notice
from hacktrace.runtime import http
from hacktrace.tables.options import Dialect

# The only parts of a file's name that say how to read it.
_SANCTIONS = re.compile(r"sanctioned_addresses(_[a-z]{2,5}\b)?|ofac|\bsdn\b")
_SUFFIX = re.compile(r"(\.(ya?ml|[ct]sv|txt|xls[xmb]?|ods|parquet|jsonl?|xml|zip))?(\.gz)?$")


def name_for_url(url: str) -> str:
    """The host, and a short checksum that keeps two files of one host apart."""
    parts = urlsplit(url.strip())
    return f"{(parts.hostname or '')[:70]}.{zlib.crc32(parts.path.encode()):08x}".replace(".", "-")


def download_claims(url: str, name: str, dialect: Dialect, proxy: str | None) -> list[Claims]:
    answer, server = http.fetch(url, proxy=proxy), http.server_name(url)
    content = answer.body
    refuse_web_page(content, server, "Give the link to the raw file.")
    theirs = urlsplit(url.strip()).path.rpartition("/")[2].lower()
    sanctions, suffix = _SANCTIONS.search(theirs), _SUFFIX.search(theirs)
    file = (sanctions[0] if sanctions else name) + (suffix[0] if suffix else "")

    def hide(text: str) -> str:
        return text if text in (file, name) else answer.hide(text)

    try:
        with scratch_folder(shown_as="") as folder:
            (folder / file).write_bytes(content)
            parts = read_claims(folder / file, dialect)
    except InputError as error:
        raise InputError(f"The download from {server} cannot be read. {hide(str(error))}") from None
    return [without_echoes(part, urlsplit(server).netloc, hide) for part in parts]


def refuse_web_page(content: bytes, server: str, cure: str) -> None:
    if content[:1024].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{server} sent a web page. {cure}")


def without_echoes(claims: Claims, host: str, hide: Callable[[str], str]) -> Claims:
    """In an archive's file names, in cells that link to the server, and in notices."""

    def field(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(field, value))
        return hide(value) if isinstance(value, str) else value

    rows = claims.rows
    for cells in rows.select(pl.col(pl.String)):
        echoes = cells.str.contains(host, literal=True) | (cells.name == "origin")
        if hidden := {text: hide(text) for text in cells.filter(echoes).drop_nulls().unique()}:
            rows = rows.with_columns(cells.replace(hidden))
    notices = (Notice(n.code, **{k: field(v) for k, v in n.fields.items()}) for n in claims.notices)
    return Claims(rows, tuple(notices), claims.actors)
