import pytest

from hacktrace import InputError, build_index
from hacktrace.runtime.workers import connect
from tests.dask_cluster import dask_cluster
from tests.index.chains import framed, stored_state, write_files

pytest.importorskip("distributed")


def test_a_cluster_builds_the_same_index_even_if_a_worker_dies(
    chain, chain_files, chain_state, tmp_path, run
):
    with dask_cluster(tmp_path) as cluster:
        outcome = run(
            "index",
            chain_files,
            "--index",
            tmp_path / "whole",
            "--scheduler",
            cluster.address,
            "--json",
        )
        assert outcome.json["blocks"] == 40
        assert stored_state(tmp_path / "whole") == chain_state

        def kill_midway(stage, done, total):
            if stage == "Indexing blocks" and done >= 15 and not killed:
                killed.append(cluster.kill_worker())

        killed = []
        with connect(cluster.address) as workers:
            build_index(
                chain_files,
                tmp_path / "killed",
                memory=200_000,
                workers=workers,
                progress=kill_midway,
            )
            assert killed
            assert stored_state(tmp_path / "killed") == chain_state

            damaged = write_files(tmp_path / "damaged", framed(chain.blocks)[:-1] + b"\xff")
            with pytest.raises(InputError, match=r"Block 39 in .*blk00000\.dat at offset"):
                build_index(damaged, tmp_path / "refused", workers=workers)
