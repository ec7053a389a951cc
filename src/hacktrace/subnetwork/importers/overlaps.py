"""Which rows of a file another file holds already, and when that cannot be told."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.subnetwork.importers.matching import (
    DAY,
    MINUTE,
    PAIRS,
    PAYMENT,
    pair_up,
    side_by_side,
    unpaired,
    window,
)
from hacktrace.tables.options import Unmatched

_HAS_ID = pl.col("key").is_not_null()
_ZONES = 14 * 60 * MINUTE
_EVER = (-(2**62), 2**62)
_IN_ONE_FILE = "If they are different transfers, put both rows in one file and in no other."


@dataclass
class Overlaps:
    """Works on tables of rows, which have the columns of a transfer and also these.

    `id` is unique, `file` is a place in `paths`, and `tick` is the time in microseconds. `step` and
    `grain` say how exactly its file gives times and amounts. `key` is the transfer's id, if any.
    """

    paths: Sequence[Path]
    unmatched: Unmatched | None = None
    notices: list[Notice] = field(default_factory=list)
    dropped: list[pl.DataFrame] = field(default_factory=list)

    def without_repeats(
        self, rows: pl.DataFrame, *, apart: Sequence[str] = (), first: pl.Series | None = None
    ) -> pl.DataFrame:
        """A transfer counts as often as in the file that has it most, at its most exact time.

        Rows that differ in the columns `apart` are never one. Those whose ids are `first` hold
        no repeats, whatever their files.
        """
        part = pl.col("file")
        if first is not None:
            part = pl.when(pl.col("id").is_in(first.implode())).then(-1).otherwise(part)
        rows = rows.with_columns(part=part).sort(pl.max("step").over("part"), "part", "id")
        held, *others = rows.partition_by("part", include_key=False)
        for new in others:
            pairs = self._repeats(held, new, apart)
            both = side_by_side(pairs, held, new)
            better = both.select(
                id="first",
                txid=pl.coalesce(pl.when(_HAS_ID).then("txid"), "txid_2", "txid"),
                key=pl.coalesce("key", "key_2"),
                amount=pl.when(pl.col("grain_2") < pl.col("grain")).then("amount_2"),
                **{
                    name: pl.coalesce(name, f"{name}_2")
                    for name in ("sender_place", "receiver_place", "pays", "both_sides")
                    if name in held.columns
                },
            )
            self.dropped.append(new.filter(pl.col("id").is_in(pairs["second"].implode())))
            held = pl.concat([held.update(better, "id"), unpaired(new, pairs["second"])])
        return held

    def _repeats(self, held: pl.DataFrame, new: pl.DataFrame, apart: Sequence[str]) -> pl.DataFrame:
        same, parties = [*PAYMENT, *apart], ["sender", "receiver", *apart]
        near, rows, found = window(new["step"].max()), new.height, [PAIRS.to_frame()]  # type: ignore[arg-type]
        most = min(held.height, new.height)
        held = held.join(new, parties, "semi", nulls_equal=True, maintain_order="left")

        def take(pairs: pl.DataFrame) -> pl.DataFrame:
            nonlocal held, new
            both = side_by_side(pairs, held, new)
            held, new = unpaired(held, pairs["first"]), unpaired(new, pairs["second"])
            found.append(pairs)
            return both

        def by_id(columns: list[str], within: tuple[int, int]) -> pl.DataFrame:
            return pair_up(held.filter(_HAS_ID), new.filter(_HAS_ID), [*columns, "key"], within)

        def without_id(columns: list[str], within: tuple[int, int]) -> pl.DataFrame:
            """Rows with an id get the first choice, since they cannot pair with each other."""
            one = pair_up(held.filter(_HAS_ID), new.filter(~_HAS_ID), columns, within)
            other = pair_up(held.filter(~_HAS_ID), new.filter(_HAS_ID), columns, within)
            rest = unpaired(held, other["first"]), unpaired(new, one["second"])
            bare = pair_up(rest[0].filter(~_HAS_ID), rest[1].filter(~_HAS_ID), columns, within)
            return pl.concat([one, other, bare])

        take(by_id(same, near))
        if (shifted := take(by_id(same, (near[0] - DAY, near[1] + DAY)))).height:
            name = self.paths[shifted["file_2"][0]].name
            self.notices.append(Notice("times_differ", file=name, count=shifted.height))
        take(without_id(same, near))
        cause = "have the same id, parties and amount, but dates that are far apart"
        self._ask(take(by_id(same, _EVER)), cause, "give them the same date")
        held, new = (_rounded(each, held, new) for each in (held, new))
        take(by_id([*parties, "rounded"], near))
        cause = "have the same id, time and parties, but different amounts"
        self._ask(take(by_id(parties, near)), cause, "give them the same amount")
        if (held["amount"] != held["rounded"]).any() or (new["amount"] != new["rounded"]).any():
            cause = "have the same time and parties, and amounts that differ only as if by rounding"
            pairs = without_id([*parties, "rounded"], near)
            self._ask(take(pairs), cause, "give them the same amount")
        pairs = without_id(same, (near[0] - _ZONES, near[1] + _ZONES))
        self._ask_about_zones(side_by_side(pairs, held, new), rows - new.height, most)
        if twins := pair_up(held, new, same, near).height:
            name = self.paths[new["file"][0]].name
            self.notices.append(Notice("twins_with_other_ids", file=name, count=twins))
        return pl.concat(found)

    def _ask_about_zones(self, both: pl.DataFrame, paired: int, most: int) -> None:
        """A copy in local time has the same rows, all a whole number of hours away."""
        if both.is_empty():
            return
        step = both["step_2"][0]
        if step == DAY:
            is_copy = paired >= max(1, both.height, most / 2 - both.height)
        else:
            (early, late), half_hour = window(step), 30 * MINUTE
            apart = pl.col("tick") - pl.col("tick_2") - early
            both = both.filter(apart % half_hour <= late - early)
            both = both.with_columns(shift=apart // half_hour)
            # Round times are a round time apart by chance, so one such pair shows nothing.
            needed = 2 if step == MINUTE else 1
            is_copy = (both["shift"].unique_counts() >= max(needed, most / 4)).any()
        if is_copy:
            cause = "have the same parties and amount, and times that differ as if by a time zone"
            cure = "add the offset from UTC to the times of the file that is in local time"
            self._ask(both, cause, "give them the same date" if step == DAY else cure)

    def _ask(self, both: pl.DataFrame, cause: str, cure: str) -> None:
        if both.is_empty():
            return
        row = both.row(0, named=True)
        others = f" There are {both.height - 1:,} more like them." if both.height > 1 else ""
        raise InputError(
            f"{self.paths[row['file']]} and {self.paths[row['file_2']]} each have a transfer from "
            f"{row['sender']} to {row['receiver'] or 'a fee'}, at {row['time']:%Y-%m-%d %H:%M:%S} "
            f"and {row['time_2']:%Y-%m-%d %H:%M:%S} UTC. They {cause}.{others} If they are one "
            f"transfer, {cure}, or leave out the file that is a copy. {_IN_ONE_FILE}"
        )


def _rounded(rows: pl.DataFrame, *tables: pl.DataFrame) -> pl.DataFrame:
    """With its amounts also as the least exact file would write them."""
    grain = max((table["grain"].max() or 1 for table in tables), default=1)
    size = pl.lit(grain, pl.Int128)
    rounded = (pl.col("amount") + size // 2) // size * size
    return rows.with_columns(rounded=pl.when(rounded > 0).then(rounded).otherwise("amount"))
