"""The switches that keep a one-machine Ray, and ONNX Runtime, from calling out. This module imports no Ray."""

import os
import secrets
import site
import sys

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",  # otherwise Ray still posts that reports are off
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else workers under `uv run` build an environment of their own
    "RAY_ENABLE_AUTO_CONNECT": "0",  # else a thread that outlives the session starts a Ray with no switches
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
"""The variables for every Ray that naim-ray starts or joins."""

ONE_MACHINE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # else Ray finds its address by way of 8.8.8.8
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "RAY_worker_niceness": "0",  # by default any other program on the machine starves the workers
}

_TOKEN = secrets.token_hex(32)
"""Ray reads its token once in a process, so all the Rays that a process starts need the same."""


def private_environment(home: str) -> dict[str, str]:
    """Return the variables for a Ray on this machine alone. Set them before Ray is imported.

    Ray probes cloud metadata addresses unless it finds a cluster config in the home folder, so its processes get `home`
    as theirs. Caches and credentials stay where the user's own home has them.
    """
    os.makedirs(home, exist_ok=True)
    with open(os.path.join(home, "ray_bootstrap_config.yaml"), "w", encoding="utf-8") as file:
        file.write("{}\n")
    token = os.path.join(home, ".ray", "auth_token")  # Ray would make one too, and say so on the terminal
    if not os.path.exists(token):
        os.makedirs(os.path.dirname(token), mode=0o700, exist_ok=True)
        with open(os.open(token, os.O_WRONLY | os.O_CREAT, 0o600), "w", encoding="utf-8") as file:
            file.write(_TOKEN)
    own = {
        "XDG_CACHE_HOME": "~/.cache",
        "NAIM_CACHE": "~/.cache/naim-ray",
        "AWS_CONFIG_FILE": "~/.aws/config",
        "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials",
        "PYTHONUSERBASE": site.getuserbase(),
    }
    kept = {name: os.environ.get(name, os.path.expanduser(path)) for name, path in own.items()}
    return {**QUIET, **ONE_MACHINE, **kept, "HOME": home}
