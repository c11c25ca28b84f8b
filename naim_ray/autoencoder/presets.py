"""Turning a user's settings and hardware into a `Recipe`."""

from typing import Any

from naim_ray.autoencoder.config import AutoencoderConfig, Recipe, Shapes
from naim_ray.autoencoder.designs.registry import all_presets, design_of
from naim_ray.encoders.folder import AutoencoderInfo
from naim_ray.errors import InputError, nearest

FINE_TUNING_SHARE = 0.1
"""Fine-tuning takes this share of the preset's steps, within `FINE_TUNING_STEPS`."""
FINE_TUNING_STEPS = (500, 20_000)
_FOR_OWN_ENCODER = ("cpu-32", "gpu-64", "gpu-128")
"""The presets that "auto" takes with no GPU, with up to three, and with more."""
_FOR_PRETRAINED = ("cpu-decoder-64", "gpu-decoder-64", "gpu-decoder-128")
QUICK_DECODER = "cpu-decoder-64-quick"
"""A CPU without bf16 instructions gets this decoder, since it needs over two hours for the usual one."""
AUTOMATIC = (*_FOR_OWN_ENCODER, *_FOR_PRETRAINED, QUICK_DECODER)


def promise_of(recipe: Recipe) -> str:
    """Return what is known of a run's length before it begins."""
    preset = all_presets()[QUICK_DECODER]
    if recipe.name == QUICK_DECODER and recipe.steps <= preset["steps"] and recipe.batch <= preset["batch"]:
        return "It is made to end within two hours on two cores, and its first steps will tell more exactly."
    return "The first steps will tell how long that takes."


def resolve(
    config: AutoencoderConfig, *, gpus: int, has_bf16: bool = True, start_from: AutoencoderInfo | None = None
) -> Recipe:
    """Return the preset with the user's changes.

    If `start_from` has a decoder, its shapes are kept and the preset gives only a shortened schedule. If it is a
    pretrained encoder alone, the preset gives the decoder.
    """
    presets = all_presets()
    if config.preset != "auto" and config.preset not in presets:
        known = nearest(config.preset, ["auto", *presets])
        raise InputError(f'There is no autoencoder preset "{config.preset}". {known}')
    earlier = start_from.recipe if start_from else None
    if config.preset != "auto":
        values = dict(presets[config.preset])
    elif earlier:
        values = dict(presets.get(earlier["name"], earlier))
    elif start_from and not gpus and not has_bf16:
        values = dict(presets[QUICK_DECODER])
    else:
        names = _FOR_PRETRAINED if start_from else _FOR_OWN_ENCODER
        values = dict(presets[names[0 if gpus == 0 else 1 if gpus < 4 else 2]])

    if earlier:
        values |= shapes_of(earlier) | _fine_tuning(values)
    elif start_from:
        values |= {"size": start_from.size, "code_size": start_from.code_size, "frozen_encoder": True}
    if start_from:
        values |= {"crop": start_from.crop, "measurements": bool(start_from.measurements)}
    if start_from and config.code_size not in (None, values["code_size"]):
        raise InputError(
            f"Setting code_size is {config.code_size}, but the encoder to start from gives codes of "
            f"{values['code_size']}. Leave the setting out."
        )
    values |= config.model_dump(exclude={"preset"}, exclude_none=True)
    if values["frozen_encoder"]:
        values["straightening"] = 0.0
    return Recipe.parse(values)


def shapes_of(recipe: dict[str, Any]) -> dict[str, Any]:
    """Return the entries of a stored recipe that are fields of `Shapes`."""
    return {key: recipe.get(key) for key in Shapes.model_fields} | {"design": design_of(recipe).name}


def _fine_tuning(values: dict[str, Any]) -> dict[str, Any]:
    least, most = FINE_TUNING_STEPS
    steps = min(max(round(values["steps"] * FINE_TUNING_SHARE), least), most, values["steps"])
    return {"steps": steps, "learning_rate": values["learning_rate"] / 3}
