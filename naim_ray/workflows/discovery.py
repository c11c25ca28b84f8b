"""Find the traits that go with another model's scores or errors, and test the strongest with edits of the photos.

The search for traits is that of training, with the real scores as its outcome. The model that is fitted on the way only
lends its settings and its encoder, and no figure comes from its predictions.
"""

from dataclasses import dataclass, replace

import numpy as np

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import Gaussian
from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.outside.record import Discovery, TraitEditFinding
from naim_ray.analysis.audit.outside.trait_edits import EditSearch
from naim_ray.analysis.audit.pixel_edits import EditAudit, Examples, Pairs
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.bundle.model import Model
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.bundle.reference import build_reference
from naim_ray.bundle.traits import TraitPictures, TraitRecord, Traits
from naim_ray.data.blocks import LONE_IMAGE
from naim_ray.data.config import DataConfig
from naim_ray.data.splits.assignment import TRAIN
from naim_ray.data.tables.block_columns import encode_blocks
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.schema import infer_schema
from naim_ray.data.tables.table import Warnings
from naim_ray.datasets.dataset import Dataset
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.report.audit.outside_report import Illustrations
from naim_ray.report.trait_words import is_one_way
from naim_ray.stats.intervals import Level
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.fits import fit_for
from naim_ray.workflows.traits import TraitSearch

EDITED_TRAITS, EDITED_ROWS = 3, 200
_LEAST_OF_EXPECTED = 0.25
"""An edit confirms a trait if it moves the score clearly, and by this share of what the trait's effect implies."""
_FIT = AdditiveConfig(family=Gaussian.name, bands=False, pairs=0)
_READING = ("categorical", "numeric", "verbatim", "decimal", "date_order", "missing_values", "align_faces")


def _discovery(record: TraitRecord) -> Discovery:
    return {
        "name": record["name"],
        "effect": record["effect"],
        "low": record["low"],
        "high": record["high"],
        "confirmed": record["confirmed"],
        "named_by": record["named_by"],
        "low_end": record.get("low_end"),
        "high_end": record.get("high_end"),
        "share": record["share"],
        "one_way": is_one_way(record),
    }


@dataclass
class TraitDiscovery:
    """Searches the rows in the mask `sample`, which all have a usable photo."""

    audit: EditAudit
    sample: np.ndarray
    digests: np.ndarray
    autoencoder: str
    config: TraitsConfig
    executor: Executor

    def __post_init__(self) -> None:
        audit, executor = self.audit, self.executor
        table, rows, photos = (
            audit.table.take(self.sample),
            audit.rows.take(self.sample),
            audit.photos.take(self.sample),
        )
        kept = table.config.model_dump(include=set(_READING))
        settings = DataConfig.parse({**kept, "image": photos.images.name, "seed": audit.config.seed})
        self._table = table = replace(table, config=settings, warnings=Warnings())
        schema = infer_schema(table, audit.config.adjust)
        schema = schema.model_copy(update={"target": Column(name="(score)", kind="numeric")})
        progress = executor.progress("Encoding images, parts")
        codes = PhotoCodes({LONE_IMAGE: photos}, self.autoencoder, executor.work, executor.encode, progress)
        own = Rows(
            schema.encode(table),
            np.zeros(len(table)),
            {**encode_blocks(table, schema.blocks), LONE_IMAGE: codes.of_photos(LONE_IMAGE)},
            rows.weight,
            group=np.unique(rows.group, return_inverse=True)[1],
        )
        self._dataset = Dataset(table, schema, own, {LONE_IMAGE: photos})
        self.notes: list[str] = []

    def _search(self, outcome: np.ndarray) -> tuple[Model, SplitDataset, Traits]:
        known = ~np.isnan(outcome[self.sample])
        dataset = self._dataset.with_rows(y=outcome[self.sample]).take(known)
        digests = {LONE_IMAGE: self.digests[self.sample][known]}
        split = SplitDataset(dataset, np.full(known.sum(), TRAIN), digests, None)
        [additive] = self.executor.fit(
            [replace(fit_for(split, _FIT.replace(seed=self.audit.config.seed)), intervals=False)]
        )
        model = Model(dataset.schema, additive, dataset.table.config, self.autoencoder)
        codes, groups = dataset.photo_codes(LONE_IMAGE), np.asarray(dataset.rows.group)
        model.samples[LONE_IMAGE] = build_reference(dataset.photos[LONE_IMAGE].images, codes, groups, 0)
        traits = (
            TraitSearch(model, split, self.config, self.executor)
            .run()
            .of(model, None, self.audit.config.filmstrips)
        )
        if traits.findings["traits"]:
            self.notes += [note for note in traits.findings["notes"] if note not in self.notes]
        return model, split, traits

    def _by_edit(
        self, model: Model, split: SplitDataset, traits: Traits, record: TraitRecord
    ) -> tuple[TraitEditFinding, Examples] | None:
        readout = traits.terms[LONE_IMAGE].readout.take([traits.names(LONE_IMAGE).index(record["name"])])
        photos = DistinctPhotos.of(model, split, LONE_IMAGE, np.ones(len(split.sides), bool))
        scores = readout(photos.codes)[:, 0]
        has_it = scores > (0.5 if record["two_valued"] else scores.mean())
        if not (best := EditSearch(photos, model.encoder, lambda codes: readout(codes)[:, 0], has_it).best()):
            return None
        (edit, moved), audit = best, self.audit
        numbers = split.dataset.table.frame.index[photos.rows[has_it != edit.adds]]
        rows = audit.sample(np.isin(audit.rows.number, numbers), EDITED_ROWS)
        pairs = Pairs(
            record["name"],
            edit.description,
            rows,
            *(audit.changed(rows, e) for e in (edit.before, edit.after)),
        )
        found, examples = audit(pairs, Level(audit.config.confidence, EDITED_TRAITS), None)
        effect, low, high, expected = found["effect"], found["low"], found["high"], moved * record["effect"]
        is_clear = low is not None and high is not None and low * high > 0
        finding: TraitEditFinding = {
            "effect": effect,
            "low": low,
            "high": high,
            "edit": edit.description,
            "rows": found["rows"],
            "moved": moved,
            "confirms": is_clear and (effect or 0) / expected >= _LEAST_OF_EXPECTED,
        }
        return finding, examples

    def __call__(self, outcome: np.ndarray, with_edits: bool) -> tuple[list[Discovery], Illustrations]:
        """Return the traits that go with the `outcome` [n], the confirmed ones first and then the strongest."""
        if not np.nanstd(outcome[self.sample]) > 0:
            return [], {}
        model, split, traits = self._search(outcome)
        found: list[Discovery] = []
        shown: dict[str, tuple[TraitPictures | None, Examples]] = {}
        for record in sorted(traits.findings["traits"], key=lambda each: not each["confirmed"]):
            found.append(entry := _discovery(record))
            examples: Examples = []
            is_tested = with_edits and record["confirmed"] and len(found) <= EDITED_TRAITS
            if is_tested and (tested := self._by_edit(model, split, traits, record)):
                entry["edit"], examples = tested
            shown[record["name"]] = traits.pictures_of(record), examples
        return found, shown
