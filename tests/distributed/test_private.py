import json
import os
import re
import subprocess
import sys

import pytest

from naim_ray.distributed.offline import ONE_MACHINE, QUIET
from tests.support.processes import marked
from tests.support.tools import tool

pytestmark = pytest.mark.long


def test_a_private_ray_sends_nothing_out_prints_no_noise_and_leaves_no_process(tiny, tmp_path):
    """The command gets none of the switches from its environment, so it has to set them itself."""
    environment = {name: value for name, value in os.environ.items() if name not in QUIET | ONE_MACHINE}
    trace = [
        tool("strace"),
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,sendto,sendmsg",
        "-o",
        tmp_path / "trace",
    ]
    command = [
        *trace,
        "naim",
        "remedy",
        tiny.model,
        "--table",
        tiny.table,
        "--attributes",
        "right",
        "--set",
        "ray.fit_workers=1",
        "--out",
        tmp_path / "run",
    ]
    done = subprocess.run(command, env=environment | {"MARK": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    addresses = set(
        re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text())
    )
    assert addresses and all(re.match(r"(::ffff:)?127\.|::1$|::$|0\.0\.0\.0$", each) for each in addresses), (
        addresses
    )
    assert not re.search(r"INFO|WARNING|pid=|\.cc:", done.stdout + done.stderr)
    assert "INFO" in (tmp_path / "run/ray.log").read_text()
    assert not marked(tmp_path)

    # The traced command is a remedy, which runs Ray Data and Ray Train as training does.
    right = json.loads((tmp_path / "run/remedy.json").read_text())["attributes"]["right"]
    assert abs(right["image_gap"]["after"]["effect"]) < 0.2 * right["image_gap"]["before"]["effect"]


def test_one_program_can_start_one_private_ray_after_another():
    program = """
from naim_ray.distributed.session import RayConfig
from naim_ray.distributed.session import ray_session
from tests.support.tools import tool
for number in range(2):
    with ray_session(RayConfig(cpus=1)):
        import ray
        print(ray.get(ray.put(number)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["0", "1"], done.stderr
