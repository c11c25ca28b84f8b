"""`naim explain` and `naim evaluate`."""

from argparse import Namespace

from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.evaluation.scoring import write_metrics
from naim_ray.analysis.traits.comparing import Comparison, PhotoComparer
from naim_ray.analysis.traits.one_photo import SIDE, UNFAMILIAR, PhotoExplainer
from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.cli.inputs import table_of
from naim_ray.cli.outputs import METRICS, REPORT, conclude, refuse_own_folder, results, run_folder
from naim_ray.config import Config
from naim_ray.data.images.sources import opened_picture
from naim_ray.data.images.whole import WholePhoto, to_jpeg
from naim_ray.distributed.executor import RayExecutor
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.progress import say
from naim_ray.report.findings import leading_terms
from naim_ray.report.model_report import write_effects
from naim_ray.report.photo_page import comparison_section, write_photo_page, write_photo_record
from naim_ray.report.photo_words import difference_sentence, photo_sentence
from naim_ray.report.row_sections import row_positions
from naim_ray.workflows import compare as comparing
from naim_ray.workflows import evaluate as evaluating
from naim_ray.workflows import explain as explaining


def _compare(args: Namespace, config: Config, model: Model, output: int) -> tuple[Comparison, list[bytes]]:
    """Return the comparison of `--photo` with its rivals, in the row of `--rows` if any, and the photos to show."""
    paths, reading, x = [args.photo, *args.rivals], model.reading(config.data), None
    compare, pictures, jpegs = PhotoComparer(model), [], []
    if config.run.table:
        table = table_of(config, reading)
        x = model.schema.encode(table)[row_positions(table, config.report.rows)]
    for path in paths:
        with opened_picture(path) as content:
            pictures.append(model.image_info.picture(content, reading)[0])
            jpegs.append(to_jpeg(WholePhoto.of(content, reading, model.image_info.crop, SIDE).image))
    names = list(map(storage.name, paths))
    found = compare(names if len(set(names)) == len(names) else paths, pictures, output, x)
    return found, jpegs if config.report.photos else []


def _explain_photo(args: Namespace, config: Config) -> None:
    if args.directions or (not args.rivals and (config.run.table or config.report.rows)):
        raise InputError("--photo explains one photo. Leave out --table, --rows and --directions.")
    if len(config.report.rows) != bool(config.run.table):
        raise InputError("Photos are compared for one row. Give both --table and --rows N, or neither.")
    out = results(args, config, [REPORT, "photo.json"])
    model = store.load(args.model).focus(config.data.image)
    output = model.output_index(config.report.output)
    compared, jpegs = _compare(args, config, model, output) if args.rivals else (None, [])
    with opened_picture(args.photo) as content:
        found = PhotoExplainer(model)(content, model.reading(config.data), output)
    with out.staged() as staged:
        write_photo_record(storage.join(staged, "photo.json"), model, found, compared)
        name, first = (
            storage.name(args.photo),
            [comparison_section(model, compared, jpegs)] if compared else [],
        )
        write_photo_page(storage.join(staged, REPORT), model, name, found, config.report.photos, first)
    if found.record["unfamiliar"]:
        say(UNFAMILIAR)
    differences = (
        [difference_sentence(model, compared, each) for each in compared.against] if compared else []
    )
    conclude(*differences or [photo_sentence(model, found.record)], Report=out.path(REPORT))


def explain(args: Namespace, config: Config) -> None:
    if args.rivals and not args.photo:
        raise InputError("--against names photos to compare with the one of --photo. Give that one too.")
    (_explain_photo if args.photo else _explain_model)(args, config)


def _row_file(number: int) -> str:
    return f"row-{number}.html"


def _explain_model(args: Namespace, config: Config) -> None:
    out = results(args, config, [REPORT, "effects.json", *map(_row_file, config.report.rows)])
    model = store.load(args.model).focus(config.data.image)
    model.output_index(config.report.output)
    if (args.directions or config.report.rows) and not config.run.table:
        raise InputError("--directions and --rows need rows to show. Name them with --table.")
    shifts = dataset = None
    if args.directions:
        shifts = Directions.load(args.directions), config.audit
        shifts[0].check_model(model)
    if config.run.table:
        table = table_of(config, model.reading(config.data))
        dataset = explaining.sample_of(model, table, config.report.rows)
    with run_folder(config, out) as cluster, out.staged() as staged:
        report, rows = explaining.explain(model, dataset, config.report, RayExecutor(cluster), shifts)
        report.save(storage.join(staged, REPORT))
        for number, page in rows.items():
            page.save(storage.join(staged, _row_file(number)))
        write_effects(storage.join(staged, "effects.json"), model)
    pages = {f"Row {number}": out.path(_row_file(number)) for number in rows}
    conclude(*leading_terms(model), **pages, Report=out.path(REPORT))


def evaluate(args: Namespace, config: Config) -> None:
    models = [store.load(folder) for folder in (args.model, args.against) if folder]
    for each in models:
        refuse_own_folder(each, config)
        comparing.check_comparable(model := models[0], each)
    out = results(args, config, [REPORT, METRICS])
    model.output_index(config.report.output)
    datasets = [
        evaluating.with_outcomes(each, table_of(config, each.reading(config.data))) for each in models
    ]
    with run_folder(config, out) as cluster, out.staged() as staged:
        executor = RayExecutor(cluster)
        found = evaluating.evaluate(model, datasets[0], executor, config.evaluation, config.report)
        compared = [comparing.compare_saved(found, models[1], datasets[1], executor)] if args.against else []
        found.page(*(each.section() for each in compared)).save(storage.join(staged, REPORT))
        against = {"against": {"model": models[1].id, **compared[0].record}} if compared else {}
        write_metrics(storage.join(staged, METRICS), model, {**found.metrics, **against})
    conclude(found, *compared, Report=out.path(REPORT))
