"""`naim edit` and `naim export`."""

from argparse import Namespace

from naim_ray.additive.edits import ACTIONS, Edit
from naim_ray.bundle import store
from naim_ray.cli import outputs
from naim_ray.cli.inputs import table_of
from naim_ray.cli.outputs import MODEL, REPORT, TRAITS, conclude
from naim_ray.cli.publishing import publish_model
from naim_ray.config import Config
from naim_ray.distributed.executor import RayExecutor
from naim_ray.export.files import FILES, names_a_file, write_export
from naim_ray.io import storage
from naim_ray.report.model_report import write_report
from naim_ray.workflows.edit import edit_model, edit_summary
from naim_ray.workflows.evaluate import with_outcomes


def _edit_of(args: Namespace, config: Config) -> Edit:
    action = next(name for name in ACTIONS if vars(args)[name] is not None)
    given = {name: vars(args)[name] for name in ("low", "high", "levels", "amount")}
    return Edit.parse({"term": vars(args)[action], "action": action, "output": config.report.output, **given})


def edit(args: Namespace, config: Config) -> None:
    model, change = store.load(args.model), _edit_of(args, config)
    outputs.refuse_own_folder(model, config)
    out = outputs.model_results(args, config, [REPORT, TRAITS] if model.traits else [REPORT])
    dataset = with_outcomes(model, table_of(config, model.reading(config.data))) if config.run.table else None
    with outputs.run_folder(config, out) as cluster:
        model = edit_model(model, change, args.reason, dataset, RayExecutor(cluster))
        with publish_model(out, model).staged() as staged:
            write_report(storage.join(staged, REPORT), model, config.report)
    conclude(edit_summary(model), Model=out.path(MODEL), Report=out.path(REPORT))


def export(args: Namespace, config: Config) -> None:
    model = store.load(args.model)
    if names_a_file(config.run.out or ""):
        write_export(model, file := outputs.out_file(args, config))
        conclude(Exported=file)
        return
    out = outputs.results(args, config, FILES)
    with out.staged() as staged:
        for name in FILES:
            write_export(model, storage.join(staged, name))
    conclude(Exported=", ".join(map(out.path, FILES)))
