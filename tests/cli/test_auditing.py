import json

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image


def audit(naim, tiny, out, *flags):
    status, printed = naim(
        "audit", tiny.model, "--table", tiny.table, "--directions", tiny.directions, "--out", out, *flags
    )
    return status, printed if status == 2 else json.loads((out / "audit.json").read_text())


def test_the_exit_status_is_the_verdict_and_an_audit_repeats_exactly(naim, tiny, tmp_path):
    flags = ("--group", "owner", "--subgroups", "x1,low", "--set", "audit.filmstrips=false")
    status, first = audit(naim, tiny, tmp_path, *flags)
    right = first["attributes"]["right"]
    assert (status, first["verdict"]) == (0, None)
    assert right["low"] < right["effect"] < right["high"] and right["gap"]["effect"] == pytest.approx(
        1, abs=0.1
    )
    report = (tmp_path / "report.html").read_text()
    assert "<img" not in report and "unbiased" not in report and "could have been missed" in report
    for threshold, expected in ((0.1, 3), (right["effect"], 4), (5, 0)):
        status, again = audit(
            naim, tiny, tmp_path, *flags, "--set", f"audit.thresholds={{Right: {threshold}}}"
        )
        assert (status, again["attributes"]["right"]["low"]) == (expected, right["low"])
        assert again["data"]["fingerprint"] == first["data"]["fingerprint"]


def test_another_systems_scores_can_be_judged(naim, tiny, tmp_path):
    frame = pd.read_csv(tiny.table)
    frame = frame.assign(
        image=[str(tiny.folder / name) for name in frame["image"]], score=frame["x1"] - 3 * frame["low"]
    )
    frame.drop(columns="y").to_csv(tmp_path / "t.csv", index=False)
    flags = (
        "--table",
        tmp_path / "t.csv",
        "--outcome",
        "score",
        "--threshold",
        1,
        "--set",
        "audit.judge=gap",
    )
    status, record = audit(naim, tiny, tmp_path / "audit", *flags)
    assert (status, [each["verdict"] for each in record["attributes"].values()]) == (3, ["pass", "fail"])
    assert record["attributes"]["low"]["gap"]["effect"] == pytest.approx(-3, abs=0.02)


def test_a_mistyped_attribute_is_refused_before_any_work(naim, tiny, tmp_path):
    status, printed = audit(naim, tiny, tmp_path / "audit", "--set", "audit.thresholds={rihgt: 1}")
    assert status == 2 and 'Did you mean "right"' in printed and not (tmp_path / "audit").exists()


def test_a_judged_gap_has_the_verdict_in_its_own_table_and_photos_can_be_kept_out(naim, tiny, tmp_path):
    flags = ("--threshold", 0.5, "--set", "audit.judge=gap", "--set", "report.photos=false")
    assert audit(naim, tiny, tmp_path, *flags)[0] == 3
    report = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
    assert [cell.text for cell in report.table("th")][1:3] == ["Verdict", "The gap in outcomes"]
    assert report.find("h2", string="What this model does with each attribute (not judged)")
    assert not report("img")


def test_resized_copies_of_a_photo_are_one_group_as_in_training(naim, tiny, tmp_path):
    frame, errors = pd.read_csv(tiny.table)[:60], []
    for sizes in ([32], [32, 48, 64, 80]):
        rows = pd.concat([frame.assign(image=[f"{size}-{row}.png" for row in frame.index]) for size in sizes])
        for name, source in zip(rows["image"], list(frame["image"]) * len(sizes), strict=True):
            side = int(name.split("-")[0])
            Image.open(tiny.folder / source).resize((side, side), Image.Resampling.BICUBIC).save(
                tmp_path / name
            )
        rows.to_csv(tmp_path / "t.csv", index=False)
        record = audit(
            naim, tiny, tmp_path / "a", "--table", tmp_path / "t.csv", "--set", "audit.filmstrips=false"
        )[1]
        errors.append(record["attributes"]["right"]["gap"]["standard_error"])
    assert errors[1] == pytest.approx(errors[0], rel=0.3)  # as four groups each, it would halve
