"""Tests what an object store does differently from a disk, against a real S3 server."""

import contextlib
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from naim_ray.bundle import store
from naim_ray.io import lease, s3, storage
from naim_ray.serve.jobs.messages import PredictJob
from naim_ray.serve.jobs.store import JobStore
from naim_ray.serve.releases import Release
from tests.support.processes import end
from tests.support.s3 import s3_server

pytestmark = pytest.mark.long
HOLDER = """
import sys
from naim_ray.io import lease
from naim_ray.io.ownership.destination import Destination
lease._RENEW_SECONDS, lease._EXPIRY_SECONDS = 0.2, 2
try:
    with lease.exclusive(sys.argv[1]):
        print("held", flush=True)
        input()
        with Destination(sys.argv[1], ["result"]).staged():
            pass
except lease.BusyError:
    print("lost")
"""


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as uri:
        yield uri


@pytest.fixture
def quick_leases(monkeypatch):
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 0.2)
    monkeypatch.setattr(lease, "_EXPIRY_SECONDS", 2)


@pytest.mark.slow
def test_a_holder_that_stalled_neither_renews_nor_releases_nor_publishes(bucket, quick_leases):
    command = [sys.executable, "-c", HOLDER, folder := f"{bucket}/stalled"]
    holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    try:
        assert holder.stdout.readline() == "held\n"
        with pytest.raises(lease.BusyError), lease.exclusive(folder):
            pass
        holder.send_signal(signal.SIGSTOP)
        with lease.exclusive(folder):
            holder.send_signal(signal.SIGCONT)
            assert holder.communicate("\n", 60)[0] == "lost\n"
            lease.check_held(folder)
            with pytest.raises(lease.BusyError), lease.exclusive(folder):
                pass
        assert storage.read_bytes(f"{folder}/.lock") == b""
    finally:
        end(holder)


def test_one_of_many_that_ask_at_once_gets_the_lease(bucket, quick_leases):
    over = threading.Barrier(4, timeout=60)

    def ask(_):
        with contextlib.suppress(lease.BusyError), lease.exclusive(f"{bucket}/race"):
            over.wait()
            return 1
        over.wait()
        return 0

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(ask, range(4))) == 1


def test_without_conditional_writes_a_rivals_write_is_seen_at_once_or_at_the_next_look(bucket, monkeypatch):
    monkeypatch.setattr(storage, "is_s3", lambda _: False)
    write, rival = storage.write_bytes, b'{"host": "another", "pid": 1}'
    with monkeypatch.context() as patch:
        patch.setattr(storage, "write_bytes", lambda path, _: write(path, rival))
        with pytest.raises(lease.BusyError), lease.exclusive(f"{bucket}/prompt"):
            pass

    monkeypatch.setattr(lease, "_EXPIRY_SECONDS", 0)
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 600)
    with lease.exclusive(folder := f"{bucket}/late"):
        lease.check_held(folder)
        write(f"{folder}/.lock", rival)
        with pytest.raises(lease.BusyError):
            lease.check_held(folder)
    assert storage.read_bytes(f"{folder}/.lock") == rival


def test_a_large_file_takes_its_place_by_a_copy_in_parts(bucket, monkeypatch):
    monkeypatch.setattr(s3, "ONE_COPY_BYTES", 8_000_000)
    content, calls = np.random.default_rng(0).bytes(20_000_000), []
    s3._client().meta.events.register("before-call.s3", lambda model, **_: calls.append(model.name))
    storage.write_bytes(f"{bucket}/large/file", content)
    assert calls.count("UploadPartCopy") == 3 and storage.read_bytes(f"{bucket}/large/file") == content
    assert [
        each["Key"] for each in s3._client().list_objects_v2(Bucket="bucket", Prefix="large/f")["Contents"]
    ] == ["large/file"]


def test_wherever_replacing_a_model_is_cut_short_a_whole_one_opens(bucket, tiny, monkeypatch):
    old, new, folder = store.load(tiny.plain_model), store.load(tiny.plain_model), f"{bucket}/run/model"
    new.additive.intercept = new.additive.intercept + 1
    store.save(old, folder)
    move, seen = storage.move, set()

    def cut_short(source, target):
        seen.add(store.load(f"{bucket}/run").id)
        if target.endswith("run/model/manifest.json"):
            raise KeyboardInterrupt
        move(source, target)

    for _ in range(2):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(storage, "move", cut_short)
            store.save(new, folder)
        assert {store.load(folder).id} == seen == {old.id}
    store.save(new, folder)
    assert store.load(folder).id == new.id != old.id
    assert storage.children(f"{bucket}/run") == ["model"]


def test_a_job_that_is_rewritten_while_it_is_read_is_never_damaged(bucket):
    jobs = JobStore(f"{bucket}/state")
    job = jobs.submit(PredictJob(kind="predict", table="t.csv"), Release("model"), "key")
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(lambda: [jobs.update(job, error="x" * (n % 7 * 300)) for n in range(100)])
        while not writing.done():
            assert JobStore(f"{bucket}/state").get(job.id).state == "queued"
    assert len(writing.result()) == 100
