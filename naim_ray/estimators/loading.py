"""Loading a model folder as an estimator."""

from typing import Any

import numpy as np

from naim_ray.bundle import store
from naim_ray.data.tables.frame_settings import SavedSettings
from naim_ray.data.tables.schema import BOOLEAN_LEVELS
from naim_ray.estimators.classifier import NAIMClassifier
from naim_ray.estimators.regressor import NAIMRegressor
from naim_ray.io import storage


def load(
    folder: storage.PathLike, *, examples: storage.PathLike | bool = True
) -> NAIMRegressor | NAIMClassifier:
    """Return the fitted estimator in a model folder from `save` or from `naim train`.

    It has the model's examples if they lie beside the model. `examples` names another folder for them, and
    `examples=False` leaves them out.
    """
    model = store.load(folder, examples)
    model.detach()
    schema, settings = model.schema, model.additive.config.model_dump()
    kind = NAIMClassifier if schema.classes else NAIMRegressor
    # An unused quantile must not change the family of a refit.
    if "quantile" not in model.additive.family.settings:
        del settings["quantile"]
    own = {name: settings.pop(name) for name in kind._get_param_names() if name in settings}
    roles = model.reading().model_dump(mode="json")
    # A refit finds a column of tags by itself, and would read it as words if it were named as a text.
    texts = [block.column for block in schema.blocks if block.vocabulary and not block.vocabulary.separator]
    own |= {"text": texts or None, "codes": roles["codes"] or None}
    estimator = kind(roles["image"], random_state=settings.pop("seed"), additive=settings, **own)
    estimator.set_params(
        autoencoder=model.autoencoder or estimator.autoencoder, data=SavedSettings.of(model.data) or None
    )
    if model.traits and model.traits.findings["alone"]:
        estimator.set_params(traits={"alone": True})
    estimator.model_ = model
    names = [*(column.name for column in schema.columns), *(block.column for block in schema.blocks)]
    inputs = model.about.get("inputs", {"count": len(names), "names": names})
    estimator.n_features_in_ = inputs["count"]
    if inputs["names"]:
        estimator.feature_names_in_ = np.array(inputs["names"], dtype=object)
    if schema.target and schema.classes:
        estimator.classes_ = np.array(model.about.get("classes") or _typed(schema.classes))
    return estimator


def _typed(classes: tuple[str, ...]) -> list[Any]:
    """Return the names of a file's classes with the types that pandas would give them."""
    if classes == BOOLEAN_LEVELS:
        return [False, True]
    numbers = [int(name) for name in classes if name.removeprefix("-").isdecimal()]
    return numbers if len(set(numbers)) == len(classes) else list(classes)  # 1 and 01 stay two classes
