"""`hacktrace log`"""

from hacktrace.cli.options import CaseFolder, Json
from hacktrace.cli.output import print_json, say, say_table
from hacktrace.wording import moment
lazy from hacktrace.case.model import Case, open_case
lazy from hacktrace.documents.trace import log_document


def command(case: CaseFolder, as_json: Json = False) -> None:
    """List every decision, note and state, with its number, author and time.

    \b
    Example:
      hacktrace log theft
    """
    show_log(open_case(case), as_json=as_json)


def show_log(case: Case, *kinds: str, as_json: bool) -> None:

    document = log_document(case, *kinds)
    rows = [
        [
            *(entry["number"], entry["time"] and moment(entry["time"]), entry["author"]),
            (entry["action"] or entry["state"] or entry["kind"])
            + " (undone)" * (not entry["in_force"]),
            entry["target"] or f"entry {entry['undoes']}",
            *(entry["label"] or entry["to_leg"], entry["text"]),
        ]
        for entry in document["log"]
    ]
    if as_json:
        print_json(document)
    elif rows:
        say_table(
            ["Entry", "Time (UTC)", "Author", "What", "About", "Name", "Text"], rows, right=[0]
        )
    else:
        say(f"The case has no {kinds[0] + 's' if kinds else 'decisions, notes or states'} yet.")
