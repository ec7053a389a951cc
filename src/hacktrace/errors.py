"""Every error that hacktrace raises on purpose, sorted by what the user can do next."""


class HacktraceError(Exception):
    """The root. Its message is complete: the command line prints it and nothing else."""


class InputError(HacktraceError):
    """A file or a value is wrong, ambiguous or past a limit. Correct it and run again."""


class SourceError(HacktraceError):
    """A node, server or cluster failed to answer. Running again later may succeed."""


class StoreError(HacktraceError):
    """A case or an index is damaged, in use, too new, or cannot be written."""
