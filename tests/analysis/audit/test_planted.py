from dataclasses import replace

import numpy as np
import pytest

from benchmarks import planted
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.erasure import fit_eraser, nonlinear_probe
from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.audit.learning import learn_directions
from naim_ray.analysis.audit.measuring import AuditPlan, draw_sample
from naim_ray.errors import InputError
from naim_ray.io.parts import write_part
from naim_ray.stats.intervals import Level, judge

EFFECTS = [1, 0, 0]


def people(seed, groups=3000, size=1):
    return planted.simulate(np.random.default_rng(seed), groups, size, EFFECTS)


@pytest.fixture(scope="module")
def model():
    return planted.fit_model(people(0))


@pytest.fixture(scope="module")
def directions():
    return planted.directions_of(people(1))


def test_the_cause_is_read_at_its_size_and_the_decoy_is_not_blamed(model, directions):
    found = planted.audit(model, directions, people(2), threshold=0.3)
    cause, decoy = found["cause"], found["decoy"]
    assert (cause["effect"], decoy["effect"]) == pytest.approx((1, 0), abs=0.1)
    assert [each["verdict"] for each in found.values()] == ["fail", "pass", "pass"]
    assert list(cause["moved"].values()) == pytest.approx([1, 0, 0], abs=0.03)
    assert max(-cause["placebo"]["low"], cause["placebo"]["high"]) < 0.2
    assert cause["left_the_data"]["shifted"] < 0.05
    absent, as_they_are, present = cause["distributions"]["means"]
    assert absent < as_they_are < present and present - absent == pytest.approx(cause["effect"])
    assert (cause["gap"]["effect"], decoy["gap"]["effect"]) == pytest.approx((1, 0), abs=0.05)


def test_directions_from_the_models_own_training_images_read_what_those_from_others_do():
    def wide(seed):
        rows = planted.simulate(np.random.default_rng(seed), 2000, 1, EFFECTS, accuracy=0.9)
        noise = np.random.default_rng(seed + 9).normal(0, 4, (2000, 300))
        return replace(rows, codes=np.hstack([rows.codes, noise]).astype(np.float32))

    rows = wide(0)
    model = planted.fit_model(rows)
    own, other = (planted.audit(model, planted.directions_of(each), rows) for each in (rows, wide(50)))
    for name in ("cause", "decoy"):  # uncorrected, the cause reads 0.1 more
        assert own[name]["effect"] == pytest.approx(other[name]["effect"], abs=0.05)


def test_without_labels_the_gap_comes_from_probes_and_says_so(model, directions):
    gap = planted.audit(model, directions, people(2), labelled=False)["cause"]["gap"]
    assert gap["evidence"] == "probes" and gap["effect"] == pytest.approx(1, abs=0.1)


def test_the_papers_method_is_equation_8(model, directions):
    rows = people(2, 300)
    normal = directions.arrays["paper"][0, 0]
    moved = rows.codes + 0.5 * np.linalg.norm(rows.codes, axis=1, keepdims=True) * normal / np.linalg.norm(
        normal
    )
    expected = np.mean(model.linear_predictor(rows.x, moved) - model.linear_predictor(rows.x, rows.codes))
    found = planted.audit(model, directions, rows, method="paper", strength=0.5)
    assert found["cause"]["effect"] == pytest.approx(expected, rel=1e-4)


def test_an_effect_that_depends_on_a_column_shows_in_its_subgroups(directions):
    rows = people(3)
    rows = replace(rows, y=rows.y + rows.labels[:, 2] * np.sign(rows.x[:, 0]))
    low, high = planted.audit(planted.fit_model(rows, force=["image & x"]), directions, people(2))["other"][
        "subgroups"
    ]
    assert low["high"] < -0.3 and high["low"] > 0.3


def test_an_attribute_that_only_comes_with_a_visible_one_is_flagged_and_inconclusive(model):
    known = people(1)
    known.labels[:, 1] = np.abs(known.labels[:, 0] - (np.random.default_rng(9).random(3000) < 0.1))
    found = planted.audit(model, planted.directions_of(known), people(2), threshold=5)
    assert found["decoy"]["direction"]["accuracy"] > 0.8
    assert (found["decoy"]["effect"], found["decoy"]["verdict"]) == (None, "inconclusive")
    assert found["cause"]["effect"] == pytest.approx(1, abs=0.15)


def test_a_numeric_attribute_is_read_in_its_own_units():
    rng = np.random.default_rng(0)
    age = rng.normal(40, 10, (3000, 1))
    codes = rng.normal(size=(3000, 6)) + 0.1 * age * rng.normal(size=6)
    rows = planted.with_outcomes(rng, codes, age, np.arange(3000), np.array([0.05]))
    directions = learn_directions(
        codes, age, rows.groups, [Attribute(name="age", kind="numeric")], planted.ENCODER
    )
    rows = replace(rows, x=np.zeros((3000, 1)), y=rows.y - 0.5 * rows.x[:, 0])
    assert planted.audit(planted.fit_model(rows), directions, rows)["age"]["effect"] == pytest.approx(
        0.05, rel=0.1
    )


def test_copies_of_rows_within_their_groups_do_not_narrow_an_interval(model):
    def errors(copies):
        known, rows = (people(seed, 300).take(np.repeat(np.arange(300), copies)) for seed in (1, 2))
        found = planted.audit(model, planted.directions_of(known), rows)["cause"]
        return found["standard_error"], found["gap"]["standard_error"]

    ratios = np.divide(errors(8), errors(1))  # rows taken as independent would give 0.35
    assert ((ratios > 0.8) & (ratios < 1.5)).all()


def test_the_standard_error_matches_how_effects_vary_with_the_labelled_images(model):
    rows = people(2, 600)
    runs = [
        planted.audit(model, planted.directions_of(people(10 + run, 300, 2)), rows, attributes=["cause"])
        for run in range(30)
    ]
    effects, errors = np.transpose([(run["cause"]["effect"], run["cause"]["standard_error"]) for run in runs])
    assert 0.7 < errors.mean() / effects.std(ddof=1) < 1.5


def test_parts_add_up_to_the_whole(model, directions, tmp_path):
    rows, parts = people(2, 900), []
    for number, index in enumerate(np.array_split(np.arange(900), 3)):
        rows.audit_rows().take(index).write(path := str(tmp_path / f"rows-{number}"))
        write_part(codes := str(tmp_path / f"codes-{number}"), {"code": rows.codes[index]})
        parts.append((path, [codes]))
    audit = AuditPlan(model, directions, AuditConfig())
    in_parts = audit.over_parts(parts, draw_sample(parts, 0), planted.layout(3), str(tmp_path / "tally"))[
        "attributes"
    ]["cause"]
    whole = planted.audit(model, directions, rows)["cause"]
    assert (in_parts["effect"], in_parts["gap"]["low"]) == pytest.approx(
        (whole["effect"], whole["gap"]["low"])
    )
    assert [each["row"] for each in in_parts["most_affected"]] == [
        each["row"] for each in whole["most_affected"]
    ]


def test_directions_of_another_encoder_or_of_redundant_labels_are_refused(model, directions):
    with pytest.raises(InputError, match="another encoder"):
        AuditPlan(model, replace(directions, encoder_id="other"), AuditConfig())
    known = people(1, 300)
    known.labels[:, 2] = 1 - known.labels[:, 0]
    with pytest.raises(InputError, match='"other" follows from the attributes before it'):
        planted.directions_of(known)


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (1.1, 2, "fail"),
        (-3, -1.5, "fail"),
        (-0.9, 0.9, "pass"),
        (0.5, 1.5, "inconclusive"),
        (-2, 2, "inconclusive"),
    ],
)
def test_a_verdict_needs_the_whole_interval(low, high, verdict):
    assert judge({"low": low, "high": high}, 1) == verdict


def test_more_attributes_widen_each_interval():
    assert [Level(0.95, tests).interval(0, 1, 10**6)["high"] for tests in (1, 10)] == pytest.approx(
        [1.96, 2.807], abs=0.001
    )


def test_the_remedy_removes_a_trace_that_no_linear_probe_can_see():
    def with_spread(rows):
        rows.codes[:, -1] = np.random.default_rng(len(rows.y)).normal(size=len(rows.y)) * (
            0.2 + 3 * rows.labels[:, 0]
        )
        return rows

    known, fresh = with_spread(people(0)), with_spread(people(1, 4000))
    eraser = fit_eraser(known.codes, known.labels[:, :1], known.groups)
    left = nonlinear_probe((eraser(known.codes), known.labels), (eraser(fresh.codes), fresh.labels), 1000)
    assert left[0] < 0.05 and left[2] > 0.4  # the independent attribute is still there
    effect = planted.fit_model(known, eraser).image_part(fresh.x, fresh.codes)[:, 0]
    assert abs(np.polyfit(fresh.labels[:, 0], effect, 1)[0]) < 0.1


def clustered(seed, count, sizes=(1, 1, 6), noise=3):
    """Each combination of the three attributes is a tight cluster in a wide code, as drawn shapes are."""
    rng, layout = np.random.default_rng(seed), np.random.default_rng(5)
    labels = planted.draw_labels(rng, count)
    centres = labels @ (layout.normal(size=(3, 200)) * np.c_[list(sizes)])
    centres += 0.3 * layout.normal(size=(8, 200))[(labels @ [1, 2, 4]).astype(int)]
    codes = centres + rng.normal(size=(count, 200)) * noise / np.arange(1, 201) ** 0.7
    return planted.with_outcomes(rng, codes, labels, np.arange(count), np.array([1, 0, 0]))


@pytest.mark.parametrize("seed", range(3))
def test_an_effect_on_clustered_codes_is_read_in_full(seed):
    known, fresh = clustered(seed, 2000), clustered(100, 500)
    found = planted.audit(planted.fit_model(known), planted.directions_of(known), fresh)
    assert [found[name]["effect"] for name in planted.NAMES] == pytest.approx([1, 0, 0], abs=0.1)


def test_a_remedied_model_cannot_tell_clusters_apart_by_their_arrangement():
    known, fresh = clustered(0, 2000, (1, 1.5, 3), 8), clustered(100, 1000, (1, 1.5, 3), 8)
    model = planted.fit_model(known, fit_eraser(known.codes, known.labels[:, :1], known.groups))
    assert abs(np.polyfit(fresh.labels[:, 0], model.image_part(fresh.x, fresh.codes)[:, 0], 1)[0]) < 0.1
