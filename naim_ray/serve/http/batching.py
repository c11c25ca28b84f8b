"""A gateway's queue of prediction requests, which it sends to the predictors in batches."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from naim_ray.serve.config import ServeConfig
from naim_ray.serve.deployments.predictions import Answer, Query
from naim_ray.serve.problems import HttpError

Send = Callable[[list[Query]], Awaitable[list[Answer | HttpError]]]
BATCHES_PER_REPLICA = 2
"""A replica works on one batch while the next is on its way."""


@dataclass
class _Waiting:
    query: Query
    answer: asyncio.Future[Answer | HttpError]


class Batcher:
    """The queue. A request is sent at once if the predictors are idle, and otherwise waits briefly for others."""

    def __init__(self, config: ServeConfig, send: Send) -> None:
        self._settings, self._limit, self._send = config.predictor, config.limits.queued_rows, send
        self._waiting: deque[_Waiting] = deque()
        self._in_flight: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self.rows = 0
        """Rows that are waiting or being predicted."""

    def check_room(self) -> None:
        if self.rows >= self._limit:
            raise HttpError(
                429, f"{self.rows:,} rows are waiting (serve.limits.queued_rows). Try again soon."
            )

    async def predict(self, query: Query) -> Answer:
        self.check_room()
        waiting = _Waiting(query, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        self.rows += len(query)
        try:
            self._dispatch()
            answer = await waiting.answer
        except asyncio.CancelledError:
            self._waiting = deque(each for each in self._waiting if each is not waiting)
            raise
        finally:
            self.rows -= len(query)
        if isinstance(answer, HttpError):
            raise HttpError.of(answer)
        return answer

    def _dispatch(self, overdue: bool = False) -> None:
        settings = self._settings
        while self._waiting and len(self._in_flight) < BATCHES_PER_REPLICA * settings.max_replicas:
            # A request has at least one row, so a long queue is known to be full without counting its rows.
            full = len(self._waiting) >= settings.batch_rows or (
                sum(len(each.query) for each in self._waiting) >= settings.batch_rows
            )
            if not (full or overdue or not self._in_flight):
                if self._timer is None:
                    loop = asyncio.get_running_loop()
                    self._timer = loop.call_later(settings.batch_wait_ms / 1000, self._dispatch, True)
                return
            batch = [self._waiting.popleft()]
            size = len(batch[0].query)
            while self._waiting and (size := size + len(self._waiting[0].query)) <= settings.batch_rows:
                batch.append(self._waiting.popleft())
            task = asyncio.create_task(self._deliver(batch))
            self._in_flight.add(task)
            task.add_done_callback(self._returned)
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _returned(self, task: asyncio.Task[None]) -> None:
        self._in_flight.discard(task)
        self._dispatch()

    async def _deliver(self, batch: list[_Waiting]) -> None:
        try:
            answers = await self._send([each.query for each in batch])
        except Exception as error:
            answers = [HttpError.of(error)] * len(batch)
        for each, answer in zip(batch, answers, strict=True):
            if not each.answer.done():
                each.answer.set_result(answer)
