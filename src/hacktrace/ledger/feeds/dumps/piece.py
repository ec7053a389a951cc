"""Turning the rows of consecutive blocks into columns."""

import binascii
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.bitcoin.address_batches import guess_scripts
from hacktrace.bitcoin.columns import (
    Blocks,
    Hashes,
    Numbers,
    Scripts,
    SigningFacts,
    SpentOutputs,
    offsets,
)
from hacktrace.bitcoin.networks import Network
from hacktrace.bitcoin.signing import Bodies, Signed
from hacktrace.bitcoin.signing_batches import read_facts
from hacktrace.errors import InputError
from hacktrace.ledger.feeds.dumps.completeness import find_incomplete_block
from hacktrace.ledger.feeds.dumps.runs import read_parts
from hacktrace.ledger.order import parents_first


class _BadRow(Exception):
    """Its arguments are the row of the transaction and what is wrong with it."""


@dataclass(frozen=True)
class DumpPiece:
    path: Path
    network: Network
    blocks: pl.DataFrame
    parts: pl.DataFrame
    with_scripts: bool

    def __call__(self) -> Blocks:
        rows = _in_block_order(self._each_once(read_parts(self.parts)))
        try:
            columns = self._columns(rows)
        except _BadRow as fault:
            row, cause = fault.args
            self._refuse(rows["height"][row], f"transaction {rows['txid'][row]!r:.70} {cause}")
        if found := find_incomplete_block(self.blocks, rows, columns):
            self._refuse(*found)
        return columns

    def _each_once(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A folder that was synced twice holds blocks twice, and stale ones."""
        if self.parts.height > self.blocks.height:
            rows = rows.filter(
                pl.col("block").str.to_lowercase().is_in(self.blocks["block"].implode())
            )
        first = pl.struct("height", "txid").is_first_distinct()
        return rows if rows["txid"].n_unique() == rows.height else rows.filter(first)

    def _columns(self, rows: pl.DataFrame) -> Blocks:
        inputs, input_counts = _side(rows, "inputs", "input_count")
        outputs, output_counts = _side(rows, "outputs", "output_count")
        _require(output_counts > 0, "has no outputs")
        whole = "a whole number of satoshis"
        _require(outputs["value"] >= 0, f"has an output whose value is not {whole}", output_counts)
        _require(
            (inputs["value"] >= 0).fill_null(True),
            f"has an input whose value is not {whole}",
            input_counts,
        )
        _require(inputs["vout"].is_not_null(), "lacks a spent_output_index", input_counts)
        named = self.blocks["block"].str.contains("^[0-9a-f]{64}$")
        counts = rows["height"].rle().struct.field("len").to_numpy().astype(np.int64)
        _require(np.repeat(named.to_numpy(), counts), "has a block_hash that is no hash")
        parents = self.blocks["parent"]
        blocks = Blocks(
            first_height=self.blocks["height"][0],
            hashes=_hashes(self.blocks["block"], "block_hash"),
            parents=_hashes(parents, "parent")
            if parents.str.len_bytes().eq_missing(64).all()
            else None,
            times=self.blocks["time"].to_numpy(writable=True),
            transaction_counts=counts,
            txids=_hashes(rows["txid"], "hash"),
            input_counts=input_counts,
            output_counts=output_counts,
            spent_txids=_hashes(inputs["txid"], "spent_transaction_hash", input_counts),
            spent_vouts=inputs["vout"].to_numpy(writable=True),
            values=outputs["value"].to_numpy(writable=True),
            scripts=_scripts(outputs["script"], "script_hex", output_counts),
            spent=self._spent(inputs),
        )
        return replace(blocks, facts=_signing_facts(rows, inputs, blocks))

    def _spent(self, inputs: pl.DataFrame) -> SpentOutputs:
        """A dump gives only the address of what an input spends, which stands for its script."""
        values = inputs["value"].fill_null(-1).to_numpy(writable=True)
        if not self.with_scripts:
            return SpentOutputs(values, SpentOutputs.unknown(len(values)).scripts)
        addresses = inputs["address"].fill_null("")
        sizes = addresses.str.len_bytes().to_numpy().astype(np.int64)
        text = addresses.str.join("").item().encode()
        return SpentOutputs(values, guess_scripts(text, sizes, self.network))

    def _refuse(self, height: int, cause: str) -> NoReturn:
        files = self.parts.filter(height=height)["file"].unique()
        raise InputError(f"{files[0] if len(files) == 1 else self.path}, block {height}: {cause}.")


def _in_block_order(rows: pl.DataFrame) -> pl.DataFrame:
    if rows["coinbase"].any():
        rows = rows.with_columns(inputs=pl.when(~pl.col("coinbase")).then("inputs"))
    if not rows["position"].has_nulls():
        place = rows["height"] * 2**32 + rows["position"]
        return rows if place.is_sorted() else rows[place.arg_sort()]
    # BigQuery has no position. Any order in which parents come first traces the same.
    rows = rows.sort("height", pl.col("inputs").list.len().fill_null(0) > 0, maintain_order=True)
    numbered = rows.select("height", "txid", "inputs").with_row_index("row")
    spent = pl.col("inputs").list.eval(pl.element().struct.field("txid"))
    links = (
        numbered.select("row", "height", txid=spent)
        .explode("txid")
        .join(numbered.select("height", "txid", parent="row"), on=["height", "txid"])
        .group_by("row")
        .agg(pl.col("parent").sort())
    )
    parents = dict.fromkeys(range(rows.height), ()) | dict(links.iter_rows())
    return rows[parents_first(parents)]


def _side(rows: pl.DataFrame, name: str, stated: str) -> tuple[pl.DataFrame, Numbers]:
    """All inputs or all outputs in order, and how many each transaction has."""
    lengths = rows[name].list.len().fill_null(0)
    counts = lengths.to_numpy().astype(np.int64)
    agrees = (rows[stated] == lengths).fill_null(True) | rows["coinbase"]
    _require(agrees, f"does not have as many {name} as its {stated} says")
    side = rows[name].explode(empty_as_null=False, keep_nulls=False).struct.unnest()
    expected = np.arange(side.height) - np.repeat(offsets(counts)[:-1], counts)
    if not side["index"].has_nulls() and (side["index"].to_numpy() != expected).any():
        side = side[np.lexsort((side["index"], np.repeat(np.arange(len(counts)), counts)))]
        _require(side["index"].to_numpy() == expected, f"lacks some of its {name}", counts)
    return side, counts


def _hashes(shown: pl.Series, field: str, counts: Numbers | None = None) -> Hashes:
    _require(shown.str.len_bytes() == 64, f"has a {field} that is not 64 hex digits", counts)
    return np.ascontiguousarray(_unhex(shown, field, counts).reshape(-1, 32)[:, ::-1])


def _scripts(shown: pl.Series, field: str, counts: Numbers) -> Scripts:
    digits = shown.str.len_bytes()
    _require(digits % 2 == 0, f"lacks a whole {field}", counts)
    return Scripts.end_to_end(_unhex(shown, field, counts).copy(), digits.to_numpy() // 2)


def _signing_facts(rows: pl.DataFrame, inputs: pl.DataFrame, blocks: Blocks) -> SigningFacts:
    """Many dumps leave out the witnesses. A transaction that had some then gets no fingerprint."""
    first_input = offsets(blocks.input_counts)
    first_item = offsets(inputs["witness"].list.len().fill_null(0).to_numpy())
    items = inputs["witness"].explode(empty_as_null=False, keep_nulls=False).fill_null("")
    item_counts = np.diff(first_item[first_input])
    spans = Scripts.joined(
        [
            _scripts(inputs["script"].fill_null(""), "script_hex", blocks.input_counts),
            _scripts(items, "txinwitness", item_counts),
        ]
    )
    numbers = rows["version"], rows["lock_time"], inputs["sequence"]
    edges = spans.starts, spans.starts + spans.lengths
    scripts = blocks.scripts
    facts = read_facts(
        Signed._make(
            [
                *((each.fill_null(0).to_numpy() & 0xFFFFFFFF) for each in numbers),
                *(spans.data, *edges, inputs.height + first_item, *edges),
            ]
        ),
        Bodies(
            *(blocks.input_counts, blocks.output_counts, blocks.spent_txids.reshape(-1)),
            *(blocks.spent_vouts, blocks.values, scripts.data, offsets(scripts.lengths)),
        ),
    )
    needs_witness = inputs["script"].str.contains("^(160014.{40}|220020.{64})?$")
    lacking = (needs_witness & inputs["witness"].is_null()) | inputs["sequence"].is_null()
    partial = np.diff(offsets(lacking.fill_null(True).to_numpy())[first_input]) > 0
    facts.fingerprints[partial | (rows["version"] + rows["lock_time"]).is_null().to_numpy()] = 0
    return facts


def _unhex(shown: pl.Series, field: str, counts: Numbers | None) -> NDArray[np.uint8]:
    try:
        return np.frombuffer(binascii.unhexlify(shown.str.join("").item()), np.uint8)
    except ValueError:
        _require(shown.str.contains("^[0-9a-fA-F]*$"), f"has a {field} that is not hex", counts)
        raise


def _require(
    holds: pl.Series | NDArray[np.bool_], cause: str, counts: Numbers | None = None
) -> None:
    """With `counts`, there is a flag for each input or output, not for each transaction."""
    flags = pl.Series(holds).fill_null(False)
    if not flags.all():
        at = int(flags.arg_min() or 0)
        raise _BadRow(at if counts is None else int((np.cumsum(counts) > at).argmax()), cause)
