"""Ray Data runs a part again after an error or a crash, but not for ever."""

import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.long
PROGRAM = """
import os, sys, time
from naim_ray.distributed.cluster import Cluster, RayConfig
from naim_ray.errors import InputError

def task(kind, path):
    with open(path, "a") as file:
        file.write("x")
    if kind == "crash":
        os._exit(1)
    if kind == "wrong input":
        raise InputError("wrong")
    if kind == "error" or (kind == "passing error" and os.path.getsize(path) == 1):
        raise ConnectionError("reset")
    time.sleep(2 * (kind == "slow"))

with Cluster(RayConfig(max_failures=1), sys.argv[1] + "/work") as cluster:
    for kind in ("slow", "passing error", "wrong input", "error", "crash"):
        path = os.path.join(sys.argv[1], kind)
        try:
            list(cluster.run(task, [(kind, path)]))
            print("=", kind, "done", os.path.getsize(path))
        except Exception:
            print("=", kind, "failed", os.path.getsize(path))
"""


def test_a_part_is_tried_again_up_to_max_failures_times_and_may_take_any_time(head, tmp_path):
    impatient = head.driver_environment | {"RAY_DATA_EXECUTION_NO_PROGRESS_TIMEOUT_S": "1"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path], env=impatient, capture_output=True, text=True, timeout=600
    )
    expected = [
        "slow done 1",
        "passing error done 2",
        "wrong input failed 1",
        "error failed 2",
        "crash failed 2",
    ]
    assert re.findall("^= (.*)", done.stdout, re.MULTILINE) == expected, done.stderr
