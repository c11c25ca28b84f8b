"""The first release's import paths. Programs and pickles that name them get the code where it lies now."""

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PREFIX = "naim_ray."
MODULES = {
    "additive.assembly": "fitting.assembly",
    "additive.bands": "fitting.gam.bands",
    "additive.checkpoints": "fitting.checkpoints",
    "additive.checks": "fitting.checks",
    "additive.draft": "fitting.gam.state",
    "additive.evidence": "fitting.gam.evidence",
    "additive.fitting": "fitting.fit",
    "additive.grids": "fitting.grids",
    "additive.image": "fitting.gam.code_scores",
    "additive.monotone": "fitting.monotone",
    "additive.networks": "fitting.networks.engine",
    "additive.paper": "fitting.networks.paper",
    "additive.problem": "fitting.fit_data",
    "additive.pruning": "fitting.gam.pruning",
    "additive.purify": "fitting.purify",
    "additive.screening": "fitting.gam.screening",
    "additive.solver": "fitting.gam.solver",
    "additive.summary": "fitting.summary",
    "additive.tables": "additive.lookup",
    "additive.team": "fitting.process_group",
    "additive.terms": "fitting.gam.terms",
    "audit.rows": "audit.row_parts",
    "audit.intervals": "evaluation.intervals",
    "audit.run": "workflows.audit",
    "autoencoder.batches": "autoencoder.pretraining.batches",
    "autoencoder.blocks": "autoencoder.architecture.blocks",
    "autoencoder.checkpoints": "autoencoder.pretraining.checkpoints",
    "autoencoder.decoding": "autoencoder.sampling.decoding",
    "autoencoder.diffusion": "autoencoder.sampling.diffusion",
    "autoencoder.export": "encoders.export",
    "autoencoder.folder": "encoders.folder",
    "autoencoder.measures": "autoencoder.pretraining.measures",
    "autoencoder.networks": "autoencoder.architecture.networks",
    "autoencoder.pixels": "encoders.pixels",
    "autoencoder.pretrained": "encoders.pretrained",
    "autoencoder.runtime": "encoders.runtime",
    "autoencoder.sampler": "autoencoder.sampling.sampler",
    "autoencoder.saving": "autoencoder.architecture.saving",
    "autoencoder.straightening": "autoencoder.pretraining.straightening",
    "autoencoder.trainer": "autoencoder.pretraining.trainer",
    "autoencoder.training": "autoencoder.pretraining.loop",
    "bundle.encoding": "encoders.codes",
    "commands.audit": "cli.audit",
    "commands.demo": "cli.demo",
    "commands.explain": "cli.explain",
    "commands.flags": "cli.flags",
    "commands.inputs": "cli.inputs",
    "commands.paths": "cli.paths",
    "commands.predict": "cli.predict",
    "commands.pretrain": "cli.pretrain",
    "commands.serve": "cli.serve",
    "commands.serve_flags": "cli.serve_flags",
    "commands.train": "cli.train",
    "data.cells": "data.tables.cells",
    "data.columns": "data.tables.columns",
    "data.faces": "data.images.faces",
    "data.grid": "data.tables.grid",
    "data.groups": "data.splits.groups",
    "data.images": "data.images.decoding",
    "data.locate": "data.images.locate",
    "data.packing": "data.images.packing",
    "data.parts": "io.parts",
    "data.readers": "data.tables.readers",
    "data.scan": "data.images.scan",
    "data.schema": "data.tables.schema",
    "data.sources": "data.images.sources",
    "data.spellings": "data.tables.spellings",
    "data.splits": "data.splits.assignment",
    "data.table": "data.tables.table",
    "data.text": "data.tables.text",
    "data.unusable": "data.images.unusable",
    "data.writers": "data.tables.writers",
    "distributed.pipeline": "workflows.train",
    "distributed.search": "workflows.search",
    "explain.config": "report.config",
    "explain.filmstrip": "report.filmstrip",
    "explain.model_sections": "report.model_sections",
    "explain.page": "report.page",
    "explain.paths": "report.paths",
    "explain.pixels": "report.pixels",
    "explain.planted": "report.planted",
    "explain.report": "report.model_report",
    "explain.row_sections": "report.row_sections",
    "explain.svg": "report.numbers",
    "explain.term_charts": "report.term_charts",
    "explain.units": "report.units",
    "lease": "io.lease",
    "manifest": "io.manifest",
    "serve.audit_store": "serve.jobs.audit_store",
    "serve.batching": "serve.http.batching",
    "serve.coordinator": "serve.deployments.coordinator",
    "serve.decoder": "serve.deployments.decoder",
    "serve.drift": "serve.monitoring.drift",
    "serve.gateway": "serve.http.gateway",
    "serve.guards": "serve.http.guards",
    "serve.job_messages": "serve.jobs.messages",
    "serve.job_paths": "serve.jobs.paths",
    "serve.job_runner": "serve.jobs.runner",
    "serve.job_store": "serve.jobs.store",
    "serve.job_work": "serve.jobs.executor",
    "serve.metrics": "serve.monitoring.metrics",
    "serve.pages": "serve.http.pages",
    "serve.predictor": "serve.deployments.predictor",
    "serve.routes": "serve.http.routes",
    "serve.rows": "serve.deployments.predictions",
    "serve.schedules": "serve.jobs.schedules",
    "serve.shelves": "serve.jobs.records",
    "storage": "io.storage",
    "training.checkup": "evaluation.checkup",
    "training.dataset": "datasets.dataset",
    "training.dividing": "datasets.splitting",
    "training.encoders": "encoders.registry",
    "training.fits": "fitting.stored",
    "training.scoring": "evaluation.scoring",
}
NAMES = {
    "additive.tables": {"Table": "LookupTable"},
    "training.dividing": {"Divided": "SplitDataset", "divide": "split_dataset"},
}
_PACKAGES = {"commands", "explain", "training"}


def forward(old_path: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module that has moved, also where a package now has its name."""
    old = old_path.removeprefix(_PREFIX)

    def attribute(name: str) -> Any:
        # `from package import module` asks the package first, and must not be given a name from inside one.
        if name.startswith("__") or f"{old}.{name}" in MODULES.values():
            raise AttributeError(f"module {old_path!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_PREFIX + MODULES[old]), NAMES.get(old, {}).get(name, name))

    return attribute


class _Finder(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        old = name.removeprefix(_PREFIX)
        if not name.startswith(_PREFIX) or not (old in MODULES or old in _PACKAGES):
            return None
        return ModuleSpec(name, self, is_package=old in _PACKAGES)

    def exec_module(self, module: ModuleType) -> None:
        if not hasattr(module, "__path__"):
            vars(module)["__getattr__"] = forward(module.__name__)


def install() -> None:
    """It is asked last, so it never hides a module that exists."""
    sys.meta_path.append(_Finder())
