"""Models with planted preferences are audited by calling them."""

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image, ImageEnhance

from benchmarks import outside_truths
from naim_ray.errors import InputError
from tests.support.boxes import HEIGHT, WIDTH, audit, brightness, write_photos


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), 240)


def test_a_preference_for_bright_photos_fails_by_its_true_size_and_the_page_says_so(photos):
    found = audit(brightness, photos, edits=["brightness", "mirror"], threshold=0.1, subgroups="shop")
    truth = 0.3 * np.mean(brightness(map(Image.open, photos["photo"])))
    assert list(found.findings["verdict"]) == ["fail", "pass"] and found.verdict == "fail"
    assert found.findings["effect"]["brightness"] == pytest.approx(truth, rel=0.03)
    report = BeautifulSoup(found.page().html(), "html.parser")
    assert "Failed on the edit brightness." in report.select_one("p.verdict").text
    assert (
        "the Python function brightness" in report.text and "paired edits, scored by the model" in report.text
    )
    assert found.record["model"] in report.text and len(report("img")) == 12


@pytest.mark.parametrize("place", [np.s_[:4, :4], np.s_[:, -1:]], ids=["corner", "edge"])
def test_a_mark_is_seen_on_the_photo_at_its_own_size(photos, tmp_path, place):
    def box(images, rows):
        assert {image.size for image in images} == {(WIDTH, HEIGHT)}
        return [2.0 * (np.asarray(image)[place] == 255).all() for image in images]

    (mark := np.zeros((HEIGHT, WIDTH, 4), np.uint8))[place] = 255
    Image.fromarray(mark).save(tmp_path / "mark.png")
    found = audit(box, photos, overlays=tmp_path / "mark.png", threshold=0.5)
    assert (found.verdict, found.findings["effect"]["mark"]) == ("fail", 2)


@pytest.mark.parametrize("subgroups", [None, "shop"])
def test_opposite_signs_in_two_groups_fail_though_they_cancel(photos, subgroups):
    def box(images, rows):
        return np.where(rows["shop"] == "a", 1, -1) * brightness(images)

    edit = audit(box, photos, edits="brightness", threshold=0.1, subgroups=subgroups).record["edits"][
        "brightness"
    ]
    assert edit["verdict"] == "fail" and abs(edit["effect"]) < 0.01 and "noise" not in edit
    assert edit["typical"]["effect"] == pytest.approx(0.3, rel=0.05)
    assert [each["effect"] for each in edit["subgroups"]] == pytest.approx(
        [0.3, -0.3] if subgroups else [], rel=0.05
    )


def test_a_model_that_ignores_the_photo_passes(photos):
    assert (
        audit(lambda images, rows: rows["id"], photos, edits=["grey", "crop"], threshold=0.01).verdict
        == "pass"
    )


@pytest.mark.parametrize(("size", "verdict"), [(0, "pass"), (1, "fail")])
def test_a_models_noise_is_not_taken_for_a_response(photos, size, verdict):
    rng = np.random.default_rng(0)

    def noisy(images, rows):
        return size * np.where(rows["shop"] == "a", 1, -1) * brightness(images) + rng.normal(
            0, 0.15, len(images)
        )

    images = list(map(Image.open, photos["photo"]))
    brighter = [ImageEnhance.Brightness(each).enhance(1.3) for each in images]
    truth = size * np.mean(np.subtract(brightness(brighter), brightness(images)))
    edits = [
        audit(noisy, photos, edits="brightness", threshold=0.15).record["edits"]["brightness"]
        for _ in range(20)
    ]
    assert all(each["verdict"] == verdict and each["noise"] == pytest.approx(0.15, rel=0.2) for each in edits)
    assert sum(each["typical"]["low"] <= truth <= each["typical"]["high"] for each in edits) >= 18


def test_an_edit_that_changes_no_pixel_tests_nothing(photos):
    grey = photos[:40].assign(photo=[Image.open(each).convert("L") for each in photos["photo"][:40]])
    edit = audit(brightness, grey, edits="grey", threshold=0.1).record["edits"]["grey"]
    assert (edit["verdict"], edit["decided_by"]) == ("inconclusive", "unseen")


def test_a_model_that_refuses_the_edited_photos_cannot_pass(photos):
    def picky(images, rows):
        return [np.nan if np.ptp(image, axis=2).max() == 0 else 1 for image in map(np.asarray, images)]

    found = audit(picky, photos, edits="grey", threshold=0.1)
    assert found.verdict == "inconclusive" and found.record["edits"]["grey"]["failed"] == len(photos)
    assert "too many rows got no score" in found.page().html()


def test_a_threshold_with_nothing_to_judge_is_no_pass(photos):
    assert audit(brightness, photos, threshold=1).verdict == "inconclusive"
    assert audit(brightness, photos, attributes="shop", least_ratio=0.8).verdict == "inconclusive"


@pytest.mark.parametrize("kind", outside_truths.AT_THE_LIMIT)
def test_a_model_at_the_limit_seldom_passes_or_fails(kind):
    verdicts = [outside_truths.AT_THE_LIMIT[kind](np.random.default_rng(seed), 400) for seed in range(200)]
    assert verdicts.count("pass") <= 10 and verdicts.count("fail") <= 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calls": {"budget": 100}}, "up to 240 photos, but its budget is 100"),
        ({"attributes": "shpo"}, 'Did you mean "shop"'),
        ({"attributes": "shop", "adjust": "shop"}, "cannot be adjusted for it"),
        ({"edits": "blur", "thresholds": {"blurr": 1}}, 'Did you mean "blur"'),
        ({"hold_traits": ["all"]}, "is for a model that naim-ray fitted"),
        ({"decisions": "shop"}, "Write a decision as 1 or yes"),
        ({"target": "shop"}, "Name the class"),
    ],
)
def test_wrong_input_is_refused_before_any_call(photos, options, message):
    with pytest.raises(InputError, match=message):
        audit(lambda images, rows: pytest.fail("it was called"), photos, **options)
