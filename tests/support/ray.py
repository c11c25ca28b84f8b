"""A Ray cluster on this machine, started as a user starts one, offline, and ended by process id."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile

from benchmarks.service_rig import free_port, wait_for
from naim_ray.distributed.offline import private_environment
from tests.support.processes import end

# `ray start --address` refuses under the switch that keeps Ray on loopback, so a node starts as Ray's own
# `cluster_utils` starts one.
_NODE = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
ports = dict(min_worker_port=0, max_worker_port=0, dashboard_agent_listen_port=0)
sizes = dict(num_cpus=int(sys.argv[2]), num_gpus=int(sys.argv[3]), object_store_memory=200_000_000)
node = Node(RayParams(gcs_address=sys.argv[1], node_ip_address="127.0.0.1", **ports, **sizes), head=False)
print("Ray runtime started", flush=True)
signal.pause()
"""


class LocalCluster:
    def __init__(self, home):
        self.home, self.nodes, self.started = home, [], 0
        self.address, self.dashboard = f"127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        self.metrics = f"http://127.0.0.1:{free_port()}"
        self.environment = os.environ | private_environment(home)
        self.driver_environment = self.environment | {"RAY_ADDRESS": self.address}

    def _start(self, command, environment=None):
        self.started += 1
        path = os.path.join(self.home, f"node-{self.started}.log")
        with open(path, "w") as log:
            node = subprocess.Popen(
                command, env=self.environment | (environment or {}), stdout=log, stderr=log
            )
        self.nodes.append(node)

        def started():
            with open(path) as log:
                printed = log.read()
            assert node.poll() is None, printed
            return "Ray runtime started" in printed

        wait_for(started)
        return node

    def start_head(self, cpus, gpus, jobs):
        ports = ("dashboard-agent-listen", "dashboard-agent-grpc", "ray-client-server")
        flags = ["--head", f"--port={self.address.split(':')[1]}", f"--num-cpus={cpus}", f"--num-gpus={gpus}"]
        flags += [f"--include-dashboard={jobs}", "--dashboard-host=127.0.0.1", "--disable-usage-stats"]
        flags += [f"--dashboard-port={self.dashboard.rsplit(':', 1)[1]}", f"--temp-dir={self.home}"]
        flags += [f"--metrics-export-port={self.metrics.rsplit(':', 1)[1]}"]
        flags += [*(f"--{name}-port={free_port()}" for name in ports), "--object-store-memory=300000000"]
        flags += ["--min-worker-port=0", "--max-worker-port=0", "--node-ip-address=127.0.0.1", "--block"]
        return self._start(["ray", "start", *flags])

    def add_node(self, cpus=2, gpus=0, prefix=(), environment=None):
        return self._start(
            [*prefix, sys.executable, "-c", _NODE, self.address, str(cpus), str(gpus)], environment
        )

    def kill_node(self, node):
        self.nodes.remove(node)
        end(node)


@contextlib.contextmanager
def ray_head(cpus=2, gpus=0, jobs=False, environment=None):
    """With `jobs`, the head also takes `ray job submit` at its `dashboard` address."""
    cluster = LocalCluster(tempfile.mkdtemp(prefix="naim-", dir="/tmp"))
    cluster.environment |= environment or {}
    try:
        cluster.start_head(cpus, gpus, jobs)
        yield cluster
    finally:
        for node in cluster.nodes[::-1]:
            cluster.kill_node(node)
        shutil.rmtree(cluster.home, ignore_errors=True)
