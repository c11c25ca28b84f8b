"""Fitting a model that reads nothing of a photo but its trait scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.inputs import Input
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows, slices
from naim_ray.analysis.traits.candidates import Candidate, readout
from naim_ray.bundle.traits import Readout
from naim_ray.fitting.stored import Fit


def _as_relus(scores: Readout) -> tuple[np.ndarray, np.ndarray]:
    """Return a hidden layer [units, d + 1], and the affine map [t, units + 1] from its ReLUs to the scores."""
    units, factors, constants = [], [], np.zeros(len(scores))
    for trait, weights in enumerate(scores.weights.T):
        if (curve := scores.curve(trait)) is None:  # u = u⁺ − (−u)⁺
            units += [weights, -weights]
            factors.append([1.0, -1.0])
            continue
        knots, values = curve
        units += [np.r_[weights[:-1], weights[-1] - knot] for knot in knots]
        factors.append(np.diff(np.r_[0, np.diff(values) / np.diff(knots), 0]).tolist())
        constants[trait] = values[0]
    return np.array(units), np.c_[block_diag(*factors), constants]


@dataclass(frozen=True)
class TraitsAlone:
    """Converts between a fit on the photos' codes and a fit on their trait scores.

    During the fit, each photo term is linear in a short code that has one entry for every trait of every term.
    """

    traits: Sequence[Candidate]

    def _readout(self, term: str, width: int) -> Readout:
        """Return the map from a term's code to the short code.

        Other terms' traits score 0, and so does one extra entry, which keeps the short code from being empty.
        """
        nothing = Candidate(term, np.zeros(width + 1))
        return readout([nothing, *(each if each.term == term else nothing for each in self.traits)])

    def _narrowed(self, rows: Rows, terms: Sequence[str]) -> Rows:
        codes = dict(rows.codes)
        for term in terms:
            read, parts = self._readout(term, codes[term].shape[1]), slices(len(rows))
            codes[term] = np.vstack([read(codes[term][part]) for part in parts], dtype=np.float32)
        return replace(rows, codes=codes)

    def narrow(self, fit: Fit) -> Fit:
        """Return the same fit with each photo's code replaced by its trait scores."""
        terms = [block.name for block in fit.blocks if block.is_photo]
        return replace(
            fit,
            train=self._narrowed(fit.train, terms),
            valid=fit.valid and self._narrowed(fit.valid, terms),
            config=fit.without(terms).config.replace(bands=fit.config.bands, preset="default"),
            blocks=[Input(block.name, "images") if block.is_photo else block for block in fit.blocks],
        )

    def widen(self, model: AdditiveModel, fit: Fit) -> AdditiveModel:
        """Rewrite a model that was fitted to `narrow(fit)`, or to some of its rows, so that it reads whole codes.

        The scores become a hidden layer, since a piecewise linear curve is a sum of ReLUs.
        """
        blocks = dict(model.blocks)
        for block in (block for block in fit.blocks if block.is_photo and block.name in blocks):
            width, own = fit.train.codes[block.name].shape[1], blocks[block.name]
            scores, narrow = self._readout(block.name, width), own.layers[0]
            hidden, mixing = _as_relus(scores)
            layers = [hidden, narrow[:, :-1] @ mixing + np.pad(narrow[:, -1:], ((0, 0), (len(hidden), 0)))]
            presence = np.c_[np.zeros((len(own.directions), width)), own.directions[:, -1]]
            blocks[block.name] = BlockTerm(layers, presence, "images" if block.is_linear else "image")
        return replace(model, blocks=blocks)
