"""From a case to a folder of draft freeze requests, and a watch list."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

import polars as pl

from hacktrace.case.theft import open_theft, refuse_inside
from hacktrace.handover.leads import deposits_of, holdings_of
from hacktrace.handover.letter import Letterhead, draft_letter
from hacktrace.handover.request_tables import for_spreadsheet, with_values
from hacktrace.handover.steps import Steps
from hacktrace.labels import Kind
from hacktrace.labels.vocabulary import kind_of
from hacktrace.money.unit import Unit
from hacktrace.report.findings import Theft
from hacktrace.runtime import atomic
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions
from hacktrace.tables.spreadsheets import csv_bytes
from hacktrace.wording import file_stem

WATCH_LIST = "watch-list.csv"
_PREFIX = "request-"
_BLANK = Letterhead()


@dataclass(frozen=True)
class Request:
    service: str
    label: str | None
    deposits: int
    stolen: int
    letter: Path
    table: Path


@dataclass(frozen=True)
class Requests:
    unit: Unit
    requests: tuple[Request, ...]
    """The service with the most stolen money first."""
    watch_list: Path
    watched: int
    """How many outputs, wallets or accounts it lists."""
    notices: tuple[str, ...]


def write_requests(
    case: str | Path,
    out: str | Path,
    *,
    letterhead: Letterhead = _BLANK,
    explorer: str | None = None,
    reading: ReadingOptions = AS_WRITTEN,
    overwrite: bool = False,
) -> Requests:
    """A letter and a CSV file for each service, neither showing another service's leads."""
    case, out = Path(case), Path(out)
    refuse_inside(case, out)
    atomic.refuse_existing(out, overwrite=overwrite)
    theft = open_theft(case, reading)
    steps = Steps(theft)
    deposits = with_values(deposits_of(theft, steps), theft, explorer)
    holdings = holdings_of(theft, steps)
    files = {WATCH_LIST: csv_bytes(for_spreadsheet(holdings, theft))}
    requests, stems = [], set[str]()
    for theirs in deposits.partition_by("service"):
        service, label = theirs["service"][0], theirs["label"][0]
        stem = _free_stem(label or service, stems)
        letter, table = f"{stem}.txt", f"{stem}.csv"
        files[letter] = draft_letter(theft, theirs, steps, letterhead, table).encode()
        files[table] = csv_bytes(for_spreadsheet(theirs, theft))
        stolen = int(theirs["stolen"].sum())
        requests.append(Request(service, label, theirs.height, stolen, out / letter, out / table))
    atomic.write_folder(out, files)
    notices = _notices(theft, deposits)
    if stale := sorted(p.name for p in out.glob(f"{_PREFIX}*.txt") if p.name not in files):
        notices.append(f"Left over in {out}, and not from this case as it is: {', '.join(stale)}.")
    return Requests(
        theft.profile.subnetwork.unit,
        tuple(sorted(requests, key=lambda request: -request.stolen)),
        out / WATCH_LIST,
        holdings.height,
        tuple(notices),
    )


def _free_stem(name: str, taken: set[str]) -> str:
    plain = _PREFIX + (file_stem(name) or "service")
    stems = (plain + (f"-{number}" if number > 1 else "") for number in count(1))
    stem = next(stem for stem in stems if stem.lower() not in taken)
    taken.add(stem.lower())  # some file systems ignore case
    return stem


def _notices(theft: Theft, deposits: pl.DataFrame) -> list[str]:
    notices = list(theft.profile.subnetwork.notices)
    labels = deposits["label"].drop_nulls().unique(maintain_order=True)
    if suspect := [label for label in labels if kind_of(label) is Kind.THIEF]:
        notices.append(
            f"Services with a label that reads like a thief's own wallet: {len(suspect):,}, such "
            f"as {suspect[0]!r}. Check whom you write to, since a request shows what you know."
        )
    if deposits.is_empty():
        notices.append(
            "No stolen money has reached a known service, so there is nobody to write to. "
            + ("Trace with --labels." if theft.trace else "Name them with --services or --labels.")
        )
    if theft.trace and theft.trace.cut_short:
        notices.append("The trace was cut short, so deposits and unspent coins may be missing.")
    if theft.prices and (unpriced := deposits["fiat_value"].null_count()):
        notices.append(f"Deposits with no price, and so no fiat value: {unpriced:,}.")
    return notices
