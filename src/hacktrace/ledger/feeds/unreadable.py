"""What a file is, when no feed reads it."""

import gzip
import zlib
from pathlib import Path

_HEAD_BYTES = 4096
_GZIP = b"\x1f\x8b\x08"
_PACKED = {
    b"\x28\xb5\x2f\xfd": ("Zstandard", "zstd -d"),
    b"\xfd7zXZ\x00": ("xz", "xz -d"),
    b"BZh": ("bzip2", "bzip2 -d"),
    b"PK\x03\x04": ("ZIP", "unzip"),
    b"7z\xbc\xaf\x27\x1c": ("7-Zip", "7z x"),
    _GZIP: ("gzip", "gzip -d"),
}
_INSTEAD = "Index a node, its block files, raw blocks, or a dump from AWS, BigQuery or bitcoin-etl."


def why_unreadable(path: Path) -> str | None:
    """The rest of a sentence about the file. None if it may be an obfuscated block file."""
    with path.open("rb") as file:
        head = inner = file.read(_HEAD_BYTES)
    if head.startswith(_GZIP):
        try:
            with gzip.open(path) as unpacked:
                inner = unpacked.read(_HEAD_BYTES)
        except gzip.BadGzipFile, EOFError, zlib.error:
            return "is a damaged or incomplete gzip file. Download it again."
    if inner.startswith((b"block_id\t", b"id\thash\t")):
        return f"is a Blockchair dump, which hacktrace does not read. {_INSTEAD}"
    if inner and inner.isascii() and b"\0" not in inner and not inner.strip().isalnum():
        return f"is text, but neither a block in hexadecimal nor a dump in JSON. {_INSTEAD}"
    for magic, (name, command) in _PACKED.items():
        if head.startswith(magic):
            return f"is compressed with {name}. Unpack it with {command}, and index the result."
    return None
