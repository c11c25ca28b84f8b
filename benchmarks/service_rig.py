"""A `naim serve` process on loopback, and load for it. The service's tests use both too."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import httpx
import psutil


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for(condition: Callable[[], Any], seconds: float = 300, every: float = 0.1) -> Any:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if found := condition():
                return found
        time.sleep(every)
    raise TimeoutError(f"{condition} did not come true within {seconds} seconds.")


class Server:
    """A process, with its children, that answers `GET /healthz` on `port` once it is ready."""

    def __init__(
        self, command: Sequence[Any], port: int, log: Path, environment: dict[str, str] | None = None
    ) -> None:
        self._command, self._environment = [str(part) for part in command], environment or {}
        self.port, self.log, self.url = port, log, f"http://127.0.0.1:{port}"

    def __enter__(self) -> Self:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=os.environ | self._environment
            )

        def ready() -> bool:
            if self.process.poll() is not None:
                raise RuntimeError(
                    f"The server ended with {self.process.returncode}:\n{self.log.read_text()}"
                )
            return httpx.get(f"{self.url}/healthz", timeout=30).is_success

        try:
            wait_for(ready)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(90)
            finally:
                self.kill()

    def processes(self, title: str = "") -> list[psutil.Process]:
        """Return the processes with this title. Ray titles a replica `ray::ServeReplica:<application>:<deployment>`."""
        found = []
        with contextlib.suppress(psutil.NoSuchProcess):
            own = psutil.Process(self.process.pid)
            for process in [own, *own.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    if re.search(title, " ".join(process.cmdline())):
                        found.append(process)
        return found

    def ray_folder(self) -> Path | None:
        commands = (" ".join(process.cmdline()) for process in self.processes("raylet"))
        return next(
            (Path(found[1]) for each in commands if (found := re.search(r"--temp_dir=(\S+)", each))), None
        )

    def kill(self) -> None:
        """Kill the server's processes without warning, as a power cut would."""
        folder, processes = self.ray_folder(), self.processes()
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        psutil.wait_procs(processes, timeout=5)
        if folder:
            shutil.rmtree(folder, ignore_errors=True)

    def memory(self) -> int:
        return sum(process.memory_info().rss for process in self.processes())


def naim_serve(
    model: Any, folder: Path, settings: dict[str, Any], environment: dict[str, str] | None = None
) -> Server:
    port, config = free_port(), folder / "serve.yaml"
    config.write_text(json.dumps({"serve": {"state": folder / "state", **settings}}, default=str))
    command = [sys.executable, "-m", "naim_ray.cli", "serve", "--port", port, "--config", config]
    command += [model] if model else []
    return Server(command, port, folder / "serve.log", environment)


@dataclass
class Call:
    index: int
    """Which of the bodies was sent."""
    status: int
    seconds: float
    head: bytes
    body: bytes


def load(
    port: int,
    bodies: Sequence[Any],
    clients: int,
    seconds: float,
    *,
    rate: float | None = None,
    token: str = "",
    until: Callable[[], bool] = lambda: False,
) -> list[Call]:
    """POST predictions to loopback for `seconds`, or `until` says to stop. Each client waits for its answer.

    With `rate`, requests leave at that many a second in all, on whichever client is free. HTTP is
    written by hand, because a client library would take much of the cores that are being measured.
    """
    start = f"POST /v1/predict HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token or 'none'}\r\n"
    requests = [
        f"{start}Content-Length: {len(text)}\r\n\r\n{text}".encode() for text in map(json.dumps, bodies)
    ]
    calls: list[Call] = []
    numbers, began = iter(range(10**6)), time.perf_counter()

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.closing(writer):
            for number in numbers:
                due = number / rate if rate else 0
                if max(due, time.perf_counter() - began) > seconds or until():
                    return
                await asyncio.sleep(began + due - time.perf_counter())
                sent, index = time.perf_counter(), number % len(requests)
                writer.write(requests[index])
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                calls.append(Call(index, int(head[9:12]), time.perf_counter() - sent, head, body))

    async def run() -> None:
        await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), seconds + 120)

    asyncio.run(run())
    return calls
