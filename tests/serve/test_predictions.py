import base64
import io
from concurrent.futures import ThreadPoolExecutor, as_completed

import httpx
import numpy as np
import pytest
from PIL import Image

from benchmarks.service_rig import load
from naim_ray import load as load_estimator
from naim_ray.client import ServiceError
from tests.serve.answers import assert_all_right, one_row_each


def png(side):
    Image.new("L", (side, side)).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def test_http_equals_local(client, data):
    rows = (row | {"image": photo} for row, photo in zip(data.rows, data.photos, strict=True))
    answer = client.predict(rows, interval=0.8)
    assert answer["model"] == data.first
    for served, local in zip(answer["predictions"], data.local[data.first].to_dict("records"), strict=True):
        effects = {f"effect:{term}": value for term, value in served.pop("effects").items()}
        assert served | effects == pytest.approx(local, abs=1e-5)
        assert served["intercept"] + sum(effects.values()) == pytest.approx(served["prediction"], abs=1e-12)


def test_concurrent_requests_each_get_their_own_answer(service, data):
    calls = load(service.port, one_row_each(data), 24, 2, token=service.token)
    assert {call.status for call in calls} == {200}
    assert_all_right(calls, data)


def test_a_bad_request_fails_alone(service, data):
    bodies = one_row_each(data)
    for index, change in {3: {"image": "bm90IGEgcGljdHVyZQ=="}, 8: {"x1": "many"}, 9: {"x2": 1e999}}.items():
        bodies[index] = {"rows": [data.rows[index] | change]}
    calls = load(service.port, bodies, 40, 2, token=service.token)
    assert {(call.index, call.status) for call in calls if call.status != 200} == {
        (3, 422),
        (8, 422),
        (9, 422),
    }
    assert_all_right([call for call in calls if call.status == 200], data)


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        (lambda row: {"rows": []}, 422, "rows"),
        (lambda row: {"row": [row]}, 422, 'Did you mean "rows"?'),
        (lambda row: {"rows": [row, {"image": row["image"]}]}, 422, 'row 2 has no column "x1"'),
        (lambda row: {"rows": [row | {"x1": {"a": 1}}]}, 422, "rows.0.x1: a cell must be"),
        (lambda row: {"rows": [row | {"x1": [1]}]}, 422, 'has a list for "x1"'),
        (lambda row: {"rows": [row | {"image": "photos/1.png"}]}, 422, "no URL or path is fetched"),
        (lambda row: {"rows": [row | {"image": png(501)}]}, 422, "more than 250,000 pixels"),
        (lambda row: {"rows": [row], "interval": 80}, 422, "between 0 and 1, such as 0.8"),
        (lambda row: {"rows": [row] * 65}, 413, "at most 64 rows"),
        (lambda row: {"rows": [row | {"image": "A" * 1_000_000}]}, 413, "over 1,000,000 bytes"),
    ],
)
def test_a_wrong_request_is_told_what_is_wrong(http, data, change, status, message):
    response = http.post("/v1/predict", json=change(data.rows[0]))
    assert response.status_code == status
    assert message in response.json()["error"]["message"]


def test_a_body_of_unstated_length_meets_the_limit_too(http):
    assert http.post("/v1/predict", content=(b" " * 100_000 for _ in range(11))).status_code == 413


def test_every_error_has_one_format_and_names_the_model(http, service, data):
    responses = {
        "unreadable": http.post("/v1/predict", content=b"{"),
        "unauthorized": httpx.get(f"{service.url}/v1/model"),
        "not_found": http.get("/v2/predict"),
        "wrong_method": http.get("/v1/predict"),
        "invalid": http.get("/v1/jobs?limit=0"),
    }
    for code, response in responses.items():
        assert response.json()["error"].keys() == {"code", "message"}
        assert (response.json()["error"]["code"], response.headers["x-naim-model"]) == (code, data.first)


def test_logs_hold_no_cell_or_image(service, client, data):
    for change in ({"x1": "a-private-word"}, {"image": "a-private-word"}):
        with pytest.raises(ServiceError):
            client.predict([data.rows[0] | change])
    client.predict([data.rows[0] | {"x1": 0.987654321}])
    logs = [service.log, *(service.ray_folder() / "session_latest" / "logs").rglob("*.*")]
    text = b"".join(log.read_bytes() for log in logs if log.is_file())
    assert b"runs on cpu" in text
    for private in ("a-private-word", "0.987654321", data.rows[0]["image"][40:80]):
        assert private.encode() not in text


def test_the_model_is_described_with_its_provider(client, http, data):
    model = client.model()
    assert {"x1", "x2", "x3"} <= {column["name"] for column in model["columns"]}
    assert "image" in [term["name"] for term in model["effects"]["terms"]]
    assert model["attributes"] == ["right", "low"]
    served = {"model": data.first, "directions": http.get("/v1/model").json()["directions"]}
    assert http.get("/healthz").json() == {"status": "ready", "provider": "cpu", **served}


def test_paths_equal_local_ones(client, data, tiny):
    from naim_ray.analysis.audit.directions import Directions
    from naim_ray.analysis.paths import routes
    from naim_ray.bundle import store
    from naim_ray.data.images.decoding import decode

    model = store.load(tiny.model)
    pictures = np.stack([decode(photo.read_bytes(), model.image_info.size) for photo in data.photos[:2]])
    codes = model.encoder.encode(pictures)
    for served, route in (
        (client.interpolate(*data.photos[:2], steps=4), routes.interpolation(pictures, codes, 4)),
        (
            client.manipulate(data.photos[0], "right", steps=3),
            Directions.load(tiny.directions).route("right", pictures[0], codes[0], 3),
        ),
    ):
        local = routes.trace(model, route, routes.frame_decoder(model)(route))
        assert (served["model"], served["frame_kind"]) == (model.id, "decoded")
        assert served["t"] == pytest.approx(local.t)
        assert served["effect"] == pytest.approx(local.effect, abs=1e-5)
        frames = np.stack([np.asarray(Image.open(io.BytesIO(frame))) for frame in served["frames"]])
        assert np.abs(frames.astype(int) - local.frames).max() <= 1


def test_a_wrong_path_is_refused(client, data):
    with pytest.raises(ServiceError, match='Did you mean "right"'):
        client.manipulate(data.photos[0], "rigth")
    with pytest.raises(ServiceError, match="at most 12 steps"):
        client.interpolate(*data.photos[:2], steps=13)
    with pytest.raises(ServiceError, match='"b" is not a picture'):
        client.interpolate(data.photos[0], b"text")


def test_a_stalled_decoder_holds_up_only_paths_and_their_queue_is_bounded(service, client, http, data):
    client.interpolate(*data.photos[:2], steps=2)
    [decoder] = service.processes("ServeReplica:.*:Decoder")
    body = {"a": data.rows[0]["image"], "b": data.rows[1]["image"], "steps": 2}
    with ThreadPoolExecutor(5) as threads:
        decoder.suspend()
        try:
            sent = [threads.submit(http.post, "/v1/interpolate", json=body) for _ in range(5)]
            refused = next(as_completed(sent, 60)).result()
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert len(client.predict(data.rows)["predictions"]) == len(data.rows)
            assert sum(each.done() for each in sent) == 1
        finally:
            decoder.resume()
    assert sorted(each.result().status_code for each in sent) == [200, 200, 200, 200, 429]


def test_a_contrast_equals_the_local_one(client, tiny):
    served, local = client.contrast("x1", 0.2, 0.8), load_estimator(tiny.model).contrast("x1", 0.2, 0.8)
    assert served["sentence"] == local.name and {name: served[name] for name in local.index} == dict(local)
    with pytest.raises(ServiceError, match=r'422.*"image" is none'):
        client.contrast("image", 0, 1)
