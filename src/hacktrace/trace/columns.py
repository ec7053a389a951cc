"""The columns of the tables that a trace gives."""

import polars as pl

from hacktrace.money.columns import TIME
from hacktrace.trace.settings import CONSERVING

PARTS = (*CONSERVING, "lower", "upper")
OUTPUT_SCHEMA = pl.Schema(
    {
        "txid": pl.String(),
        "vout": pl.Int64(),
        "address": pl.String(),  # for a script without one, "script:" and its hex
        "node": pl.String(),  # in the subnetwork
        "cluster": pl.String(),  # the address that names its cluster in the index, if any
        "value": pl.Int64(),  # the whole amount, which is also what poison gives
        "stolen": pl.Int64(),  # under `Trace.accounting`; may be 0
        **dict.fromkeys(("lower", "upper", *CONSERVING), pl.Int64()),
        "estimated": pl.Boolean(),  # an input's value was unknown on the way here
        "height": pl.Int64(),
        "block_hash": pl.String(),
        "time": TIME,  # as the block is stamped
        "hops": pl.Int64(),  # the fewest spends since a seed
        "fate": pl.String(),  # "moved", or a field of `Balance` other than fees
        "reason": pl.String(),  # a `Cut`, a CoinJoin's kind, "seized", "returned", or for a
        # service "label", "cluster label", "sweep", "behaviour", "decision" or "listed"
        "detail": pl.String(),  # the grounds in sentences
        "spent_by": pl.String(),
        "service": pl.String(),  # the same for all deposits to one service, labelled or not
        "label": pl.String(),  # for a deposit the service's, otherwise any label on the address
        "category": pl.String(),
        "label_address": pl.String(),  # the address that bears the label
        "label_source": pl.String(),
        "label_date": pl.String(),
        "label_confidence": pl.String(),
        "conflicts": pl.String(),  # what other labels say
        "change": pl.String(),  # why it is likely change
        "peel_chain": pl.Int64(),  # the number of the peel chain that made it, from 1
        "sender": pl.String(),  # of a transfer
        "detail_codes": pl.String(),  # the grounds as a JSON list of codes with fields
        "grade": pl.String(),  # of a deposit or a swap: one of GRADES
        "protocol": pl.String(),  # these three are a swap's
        "asset": pl.String(),
        "destination": pl.String(),
        "remark": pl.String(),  # on whose it is, such as that it was paid to a third party
        "wallet_change": pl.String(),  # how its spend's fingerprint differs from its own
    }
)
"""A column that a kind of ledger cannot fill is null. Off the chain, amounts have 128 bits."""
SINCE_FORMAT_2 = "grade", "protocol", "asset", "destination", "remark", "wallet_change"
POSSIBLE, PROBABLE, CONFIRMED = GRADES = "possible", "probable", "confirmed"
BEYOND_SCHEMA = pl.Schema(
    {
        "pool": pl.String(),  # the transaction that spent the possible deposits
        **{name: OUTPUT_SCHEMA[name] for name in ("txid", "vout", "address", "value", "stolen")},
        **{name: OUTPUT_SCHEMA[name] for name in ("height", "block_hash", "time", "fate")},
        "service": pl.String(),
    }
)
SEED_SCHEMA = pl.Schema(
    {
        "seed": pl.String(),  # as given
        "txid": pl.String(),
        "vout": pl.Int64(),
        "address": pl.String(),
        "value": pl.Int64(),
        "stolen": pl.Int64(),  # what it adds to the theft; 0 if it was left out
        "note": pl.String(),  # why that is less than its value, or a doubt
    }
)
