"""Print docs/api.md from the public classes' own signatures and docstrings."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cached_property

from naim_ray import NAIMClassifier, NAIMRegressor, load
from naim_ray.client import Client
from naim_ray.estimators.shared import NAIM
from naim_ray.report.audit.audit_report import Audit
from naim_ray.report.filmstrip import Filmstrip
from naim_ray.report.one_row import OneRow
from naim_ray.report.page import Page
from naim_ray.report.summary import Summary
from naim_ray.workflows.compare import Comparison
from naim_ray.workflows.evaluate import Evaluation
from naim_ray.workflows.tested import Tested

INTRODUCTION = """# API reference

`help()` gives the same in Python. [The Python page](python.md) has the estimators' parameters and what `X` and `y` \
may be, `naim COMMAND --help` has the flags, and a running [service](service.md) describes its routes at `/docs`. \
Wrong input raises `naim_ray.InputError`, a `ValueError`.

```python
from naim_ray import NAIMClassifier, NAIMRegressor, load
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
    Filmstrip: ["curve", "frames", "save"],
}


def _function(member):
    return (
        member.fget
        if isinstance(member, property)
        else member.func
        if isinstance(member, cached_property)
        else member
    )


def _entry(member) -> str:
    """Its signature without annotations, but for the result's, and its docstring."""
    (node,) = ast.parse(textwrap.dedent(inspect.getsource(function := _function(member)))).body
    node.args.args = [each for each in node.args.args if each.arg != "self"]
    for each in (*node.args.args, *node.args.kwonlyargs, *filter(None, [node.args.vararg, node.args.kwarg])):
        each.annotation = None
    call = f"({ast.unparse(node.args)})" * (function is member)
    result = ast.unparse(node.returns).strip("'").replace("np.", "").replace("pd.", "")
    text = " ".join((inspect.getdoc(function) or "").split())
    head = f"- **`{node.name}`**" + f"`{call}`" * bool(call) + f" → `{result}`" * (result != "None")
    return f"{head}. {text}" if text else head


def _own(*kinds: type) -> Iterator[str]:
    for kind in (each for each in kinds if each.__module__.startswith("naim_ray")):
        public = (member for name, member in vars(kind).items() if not name.startswith("_"))
        yield from (_entry(each) for each in public if inspect.isfunction(_function(each)) and _is_ours(each))


def _is_ours(member) -> bool:
    return _function(member).__module__.startswith("naim_ray")


def page() -> str:
    sections = {
        "NAIMRegressor": _own(NAIMRegressor),
        "NAIMClassifier": _own(NAIMClassifier),
        "Both estimators": _own(*NAIM.__mro__),
        "Functions": [_entry(load)],
    }
    for kind, names in RESULTS.items():
        entries = (_entry(inspect.getattr_static(kind, name)) for name in names)
        sections[f"Result: {kind.__name__}"] = [" ".join(kind.__doc__.split()), "", *entries]
    sections["Client"] = _own(Client)
    return "\n".join(
        [INTRODUCTION, *(f"## {title}\n\n" + "\n".join(lines) + "\n" for title, lines in sections.items())]
    )


if __name__ == "__main__":
    print(page(), end="")
