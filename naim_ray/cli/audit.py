"""`naim directions`, `naim label`, `naim audit` and `naim remedy`."""

from argparse import Namespace

from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.remedy import write_remedy
from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.cli import outputs
from naim_ray.cli.inputs import same_fit, table_of
from naim_ray.cli.train import plan_of, published, write_results
from naim_ray.config import Config
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.table import Table
from naim_ray.distributed.executor import RayExecutor
from naim_ray.distributed.resuming import record_shuffle
from naim_ray.encoders.config import DEFAULT_ENCODER
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.ownership.destination import check_place
from naim_ray.progress import say
from naim_ray.report.audit import wording
from naim_ray.report.audit.remedy_section import remedy_section, remedy_summary
from naim_ray.scorers.handover import Handover
from naim_ray.scorers.registry import open_scorer
from naim_ray.workflows import audit as auditing
from naim_ray.workflows import remedy as remedies
from naim_ray.workflows.directions import DirectionsPlan, find_directions
from naim_ray.workflows.labelled_photos import EncoderChoice, LabelledPhotos
from naim_ray.workflows.outside_audit import audit_outside, hand_over
from naim_ray.workflows.outside_plan import OutsidePlan

EXIT_STATUS = {None: 0, "pass": 0, "fail": 3, "inconclusive": 4}


def _labels(model: Model, path: str | None, config: Config) -> Table:
    """Read a table of labels, whose photo column may have another name than the model's."""
    column = model.photo_block.column
    data = model.reading(config.data).replace(image=config.data.image or column, text=(), codes=())
    table = read_table(path, data) if path else table_of(config, data)
    if not config.data.image and not table.has(column):
        table.config = data.replace(image=None)
    return table


def _encoder(config: Config) -> EncoderChoice:
    return EncoderChoice(config.run.autoencoder or DEFAULT_ENCODER, config.encoder)


def _directions_plan(args: Namespace, config: Config, out: str) -> DirectionsPlan:
    if args.model:
        table = _labels(model := store.load(args.model), None, config)
        encoder = EncoderChoice.of(model)
    else:
        table, encoder = table_of(config), _encoder(config)
    plan = DirectionsPlan(encoder, table, config.audit, config.traits, args.words, args.checks)
    if storage.exists(out):  # it must not be one of the table's photos
        files = plan.labelled.photos.images.files()
        check_place(out, (file.path for file in files if storage.is_same(file.path, out)))
    return plan


def directions(args: Namespace, config: Config) -> None:
    plan = _directions_plan(args, config, out := outputs.out_file(args, config))
    with outputs.beside_file(config, out) as cluster:
        (learned := find_directions(plan, RayExecutor(cluster))).save(out)
    outputs.conclude(*map(wording.probe_sentence, learned.attributes), Directions=out)


def label(args: Namespace, config: Config) -> None:
    if not (out := outputs.out_file(args, config)).lower().endswith(".html"):
        raise InputError(f"{config.run.out} must end in .html, for a browser to open it.")
    plan = _directions_plan(args, config, out)
    with outputs.beside_file(config, out) as cluster:
        (page := plan.described.sample(args.count, plan.seed, RayExecutor(cluster))).save(out)
    outputs.conclude(
        f"Open the page in a browser, check its {len(page.photos):,} photos, and save the answers.",
        "Then give that file to `naim directions`, with --checks and the same --table and --words.",
        Page=out,
    )


def _audit_outside(args: Namespace, config: Config) -> int:
    if args.handover and config.scorer.spec:
        raise InputError("Give either --scorer or --handover, not both.")
    out = outputs.results(args, config, [outputs.REPORT, "audit.json"], kind="audit")
    handover = Handover(args.handover, config.scorer) if args.handover else None
    plan = OutsidePlan(
        open_scorer(config.scorer.spec, config.scorer, config.audit.output)
        if config.scorer.spec
        else handover,
        config.audit,
        config.scorer,
        _encoder(config),
        config.traits,
        Directions.load(args.directions) if args.directions else None,
        args.words,
        args.checks,
    )
    table = table_of(config)
    plan.check_columns(table)
    with outputs.run_folder(config, out) as cluster:
        if handover and not handover.is_written:
            count = hand_over(plan, table, RayExecutor(cluster))
            said = f"Have the model score these {count:,} photos, fill in the table, and run the same command again."
            outputs.conclude(said, Table=handover.table)
            return EXIT_STATUS["inconclusive"]
        with out.staged() as staged:
            auditing.write_audit_folder(found := audit_outside(plan, table, RayExecutor(cluster)), staged)
    outputs.conclude(found, Report=out.path(outputs.REPORT))
    return EXIT_STATUS[found.verdict]


def audit(args: Namespace, config: Config) -> int:
    if not config.report.photos:
        config = config.model_copy(update={"audit": config.audit.replace(filmstrips=False)})
    if not args.model:
        return _audit_outside(args, config)
    given = {
        "--scorer": config.scorer.spec,
        "--handover": args.handover,
        "--words": args.words,
        "--checks": args.checks,
    }
    for flag in (flag for flag, value in given.items() if value):
        raise InputError(f"{flag} is for somebody else's model. Leave it out, or leave out MODEL.")
    model = store.load(args.model).focus(config.data.image)
    outputs.refuse_own_folder(model, config)
    if len(model.photos) > 1:
        say(f'Auditing the photos in "{model.photo_block.column}". --image chooses another column.')
    out = outputs.results(args, config, [outputs.REPORT, "audit.json"], kind="audit")
    known = Directions.load(args.directions) if args.directions else Directions.none()
    plan, table = AuditPlan(model, known, config.audit), table_of(config, model.reading(config.data))
    with outputs.run_folder(config, out) as cluster, out.staged() as staged:
        auditing.write_audit_folder(found := auditing.audit(plan, table, RayExecutor(cluster)), staged)
    outputs.conclude(found, wording.headline(plan, found.record), Report=out.path(outputs.REPORT))
    return EXIT_STATUS[found.verdict]


def remedy(args: Namespace, config: Config) -> None:
    model = store.load(args.model).focus(config.data.image)
    outputs.refuse_own_folder(model, config)
    remedies.check_remediable(model)
    labelled = None
    if args.labels:
        labelled = LabelledPhotos(
            EncoderChoice.of(model), _labels(model, args.labels, config), config.audit.attributes
        )
    refit = same_fit(model, config)
    out = outputs.training_results(args, refit, ["remedy.json"])
    plan = remedies.RemedyPlan(plan_of(refit, table := table_of(refit)), config.audit, labelled)
    for name in set(plan.names) & set(refit.data.features or ()):
        say(f'"{name}" is also a column of the model, and stays one. Train without it to remove that too.')
    with outputs.run_folder(config, out) as cluster:
        record_shuffle(cluster.work, remedies.shuffle_of(model))
        trained, found = remedies.remedy(model, plan, RayExecutor(cluster))
        with published(out, trained, cluster, table, remedy_summary(found)) as staged:
            write_remedy(storage.join(staged, "remedy.json"), found)
            write_results(staged, trained, refit, early=[remedy_section(found)])
