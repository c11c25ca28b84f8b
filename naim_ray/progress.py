"""How long work reports its progress, and how the console shows it."""

import sys
import threading
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

Progress = Callable[[int, int, str], None]
"""A function that is called with the units done, the units in all, and a short text such as the current loss."""

OnLosses = Callable[[int, Mapping[str, float], str | None], None]
"""A function that every worker of a loop calls with the step, its losses, and the folder of any new checkpoint."""

_FIRST_LINE_SECONDS, _LINE_SECONDS = 10, 30
_announced: set[str] = set()
"""The activities that the running command has already named."""


def silent(done: int, total: int, note: str) -> None:
    """Show no progress."""


def untracked(step: int, losses: Mapping[str, float], checkpoint: str | None) -> None:
    """Keep no losses."""


@cache
def _tqdm() -> Any:
    """Return tqdm's bar, without the thread and the semaphore that could outlive a killed process."""
    from tqdm import tqdm

    bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(threading.RLock())
    return bar


def say(message: str) -> None:
    """Print a line to stderr, above any progress bar."""
    if sys.stderr.isatty():
        _tqdm().write(message, sys.stderr)
    else:
        print(message, file=sys.stderr, flush=True)


def begin_command() -> None:
    _announced.clear()


class Meter:
    """A `Progress` for the console. Its label names an activity and any units, as in "Pretraining, steps".

    A command names each activity once, however often it recurs. While the activity lasts, a terminal shows a bar
    with the time left, and a log gets such a line about twice a minute.
    """

    def __init__(self, label: str) -> None:
        self._activity, _, units = label.partition(", ")
        self._amount = "{n} %" if units == "per cent" else f"{{n:,}} of {{total:,}} {units}".rstrip()
        self._last: tuple[int, int] | None = None
        self._bar: Any = None
        self._started, self._initial, self._due = 0.0, 0, 0.0

    def __call__(self, done: int, total: int, note: str = "") -> None:
        last, self._last = self._last, (done, total)
        if last == (done, total) and done >= total:
            return
        begins = last is None or done < last[0] or last[0] >= last[1] or total != last[1]
        if begins and self._activity not in _announced:
            _announced.add(self._activity)
            say(f"{self._activity}...")
        (self._draw if sys.stderr.isatty() else self._log)(done, total, note, begins)

    def _draw(self, done: int, total: int, note: str, begins: bool) -> None:
        if begins:
            if self._bar is not None:
                self._bar.close()
            layout = "{desc}: " + self._amount + " |{bar}| {remaining} left{postfix}"
            style = {"miniters": 0, "smoothing": 0, "dynamic_ncols": True, "leave": False}
            # Resumed work starts with some units done, which must not count towards the speed.
            self._bar = _tqdm()(desc=self._activity, total=total, initial=done, bar_format=layout, **style)
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(done - self._bar.n)
        if done >= total:
            self._bar.close()

    def _log(self, done: int, total: int, note: str, begins: bool) -> None:
        now = time.monotonic()
        if begins:
            self._started, self._initial, self._due = now, done, now + _FIRST_LINE_SECONDS
        if self._initial < done < total and now >= self._due:
            self._due = now + _LINE_SECONDS
            layout = "{desc}: " + self._amount + ", about {remaining} left{postfix}"
            shown = {"prefix": self._activity, "bar_format": layout, "postfix": note}
            say(_tqdm().format_meter(done, total, now - self._started, initial=self._initial, **shown))
