"""Attribute directions, and the file that holds them."""

import base64
import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from naim_ray.analysis.audit.checks import Checks
from naim_ray.analysis.audit.config import Method
from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.audit.phrases import Described
from naim_ray.analysis.audit.shifts import Shift
from naim_ray.analysis.audit.sketches import exact_hashes, is_among
from naim_ray.analysis.paths.routes import Route, manipulation, within_data
from naim_ray.analysis.paths.steering import Steering
from naim_ray.bundle.code_summary import CodeSummary
from naim_ray.bundle.model import Model
from naim_ray.bundle.reference import Reference
from naim_ray.data.tables.text import find_name
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage

KIND, VERSION = "directions", 2
"""Version 2 adds attributes from words. A file without any is written as version 1."""


_LOW_AND_HIGH = (0.02, 0.98)
"""The quantiles between which a numeric attribute's filmstrip runs."""
_UNCORRECTED = (
    "It could not be checked whether the model was trained on the labelled photos, because it is without its "
    "examples. If it was, the effects are not corrected for that and may be overstated. Audit it beside its "
    "examples, or learn the directions from other photos."
)


class AttributeProbe(Attribute):
    """An attribute, with the quality of the linear probe that reads it from a photo's code."""

    detected: bool
    """Whether the code shows the attribute, beyond what the other attributes reveal of it."""
    accuracy: float | None
    """The balanced accuracy on held-out groups, for a binary attribute."""
    r2: float
    rows: int
    groups: int
    present: int | None
    spread: float
    """The labels' standard deviation."""

    @property
    def quality(self) -> str:
        return f"R² {self.r2:.2f}" if self.accuracy is None else f"{self.accuracy:.1%} balanced accuracy"

    @property
    def evidence(self) -> str:
        return f"{self.quality} on held-out groups, from {self.rows:,} images"


class WordProbe(AttributeProbe):
    """The probe of an attribute that two phrases describe. `accuracy`, `r2` and `present` refer to the checks."""

    phrases: tuple[str, str]
    checked: int
    """The number of photos whose label a person gave. With none, the attribute is model-labelled."""
    auc: float | None
    """The AUC of the phrases' score on the checked photos."""

    @property
    def quality(self) -> str:
        if not self.checked:
            return "model-labelled and unchecked"
        return f"only {self.present:,} present" if self.auc is None else f"an AUC of {self.auc:.2f}"

    @property
    def evidence(self) -> str:
        return f"{self.quality} among {self.checked:,} checked photos" if self.checked else self.quality


def is_exploratory(attribute: AttributeProbe) -> bool:
    return isinstance(attribute, WordProbe) and not attribute.checked


@dataclass(frozen=True)
class Directions:
    """For each of q attributes, the direction in a d-wide code along which that attribute alone changes."""

    encoder_id: str
    attributes: list[AttributeProbe]
    arrays: dict[str, np.ndarray]
    """The stored arrays, by name.

    calibrated, paper [1 + replicates + placebos, q, d]: each method's vectors.
    probe [1 + replicates, d, q], probe_intercept [1 + replicates, q]: the calibrated probes; constant
        for an undetected attribute.
    recalibrations [replicates, q, q]: what each resample would do to coefficients on the probes.
    sketches [m, 8]: to recognise the labelled images' codes. Older files hold hashes, images [m], instead.
    For the attribute at index i, if words describe it: phrases.i [d + 1], and digests.i, labels.i and
        weights.i [c], which are its `Described`.
    """
    replicates: int

    @classmethod
    def none(cls, model: Model | None = None) -> "Directions":
        """Return no directions, for an audit of edits alone."""
        return cls(model.image_info.encoder_id if model else "", [], {}, 0)

    @cached_property
    def described(self) -> dict[int, Described]:
        """The attributes from words, by their index."""
        arrays = self.arrays
        return {
            at: Described(
                each.phrases,
                arrays[f"phrases.{at}"],
                Checks(*(arrays[f"{field.name}.{at}"] for field in fields(Checks))),
            )
            for at, each in enumerate(self.attributes)
            if isinstance(each, WordProbe)
        }

    @property
    def names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    def index(self, name: str) -> int:
        return self.names.index(find_name(name, self.names, "The directions file", "attribute"))

    def attribute(self, name: str) -> AttributeProbe:
        return self.attributes[self.index(name)]

    def describe(self) -> dict[str, Any]:
        return {
            "encoder_id": self.encoder_id,
            "attributes": {a.name: a.model_dump(mode="json") for a in self.attributes},
        }

    def check_model(self, model: Model) -> None:
        if self.encoder_id != model.image_info.encoder_id:
            raise InputError(
                f"These directions belong to another encoder ({self.encoder_id}) than the model's "
                f"({model.image_info.encoder_id}). Learn them again with `naim directions` and this model."
            )

    def share_of_training(self, model: Model) -> float | None:
        """Return the share of the model's training photos among the labelled ones, or None without its examples."""
        if not self.attributes:
            return 0.0
        if (sample := model.samples.get(str(model.photo))) is None:
            return None
        if "sketches" in self.arrays:
            return float(is_among(sample.codes, self.arrays["sketches"]).mean())
        return float(np.isin(exact_hashes(sample.codes), self.arrays["images"]).mean())

    def warnings(self, model: Model) -> list[str]:
        """Return the warnings that an audit of `model` with these directions must give."""
        return [_UNCORRECTED] if self.share_of_training(model) is None else []

    def fitted_to(self, model: Model) -> "Directions":
        """Return the directions, corrected for the labelled photos that the model was trained on.

        A direction holds the noise of its own photos, and a model that was fitted to those photos responds to that
        noise. The probes were fitted to all of them, so their response shows how much: on other photos it would be the
        identity matrix.
        """
        if not (share := self.share_of_training(model)):
            return self
        detected = np.array([attribute.detected for attribute in self.attributes])
        vectors, identity = self.arrays["calibrated"].copy(), np.eye(detected.sum())
        excess = vectors[0, detected] @ self.arrays["probe"][0][:, detected] - identity
        vectors[:, detected] = np.linalg.inv(identity + share * excess) @ vectors[:, detected]
        return replace(self, arrays=self.arrays | {"calibrated": vectors})

    def probes(self, codes: np.ndarray) -> np.ndarray:
        """Return each attribute's expected label [n, q], given the codes [n, d]."""
        return np.asarray(codes @ self.arrays["probe"][0] + self.arrays["probe_intercept"][0])

    def shift(self, name: str, method: Method = "calibrated", strength: float = 1.0, draw: int = 0) -> Shift:
        """Return the shift along one attribute. `strength` is the paper's α, which the calibrated method ignores.

        `draw` 0 is the direction itself. The bootstrap replicates follow it, and then the placebos.
        """
        index = self.index(name)
        attribute, vector = self.attributes[index], self.arrays[method][draw, index]
        name, both_ways = attribute.name, np.linspace(-1, 1, 5)
        if method == "paper":
            axis = f"Shift along {name}, in lengths of the code (α)"
            names = "shifted against", "shifted along"
            return Shift(vector, (0, strength), 1, strength * both_ways, names, axis, by_norm=True)
        if not attribute.detected:
            raise InputError(
                f'The code does not show "{name}" ({attribute.evidence}), so it has no calibrated direction.'
            )
        if attribute.kind == "numeric":  # a whole unit may be more than the labels ever vary
            step, names = min(1.0, attribute.spread), ("one SD lower", "one SD higher")
            doses = attribute.spread * both_ways
            return Shift(vector, (-step / 2, step / 2), step, doses, names, f"Change in {name}")
        absent, present = attribute.levels or ("absent", "present")
        own = draw if draw <= self.replicates else 0
        probe = self.arrays["probe"][own, :, index], float(self.arrays["probe_intercept"][own, index])
        axis = f"{name}, from {absent} (0) to {present} (1)"
        names = f"all {absent}", f"all {present}"
        return Shift(vector, (0, 1), 1, np.linspace(0, 1, 5), names, axis, probe)

    def route(
        self,
        attribute: str,
        picture: np.ndarray,
        code: np.ndarray,
        steps: int,
        *,
        method: Method = "calibrated",
        strength: float = 1.0,
    ) -> Route:
        """Return the route that moves a photo `strength` units along the attribute. The paper's method is Eq. 8."""
        shift, learned = self.shift(attribute, method), self.attribute(attribute)
        unit = "1 is absent to present" if shift.probe else "its own units"
        if method == "paper":
            unit = "1 is the code's length"
        step, t = shift.length(code[None])[0] * shift.vector, np.linspace(0, strength, steps)
        route = manipulation(picture, code, step, t, f"Change in {learned.name} ({unit})")
        probe = self.arrays["probe"][0][:, self.index(attribute)] if learned.detected else None
        return replace(route, probe=probe, steering=None if method == "paper" else self._steering(attribute))

    def _steering(self, attribute: str) -> Steering:
        units = np.array([2 * each.spread if each.kind == "numeric" else 1 for each in self.attributes])
        return Steering(self.arrays["probe"][0] / units, self.index(attribute))

    def strip(
        self,
        attribute: str,
        picture: np.ndarray,
        code: np.ndarray,
        steps: int,
        reference: Reference | CodeSummary,
        method: Method,
        strength: float | None,
    ) -> Route:
        """Return the route of a filmstrip. With a `strength`, it is the same as `route`.

        Without one, it runs from absent to present, or from a low value to a high one, and passes through the photo's
        own code. It stops where the codes leave the training data.
        """
        if strength is not None or method == "paper":
            strength = 1 if strength is None else strength
            return self.route(attribute, picture, code, steps, method=method, strength=strength)
        shift, at = self.shift(attribute), self.index(attribute)
        own, ends, axis = float(self.probes(code[None])[0, at]), np.array([0.0, 1.0]), shift.axis
        if shift.probe:
            own = float(np.clip(own, 0, 1))
        else:
            low, high = np.quantile(self.probes(reference.codes)[:, at], _LOW_AND_HIGH)
            ends, axis = np.array([min(low, own), max(high, own)]), self.names[at]

        def codes_at(t: np.ndarray) -> np.ndarray:
            return np.asarray(code + (t[:, None] - own) * shift.vector, np.float32)

        t = within_data(codes_at, ends, own, steps, reference)
        is_short = bool(np.ptp(t) < np.ptp(ends) * (1 - 1 / steps))
        probe, steering = self.arrays["probe"][0][:, at], self._steering(attribute)
        return Route(t, codes_at(t), picture[None], code[None], axis, probe, is_short, steering)

    @cached_property
    def _packed(self) -> bytes:
        arrays = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        return safetensors.numpy.save(arrays)

    @cached_property
    def id(self) -> str:
        return storage.fingerprint(self.describe(), self.replicates, hashlib.sha256(self._packed).hexdigest())

    def save(self, path: storage.PathLike) -> None:
        content = {"id": self.id, **self.describe(), "replicates": self.replicates}
        content["safetensors"] = base64.b64encode(self._packed).decode()
        manifest.write_record(path, KIND, VERSION if self.described else 1, content)

    @classmethod
    def load(cls, path: storage.PathLike) -> "Directions":
        record = manifest.read_record(path, KIND, VERSION)
        try:
            packed = base64.b64decode(record["safetensors"], validate=True)
            described = {name: record[name] for name in ("encoder_id", "attributes")}
            stamp = storage.fingerprint(described, record["replicates"], hashlib.sha256(packed).hexdigest())
            is_intact = stamp == record["id"]
        except (KeyError, TypeError, ValueError):
            is_intact = False
        if not is_intact:
            raise InputError(f"The directions in {path} are damaged: they do not match their checksum.")
        attributes = [
            (WordProbe if "phrases" in each else AttributeProbe).parse(each)
            for each in record["attributes"].values()
        ]
        return cls(record["encoder_id"], attributes, safetensors.numpy.load(packed), record["replicates"])
