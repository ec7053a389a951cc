"""Statements of several accounts as one ledger."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.subnetwork.importers.matching import DAY, PAYMENT, pair_up, side_by_side, unpaired
from hacktrace.subnetwork.importers.overlaps import Overlaps
from hacktrace.subnetwork.importers.statements.unmatched import ON_THE_WAY, settle_unmatched

_OWNER = pl.when("pays").then("sender").otherwise("receiver")
_TWO_OWNERS = pl.col("owner") != pl.col("owner_2")
_CHANGE = pl.when("pays").then(0 - pl.col("amount")).otherwise("amount")


def join_statements(
    rows: pl.DataFrame, ends: pl.DataFrame, overlaps: Overlaps
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The payments, each once, and each owner's `opening` balance at the `tick` when it starts.

    `rows` are as `Overlaps` takes them, with a statement's `row`, `pays` and `place`. Each bank
    has its own ids and booking days, so only the parties and the amount must agree on both sides.
    """
    spans = rows.group_by("file", owner=_OWNER).agg(tick=pl.min("tick"), last=pl.max("tick"))
    rows = overlaps.without_repeats(rows, apart=["pays"])
    openings = _openings(rows, ends.join(spans, ["file", "owner"]), overlaps)
    # Places in two files cannot be compared.
    place = pl.when(pl.n_unique("file").over(_OWNER, pl.col("tick") // DAY) == 1).then("place")
    rows = rows.with_columns(
        place=pl.when(pl.n_unique("file").over(_OWNER) == 1).then("place").otherwise(place),
        owner=_OWNER,
    )
    rows = rows.sort("tick", "place", "id")
    paid = rows.filter("pays").with_columns(sender_place="place")
    got = rows.filter(~pl.col("pays")).with_columns(receiver_place="place")
    pairs = pair_up(paid, got, PAYMENT, ON_THE_WAY)
    _check_names(unpaired(paid, pairs["first"]), unpaired(got, pairs["second"]), spans, overlaps)
    if pairs.height:
        overlaps.dropped.append(rows.filter(pl.col("id").is_in(pairs["second"].implode())))
        overlaps.notices.append(Notice("seen_from_both_sides", count=pairs.height))
    further, dropped = settle_unmatched(paid, got, pairs, spans, overlaps)
    overlaps.dropped.append(dropped)
    if overlaps.unmatched == "payee":
        # Each receipt gets a row of its own on the payer's side, which has the receipt's amount.
        copies = side_by_side(further, paid, got).with_columns(id="second", amount="amount_2")
        paid = pl.concat([unpaired(paid, dropped["id"]), copies.select(paid.columns)])
        further = further.with_columns(first="second")
    pairs = pl.concat([pairs, further])
    both = side_by_side(pairs, paid, got)
    as_received = pl.when(pl.lit(_booked_as_received(both, rows, overlaps)))
    paid = paid.with_columns(
        receiver_place=pl.lit(None, got.schema["place"]),
        both_sides=pl.col("id").is_in(pairs["first"].implode()),
    ).update(
        both.select(
            "receiver_place",
            *(as_received.then(f"{name}_2").alias(name) for name in ("time", "tick", "step")),
            id="first",
            txid=pl.coalesce("txid", "txid_2"),
        ),
        "id",
    )
    got = unpaired(got, pl.concat([pairs["second"], dropped["id"]]))
    return pl.concat([paid, got], how="diagonal").drop("owner"), openings


def _booked_as_received(both: pl.DataFrame, rows: pl.DataFrame, overlaps: Overlaps) -> pl.Series:
    """A transfer has one time. The payer's is taken unless it would reorder the payee's rows."""

    def first_row(owner: str, start: pl.Expr, among: pl.DataFrame) -> pl.Series:
        asked = both.select(owner=owner, tick=start).with_row_index("at").sort("tick")
        known = among.select("owner", "tick", found="tick")
        found = asked.join_asof(
            known, on="tick", by="owner", strategy="forward", check_sortedness=False
        )
        return found.sort("at")["found"]

    paid, got = pl.col("tick"), pl.col("tick_2")
    at_once = (got - paid).is_between(1 - pl.col("step_2"), pl.col("step") - 1)
    payee_acts = first_row("receiver", paid // pl.col("step_2") * pl.col("step_2"), rows)
    is_needed = (got < paid) | (pl.lit(payee_acts) < got).fill_null(False)
    payer_gets = first_row("sender", pl.min_horizontal(paid, got) + 1, rows.filter(~pl.col("pays")))
    crossed = ~at_once & is_needed & (pl.lit(payer_gets) <= pl.max_horizontal(paid, got))
    if count := both.filter(crossed).height:
        overlaps.notices.append(Notice("booked_on_arrival", count=count))
    choice = pl.when(at_once).then(pl.col("step_2") < pl.col("step")).otherwise(is_needed)
    return both.select(choice).to_series()


def _openings(rows: pl.DataFrame, ends: pl.DataFrame, overlaps: Overlaps) -> pl.DataFrame:
    """Of an owner's first statement, if the rows of all lead to the last one's closing balance."""
    totals = rows.group_by(owner=_OWNER).agg(
        change=_CHANGE.sum(), start=pl.min("tick"), end=pl.max("tick")
    )
    ends = ends.join(totals, "owner").sort("file")
    starts, stops = ends.filter(tick=pl.col("start")), ends.filter(last=pl.col("end"))
    spans = starts.join(stops, "owner", suffix="_2", maintain_order="left_right")
    fitting = spans.filter(pl.col("opening") + pl.col("change") == pl.col("closing_2"))
    broken = spans.join(fitting, "owner", "anti")
    for files in broken["file", "file_2"].unique(maintain_order=True).rows():
        one, other = (overlaps.paths[at].name for at in files)
        overlaps.notices.append(Notice("statements_have_a_gap", file=one, other_file=other))
    return fitting["owner", "opening", "tick"].unique("owner", keep="first")


def _check_names(
    paid: pl.DataFrame, got: pl.DataFrame, spans: pl.DataFrame, overlaps: Overlaps
) -> None:
    """An account that two statements call differently would get its money twice, or never."""
    owners = spans["owner"].implode()
    to_stranger = paid.filter(~pl.col("receiver").is_in(owners))
    from_stranger = got.filter(~pl.col("sender").is_in(owners))
    for side, ones, others in (("sender", to_stranger, got), ("receiver", paid, from_stranger)):
        pairs = pair_up(ones, others, [side, "amount"], ON_THE_WAY)
        if (both := side_by_side(pairs, ones, others).filter(_TWO_OWNERS)).height:
            raise _named_twice(both.row(0, named=True), side, overlaps.paths)
    pairs = pair_up(to_stranger, from_stranger, ["amount"], ON_THE_WAY)
    both = side_by_side(pairs, to_stranger, from_stranger)
    for row in both.filter(_TWO_OWNERS, pl.col("receiver") != pl.col("sender_2"))[:1].to_dicts():
        one, other = (overlaps.paths[row[key]].name for key in ("file", "file_2"))
        rows = {"row": row["row"], "other_row": row["row_2"]}
        overlaps.notices.append(Notice("names_may_differ", file=one, other_file=other, **rows))


def _places(row: dict[str, int], paths: Sequence[Path]) -> str:
    return (
        f"Row {row['row']} of {paths[row['file']]} and row {row['row_2']} of {paths[row['file_2']]}"
    )


def _named_twice(row: dict[str, Any], agreed: str, paths: Sequence[Path]) -> InputError:
    if agreed == "sender":
        party, name, owner, file = "payee", row["receiver"], row["receiver_2"], row["file_2"]
    else:
        party, name, owner, file = "payer", row["sender_2"], row["sender"], row["file"]
    return InputError(
        f"{_places(row, paths)} look like one payment, but call its {party} {name!r} and "
        f"{owner!r}. If that is one account, write it alike in both, or use "
        f"`statement_of={paths[file].name}={name}`. If they are two payments, add the row that is "
        f"missing from the statement of {row[agreed]}."
    )
