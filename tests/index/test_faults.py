"""Kills, a full disk, a second writer, and an index that is damaged or from another version."""

import errno
import json
import random
import shutil
import subprocess
import sys

import pytest

from hacktrace import StoreError, build_index, open_index
from hacktrace.ledger.index.building import pipeline
from hacktrace.ledger.index.folder import claimed
from hacktrace.ledger.index.manifest import MANIFEST, read_manifest
from hacktrace.ledger.index.store import Store
from tests.index.chains import Chain, assert_matches, plain_transactions, stored_state, write_files

# One warm process forks a run for each index, and that run is killed at its nth file operation.
_KILLER = """
import itertools, os, signal, sys, tempfile
from hacktrace.ledger.index import build
from hacktrace.ledger.index.building import pipeline
source, *runs = sys.argv[1:]
with tempfile.TemporaryDirectory() as warm:
    build.build_index(source, warm)
pipeline.COMMIT_SECONDS = 0
for index, last in zip(runs[::2], map(int, runs[1::2])):
    if not os.fork():
        steps = itertools.count()
        def kill(event, arguments):
            if event in ("open", "os.rename", "os.remove") and next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        build.build_index(source, index, memory=150_000)
        os._exit(0)
    print(os.wait()[1])
"""


def test_a_kill_at_any_point_leaves_a_committed_state(tmp_path):
    trunk = Chain(7).grow(10)
    old, new = trunk.fork("old").grow(3), trunk.fork("new").grow(12)
    source = write_files(tmp_path / "blocks", old.blocks)
    build_index(source, tmp_path / "old")
    write_files(source, old.blocks, new.blocks[10:])
    build_index(source, tmp_path / "new")

    draw = random.Random(0)
    runs = {tmp_path / f"run{n}": draw.randrange(30 * n + 1) for n in range(1, 25)}
    for folder in list(runs)[::2]:
        shutil.copytree(tmp_path / "old", folder)
    arguments = [str(part) for run in runs.items() for part in run]
    done = subprocess.run(
        [sys.executable, "-c", _KILLER, source, *arguments], capture_output=True, text=True
    )
    assert done.stdout.split().count("9") >= 20, done.stderr

    tips = set()
    for folder in runs:
        if (folder / MANIFEST).exists() and read_manifest(folder).lengths["block_hash"]:
            summary = open_index(folder).summary
            blocks = (
                old.blocks
                if summary.tip_hash == open_index(tmp_path / "old").summary.tip_hash
                else new.blocks
            )
            assert_matches(folder, plain_transactions(blocks[: summary.blocks]))
            tips.add(summary.tip_hash)
        build_index(source, folder)
        assert stored_state(folder) == stored_state(tmp_path / "new")
    assert len(tips) >= 3


@pytest.mark.parametrize("column", ["txid", "spent_output", "spender", "link", "absorbed_before"])
def test_a_full_disk_keeps_the_last_state(
    chain, chain_files, chain_state, tmp_path, monkeypatch, column
):
    build_index(chain_files, tmp_path, to_height=19)
    write = Store.write

    def write_until_full(store, name, first_row, rows):
        write(store, name, first_row, rows[: len(rows) // 2] if name == column else rows)
        if name == column:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(StoreError, match=r"No space.*run again"):
        patch.setattr(Store, "write", write_until_full)
        build_index(chain_files, tmp_path)
    assert_matches(tmp_path, plain_transactions(chain.blocks[:20]))
    build_index(chain_files, tmp_path)
    assert stored_state(tmp_path) == chain_state


def test_a_real_limit_on_file_size(chain_files, chain_state, tmp_path):
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    code = f"from hacktrace.cli.app import main; {limited}; main()"
    command = [sys.executable, "-B", "-c", code, "index", chain_files, "--index", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot write")
    build_index(chain_files, tmp_path)
    assert stored_state(tmp_path) == chain_state


def test_readers_see_whole_blocks_while_a_writer_commits(chain, chain_files, tmp_path, monkeypatch):
    build_index(chain_files, tmp_path, to_height=3)
    monkeypatch.setattr(pipeline, "COMMIT_SECONDS", 0)
    readers = []
    build_index(
        chain_files,
        tmp_path,
        memory=60_000,
        progress=lambda *_: readers.append(open_index(tmp_path)),
    )
    by_size = {reader.summary.blocks: reader for reader in readers}
    assert len(by_size) > 3
    for blocks, reader in by_size.items():
        assert_matches(reader, plain_transactions(chain.blocks[:blocks]))


def test_a_second_writer_is_refused(chain_files, tmp_path, run):
    with claimed(tmp_path / "index"):
        outcome = run("index", chain_files, "--index", tmp_path / "index")
    assert outcome.status == 1
    assert "Another `hacktrace index` is writing" in outcome.err


def test_a_folder_with_other_things_is_left_alone(chain_files, run):
    before = sorted(chain_files.iterdir())
    assert "neither an index nor an empty" in run("index", chain_files, "--index", chain_files).err
    assert sorted(chain_files.iterdir()) == before


@pytest.mark.parametrize("harm", ["remove", "halve", "blank"])
def test_a_damaged_file_is_noticed(chain_index, tmp_path, harm):
    folder = shutil.copytree(chain_index, tmp_path / "index")
    for name in read_manifest(folder).sizes():
        path = folder / name
        content = path.read_bytes() if path.exists() else b""
        if any(content):
            path.write_bytes(
                content[: len(content) // 2] if harm == "halve" else bytes(len(content))
            )
            if harm == "remove":
                path.unlink()
            with pytest.raises(StoreError, match=f"is damaged: its file {name}"):
                open_index(folder)
            path.write_bytes(content)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:40], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: json.dumps(json.loads(text) | {"lengths": {}}), "is damaged"),
        (lambda text: json.dumps(json.loads(text) | {"first_height": 5}), "is damaged"),
        (lambda text: json.dumps({"hacktrace_index": 3}), "Upgrade hacktrace"),
    ],
)
def test_a_damaged_or_newer_manifest(chain_files, chain_index, tmp_path, run, change, message):
    folder = shutil.copytree(chain_index, tmp_path / "index")
    text = change((folder / MANIFEST).read_text())
    (folder / MANIFEST).write_text(text)
    for command in (["index", chain_files], ["cluster", "mipcBbFg9gMiCh81Kj8tqqdgoZub1ZJRfn"]):
        outcome = run(*command, "--index", folder)
        assert (outcome.status, message in outcome.err) == (1, True)
    assert (folder / MANIFEST).read_text() == text
