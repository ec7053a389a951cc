"""Which feed reads a SOURCE."""

from pathlib import Path

from hacktrace.errors import InputError
from hacktrace.ledger.feeds.files import BlockFileFeed, RawBlockFeed, raw_block_file
from hacktrace.ledger.feeds.protocol import Feed
from hacktrace.ledger.feeds.unreadable import why_unreadable
lazy from hacktrace.ledger.feeds.dumps import DumpFeed, is_dump
lazy from hacktrace.ledger.feeds.rpc import RpcFeed

_EXAMINED = 20


def feed_for(source: str | Path, *, cookie: Path | None = None) -> Feed:
    path = Path(source)
    # An address with a password but no scheme must not be repeated as a missing file.
    if "://" in str(source) or ("@" in str(source) and not path.exists()):
        return RpcFeed(str(source), cookie=cookie)
    if not path.exists():
        raise InputError(f"{path} does not exist. A node's address starts with http://.")
    for folder in (path, path / "blocks"):
        if framed := sorted(folder.glob("blk*.dat")):
            return BlockFileFeed(folder, framed)

    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    raw = {file: raw_block_file(file) for file in files if file.is_file()}
    if blocks := [block for block in raw.values() if block]:
        return RawBlockFeed(path, blocks, [file for file, block in raw.items() if not block])
    if path.is_file() and path.suffix == ".dat":
        return BlockFileFeed(path, [path])

    if is_dump(path):
        return DumpFeed(path)
    for file in list(raw)[:_EXAMINED]:
        if cause := why_unreadable(file):
            raise InputError(f"{file} {cause}")
    if path.is_file():
        return BlockFileFeed(path, [path])
    raise InputError(
        f"{path} holds no block files (blk*.dat), raw blocks, or dump (Parquet or JSON)."
    )
