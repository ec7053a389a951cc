"""A user's file as bytes, as text, or as a list with one entry a line."""

import gzip
import io
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hacktrace.errors import InputError

MAX_FILE_BYTES = 4 * 2**30
MAX_EXPANSION = 200
"""Real tables compress about tenfold. Past this ratio a file is a decompression bomb."""
_ALWAYS_EXPANDS_TO = 64 * 2**20
_GZIP = b"\x1f\x8b"
_COMMENT = re.compile(r"^(#|//|```).*|\s(#|//)(\s.*|$)")
_DATA_FILE = re.compile(r".*\.(csv|tsv|txt|lst|list|xls[xmb]?|ods|parquet|(nd)?jsonl?|gz)", re.I)
INVISIBLE = " \t\r\n\x00\xa0\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"
"""What copying from a web page or a spreadsheet leaves around a value."""


@dataclass(frozen=True)
class Line:
    number: int
    text: str


def looks_like_a_file(name: str) -> bool:
    return bool(_DATA_FILE.fullmatch(name))


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped, and within the size limits."""
    try:
        size = path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise _too_large(path)
        with path.open("rb") as file:
            # A pipe has no size until it ends.
            content = file.read() if size else _read_within(path, file, lambda: MAX_FILE_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    return unpack(path, content)


def unpack(path: Path, content: bytes) -> bytes:
    if not content.startswith(_GZIP):
        return content
    try:
        with gzip.GzipFile(fileobj=(packed := io.BytesIO(content))) as file:
            return _read_within(path, file, packed.tell)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file: {error}.") from error


def check_expansion(path: Path, packed: int, unpacked: int) -> None:
    """Refuse a compressed file that unpacks to more than any real table would."""
    if unpacked > MAX_FILE_BYTES:
        raise _too_large(path)
    if unpacked > max(_ALWAYS_EXPANDS_TO, packed * MAX_EXPANSION):
        raise InputError(
            f"{path} unpacks to over {MAX_EXPANSION} times its size, which is past the limit. "
            "If you trust it, unpack it and give the plain file."
        )


def decode(path: Path, content: bytes, encoding: str) -> str:
    """Text without its byte-order mark."""
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"`encoding={encoding}` is not a known text encoding.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding.upper()} text (byte "
            f"0x{content[error.start]:02x}). Save the file as UTF-8, or name its encoding, such "
            "as `encoding=cp1252` or `encoding=utf-16`."
        ) from error


def read_text(path: Path, encoding: str = "utf-8") -> str:
    return decode(path, read_bytes(path), encoding)


def split_lines(text: str) -> list[Line]:
    """The lines that say something: no blank ones, no comments, no spaces around them."""
    lines = enumerate(text.splitlines(), 1)
    bare = ((n, _COMMENT.sub("", line.strip(INVISIBLE)).strip(INVISIBLE)) for n, line in lines)
    return [Line(number, line) for number, line in bare if line]


def _read_within(path: Path, file: io.BufferedIOBase, packed_so_far: Callable[[], int]) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(2**22):
        content.write(chunk)
        check_expansion(path, packed_so_far(), content.tell())
    return content.getvalue()


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} holds more than the limit of {MAX_FILE_BYTES // 2**30} GiB. "
        "Keep only the rows and columns that concern the theft."
    )
