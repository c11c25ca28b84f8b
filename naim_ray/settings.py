"""The base of every component's typed config."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from naim_ray.errors import InputError, nearest


class Settings(BaseModel):
    """An immutable set of settings that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}". {nearest(str(key), cls.model_fields)}')
        return given

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Validate what a user wrote, and raise an `InputError` that names the key if it is wrong."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(part) for part in first["loc"])
            if first["type"] == "value_error":
                problem = str(first["ctx"]["error"])
            elif first["type"] == "missing":
                problem = "a value is required."
            else:
                problem = f"{first['msg']}, but it is {first['input']!r}."
            raise InputError(f"Setting {key}: {problem}" if key else f"Settings: {problem}") from None

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some settings changed."""
        return self.parse({**self.model_dump(exclude_unset=True), **changes})
