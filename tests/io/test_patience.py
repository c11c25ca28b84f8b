"""Both S3 clients wait for a server on loopback that is slow or busy."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from naim_ray.io import s3, storage


class OneObject(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.signatures.append(self.headers["Authorization"])
        time.sleep(self.server.pauses.pop() if self.server.pauses else 0)
        status = self.server.statuses.pop() if self.server.statuses else 200
        self.send_response(status)
        self.send_header("Content-Length", "2")
        self.send_header("ETag", '"tag"')
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), OneObject) as started:
        started.signatures, started.pauses, started.statuses = [], [], []
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{started.server_port}")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "test")
        for name in ("AWS_REGION", "AWS_DEFAULT_REGION"):
            monkeypatch.delenv(name, raising=False)
        threading.Thread(target=started.serve_forever, args=(0.01,), daemon=True).start()
        yield started
        started.shutdown()


def test_a_silent_server_is_waited_for(server):
    server.pauses = [6]
    assert storage.info("s3://bucket/file").size == 2 and len(server.signatures) == 1


def test_a_busy_server_is_asked_again(server):
    server.statuses = [503] * 6
    assert storage.read_json("s3://bucket/file") == {}


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
def test_both_clients_sign_for_the_same_region(server, monkeypatch, variable):
    monkeypatch.setenv(variable, "eu-north-1")
    assert storage.read_bytes("s3://bucket/file") == s3.read_tagged("s3://bucket/file")[0]
    assert {each.split("/")[2] for each in server.signatures} == {"eu-north-1"}


def test_deeply_nested_json_is_refused_as_damaged(tmp_path):
    (tmp_path / "deep.json").write_text("[" * 100_000)
    with pytest.raises(ValueError, match="nested too deeply"):
        storage.read_json(tmp_path / "deep.json")
