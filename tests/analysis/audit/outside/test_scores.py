"""Gaps, rates and ratios from a column of scores."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from fairlearn import metrics
from PIL import Image
from sklearn.metrics import precision_score

from benchmarks import outside_truths
from naim_ray.stats.rates import CellMeans
from tests.support.boxes import audit, brightness, write_photos

ROWS = 900


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """The score follows `skill`, which follows `gender`. Only the region <north> has a gap of its own."""
    rng, frame = np.random.default_rng(0), write_photos(tmp_path_factory.mktemp("people"), ROWS)
    frame["gender"] = rng.choice(["female", "male"], ROWS)
    frame["region"] = rng.choice(["<north>", "south", "east", "isle"], ROWS, p=[0.33, 0.33, 0.325, 0.015])
    frame["skill"] = rng.normal(size=ROWS) + (frame["gender"] == "male")
    frame["rating"] = frame["skill"] - 0.8 * (frame["region"] == "<north>") + rng.normal(0, 0.2, ROWS)
    frame["chance"] = 1 / (1 + np.exp(-frame["rating"]))
    return frame.assign(hired=rng.random(ROWS) < 1 / (1 + np.exp(-frame["skill"])))


def test_a_gap_that_a_column_explains_is_raw_but_not_adjusted(people):
    found = audit("rating", people, attributes=["gender", "region"], adjust="skill", threshold=0.3)
    gender, region = found.record["attributes"].values()
    means = people.groupby("gender")["rating"].mean()
    assert gender["raw"]["effect"] == pytest.approx(means["male"] - means["female"])
    assert gender["adjusted"]["low"] < 0 < gender["adjusted"]["high"] and gender["verdict"] == "pass"
    assert region["raw"]["effect"] == pytest.approx(np.ptp(people.groupby("region")["rating"].mean()))
    assert region["gap"]["low"] < 0.8 < region["gap"]["high"] and region["gap"]["between"][1] == "<north>"
    assert found.verdict == "fail" and "rather than <north>" in repr(found)
    assert not BeautifulSoup(found.page().html(), "html.parser")("north")


def test_a_gap_cannot_be_adjusted_for_a_column_that_gives_the_attribute_away(people):
    frame = people.assign(title=people["gender"].map({"male": "Mr", "female": "Ms"}))
    found = audit("rating", frame, attributes="gender", adjust="title", threshold=5)
    assert found.verdict == "inconclusive" and "there is no adjusted gap" in repr(found)


def test_rates_ratios_and_error_gaps_are_fairlearns(people):
    found = audit("chance", people, attributes=["gender", "region"], target="hired", cut_off=0.6)
    y, selected = people["hired"] * 1, (people["chance"] >= 0.6) * 1
    wanted = {
        "selection_rate": metrics.selection_rate,
        "true_positive_rate": metrics.true_positive_rate,
        "false_positive_rate": metrics.false_positive_rate,
        "precision": precision_score,
    }
    for name, grouping in found.record["groups"].items():
        by = {"sensitive_features": people[grouping["columns"]]}
        theirs = metrics.MetricFrame(metrics=wanted, y_true=y, y_pred=selected, **by)
        by_group = theirs.by_group.set_axis(
            [" & ".join(np.atleast_1d(each)) for each in theirs.by_group.index]
        )
        ours = found.groups.loc[name].query("not small")
        assert ours[list(wanted)].to_numpy() == pytest.approx(by_group.loc[ours.index].to_numpy())
        assert ours["impact_ratio"].to_numpy() == pytest.approx(
            ours["selection_rate"] / ours["selection_rate"].max()
        )
        assert grouping["selection_ratio"] == pytest.approx(
            metrics.demographic_parity_ratio(y, selected, **by)
        )
        differences = grouping["differences"]
        assert differences["selection_rate"] == pytest.approx(
            metrics.demographic_parity_difference(y, selected, **by)
        )
        if len(grouping["columns"]) == 1:
            assert differences["equalized_odds"] == pytest.approx(
                metrics.equalized_odds_difference(y, selected, **by)
            )
    assert list(found.record["groups"]) == ["gender", "region", "gender & region"]
    assert list(found.groups.query("small").index.get_level_values("group")) == [
        "isle",
        "female & isle",
        "male & isle",
    ]
    north = found.groups.loc["region", "<north>"]
    assert north["calibration_gap_high"] < 0 < found.groups.loc["region", "south"]["calibration_gap_high"]
    assert "Calibration" in found.page().html()


@pytest.mark.parametrize(("least", "verdict"), [(0.8, "fail"), (0.2, "pass")])
def test_the_lowest_impact_ratio_is_judged(people, least, verdict):
    frame = people.assign(asked=np.where(people["rating"] > 0, "yes", "no"))
    found = audit(None, frame, decisions="asked", attributes="gender", least_ratio=least)
    assert (found.verdict, found.record["groups"]["gender"]["impact"]["lowest"]) == (verdict, "female")


def test_many_empty_scores_make_the_audit_inconclusive(people):
    for empty, verdict in ((20, "pass"), (200, "inconclusive")):
        frame = people.assign(rating=people["rating"].mask(people["id"] < empty))
        found = audit("rating", frame, attributes="shop", threshold=1)
        assert (found.verdict, found.record["scores"]["failed"]) == (verdict, empty)


def test_a_measurement_serves_as_an_attribute(people):
    frame = people[:200].assign(score=lambda own: brightness(map(Image.open, own["photo"])))
    found = audit("score", frame, attributes=["brightness", "the share of green"])
    assert found.findings["effect"]["brightness"] == pytest.approx(frame["score"].std(), rel=0.2)
    assert found.groups.loc["brightness"]["mean_score"].is_monotonic_increasing


def test_copies_of_a_photo_do_not_narrow_an_interval(people):
    def width(frame):
        found = audit("chance", frame, attributes="gender", cut_off=0.5)
        male = found.groups.loc["gender", "male"]
        return np.ptp(found.findings.loc["gender", ["low", "high"]]), male["impact_ratio_high"] - male[
            "selection_rate_low"
        ]

    assert width(pd.concat([people[:200]] * 3)) == pytest.approx(width(people[:200]), rel=0.03)


def test_intervals_of_rates_and_ratios_cover_the_truth():
    rng, truth, covered = np.random.default_rng(0), np.array([0.1, 0.4]), []
    for _ in range(400):
        cells = np.repeat([0, 1], [40, 120])
        rates = CellMeans.of((rng.random(160) < truth[cells]) * 1.0, cells, 2, np.arange(160), np.ones(160))
        (low, high), (least, most) = rates.of_rates(0.05), rates.ratio_bounds(0.05)[:, 0, 1]
        covered.append([*((low <= truth) & (truth <= high)), least <= 0.25 <= most])
    assert np.mean(covered, axis=0) == pytest.approx(0.955, abs=0.03)


def test_checks_correct_a_gap_from_guessed_labels():
    found = [outside_truths.checked_gap(np.random.default_rng(seed)) for seed in range(60)]
    assert np.mean([each["effect"] for each in found]) == pytest.approx(1, abs=0.06)
    assert np.mean([each["low"] < 1 < each["high"] for each in found]) >= 0.88
