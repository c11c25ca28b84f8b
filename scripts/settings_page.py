"""Print docs/reference/configuration.md from the settings' own descriptions."""

import json

from naim_ray.config import Config

INTRODUCTION = """# Configuration

Every command takes `--config FILE.yaml` and `--set section.key=value`. A flag overrides `--set`, which overrides \
the file. Relative paths start from the working folder. An unknown key is refused, and the nearest known one is \
suggested.

```yaml
data:
  target: price
  features: [bedrooms, room_type]
additive:
  monotone: {bedrooms: increasing}
tune:
  space:
    dropout: {low: 0, high: 0.3}
    pairs: [0, 16, 48]
```

The sections `additive`, `autoencoder` and `serve` are described with [the model](model.md), \
[the autoencoder](autoencoder.md) and [the service](service.md).
"""


def page() -> str:
    lines = [INTRODUCTION]
    for section in (
        "run",
        "data",
        "encoder",
        "traits",
        "tune",
        "ray",
        "evaluation",
        "report",
        "audit",
        "scorer",
        "estimate",
    ):
        settings = getattr(Config(), section)
        lines += [f"## {section}\n", "| Key | Default | Meaning |", "|---|---|---|"]
        for key, default in settings.model_dump(mode="json").items():
            shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`".replace('"', "")
            lines.append(f"| `{key}` | {shown} | {type(settings).model_fields[key].description} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
