"""Loads a Hugging Face model at one commit, without running its own code or opening a pickle."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from transformers.utils import logging

from naim_ray.errors import InputError

_VISION_TOWERS = {"siglip": "SiglipVisionModel", "clip": "CLIPVisionModel"}
"""For each type of model that also reads text, this is the class of its vision half."""
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")


@contextlib.contextmanager
def loading(source: object) -> Iterator[None]:
    """Keep transformers quiet, and turn any failure into an `InputError` that names the model."""
    logging.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it would list the weights of every head and tower that is left out
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub's client, safetensors and transformers share no error type
        raise InputError(
            f"Cannot load {source}: {str(error).strip().partition(os.linesep)[0]} "
            "A model's own code is never run. Without access to the hub, download the model elsewhere "
            "and give its folder."
        ) from None
    finally:
        logging.set_verbosity(verbosity)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """A name on the hub, or the absolute path of a folder."""
    commit: str | None = None
    """The commit on the hub from which all files come, since a branch could move between two downloads."""

    @classmethod
    def of(cls, source: str) -> "Checkpoint":
        """Return the checkpoint of a folder's absolute path, of `OWNER/NAME` or of `OWNER/NAME@REVISION`."""
        if os.path.isabs(source):
            return cls(source)
        name, _, revision = source.partition("@")
        with loading(source):
            return cls(
                name, Path(hf_hub_download(name, "config.json", revision=revision or None)).parent.name
            )

    def __str__(self) -> str:
        return f"{self.name}@{self.commit}" if self.commit else self.name

    def file(self, name: str) -> str | None:
        """Return a file's local path, or None if the model has no such file. A fault of the hub is raised."""
        if self.commit is None:
            return path if os.path.isfile(path := os.path.join(self.name, name)) else None
        if (cached := try_to_load_from_cache(self.name, name, revision=self.commit)) is not None:
            return cached if isinstance(cached, str) else None  # the cache also records absent files
        try:
            return str(hf_hub_download(self.name, name, revision=self.commit))
        except Exception as error:
            answers = (getattr(each, "response", None) for each in (error, error.__cause__))
            if any(getattr(each, "status_code", None) == HTTPStatus.NOT_FOUND for each in answers):
                return None
            raise

    def config(self) -> Any:
        return transformers.AutoConfig.from_pretrained(
            self.name, revision=self.commit, trust_remote_code=False
        )

    def load(self, kind: Any, attention: str) -> Any:
        """Return the model as the class `kind`. One that would have random weights is refused."""
        # Checked here, for transformers would ask the hub to convert a pickle, or load one that the config names.
        named = getattr(self.config(), "transformers_weights", None) or _WEIGHTS[0]
        if named not in _WEIGHTS or not any(map(self.file, _WEIGHTS)):
            raise InputError(f"{self.name} has no {_WEIGHTS[0]}, and pickled weights are never loaded.")
        model, report = kind.from_pretrained(
            self.name,
            revision=self.commit,
            use_safetensors=True,
            trust_remote_code=False,
            use_kernels=False,
            attn_implementation=attention,  # named here, for a config may name a kernel to fetch and run
            dtype=torch.float32,
            output_loading_info=True,
        )
        unused = {key for key in report["missing_keys"] if key.startswith("pooler.")}
        if unused:  # a classifier's checkpoint has none, and random weights would change the encoder's id
            model.pooler = None
        if missing := sorted(set(report["missing_keys"]) - unused):
            raise InputError(
                f"{self.name} lacks {len(missing)} of the model's weights, such as {missing[0]}."
            )
        return model


def load_vision_model(checkpoint: Checkpoint) -> Any:
    with loading(checkpoint.name):
        model_type = checkpoint.config().model_type
        kind = getattr(transformers, _VISION_TOWERS.get(model_type, "AutoModel"))
        model = checkpoint.load(kind, "eager")
    if model.main_input_name != "pixel_values":
        raise InputError(f'{checkpoint.name} is of the type "{model_type}", which encodes no pictures alone.')
    return model
