"""Other systems, by emulating what they refuse."""

import errno
import fcntl
import mmap
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

from hacktrace import build_index, open_index, verify_index
from hacktrace.bitcoin import hashing
from tests.index.chains import assert_matches, plain_transactions, stored_state, write_files


@pytest.fixture
def windows(monkeypatch):
    """It opens no folder, flushes no read-only file, and keeps a mapped file whole and in place."""
    mapped, real = weakref.WeakKeyDictionary(), {name: getattr(os, name) for name in dir(os)}
    busy = []

    def refuse_if(condition):
        if condition:
            raise PermissionError(errno.EACCES, "Access is denied")

    def is_mapped(path):
        return Path(path).exists() and Path(path).stat().st_ino in list(mapped.values())

    class Mapping(mmap.mmap):
        def __init__(self, descriptor, *arguments, **named):
            mapped[self] = os.fstat(descriptor).st_ino

    def guard(name, refuses):
        def guarded(*arguments, **named):
            refuse_if(refuses(*arguments) and named.get("dir_fd") is None)
            return real[name](*arguments, **named)

        monkeypatch.setattr(os, name, guarded)

    def is_being_read(source, target):
        busy.append(target)
        return is_mapped(target) or (Path(target).exists() and len(busy) % 2)

    def guarded_open(path, mode="r", *arguments, real_open=Path.open, **named):
        refuse_if("w" in mode and is_mapped(path))
        return real_open(path, mode, *arguments, **named)

    guard("open", lambda path, *_: Path(path).is_dir() and "feed-scratch" not in str(path))
    guard("fsync", lambda file: fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY)
    guard("unlink", is_mapped)
    guard("replace", is_being_read)
    monkeypatch.setattr(Path, "open", guarded_open)
    monkeypatch.setattr(mmap, "mmap", Mapping)
    for name in ("pread", "preadv", "pwrite", "fdatasync", "posix_fadvise", "sched_getaffinity"):
        monkeypatch.delattr(os, name)
    monkeypatch.delattr(mmap, "MADV_DONTNEED")


@pytest.mark.usefixtures("windows")
def test_windows_builds_appends_and_reorganises_beside_a_reader(chain, chain_files, tmp_path):
    index = tmp_path / "index"
    build_index(chain_files, index, to_height=5)
    reader = open_index(index)
    for height in range(9, 40, 5):
        build_index(chain_files, index, to_height=height)
    assert_matches(reader, plain_transactions(chain.blocks[:6]))
    assert len(list(index.glob("*.sums"))) > 1

    build_index(write_files(tmp_path / "old", chain.fork("old").grow(1).blocks), index)
    reader, new = open_index(index), chain.fork("new").grow(3)
    assert build_index(write_files(tmp_path / "new", new.blocks), index, to_height=41).undone == 1
    del reader
    build_index(tmp_path / "new", index)
    assert_matches(index, plain_transactions(new.blocks))
    assert verify_index(index).verified
    assert len(list(index.glob("*.sums"))) <= 2


def test_macos_empties_the_drives_cache(chain_files, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
    build_index(chain_files, tmp_path)
    assert asked == [51, 51]


def test_hashing_without_openssl(data, tmp_path, monkeypatch):
    build_index(data / "blocks/single/739990.bin", tmp_path / "with")
    monkeypatch.setattr(hashing, "HAS_OPENSSL", False)
    build_index(data / "blocks/single/739990.bin", tmp_path / "without")
    assert stored_state(tmp_path / "with") == stored_state(tmp_path / "without")


_LOCKED_DOWN = """
import os, sys, tempfile
allowed = sys.argv.pop(1)

def refuse(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event == "os.mkdir") and not isinstance(arguments[0], int):
        if not os.path.abspath(arguments[0]).startswith((allowed, os.devnull)):
            raise OSError(30, "Read-only file system")

sys.addaudithook(refuse)
from hacktrace.cli.app import main
try:
    main(["index", sys.argv[1], "--index", allowed + "/index"])
except SystemExit as end:
    assert not end.code
for command in (
    ["trace", sys.argv[2], "--index", allowed + "/index", "--out", allowed + "/case"],
    ["verify", allowed + "/case"],
    ["profile", allowed + "/case"],
):
    try:
        main(command)
    except SystemExit as end:
        assert not end.code, command
"""


def test_a_read_only_install_with_no_home_and_no_time_zones(chain_files, chain_index, tmp_path):
    index = open_index(chain_index)
    seed = index.txids([0])[0]
    environment = os.environ | {"PYTHONTZPATH": "/nonexistent", "HACKTRACE_HOME": "/nonexistent"}
    command = [sys.executable, "-B", "-c", _LOCKED_DOWN, tmp_path, chain_files, seed]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert "is verified" in done.stdout
