"""Opening a CASE with all that it holds: its profile, its trace if it has one, and its prices."""

from pathlib import Path

from hacktrace.case.accounts import is_account_case, read_account_trace
from hacktrace.case.load import load_subnetwork
from hacktrace.case.prices import stored_prices
from hacktrace.case.store import MANIFEST, is_case, read_case_files
from hacktrace.errors import InputError
from hacktrace.profile.build import profile_theft
from hacktrace.profile.model import Profile
from hacktrace.report.findings import Theft
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions
from hacktrace.trace.files import is_traced, trace_from_files


def open_theft(path: Path, reading: ReadingOptions = AS_WRITTEN) -> Theft:
    return theft_of(path, profile_theft(load_subnetwork(path, reading)))


def theft_of(path: Path, profile: Profile) -> Theft:
    if not is_case(path):
        return Theft(profile)
    case = read_case_files(path)
    return Theft(
        profile,
        trace_from_files(profile.name, case.files) if is_traced(case.files) else None,
        read_account_trace(path) if is_account_case(case) else None,
        stored_prices(case),
    )


def refuse_inside(case: Path, out: Path) -> None:
    """Not even --overwrite lets a result replace what it is made from."""
    own = read_case_files(case).files if out.is_file() and is_case(case) else ()
    if out.resolve() in {(case / name).resolve() for name in (".", MANIFEST, *own)}:
        raise InputError(f"{out} is the case itself, or a part of it. Choose another --out.")
