import threading
import time
import warnings

import numpy as np
import pandas as pd
import pytest

from naim_ray import threads
from naim_ray.data.config import DataConfig
from naim_ray.data.images.decoding import to_png
from naim_ray.data.images.scan import scan
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.tables.table import Table


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")


def test_results_come_in_order_from_several_threads_that_read_only_a_little_ahead():
    read, workers = [], set()

    def work(number):
        workers.add(threading.get_ident())
        time.sleep(0.002 * (number % 3))
        return number

    for wanted, found in enumerate(threads.ahead(work, (read.append(n) or n for n in range(100)))):
        assert found == wanted
        assert len(read) <= wanted + 9
    assert len(read) == 100
    assert len(workers) > 1


def test_a_private_clusters_cpus_also_limit_the_commands_own_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    with threads.cores_limited_to(1):
        assert threads.cores() == 1
    assert threads.cores() == threads.machine_cores()


def test_photos_that_are_read_on_threads_give_the_same_scan_and_leave_the_warning_filters(
    tmp_path, monkeypatch
):
    files = list(map(to_png, np.random.default_rng(0).integers(0, 256, (150, 20, 30, 3), np.uint8)))
    files[7] = files[90] = b"no picture"
    table = Table.of(pd.DataFrame({"image": files}), DataConfig(missing_images="keep"))
    filters, threaded = list(warnings.filters), scan(ImageColumn(table, "image"), str(tmp_path / "a"))
    assert warnings.filters == filters
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    plain = scan(ImageColumn(table, "image"), str(tmp_path / "b"))
    np.testing.assert_array_equal(threaded.digests, plain.digests)
    assert sorted(threaded.problems) == [7, 90]
