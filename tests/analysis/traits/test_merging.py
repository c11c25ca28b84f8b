"""Eight phrases are noisy views of one thing in the code, and a ninth shows another thing."""

import numpy as np
import pandas as pd

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.analysis.traits.candidates import Candidate, scores_of
from naim_ray.analysis.traits.partialling import PartiallingOut
from naim_ray.analysis.traits.selection import Selection
from naim_ray.data.tables.schema import infer_schema
from naim_ray.fitting.fit import fit

ROWS, AXES = 3000, np.eye(11)
THING, OTHER = AXES[0], AXES[9]
VIEWS = [0.8 * THING + 0.6 * AXES[own] for own in range(1, 9)]


def chosen(truth, is_users=False):
    rng = np.random.default_rng(0)
    frame, codes = pd.DataFrame({"x": rng.random(ROWS)}), {"image": rng.normal(size=(ROWS, 10))}
    x = frame.to_numpy()
    y = x[:, 0] + codes["image"] @ truth[:-1] + rng.normal(0, 1, ROWS)
    baseline = fit(infer_schema(frame).columns, Rows(x, y), None, AdditiveConfig(bands=False))
    rows = Rows(x, y, codes, group=np.arange(ROWS))
    held = PartiallingOut(rows, ["image"], np.arange(ROWS) % 5, {0: baseline})
    candidates = [
        Candidate("image", weights, phrase=f"phrase {number}", is_users=is_users)
        for number, weights in enumerate([*VIEWS, OTHER])
    ]
    scores = scores_of(candidates, codes)
    selection = Selection(held, candidates, scores, held.residualise(scores), np.ones(ROWS, bool))
    return [each.weights for each in selection.choose(2)]


def test_phrases_for_one_thing_are_merged_into_it_and_others_stay_apart():
    first, second = chosen(0.3 * THING + 0.2 * OTHER)
    assert first @ THING > 0.93 and abs(np.linalg.norm(first) - 1) < 0.05
    np.testing.assert_allclose(second, OTHER, atol=1e-6)


def test_a_phrase_that_is_clearly_the_one_stays_as_it_is():
    np.testing.assert_array_equal(chosen(0.5 * VIEWS[3]), [VIEWS[3]])


def test_a_users_phrase_stays_as_it_is():
    assert chosen(0.3 * THING + 0.2 * OTHER, is_users=True)[0] @ THING == 0.8
