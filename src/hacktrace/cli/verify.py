"""`hacktrace verify`"""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import Json
from hacktrace.cli.output import notice, print_json, say


def command(
    case: Annotated[Path, typer.Argument(help="A case made by `hacktrace trace`.")],
    as_json: Json = False,
) -> None:
    """Redo a trace from the case's own evidence, with no index or network. Exits 1 if it differs.

    \b
    Example:
      hacktrace verify theft
    """
    from hacktrace.case.verify import verify_case

    result = verify_case(case)
    if as_json:
        print_json({"verified": result.verified, **vars(result)})
    elif result.verified:
        say(f"{case} is verified. The SHA-256 of its manifest is {result.manifest_sha256}.")
        for title, lines in (("Checked:", result.checked), ("Not checked:", result.not_checked)):
            say("\n  - ".join([f"\n{title}", *lines]))
    if not result.verified:
        notice("\n  - ".join([f"Error: {case} does not verify.", *result.differences]))
        raise typer.Exit(1)
