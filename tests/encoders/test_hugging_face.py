import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
import transformers as hf
from huggingface_hub import constants
from PIL import Image

from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.encoders import registry
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.folder import ONNX_WEIGHTS, read_info
from naim_ray.encoders.half import in_half_precision
from naim_ray.encoders.patches import PatchEncoder
from naim_ray.encoders.phrase_codes import check_phrase_model, phrase_codes
from naim_ray.encoders.pixels import to_signal
from naim_ray.encoders.pretrained import PretrainedEncoder
from naim_ray.encoders.quantize import weight_products
from naim_ray.encoders.registry import autoencoder_folder, check_autoencoder
from naim_ray.encoders.runtime import OnnxEncoder, open_session
from naim_ray.errors import InputError

pytestmark = pytest.mark.long
LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION = LAYERS | {"patch_size": 8, "image_size": 16}
MODELS = {
    "siglip": lambda: hf.SiglipModel(hf.SiglipConfig(text_config=LAYERS, vision_config=VISION)),
    "clip": lambda: hf.CLIPModel(hf.CLIPConfig(text_config=LAYERS, vision_config=VISION)),
    "vit": lambda: hf.ViTForImageClassification(hf.ViTConfig(**VISION)),
    "resnet": lambda: hf.ResNetModel(hf.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])),
    "dinov2": lambda: hf.Dinov2Model(hf.Dinov2Config(**VISION, initializer_range=0.2)),
}
HAVE_CUDA_KERNELS = """Add Cast Concat Conv Div Expand Flatten Gather Gelu Gemm GlobalAveragePool HardSigmoid
LayerNormalization MatMul Max Min Mul Reciprocal ReduceMean Reshape Shape Softmax Split Slice Sqrt Squeeze Sub Tile
Transpose Unsqueeze Where"""
"""`tests/gpu/test_encoders.py` checks on a GPU that ONNX Runtime really runs them there."""
PICTURES = np.random.default_rng(0).integers(0, 256, (5, 24, 24, 3), np.uint8)


def saved(kind, folder):
    torch.manual_seed(0)
    (model := MODELS[kind]().eval()).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"image_mean": 0.25, "image_std": [0.5, 0.5, 0.5]}')
    return model


def encoder_of(folder, **settings):
    return OnnxEncoder(
        autoencoder_folder(str(folder), settings=EncoderConfig(**{"measurements": False} | settings))
    )


@pytest.mark.parametrize("kind", ["siglip", "clip", "vit", "resnet"])
@torch.no_grad()
def test_codes_are_the_models_own_at_the_chosen_resolution(kind, tmp_path):
    model = saved(kind, tmp_path)
    pixels = torch.tensor((PICTURES / 255 - 0.25) / 0.5).float().permute(0, 3, 1, 2)
    if kind == "resnet":
        expected = model(pixels).pooler_output.flatten(1)
    else:
        found = (model.vit if kind == "vit" else model.vision_model)(pixels, interpolate_pos_encoding=True)
        tokens = found.last_hidden_state
        summary, patches = (
            (found.pooler_output, tokens) if kind == "siglip" else (tokens[:, 0], tokens[:, 1:])
        )
        expected = np.hstack([summary, patches.mean(dim=1)])
    with torch.enable_grad():
        np.testing.assert_allclose(encoder_of(tmp_path, resolution=24).encode(PICTURES), expected, atol=1e-3)


@pytest.mark.parametrize(("kind", "own_side"), [("vit", 16), ("dinov2", 72)])
def test_the_id_follows_the_resolution_and_nothing_random(kind, own_side, tmp_path):
    saved(kind, tmp_path)
    settings = [EncoderConfig(resolution=side) for side in (None, own_side, 32)]
    default, same, other = (PretrainedEncoder(tmp_path, each).network_id() for each in settings)
    assert default == same != other
    with pytest.raises(InputError, match="multiple of 8, such as 32"):
        PretrainedEncoder(tmp_path, EncoderConfig(resolution=30))


def test_int8_is_another_encoder_near_the_first_whose_codes_do_not_depend_on_the_batch(tmp_path):
    saved("dinov2", tmp_path)
    exact, rounded = (encoder_of(tmp_path, resolution=24, precision=each) for each in ("float32", "int8"))
    codes, wanted = rounded.encode(PICTURES), exact.encode(PICTURES)
    assert exact.info.encoder_id != rounded.info.encoder_id
    assert 1e-4 < (codes - wanted).std() / wanted.std(axis=0).mean() < 0.1
    np.testing.assert_allclose(np.vstack([rounded.encode(each[None]) for each in PICTURES]), codes, atol=1e-5)


@pytest.mark.parametrize("kind", ["dinov2", "siglip"])
@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_gpus_graph_has_only_half_products_and_gives_the_cpus_codes(tmp_path, kind, precision):
    saved(kind, tmp_path)
    encoder = encoder_of(tmp_path, resolution=24, precision=precision, measurements=True)
    file = f"{encoder.folder}/encoder.onnx"
    assert {node.domain for node in onnx.load(file).graph.node} == {""}
    onnx.checker.check_model(model := onnx.load_from_string(graph := in_half_precision(file)))
    assert not weight_products(model.graph)
    assert {node.op_type for node in model.graph.node} <= set(HAVE_CUDA_KERNELS.split())
    found, wanted = open_session(graph).run(None, {"pictures": PICTURES})[0], encoder.encode(PICTURES)
    measured = len(encoder.info.measurements)
    np.testing.assert_allclose(found[:, :measured], wanted[:, :measured], atol=1e-5)
    gap = (found - wanted)[:, measured:].std() / wanted[:, measured:].std(axis=0).mean()
    assert 0 < gap < (0.1 if precision == "int8" else 0.01)


def test_codes_that_overflow_half_precision_are_computed_again(tmp_path):
    model = saved("dinov2", tmp_path)
    model.encoder.layer[0].mlp.fc2.weight.data *= 1e7
    model.save_pretrained(tmp_path)
    wanted = (encoder := encoder_of(tmp_path, resolution=24)).encode(PICTURES)
    with np.errstate(over="ignore"):
        encoder._session = open_session(in_half_precision(f"{encoder.folder}/encoder.onnx"))
    assert not np.isfinite(encoder._session.run(None, {"pictures": PICTURES})[0]).all()
    np.testing.assert_array_equal(encoder.encode(PICTURES), wanted)


def test_passes_side_by_side_give_each_picture_its_own_code(tmp_path):
    saved("dinov2", tmp_path)
    encoder = encoder_of(tmp_path, resolution=24)
    found = OnnxEncoder(encoder.folder, threads=1, passes=3).encode(PICTURES)
    np.testing.assert_allclose(found, encoder.encode(PICTURES), atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}},
            "never run",
        ),
        ({"transformers_weights": "adapter_model.bin"}, "pickled"),
        ({"num_hidden_layers": 3}, "lacks"),
    ],
)
def test_a_models_own_code_pickles_and_missing_weights_are_refused(tmp_path, changes, message):
    saved("vit", tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        encoder_of(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_only_a_marked_name_is_looked_for_on_the_hub():
    check_autoencoder("hf:google/vit-base-patch16-224")
    check_autoencoder("siglip-base")
    for name in ("google/vit-base-patch16-224", "hf:vit", "hf:../vit"):
        with pytest.raises(InputError, match="hf:OWNER/NAME"):
            check_autoencoder(name)


def pixels_given_to(encoder, colour):
    """Return the three channels that the model receives for a picture of one colour."""
    seen = []
    encoder.model.register_forward_pre_hook(
        lambda _, __, given: seen.append(given["pixel_values"]), with_kwargs=True
    )
    encoder(to_signal(torch.tensor(np.array(Image.new("RGB", (encoder.size,) * 2, colour)))[None]))
    return seen[0][0, :, 0, 0].tolist()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"image_processor_type": "MobileViTImageProcessor", "crop_size": 16}, [0, 0.2, 1]),
        ({"do_normalize": False, "do_rescale": False}, [255, 51, 0]),
        ({"do_normalize": False, "rescale_factor": 1 / 51}, [5, 1, 0]),
        ({"image_processor_type": "ViTImageProcessor"}, [1, -0.6, -1]),
        ({"image_processor_type": "Unheard", "image_mean": [0, 0.2, 0], "image_std": 0.5}, [2, 0, 0]),
    ],
)
def test_a_model_gets_the_pixels_that_its_image_processor_would_give_it(tmp_path, settings, expected):
    saved("vit", tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    assert pixels_given_to(PretrainedEncoder(tmp_path), (255, 51, 0)) == pytest.approx(expected, abs=1e-3)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on loopback with two commits of one model. It answers 403 for the files in `failing`."""
    old, new = "a" * 40, "b" * 40
    state = SimpleNamespace(old=old, new=new, failing=set())
    for commit, mean in ((old, 0), (new, 1)):
        saved("vit", tmp_path / commit)
        (tmp_path / commit / "preprocessor_config.json").write_text(
            json.dumps({"image_mean": mean, "image_std": 1})
        )

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            *_, revision, name = self.path.split("/")
            file = tmp_path / (commit := new if revision == "main" else revision) / name
            content = file.read_bytes() if file.is_file() else b""
            self.send_response(403 if name in state.failing else 200 if content else 404)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        do_GET = do_HEAD = answer

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setattr(constants, "ENDPOINT", address := f"http://127.0.0.1:{server.server_port}")
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        server.shutdown()


def test_a_model_comes_from_the_named_commit_and_records_the_one_it_got(hub):
    pinned, newest = PretrainedEncoder(f"hf:some/vit@{hub.old}"), PretrainedEncoder("hf:some/vit")
    assert [pixels_given_to(each, "white")[0] for each in (pinned, newest)] == pytest.approx([1, 0])
    assert str(newest.checkpoint) == f"some/vit@{hub.new}"


def test_a_fault_of_the_hub_is_not_taken_for_a_model_without_a_preprocessor(hub, tmp_path):
    hub.failing.add("preprocessor_config.json")
    with pytest.raises(InputError, match="Cannot load the image processor"):
        autoencoder_folder("hf:some/vit")
    hub.failing.clear()
    assert pixels_given_to(PretrainedEncoder("hf:some/vit"), "white") == pytest.approx([0, 0, 0])
    (tmp_path / hub.old / "preprocessor_config.json").unlink()
    red = pixels_given_to(PretrainedEncoder(f"hf:some/vit@{hub.old}"), "white")[0]
    assert red == pytest.approx((1 - 0.485) / 0.229)


def test_phrases_are_never_read_through_random_weights(tmp_path):
    saved("clip", clip := tmp_path / "clip")
    for call in (lambda: check_phrase_model(str(clip)), lambda: phrase_codes(str(clip), ["a cat"])):
        with pytest.raises(InputError, match=r'"clip".*SigLIP'):
            call()
    saved("siglip", siglip := tmp_path / "siglip")
    config = json.loads((siglip / "config.json").read_text())
    config["text_config"]["num_hidden_layers"] += 1
    (siglip / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="lacks"):
        phrase_codes(str(siglip), ["a cat"])


def test_weights_too_large_for_one_onnx_file_stay_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.onnx._internal.exporter._onnx_program._LARGE_MODEL_THRESHOLD", 0)
    saved("dinov2", tmp_path)
    encoder = encoder_of(tmp_path, resolution=32, precision="int8", measurements=True)
    assert (tmp_path / encoder.folder / ONNX_WEIGHTS).stat().st_size > 10_000
    picture = np.asarray(Image.fromarray(PICTURES[0]).resize((32, 32)))
    patches = PatchEncoder.of(encoder.folder)(picture)
    np.testing.assert_allclose(patches.mean(axis=(0, 1)), encoder.encode(picture[None])[0, -32:], atol=1e-4)


def test_a_decoders_run_goes_on_with_its_own_encoder_after_the_defaults_change(naim, tmp_path, monkeypatch):
    saved("dinov2", model := tmp_path / "model")
    (tmp_path / "photos").mkdir()
    for number, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(tmp_path / f"photos/{number}.png")
    steps = []

    def in_process(cluster, images, recipe, out, start):
        def progress(done, *_):
            steps.append(done)
            if steps[-2:] == [2, 4] and steps.count(4) == 1:
                raise InputError("stopped")

        pictures = ImageArray(images.load(recipe.size, recipe.crop))
        pretrain(pictures, recipe, out, start_from=start, progress=progress)

    monkeypatch.setattr("naim_ray.cli.pretrain.pretrain_on", in_process)
    flags = (
        "--images",
        tmp_path / "photos",
        "--autoencoder",
        model,
        "--preset",
        "tiny",
        "--out",
        tmp_path / "out",
    )
    schedule = ("--set", "autoencoder.steps=6", "--set", "autoencoder.checkpoint_every=2")
    assert "stopped" in naim("pretrain", *flags, *schedule)[1]
    monkeypatch.setitem(registry._OWN_DEFAULTS, str(model), {"precision": "int8", "resolution": 24})
    status, printed = naim("pretrain", *flags, *schedule)
    assert status == 0, printed
    assert steps[-2:] == [4, 6] and steps.count(2) == 1
    assert read_info(tmp_path / "out").size == 72
