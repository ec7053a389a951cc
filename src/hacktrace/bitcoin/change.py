"""Which output of a transaction probably went back to its sender. It never merges clusters."""

import polars as pl

from hacktrace.bitcoin.addresses import NO_ADDRESS
from hacktrace.notices import Notice

ROUND_SATOSHIS = 10_000
IS_BURNT = pl.col("address").str.starts_with(NO_ADDRESS + "6a")

_address, _value = pl.col("address"), pl.col("value")
_SCRIPT_TYPE = (
    pl.when(_address.str.starts_with(NO_ADDRESS))
    .then(pl.lit("bare"))
    .when(_address.str.contains("^(bc|tb|bcrt)1"))
    .then(pl.format("{} {}", _address.str.extract("1(.)"), _address.str.len_bytes()))
    .otherwise(_address.str.contains("^[23]").cast(pl.String))
)
_WEAKER_SIGNS = {
    "change_script_type": pl.col("sent_type") == _SCRIPT_TYPE,
    "change_not_round": _value % ROUND_SATOSHIS > 0,
    "change_below_every_input": _value < pl.col("smallest"),
}


def likely_change(inputs: pl.DataFrame, outputs: pl.DataFrame) -> pl.DataFrame:
    """`transaction`, `vout` and the codes of the `signs`, for transactions that are no CoinJoin.

    Both tables have `transaction`, `value`, `address` and the address's `cluster`; the outputs also
    have `vout`. The change is the largest output that pays a sender's address, or else a sender's
    cluster; otherwise it is one on which the weaker signs agree.
    """
    paid = outputs.filter(~IS_BURNT).with_columns(count=pl.len().over("transaction"))
    paid = paid.filter(pl.col("count") > 1).sort("value", descending=True, maintain_order=True)
    found = [
        paid.join(inputs, ["transaction", key], "semi", maintain_order="left").select(
            "transaction", "vout", signs=pl.concat_list(pl.lit(f"change_same_{key}"))
        )
        for key in ("address", "cluster")
    ]
    senders = (
        inputs.with_columns(type=_SCRIPT_TYPE, value=_value.fill_null(0))
        .group_by("transaction")
        .agg(types=pl.n_unique("type"), type=pl.first("type"), least=_value.min(), count=pl.len())
        .select(
            "transaction",
            sent_type=pl.when(types=1).then("type"),
            smallest=pl.when(pl.col("count") > 1).then("least"),
        )
    )
    # In a batch, some payment shows each of these signs by chance.
    pairs = paid.filter(count=2).join(senders, "transaction")
    pairs = pairs.with_columns(**{code: s.fill_null(False) for code, s in _WEAKER_SIGNS.items()})
    alone = (
        pl.when(pl.col(code) & (pl.sum(code).over("transaction") == 1)).then(pl.lit(code))
        for code in _WEAKER_SIGNS
    )
    pointed = pairs.select("transaction", "vout", signs=pl.concat_list(alone).list.drop_nulls())
    agreed = pointed.filter(pl.col("signs").list.len() > 0).unique("transaction", keep="none")
    return pl.concat([*found, agreed]).unique("transaction", keep="first")


def change_in_words() -> pl.Expr:
    codes = ("change_same_address", "change_same_cluster", *_WEAKER_SIGNS)
    words = pl.element().replace({code: str(Notice(code)) for code in codes})
    return pl.col("signs").list.eval(words).list.join(", and ")
