"""The other reading of each pool: where its coins went if no service has them."""

import numpy as np
import polars as pl

from hacktrace.trace.columns import BEYOND_SCHEMA
from hacktrace.trace.utxo.arithmetic import Amounts, result_file
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.evidence import ROW, TEXT, Evidence
from hacktrace.trace.utxo.pools import Beyond
from hacktrace.trace.utxo.stops.classify import endings_of

BEYOND = result_file("beyond")
STORED = pl.Schema(
    {"pool": ROW, "output": ROW, "stolen": pl.Int64(), "fate": TEXT, "service": TEXT}
)


def ends_beyond(evidence: Evidence, engine: EngineInputs, looks: list[Beyond]) -> pl.DataFrame:
    """STORED. A pool's stolen coins are shared out among its outputs by their value."""
    if not (looks := [each for each in looks if not each.settles]):
        return STORED.to_frame()
    walked = Amounts._make(map(pl.concat, zip(*(each.walked for each in looks), strict=True)))
    endings, chosen = endings_of(evidence, engine, walked)
    counts = [each.walked.amounts.height for each in looks]
    totals = [int(each.walked.entries["haircut"].sum()) for each in looks]
    pool, stolen, total = (
        pl.Series(np.repeat(column, counts), dtype=pl.Int128)
        for column in ([each.pool for each in looks], [each.stolen for each in looks], totals)
    )
    part = walked.amounts["haircut"].cast(pl.Int128) * stolen // total
    ends = endings[chosen].with_columns(walked.amounts["output"], pool=pool, stolen=part)
    ends = ends.filter(pl.col("fate") != "moved", pl.col("stolen") > 0).select(STORED.names())
    return ends.cast(STORED).sort("stolen", descending=True, maintain_order=True)


def as_text(evidence: Evidence, stored: pl.DataFrame) -> pl.DataFrame:
    outputs = evidence.output_table(stored["output"].to_numpy().astype(np.int64))
    blocks = evidence.transactions.select("height", "block_hash", "time")[outputs["transaction"]]
    found = outputs.with_columns(
        *blocks, *stored.drop("pool"), pool=evidence.txids.gather(stored["pool"])
    )
    return found.select(BEYOND_SCHEMA.names()).cast(BEYOND_SCHEMA)
