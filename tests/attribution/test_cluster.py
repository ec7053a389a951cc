"""`compare` on a real Dask scheduler with two worker processes."""

import os
import socket

from hacktrace import compare_cases
from hacktrace.attribution import wasserstein
from hacktrace.runtime.workers import connect
from tests.attribution.thefts import as_json
from tests.dask_cluster import dask_cluster


def test_a_cluster_gives_the_local_result_even_if_a_worker_is_killed(
    run, files, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hacktrace.case.cache.read", lambda key, kind: None)
    exchange = files[0].read_text().splitlines()[-1].split(",")[2]
    (tmp_path / "services.txt").write_text(exchange)
    relative = [file.relative_to(tmp_path) for file in files]
    command = ("compare", *relative, "--services", "services.txt", "--matrices")
    with dask_cluster(tmp_path) as cluster:
        assert run(*command, "--scheduler", cluster.address).json == run(*command).json

        # An open file of this process alone, which is as good as a disk that no worker mounts.
        with files[0].open() as file:
            private = f"/dev/fd/{os.dup2(file.fileno(), 900)}"
        outcome = run("compare", private, *files[1:], "--scheduler", cluster.address)
        os.close(900)
        assert outcome.status == 1 and f"cannot see {private}" in outcome.err

        def kill_midway(stage, done, total):
            if (stage, done) == ("Profiling the cases", 1):
                cluster.kill_worker()

        local = as_json(compare_cases(files))
        monkeypatch.setattr(wasserstein, "_STEPS_WORTH_COMPILING", 0)
        with connect(cluster.address) as workers:
            assert as_json(compare_cases(files, workers=workers, progress=kill_midway)) == local
        assert sum(worker.poll() is None for worker in cluster.workers) == 1


def test_an_unreachable_scheduler_is_a_clear_error(run, files, monkeypatch):
    monkeypatch.setattr("hacktrace.runtime.workers.CONNECT_SECONDS", 0.2)
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        outcome = run("compare", *files, "--scheduler", f"tcp://127.0.0.1:{idle.getsockname()[1]}")
    assert outcome.status == 1 and "Cannot reach a Dask scheduler" in outcome.err
