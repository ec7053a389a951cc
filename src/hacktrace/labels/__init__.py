"""What outside sources say about addresses: reading it, storing it, and weighing it."""

from hacktrace.labels.collection import NO_LABELS, Labels, load_labels
from hacktrace.labels.model import LABEL_SCHEMA, STOPPING, Kind, Label, label_table, labels_in
from hacktrace.labels.public import PUBLIC_SETS, PublicLabels, add_public_labels
from hacktrace.labels.store import LabelSet, add_label_set, label_sets, remove_label_set
from hacktrace.labels.verdict import Verdict, cautions, judge
from hacktrace.labels.vocabulary import is_sanctioned, is_swap_service

__all__ = [
    "LABEL_SCHEMA",
    "NO_LABELS",
    "PUBLIC_SETS",
    "STOPPING",
    "Kind",
    "Label",
    "LabelSet",
    "Labels",
    "PublicLabels",
    "Verdict",
    "add_label_set",
    "add_public_labels",
    "cautions",
    "is_sanctioned",
    "is_swap_service",
    "judge",
    "label_sets",
    "label_table",
    "labels_in",
    "load_labels",
    "remove_label_set",
]
