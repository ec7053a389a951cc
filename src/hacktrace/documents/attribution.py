"""Results of comparing and attributing."""

from dataclasses import asdict
from typing import Any

from hacktrace.attribution.results import CAVEAT, Attribution, Comparison, Evaluation


def comparison_document(comparison: Comparison, *, matrices: bool = False) -> dict[str, Any]:
    """With `matrices`, also our distances and the paper's, whose size is quadratic in the cases."""
    document = {**_fields(comparison, "curves", "distances", "paper"), "caveat": CAVEAT}
    paper = comparison.paper
    document["paper"] = _fields(paper, "names", "distances")
    if matrices:
        document["distances"] = comparison.distances
        similarities = {name: paper.similarity(name) for name in paper.distances}
        document["paper"] |= {"distances": paper.distances, "similarities": similarities}
    return document


def attribution_document(attribution: Attribution) -> dict[str, Any]:
    return {**_fields(attribution, "curves"), "caveat": CAVEAT}


def evaluation_document(evaluation: Evaluation) -> dict[str, Any]:
    return asdict(evaluation)


def _fields(result: object, *left_out: str) -> dict[str, Any]:
    return {name: value for name, value in vars(result).items() if name not in left_out}
