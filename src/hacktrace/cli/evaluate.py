"""`hacktrace evaluate`: how far to trust attribution on one's own library."""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.compare import show_scores
from hacktrace.cli.options import Json
from hacktrace.cli.output import notice, print_json, say, say_table, showing_progress
from hacktrace.cli.reading import with_dialect
from hacktrace.tables.options import Dialect, ReadingOptions
lazy from hacktrace.attribution.evaluate import evaluate_library
lazy from hacktrace.attribution.results import Evaluation, PermutationTest
lazy from hacktrace.case.library import load_library
lazy from hacktrace.documents.attribution import evaluation_document


@with_dialect
def command(
    dialect: Dialect,
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="LIBRARY", help="One subfolder of cases for each known group."),
    ] = None,
    library: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The same, named as for `attribute`.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Test attribution on a labelled library, leaving each case out in turn.

    \b
    Example:
      hacktrace evaluate known
    """
    place = folder or library
    if place is None or (folder and library):
        raise typer.BadParameter("name one library.")

    with showing_progress() as progress:
        known = load_library(place, ReadingOptions(dialect=dialect), progress)
        evaluation = evaluate_library(known, progress)
    notice(*evaluation.notices)
    if as_json:
        print_json(evaluation_document(evaluation))
        return
    _show_answers(evaluation)
    if evaluation.permutation:
        _show_features(evaluation, evaluation.permutation)
    show_scores(evaluation.scores)


def _show_answers(evaluation: Evaluation) -> None:
    say(("Simulated thefts. " if evaluation.simulated else "") + evaluation.verdict)
    if evaluation.strangers_refused is not None:
        say(
            f"With their whole group left out, {evaluation.strangers_refused:.0%} rightly get none."
        )
    say("\nKnown group, and the answer given:")
    groups = list(evaluation.confusion)
    rows = [(g, *evaluation.confusion[g].values(), evaluation.missed[g]) for g in groups]
    say_table(["", *groups, "none"], rows, right=range(1, len(groups) + 2))
    say("\nCalibration:")
    bands = [
        (f"{b.low:.0%} to {b.high:.0%}", b.answers, f"{b.stated:.0%}", f"{b.right:.0%}")
        for b in evaluation.calibration
    ]
    say_table(["Given at", "Answers", "Mean stated", "Right"], bands, right=(1, 2, 3))


def _show_features(evaluation: Evaluation, permutation: PermutationTest) -> None:
    say("\nCases that get their group, by trait:")
    worth = [(name, f"{w.alone:.0%}", f"{w.without:.0%}") for name, w in evaluation.traits.items()]
    say_table(["Trait", "By it alone", "Without it"], worth, right=(1, 2))
    say("\nCases whose nearest case is in their group:")
    shares = {"hacktrace": permutation.observed, "Chance": permutation.by_chance}
    shares |= {f"Paper, {name}": share for name, share in evaluation.paper_nearest.items()}
    say_table(["By", "Share"], [(by, f"{share:.0%}") for by, share in shares.items()], right=(1,))
