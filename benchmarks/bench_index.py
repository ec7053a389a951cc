"""Indexing simulated mainnet-like block files, appending to an index, clustering and look-ups."""

import hashlib
import pickle
import shutil
import subprocess
import threading
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.measure import Row, time_call, time_command, time_process, time_python
from hacktrace import build_index, cluster_of, open_index, simulate_chain, verify_index
from hacktrace.bitcoin.columns import ranges
from hacktrace.bitcoin.networks import REGTEST
from hacktrace.ledger.feeds.records import DataFile, scan_file
from hacktrace.ledger.index.building.cospend import join_clusters
from hacktrace.ledger.index.clusters import ALONE
from hacktrace.ledger.index.pages import Column
from hacktrace.runtime.workers import connect
from hacktrace.simulate.chain import read_truth
from tests.dask_cluster import dask_cluster

SIZES = (1_500_000, 15_000_000)
SMALL_MEMORY = 160 * 10**6
"""It is to 15M transactions as 16 GB is to the whole chain."""
LOOK_UPS = 100_000
PEER = "uv run -q --no-project --python 3.11 --with bitcoin-explorer --with plyvel python -c"
"""Neither has a build for a newer Python."""
EXPLORER = """
import sys
from bitcoin_explorer import BitcoinDB
node = BitcoinDB(sys.argv[1], tx_index=False)
blocks = int(sys.argv[2])
assert sum(1 for _ in node.get_block_iter_range(blocks, connected=True)) == blocks
"""
LEVEL_DB = """
import pickle, sys, plyvel
with plyvel.DB(sys.argv[1], create_if_missing=True, compression=None) as database:
    for key, value in pickle.load(sys.stdin.buffer):
        database.put(key, value)
"""


def rows(work):
    index, read_before = work / "index-built", None
    for size in SIZES:
        folder = work / f"index-chain-{size}"
        chain = read_truth(folder) if folder.exists() else simulate_chain(folder, transactions=size)
        files = sorted(chain.blocks_folder.glob("blk*.dat"))
        name = f"{size / 1e6:g}M transactions, {sum(f.stat().st_size for f in files) / 1e6:,.0f} MB"
        timing = {"repeat": 2 if read_before else 5, "before": lambda: shutil.rmtree(index, True)}

        hashing = time_call(lambda files=files: hash_files(files), repeat=2)
        arguments = "index", chain.blocks_folder, "--index", index, "--memory"
        command = time_command(*arguments, "2GB", **timing)
        if read_before:
            tight = time_command(*arguments, SMALL_MEMORY, **timing)
            ratio = tight.seconds / command.seconds
            target = f"at most 1.5 times ({ratio:.2f})"
            yield Row(
                "`index --memory 160MB`", name, tight, None, "2GB", command, target, ratio <= 1.5
            )
        read = bytes_read(chain, index) / chain.transactions
        growth = read / (read_before or read)
        yield Row(
            "bytes read or mapped, with 160MB",
            name,
            target=f"{read:,.0f} a transaction"
            + f", within 1.25 times ({growth:.2f})" * bool(read_before),
            met=growth <= 1.25 if read_before else None,
        )
        last = chain.blocks - 4
        api = time_call(
            lambda c=chain, h=last: build_index(c.blocks_folder, index, to_height=h), **timing
        )
        passes = command.seconds / hashing.seconds
        target = f"at most 4 passes ({passes:.1f})"
        yield Row("`index`", name, command, api, "one SHA-256 pass", hashing, target, passes <= 4)
        if not read_before:
            yield against_explorer(chain, files, name, command)
        yield appending(chain, index, name, api, bool(read_before))
        stored = sum(f.stat().st_size for f in index.rglob("*")) / chain.transactions
        target = f"at most 230 bytes a transaction ({stored:.0f})"
        yield Row("index on disk", name, target=target, met=stored <= 230)
        yield Row(
            "`verify`", name, time_command("verify", index), time_call(lambda: verify_index(index))
        )
        if find_spec("gs_clustering"):
            yield clustering(open_index(index), name)
        yield from look_ups(open_index(index), name)
        if find_spec("distributed"):
            yield on_dask(chain, index, name, api)
        read_before = read_before or read
    shutil.rmtree(index)


def bytes_read(chain, index):
    """By read calls, as Linux counts them, and the mapped pages that each task asks for."""
    mapped, lock, make = [], threading.Lock(), Column.__init__

    def counting(column, file, rows, covered, check):
        def count(pages):
            with lock:
                mapped.append(len(pages) * rows.nbytes / len(column.passed))
            check(pages[pages <= (covered - 1) >> column._bits])

        make(column, file, rows, len(rows), count)

    def called():
        return int(Path("/proc/self/io").read_text().split()[1])

    shutil.rmtree(index, True)
    before = called()
    with patch.object(Column, "__init__", counting):
        build_index(chain.blocks_folder, index, memory=SMALL_MEMORY)
    return called() - before + sum(mapped)


def hash_files(files):
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")


def appending(chain, index, name, build, has_target):
    """The index lacks the last three blocks."""
    heights = iter(range(chain.blocks - 3, chain.blocks))
    api = time_call(
        lambda: build_index(chain.blocks_folder, index, to_height=next(heights)), repeat=2
    )
    command = time_command("index", chain.blocks_folder, "--index", index, repeat=1)
    row = Row("`index`, appending one block", name, command, api, "the build", build)
    share = api.seconds / build.seconds
    return replace(row, target=f"under 1% ({share:.2%})", met=share < 0.01) if has_target else row


def on_dask(chain, index, name, local):
    """The workers share this machine's cores, so only the coordinator's CPU time says much."""
    with dask_cluster(index.parent) as cluster, connect(cluster.address) as workers:
        api = time_call(
            lambda: build_index(chain.blocks_folder, index, workers=workers),
            repeat=2,
            before=lambda: shutil.rmtree(index),
        )
    share = api.cpu_seconds / local.cpu_seconds
    target = f"the coordinator uses at most a quarter of its CPU time ({share:.0%})"
    baseline = f"a local build, {local.cpu_seconds:.1f} s of CPU time"
    return Row(
        "`index` on two Dask workers", name, None, api, baseline, local, target, share <= 0.25
    )


def against_explorer(chain, files, name, command):
    write_core_index(files, chain.blocks_folder / "index")
    peer = time_process(*PEER.split(), EXPLORER, chain.blocks_folder.parent, chain.blocks, repeat=1)
    ratio = peer.seconds / command.seconds
    target = f"at least 20 times as fast ({ratio:.0f})"
    return Row(
        "`index`",
        name,
        command,
        None,
        "bitcoin-explorer, inputs resolved",
        peer,
        target,
        ratio >= 20,
    )


def write_core_index(files, folder):
    """The LevelDB list of blocks that bitcoin-explorer expects from a node."""

    def varint(number):
        packed = [number & 0x7F]
        while number := number >> 7:
            number -= 1
            packed.append(number & 0x7F | 0x80)
        return bytes(reversed(packed))

    heights, valid_and_stored = {bytes(32): -1}, 5 | 8
    entries = []
    for number, path in enumerate(files):
        content = path.read_bytes()
        for record in scan_file(DataFile(path), REGTEST.magic)[0]:
            heights[record.hash] = height = heights[record.parent] + 1
            fields = map(varint, (1, height, valid_and_stored, 1, number, record.offset))
            header = content[record.offset : record.offset + 80]
            entries.append((b"b" + record.hash, b"".join([*fields, header])))
    subprocess.run([*PEER.split(), LEVEL_DB, folder], input=pickle.dumps(entries), check=True)


def clustering(index, name):
    """Both are given the same senders of each transaction, and their CPU times are compared."""
    import pyarrow as pa
    from gs_clustering import Clustering

    graph = index.graph._make(column[:] for column in index.graph)
    joining = np.flatnonzero((np.diff(graph.first_input) > 1) & (graph.coinjoin == 0))
    starts, ends = graph.first_input[joining], graph.first_input[joining + 1]
    senders = graph.owner[graph.spent_output[ranges(starts, ends)]]
    bounds, owners = np.append(0, np.cumsum(ends - starts)), int(graph.owner.max()) + 1
    lists = pa.ListArray.from_arrays(bounds.astype(np.int32), senders)

    def ours():
        link = np.full(owners, ALONE, np.uint32)
        survivors = np.empty(len(joining), np.uint32)
        join_clusters(link, np.empty((0, 3), np.uint32), survivors, 0, bounds, senders)

    def theirs():
        clusters = Clustering(owners)
        clusters.process_transactions_arrow(lists)
        clusters.get_mapping()

    api, peer = time_call(ours), time_call(theirs)
    ratio = api.cpu_seconds / peer.cpu_seconds
    target = f"at most half its CPU time ({ratio:.2f})"
    return Row(
        "clustering alone", name, None, api, "graphsense-clustering", peer, target, ratio <= 0.5
    )


def look_ups(index, name):
    draw = np.random.default_rng(0)
    txids = index.txids(draw.integers(index.summary.transactions, size=LOOK_UPS))
    owners = draw.integers(index.summary.addresses, size=LOOK_UPS)
    scripts = index.owner_scripts(owners)
    yield Row(
        f"finding {LOOK_UPS:,} txids", name, api=time_call(lambda: index.find_transactions(txids))
    )
    api = time_call(lambda: index.clusters.sizes(index.find_owners(scripts)))
    yield Row(f"finding {LOOK_UPS:,} addresses and their clusters", name, api=api)
    sizes = index.clusters.sizes(owners)
    address = index.owner_names(owners[sizes.argmax()])[0]
    yield Row(
        f"`cluster` of {sizes.max():,} addresses",
        name,
        time_command("cluster", address, "--index", index.folder, "--json"),
        time_call(lambda: cluster_of(index, address)),
        "`import numpy`",
        time_python("import numpy"),
    )
