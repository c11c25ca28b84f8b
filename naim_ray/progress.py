"""How long work tells its caller where it stands, and how a terminal shows that."""

import sys
import threading
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

Progress = Callable[[int, int, str], None]
"""Called with the units done, the units in all, and a short note such as the current loss."""

OnLosses = Callable[[int, Mapping[str, float], str | None], None]
"""Called alike by every worker of a loop: with the step, its losses, and the folder of any new checkpoint."""

_COUNT = "{desc}: {n:,} of {total:,}"
_LOG_SECONDS, _FIRST_ESTIMATE_SECONDS = 15, 2


def silent(done: int, total: int, note: str) -> None:
    """The `Progress` that shows nothing."""


def untracked(step: int, losses: Mapping[str, float], checkpoint: str | None) -> None:
    """The `OnLosses` that keeps nothing."""


@cache
def _tqdm() -> Any:
    """Imported when first needed, with no thread or semaphore that could outlive a killed process."""
    from tqdm import tqdm

    bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(threading.RLock())
    return bar


def say(message: str) -> None:
    """A line on stderr, above any bar."""
    if sys.stderr.isatty():
        _tqdm().write(message, sys.stderr)
    else:
        print(message, file=sys.stderr, flush=True)


class Meter:
    """A `Progress` that shows the share done and the time left: as a bar on a terminal, else by lines."""

    def __init__(self, label: str) -> None:
        self.label = label
        self._last: tuple[int, int] | None = None
        self._bar: Any = None
        self._started, self._initial, self._due = 0.0, 0, 0.0

    def __call__(self, done: int, total: int, note: str = "") -> None:
        last, self._last = self._last, (done, total)
        if last == (done, total) and done >= total:
            return
        begins = last is None or done < last[0] or last[0] >= last[1] or total != last[1]
        (self._draw if sys.stderr.isatty() else self._log)(done, total, note, begins)

    def _draw(self, done: int, total: int, note: str, begins: bool) -> None:
        if begins:
            if self._bar is not None:
                self._bar.close()
            layout = _COUNT + " |{bar}| {remaining} left{postfix}"
            # Resumed work starts with some units done, which must not count towards the speed.
            self._bar = _tqdm()(
                desc=self.label,
                total=total,
                initial=done,
                bar_format=layout,
                miniters=0,
                smoothing=0,
                dynamic_ncols=True,
            )
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(done - self._bar.n)
        if done >= total:
            self._bar.bar_format = _COUNT + " in {elapsed}{postfix}"
            self._bar.close()

    def _log(self, done: int, total: int, note: str, begins: bool) -> None:
        now = time.monotonic()
        if begins:
            self._started, self._initial, self._due = now, done, now + _FIRST_ESTIMATE_SECONDS
        estimates = self._initial < done < total and now >= self._due
        if estimates:
            self._due = now + _LOG_SECONDS
        if begins or estimates or done >= total:
            layout = _COUNT + ", about {remaining} left" * estimates + "{postfix}"
            shown = {"prefix": self.label, "bar_format": layout, "postfix": note, "initial": self._initial}
            say(_tqdm().format_meter(done, total, now - self._started, **shown))
