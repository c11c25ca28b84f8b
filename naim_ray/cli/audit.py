"""`naim directions`, `naim audit` and `naim remedy`."""

from argparse import Namespace
from functools import partial

from naim_ray.audit import remedy as remedies
from naim_ray.audit.directions import Directions
from naim_ray.audit.labels import read_labels
from naim_ray.audit.measuring import AuditPlan
from naim_ray.audit.wording import sentence
from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.cli.inputs import same_fit, table_of, tell
from naim_ray.cli.outputs import (
    REPORT,
    beside_file,
    out_file,
    refuse_own_folder,
    results,
    run_folder,
    training_results,
)
from naim_ray.cli.train import plan_of, published, write_results
from naim_ray.config import Config
from naim_ray.data.tables.readers import read_table
from naim_ray.distributed.executor import LightExecutor, RayExecutor
from naim_ray.distributed.resuming import record_shuffle
from naim_ray.io import storage
from naim_ray.io.ownership.destination import check_place
from naim_ray.progress import Meter, say
from naim_ray.report.paths import frame_decoder
from naim_ray.workflows.audit import run_audit
from naim_ray.workflows.labelled_photos import LabelledPhotos
from naim_ray.workflows.remedy import Remedy, check_remediable, shuffle_of

EXIT_STATUS = {None: 0, "pass": 0, "fail": 3, "inconclusive": 4}


def _labelled(model: Model, path: str | None, config: Config) -> LabelledPhotos:
    """A table of labels, whose image column may have a name of its own."""
    column = model.photo_block.column
    data = model.reading(config.data).replace(image=config.data.image or column, text=(), codes=())
    table = read_table(path, data) if path else table_of(config, data)
    if not config.data.image and not table.has(column):
        table.config = data.replace(image=None)
    return LabelledPhotos(model, table, config.audit)


def directions(args: Namespace, config: Config) -> None:
    out, source = out_file(args, config), _labelled(store.load(args.model), None, config)
    if storage.exists(out):
        check_place(
            out, (file.path for file in source.photos.images.files() if storage.is_same(file.path, out))
        )
    with beside_file(config, out) as cluster:
        (learned := source.directions(LightExecutor(cluster))).save(out)
    for each in learned.attributes:
        flag = "" if each.detected else " The code does not detect it, so audits will call it inconclusive."
        meaning = f' One unit is "{each.levels[0]}" to "{each.levels[1]}".' if each.levels else ""
        print(f"{each.name}: {each.quality} on held-out groups, from {each.rows:,} images.{meaning}{flag}")
    print(f"Directions: {out}")


def audit(args: Namespace, config: Config) -> int:
    model = store.load(args.model).focus(config.data.image)
    refuse_own_folder(model, config)
    if len(model.photos) > 1:
        say(f'Auditing the photos in "{model.photo_block.column}". --image chooses another column.')
    out = results(args, config, [REPORT, "audit.json"], kind="audit")
    settings = config.audit if config.report.photos else config.audit.replace(filmstrips=False)
    plan = AuditPlan(model, Directions.load(args.directions), settings)
    table = table_of(config, model.reading(config.data))
    with run_folder(config, out) as cluster, out.staged() as staged:
        record = run_audit(
            model,
            plan.directions,
            table,
            staged,
            settings,
            work=cluster.work,
            runner=cluster.run_light,
            encode_runner=cluster.encode_light,
            frame_decoder=frame_decoder(model) if settings.filmstrips else None,
            progress=Meter("Auditing, parts"),
        )
    tell(table)
    for name, finding in record["attributes"].items():
        print(sentence(plan, name, finding))
    print(f"Report: {out.path(REPORT)}")
    return EXIT_STATUS[record["verdict"]]


def remedy(args: Namespace, config: Config) -> None:
    model = store.load(args.model).focus(config.data.image)
    refuse_own_folder(model, config)
    check_remediable(model)
    source = _labelled(model, args.labels, config) if args.labels else None
    refit = same_fit(model, config)
    out = training_results(args, refit, ["remedy.json"])
    table = table_of(refit)
    attributes = source.attributes if source else read_labels(table, config.audit.attributes)[0]
    names, plan = [each.name for each in attributes], plan_of(refit, table)
    for name in set(names) & set(refit.data.features or ()):
        say(f'"{name}" is also a column of the model, and stays one. Train without it to remove that too.')
    with run_folder(config, out) as cluster:
        labelled = partial(source.encode, LightExecutor(cluster)) if source else None
        record_shuffle(cluster.work, shuffle_of(model))
        trained, found = Remedy(model, attributes, config.audit, labelled).run(plan, RayExecutor(cluster))
        with published(out, trained, cluster, table) as staged:
            remedies.write_remedy(storage.join(staged, "remedy.json"), found)
            write_results(staged, trained, refit, early=[remedies.remedy_section(found)])
            print(remedies.summary(found))
