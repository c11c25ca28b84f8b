"""A Hugging Face image classifier as a scorer, with its own image processor. The score is one class's probability."""

import os
from typing import Self

import numpy as np
import pandas as pd
from PIL import Image

from naim_ray.cuda import auto_device
from naim_ray.data.tables.text import find_name, match_name
from naim_ray.encoders.folder import HUB, check_pretrained, checkpoint_checksums
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.scorers.base import Score, Scorer
from naim_ray.scorers.config import ScorerConfig


def _class_index(labels: dict[int, str], output: str | None, name: str) -> int:
    """Return the index of a class, which is given by its label, by one of its label's synonyms, or by its index."""
    if output is None and len(labels) > 2:
        some = "; ".join(list(labels.values())[:8])
        raise InputError(f"{name} has {len(labels):,} classes, such as: {some}. Choose one with --class.")
    if output is None:
        return max(labels)
    synonyms = {each.strip(): index for index, label in labels.items() for each in label.split(",")}
    known = synonyms | {label: index for index, label in labels.items()}
    if not match_name(output, known) and output.isdecimal() and int(output) in labels:
        return int(output)
    return known[find_name(output, known, name, "class")]


class Classifier(Scorer):
    def __init__(self, source: str, config: ScorerConfig, output: str | None) -> None:
        from naim_ray.encoders.hugging_face import Checkpoint, loading

        super().__init__(config)
        checkpoint = Checkpoint.of(source)
        with loading(source):
            settings = checkpoint.config()
        self._source, labels = (checkpoint.name, checkpoint.commit), settings.id2label
        self._column = _class_index(labels, output, source)
        self._is_number = len(labels) == 1
        self._is_multi_label = settings.problem_type == "multi_label_classification"
        self.description = (
            f"the Hugging Face classifier {checkpoint if checkpoint.commit else storage.name(source)}"
        )
        self.checksum = storage.fingerprint(checkpoint.commit, checkpoint_checksums(source), self._column)
        if not self._is_number:
            self.score_name = f'the probability of "{labels[self._column]}"'

    @classmethod
    def open(cls, subject: object, config: ScorerConfig, output: str | None) -> Self | None:
        if not isinstance(subject, str):
            return None
        if not subject.startswith(HUB) and not os.path.isfile(os.path.join(subject, "config.json")):
            return None
        return cls(check_pretrained(subject), config, output)

    def load(self) -> Score:
        import torch
        import transformers
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        from naim_ray.encoders.hugging_face import Checkpoint, loading

        name, commit = self._source
        with loading(name):
            model = Checkpoint(name, commit).load(transformers.AutoModelForImageClassification, "eager")
            processor = AutoImageProcessor.from_pretrained(name, revision=commit, trust_remote_code=False)
        model = model.to(auto_device()).eval()

        def score(images: list[Image.Image], rows: pd.DataFrame) -> np.ndarray:
            with torch.inference_mode():
                found = model(
                    **processor(images=images, return_tensors="pt").to(model.device)
                ).logits.double()
            if not self._is_number:
                found = found.sigmoid() if self._is_multi_label else found.softmax(dim=1)
            return np.asarray(found[:, self._column].cpu())

        return score
