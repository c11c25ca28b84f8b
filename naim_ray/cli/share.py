"""`naim share`."""

import tempfile
from argparse import Namespace

from naim_ray.bundle import store
from naim_ray.bundle.rare_words import texts_with_rare_words
from naim_ray.cli.inputs import table_of
from naim_ray.cli.outputs import MODEL, REPORT, conclude, refuse_own_folder, results
from naim_ray.config import Config
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.ownership.ledger import LEDGER
from naim_ray.progress import say
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.share import RECORD, shareable


def share(args: Namespace, config: Config) -> None:
    model = store.load(args.model)
    refuse_own_folder(model, config)
    model.output_index(config.report.output)
    out = results(args, config, [REPORT, RECORD])
    store.check_destination(out.path(MODEL))
    ledger = LEDGER.removesuffix(".json")
    present = {name for name in storage.children(out.folder) if not name.startswith(ledger)}
    if others := sorted(present - {REPORT, RECORD, MODEL} if RECORD in present else present):
        raise InputError(
            f"{out.path(others[0])} would be handed on with the shared model. Choose a new or empty folder."
        )
    table = None
    if config.run.table and texts_with_rare_words(model):
        table = table_of(config, model.reading(config.data))
    elif config.run.table:
        say("The table is not needed, because this model holds no rare words.")
    with tempfile.TemporaryDirectory() as work, out.staged() as staged:
        shared = shareable(model, table, Executor(work))
        store.write(shared.model, storage.join(staged, MODEL))
        shared.write_record(storage.join(staged, RECORD))
        shared.page(config.report.output).save(storage.join(staged, REPORT))
    conclude(shared, Model=out.path(MODEL), Report=out.path(REPORT))
