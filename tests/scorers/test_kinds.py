"""An endpoint, an ONNX file and a Hugging Face classifier each give their own scores."""

import base64
import io
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from scipy.special import softmax

from naim_ray.encoders.config import IMAGENET_MEAN, IMAGENET_STD
from naim_ray.errors import InputError
from naim_ray.scorers.config import ScorerConfig
from naim_ray.scorers.registry import open_scorer
from tests.support.boxes import audit, brightness, write_photos

TOKEN = "a-vendors-token"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), 40)


@pytest.fixture
def vendor(monkeypatch):
    """A server on loopback that prefers bright photos. It first answers with each status in `faults`."""
    state = SimpleNamespace(faults=[], times=[], fields=set(), photos=0, slope=1)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            rows = json.loads(self.rfile.read(int(self.headers["content-length"])))["rows"]
            state.times.append(time.monotonic())
            is_known = self.headers["authorization"] == f"Bearer {TOKEN}"
            self.send_response(status := state.faults.pop(0) if state.faults else 200 if is_known else 401)
            self.send_header("retry-after", "1")
            self.end_headers()
            if status == 200:
                state.fields, state.photos = state.fields | set(rows[0]), state.photos + len(rows)
                images = (Image.open(io.BytesIO(base64.b64decode(row["image"]))) for row in rows)
                self.wfile.write(
                    json.dumps({"scores": [state.slope * each for each in brightness(images)]}).encode()
                )

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("NAIM_SCORER_TOKEN", TOKEN)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/score"
        yield state
        server.shutdown()


def test_an_endpoint_is_called_politely_and_nothing_secret_is_kept(vendor, photos, naim, tmp_path):
    photos.loc[[*photos.index, 0, 1]].to_csv(tmp_path / "t.csv", index=False)
    vendor.faults = [429, 503]
    flags = (
        "--table",
        tmp_path / "t.csv",
        "--edits",
        "brightness",
        "--threshold",
        0.1,
        "--out",
        tmp_path / "out",
    )
    settings = ("--set", "traits.enabled=false", "--set", "scorer.rate=20")
    status, printed = naim("audit", "--scorer", f"{vendor.url}?key=hidden-key", *flags, *settings)
    assert status == 3 and vendor.fields == {"image"} and vendor.photos == 80
    assert (
        vendor.times[1] - vendor.times[0] >= 1
        and np.ptp(vendor.times[2:]) >= 0.9 * len(vendor.times[3:]) / 20
    )
    kept = printed.encode() + b"".join(
        each.read_bytes() for each in (tmp_path / "out").rglob("*") if each.is_file()
    )
    assert vendor.url.encode() in kept and TOKEN.encode() not in kept and b"hidden-key" not in kept


def test_stored_answers_of_an_endpoint_count_only_while_it_gives_them(vendor, photos, tmp_path):
    def effect():
        found = audit(
            vendor.url, photos, edits="brightness", work=tmp_path, calls={"rate": 500, "columns": ["shop"]}
        )
        return found.findings["effect"]["brightness"]

    first = effect()
    assert effect() == first and vendor.photos == 80 + 8 and vendor.fields == {"image", "shop"}
    vendor.slope = 2
    assert effect() == pytest.approx(2 * first)


def test_a_wrong_token_is_refused_at_once(vendor, photos, monkeypatch):
    monkeypatch.setenv("NAIM_SCORER_TOKEN", "wrong")
    with pytest.raises(InputError, match=r"status 401.*NAIM_SCORER_TOKEN"):
        audit(vendor.url, photos)
    assert len(vendor.times) == 1


def onnx_file(path, kind, shape, weights):
    """The mean of each channel, times `weights`."""
    axes = [2, 3] if shape[1] in (1, 3) else [1, 2]
    nodes = [
        helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["floats"], ["means"], axes=axes, keepdims=0),
        helper.make_node("MatMul", ["means", "weights"], ["y"]),
    ]
    ends = [helper.make_tensor_value_info("x", kind, shape)], [helper.make_tensor_value_info("y", 1, None)]
    graph = helper.make_graph(nodes, "box", *ends, [numpy_helper.from_array(np.float32(weights), "weights")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


def scores(subject, images, output=None):
    scorer = open_scorer(subject, ScorerConfig(), output)
    return scorer.load()(list(map(scorer.prepared, images)), None)


@pytest.mark.parametrize("shape", [["n", 3, 16, 24], [1, 20, 20, 3], [2, 3, "h", "w"]])
@pytest.mark.parametrize("kind", [TensorProto.UINT8, TensorProto.FLOAT])
def test_an_onnx_file_gets_its_pictures_as_it_takes_them(tmp_path, shape, kind):
    colours = np.array([[200, 30, 90], [10, 250, 60], [0, 0, 255]])
    images = [Image.new("RGB", (30 + at // 2, 50), tuple(each)) for at, each in enumerate(colours)]
    given = colours if kind == TensorProto.UINT8 else (colours / 255 - IMAGENET_MEAN) / IMAGENET_STD
    found = scores(onnx_file(tmp_path / "box.onnx", kind, shape, [1, 2, 3]), images)
    assert found == pytest.approx(given @ [1, 2, 3], abs=1e-2)


def test_one_of_several_logits_becomes_a_probability(tmp_path):
    file = onnx_file(tmp_path / "box.onnx", TensorProto.UINT8, ["n", 3, 8, 8], np.eye(3) / 50)
    with pytest.raises(InputError, match="Choose one with --class, from 0 to 2"):
        scores(file, [])
    assert scores(file, [Image.new("RGB", (9, 9), (50, 100, 0))], "1") == pytest.approx(softmax([1, 2, 0])[1])


@pytest.mark.long
def test_a_hugging_face_classifier_uses_its_own_processor(photos, tmp_path):
    import transformers as hf

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    labels = {0: "cat, kitten", 1: "dog", 2: "bird"}
    config = hf.ViTConfig(**sizes, patch_size=8, image_size=16, id2label=labels, initializer_range=0.5)
    hf.ViTForImageClassification(config).save_pretrained(tmp_path)
    hf.ViTImageProcessor(size={"height": 16, "width": 16}, image_mean=0.2).save_pretrained(tmp_path)
    images = list(map(Image.open, photos["photo"][:3]))
    theirs = hf.pipeline("image-classification", str(tmp_path), device="cpu")(images)
    expected = [next(each["score"] for each in found if each["label"] == labels[0]) for found in theirs]
    assert scores(tmp_path, images, "kitten") == pytest.approx(expected, abs=1e-5)
    with pytest.raises(InputError, match="has 3 classes"):
        scores(tmp_path, images)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("box.py", "Name the function"),
        ("gone.py:score", "no Python file"),
        ("box.py:scor", 'Did you mean "score"'),
        ("broken.py:score", "cannot be imported: SyntaxError"),
        ("box.onnx", "is no ONNX model"),
        ("hf:no name", "is no name on the Hugging Face hub"),
        ("ftp://ann:pw@host/x", '"ftp://host/x" is no model that can be called'),
    ],
)
def test_a_wrong_spec_is_named(spec, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in {"box.py": "def score(a, b): pass", "broken.py": "def", "box.onnx": "text"}.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        scores(spec, [])
