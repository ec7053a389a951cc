"""Planning which blocks of a dump to index."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from hacktrace.bitcoin.networks import Network
from hacktrace.errors import InputError
from hacktrace.ledger.feeds.dumps.chain import find_network, list_blocks, take_window
from hacktrace.ledger.feeds.dumps.files import DumpTable, find_tables
from hacktrace.ledger.feeds.dumps.piece import DumpPiece
from hacktrace.ledger.feeds.dumps.runs import NO_END, Survey, rows_at, sort_table
from hacktrace.ledger.feeds.protocol import FeedPlan, FeedRequest, HeldChain, Piece
from hacktrace.notices import Notice
from hacktrace.wording import listed

_TRANSACTION_BYTES = 500


class DumpFeed:
    """A file of transactions, or a folder with such files and their blocks table at any depth."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path).absolute()

    def describe(self) -> str:
        return f"the dump {self._path}"

    def plan(self, request: FeedRequest) -> FeedPlan:
        tables, others = find_tables(self._path)
        request.workers.require_visible(table.path for table in tables)
        held = request.held
        first = held.last_height + 1 if held else request.from_height or 0
        surveys, parts, blocks = self._sort(tables, first, request)
        network = find_network(self._path, blocks, surveys, request.network)
        request.require_network(network, self.describe())
        last = blocks["height"][-1]
        last = last if request.to_height is None else min(last, request.to_height)
        if held and (fork := held.first_difference(partial(_hash_at, blocks, held), last)) < first:
            first = fork
            _, parts, _ = self._sort(tables, first, request)
        elif not held and request.from_height is None:
            first = blocks["height"][0]
        if not held and first > last:
            raise InputError(
                f"{self._path} has blocks {blocks['height'][0]} to {blocks['height'][-1]}, "
                "and none of the heights asked for."
            )
        window = take_window(self._path, blocks, first, last)
        pieces = self._pieces(network, window, parts, request)
        return FeedPlan(network, first, last, pieces, notices=list(_notices(window, others)))

    def _sort(
        self, tables: list[DumpTable], first: int, request: FeedRequest
    ) -> tuple[list[Survey], pl.DataFrame, pl.DataFrame]:
        scratch = request.scratch
        assert scratch, "a dump is sorted through files"
        heights = range(first, NO_END if request.to_height is None else request.to_height + 1)
        task = partial(sort_table, heights=heights, scratch=scratch, rows=_piece_rows(request))
        surveys = []
        for done, found in enumerate(request.workers.map(task, tables), 1):
            surveys += found
            request.progress("Reading the dump's files", done, len(tables))
        if not any(survey.parts.height for survey in surveys):
            raise InputError(
                f"{self._path} holds no transactions with hash, block_number, inputs and outputs. "
                "Give the transactions table of a dump, or a folder that has it."
            )
        parts = pl.concat(survey.parts for survey in surveys).sort("height", maintain_order=True)
        return surveys, parts, list_blocks(parts, pl.concat(survey.headers for survey in surveys))

    def _pieces(
        self, network: Network, window: pl.DataFrame, parts: pl.DataFrame, request: FeedRequest
    ) -> Iterator[Piece]:
        number = (pl.col("rows").cum_sum() - 1) // _piece_rows(request)
        for _, blocks in window.group_by(number.alias("piece"), maintain_order=True):
            heights = blocks["height"]
            start, end = rows_at(parts, range(heights[0], heights[-1] + 1))
            with_spent = request.needs_spent_outputs(window["height"][0])
            yield DumpPiece(self._path, network, blocks, parts[start:end], with_spent)


def _piece_rows(request: FeedRequest) -> int:
    return max(1000, request.piece_bytes // _TRANSACTION_BYTES)


def _hash_at(blocks: pl.DataFrame, held: HeldChain, height: int) -> str | None:
    found = blocks.filter(height=height)["block"].to_list()
    return held.hash_at(height) if held.hash_at(height) in found else next(iter(found), None)


def _notices(window: pl.DataFrame, others: list[Path]) -> Iterator[Notice]:
    if others:
        yield Notice("not_dump_files", count=len(others), files=listed([*map(str, others)], 1))
    if unlisted := window["stated_count"].null_count():
        yield Notice("blocks_unchecked", count=unlisted, blocks=window.height)
