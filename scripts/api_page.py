"""Print docs/reference/api.md from the public classes' own signatures and docstrings."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cached_property

from naim_ray import NAIMClassifier, NAIMRegressor, audit_model, estimate, load
from naim_ray.client import Client
from naim_ray.estimators.shared import NAIM
from naim_ray.report.audit.audit_report import Audit
from naim_ray.report.audit.outside_report import OutsideAudit
from naim_ray.report.estimate_tables import Estimates
from naim_ray.report.filmstrip import Filmstrip
from naim_ray.report.one_row import OneRow
from naim_ray.report.page import Page
from naim_ray.report.summary import Summary
from naim_ray.workflows.compare import Comparison
from naim_ray.workflows.evaluate import Evaluation
from naim_ray.workflows.tested import Tested

INTRODUCTION = """# API reference

This page lists the public methods, as `help()` does in Python. [The estimators' page](python.md) describes their \
parameters and inputs. `naim COMMAND --help` lists a command's flags, and a running [service](service.md) describes \
its routes at `/docs`. Wrong input raises `naim_ray.InputError`, a `ValueError`.

```python
from naim_ray import NAIMClassifier, NAIMRegressor, audit_model, estimate, load
from naim_ray.client import Client
```
"""
RESULTS = {
    Summary: ["terms"],
    Page: ["html", "save"],
    OneRow: ["table", "plot", "save"],
    Evaluation: ["scores", "save"],
    Comparison: ["scores", "record", "save"],
    Tested: ["gains", "scores", "rows", "metrics", "save"],
    Audit: ["verdict", "findings", "save"],
    OutsideAudit: ["verdict", "findings", "groups", "responds_to", "errs_on", "save"],
    Estimates: ["effects", "table", "latex", "save"],
    Filmstrip: ["curve", "frames", "save"],
}


def _function(member):
    """Return the function behind a property, or `member` itself."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    return member


def _entry(member) -> str:
    """Return a list item with the member's name, arguments, result type and docstring."""
    (node,) = ast.parse(textwrap.dedent(inspect.getsource(function := _function(member)))).body
    node.args.args = [each for each in node.args.args if each.arg != "self"]
    for each in (*node.args.args, *node.args.kwonlyargs, *filter(None, [node.args.vararg, node.args.kwarg])):
        each.annotation = None
    result = ast.unparse(node.returns).strip("'").replace("np.", "").replace("pd.", "")
    text = " ".join((inspect.getdoc(function) or "").split())
    head = f"- **`{node.name}`**"
    if function is member:
        head += f"`({ast.unparse(node.args)})`"
    if result != "None":
        head += f" → `{result}`"
    return f"{head}. {text}" if text else head


def _public_entries(*kinds: type) -> Iterator[str]:
    """Yield an entry for each public method or property that naim-ray itself defines on these classes."""
    for kind in (each for each in kinds if each.__module__.startswith("naim_ray")):
        public = (member for name, member in vars(kind).items() if not name.startswith("_"))
        yield from (_entry(each) for each in public if inspect.isfunction(_function(each)) and _is_ours(each))


def _is_ours(member) -> bool:
    return _function(member).__module__.startswith("naim_ray")


def page() -> str:
    sections = {
        "NAIMRegressor": _public_entries(NAIMRegressor),
        "NAIMClassifier": _public_entries(NAIMClassifier),
        "Both estimators": _public_entries(*NAIM.__mro__),
        "Functions": [_entry(load), _entry(audit_model), _entry(estimate)],
    }
    for kind, names in RESULTS.items():
        entries = (_entry(inspect.getattr_static(kind, name)) for name in names)
        sections[f"Result: {kind.__name__}"] = [" ".join(kind.__doc__.split()), "", *entries]
    sections["Client"] = _public_entries(Client)
    return "\n".join(
        [INTRODUCTION, *(f"## {title}\n\n" + "\n".join(lines) + "\n" for title, lines in sections.items())]
    )


if __name__ == "__main__":
    print(page(), end="")
