"""The three dumps' columns, brought to one shape."""

from collections.abc import Mapping

import polars as pl

_SIDE = {"index": pl.String(), "value": pl.String(), "address": pl.String()}
_ADDRESSES = {"addresses": pl.List(pl.String())}
_SPENT = {
    **dict.fromkeys(["spent_transaction_hash", "spent_output_index"], pl.String()),
    **dict.fromkeys(["script_hex", "sequence"], pl.String()),
    "txinwitness": pl.List(pl.String()),
}
JSON_SCHEMA = pl.Schema(
    {
        # Text throughout, as BigQuery quotes its numbers and bitcoin-etl does not.
        **dict.fromkeys(
            [
                *("hash", "txid", "index", "block_number", "block_hash", "block_timestamp"),
                *("is_coinbase", "size", "virtual_size", "input_count", "output_count"),
                *("version", "lock_time"),
                *("number", "previousblockhash", "merkle_root", "transaction_count"),
            ],
            pl.String(),
        ),
        "inputs": pl.List(pl.Struct({**_SIDE, **_ADDRESSES, **_SPENT})),
        "outputs": pl.List(pl.Struct({**_SIDE, **_ADDRESSES, "script_hex": pl.String()})),
    }
)


def fields_of(column: pl.DataType | None) -> dict[str, pl.DataType]:
    """The fields of a list of records."""
    if isinstance(column, pl.List) and isinstance(column.inner, pl.Struct):
        return dict(pl.Schema(column.inner.to_schema()))
    return {}


def normalise(rows: pl.LazyFrame, *, in_btc: bool) -> pl.LazyFrame:
    """Each row as a transaction and, in `header`, as a row of a blocks table."""
    given = rows.collect_schema()
    rows = rows.with_columns(
        pl.lit(None, kind).alias(name) for name, kind in JSON_SCHEMA.items() if name not in given
    )
    schema, stamp = rows.collect_schema(), pl.col("block_timestamp")
    if schema["block_timestamp"].is_temporal():
        stamp = stamp.dt.epoch("s")
    return rows.select(
        height=_whole("block_number"),
        block=pl.col("block_hash").cast(pl.String),
        time=stamp.cast(pl.String),
        # Where a dump has both, `hash` is the wtxid.
        txid=pl.coalesce(pl.col("txid").cast(pl.String), pl.col("hash").cast(pl.String)),
        position=_whole("index"),
        coinbase=pl.col("is_coinbase").cast(pl.String).eq_missing("true"),
        segwit=(_whole("size") > _whole("virtual_size")).fill_null(False),
        input_count=_whole("input_count"),
        output_count=_whole("output_count"),
        version=_whole("version"),
        lock_time=_whole("lock_time"),
        inputs=_side(
            schema,
            "inputs",
            in_btc,
            txid=("spent_transaction_hash", pl.String()),
            vout=("spent_output_index", pl.UInt32()),
            script=("script_hex", pl.String()),
            sequence=("sequence", pl.Int64()),
            witness=("txinwitness", pl.List(pl.String())),
        ),
        outputs=_side(schema, "outputs", in_btc, script=("script_hex", pl.String())),
        header=pl.struct(
            height=_whole("number"),
            block=pl.col("hash").cast(pl.String),
            parent=pl.col("previousblockhash").cast(pl.String),
            merkle_root=pl.col("merkle_root").cast(pl.String),
            stated_count=_whole("transaction_count"),
        ),
    )


def split_rows(chunk: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The transactions, and the rows of a blocks table. bitcoin-etl can mix them in one file."""
    headers, transactions = chunk["header"].struct.unnest(), chunk.drop("header")
    is_block = headers["height"].is_not_null()
    lower_case = pl.col(pl.String).str.to_lowercase()
    return transactions.filter(~is_block), headers.filter(is_block).with_columns(lower_case)


def _side(schema: pl.Schema, name: str, in_btc: bool, **more: tuple[str, pl.DataType]) -> pl.Expr:
    fields = fields_of(schema[name])
    # A file of coinbases alone may have a column of inputs without any type.
    records = pl.col(name) if fields else pl.lit(None, JSON_SCHEMA[name])
    fields = fields or fields_of(JSON_SCHEMA[name])
    return records.list.eval(
        pl.struct(
            *(_field(fields, *theirs).alias(ours) for ours, theirs in more.items()),
            index=_field(fields, "index", pl.Int64()),
            value=_satoshis(fields, in_btc),
            address=_address(fields, in_btc),
        )
    )


def _satoshis(fields: Mapping[str, pl.DataType], in_btc: bool) -> pl.Expr:
    """Doubles are exact enough for every amount up to 21 million BTC. A fraction becomes -1."""
    value = _field(fields, "value", pl.Float64())
    if in_btc and not fields.get("value", pl.Null()).is_integer():
        return (value * 1e8).round().cast(pl.Int64)
    return pl.when(value % 1 != 0).then(-1).otherwise(value).cast(pl.Int64)


def _address(fields: Mapping[str, pl.DataType], in_btc: bool) -> pl.Expr:
    if in_btc:
        return _field(fields, "address", pl.String())
    # Several addresses stand for a bare multisig script, which none of them owns.
    listed = _field(fields, "addresses", pl.List(pl.String()))
    return pl.when(listed.list.len() == 1).then(listed.list.first())


def _field(fields: Mapping[str, pl.DataType], name: str, kind: pl.DataType) -> pl.Expr:
    return pl.element().struct.field(name).cast(kind) if name in fields else pl.lit(None, kind)


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64)
