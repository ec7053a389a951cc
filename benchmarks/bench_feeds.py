"""The node and dump feeds, beside their libraries merely reading the same input.

Each reads the second half of a simulated chain, as a window: the harder case, since it must also
supply what the inputs spend. The command builds the whole index; the API figure is the feed alone.
"""

import multiprocessing
import pickle
import shutil
import threading
from collections import deque
from contextlib import contextmanager

import httpx
import msgspec
import polars as pl

from benchmarks.measure import Row, time_call, time_command
from hacktrace import simulate_chain
from hacktrace.bitcoin.networks import REGTEST
from hacktrace.ledger.feeds.dumps import DumpFeed
from hacktrace.ledger.feeds.protocol import FeedRequest
from hacktrace.ledger.feeds.rpc import RpcFeed
from hacktrace.runtime.progress import silent
from hacktrace.runtime.workers import Threads
from tests.esplora_server import raw_blocks
from tests.remote.sources import FakeNode, verbose_blocks, write_dump

DUMPS = {"aws": "AWS Parquet", "etl": "bitcoin-etl JSON", "bigquery": "BigQuery JSON"}


def prepare(work, size):
    folder = work / f"feeds-{size}"
    if not (folder / "node.pickle").exists():
        shutil.rmtree(folder, ignore_errors=True)
        chain = simulate_chain(folder / "chain", transactions=2 * size)
        raw = list(raw_blocks(chain.blocks_folder))
        first = len(raw) // 2
        verbose = deque(verbose_blocks(raw, 0, REGTEST), len(raw) - first)
        for style in DUMPS:
            write_dump(folder / style, verbose, style)
        node = FakeNode(raw[first:], first, verbose, "regtest")
        answers = {name: msgspec.json.encode(block) for name, block in node.verbose.items()}
        (folder / "node.pickle").write_bytes(pickle.dumps((raw[first:], first, answers)))
    return folder


def serve(folder, pipe):
    raw, first, answers = pickle.loads((folder / "node.pickle").read_bytes())
    with FakeNode(raw, first, chain="regtest") as node:
        node.verbose = {name: msgspec.Raw(answer) for name, answer in answers.items()}
        pipe.send((node.url, node.hashes))
        threading.Event().wait()


@contextmanager
def node_process(folder):
    """In a process of its own, so that its time is not counted as the client's."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(folder, theirs), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


def drain(feed, scratch):
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    request = FeedRequest(None, None, None, None, 8 << 20, Threads(), silent, scratch=scratch)
    pieces = request.workers.map(lambda piece: piece(), feed.plan(request).pieces)
    return sum(len(blocks.txids) for blocks in pieces)


def fetch_blocks(url, hashes):
    with httpx.Client(trust_env=False) as client:
        for block in hashes:
            call = [{"id": 0, "method": "getblock", "params": [block, 3]}]
            msgspec.json.decode(client.post(url, json=call).content)


def read_dump(folder):
    (path,) = (folder / "transactions").iterdir()
    return pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_ndjson(path)


def row(work, name, source, feed, baseline_name, baseline):
    index, scratch = work / "feed-index", work / "feed-scratch"
    count = drain(feed, scratch)
    api, reading = time_call(lambda: drain(feed, scratch), repeat=2), time_call(baseline, repeat=2)
    command = time_command(
        *("index", source, "--index", index),
        repeat=1,
        before=lambda: shutil.rmtree(index, ignore_errors=True),
    )
    met = api.seconds <= 3 * reading.seconds
    shared = f"`index` from {name} (API: the feed alone)", f"{count:,} transactions", command, api
    return Row(*shared, baseline_name, reading, "the feed at most 3 times", met)


def rows(work):
    for size in (8_000, 80_000):
        folder = prepare(work, size)
        for style, name in DUMPS.items():
            dump = folder / style
            reading = "polars reading the file", lambda dump=dump: read_dump(dump)
            yield row(work, name, dump, DumpFeed(dump), *reading)
        with node_process(folder) as (url, hashes):
            reading = "httpx and msgspec reading the blocks", lambda: fetch_blocks(url, hashes)
            yield row(work, "a simulated node's RPC", url, RpcFeed(url), *reading)
