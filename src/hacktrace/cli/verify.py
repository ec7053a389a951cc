"""`hacktrace verify`"""

import typer

from hacktrace.cli.options import CaseFolder, Json
from hacktrace.cli.output import notice, print_json, say
from hacktrace.documents.results import verification_document


def command(
    case: CaseFolder,
    as_json: Json = False,
) -> None:
    """Redo the arithmetic from the case's own evidence, offline. Exits with 1 if it differs.

    \b
    Example:
      hacktrace verify theft
    """
    from hacktrace.case.verify import verify_case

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
