import os
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

from naim_ray.distributed.offline import ONE_MACHINE, QUIET
from naim_ray.encoders import code_cache

os.environ.update(
    QUIET | ONE_MACHINE | {"AWS_EC2_METADATA_DISABLED": "true", "MLFLOW_DISABLE_TELEMETRY": "true"}
)
os.environ.pop("RAY_ADDRESS", None)
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def _group(path):
    return path.name if path.parent == Path(__file__).parent else path.parent.name


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share a service, a cluster or a trained model, so one process runs them all."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item.path)))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """The user's cache could answer for an encoder or an import that no longer works."""
    os.environ["NAIM_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop(code_cache.LIMIT_VARIABLE, None)


@pytest.fixture(autouse=True)
def _no_codes_of_other_tests(_own_cache):
    code_cache.clear()


@pytest.fixture(scope="session")
def shared():
    """The folder with `data/`, which holds real tables and photos that may not be part of the project."""
    folder = Path(os.environ.get("NAIM_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"the real data is not in {folder}; set NAIM_SHARED to the folder that holds it")
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    from tests.support.tiny import make_tiny

    return make_tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def listings(tiny, tmp_path_factory):
    from tests.support.listings import make_listings

    return make_listings(tiny, tmp_path_factory.mktemp("listings"))


def _enter_release(name, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "stored" / name / "release.tar.xz") as archive:
        archive.extractall(folder := tmp_path / "released", filter="data")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The working folder, holding all that the first release stored (scripts/freeze_release.py)."""
    return _enter_release("v1", tmp_path, monkeypatch)


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    """The same for the second release, whose models hold their examples themselves."""
    return _enter_release("v2", tmp_path, monkeypatch)


@pytest.fixture
def naim(capsys):
    """Run a command in this process, and give its status and all that it printed."""
    from naim_ray.cli import main

    def run(*flags):
        status = main([str(flag) for flag in flags])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


@pytest.fixture
def planted_reader(monkeypatch):
    """Stands in for SigLIP on generated squares: "on the right" fits those, and any other phrase fits at random."""
    from tests.support.reader import phrase_reader

    monkeypatch.setattr("naim_ray.workflows.described_photos.phrase_reader", phrase_reader)


@pytest.fixture(scope="session")
def marked(tmp_path_factory):
    from tests.support.marked import make_marked

    return make_marked(tmp_path_factory.mktemp("marked"))


@pytest.fixture(scope="session")
def shops():
    from tests.support.shops import make_shops

    return make_shops()


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    from tests.support.scenes import make_scenes

    return make_scenes(tmp_path_factory.mktemp("scenes"))
