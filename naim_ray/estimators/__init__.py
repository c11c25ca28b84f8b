"""scikit-learn estimators around the model. They need no Ray, and load no chart library until they draw."""

from naim_ray.estimators.classifier import NAIMClassifier
from naim_ray.estimators.estimates import estimate
from naim_ray.estimators.loading import load
from naim_ray.estimators.outside import audit_model
from naim_ray.estimators.regressor import NAIMRegressor

__all__ = ["NAIMClassifier", "NAIMRegressor", "audit_model", "estimate", "load"]
