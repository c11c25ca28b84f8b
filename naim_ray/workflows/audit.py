"""An audit of a table, from its images to `audit.json` and `report.html`."""

import datetime
import hashlib
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from naim_ray.additive.inputs import take
from naim_ray.additive.rows import slices
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.measuring import AuditPlan, draw_sample
from naim_ray.analysis.audit.pixel_edits import EditAudit
from naim_ray.analysis.audit.record import AuditRecord, Findings, read_audit, write_audit
from naim_ray.analysis.audit.row_parts import (
    AuditRows,
    Part,
    group_hashes,
    read_rows,
    row_digests,
    with_checks,
)
from naim_ray.analysis.evaluation.intervals import overall
from naim_ray.analysis.paths.routes import FrameDecoder
from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.bundle.novelty import table_warnings
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.data.images.scan import scan
from naim_ray.data.photos import photo_columns
from naim_ray.data.tables.block_columns import encode_blocks
from naim_ray.data.tables.table import Table
from naim_ray.encoders.codes import read_codes
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.parts import Runner, in_process
from naim_ray.progress import Progress, silent
from naim_ray.release import release
from naim_ray.report.audit.audit_report import Audit
from naim_ray.report.audit.filmstrips import example_filmstrips

CHUNKS_IN_A_PART = 32
_ROWS_AT_ONCE = 2048


def _table_fingerprint(table: Table, of_photos: Iterable[str], digests: np.ndarray) -> str:
    """Identify a table by its cells and the audited photos' pixels, whatever is asked of it and wherever it lies."""
    digest = hashlib.sha256(np.ascontiguousarray(digests).data)
    for name in sorted(set(table.names) - set(map(table.find, of_photos))):
        cells = table.frame[name]
        if cells.dtype == object:  # a picture or a list in a cell has no stable spelling
            cells = cells.map(lambda cell: str(cell) if pd.api.types.is_scalar(cell) else "")
        digest.update(name.encode(errors="replace"))
        digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
    return digest.hexdigest()[:16]


def _inputs_fingerprint(rows: AuditRows, paths: list[str]) -> str:
    """Identify what the stored tallies depend on: the cells that this audit reads, and the images' codes."""
    digest = hashlib.sha256()
    for values in rows.arrays.values():
        digest.update(np.ascontiguousarray(values).ravel().view(np.uint8).data)
    for path in paths:
        digest.update(read_codes([path]).tobytes())
    return digest.hexdigest()[:16]


def _store_parts(rows: AuditRows, files: dict[str, slice], folder: str) -> list[Part]:
    parts, every = [], list(files)
    for first in range(0, len(every), CHUNKS_IN_A_PART):
        paths, path = (
            every[first : first + CHUNKS_IN_A_PART],
            storage.join(folder, f"rows-{first:06d}.safetensors"),
        )
        rows.take(slice(files[paths[0]].start, files[paths[-1]].stop)).write(path)
        parts.append((path, paths))
    return parts


def _other_blocks(model: Model, table: Table, x: np.ndarray, stored: PhotoCodes) -> np.ndarray:
    """[n, k]: what the texts and the photos that are not audited add to each row."""
    own, parts = encode_blocks(table, model.schema.blocks), slices(len(x), _ROWS_AT_ONCE)
    return np.vstack(
        [model.other_blocks(x[rows], {**take(own, rows), **stored.of_rows(rows)}) for rows in parts]
    )


def audit_table(
    model: Model,
    directions: Directions,
    table: Table,
    config: AuditConfig,
    work: str,
    *,
    runner: Runner = in_process,
    encode_runner: Runner | None = None,
    roots: tuple[str, ...] | None = None,
    frame_decoder: FrameDecoder | None = None,
    progress: Progress = silent,
) -> Audit:
    """A second call goes on from `work`.

    It is about the photo column in focus, and holds the others and the texts still. Without a `frame_decoder`,
    filmstrips show the nearest real photos, if the model keeps any.
    """
    audit = AuditPlan(model, directions, config)
    table.notices.extend(directions.warnings(model))
    photos = photo_columns(table, model.photos, roots)
    column = photos.pop(str(model.photo))
    has_photo = np.isin(np.arange(len(table)), column.owners)
    images, column = column.images, column.take(has_photo)
    table = table if has_photo.all() else table.take(has_photo)
    for name in config.edited:
        table.find(name)
    rows, layout = read_rows(model, directions, table, config)
    if config.judge == "gap" and layout.outcome is None:
        raise InputError(
            f'{table.label} has no "{model.target}" column, so there is no gap to judge. Use --outcome.'
        )
    if len(model.schema.blocks) > 1:
        others = {name: each.take(has_photo) for name, each in photos.items()}
        stored = PhotoCodes(others, model.autoencoder_folder(), work, encode_runner or runner)
        stored.refuse_unusable()
        rows = replace(rows, offset=rows.offset[:, None] + _other_blocks(model, table, rows.x, stored))
    # The parts of encoding, of finding copies and of the shift count as one run.
    count = 2 * len(images.chunks) + -(-len(images.chunks) // CHUNKS_IN_A_PART) + len(audit.edits)
    codes = PhotoCodes(
        {str(model.photo): column},
        model.autoencoder_folder(),
        work,
        encode_runner or runner,
        lambda done, _, note: progress(done, count, "encoding"),
    )
    codes.rows_to_keep()
    files = codes.files_by_row(str(model.photo))
    seen = scan(images, work, runner, lambda done, *_: progress(len(images.chunks) + done, count, "grouping"))
    rows = replace(rows, group=group_hashes(model, table, seen, column.owners))
    digests = row_digests(len(table), seen, column.owners)
    rows, layout = with_checks(rows, layout, directions, table, digests)
    table.notices.extend(
        table_warnings(
            model.familiar, table, rows.x, ({str(model.photo): read_codes([path])} for path in files)
        )
    )

    data, settings = _inputs_fingerprint(rows, list(files)), config.model_dump(mode="json")
    folder = storage.join(
        work, f"shift-{storage.fingerprint(model.id, directions.id, data, settings, layout, release())}"
    )
    parts = _store_parts(rows, files, folder)
    sample = draw_sample(parts, config.seed)
    findings: Findings = {"rows": int((digests > 0).sum()), "attributes": {}}
    if audit.names:
        findings = audit.over_parts(
            parts,
            sample,
            layout,
            folder,
            runner,
            lambda done, _, note: progress(2 * len(images.chunks) + done, count, "shifting"),
        )
    edit_audit = EditAudit(model, config, table, column, rows, layout, work, encode_runner or runner, roots)
    edits, examples = {}, {}
    for done, edit in enumerate(audit.edits, count - len(audit.edits)):
        progress(done, count, f"editing: {edit.name}")
        edits[edit.name], examples[edit.name] = edit_audit(edit, audit.level, audit.threshold_of(edit.name))
    progress(count, count, "")
    record: AuditRecord = {
        "model": store.id_of(model),
        "verdict": overall(
            each["verdict"] for own in (findings["attributes"], edits) for each in own.values()
        ),
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "naim_ray": version("naim-ray"),
        "target": model.target,
        "link": model.additive.link_name,
        "directions": directions.id if directions.attributes else None,
        "training_images_labelled": directions.share_of_training(model),
        "data": {
            "table": table.path,
            "fingerprint": _table_fingerprint(table, [each.column for each in model.photos], digests),
            "rows": findings["rows"],
            "image": model.photo_block.column,
            "rows_without_image": len(has_photo) - findings["rows"],
            "settings": table.config.model_dump(mode="json", exclude_defaults=True),
        },
        "settings": settings,
        "seed": config.seed,
        "attributes": findings["attributes"],
        "edits": edits,
    }
    strips = example_filmstrips(audit, images, sample, frame_decoder) if config.filmstrips else {}
    storage.remove(folder)
    return Audit(audit, record, strips, examples, list(table.notices))


def run_audit(
    model: Model,
    directions: Directions,
    table: Table,
    out: str,
    config: AuditConfig,
    *,
    work: str | None = None,
    **options: Any,
) -> AuditRecord:
    """Write the report and then `audit.json`, and return the latter. The `options` are those of `audit_table`."""
    found = audit_table(model, directions, table, config, work or storage.join(out, "work"), **options)
    found.save(storage.join(out, "report.html"))
    write_audit(out, found.record)
    return read_audit(out)
