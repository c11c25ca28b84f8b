"""Connecting a command to Ray: to the cluster that it runs in, or to a private one that it starts and stops."""

import contextlib
import glob
import logging
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from typing import Any

import psutil

from naim_ray.distributed.config import RayConfig
from naim_ray.distributed.offline import QUIET, private_environment
from naim_ray.errors import InputError
from naim_ray.io import storage

_NO_NOISE = {
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
}
_LOGGERS = ("ray", "ray.data", "ray.train", "ray.tune", "ray.serve", "py.warnings")


def cluster_address(config: RayConfig) -> str | None:
    """Return the address of the cluster to join, if there is one. Ray sets RAY_ADDRESS inside a job."""
    return config.address or os.environ.get("RAY_ADDRESS")


def _divert_logs(path: str) -> None:
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setLevel(logging.INFO)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.captureWarnings(True)
    for name in _LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False


def _end(processes: list[psutil.Process]) -> None:
    """End the processes that this session started. Workers and agents outlive `ray.shutdown` by some seconds."""
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=5)


@contextlib.contextmanager
def ray_session(config: RayConfig, log: str | None = None, **init: Any) -> Iterator[None]:
    """Connect to Ray for the length of the block. Ray's own messages go to the file `log`.

    Enter this before importing Ray: some of its switches are read on import. `init` goes to
    `ray.init` for a private cluster.
    """
    address, before = cluster_address(config), dict(os.environ)
    # Ray's sockets live here, and a socket's path may have about 100 characters.
    scratch = tempfile.mkdtemp(prefix="naim-", dir="/tmp" if os.path.isdir("/tmp") else None)
    os.environ.update(_NO_NOISE | (QUIET if address else private_environment(scratch)))
    import ray

    if ray.is_initialized():  # the caller has started Ray, and will stop it
        _restore(before, scratch)
        yield
        return
    import ray.data  # each of Ray's libraries sets up its logging on import

    others = set(psutil.Process().children(recursive=True))
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        _divert_logs(os.path.join(scratch, "driver.log"))
        options: dict[str, Any] = {"configure_logging": False, "log_to_driver": False}
        if address:
            try:
                ray.init(address, **options)
            except ConnectionError as error:
                raise InputError(f"Cannot reach the Ray cluster at {address}: {error}") from None
        else:
            options |= {"num_cpus": config.cpus, "num_gpus": config.gpus, "include_dashboard": False} | init
            ray.init("local", _node_ip_address="127.0.0.1", _temp_dir=scratch, **options)
        signal.signal(signal.SIGTERM, on_terminate)
        yield
    finally:
        started = [each for each in psutil.Process().children(recursive=True) if each not in others]
        ray.shutdown()
        _end(started)
        logging.captureWarnings(False)
        if log:
            with contextlib.suppress(OSError):  # a full disk must not hide the error that it caused
                _keep_logs(scratch, log)
        _restore(before, scratch)


def _keep_logs(scratch: str, log: str) -> None:
    """Gather the driver's log and the workers' error output in one file."""
    workers = glob.glob(os.path.join(scratch, "session_latest", "logs", "worker-*.err"))
    with storage.open_output(log) as file:
        for path in [os.path.join(scratch, "driver.log"), *sorted(workers)]:
            file.write(f"==> {os.path.basename(path)} <==\n".encode() + storage.read_bytes(path))


def _restore(environment: dict[str, str], scratch: str) -> None:
    os.environ.clear()
    os.environ.update(environment)
    shutil.rmtree(scratch, ignore_errors=True)
