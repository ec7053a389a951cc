"""Every command that writes a result, when writing fails. The index has its own tests."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.cases import files_of

CASE, OTHER = "demo/cases/steady_leak-1", "demo/cases/steady_leak-2"
SEEDS = "demo/chain/seeds/steady_leak-1.txt"
WITH_OUT = {
    "trace": ["trace", SEEDS, "--index", "demo/index"],
    "trace-ledger": ["trace", "a", "--ledger", "transfers.csv"],
    "import": ["import", "transfers.csv"],
    "profile": ["profile", CASE],
    "compare": ["compare", CASE, OTHER],
    "report": ["report", CASE],
    "requests": ["requests", CASE],
    "export": ["export", CASE, "--format", "csv"],
    "simulate": ["simulate", "thefts", "--transfers", "30"],
}
IN_PLACE = {
    "prices": ["prices", CASE, "btc-usd.csv"],
    "decide": ["decide", CASE, "stop", "{seed}", "--reason", "why", "--index", "demo/index"],
    "note": ["note", CASE, "case", "A note"],
    "status": ["status", CASE, "Simulated Exchange 4", "requested"],
    "refresh": ["refresh", CASE, "--policy", "fifo", "--index", "demo/index"],
    "labels": ["labels", "add", "demo/chain/labels.csv"],
}
KILLED_WHILE_WRITING = """
import os, signal
from hacktrace.cli.app import main
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.fixture(params=[*WITH_OUT, *IN_PLACE])
def command(request, demo, tmp_path, home, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo, "demo")
    (tmp_path / "transfers.csv").write_text("time,from,to,amount\n2024-01-01,a,b,5\n")
    (tmp_path / "btc-usd.csv").write_text("date,price\n2020-03-28,6000\n")
    if request.param in WITH_OUT:
        return [*WITH_OUT[request.param], "--out", "out"]
    seed = (tmp_path / SEEDS).read_text().split()[0]
    return [word.format(seed=seed) for word in IN_PLACE[request.param]]


def contents(folder):
    """What a user can see, so no hidden draft or lock, and no cache."""
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part[0] == "." or part == "cache" for part in path.relative_to(folder).parts)
    }


def test_a_failed_write_changes_nothing_and_the_next_run_works(run, command, tmp_path):
    before = contents(tmp_path)
    for fault, status, advice in (
        (OSError(errno.ENOSPC, "No space left on device"), 1, "Free some space"),
        (OSError(errno.EROFS, "Read-only file system"), 1, "that you can write to"),
        (KeyboardInterrupt(), 130, ""),
    ):

        def fail(_, fault=fault):
            raise fault

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", fail)
            outcome = run(*command)
        assert outcome.status == status
        assert advice in outcome.err
        assert contents(tmp_path) == before
        assert not list(tmp_path.rglob(".hacktrace-draft-*"))
    assert run(*command).status == 0
    written = contents(tmp_path)
    assert written != before
    if "--out" in command:
        assert "--overwrite" in run(*command).err
        assert contents(tmp_path) == written


def test_a_kill_while_replacing_leaves_the_old_result(run, command, tmp_path):
    if "--out" in command:
        assert run(*command).status == 0
        command.append("--overwrite")
    before = contents(tmp_path)
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, *command], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert contents(tmp_path) == before
    assert all(
        files_of(path)
        for path in (tmp_path / CASE, tmp_path / "out")
        if (path / "case.json").exists()
    )
    assert run(*command).status == 0
