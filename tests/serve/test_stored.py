"""The state folder under stored/ was written by the first release. Every later one must read it."""

import json
import re
import shutil
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from naim_ray.bundle import store
from naim_ray.io.lease import BusyError
from naim_ray.serve.config import ServeConfig
from naim_ray.serve.jobs.audit_store import AuditStore
from naim_ray.serve.jobs.messages import JOB_REQUEST
from naim_ray.serve.jobs.records import CURSOR_PATTERN
from naim_ray.serve.jobs.runner import MOST_STARTS, JobRunner
from naim_ray.serve.jobs.store import JobStore, now
from naim_ray.serve.problems import HttpError
from naim_ray.serve.releases import Releases
from tests.support.users_files import plant, untouched


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored", tmp_path / "state")


def runner(state, **settings):
    config, state = ServeConfig.parse({"state": str(state), **settings}), str(state)
    executor = SimpleNamespace(config=config, audits=AuditStore(state), releases=Releases(state))
    return JobRunner(JobStore(state), None, executor)


def test_a_stored_job_audit_and_release_open(state):
    [job], [release] = JobStore(str(state)).all(), Releases(str(state)).history()
    audit = AuditStore(str(state)).whole(job.id)
    assert (job.state, job.schedule, job.release) == ("done", "yearly", release)
    assert JOB_REQUEST.validate_python(job.request).audit.threshold == 0.05
    assert audit.attributes["right"].effect == audit.record["attributes"]["right"]["effect"]
    assert (audit.scale.link, audit.scale.changed) == ("identity", "y")


@pytest.mark.parametrize("kind", [JobStore, AuditStore])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda record: json.dumps(record)[:50], "is damaged"),
        (lambda record: json.dumps(record | {"model": None}), "is damaged"),
        (lambda record: json.dumps(record | {"format_version": 99}), "Upgrade naim-ray"),
    ],
)
def test_a_damaged_or_newer_record_is_refused_by_name_and_can_be_deleted(state, kind, spoil, message):
    records = kind(str(state))
    [name] = records.names()
    file = Path(records.folder(name, records.record))
    file.write_text(spoil(json.loads(file.read_text())))
    with pytest.raises(HttpError) as refusal:
        records.get(name)
    assert message in refusal.value.message and str(file) in refusal.value.message
    assert records.page(10, None, bool).unreadable == [refusal.value.message]
    records.delete(name)
    assert records.names() == []


def test_an_audit_that_was_edited_is_refused(state):
    [file] = state.glob("audits/*/audit.json")
    file.write_text(file.read_text().replace("right", "wrong"))
    with pytest.raises(HttpError, match=r"audit\.json does not match its checksum"):
        AuditStore(str(state)).whole(file.parent.name)


def test_audits_are_listed_by_their_finish_and_a_cursor_outlives_its_audit(state):
    audits = AuditStore(str(state))
    [first] = audits.names()
    for year, finished in (("2000", "2099"), ("2090", "2098")):
        copy = shutil.copytree(state / "audits" / first, state / "audits" / f"{year}{first[4:]}")
        record = json.loads((copy / "manifest.json").read_text())
        record |= {"id": copy.name, "finished": f"{finished}-01-01T00:00:00Z"}
        (copy / "manifest.json").write_text(json.dumps(record))
    assert [audit.id[:4] for audit in audits.all()] == ["2000", "2090", first[:4]]
    page = audits.page(1, None, bool)
    assert audits.newest() == {"yearly": page.items[0]} and re.fullmatch(CURSOR_PATTERN, page.next)
    audits.delete(page.items[0].id)
    assert audits.page(5, page.next, bool).items == audits.all()


def test_retention_deletes_old_jobs_and_audits_but_not_a_schedules_last_audit(state):
    [job] = JobStore(str(state)).all()
    older = shutil.copytree(state / "audits" / job.id, state / "audits" / f"1999{job.id[4:]}")
    (older / "manifest.json").write_text((older / "manifest.json").read_text().replace(job.id, older.name))
    sweep = runner(state, job_retention_days=7, audit_retention_days=30).sweep
    for days, jobs, audits in ((6, 1, 2), (8, 0, 2), (31, 0, 1)):
        sweep(job.finished + timedelta(days=days))
        assert (len(list(state.glob("jobs/*"))), len(list(state.glob("audits/*")))) == (jobs, audits)
    assert [each.name for each in state.glob("audits/*")] == [job.id]


def test_a_schedules_last_failure_outlasts_the_retention_but_its_files_do_not(state):
    jobs = JobStore(str(state))
    job = jobs.update(jobs.all()[0], state="failed", error="There is no table.")
    plant(state, [f"jobs/{job.id}/out/work/codes"])
    schedule = {"name": "yearly", "cron": "0 0 1 1 *", "table": "t.csv"}
    runner(state, schedules=[schedule]).sweep(later := job.finished + timedelta(days=8))
    assert [each.name for each in state.glob("jobs/*/*")] == ["job.json"]
    runner(state).sweep(later)
    assert jobs.names() == []


def test_the_sweep_deletes_the_services_own_copies_and_nothing_else(released):
    """The state folder is the first release's, and the user keeps models and directions in it too."""
    state, releases = released / "state", Releases(str(released / "state"))
    first, second = releases.history()
    theirs = [
        store.load(f"models/{name}-paper") for name in ("gamma", "binary", "poisson", "tweedie", "quantile")
    ]
    own_copy = shutil.copytree(theirs[0].folder, state / "models" / theirs[0].id)
    kept = plant(
        state, ["models/mine/weights.bin", "directions/north.json", f"models/{first.model}/notes.txt"]
    )
    for model in [*theirs, store.load("models/gamma-default")]:
        releases.activate(releases.install(model.folder, None))
    runner(state, job_retention_days=None).sweep(now())
    served = {release.model for release in releases.history()}
    assert {each.name for each in state.glob("models/*")} == served | {"mine", theirs[0].id, first.model}
    assert [each.name for each in state.glob("directions/*")] == ["north.json"] and second.directions
    assert [each.name for each in (state / "models" / first.model).iterdir()] == ["notes.txt"]
    assert untouched(kept) and store.load(own_copy).id == theirs[0].id


def test_cancelling_a_job_that_has_just_finished_keeps_its_results(released):
    jobs = JobStore("state")
    for job in jobs.all():
        assert jobs.cancel(job.id) == job
        assert job.files and all(Path(jobs.folder(job.id, "out", name)).exists() for name in job.files)


def test_a_job_that_keeps_killing_its_process_is_given_up(state):
    jobs = JobStore(str(state))
    job = jobs.update(jobs.all()[0], state="running", finished=None, attempts=MOST_STARTS)
    assert runner(state).run_next()
    assert jobs.get(job.id).state == "failed"


@pytest.mark.parametrize(("schedule", "runs"), [("yearly", True), (None, False)])
def test_the_last_lane_is_kept_for_scheduled_audits(state, schedule, runs):
    jobs, queue = JobStore(str(state)), runner(state, jobs_at_once=1)
    jobs.update(jobs.all()[0], state="queued", finished=None, schedule=schedule)
    queue._executor.run = lambda job, out, progress: {}
    assert queue.run_next(lane=1) == runs


def test_a_runner_that_has_lost_its_lease_leaves_the_job_to_its_successor(state):
    jobs, queue = JobStore(str(state)), runner(state)
    job = jobs.update(jobs.all()[0], state="queued", finished=None)
    queue._executor.run = lambda job, out, progress: setattr(queue, "_lost_lease", True)
    with pytest.raises(BusyError):
        queue.run_next()
    assert jobs.get(job.id).finished is None
