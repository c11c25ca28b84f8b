"""What the regressor and the classifier share: their methods and their help."""

import inspect
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_array

from naim_ray.errors import InputError
from naim_ray.estimators.audits import Audits
from naim_ray.estimators.changes import Changes
from naim_ray.estimators.scores import Scores
from naim_ray.estimators.views import Views

_SHARED_HELP = """
    image : str or list of str, optional
        The columns of photos. A cell holds a path (relative to the working folder), bytes, a PIL image or an
        array of pixels, or a list of those.
    text, codes : str or list of str, optional
        The columns of free text, and those whose cells are lists of numbers.
    autoencoder : str, default "dinov2-small"
        A pretrained encoder's name, an ONNX file, or a folder from `naim pretrain`.
    encoder : dict, optional
        How a pretrained encoder sees photos, such as ``{"resolution": 224, "crop": "whole"}``.
    traits : bool or dict, default True
        Whether to find the photos' traits, or how, such as ``{"phrases": "mine.txt", "alone": True}``.
    preset : {"default", "paper"}
        "paper" trains the networks of the NAIM paper, with no pairs or bands.
    dropout, feature_dropout : float, optional
        The networks' dropout rates. Default: the preset's.
    pairs : int, optional
        The most pairs that screening may add. Default: 48.
    monotone : dict, optional
        "increasing" or "decreasing", by column.
    force, forbid : list of str, optional
        Terms to keep or to leave out, such as "bedrooms" or "lat & lon".
    bands : bool, default True
        Whether to compute 95 % bands on the main effects.
    additive, data : dict, optional
        Any other settings of those sections, such as ``data={"location": ["lat", "lon"]}``.
    random_state : int, default 0
        The seed of the validation split and the networks.

    Attributes
    ----------
    intercept_ : float or ndarray
        The intercept, which with `effects(X)` adds up to the linear predictor.
    term_importances_ : pandas.Series
        Each term's share of all terms' variance.
    traits_ : pandas.DataFrame
        A row for each trait of the photos: its `name`, `effect`, `low`, `high`, `confirmed` and `examples`.
    model_ : naim_ray.bundle.model.Model
        The fitted model, which `save` stores.

    Notes
    -----
    To read a fitted model: `summary`, `plot`, `report`, `explain`, `explain_photo`, `compare_photos`, `effects`
    and `contrast`.
    To test it: `evaluate`, `compare`, `cross_validate` and `audit`.
    To change or move it: `edit`, `remedy`, `save` and `export`.
"""


class NAIM(Views, Scores, Audits, Changes):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__doc__:
            cls.__doc__ = inspect.cleandoc(cls.__doc__).replace("{shared}", inspect.cleandoc(_SHARED_HELP))


def outcomes(estimator: NAIM, y: Any) -> tuple[np.ndarray, str]:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    values = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    return values, str(getattr(y, "name", None) or "y")
