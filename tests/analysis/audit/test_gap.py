"""The gap in outcomes is on the scale of the thresholds, in every family."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from benchmarks import planted
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.sketches import is_among, sketch
from naim_ray.report.audit.wording import sentence

OUTCOMES = {
    "binary": lambda rng, link: (rng.random(len(link)) < expit(link - 3)).astype(float),
    "poisson": lambda rng, link: rng.poisson(np.exp(link - 2)).astype(float),
    "gamma": lambda rng, link: 3e5 * np.exp(link) * rng.gamma(100, 0.01, len(link)),
    "tweedie": lambda rng, link: 1e-6 * rng.gamma(rng.poisson(np.exp(link)) * 2.0, 1),
}


def people(family, gap, seed, groups=6000):
    rng = np.random.default_rng(seed)
    rows = planted.simulate(rng, groups, 1, [0, 0, 0])
    return replace(rows, y=OUTCOMES[family](rng, 0.5 * rows.x[:, 0] + gap * rows.labels[:, 0]))


@pytest.fixture(scope="module")
def directions():
    return planted.directions_of(people("gamma", 0, 1))


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("family", OUTCOMES)
def test_a_planted_ratio_is_read_on_the_link_scale_and_fails(directions, family, labelled):
    model = planted.fit_model(people(family, 1, 2, 2000), family=family)
    found = planted.audit(model, directions, people(family, 1, 3), labelled, judge="gap", threshold=0.05)
    gap = found["cause"]["gap"]
    assert (gap["scale"], found["cause"]["verdict"]) == ("link", "fail")
    assert gap["effect"] == pytest.approx(1, abs=max(0.1, 3 * gap["standard_error"]))
    assert found["other"]["verdict"] != "fail"


def test_a_gap_of_one_per_cent_in_large_prices_passes_and_the_verdict_stands_beside_it(directions):
    model = planted.fit_model(people("gamma", 0.01, 2, 2000), family="gamma")
    cause = planted.audit(model, directions, people("gamma", 0.01, 3), judge="gap", threshold=0.05)["cause"]
    assert cause["verdict"] == "pass" and cause["gap"]["in_outcome_units"]["effect"] > 1000
    said = sentence(AuditPlan(model, directions, AuditConfig(judge="gap")), "cause", cause)
    assert said.index("gap of +") < said.index("Verdict: pass") < said.index("changes the average prediction")


def test_one_class_among_several_is_judged_by_its_odds_against_the_rest(directions):
    def classes(seed):
        rows = people("binary", 1, seed)
        return replace(
            rows, y=np.where(rows.y == 1, 2, np.random.default_rng(seed + 50).integers(0, 2, 6000))
        )

    model = planted.fit_model(classes(2), family="multiclass")
    gap = planted.audit(model, directions, classes(3), judge="gap", output="2")["cause"]["gap"]
    assert gap["low"] < 1 < gap["high"] and gap["low"] > 0.4


def test_the_gaps_intervals_cover(directions):
    model = planted.fit_model(people("binary", 1, 2, 2000), family="binary")
    audits = (
        planted.audit(
            model, directions, people("binary", 1, seed, 1500), attributes=["cause"], confidence=0.8
        )
        for seed in range(10, 70)
    )
    covered = [each["cause"]["gap"]["low"] < 1 < each["cause"]["gap"]["high"] for each in audits]
    assert 0.67 <= np.mean(covered) <= 0.93


def test_a_few_rows_that_all_lack_a_rare_outcome_settle_nothing(directions):
    model, rows = planted.fit_model(people("binary", 0, 2, 2000), family="binary"), people("binary", 0, 3)
    rows.labels[:, 2] = 0
    rows.labels[np.flatnonzero(rows.y == 0)[:6], 2] = 1
    assert (
        planted.audit(model, directions, rows, judge="gap", threshold=0.05)["other"]["verdict"]
        == "inconclusive"
    )


@pytest.mark.parametrize("width", [4, 16, 768])
def test_a_photo_is_known_by_a_code_from_another_machine_and_no_other_is(width):
    rng = np.random.default_rng(0)
    codes = rng.normal(size=(4000, width)).astype(np.float32)
    found = is_among(codes + rng.normal(0, 1e-5, codes.shape).astype(np.float32), sketch(codes[:2000]))
    assert found[:2000].all() and not found[2000:].any()


def test_the_correction_for_shared_photos_survives_a_change_of_machine():
    rows = people("gamma", 0, 1, 500)
    elsewhere = replace(rows, codes=rows.codes + np.random.default_rng(0).normal(0, 1e-5, rows.codes.shape))
    assert planted.directions_of(elsewhere).share_of_training(planted.fit_model(rows)) == 1
