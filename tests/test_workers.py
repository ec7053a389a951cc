import socket

import pytest

from hacktrace import SourceError
from hacktrace.runtime.workers import Threads, connect


def test_threads_keep_the_order_and_run_only_a_little_ahead():
    taken = []

    def items():
        for item in range(100):
            taken.append(item)
            yield item

    results = Threads(2).map(lambda item: item * item, items())
    assert next(results) == 0
    assert len(taken) <= 3
    assert list(results) == [item * item for item in range(1, 100)]


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("hacktrace.runtime.workers.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(SourceError, match=address), connect(address):
            pass
