"""Encodes phrases into the space of SigLIP's photo embeddings. Like photos, they are cached on each machine."""

import os
from collections.abc import Sequence

import numpy as np

from naim_ray.encoders.code_cache import CodeCache
from naim_ray.encoders.code_keys import key_of
from naim_ray.encoders.folder import check_pretrained, checkpoint_checksums
from naim_ray.errors import InputError
from naim_ray.io import storage

_TOKENS = 64
"""SigLIP was trained on texts padded to this length, and reads the last position."""
_BATCH = 32


def _refuse_other_type(name: str, model_type: str) -> None:
    if model_type != "siglip":
        raise InputError(
            f'Setting traits.model: {name} is of the type "{model_type}". Phrases can be read only by a SigLIP '
            "model with both its halves, for text and for pictures."
        )


def check_phrase_model(name_or_folder: str) -> None:
    """Refuse a model that is known, without a download, not to be SigLIP."""
    if os.path.isabs(source := check_pretrained(name_or_folder)):
        _refuse_other_type(
            name_or_folder, storage.read_json(storage.join(source, "config.json"))["model_type"]
        )


def _encode(source: str, phrases: Sequence[str]) -> np.ndarray:
    import torch
    import transformers

    from naim_ray.encoders.hugging_face import Checkpoint, loading

    checkpoint = Checkpoint.of(source)
    with loading(f"the text half of {checkpoint.name}"):
        _refuse_other_type(checkpoint.name, checkpoint.config().model_type)
        model = checkpoint.load(transformers.SiglipTextModel, "sdpa")
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            checkpoint.name, revision=checkpoint.commit, trust_remote_code=False
        )
    lower = [phrase.lower() for phrase in phrases]
    tokens = tokenizer(lower, padding="max_length", truncation=True, max_length=_TOKENS, return_tensors="pt")
    with torch.inference_mode():
        return torch.cat([model(part).pooler_output for part in tokens["input_ids"].split(_BATCH)]).numpy()


def phrase_codes(source: str, phrases: Sequence[str]) -> np.ndarray:
    """Return unit vectors, float32 [phrases, d]. `source` is a folder, or `OWNER/NAME@COMMIT` on the hub."""
    prefix = storage.fingerprint("phrases", source, checkpoint_checksums(source), _TOKENS).encode()
    keys = {phrase: key_of(prefix, phrase.encode()) for phrase in phrases}
    with CodeCache() as cache:
        known = {phrase: found for phrase, key in keys.items() if (found := cache.get(key))}
        if new := [phrase for phrase in keys if phrase not in known]:
            encoded = _encode(source, new)
            known |= {phrase: code.tobytes() for phrase, code in zip(new, encoded, strict=True)}
            cache.put({keys[phrase]: known[phrase] for phrase in new})
    codes = np.stack([np.frombuffer(known[phrase], np.float32) for phrase in phrases])
    return np.asarray(codes / np.linalg.norm(codes, axis=1, keepdims=True))
