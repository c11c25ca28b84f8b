"""All settings, composed from the components' own, and read from a YAML file and `--set` flags."""

import typing
from collections.abc import Mapping, Sequence
from typing import Any

from naim_ray.additive.config import AdditiveConfig
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.estimates.config import EstimateConfig
from naim_ray.analysis.evaluation.config import EvaluationConfig
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.data.config import DataConfig
from naim_ray.data.yaml_text import parse_yaml, read_yaml
from naim_ray.distributed.config import RayConfig
from naim_ray.encoders.config import EncoderConfig
from naim_ray.errors import InputError
from naim_ray.report.config import ReportConfig
from naim_ray.scorers.config import ScorerConfig
from naim_ray.serve.config import ServeConfig
from naim_ray.settings import Settings
from naim_ray.workflows.config import RunConfig, TuneConfig


class Config(Settings):
    run: RunConfig = RunConfig()
    data: DataConfig = DataConfig()
    encoder: EncoderConfig = EncoderConfig()
    autoencoder: AutoencoderConfig = AutoencoderConfig()
    additive: AdditiveConfig = AdditiveConfig()
    traits: TraitsConfig = TraitsConfig()
    tune: TuneConfig = TuneConfig()
    ray: RayConfig = RayConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    report: ReportConfig = ReportConfig()
    audit: AuditConfig = AuditConfig()
    estimate: EstimateConfig = EstimateConfig()
    scorer: ScorerConfig = ScorerConfig()
    serve: ServeConfig = ServeConfig()


def _read_file(path: str) -> dict[str, Any]:
    given = read_yaml(path, "config file")
    if not isinstance(given, dict):
        problem = "is empty" if given is None else "holds no sections"
        raise InputError(f"{path} {problem}. It should hold sections such as `data:` with settings below.")
    return given


def _assign(settings: dict[str, Any], path: list[str], value: Any) -> None:
    for part in path[:-1]:
        if not isinstance(settings.get(part), dict):
            settings[part] = {}
        settings = settings[part]
    settings[path[-1]] = value


def _is_list(annotation: Any) -> bool:
    return typing.get_origin(annotation) is tuple or any(map(_is_list, typing.get_args(annotation)[:1]))


def _normalised(given: Any, kind: Any) -> Any:
    """Return the settings with an empty section as `{}`, and with `a,b` as a list where a list is expected."""
    if isinstance(kind, type) and issubclass(kind, Settings) and (given is None or isinstance(given, dict)):
        kinds = {name: field.annotation for name, field in kind.model_fields.items()}
        return {key: _normalised(value, kinds.get(key)) for key, value in (given or {}).items()}
    if isinstance(given, str) and _is_list(kind):
        return [part.strip() for part in given.split(",") if part.strip()]
    return given


def load_config(
    file: str | None = None,
    assignments: Sequence[str] = (),
    flags: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Config:
    """Return the settings.

    Each source overrides those before it: `defaults`, the file, the `section.key=value` assignments, and the `flags`
    that are not None.
    """
    settings: dict[str, Any] = {}
    for key, value in (defaults or {}).items():
        _assign(settings, key.split("."), value)
    for section, values in (_read_file(file) if file else {}).items():
        both = isinstance(values, dict) and section in settings
        settings[section] = settings[section] | values if both else values
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or "." not in key:
            raise InputError(f"--set {assignment}: write it as section.key=value, such as data.seed=1.")
        structured = text.strip()[:1] in ("[", "{") or text.strip() in ("", "null")
        value = parse_yaml(text, f"--set {key}") if structured else text
        _assign(settings, key.strip().split("."), value)
    for key, value in (flags or {}).items():
        if value is not None:
            _assign(settings, key.split("."), value)
    return Config.parse(_normalised(settings, Config))
