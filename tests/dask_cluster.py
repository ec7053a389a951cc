"""A real Dask scheduler and two worker processes, on loopback only."""

import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# `dask scheduler` also serves HTTP, which this keeps on loopback.
_SCHEDULER = """
import asyncio
from distributed import Scheduler
async def main():
    options = dict(host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0")
    async with Scheduler(**options) as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()
asyncio.run(main())
"""
_WORKER = """
import asyncio, sys
from distributed import Worker
async def main():
    options = dict(host="127.0.0.1", nthreads=1, dashboard=False, dashboard_address="127.0.0.1:0")
    async with Worker(sys.argv[1], local_directory=".", death_timeout=60, **options) as worker:
        print(worker.address, flush=True)
        await worker.finished()
asyncio.run(main())
"""


@dataclass
class Cluster:
    address: str
    workers: list[subprocess.Popen]

    def kill_worker(self):
        """Kill one worker without warning. Nothing restarts it."""
        worker = next(worker for worker in self.workers if worker.poll() is None)
        worker.kill()
        worker.wait()


@contextmanager
def dask_cluster(folder, workers=2):
    """Yields once every worker has joined. Logs go to `folder`."""
    folder = Path(folder) / "dask"
    folder.mkdir(parents=True, exist_ok=True)
    paths = [str(Path(__file__).resolve().parents[1]), os.environ.get("PYTHONPATH")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    started = []

    def start(code, *arguments):
        with (folder / f"{len(started)}.log").open("w") as log:
            command = [sys.executable, "-c", code, *arguments]
            options = {"cwd": folder, "env": environment, "stderr": log, "text": True}
            started.append(subprocess.Popen(command, stdout=subprocess.PIPE, **options))
        return started[-1]

    def address_of(process):
        address = process.stdout.readline().strip()
        assert address, f"Dask did not start; see the logs in {folder}"
        return address

    try:
        address = address_of(start(_SCHEDULER))
        cluster = Cluster(address, [start(_WORKER, address) for _ in range(workers)])
        for worker in cluster.workers:
            address_of(worker)
        yield cluster
    finally:
        for process in reversed(started):
            process.kill()
            process.wait()
            process.stdout.close()
