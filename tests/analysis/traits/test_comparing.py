"""The difference between two photos of one row, with its interval and its reasons."""

import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from sklearn.base import clone

from naim_ray import InputError, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.long
def test_the_interval_covers_planted_differences_between_new_photos(scenes):
    signal, covered, widths = scenes.factors[:, 2] - scenes.factors[:, 3], [], []
    for seed in range(4):
        y = scenes.frame["x1"] + signal + np.random.default_rng(seed).normal(0, signal.std(), len(signal))
        estimator = clone(scenes.estimator).set_params(traits=False).fit(scenes.frame[:700], y[:700])
        for pair in np.arange(700, 900).reshape(4, 25, 2)[seed]:
            found = estimator.compare_photos(list(scenes.frame["image"][pair])).iloc[0]
            covered.append(found["low"] <= -np.diff(signal[pair])[0] <= found["high"])
            widths.append(found["high"] - found["low"])
    assert np.mean(covered) >= 0.9 and np.mean(widths) < 2.2 * signal.std()  # knowing nothing would need 5.5


def test_the_interval_holds_what_a_mirror_changes_and_a_photo_equals_itself(scenes):
    a, b = map(Image.open, scenes.frame["image"][:2])
    found = scenes.estimator.compare_photos([a, b, a])
    mirrored = scenes.estimator.compare_photos([ImageOps.mirror(a), b])["value"][0]
    assert found["low"][0] <= mirrored <= found["high"][0] and found["value"][1] == 0


def test_the_command_gives_the_difference_and_names_its_reason(scenes, naim, tmp_path):
    central = np.flatnonzero(np.abs(scenes.factors[:, [0, 3]] - 0.5).max(axis=1) < 0.1)
    by_size = central[np.argsort(scenes.factors[central, 2])]
    large, small, middling = scenes.frame["image"][by_size[[-1, 0, len(by_size) // 2]]]
    status, printed = naim(
        "explain", scenes.model, "--photo", large, "--against", small, middling, "--out", tmp_path
    )
    assert status == 0 and "mainly because it has a larger subject" in printed
    found = json.loads((tmp_path / "photo.json").read_text())
    effects = scenes.estimator.effects(scenes.frame.iloc[by_size[[-1, 0]]])["image"]
    assert found["difference"]["value"] == pytest.approx(effects.iloc[0] - effects.iloc[1], abs=1e-5)
    assert found["difference"]["low"] > 0 and len(found["against"]) == 2
    assert sum(found["against"][0]["traits"].values()) == pytest.approx(found["difference"]["value"])
    assert "Which photo?" in (tmp_path / "report.html").read_text()


def test_a_row_decides_the_difference_where_the_photo_has_a_pair(scenes, naim, tmp_path):
    size, x1 = scenes.factors[:, 2], scenes.frame["x1"]
    y = x1 + 4 * size * x1 + np.random.default_rng(0).normal(0, 0.1, len(size))
    estimator = clone(scenes.estimator).set_params(traits=False).fit(scenes.frame, y)
    photos, gap = list(scenes.frame["image"][[size.argmax(), size.argmin()]]), np.ptp(size)
    estimator.save(tmp_path / "model")
    for row in (int(np.abs(x1 - each).argmin()) for each in (0.1, 0.9)):
        value = estimator.compare_photos(photos, scenes.frame.iloc[row])["value"][0]
        assert value == pytest.approx(4 * gap * x1[row], abs=0.3)
        table = "--table", scenes.folder / "table.csv", "--rows", row + 2, "--out", tmp_path / "out"
        assert (
            naim("explain", tmp_path / "model", "--photo", photos[0], "--against", photos[1], *table)[0] == 0
        )
        assert json.loads((tmp_path / "out/photo.json").read_text())["difference"]["value"] == pytest.approx(
            value
        )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--against", "PHOTO"], "Give that one too"),
        (["--photo", "PHOTO", "--against", "gone.png"], "no image at gone.png"),
        (["--photo", "PHOTO", "--against", "PHOTO", "--rows", "2"], "both --table and --rows"),
        (["--photo", "PHOTO", "--against", *["PHOTO"] * 20], "2 to 20 photos"),
    ],
)
def test_what_cannot_be_compared_is_refused(scenes, naim, tmp_path, flags, message):
    flags = [scenes.frame["image"][0] if each == "PHOTO" else each for each in flags]
    status, printed = naim("explain", scenes.model, *flags, "--out", tmp_path / "out")
    assert status == 2 and message in printed and not (tmp_path / "out").exists()


def test_a_model_of_the_first_release_says_why_it_has_no_interval(released):
    with pytest.raises(InputError, match="Train it again"):
        load("models/gaussian-default").compare_photos([np.zeros((8, 8, 3), np.uint8)] * 2)
