"""Several exports of one theft, or several statements, as one table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Context, Decimal
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import coin_of
from hacktrace.money.columns import TIME
from hacktrace.money.unit import Unit
from hacktrace.notices import Notice
from hacktrace.subnetwork.importers.file_reading import FileReading, LeftOut
from hacktrace.subnetwork.importers.matching import DAY, MINUTE, SECOND, time_step
from hacktrace.subnetwork.importers.overlaps import Overlaps
from hacktrace.subnetwork.importers.statements.joining import join_statements
from hacktrace.subnetwork.importers.statements.parties import files_not_given
from hacktrace.subnetwork.importers.transfers import (
    NoTransfers,
    Transfers,
    file_choices,
    read_transfers,
    refuse_namesakes,
)
from hacktrace.tables.amounts import Amounts
from hacktrace.tables.columns import require_choices
from hacktrace.tables.options import Dialect, Unmatched

_EXACT = Context(prec=60)
_STEPS = {DAY: "day", MINUTE: "minute", SECOND: "second"}


@dataclass(frozen=True, eq=False)
class Merged:
    """The transfers, and what statements add to them."""

    transfers: Transfers
    places: pl.DataFrame | None = None
    """Each transfer's `sender_place` and `receiver_place`, where a running balance shows them."""
    opening: pl.DataFrame | None = None
    """Each `account` whose `balance` before the first transfer follows from its statement."""
    owners: tuple[str, ...] | None = None
    """Set if every file is a statement."""


def read_files(paths: Sequence[Path], dialect: Dialect, date: datetime | None) -> Merged:
    """A file with no transfers is only reported, unless there is no other."""
    parts, empty = {}, []
    for path in dict.fromkeys(paths):
        try:
            parts[path] = read_transfers(path, dialect, date=date, alone=len(paths) == 1)
        except NoTransfers as error:
            empty.append(error)
    if not parts:
        raise InputError(" ".join(map(str, empty)))
    refuse_namesakes(parts)
    if len(paths) > 1:
        readings = [
            *(r for part in parts.values() for r in part.readings),
            *(e.reading for e in empty),
        ]
        headers = [use.header for reading in readings for use in reading.columns]
        require_choices(" and ".join(map(str, paths)), headers, file_choices(dialect))
    merged = merge_files(parts, dialect.unmatched)
    notices = [each for file in empty for each in file.notices]
    notices += [
        Notice("statement_of_unused", file=name) for name in files_not_given(paths, dialect)
    ]
    read = replace(
        merged.transfers,
        notices=merged.transfers.notices + tuple(notices),
        readings=merged.transfers.readings + tuple(file.reading for file in empty),
    )
    return replace(merged, transfers=read)


def merge_files(files: Mapping[Path, Transfers], unmatched: Unmatched | None = None) -> Merged:
    """A transfer that is in several files counts as often as in the file that has it most."""
    parts, overlaps = list(files.values()), Overlaps(list(files), unmatched)
    if len(parts) == 1 and not parts[0].statement:
        return Merged(parts[0])
    _check_kinds(files)
    # An export with no rows says nothing about the unit.
    filled = {path: part for path, part in files.items() if part.rows.height} or files
    units = dict(zip(filled, _in_one_currency(filled), strict=True))
    unit = Unit(next(iter(units.values())).name, max(each.decimals for each in units.values()))
    finer = [unit.decimals - units.get(path, unit).decimals for path in files]
    rows = _numbered(parts, finer)
    stated, opening, owners = rows.filter(pl.col("pays").is_not_null()), None, None
    if stated.height:
        if stated.height == rows.height:
            owner = pl.when("pays").then("sender").otherwise("receiver")
            owners = tuple(stated.select(owner).to_series().unique().sort())
        stated, opening = join_statements(stated, _ends(parts, finer), overlaps)
        rows = pl.concat([stated, rows.filter(pl.col("pays").is_null())], how="diagonal")
    if rows.height and owners is None:
        rows = overlaps.without_repeats(rows, first=stated["id"])
    rows = _equally_exact(rows.sort("id"), overlaps)
    dropped = pl.concat(each["file", "amount"] for each in [rows.clear(), *overlaps.dropped])
    both_sides = sum(
        n.fields["count"]
        for n in overlaps.notices
        if n.code in ("seen_from_both_sides", "unmatched_left_out")
    )
    shared = [Notice("shared_rows", count=dropped.height - both_sides)]
    details = [part.details for part in parts if part.details is not None]
    described = [part.description for part in parts if part.description]
    transfers = Transfers(
        unit,
        rows.select(parts[0].rows.columns),
        pl.concat(details, how="diagonal").group_by("node").agg(pl.all().drop_nulls().first())
        if details
        else None,
        (
            *(notice for part in parts for notice in part.notices),
            *shared * (dropped.height > both_sides),
            *overlaps.notices,
        ),
        replace(described[0], simulated=any(d.simulated for d in described)) if described else None,
        readings=tuple(_readings(parts, finer, dropped)),
    )
    if opening is None:
        return Merged(transfers)
    places = rows["sender_place", "receiver_place"]
    return Merged(transfers, places, _at_the_start(rows, opening), owners)


def _check_kinds(files: Mapping[Path, Transfers]) -> None:
    if any(part.description and part.description.traced for part in files.values()):
        raise InputError(
            "An exported trace holds stolen parts, which cannot be merged with other transfers. "
            "Import it alone."
        )
    alike = [p for p, part in files.items() if part.statement and part.statement.named_in_general]
    if len(alike) > 1:
        raise InputError(
            f"`statement_of` does not say which file it is about, so {alike[0]} and {alike[1]} "
            "would be statements of one account. Give it once for each file, such as "
            f"`statement_of={alike[0].name}=NAME`, even if the name is the same."
        )


def _numbered(parts: Sequence[Transfers], finer: Sequence[int]) -> pl.DataFrame:
    """All rows in one unit, as `Overlaps` takes them."""
    tables = []
    for at, (part, key) in enumerate(zip(parts, _ids(parts), strict=True)):
        ticks, amounts = part.rows["time"].cast(pl.Int64), part.rows["amount"]
        written = Amounts(amounts, part.unit.decimals).trimmed().decimals
        table = part.rows.with_columns(
            amount=Amounts(amounts, 0).at(finer[at]),
            key=key,
            tick=ticks,
            file=pl.lit(at, pl.Int64),
            step=pl.lit(time_step(ticks), pl.Int64),
            grain=pl.lit(10 ** (part.unit.decimals - written + finer[at]), pl.Int128),
        )
        no_statement = table.with_columns(pays=pl.lit(None, pl.Boolean))
        tables.append(table.hstack(part.statement.rows) if part.statement else no_statement)
    return pl.concat(tables, how="diagonal").with_row_index("id")


def _ids(parts: Sequence[Transfers]) -> list[pl.Series]:
    """The ids in one spelling. Numbers that only count a file's rows are none.

    Counting is taken for ids after all where the other files go on with other numbers.
    """
    keys = [
        part.rows["txid"].cast(pl.String).str.to_lowercase().str.strip_prefix("0x")
        for part in parts
    ]
    numbers = [key.cast(pl.Int128, strict=False) for key in keys]
    keys = [
        key if number.null_count() > key.null_count() else number.cast(pl.String)
        for key, number in zip(keys, numbers, strict=True)
    ]
    all_numbers = pl.concat(numbers)
    go_on = not all_numbers.has_nulls() and all_numbers.is_unique().all()
    return [
        key.clear(len(key)) if not go_on and _counts_rows(number) else key
        for key, number in zip(keys, numbers, strict=True)
    ]


def _counts_rows(numbers: pl.Series) -> bool:
    if numbers.is_empty() or numbers.has_nulls() or not numbers.is_unique().all():
        return False
    return (numbers.min(), numbers.max()) in ((0, len(numbers) - 1), (1, len(numbers)))


def _ends(parts: Sequence[Transfers], finer: Sequence[int]) -> pl.DataFrame:
    return pl.concat(
        part.statement.ends.with_columns(
            *(Amounts(part.statement.ends[end], 0).at(finer[at]) for end in ("opening", "closing")),
            file=pl.lit(at, pl.Int64),
        )
        for at, part in enumerate(parts)
        if part.statement
    )


def _equally_exact(rows: pl.DataFrame, overlaps: Overlaps) -> pl.DataFrame:
    """A row with only a date would come before all rows of that day that have a clock time.

    So where that could change what an account pays, the whole day loses its clock times.
    """
    for step in sorted(set(rows["step"].unique()) & _STEPS.keys(), reverse=True):
        start = (pl.col("tick") // step * step).alias("start")
        coarse, exact = rows.filter(step=step), rows.filter(pl.col("tick") != start)
        doubtful = pl.concat(
            coarse.select(start, account=one).join(
                exact.select(start, account=other), ["start", "account"], "semi"
            )["start"]
            for one, other in (("sender", "receiver"), ("receiver", "sender"), ("sender", "sender"))
        )
        cut = start.is_in(doubtful.implode()) & (pl.col("tick") != start)
        if count := rows.filter(cut).height:
            rows = rows.with_columns(tick=pl.when(cut).then(start).otherwise("tick"))
            rows = rows.with_columns(time=pl.col("tick").cast(TIME))
            overlaps.notices.append(Notice("times_coarsened", count=count, step=_STEPS[step]))
    return rows


def _at_the_start(rows: pl.DataFrame, opening: pl.DataFrame) -> pl.DataFrame:
    """Other files may show payments of an account from before its own statement starts."""
    entries = pl.concat(
        rows.filter(
            pl.col("pays").ne_missing(side == "sender"), ~pl.col("both_sides").fill_null(False)
        ).select("tick", owner=side, change=pl.col("amount") * sign)
        for side, sign in (("sender", -1), ("receiver", 1))
    )
    earlier = entries.join(opening, "owner").filter(pl.col("tick") < pl.col("tick_right"))
    both = opening.join(earlier.group_by("owner").agg(pl.sum("change")), "owner", "left")
    balance = pl.col("opening") - pl.col("change").fill_null(0)
    # Below nothing, it would only show that the account paid others in that time.
    known = both.filter(pl.col("change").is_null() | (balance >= 0))
    return known.select(account="owner", balance=balance).sort("account")


def _readings(
    parts: Sequence[Transfers], finer: Sequence[int], dropped: pl.DataFrame
) -> Iterator[FileReading]:
    for at, part in enumerate(parts):
        amounts = dropped.filter(file=at)["amount"]
        value = Decimal(f"{int(amounts.sum()) // 10 ** finer[at]}e-{part.unit.decimals}")
        for reading in part.readings:
            left_out = LeftOut(Notice("held_by_another_file"), len(amounts), value, reading.unit)
            yield (
                replace(
                    reading,
                    rows=reading.rows - len(amounts),
                    value=_EXACT.subtract(reading.value, value),
                    left_out=(*reading.left_out, left_out),
                )
                if len(amounts)
                else reading
            )


def _in_one_currency(files: Mapping[Path, Transfers]) -> list[Unit]:
    units = [part.unit for part in files.values()]
    if len({unit.name for unit in units}) > 1:
        units = [Unit(coin_of(u.name).name, u.decimals + coin_of(u.name).decimals) for u in units]
    contracts = {part.contract for part in files.values() if part.contract}
    if len({unit.name for unit in units}) > 1 or len(contracts) > 1:
        one = min(contracts) if len(contracts) > 1 else next(u.name for u in units if u.name)
        listed = ", ".join(
            f"{path} in {part.unit.name or 'no stated unit'} {part.contract}".rstrip()
            for path, part in files.items()
        )
        raise InputError(
            f"These amounts cannot be added up: {listed}. Import each asset as a case of its own, "
            f"such as with `asset={one}`, or name a missing unit with `unit`."
        )
    return units
