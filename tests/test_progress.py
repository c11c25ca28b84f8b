"""Progress is a bar on a terminal, and a few plain lines in a log."""

import io
import itertools
import sys
import time

import pytest

from naim_ray.progress import Meter, begin_command, say


@pytest.fixture(autouse=True)
def _new_command():
    begin_command()


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_log_gets_few_lines_whose_time_left_counts_only_new_work(capsys, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    meter = Meter("Pretraining {x}, steps")
    for done in (*range(920, 1001), 1000):
        meter(done, 1000, "loss 0.5")
    monkeypatch.undo()
    assert capsys.readouterr().err.splitlines() == [
        "Pretraining {x}...",
        "Pretraining {x}: 930 of 1,000 steps, about 01:10 left, loss 0.5",
        "Pretraining {x}: 960 of 1,000 steps, about 00:40 left, loss 0.5",
        "Pretraining {x}: 990 of 1,000 steps, about 00:10 left, loss 0.5",
    ]


def test_an_activity_that_recurs_is_named_once_and_only_its_slow_runs_say_more(capsys, monkeypatch):
    clock = iter([0, 1, 2, 3, 4, 5, 6, 26, 46])
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    for _ in range(3):
        meter = Meter("Fitting, per cent")
        for done in (0, 50, 100):
            meter(done, 100)
    monkeypatch.undo()
    assert capsys.readouterr().err.splitlines() == ["Fitting...", "Fitting: 50 %, about 00:20 left"]


def test_an_earlier_stage_of_other_units_does_not_count_towards_the_time_left(capsys, monkeypatch):
    clock = iter([0, 600, 610])
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    meter = Meter("Steps")
    for done, total in ((0, 200), (0, 1000), (10, 1000)):
        meter(done, total)
    monkeypatch.undo()
    assert capsys.readouterr().err.splitlines()[-1] == "Steps: 10 of 1,000, about 16:30 left"


def test_a_terminal_gets_a_bar_while_work_lasts_and_messages_on_their_own_lines(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    meter = Meter("Parts")
    meter(0, 2)
    say("A warning.")
    for done, total in ((1, 2), (2, 2), (2, 2), (0, 3), (3, 3), (0, 0)):
        meter(done, total)
    left_on_screen = [line.rsplit("\r")[-1] for line in terminal.getvalue().split("\n")]
    assert left_on_screen == ["Parts...", "A warning.", ""]
    assert "Parts: 0 of 2 |" in terminal.getvalue() and "Parts: 0 of 3 |" in terminal.getvalue()
