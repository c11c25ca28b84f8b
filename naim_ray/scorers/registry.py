"""The kinds of model that an audit can call."""

import os

from naim_ray.errors import InputError
from naim_ray.scorers.base import Scorer
from naim_ray.scorers.classifier import Classifier
from naim_ray.scorers.config import ScorerConfig
from naim_ray.scorers.endpoint import Endpoint
from naim_ray.scorers.function import FunctionInFile, GivenFunction
from naim_ray.scorers.onnx_model import OnnxModel
from naim_ray.scorers.secrets import without_secrets

SCORERS: list[type[Scorer]] = [GivenFunction, Endpoint, FunctionInFile, OnnxModel, Classifier]


def open_scorer(subject: object, config: ScorerConfig, output: str | None = None) -> Scorer:
    """Return the scorer of the first kind that recognises `subject`. None of the subject's own code is run yet."""
    subject = os.fspath(subject) if isinstance(subject, os.PathLike) else subject
    for kind in SCORERS:
        if scorer := kind.open(subject, config, output):
            return scorer
    given = f'"{without_secrets(subject)}"' if isinstance(subject, str) else f"A {type(subject).__name__}"
    raise InputError(
        f"{given} is no model that can be called. Give FILE.py:function, FILE.onnx, hf:OWNER/NAME or a URL."
    )
