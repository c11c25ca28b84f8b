"""`naim traits`."""

from argparse import Namespace
from dataclasses import replace

from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.cli import outputs
from naim_ray.cli.inputs import same_fit, table_of
from naim_ray.cli.outputs import METRICS, MODEL, REPORT, TRAITS
from naim_ray.cli.publishing import publish_model
from naim_ray.cli.train import plan_of
from naim_ray.config import Config
from naim_ray.distributed.executor import RayExecutor
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.report import trait_words
from naim_ray.report.model_report import write_report
from naim_ray.workflows.remedy import shuffle_of
from naim_ray.workflows.train import add_traits


def _new_names(flags: list[str]) -> dict[str, str]:
    if plain := [flag for flag in flags if "=" not in flag]:
        raise InputError(f'--rename takes OLD=NEW, not "{plain[0]}".')
    return {old: new for old, _, new in (flag.partition("=") for flag in flags)}


def _renamed(model: Model, names: dict[str, str], config: Config) -> Model:
    if config.run.table or config.traits.phrases:
        raise InputError("--rename changes the traits that a model holds. Find them first, then rename them.")
    return replace(model, traits=model.known_traits().renamed(names))


def traits(args: Namespace, config: Config) -> None:
    model, plan = store.load(args.model), None
    outputs.refuse_own_folder(model, config)
    model.output_index(config.report.output)
    out = outputs.model_results(args, config, [METRICS, REPORT, TRAITS])
    if args.rename:
        model = _renamed(model, _new_names(args.rename), config)
    else:
        _ = model.image_info  # refuses a model that has no photos
        if config.traits.alone or not config.traits.enabled:
            raise InputError("The settings traits.alone and traits.enabled are for `naim train`.")
        refit = same_fit(model, config)
        plan = replace(plan_of(refit, table_of(refit)), shuffle=shuffle_of(model))
    with outputs.run_folder(config, out) as cluster:
        model = add_traits(model, plan, RayExecutor(cluster)) if plan else model
        with publish_model(out, model).staged() as staged:
            write_report(storage.join(staged, REPORT), model, config.report)
    summary = trait_words.summary(model, model.known_traits().findings)
    outputs.conclude(summary, Model=out.path(MODEL), Report=out.path(REPORT))
