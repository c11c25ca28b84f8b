import io

import pandas as pd
import pytest
from PIL import Image

from benchmarks.service_rig import wait_for
from naim_ray.client import ServiceError
from tests.support.users_files import plant, untouched


def finished(client, kind, table, **options):
    job = client.wait(client.submit(kind, table, **options)["id"], 300)
    assert job["state"] == "done", job["error"]
    return job


def test_a_predict_job_equals_local_and_can_be_deleted(client, service, data):
    job = finished(client, "predict", "short.csv", keep=["line"], out="results", interval=0.8)
    served = pd.read_parquet(io.BytesIO(client.download(job["id"], "predictions.parquet")))
    assert (job["model"], job["result"]["rows"], job["files"]) == (data.first, 40, ["predictions.parquet"])
    pd.testing.assert_frame_equal(served, pd.read_parquet(data.root / "results" / "predictions.parquet"))
    assert served.pop("line").astype(int).tolist() == list(range(40))
    pd.testing.assert_frame_equal(served, data.local[data.first], atol=1e-5)
    with pytest.raises(ServiceError, match="404"):
        client.download(job["id"], "job.json")
    client.delete(job["id"])
    assert not (service.state / "jobs" / job["id"]).exists()
    assert (data.root / "results" / "predictions.parquet").exists()


def test_a_job_with_an_impossible_interval_is_refused_at_once(client):
    with pytest.raises(ServiceError, match=r"422.*Choose a lower level"):
        client.submit("predict", "short.csv", interval=0.99999)


def test_an_interpolate_job_gives_each_rows_path_or_its_problem(client, data):
    pairs = data.frame.head(18).assign(to=data.frame["image"][20])
    pairs.loc[5, "to"] = "table.csv"
    pairs.to_csv(data.root / "pairs.csv", index=False)
    job = finished(
        client, "interpolate", "pairs.csv", to_column="to", steps=3, data={"missing_images": "drop"}
    )
    paths = pd.read_parquet(io.BytesIO(client.download(job["id"], "paths.parquet")))
    assert job["result"]["rows"] == 17
    assert paths.groupby("row").size().to_dict() == {row: 1 if row == 7 else 3 for row in range(2, 20)}
    assert '"to" is not a picture' in paths.loc[paths["row"] == 7, "problem"].item()
    direct = client.interpolate(data.photos[17], data.photos[20], steps=3, frames=False)
    assert paths.loc[paths["row"] == 19, "effect"].tolist() == pytest.approx(direct["effect"], abs=1e-5)
    strip = Image.open(io.BytesIO(client.download(job["id"], "frames/19.png")))
    assert strip.width == 3 * strip.height


def test_a_long_job_shows_progress_leaves_room_for_people_and_can_be_cancelled(client, service, data):
    pd.concat([data.frame] * 30).to_csv(data.root / "long.csv", index=False)
    long = client.submit("interpolate", "long.csv", to_image=str(data.photos[0]), steps=2)["id"]
    wait_for(lambda: client.job(long)["progress"]["done"] > 0, 300)
    assert finished(client, "predict", "short.csv")["result"]["rows"] == 40
    second, queued = (
        client.submit("interpolate", "long.csv", to_image=str(data.photos[0]), steps=2)["id"]
        for _ in range(2)
    )
    wait_for(lambda: client.job(second)["state"] == "running")
    assert len(client.interpolate(*data.photos[:2], steps=2)["frames"]) == 2
    assert client.job(long)["state"] == "running"
    client.delete(queued)
    assert (client.job(queued)["state"], client.job(queued)["attempts"]) == ("cancelled", 0)
    client.cancel(second)
    client.cancel(long)
    assert client.wait(second, 60)["state"] == "cancelled"
    job = client.wait(long, 60)
    assert job["state"] == "cancelled"
    assert job["progress"]["done"] < job["progress"]["total"] == 30 * len(data.frame)


def test_a_job_audits_edits_and_reads_no_overlay_outside_the_roots(client, data, tmp_path):
    for folder in (data.root, tmp_path):
        Image.new("RGBA", (8, 8), (255, 255, 255, 10)).save(folder / "veil.png")
    audit = {"edits": ["mirror"], "overlays": ["veil.png"], "filmstrips": False}
    job = finished(client, "shift", "short.csv", audit=audit)
    assert set(job["result"]["edits"]) == {"mirror", "veil"} and job["result"]["edits"]["mirror"]["low"]
    for wrong, why in (
        ({"overlays": [str(tmp_path / "veil.png")]}, "403"),
        ({"edits": ["blurr"]}, '422.*"blur"'),
    ):
        with pytest.raises(ServiceError, match=why):
            client.submit("audit", "short.csv", audit=wrong)


def test_a_missed_schedule_is_caught_up_once_and_a_shift_agrees_with_it(client, http, scheduled_audit):
    assert [audit["id"] for audit in client.audits("yearly")] == [scheduled_audit["id"]]
    assert scheduled_audit["verdict"] in ("pass", "fail", "inconclusive")
    assert "right" in http.get(f"/v1/audits/{scheduled_audit['id']}/report").text
    shift = finished(client, "shift", "table.csv", audit={"filmstrips": False})
    assert shift["result"]["verdict"] is None
    effect = scheduled_audit["record"]["attributes"]["right"]["effect"]
    assert shift["result"]["attributes"]["right"]["effect"] == pytest.approx(effect)
    assert shift["id"] not in [audit["id"] for audit in client.audits()]


def test_a_key_makes_one_job_and_pages_hold_each_job_once(client, http, data):
    data.frame.head(3).drop(columns="x1").to_csv(data.root / "lacking.csv", index=False)
    made = [client.submit("predict", "lacking.csv", key=f"key {number}")["id"] for number in (1, 2, 3, 1)]
    assert (len(set(made)), made[3]) == (3, made[0])
    with pytest.raises(ServiceError, match="409"):
        client.submit("predict", "short.csv", key="key 1")
    assert 'no column "x1"' in client.wait(made[2], 300)["error"]
    first = http.get("/v1/jobs", params={"limit": 2, "state": "failed"}).json()
    second = http.get("/v1/jobs", params={"limit": 2, "state": "failed", "cursor": first["next"]}).json()
    assert [job["id"] for job in first["jobs"] + second["jobs"]][:3] == made[2::-1]


def test_no_route_touches_the_users_files(client, http, service, data, scheduled_audit):
    (parts := data.root / "parts").mkdir()
    data.frame.head(5).assign(image=[str(each) for each in data.photos[:5]]).to_parquet(parts / "0.parquet")
    planted = plant(data.root, ["taken/predictions.parquet"])
    planted |= plant(service.state, ["jobs/todo/job.json", "audits/2025/manifest.json"])
    for out in ("taken", "taken/predictions.parquet", "parts/results", "other/results"):
        with pytest.raises(ServiceError, match="422"):
            client.submit("predict", "parts", out=out)
    assert [http.delete(path).status_code for path in ("/v1/jobs/todo", "/v1/audits/2025")] == [404, 404]

    late = client.submit("interpolate", "parts", to_image=str(data.photos[0]), steps=2, out="late")["id"]
    planted |= plant(data.root, ["late/frames/1.png"])
    assert "frames/1.png is in the way" in client.wait(late, 300)["error"]

    done = finished(client, "predict", "parts")
    assert client.cancel(done["id"]) == done and client.download(done["id"], "predictions.parquet")
    assert untouched(planted)


def test_jobs_stay_under_the_roots(client, service, data, tiny, tmp_path):
    (data.root / "link.csv").symlink_to(tiny.table)
    outside = [
        {"table": tiny.table},
        {"table": "../table.csv"},
        {"table": "link.csv"},
        {"table": f"{service.url}/openapi.json"},
        {"table": "short.csv", "out": str(tmp_path)},
    ]
    for request in outside:
        with pytest.raises(ServiceError, match="403"):
            client.submit("predict", **request)
    with pytest.raises(ServiceError, match="is in use"):
        client.submit("predict", "short.csv", out="other")
    (tmp_path / "photo.png").write_bytes(data.photos[0].read_bytes())
    data.frame.head(1).assign(image=tmp_path / "photo.png").to_csv(data.root / "reaching.csv", index=False)
    assert "outside the folders" in client.wait(client.submit("predict", "reaching.csv")["id"], 300)["error"]
