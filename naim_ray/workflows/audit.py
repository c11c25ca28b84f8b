"""Audit a fitted model on a table of photos."""

import datetime
import hashlib
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.examples import example_paths
from naim_ray.analysis.audit.measuring import AuditPlan, draw_sample
from naim_ray.analysis.audit.pixel_edits import EditAudit
from naim_ray.analysis.audit.record import AuditRecord, CommonRecord, Findings, write_audit
from naim_ray.analysis.audit.row_parts import count_parts, parts_fingerprint, refuse_no_rows, write_parts
from naim_ray.analysis.audit.system import AuditedSystem
from naim_ray.analysis.audit.table_rows import group_hashes, read_rows, row_digests, with_checks
from naim_ray.data.images.scan import scan
from naim_ray.data.photos import PhotoColumn, photo_columns
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.progress import Progress
from naim_ray.release import release
from naim_ray.report.audit.amounts import add_users_units
from naim_ray.report.audit.audit_report import Audit
from naim_ray.report.audit.outside_report import OutsideAudit
from naim_ray.stats.intervals import overall
from naim_ray.workflows.executor import Executor


def _table_fingerprint(table: Table, photo_columns: Iterable[str], digests: np.ndarray) -> str:
    """Identify a table by its cells and the audited photos' pixels, whatever is asked of it and wherever it lies."""
    digest = hashlib.sha256(np.ascontiguousarray(digests).data)
    for name in sorted(set(table.names) - set(map(table.find, photo_columns))):
        cells = table.frame[name]
        if cells.dtype == object:  # a picture or a list in a cell has no stable spelling
            cells = cells.map(lambda cell: str(cell) if pd.api.types.is_scalar(cell) else "")
        digest.update(name.encode(errors="replace"))
        digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:16]


def rows_with_photos(
    system: AuditedSystem, table: Table, executor: Executor
) -> tuple[Table, list[PhotoColumn]]:
    """Return the rows whose audited column names a photo, with all the photo columns that the system reads."""
    columns = list(photo_columns(table, system.photo_blocks(table), executor.roots).values())
    if (has_photo := np.isin(np.arange(len(table)), columns[0].owners)).all():
        return table, columns
    return table.take(has_photo), [each.take(has_photo) for each in columns]


def common_record(
    system: AuditedSystem,
    config: AuditConfig,
    table: Table,
    digests: np.ndarray,
    rows: int,
    without_image: int,
) -> CommonRecord:
    """Return what every audit's record begins with. `rows` of the table's were audited."""
    columns = [block.column for block in system.photo_blocks(table)]
    return {
        "model": system.id,
        "system": system.facts.description,
        "verdict": None,
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "naim_ray": version("naim-ray"),
        "target": system.facts.target,
        "link": system.facts.link,
        "directions": None,
        "data": {
            "table": table.path,
            "fingerprint": _table_fingerprint(table, columns, digests),
            "rows": rows,
            "image": columns[0],
            "rows_without_image": without_image,
            "settings": table.config.model_dump(mode="json", exclude_defaults=True),
        },
        "settings": config.model_dump(mode="json"),
        "seed": config.seed,
        "edits": {},
    }


def audit(plan: AuditPlan, table: Table, executor: Executor) -> Audit:
    """Measure the plan's attributes and edits on the table's rows that have a photo.

    Only the model's audited photo column changes. Its other photos, texts and columns stay as they are.
    """
    system, directions, config, work = plan.system, plan.directions, plan.config, executor.work
    if plan.names:
        table.warnings.extend(directions.warnings(plan.model))
    count, (table, columns) = len(table), rows_with_photos(system, table, executor)
    for name in config.edited:
        table.find(name)  # refuses a wrong name before any photo is read
    rows, layout = read_rows(system, directions, table, config)
    if config.judge == "gap" and layout.outcome is None:
        target = system.facts.target
        raise InputError(
            f'{table.label} has no "{target}" column, so there is no gap to judge. Use --outcome.'
        )

    # The parts of all stages count as one run.
    photos, chunks, progress = columns[0], len(columns[0].images.chunks), executor.progress("Auditing, parts")
    total = 2 * chunks + count_parts(chunks) + len(plan.edits)

    def stage(name: str, done_before: int) -> Progress:
        return lambda done, _total, _note: progress(done_before + done, total, name)

    rows, files = system.encode(table, rows, columns, work, executor.encode, stage("encoding", 0))
    seen = scan(photos.images, work, executor.run, stage("grouping", chunks))
    rows = replace(rows, group=group_hashes(table, layout.group, seen, photos.owners))
    digests = row_digests(len(table), seen, photos.owners)
    refuse_no_rows(rows.weight[digests > 0])
    rows, layout = with_checks(rows, layout, directions, table, digests)

    settings, paths = config.model_dump(mode="json"), {}
    findings: Findings = {"rows": int((digests > 0).sum()), "attributes": {}}
    if plan.names:
        inputs = system.id, directions.id, parts_fingerprint(rows, files), settings, layout, release()
        folder = storage.join(work, f"shift-{storage.fingerprint(*inputs)}")
        sample = draw_sample(parts := write_parts(rows, files, folder), config.seed)
        findings = plan.over_parts(parts, sample, layout, folder, executor.run, stage("shifting", 2 * chunks))
        if config.filmstrips:
            decode = executor.decoder(plan.model, seed=config.seed)
            paths = example_paths(plan, photos.images, sample, decode)
    measure = EditAudit(system, config, table, photos, rows, layout, work, executor.encode, executor.roots)
    edits, examples = {}, {}
    for done, edit in enumerate(plan.edits, total - len(plan.edits)):
        progress(done, total, f"editing: {edit.name}")
        edits[edit.name], examples[edit.name] = measure(
            measure.pairs(edit), plan.level, plan.threshold_of(edit.name)
        )
    progress(total, total, "")
    if plan.names:
        storage.remove(folder)

    record: AuditRecord = {
        **common_record(system, config, table, digests, findings["rows"], count - findings["rows"]),
        "verdict": overall(
            each["verdict"] for own in (findings["attributes"], edits) for each in own.values()
        ),
        "directions": directions.id if plan.names else None,
        "training_images_labelled": directions.share_of_training(plan.model) if plan.names else 0.0,
        "attributes": findings["attributes"],
        "edits": edits,
    }
    add_users_units(system.facts, [*findings["attributes"].values(), *edits.values()])
    executor.warn(table.warnings)
    return Audit(plan, record, paths, examples, list(table.warnings))


def write_audit_folder(found: Audit | OutsideAudit, folder: str) -> None:
    """Write the report, and then `audit.json`, which marks the audit as finished."""
    found.save(storage.join(folder, "report.html"))
    write_audit(folder, found.record)
