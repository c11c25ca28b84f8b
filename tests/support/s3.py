"""A real S3 server on loopback: SeaweedFS."""

import contextlib
import json
import os
import subprocess
from unittest import mock

import httpx
from pyarrow import fs

from benchmarks.service_rig import free_port, wait_for
from tests.support.processes import end
from tests.support.tools import tool


def _stores(system):
    with contextlib.suppress(OSError):
        with system.open_output_stream("bucket/probe") as file:
            file.write(bytes(100_000))
        system.delete_file("bucket/probe")
        return True


@contextlib.contextmanager
def s3_server(folder):
    """Yields the URI of an empty bucket. The environment names the server for as long as it runs."""
    tool("weed")
    folder.mkdir(parents=True, exist_ok=True)
    keys = {"accessKey": "test", "secretKey": "test-secret"}
    identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}"]
    command += [f"-s3.config={folder / 's3.json'}", "-master.volumeSizeLimitMB=256", "-volume.max=30"]
    command += [
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_REGION": "us-east-1",
        "NAIM_CACHE": str(folder / "cache"),
    }

    def answers():
        assert server.poll() is None, (folder / "log").read_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(endpoint, trust_env=False).status_code < 500

    with open(folder / "log", "w") as log, mock.patch.dict(os.environ, environment):
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            wait_for(answers, every=0.3)
            admin = fs.S3FileSystem(
                endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True
            )
            admin.create_dir("bucket")
            wait_for(lambda: _stores(admin), every=0.5)
            yield "s3://bucket"
        finally:
            end(server)
