"""Follow stolen bitcoin, name the deposits to freeze, and compare cash-out behaviour.

These are the public names. Each is imported when it is first used.
"""

lazy from hacktrace.attribution.attribute import attribute_theft
lazy from hacktrace.attribution.compare import compare_thefts
lazy from hacktrace.attribution.evaluate import evaluate_library
lazy from hacktrace.attribution.library import Library, build_library
lazy from hacktrace.attribution.results import Attribution, Comparison, Evaluation
lazy from hacktrace.attribution.summary import TheftSummary
lazy from hacktrace.bitcoin.fingerprint import Fingerprint
lazy from hacktrace.bitcoin.networks import Network, network_named
lazy from hacktrace.bitcoin.swaps import Swap
lazy from hacktrace.bitcoin.transaction import BlockRef, Input, Outpoint, Output, Transaction
lazy from hacktrace.case.changes import Changes
lazy from hacktrace.case.comparison import compare_cases
lazy from hacktrace.case.contents import Leg, Link
lazy from hacktrace.case.library import load_library
lazy from hacktrace.case.load import load_subnetwork
lazy from hacktrace.case.log import LogEntry
lazy from hacktrace.case.model import Case, open_case
lazy from hacktrace.case.shortcuts import (
    add_prices,
    decide,
    read_account_trace,
    read_prices,
    read_trace,
    withdraw,
)
lazy from hacktrace.case.tracing import import_case, save_case, trace_accounts, trace_theft
lazy from hacktrace.case.tracing_many import Traced, trace_thefts
lazy from hacktrace.case.valuation import Valuation
lazy from hacktrace.case.verify import Verification, verify_case
lazy from hacktrace.demo import Demo, run_demo
lazy from hacktrace.documents.attribution import (
    attribution_document,
    comparison_document,
    evaluation_document,
)
lazy from hacktrace.documents.encoding import to_json
lazy from hacktrace.documents.profile import profile_document
lazy from hacktrace.documents.trace import (
    log_document,
    path_document,
    status_document,
    trace_document,
)
lazy from hacktrace.errors import HacktraceError, InputError, SourceError, StoreError
lazy from hacktrace.handover.export import Export, export_case
lazy from hacktrace.handover.letter import Letterhead
lazy from hacktrace.handover.requests import Request, Requests, write_requests
lazy from hacktrace.labels import (
    Kind,
    Label,
    Labels,
    LabelSet,
    PublicLabels,
    Verdict,
    add_label_set,
    add_public_labels,
    label_sets,
    load_labels,
    remove_label_set,
)
lazy from hacktrace.labels.collection import LabelLookup
lazy from hacktrace.ledger.esplora import EsploraLedger
lazy from hacktrace.ledger.explain import (
    ExplainedInput,
    ExplainedOutput,
    Explanation,
    explain_file,
    explain_txids,
)
lazy from hacktrace.ledger.feeds.protocol import Feed
lazy from hacktrace.ledger.index import Index, IndexSummary, open_index
lazy from hacktrace.ledger.index.build import Built, build_index
lazy from hacktrace.ledger.index.cluster_view import Cluster, CoSpend, cluster_of, co_spends_between
lazy from hacktrace.ledger.index.verify import IndexVerification, verify_index
lazy from hacktrace.ledger.memory import MemoryLedger
lazy from hacktrace.ledger.midgard import Midgard
lazy from hacktrace.ledger.node import NodeLedger
lazy from hacktrace.ledger.protocol import Ledger
lazy from hacktrace.money.prices import Prices
lazy from hacktrace.money.unit import Unit
lazy from hacktrace.notices import Notice, as_options
lazy from hacktrace.profile.build import profile_theft
lazy from hacktrace.profile.leads import Leads, find_leads, whereabouts
lazy from hacktrace.profile.model import Profile, ProfileSettings
lazy from hacktrace.profile.statistics import Statistics, table_one
lazy from hacktrace.report.figures import attribution_figures, comparison_figures, theft_figures
lazy from hacktrace.report.figures.figure import Figure
lazy from hacktrace.report.findings import Report
lazy from hacktrace.report.write import case_figures, report_cases, write_figures, write_report
lazy from hacktrace.runtime.progress import Progress
lazy from hacktrace.runtime.workers import DaskWorkers, Workers
lazy from hacktrace.simulate.chain import simulate_chain
lazy from hacktrace.simulate.chain.truth import SimulatedChain
lazy from hacktrace.simulate.library import simulate_library
lazy from hacktrace.simulate.thefts import simulate_theft
lazy from hacktrace.subnetwork.build import build_subnetwork
lazy from hacktrace.subnetwork.importers.file_reading import ColumnUse, FileReading, LeftOut
lazy from hacktrace.subnetwork.model import Subnetwork
lazy from hacktrace.subnetwork.sources import UnclearSources
lazy from hacktrace.tables.options import Dialect, ReadingOptions
lazy from hacktrace.trace.accounts.result import AccountTrace
lazy from hacktrace.trace.model import (
    Balance,
    Cut,
    LedgerFile,
    LedgerNeeded,
    Origin,
    Trace,
    WorkedExample,
    WorseResult,
)
lazy from hacktrace.trace.paths import Paths
lazy from hacktrace.trace.settings import AccountSettings, Decision, Seeds, TraceSettings
lazy from hacktrace.trace.utxo.result import ChainTrace
lazy from hacktrace.watch.alerts import Alert
lazy from hacktrace.watch.rounds import Round, watch_cases

__all__ = [
    "AccountSettings",
    "AccountTrace",
    "Alert",
    "Attribution",
    "Balance",
    "BlockRef",
    "Built",
    "Case",
    "ChainTrace",
    "Changes",
    "Cluster",
    "CoSpend",
    "ColumnUse",
    "Comparison",
    "Cut",
    "DaskWorkers",
    "Decision",
    "Demo",
    "Dialect",
    "EsploraLedger",
    "Evaluation",
    "ExplainedInput",
    "ExplainedOutput",
    "Explanation",
    "Export",
    "Feed",
    "Figure",
    "FileReading",
    "Fingerprint",
    "HacktraceError",
    "Index",
    "IndexSummary",
    "IndexVerification",
    "Input",
    "InputError",
    "Kind",
    "Label",
    "LabelLookup",
    "LabelSet",
    "Labels",
    "Leads",
    "Ledger",
    "LedgerFile",
    "LedgerNeeded",
    "LeftOut",
    "Leg",
    "Letterhead",
    "Library",
    "Link",
    "LogEntry",
    "MemoryLedger",
    "Midgard",
    "Network",
    "NodeLedger",
    "Notice",
    "Origin",
    "Outpoint",
    "Output",
    "Paths",
    "Prices",
    "Profile",
    "ProfileSettings",
    "Progress",
    "PublicLabels",
    "ReadingOptions",
    "Report",
    "Request",
    "Requests",
    "Round",
    "Seeds",
    "SimulatedChain",
    "SourceError",
    "Statistics",
    "StoreError",
    "Subnetwork",
    "Swap",
    "TheftSummary",
    "Trace",
    "TraceSettings",
    "Traced",
    "Transaction",
    "UnclearSources",
    "Unit",
    "Valuation",
    "Verdict",
    "Verification",
    "WorkedExample",
    "Workers",
    "WorseResult",
    "add_label_set",
    "add_prices",
    "add_public_labels",
    "as_options",
    "attribute_theft",
    "attribution_document",
    "attribution_figures",
    "build_index",
    "build_library",
    "build_subnetwork",
    "case_figures",
    "cluster_of",
    "co_spends_between",
    "compare_cases",
    "compare_thefts",
    "comparison_document",
    "comparison_figures",
    "decide",
    "evaluate_library",
    "evaluation_document",
    "explain_file",
    "explain_txids",
    "export_case",
    "find_leads",
    "import_case",
    "label_sets",
    "load_labels",
    "load_library",
    "load_subnetwork",
    "log_document",
    "network_named",
    "open_case",
    "open_index",
    "path_document",
    "profile_document",
    "profile_theft",
    "read_account_trace",
    "read_prices",
    "read_trace",
    "remove_label_set",
    "report_cases",
    "run_demo",
    "save_case",
    "simulate_chain",
    "simulate_library",
    "simulate_theft",
    "status_document",
    "table_one",
    "theft_figures",
    "to_json",
    "trace_accounts",
    "trace_document",
    "trace_theft",
    "trace_thefts",
    "verify_case",
    "verify_index",
    "watch_cases",
    "whereabouts",
    "withdraw",
    "write_figures",
    "write_report",
    "write_requests",
]
