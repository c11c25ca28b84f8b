"""Progress is a bar on a terminal, and a few plain lines in a log."""

import io
import itertools
import sys
import time

from naim_ray.progress import Meter, say


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_log_gets_few_lines_whose_time_left_counts_only_new_work(capsys, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    meter = Meter("Steps {x}")
    for done in (*range(960, 1001), 1000):
        meter(done, 1000, "loss 0.5")
    monkeypatch.undo()
    assert capsys.readouterr().err.splitlines() == [
        "Steps {x}: 960 of 1,000, loss 0.5",
        "Steps {x}: 962 of 1,000, about 00:38 left, loss 0.5",
        "Steps {x}: 977 of 1,000, about 00:23 left, loss 0.5",
        "Steps {x}: 992 of 1,000, about 00:08 left, loss 0.5",
        "Steps {x}: 1,000 of 1,000, loss 0.5",
    ]


def test_an_earlier_stage_of_other_units_does_not_count_towards_the_time_left(capsys, monkeypatch):
    clock = iter([0, 600, 610])
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    meter = Meter("Steps")
    for done, total in ((0, 200), (0, 1000), (10, 1000)):
        meter(done, total)
    monkeypatch.undo()
    assert capsys.readouterr().err.splitlines()[-1] == "Steps: 10 of 1,000, about 16:30 left"


def test_a_terminal_gets_one_bar_for_each_piece_of_work_and_messages_on_their_own_lines(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    meter = Meter("Parts")
    meter(0, 2)
    say("A notice.")
    for done, total in ((1, 2), (2, 2), (2, 2), (0, 3), (3, 3), (0, 0)):
        meter(done, total)
    left_on_screen = [line.rsplit("\r")[-1].split(" in ")[0] for line in terminal.getvalue().split("\n")]
    assert left_on_screen == ["A notice.", "Parts: 2 of 2", "Parts: 3 of 3", "Parts: 0 of 0", ""]
