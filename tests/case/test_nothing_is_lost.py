"""Random sequences of commands, with ledgers that fail or fall short, and with kills."""

import json
import os
import shutil
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from random import Random

import pytest

from hacktrace import open_case, trace_theft
from tests.esplora_server import EsploraServer, impatient  # noqa: F401


class Killed(BaseException):
    pass


def kill_at(patch, step):
    """From that write on the process is dead: not even its clean-up touches the disk."""
    steps, dead = count(), []

    def guarded(function, counts):
        def call(*arguments, **options):
            if dead or (counts and next(steps) == step):
                dead.append(True)
                raise Killed
            return function(*arguments, **options)

        return call

    for name in ("fsync", "replace"):
        patch.setattr(os, name, guarded(getattr(os, name), counts=True))
    patch.setattr(shutil, "rmtree", guarded(shutil.rmtree, counts=False))
    patch.setattr(Path, "unlink", guarded(Path.unlink, counts=False))


def random_command(random, desk, ledger, number):
    place, action = str(random.choice(desk.paid)), random.choice(["stop", "follow", "seized"])
    return random.choice(
        [
            ["decide", "case", action, place, "--reason", f"reason {number}", *ledger],
            ["note", "case", "case", f"note {number}"],
            ["status", "case", "Kraken", "requested", "--reference", f"ticket {number}"],
            ["undo", "case", *ledger],
            ["prices", "case", "usd.csv", "--overwrite"],
            ["refresh", "case", "--policy", random.choice(["haircut", "fifo"]), *ledger],
            [
                "trace",
                desk.thief,
                "--labels",
                "labels.csv",
                "--out",
                "case",
                "--overwrite",
                *ledger,
            ],
            ["watch", "case", "--once", "--jsonl", "alerts.jsonl", *ledger],
        ]
    )


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("seed", range(8))
def test_no_decision_note_price_alert_or_file_is_ever_lost(desk, run, seed):
    random, transactions = Random(seed), desk.chain.transactions
    indexes = {end: desk.index(end) for end in (2, 3, 5, 7, 10)}
    late = desk.index(start=4)
    first_tip = trace_theft([desk.thief], indexes[3], "case", labels="labels.csv").origin.tip.height
    Path("case/mine.txt").write_text("mine")
    log, priced, tip, stolen = (), False, first_tip, 0
    for number in range(25):
        with ExitStack() as stack:
            end = random.choice([end for end in indexes if end <= 3 + number // 2])
            ledger = ["--index", late if random.random() < 0.15 else indexes[end]]
            if random.random() < 0.25:
                server = stack.enter_context(EsploraServer(transactions[:end]))
                if random.random() < 0.6:
                    server.fail(
                        random.choice(["/outspends", "/tx/", "/block"]), "crash", times=None
                    )
                ledger = ["--esplora", server.url]
            command = random_command(random, desk, ledger, number)
            if random.random() < 0.3:
                kill_at(stack.enter_context(pytest.MonkeyPatch.context()), random.randrange(24))
            try:
                done = run(*command).status in (0, 3)
            except Killed:
                done = None
        case = open_case("case")
        added = len(case.log) - len(log)
        logs = command[0] in ("decide", "note", "status", "undo")
        assert case.log[: len(log)] == log, command
        assert added in ((0, int(logs)) if done is None else (int(logs and done),)), command
        assert case.prices or not (priced or (done and command[0] == "prices")), command
        assert case.trace.origin.tip.height >= tip and case.trace.stolen >= stolen, command
        assert case.verify().differences == (), command
        log, priced = case.log, bool(case.prices)
        tip, stolen = case.trace.origin.tip.height, case.trace.stolen

    assert (
        run("watch", "case", "--once", "--jsonl", "alerts.jsonl", "--index", indexes[10]).status
        == 0
    )
    assert Path("case/mine.txt").read_text() == "mine"
    alerts = [json.loads(line) for line in Path("alerts.jsonl").read_text().splitlines()]
    told = {(alert["kind"], alert["txid"]) for alert in alerts}
    trace = open_case("case").trace
    # What a decision uncovers in blocks that were already watched is no news.
    decided = {entry.target for entry in log}
    spine = {paid.txid for paid in desk.paid}
    moves = {
        ("moved", t)
        for t, height in trace.spends["txid", "height"].rows()
        if height > first_tip and t in spine
    }
    deposits = trace.deposits["txid", "vout", "height"].rows()
    news = {
        ("deposit", t)
        for t, vout, height in deposits
        if height > first_tip and f"{t}:{vout}" not in decided
    }
    assert told >= moves | news | {("stolen", transactions[-1].txid)}
    assert len(moves) == 4
