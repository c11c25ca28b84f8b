"""Reads YAML files of settings, with errors that name the line."""

import itertools
import sys
from typing import Any

import yaml

from naim_ray.data.tables.text import to_text
from naim_ray.errors import InputError
from naim_ray.io import storage

_MOST_REPEATED = 100_000
"""Aliases may add this many characters. A few lines of nested aliases could expand to billions."""


def _written_length(node: yaml.Node | None, known: dict[int, int]) -> int:
    """Return about how long a node would be with every alias written out, without writing any out."""
    if node is None or isinstance(node, yaml.ScalarNode):
        return 1 + len(node.value if node else "")
    if id(node) not in known:
        known[id(node)] = sys.maxsize  # the length of a node that holds itself
        children = itertools.chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        known[id(node)] = 1 + sum(_written_length(each, known) for each in children)
    return known[id(node)]


def _plain(node: yaml.Node | None) -> Any:
    """Return a node as dictionaries, lists and texts. Scalars stay text, so a column named `no` keeps its name."""
    if isinstance(node, yaml.MappingNode):
        found: dict[str, Any] = {}
        for key_node, value in node.value:
            if (key := str(_plain(key_node)).strip()) in found:
                raise yaml.MarkedYAMLError(problem=f'"{key}" is set twice', problem_mark=key_node.start_mark)
            found[key] = _plain(value)
        return found
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each) for each in node.value]
    return None if node is None or node.tag.endswith(":null") else node.value


def parse_yaml(text: str, where: str) -> Any:
    try:
        root = yaml.compose(text.replace("\xa0", " "), yaml.SafeLoader)
        if _written_length(root, {}) > len(text) + _MOST_REPEATED:
            raise InputError(f"{where}: its YAML aliases (*name) repeat too much. Write the values out.")
        return _plain(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{where}{line}: this is not valid YAML: {error.problem}.{hint}") from None
    except RecursionError:
        raise InputError(f"{where} is not valid YAML: it is nested too deeply.") from None
    except yaml.YAMLError:
        raise InputError(f"{where} is not valid YAML.") from None


def read_yaml(path: str, what: str) -> Any:
    if not storage.info(path).is_file:
        raise InputError(f"There is no {what} at {path}.")
    return parse_yaml(to_text(storage.read_bytes(path), label=path), path)
