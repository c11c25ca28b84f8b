"""An ONNX file as a scorer. It has one input, a batch of pictures, and gives one or several scores for each."""

import itertools
import math
import os
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from scipy.special import softmax

from naim_ray.encoders.runtime import finds_gpu, open_session
from naim_ray.errors import InputError, nearest
from naim_ray.io import storage
from naim_ray.randomness import stream
from naim_ray.scorers.base import Score, Scorer
from naim_ray.scorers.config import ScorerConfig
from naim_ray.scorers.secrets import described
from naim_ray.threads import cores, side_by_side

_TYPES = {
    "tensor(uint8)": np.uint8,
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
}
_TRIAL_PICTURES, _TRIAL_SIDE = 3, 224


def _checksums(path: str) -> list[str]:
    """Return the checksums of the file, and of any files beside it that hold its weights."""
    import onnx

    weights = onnx.load_model_from_string(storage.read_bytes(path)).graph.initializer
    beside = {entry.value for each in weights for entry in each.external_data if entry.key == "location"}
    return [
        storage.checksum(each)
        for each in (path, *(storage.join(storage.parent(path), n) for n in sorted(beside)))
    ]


class OnnxModel(Scorer):
    defaults: ClassVar[dict[str, Any]] = Scorer.defaults | {"batch": 64}

    def __init__(self, path: str, config: ScorerConfig, output: str | None) -> None:
        super().__init__(config)
        self._path = path
        try:
            session, checksums = self._session("cpu"), _checksums(path)
        except Exception as error:  # ONNX Runtime, protobuf and the file system share no error type
            raise InputError(f"{path} is no ONNX model that can be run: {described(error)}") from None
        self._read_input(session.get_inputs())
        floats = [
            each.name for each in session.get_outputs() if each.type in _TYPES and "int" not in each.type
        ]
        names = [each.name for each in session.get_outputs()]
        if (chosen := config.output or (floats or names)[0]) not in names:
            raise InputError(f'{path} has no output "{chosen}". {nearest(chosen, names)}')
        self._output = chosen
        self._choose_score(self._trial(session), output)
        settings = config.model_dump(include={"resolution", "crop", "mean", "std"})
        self.checksum = storage.fingerprint(checksums, settings, chosen, self._column, self._has_logits)
        self.description = (
            f"the ONNX file {storage.name(path)} (SHA-256 {checksums[0][:16]}), {self._feeding}"
        )

    @classmethod
    def open(cls, subject: object, config: ScorerConfig, output: str | None) -> Self | None:
        if not isinstance(subject, str) or not subject.lower().endswith(".onnx"):
            return None
        if not storage.info(subject).is_file:
            raise InputError(f"There is no ONNX file at {subject}.")
        return cls(storage.absolute(subject), config, output)

    def _session(self, provider: str, passes: int = 1) -> Any:
        folder = None if storage.is_remote(self._path) else os.path.dirname(self._path)
        content = storage.read_bytes(self._path)
        return open_session(content, provider, cores() // passes, quiet=True, weights_in=folder)

    def _read_input(self, inputs: list[Any]) -> None:
        shape = [side if isinstance(side, int) else 0 for side in inputs[0].shape] if len(inputs) == 1 else []
        if len(shape) != 4 or inputs[0].type not in _TYPES or not {shape[1], shape[3]} & {1, 3}:
            found = "; ".join(f"{each.name}: {each.type} {each.shape}" for each in inputs)
            raise InputError(
                f"{self._path} must have one input of floats or uint8, with 1 or 3 colour channels first or last. "
                f"It has: {found or 'none'}. For any other model, write a Python function that calls it."
            )
        self._input, self._type, self._fixed_batch = inputs[0].name, _TYPES[inputs[0].type], shape[0]
        self._channels_first = shape[1] in (1, 3)
        channels, height, width = shape[1:] if self._channels_first else (shape[3], *shape[1:3])
        self._mode, side = "RGB" if channels == 3 else "L", self.config.resolution or 0
        self._size = width or side, height or side

    @property
    def _feeding(self) -> str:
        config, size = self.config, "{} × {} px".format(*self._size)
        verb = "squeezed" if config.crop == "whole" else "cropped"
        said = f"given photos {f'{verb} to {size}' if all(self._size) else 'at their own size'}"
        if self._type is np.uint8:
            return said
        mean, std = (", ".join(map("{:g}".format, each)) for each in (config.mean, config.std))
        return f"{said}, with colours from 0 to 1 less ({mean}) and divided by ({std})"

    def prepared(self, image: Image.Image) -> Image.Image:
        size = self._size[0] or image.width, self._size[1] or image.height
        resample = Image.Resampling.BICUBIC
        fitted = (
            image.resize(size, resample)
            if self.config.crop == "whole"
            else ImageOps.fit(image, size, resample)
        )
        return fitted if fitted.mode == self._mode else fitted.convert(self._mode)

    def _run(self, session: Any, pictures: list[np.ndarray]) -> np.ndarray:
        """Return the output [n, k] for pictures of one size."""
        batch = np.stack(pictures + pictures[-1:] * (self._fixed_batch - len(pictures)))
        if self._channels_first:
            batch = batch.transpose(0, 3, 1, 2)
        if self._type is not np.uint8:
            channels = pictures[0].shape[2]
            shape = (channels, 1, 1) if self._channels_first else (channels,)
            mean, std = (
                255 * np.array(e[:channels], np.float32) for e in (self.config.mean, self.config.std)
            )
            batch = batch.astype(np.float32, order="C")
            batch -= mean.reshape(shape)
            batch /= std.reshape(shape)
        found = session.run([self._output], {self._input: np.ascontiguousarray(batch, self._type)})[0]
        return np.reshape(found, (len(batch), -1))[: len(pictures)].astype(float)

    def _outputs(self, session: Any, images: list[Image.Image]) -> np.ndarray:
        found = []
        for _, alike in itertools.groupby((np.atleast_3d(np.asarray(each)) for each in images), np.shape):
            while pictures := list(itertools.islice(alike, self._fixed_batch or None)):
                found.append(self._run(session, pictures))
        return np.vstack(found)

    def _trial(self, session: Any) -> np.ndarray:
        blotches = stream(0, "trial pictures").integers(0, 256, (_TRIAL_PICTURES, 4, 4, 3), np.uint8)
        try:
            return self._outputs(
                session,
                [self.prepared(Image.fromarray(each).resize((_TRIAL_SIDE,) * 2)) for each in blotches],
            )
        except Exception as error:  # ONNX Runtime's errors share no type
            raise InputError(
                f"{self._path} gives no scores for a picture: {described(error)} "
                "Check scorer.resolution and scorer.output."
            ) from None

    def _choose_score(self, trial: np.ndarray, output: str | None) -> None:
        count = trial.shape[1]
        is_known = output.isdecimal() and int(output) < count if output else count <= 2
        if not is_known:
            raise InputError(
                f"{self._path} gives {count:,} scores for a photo. Choose one with --class, from 0 to {count - 1}."
            )
        self._column = int(output) if output else count - 1
        # One logit says nothing without the others.
        looks_like_logits = bool(trial.min() < 0 or trial.max() > 1)
        self._has_logits = count > 1 and (
            looks_like_logits if self.config.softmax is None else self.config.softmax
        )
        if count > 1:
            self.score_name = f"the {'probability' if self._has_logits else 'score'} of class {self._column}"

    def load(self) -> Score:
        # On a CPU, shares of a batch side by side are faster than threads that meet after every layer.
        is_whole = self._fixed_batch > 1 or finds_gpu("auto")
        passes = 1 if is_whole else min(cores(), self.config.batch or 1)
        session = self._session("auto", passes)

        def score(images: list[Image.Image], rows: pd.DataFrame) -> np.ndarray:
            size = math.ceil(len(images) / passes)
            shares = (images[start : start + size] for start in range(0, len(images), size))
            found = np.vstack(side_by_side(partial(self._outputs, session), shares, passes))
            return np.asarray((softmax(found, axis=1) if self._has_logits else found)[:, self._column])

        return score
