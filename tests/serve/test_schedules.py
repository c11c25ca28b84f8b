from datetime import UTC, datetime, timedelta

import pytest

from naim_ray.serve.config import Schedule
from naim_ray.serve.jobs.audit_store import AuditStore
from naim_ray.serve.jobs.schedules import Scheduler, newest_partition
from naim_ray.serve.jobs.store import JobStore
from naim_ray.serve.releases import Release

NIGHTLY = Schedule(name="nightly", cron="30 2 * * *", timezone="Europe/Berlin", table="/data/table.csv")
START = datetime(2026, 1, 1, tzinfo=UTC)


def tick(state, moment, finish=True):
    """Run a fresh scheduler once, as after a restart, and return the due times of all jobs."""
    jobs = JobStore(str(state))
    Scheduler(str(state), jobs).tick(NIGHTLY, Release("model"), moment)
    for job in jobs.unfinished() if finish else ():
        jobs.update(job, state="done", finished=moment)
    return sorted(name[:13] for name in jobs.names())


def test_a_due_audit_is_queued_once_in_its_time_zone(tmp_path):
    assert tick(tmp_path, START) == tick(tmp_path, START + timedelta(minutes=89)) == []
    for minutes in (90, 90, 91, 600):
        assert tick(tmp_path, START + timedelta(minutes=minutes)) == ["20260101T0130"]


def test_missed_audits_are_caught_up_once(tmp_path):
    tick(tmp_path, START)
    assert (
        tick(tmp_path, START + timedelta(days=9))
        == tick(tmp_path, START + timedelta(days=9))
        == ["20260109T0130"]
    )


def test_a_scheduler_that_died_before_noting_its_job_makes_no_second(tmp_path):
    tick(tmp_path, START)
    before = (marks := tmp_path / "schedules" / "nightly.json").read_bytes()
    tick(tmp_path, START + timedelta(hours=2))
    marks.write_bytes(before)
    assert tick(tmp_path, START + timedelta(hours=3), finish=False) == ["20260101T0130"]
    assert JobStore(str(tmp_path)).unfinished() == []


def test_audits_do_not_pile_up_behind_an_unfinished_one(tmp_path):
    for day in range(5):
        due = tick(tmp_path, START + timedelta(days=day), finish=False)
    assert due == ["20260101T0130"]


@pytest.mark.parametrize(
    ("eve", "expected"),
    [
        (datetime(2026, 3, 28, 12, tzinfo=UTC), ["20260329T0100", "20260330T0030"]),
        (datetime(2026, 10, 24, 12, tzinfo=UTC), ["20261025T0030", "20261026T0130"]),
    ],
)
def test_a_night_in_which_the_clocks_change_has_one_audit(tmp_path, eve, expected):
    for step in range(2 * 48):
        due = tick(tmp_path, eve + timedelta(minutes=30 * step))
    assert due == expected


def test_a_schedules_status_follows_its_runs_and_names_a_damaged_record(tmp_path):
    jobs = JobStore(str(tmp_path))

    def status():
        return Scheduler(str(tmp_path), jobs).status(NIGHTLY, AuditStore(str(tmp_path)), START)

    first = START + timedelta(minutes=90)
    assert (status().next_due, status().last_run) == (first, None)
    tick(tmp_path, START)
    assert (status().next_due, status().last_run) == (first, None)
    tick(tmp_path, first, finish=False)
    assert (status().next_due, status().last_run.state) == (first + timedelta(days=1), "queued")
    jobs.delete(status().last_run.id)
    assert (status().last_run.due, status().last_run.state) == (first, "deleted")
    (tmp_path / "schedules" / "nightly.json").write_text("{")
    assert "nightly.json is damaged" in status().error


def test_the_newest_partition_is_the_last_finished_one_in_natural_order(tmp_path):
    for name in ("month=9/t.csv", "month=10/t.csv", "month=11/_writing", "_temporary/t.csv"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    assert newest_partition(f"{tmp_path}/*/t.csv") == f"{tmp_path}/month=10/t.csv"
    assert newest_partition(f"{tmp_path}/day=*") == f"{tmp_path}/day=*"
