import io
import json
import shutil

import pandas as pd
import pytest

from naim_ray import load
from naim_ray.bundle import store
from naim_ray.client import ServiceError
from naim_ray.serve.deployments.predictions import Query, RowReader
from naim_ray.serve.deployments.traits import trait_list


def test_traits_add_up_in_requests_and_jobs(client, data):
    [row] = client.predict(data.rows[:1], traits=True)["predictions"]
    assert list(row["traits"]) == client.model()["traits"] and len(row["traits"]) > 1
    assert sum(row["traits"].values()) == pytest.approx(row["effects"]["image"])
    job = client.wait(client.submit("predict", "short.csv", traits=True)["id"], 300)
    first = pd.read_parquet(io.BytesIO(client.download(job["id"], "predictions.parquet"))).iloc[0]
    assert {name: first[f"trait:{name}"] for name in row["traits"]} == pytest.approx(row["traits"], abs=1e-5)


def test_a_request_for_traits_changes_no_other_in_its_batch(tiny, data):
    model = store.load(tiny.model)
    both = [Query(data.rows[:1]), Query(data.rows[:1], traits=True)]
    plain, split = RowReader(model, model.encoder, 10**6).answer(both)
    assert b'"traits"' not in plain.body and b'"traits"' in split.body
    model.traits = None
    plain, refused = RowReader(model, model.encoder, 10**6).answer(both)
    assert plain.body and refused.status == 422 and "naim traits" in refused.message


def test_the_traits_are_the_models_own(client, http, tiny):
    model, listed = store.load(tiny.model), client.traits()["traits"]
    assert [each["effect"] for each in listed] == [each["effect"] for each in model.traits.findings["traits"]]
    assert "goes with" in listed[0]["sentence"] and listed[0]["pictures"] == {}
    assert len(http.get("/v1/traits?pictures=true").json()["traits"][0]["pictures"]["present"]) == 6
    assert trait_list(store.load(tiny.plain_model), photos=True)["traits"] == []


def test_one_photo_is_explained(client, http, data):
    found, [row] = client.explain(data.photos[0]), client.predict(data.rows[:1], traits=True)["predictions"]
    assert found["effect"] == pytest.approx(row["effects"]["image"], abs=1e-5)
    assert found["traits"] == pytest.approx(row["traits"], abs=1e-5) and found["overlay"] is None
    drawn = http.post("/v1/explain", json={"image": data.rows[0]["image"]}).json()
    assert drawn["overlay"] and all(each["effect"] > found["effect"] for each in drawn["higher"])
    refused = http.post("/v1/explain", json={"image": "photos/1.png"})
    assert refused.status_code == 422 and "no URL or path is fetched" in refused.text


def test_a_roll_brings_a_models_examples_only_from_under_the_roots(client, http, data, tiny):
    def shown():
        return http.get("/v1/traits?pictures=true").json()["traits"][0]

    examples = tiny.folder / "other_model-examples"
    client.roll(data.root / "other")
    try:
        assert not shown()["pictures"] and not shown()["examples"]
        assert not client.explain(data.photos[0], pictures=True)["higher"]
        with pytest.raises(ServiceError, match="outside the service's roots"):
            client.roll(data.root / "other", examples=examples)
        client.roll(data.root / "other", examples=shutil.copytree(examples, data.root / "vault"))
        assert shown()["pictures"]["present"] and shown()["examples"]
    finally:
        client.rollback()


def test_deep_json_and_half_a_surrogate_pair_cause_no_server_error(http, data):
    nested = http.post("/v1/predict", content="[" * 100_000, headers={"Content-Type": "application/json"})
    broken = http.post("/v1/predict", content=json.dumps({"rows": [data.rows[0] | {"x1": "\ud83d"}]}))
    assert nested.status_code == 400 and broken.status_code < 500


def test_photos_are_compared_as_in_python(client, http, data, tiny):
    row = {name: data.rows[0][name] for name in ("x1", "x2")}
    found = client.compare(data.photos[:3], row, names=["a", "b", "c"])
    local = load(tiny.model).compare_photos(data.photos[:3], data.rows[0] | {"x3": None})
    served = pd.DataFrame(each["difference"] for each in found["against"])
    pd.testing.assert_frame_equal(served, local[list(served)], atol=1e-4)
    assert found["against"][1]["sentence"].startswith("Compared with c, a goes with")
    image = data.rows[0]["image"]
    for body, message in [
        ({"images": [image]}, "at least 2"),
        ({"images": [image, "no.png"]}, "photo 2"),
        ({"images": [image, image], "names": ["a"]}, "1 names for 2"),
        ({"images": [image, image], "row": {"x9": 1}}, "x9"),
    ]:
        refused = http.post("/v1/compare", json=body)
        assert refused.status_code == 422 and message in refused.text
