"""The small networks that propose a shape for a detailed pair."""

import subprocess
import sys

import numpy as np

from naim_ray.fitting.networks.pairs import Networks

RIDGE = """
import sys
import numpy as np
from naim_ray.additive.rows import Rows
from naim_ray.fitting import fit
from tests.support.planted import fitted, numeric

rng = np.random.default_rng(0)
x = rng.random((8000, 2))
truth = np.tanh(25 * (x[:, 0] - x[:, 1]))
rows = Rows(x[:4000], truth[:4000] + rng.normal(0, 0.2, 4000))
for _ in range(2):
    print(np.std(fitted(numeric("ab"), rows).linear_predictor(x[4000:])[:, 0] - truth[4000:]))
    fit.add_pair_networks = lambda state: None
assert "torch" not in sys.modules
"""


def test_the_gradient_is_that_of_finite_differences():
    rng = np.random.default_rng(0)
    networks = Networks(count=2, inputs=4, outputs=3, rng=rng)
    inputs, of_outputs = rng.normal(size=(2, 10, 4)), rng.normal(size=(2, 10, 3))
    masks, start = (rng.random((2, 2, 10, 32)) > 0.3) / 0.7, networks.weights.copy()
    networks.forward(inputs, masks)
    gradient, differences = networks.backward(of_outputs), []
    for step in 1e-3 * np.eye(len(start), dtype=np.float32):
        ends = []
        for sign in (1, -1):
            networks.weights[:] = start + sign * step
            ends.append(np.vdot(networks.forward(inputs, masks), of_outputs))
        differences.append((ends[0] - ends[1]) / 2e-3)
    np.testing.assert_allclose(gradient, differences, atol=1e-3)


def test_a_network_sharpens_a_slanted_edge_and_needs_no_torch():
    printed = subprocess.run([sys.executable, "-c", RIDGE], capture_output=True, text=True, check=True).stdout
    with_network, without = map(float, printed.split())
    assert with_network < 0.7 * without
