"""Payments between two accounts about which their statements disagree."""

import polars as pl

from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.subnetwork.importers.matching import DAY, PAIRS, side_by_side, unpaired
from hacktrace.subnetwork.importers.overlaps import Overlaps
from hacktrace.wording import listed

DAYS_ON_THE_WAY = 5
ON_THE_WAY = (-(DAYS_ON_THE_WAY + 1) * DAY + 1, 2 * DAY - 1)
"""The time of paying less that of receiving. A bank may book a payment a day after it is made."""
_PARTIES = ["sender", "receiver"]
_SHOWN = 5


def settle_unmatched(
    paid: pl.DataFrame,
    got: pl.DataFrame,
    pairs: pl.DataFrame,
    spans: pl.DataFrame,
    overlaps: Overlaps,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Further pairs that are one payment, and the rows that the other side stands for.

    A fee, a rate of exchange or a combined credit makes one payment look like two.
    """
    matched = paid.join(pairs, left_on="id", right_on="first")
    paid, got = unpaired(paid, pairs["first"]), unpaired(got, pairs["second"])
    found = pl.concat(
        [_nearest(paid, got, "first", "second"), _nearest(got, paid, "second", "first")]
    )
    both = _likely(side_by_side(found.unique(maintain_order=True), paid, got), matched, spans)
    if both.is_empty() or overlaps.unmatched == "both":
        return PAIRS.to_frame(), paid.clear()
    if not overlaps.unmatched:
        raise _question(both, overlaps)
    rows, side = (got, "second") if overlaps.unmatched == "payer" else (paid, "first")
    dropped = rows.filter(pl.col("id").is_in(both[side].implode()))
    overlaps.notices.append(
        Notice("unmatched_left_out", count=dropped.height, side=overlaps.unmatched)
    )
    kept = "first" if side == "second" else "second"
    return both.select(PAIRS.names()).unique(kept, keep="first", maintain_order=True), dropped


def _nearest(rows: pl.DataFrame, others: pl.DataFrame, name: str, other: str) -> pl.DataFrame:
    ones, twos = (
        each.filter(pl.col("sender") != pl.col("receiver")).select(
            *_PARTIES, "tick", pl.col("id").alias(alias)
        )
        for each, alias in ((rows, name), (others, other))
    )
    found = ones.join_asof(
        twos, on="tick", by=_PARTIES, strategy="nearest", tolerance=31 * DAY, check_sortedness=False
    )
    return found.select(PAIRS.names()).drop_nulls()


def _likely(both: pl.DataFrame, matched: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """Rows weeks apart are two payments if each lies beyond the other statement's end or start,
    and the statements agree about the payments that they share."""
    likely = [
        both.filter((pl.col("tick") - pl.col("tick_2")).is_between(*ON_THE_WAY)),
        both.join(matched, _PARTIES, "anti"),
    ]
    for party, tick in (("receiver", "tick"), ("sender", "tick_2")):
        theirs = spans.select(pl.col("owner").alias(party), start="tick", last="last")
        inside = pl.col(tick).is_between(pl.col("start"), pl.col("last") - DAYS_ON_THE_WAY * DAY)
        likely.append(both.join(theirs, party).filter(inside))
    ids = pl.concat(each.select(PAIRS.names()) for each in likely)
    return both.join(ids, PAIRS.names(), "semi", maintain_order="left")


def _question(both: pl.DataFrame, overlaps: Overlaps) -> InputError:
    cases = both.group_by(*_PARTIES, "file", "file_2", maintain_order=True).agg(
        pl.col("row", "row_2").unique().sort()
    )

    def place(file: int, rows: list[int]) -> str:
        numbers = [*map(str, rows[:_SHOWN])] + ["more"] * (len(rows) > _SHOWN)
        return f"row{'s' * (len(rows) > 1)} {listed(numbers)} of {overlaps.paths[file]}"

    shown = "; ".join(
        f"from {sender} to {receiver} in {place(one, rows)} and {place(other, other_rows)}"
        for sender, receiver, one, other, rows, other_rows in cases.head(_SHOWN).rows()
    )
    return InputError(
        f"The statements of payer and payee disagree about the amounts or dates of payments: "
        f"{shown}{'; and more' * (cases.height > _SHOWN)}. If they show the same money, count what "
        "arrived with `unmatched=payee`, or what was sent with `unmatched=payer`. If they are "
        "separate payments, say `unmatched=both`."
    )
