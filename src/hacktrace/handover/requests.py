"""From a case to a folder of draft freeze requests, and a watch list."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

import polars as pl

from hacktrace.case.model import Case, open_cases
from hacktrace.errors import InputError
from hacktrace.handover.leads import deposits_of, holdings_of
from hacktrace.handover.letter import Letterhead, actor_of, draft_letter
from hacktrace.handover.request_tables import for_spreadsheet, with_values
from hacktrace.labels import Kind
from hacktrace.labels.vocabulary import kind_of
from hacktrace.money.unit import Unit
from hacktrace.notices import Notice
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
    case: Case | str | Path,
    out: str | Path,
    *,
    letterhead: Letterhead = _BLANK,
    explorer: str | None = None,
    reading: ReadingOptions = AS_WRITTEN,
    overwrite: bool = False,
) -> Requests:
    """A letter and a CSV file for each service, neither showing another service's leads."""
    (case,), out = open_cases([case], reading), Path(out)
    if case.path and out.exists() and out.samefile(case.path):
        raise InputError(f"{out} is the case itself. Choose another `out`.")
    atomic.refuse_existing(out, overwrite=overwrite)
    deposits = with_values(deposits_of(case.trace), case, explorer)
    holdings = holdings_of(case.trace)
    files = {WATCH_LIST: csv_bytes(for_spreadsheet(holdings, case))}
    requests, stems = [], set[str]()
    for theirs in deposits.partition_by("service"):
        service, label = theirs["service"][0], theirs["label"][0]
        stem = _free_stem(actor_of(theirs) or service, stems)
        letter, table = f"{stem}.txt", f"{stem}.csv"
        files[letter] = draft_letter(case, theirs, letterhead, table).encode()
        files[table] = csv_bytes(for_spreadsheet(theirs, case))
        stolen = int(theirs["stolen"].sum())
        requests.append(Request(service, label, theirs.height, stolen, out / letter, out / table))
    atomic.write_folder(out, files, case.inputs)
    notices = _notices(case, deposits)
    if stale := sorted(p.name for p in out.glob(f"{_PREFIX}*.txt") if p.name not in files):
        notices.append(Notice("drafts_left_over", folder=str(out), files=", ".join(stale)))
    return Requests(
        case.profile.subnetwork.unit,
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


def _notices(case: Case, deposits: pl.DataFrame) -> list[str]:
    notices = [*case.subnetwork.notices, *case.label_notices]
    labels = deposits["label"].drop_nulls().unique(maintain_order=True)
    if suspect := [label for label in labels if kind_of(label) is Kind.THIEF]:
        notices.append(Notice("service_like_a_thief", count=len(suspect), label=suspect[0]))
    if deposits.is_empty():
        notices.append(Notice("nobody_to_write_to"))
    states = case.statuses().filter("current")["state"] if case.log else pl.Series(dtype=pl.String)
    if settled := states.is_in(["frozen", "returned"]).sum():
        notices.append(Notice("drafts_settled", count=settled))
    if pooled := case.trace.count_ends("pooled"):
        notices.append(Notice("no_drafts_for_pooled", count=pooled))
    if swaps := case.trace.count_ends("swapped"):
        notices.append(Notice("no_drafts_for_swaps", count=swaps))
    if case.trace.cut_short:
        notices.append(Notice("trace_cut_short"))
    if case.prices and (unpriced := deposits["fiat_value"].null_count()):
        notices.append(Notice("deposits_unpriced", count=unpriced))
    return notices
