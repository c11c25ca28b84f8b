import contextlib
import select
import socket
import time

import pytest

from benchmarks.service_rig import wait_for
from naim_ray.cli import main
from naim_ray.errors import InputError
from naim_ray.serve.config import ServeConfig
from naim_ray.serve.http.connections import HEADER_SECONDS
from naim_ray.serve.http.guards import check_caller
from naim_ray.serve.http.links import signed
from naim_ray.serve.problems import HttpError
from naim_ray.serve.roots import confined


def status(token=None, server="127.0.0.1", path="/v1/model", **headers):
    try:
        encoded = {name.encode(): value.encode() for name, value in headers.items()}
        check_caller({"path": path, "server": (server, 8000)}, encoded, token)
    except HttpError as problem:
        return problem.status
    return 200


def test_without_a_token_only_loopback_callers_and_our_own_page_are_answered():
    assert status(host="localhost:8000") == status(host="[::1]:8000", server="::1") == 200
    assert status(host="127.0.0.1:8000", origin="http://127.0.0.1:8000") == 200
    assert status(host="localhost:8000", server="192.0.2.1") == 403
    assert status(host="other.example") == 403
    assert status(host="127.0.0.1:8000", origin="https://other.example") == 403


def test_with_a_token_all_but_the_pages_and_readiness_need_it():
    assert status("secret", "192.0.2.1", authorization="Bearer secret") == 200
    assert (
        status("secret")
        == status("secret", authorization="Bearer secrét")
        == status("secret", path="/metrics")
        == 401
    )
    assert status("secret", path="/healthz") == status("secret", path="/") == 200


def test_a_signed_link_admits_a_get_of_its_one_file_until_it_expires():
    def check(url, method="GET", token="secret"):
        path, _, query = url.partition("?")
        check_caller({"path": path, "method": method, "query_string": query.encode()}, {}, token)

    url = signed("/v1/jobs/1/files/a.csv", "secret").url
    check(url)
    for wrong in (
        (url.replace("a.csv", "b.csv"),),
        (url.replace("expires=", "expires=9"),),
        (f"{url}%E2%80%A6",),
        (url, "DELETE"),
        (url, "GET", "a new token"),
    ):
        with pytest.raises(HttpError, match="needs its token"):
            check(*wrong)
    with pytest.raises(HttpError, match="has expired"):
        check(signed("/v1/jobs/1/files/a.csv", "secret", seconds=-1).url)


def test_only_reports_and_files_are_signed(http):
    for path, expected in (("/v1/audits/1/report", 200), ("/v1/audits/1", 422), ("/metrics", 422)):
        assert http.post("/v1/links", json={"path": path}).status_code == expected


@pytest.mark.parametrize(
    "path", ["s3://bucket/database/t.csv", "s3://other/../bucket/data/t.csv", "/bucket/data/t.csv"]
)
def test_a_bucket_root_holds_only_what_lies_below_it(path):
    with pytest.raises(HttpError, match="outside"):
        confined(path, ("s3://bucket/data",))
    assert confined("t.csv", ("s3://bucket/data",)) == "s3://bucket/data/t.csv"


def test_a_wrong_start_is_refused_before_ray_starts(tiny, tmp_path, capsys, monkeypatch):
    def refusal(*words):
        assert main(["serve", *map(str, words), "--state", str(tmp_path / "state")]) == 2
        return capsys.readouterr().err

    monkeypatch.delenv("NAIM_TOKEN", raising=False)
    assert "needs a token" in refusal(tiny.model, "--host", "0.0.0.0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Cannot listen" in refusal(tiny.model, "--port", port)
    assert "holds no finished model" in refusal(tmp_path, "--port", port)
    assert "Name the model" in refusal()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cron": "0 3 * *"}, "no cron"),
        ({"cron": "0 0 31 2 *"}, "no cron"),
        ({"timezone": "Berlin"}, "no time zone"),
    ],
)
def test_a_schedule_that_could_never_run_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        ServeConfig.parse({"schedules": [{"name": "a", "cron": "0 3 * * *", "table": "t.csv"} | change]})


def test_a_caller_that_never_ends_its_headers_is_cut_off_and_an_idle_one_is_not(service):
    whole, started = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", time.monotonic()
    silent, dripping, second, idle = (socket.create_connection(("127.0.0.1", service.port)) for _ in range(4))
    for connection in (second, idle):
        connection.sendall(whole)
        wait_for(lambda c=connection: c.recv(9999).endswith(b"}"))
    waiting = [silent, dripping, second]
    for connection in waiting[1:]:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Slow: ")
    while waiting and time.monotonic() - started < 6 * HEADER_SECONDS:
        closed = select.select(waiting, [], [], 0.5)[0]
        waiting = [each for each in waiting if each not in closed]
        for connection in set(waiting) - {silent}:
            with contextlib.suppress(ConnectionError):
                connection.sendall(b"a")
    assert not waiting
    idle.sendall(whole)
    assert idle.recv(9999).startswith(b"HTTP/1.1 200")
