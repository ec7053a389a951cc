"""What the other jobs give. Any other result is a dataclass, which is its own document."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

lazy from hacktrace.case.valuation import Valuation
lazy from hacktrace.case.verify import Verification
lazy from hacktrace.demo import Demo
lazy from hacktrace.handover.export import Export
lazy from hacktrace.handover.requests import Requests
lazy from hacktrace.ledger.index.build import Built
lazy from hacktrace.ledger.index.cluster_view import Cluster
lazy from hacktrace.ledger.index.verify import IndexVerification
lazy from hacktrace.report.findings import Report
lazy from hacktrace.watch.rounds import Round

Document = dict[str, Any]


def prices_document(found: Valuation) -> Document:
    return vars(found) | {
        "theft_time": iso_time(found.theft_time),
        "latest_time": iso_time(found.latest_time),
    }


def verification_document(result: Verification | IndexVerification) -> Document:
    return {"verified": result.verified, **vars(result)}


def requests_document(written: Requests) -> Document:
    unit = written.unit
    requests = [asdict(each) | {"stolen": unit.decimal(each.stolen)} for each in written.requests]
    return vars(written) | {"unit": unit.name, "requests": requests}


def export_document(export: Export, kind: str) -> Document:
    return {"out": export.path, "format": kind, "rows": export.rows, "notices": export.notices}


def report_document(report: Report, page: Path) -> Document:
    return {"report": page, "cases": [case.name for case in report.thefts]}


def round_document(found: Round) -> Document:
    cases = [
        {"case": folder, "tip": trace.origin.tip, "balance": trace.balance}
        for folder, trace in found.traces.items()
    ]
    failures = [*map(str, found.failures)]
    return {"alerts": found.alerts, "cases": cases, "failures": failures, "notices": found.notices}


def index_document(built: Built) -> Document:
    return asdict(built.summary) | {
        "added": built.added,
        "undone": built.undone,
        "notices": built.notices,
    }


def cluster_document(cluster: Cluster, **chain: Any) -> Document:
    return {"size": len(cluster.addresses), **vars(cluster), **chain}


def demo_document(demo: Demo) -> Document:
    balances = {name: trace.balance for name, trace in demo.traces.items()}
    return {"report": demo.report, "balances": balances, "groups": demo.comparison.groups}


def iso_time(time: Any) -> str | None:
    return None if time is None else str(time.isoformat())
