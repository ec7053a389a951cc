"""`hacktrace verify`"""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import Json
from hacktrace.cli.output import notice, print_json, say, showing_progress
from hacktrace.documents.results import verification_document
lazy from hacktrace.case.verify import verify_case
lazy from hacktrace.ledger.index.verify import is_index, verify_index


def command(
    folder: Annotated[Path, typer.Argument(metavar="CASE|INDEX", help="A case or an index.")],
    as_json: Json = False,
) -> None:
    """Redo a case's arithmetic from its evidence, or check an index for damage.

    It exits with 1 if anything differs.

    \b
    Example:
      hacktrace verify theft
      hacktrace verify chain
    """
    (_verify_index if is_index(folder) else _verify_case)(folder, as_json)


def _verify_index(index: Path, as_json: bool) -> None:

    with showing_progress() as progress:
        result = verify_index(index, progress)
    if as_json:
        print_json(verification_document(result))
    elif result.verified:
        say(f"The index {index} is verified: its {result.bytes:,} bytes match their checksums.")
    if not result.verified:
        notice(*(f"Error: {difference}" for difference in result.differences))
        raise typer.Exit(1)


def _verify_case(case: Path, as_json: bool) -> None:

    result = verify_case(case)
    if as_json:
        print_json(verification_document(result))
    elif result.verified:
        say(f"{case} is verified. The SHA-256 of its manifest is {result.manifest_sha256}.")
        for title, lines in (("Checked:", result.checked), ("Not checked:", result.not_checked)):
            say("\n  - ".join([f"\n{title}", *lines]))
    if result.judged_otherwise:
        notice("\n  - ".join(["Today's rules would judge otherwise:", *result.judged_otherwise]))
    if not result.verified:
        notice("\n  - ".join([f"Error: {case} does not verify.", *result.differences]))
        raise typer.Exit(1)
