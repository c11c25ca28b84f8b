"""Which directions a model is served with when none are named."""

import pytest

from benchmarks.service_rig import free_port
from naim_ray.errors import InputError
from naim_ray.serve import launch
from naim_ray.serve.config import Schedule
from naim_ray.serve.releases import Releases
from tests.serve.run_folders import run_folder


@pytest.fixture
def releases(tmp_path):
    return Releases(str(tmp_path / "state"))


@pytest.fixture
def start(naim, releases, monkeypatch):
    """Run `naim serve` until Ray would start, and return what it printed and the release that it stored."""

    def interrupted(*_):
        raise KeyboardInterrupt

    def run(*words):
        status, said = naim("serve", *words, "--state", releases.state, "--port", free_port())
        assert status == 0, said
        return said, releases.history()[-1]

    monkeypatch.setattr(launch, "ray_session", interrupted)
    return run


def test_a_start_takes_the_run_folders_directions_unless_others_are_named(start, releases, tiny, tmp_path):
    run = run_folder(tmp_path / "run", tiny.model, tiny.directions, ["east", "south"])
    for folder in (run, run / "model"):
        said, release = start(folder)
        assert releases.directions(release).names == ["east", "south"] and f"{run}/directions.json" in said
    assert releases.directions(start(run, "--directions", tiny.directions)[1]).names == ["right", "low"]


def test_a_start_without_directions_says_why_and_how_to_get_them(start, tiny, tmp_path):
    run = run_folder(tmp_path / "run", tiny.model, tiny.directions, encoder_id="another")
    file = run / "directions.json"
    for why, then in (
        ("another encoder", lambda: file.write_text("{")),
        ("is damaged", file.unlink),
        ("holds a directions.json", list),
    ):
        said, release = start(run)
        assert release.directions is None and release.note in said
        assert why in said and "naim directions MODEL" in said
        then()
    assert "reads no photo" in start(tiny.plain_model)[0]


def test_a_roll_keeps_the_served_directions_where_the_run_folders_will_not_do(releases, tiny, tmp_path):
    served = releases.install(str(tiny.model), str(tiny.directions))
    run = run_folder(tmp_path / "run", tiny.other_model, tiny.directions, ["east", "south"])
    weekly = Schedule(name="weekly", cron="0 3 * * mon", table="t.csv", audit={"attributes": ["right"]})
    assert releases.install(str(run), None, (), served, (str(run),)).directions != served.directions
    for schedules, root, why in (((weekly,), run, "could not run"), ((), run / "model", "outside")):
        release = releases.install(str(run / "model"), None, schedules, served, (str(root),))
        assert release.directions == served.directions and why in release.note
    with pytest.raises(InputError, match='Schedule "weekly" could not run'):
        releases.install(str(run), None, (weekly,))
