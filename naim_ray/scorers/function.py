"""A Python function as a scorer: one that is given in Python, or named as `FILE.py:function`."""

import importlib.util
import os
import re
import sys
import time
from collections.abc import Sequence
from typing import Self

from naim_ray.errors import InputError, nearest
from naim_ray.io import storage
from naim_ray.scorers.base import Score, Scorer
from naim_ray.scorers.config import ScorerConfig
from naim_ray.scorers.secrets import described

SPEC = re.compile(r"(.+\.py)(?::(\w+))?")
_TRUSTED_SECONDS = 3600
_imported_beside: set[str] = set()
"""The modules that the last loaded file imported from its own folder."""


class _ReadsRows(Scorer):
    def columns(self, names: Sequence[str]) -> Sequence[str]:
        return names if self.config.columns is None else self.config.columns


class GivenFunction(_ReadsRows):
    def __init__(self, function: Score, config: ScorerConfig) -> None:
        super().__init__(config)
        self._function, name = function, getattr(function, "__name__", type(function).__name__)
        code = getattr(function, "__code__", None)
        self.description = f"the Python function {name}"
        self.checksum = storage.fingerprint(name, code and code.co_code.hex())

    @classmethod
    def open(cls, subject: object, config: ScorerConfig, output: str | None) -> Self | None:
        return cls(subject, config) if callable(subject) else None

    def load(self) -> Score:
        return self._function

    def may_have_changed(self, since: float) -> bool:
        return True


class FunctionInFile(_ReadsRows):
    def __init__(self, path: str, name: str, config: ScorerConfig) -> None:
        super().__init__(config)
        self._path, self._name = path, name
        self.description = f"the function {name} in {storage.name(path)}"
        self.checksum = storage.fingerprint(storage.checksum(path), name)

    @classmethod
    def open(cls, subject: object, config: ScorerConfig, output: str | None) -> Self | None:
        if not isinstance(subject, str) or not (found := SPEC.fullmatch(subject)):
            return None
        path, name = found.groups()
        if not name:
            raise InputError(f"Name the function in {path} too, as in {path}:score.")
        if storage.is_remote(path) or not storage.info(path).is_file:
            raise InputError(f"There is no Python file at {path} on this machine.")
        return cls(storage.absolute(path), name, config)

    def load(self) -> Score:
        """Run the file afresh. A worker outlives an audit, and must not keep the modules of an earlier version."""
        folder = os.path.dirname(self._path)
        while _imported_beside:
            sys.modules.pop(_imported_beside.pop(), None)
        if folder not in sys.path:
            sys.path.append(folder)
        spec = importlib.util.spec_from_file_location(f"naim_scorer_{self.checksum}", self._path)
        assert spec is not None
        before, module = set(sys.modules), importlib.util.module_from_spec(spec)
        sys.modules[spec.name] = module
        try:
            # The loader would trust a cached compilation of a file that was edited within the same second.
            exec(compile(storage.read_bytes(self._path), self._path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"{self._path} cannot be imported: {described(error)}") from None
        for name in set(sys.modules) - before:
            if os.path.dirname(getattr(sys.modules[name], "__file__", None) or "") == folder:
                _imported_beside.add(name)
        functions = {name: each for name, each in vars(module).items() if callable(each)}
        if self._name not in functions:
            raise InputError(f'{self._path} has no function "{self._name}". {nearest(self._name, functions)}')
        return functions[self._name]

    def may_have_changed(self, since: float) -> bool:
        """The function may read weights beside it, or call a service."""
        with os.scandir(os.path.dirname(self._path)) as entries:
            has_newer_file = any(each.is_file() and each.stat().st_mtime > since for each in entries)
        return has_newer_file or time.time() - since > _TRUSTED_SECONDS
