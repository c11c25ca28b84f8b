"""Running a plain training loop on Ray Train's workers.

The loops keep their own checkpoints in the run folder, so Train's restart after a lost worker and
the user's rerun after a lost driver resume in the same way.
"""

import contextlib
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any

import ray
import ray.train
from ray.train.torch import TorchTrainer, get_device
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from naim_ray.cuda import cpu_only
from naim_ray.distributed.capacity import WorkerResources
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.failures import is_final
from naim_ray.distributed.mailbox import Mailbox
from naim_ray.distributed.rendezvous import rendezvous
from naim_ray.distributed.reporting import Reporter, ToDriver
from naim_ray.distributed.tracking import Loss
from naim_ray.io import storage
from naim_ray.progress import OnLosses, Progress, silent

_START_SECONDS = 5
Loop = Callable[[str, Progress, OnLosses], None]
"""The function that every worker runs, given its device. `torch.distributed` is set up by then."""


def _work(shared: dict[str, Any]) -> None:
    import torch
    from threadpoolctl import threadpool_limits

    mailbox, threads, posted_at = shared["mailbox"], shared["threads"], 0.0

    def progress(done: int, total: int, note: str) -> None:
        nonlocal posted_at
        if done in (0, total) or time.monotonic() - posted_at > 0.4:
            posted_at = time.monotonic()
            mailbox.post.remote(progress=(done, total, note))

    torch.set_num_threads(threads)
    threadpool_limits(threads)
    is_first_worker = ray.train.get_context().get_world_rank() == 0
    try:
        device = str(get_device()) if shared["cuda"] else "cpu"
        with torch.cuda.device(device) if shared["cuda"] else cpu_only():
            ray.get(shared["loop"])(device, progress if is_first_worker else silent, reporter := Reporter())
        reporter.flush()
    except Exception as error:
        if not is_final(error):
            raise
        ray.get(mailbox.post.remote(failure=error))
    ray.get(mailbox.post.remote())  # calls arrive in order, so the last progress is there by now


@contextlib.contextmanager
def _interrupt_after_start(outcome: Future[None]) -> Iterator[None]:
    """Delay Ctrl-C until Train has started. Ray aborts if it shuts down while another thread submits work."""
    settled = time.monotonic() + _START_SECONDS
    try:
        yield
    except KeyboardInterrupt:
        wait([outcome], timeout=max(0, settled - time.monotonic()))
        raise


def run_on_workers(
    loop: Loop, resources: WorkerResources, cluster: Cluster, progress: Progress = silent
) -> None:
    work = cluster.work
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    mailbox: Any = ray.remote(Mailbox).options(num_cpus=0, scheduling_strategy=here).remote()
    system, inner = storage.resolve(storage.join(work, "ray"))
    meeting = tempfile.TemporaryDirectory(prefix="naim-")
    trainer = TorchTrainer(
        _work,
        torch_config=rendezvous(resources.cuda, meeting.name),
        train_loop_config={
            "loop": ray.put(loop),
            "mailbox": mailbox,
            "threads": max(1, int(resources.cpus)),
            "cuda": resources.cuda,
        },
        scaling_config=ray.train.ScalingConfig(
            num_workers=resources.workers,
            use_gpu=resources.on_gpus,
            resources_per_worker={"CPU": resources.cpus},
        ),
        run_config=ray.train.RunConfig(
            name=uuid.uuid4().hex,  # under a known name, Train would return the earlier result
            storage_path=inner,
            storage_filesystem=system,
            failure_config=ray.train.FailureConfig(max_failures=cluster.config.max_failures),
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
            callbacks=[ToDriver(mailbox)],  # type: ignore[list-item]  # the stubs are those of Train v1
        ),
    )
    outcome: Future[None] = Future()

    def fit() -> None:
        try:
            trainer.fit()
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    # On the main thread, Train would take over Ctrl-C and exit with 0.
    threading.Thread(target=fit, daemon=True).start()
    with meeting, _interrupt_after_start(outcome):
        ended = False
        while not ended:
            ended = bool(wait([outcome], timeout=0.5).done)
            mail: Any = ray.get(mailbox.collect.remote())
            if "failure" in mail:
                raise mail["failure"]
            if "progress" in mail:
                progress(*mail["progress"])
            cluster.tracker.log([Loss(*each) for each in mail.get("losses", ())])
    outcome.result()
    storage.remove(storage.join(work, "ray"))
