from itertools import count

import pytest

from hacktrace import Seeds, TraceSettings, trace_theft, verify_case
from tests.trace.chains import Chain, check_books, labels_of


@pytest.fixture
def chain():
    return Chain()


class Tracer:
    """Traces a chain into a new case, and checks what must hold for every trace."""

    def __init__(self, chain, folder, kind):
        self._chain, self._folder, self.kind = chain, folder, kind
        self._numbers = count()

    def ledger(self):
        if self.kind == "memory":
            return self._chain.memory()
        return self._chain.index(self._folder / f"index-{next(self._numbers)}")

    def __call__(self, *seeds, labels=(), excluded=(), since=None, **settings):
        self.case = self._folder / f"case-{next(self._numbers)}"
        trace = trace_theft(
            Seeds(tuple(map(str, seeds)), tuple(map(str, excluded)), since),
            self.ledger(),
            self.case,
            settings=TraceSettings(**settings),
            labels=labels_of(self._folder, *labels) if labels else None,
        )
        check_books(trace, self.case)
        assert verify_case(self.case).differences == ()
        return trace


@pytest.fixture(params=["index", "memory"])
def trace(request, chain, tmp_path):
    return Tracer(chain, tmp_path, request.param)


@pytest.fixture
def trace_on_index(chain, tmp_path):
    return Tracer(chain, tmp_path, "index")
