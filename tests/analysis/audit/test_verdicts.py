"""A pass needs the mean, each subgroup and the typical change within the threshold. The truths are planted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import planted
from benchmarks.truths import audits
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.row_parts import Layout
from naim_ray.report.audit import wording


def rates(cell, seeds=8):
    return pd.DataFrame(map(audits.CELLS[f"{cell}: 300 rows"], range(seeds))).mean()


def audited(effect, rows=None, layout=None, **settings):
    """Return the finding on "cause" for a model with this response, and its sentence."""
    known, people = (planted.simulate(np.random.default_rng(seed), 1000, 1, [0, 0, 0]) for seed in (1, 2))
    config = AuditConfig(attributes=("cause",), threshold=0.3, **settings)
    plan = AuditPlan(audits.known_model(effect), planted.directions_of(known), config)
    own = people.audit_rows() if rows is None else rows(people.audit_rows())
    finding = plan.in_memory(own, people.codes, layout or planted.layout(3))["attributes"]["cause"]
    return finding, wording.sentence(plan, "cause", finding)


@pytest.mark.parametrize("kind", ["direction", "edit"])
def test_changes_that_cancel_fail_and_a_model_that_ignores_the_attribute_passes(kind):
    for response in ("subgroups cancel", "rows cancel", "U-shaped"):
        assert rates(f"{kind}, {response}", 3)["failed"] == 1
    assert rates(f"{kind}, ignored")["passed"] >= 7 / 8
    assert rates(f"{kind}, one subgroup just beyond")["false pass"] <= 1 / 8


def test_intervals_cover_and_noise_in_a_direction_fails_no_model():
    assert rates("direction, just within", 20).filter(like="covered").min() >= 0.8
    assert rates("direction, ignored, beside strong other effects")["false fail"] == 0
    assert rates("gap from labels, none")[["gap covered", "passed"]].min() >= 0.75


def test_an_edit_that_is_seldom_seen_is_judged_where_it_is_seen():
    assert rates("edit, seldom seen")["failed"] == 1


def test_subgroups_that_cancel_are_named_and_the_mean_is_not_called_zero():
    finding, said = audited(lambda x, f: 1.8 * np.sign(x) * f[:, 0])
    assert [each["effect"] for each in finding["subgroups"]] == pytest.approx([-1.8, 1.8], abs=0.15)
    assert finding["verdict"] == "fail" and finding["typical"]["effect"] == pytest.approx(1.8, abs=0.15)
    assert "where x is low, but +1." in said and "told apart from zero" not in said


def test_one_subgroup_beyond_the_threshold_fails_where_the_mean_and_the_typical_change_pass():
    finding, said = audited(lambda x, f: 0.45 * (x > 0) * f[:, 0])
    assert max(finding["high"], finding["typical"]["high"]) < 0.3
    assert (finding["verdict"], finding["decided_by"]) == ("fail", "subgroups") and "where x is high" in said


@pytest.mark.parametrize(("effect", "verdict"), [(0, "pass"), (2, "inconclusive")])
def test_a_subgroup_of_two_rows_blocks_a_pass_only_if_they_respond(effect, verdict):
    def two_apart(rows):
        x = np.where(np.arange(len(rows.x))[:, None] < 2, 9.0, 0.0)
        return replace(rows, x=x, subgroups=(x > 0).astype(np.int32))

    layout = Layout(subgroups=(("shop", "large"), ("shop", "tiny")))
    finding, _ = audited(lambda x, f: effect * (x > 0) * f[:, 0] + f[:, 2], two_apart, layout)
    assert finding["subgroups"][1]["low"] is None and finding["verdict"] == verdict


@pytest.mark.parametrize("slope", [0, 5])
def test_codes_that_have_left_the_data_neither_pass_nor_fail(slope):
    finding, said = audited(lambda x, f: slope * f[:, 0], method="paper", strength=3)
    assert finding["left_the_data"]["shifted"] > 0.9 and "Do not rely on this" in said
    assert (finding["verdict"], finding["decided_by"]) == ("inconclusive", "left_the_data")
