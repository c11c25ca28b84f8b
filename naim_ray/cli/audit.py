"""`naim directions`, `naim audit` and `naim remedy`."""

from argparse import Namespace
from functools import partial

from naim_ray.analysis.audit import remedy as remedies
from naim_ray.analysis.audit.directions import AttributeProbe, Directions, is_exploratory
from naim_ray.analysis.audit.labels import read_labels
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.phrases import phrases_of, read_answers
from naim_ray.analysis.paths.routes import frame_decoder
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
from naim_ray.data.photos import PhotoColumn
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.table import Table
from naim_ray.distributed.executor import RayExecutor
from naim_ray.distributed.resuming import record_shuffle
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.ownership.destination import check_place
from naim_ray.progress import Meter, say
from naim_ray.report.audit.wording import sentences
from naim_ray.workflows.audit import run_audit
from naim_ray.workflows.described_photos import DescribedPhotos
from naim_ray.workflows.labelled_photos import LabelledPhotos
from naim_ray.workflows.remedy import Remedy, check_remediable, shuffle_of

EXIT_STATUS = {None: 0, "pass": 0, "fail": 3, "inconclusive": 4}


def _labels(model: Model, path: str | None, config: Config) -> Table:
    """A table of labels, whose image column may have a name of its own."""
    column = model.photo_block.column
    data = model.reading(config.data).replace(image=config.data.image or column, text=(), codes=())
    table = read_table(path, data) if path else table_of(config, data)
    if not config.data.image and not table.has(column):
        table.config = data.replace(image=None)
    return table


def _described(args: Namespace, config: Config) -> DescribedPhotos:
    model, phrases, answers = (
        store.load(args.model),
        phrases_of(args.words),
        read_answers(args.checks) if args.checks else [],
    )
    return DescribedPhotos(model, _labels(model, None, config), config.audit, config.traits, phrases, answers)


def _refuse_own_photo(out: str, photos: PhotoColumn) -> None:
    if storage.exists(out):
        check_place(out, (file.path for file in photos.images.files() if storage.is_same(file.path, out)))


def _about(attribute: AttributeProbe) -> str:
    said = f"{attribute.name}: {attribute.evidence}."
    said += ' One unit is "{}" to "{}".'.format(*attribute.levels) if attribute.levels else ""
    if is_exploratory(attribute):
        return f"{said} Its audits are exploratory and cannot pass, until you check some photos with `naim label`."
    return said + " It is undetected, so audits will call the model's effect inconclusive." * (
        not attribute.detected
    )


def directions(args: Namespace, config: Config) -> None:
    out = out_file(args, config)
    source: DescribedPhotos | LabelledPhotos
    if args.words:
        source = _described(args, config)
    elif args.checks:
        raise InputError("--checks holds answers about the attributes of --words. Name that file too.")
    else:
        source = LabelledPhotos(model := store.load(args.model), _labels(model, None, config), config.audit)
    _refuse_own_photo(out, source.photos)
    with beside_file(config, out) as cluster:
        (learned := source.directions(RayExecutor(cluster))).save(out)
    print(*map(_about, learned.attributes), f"Directions: {out}", sep="\n")


def label(args: Namespace, config: Config) -> None:
    if not (out := out_file(args, config)).lower().endswith(".html"):
        raise InputError(f"{config.run.out} must end in .html, for a browser to open it.")
    _refuse_own_photo(out, (source := _described(args, config)).photos)
    with beside_file(config, out) as cluster:
        (page := source.sample(args.count, RayExecutor(cluster))).save(out)
    print(f"Open {out} in a browser, check its {len(page.photos):,} photos, and save the answers.")
    print("Then give that file to `naim directions`, with --checks and the same --table and --words.")


def audit(args: Namespace, config: Config) -> int:
    model = store.load(args.model).focus(config.data.image)
    refuse_own_folder(model, config)
    if len(model.photos) > 1:
        say(f'Auditing the photos in "{model.photo_block.column}". --image chooses another column.')
    out = results(args, config, [REPORT, "audit.json"], kind="audit")
    settings = config.audit if config.report.photos else config.audit.replace(filmstrips=False)
    plan = AuditPlan(
        model, Directions.load(args.directions) if args.directions else Directions.none(model), settings
    )
    table = table_of(config, model.reading(config.data))
    with run_folder(config, out) as cluster, out.staged() as staged:
        record = run_audit(
            model,
            plan.directions,
            table,
            staged,
            settings,
            work=cluster.work,
            runner=cluster.run,
            encode_runner=cluster.encode,
            frame_decoder=frame_decoder(model) if settings.filmstrips else None,
            progress=Meter("Auditing, parts"),
        )
    tell(table)
    print(*sentences(plan, record), sep="\n")
    print(f"Report: {out.path(REPORT)}")
    return EXIT_STATUS[record["verdict"]]


def remedy(args: Namespace, config: Config) -> None:
    model = store.load(args.model).focus(config.data.image)
    refuse_own_folder(model, config)
    check_remediable(model)
    source = LabelledPhotos(model, _labels(model, args.labels, config), config.audit) if args.labels else None
    refit = same_fit(model, config)
    out = training_results(args, refit, ["remedy.json"])
    table = table_of(refit)
    attributes = source.attributes if source else read_labels(table, config.audit.attributes)[0]
    names, plan = [each.name for each in attributes], plan_of(refit, table)
    for name in set(names) & set(refit.data.features or ()):
        say(f'"{name}" is also a column of the model, and stays one. Train without it to remove that too.')
    with run_folder(config, out) as cluster:
        labelled = partial(source.encode, RayExecutor(cluster)) if source else None
        record_shuffle(cluster.work, shuffle_of(model))
        trained, found = Remedy(model, attributes, config.audit, labelled).run(plan, RayExecutor(cluster))
        with published(out, trained, cluster, table) as staged:
            remedies.write_remedy(storage.join(staged, "remedy.json"), found)
            write_results(staged, trained, refit, early=[remedies.remedy_section(found)])
            print(remedies.summary(found))
