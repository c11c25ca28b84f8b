"""Lets settings gain fields while old pickles of estimators still open."""

from typing import Any

from naim_ray.settings import Settings


class PickledSettings(Settings):
    """Settings in which a field that an older pickle lacks takes its default."""

    def __setstate__(self, state: dict[Any, Any]) -> None:
        known = state["__dict__"]
        values = {name: known.get(name, field.default) for name, field in type(self).model_fields.items()}
        super().__setstate__(state | {"__dict__": values})
