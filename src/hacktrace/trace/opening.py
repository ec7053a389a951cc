"""Which kind of trace some files hold. Nothing above this package asks."""

from hacktrace.trace.files import Files, read_json, reading
from hacktrace.trace.model import Trace
from hacktrace.trace.settings import Decision, TracePlan
lazy from hacktrace.trace.accounts.imported import ImportedTrace
lazy from hacktrace.trace.accounts.result import AccountTrace
lazy from hacktrace.trace.utxo.format_1 import Format1Trace
lazy from hacktrace.trace.utxo.result import ChainTrace

_PLAN = "plan.json"


def open_trace(name: str, files: Files, decisions: tuple[Decision, ...], version: int) -> Trace:
    if _PLAN in files and version == 1:
        return Format1Trace(name, files, decisions)
    if _PLAN in files:
        return ChainTrace(name, files, decisions)
    if "accounts.json" in files:
        return AccountTrace(name, files, decisions)

    return ImportedTrace(name, files, decisions)


def format_1_decisions(name: str, files: Files) -> tuple[Decision, ...]:
    """Format 1 kept them in the plan, with no author and no time."""
    with reading(name):
        return read_json(files, _PLAN, TracePlan).decisions if _PLAN in files else ()
