"""The plan of an audit of somebody else's model, and the checks that need no photo and no call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from naim_ray.analysis.audit.config import FITTED_ONLY, AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.outside.attributes import measurement_named
from naim_ray.analysis.audit.outside.generated import name_of
from naim_ray.analysis.audit.phrases import Phrases, phrases_of
from naim_ray.analysis.audit.pixel_edits import Edit, edits_of
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import find_name, match_name
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.registry import check_autoencoder
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.scorers.base import Scorer
from naim_ray.scorers.config import ScorerConfig
from naim_ray.scorers.handover import Handover
from naim_ray.workflows.discovery import EDITED_ROWS, EDITED_TRAITS
from naim_ray.workflows.labelled_photos import EncoderChoice
from naim_ray.workflows.traits import check_traits


@dataclass(frozen=True)
class OutsidePlan:
    scorer: Scorer | Handover | None
    """The way to the model's answers. With None, there are only the columns that `config` names."""
    config: AuditConfig
    settings: ScorerConfig = field(default_factory=ScorerConfig)
    encoder: EncoderChoice = field(default_factory=EncoderChoice)
    traits: TraitsConfig = field(default_factory=TraitsConfig)
    directions: Directions | None = None
    words: Mapping[str, Any] | storage.PathLike | None = None
    checks: storage.PathLike | None = None

    def __post_init__(self) -> None:
        config = self.config
        config.refuse(FITTED_ONLY, "is for a model that naim-ray fitted. Leave it out")
        if not self.scorer and not self.column:
            raise InputError(
                "Name what to audit: a MODEL, a --scorer to call, or a column of --scores or --decisions."
            )
        if self.edits and not self.scorer:
            raise InputError(
                "A column of scores cannot answer for edited photos. Add --scorer, or --handover."
            )
        if config.decisions and config.cut_off is not None:
            raise InputError("Give either --decisions or --cut-off, not both.")
        if self.directions and (self.words or self.checks):
            raise InputError("Give either --directions, or --words with any --checks.")
        if isinstance(self.scorer, Handover) and not self.edits and not (self.names and self.draws):
            raise InputError("There is nothing to hand over. Name --edits, --overlay or --edited.")
        if twice := [each.name for each in self.edits if match_name(each.name, self.names)]:
            raise InputError(f'An edit and an attribute are both named "{twice[0]}". Audit them apart.')
        tested = [
            *self.names,
            *(each.name for each in self.edits),
            *map(name_of, self.names if self.draws else ()),
        ]
        for name in config.thresholds:
            find_name(name, tested, "The audit", "attribute or edit")
        check_autoencoder(self.encoder.name, self.encoder.settings)
        check_traits(self.traits, True)

    @property
    def column(self) -> str | None:
        """The column that holds the model's scores, or else its decisions."""
        return self.config.scores or (None if isinstance(self.scorer, Scorer) else self.config.decisions)

    @cached_property
    def edits(self) -> list[Edit]:
        return edits_of(self.config, DataConfig().max_pixels)

    @cached_property
    def phrases(self) -> Phrases:
        return phrases_of(self.words) if self.words else {}

    @property
    def names(self) -> list[str]:
        """The attributes. By default they are those of the directions, and they always include those of the words."""
        given = self.config.attributes or (self.directions.names if self.directions else ())
        return [*(name for name in dict.fromkeys(given) if not match_name(name, self.phrases)), *self.phrases]

    def is_guessed(self, name: str, table: Table) -> bool:
        """Return whether an attribute is read from the photos' codes, because the table does not label it."""
        if not self.directions or not match_name(name, self.directions.names):
            return name in self.phrases
        return not table.has(name) or self.directions.index(name) in self.directions.described

    @property
    def searches(self) -> bool:
        return self.traits.enabled and self.config.search_rows > 0

    @cached_property
    def draws(self) -> bool:
        """Whether a decoder is to draw changes of the attributes."""
        has_decoder = manifest.is_sealed(self.encoder.name) and read_info(self.encoder.name).has_decoder
        return bool(self.scorer and self.config.generated_rows and has_decoder)

    def check_columns(self, table: Table) -> None:
        config = self.config
        named = (config.scores, config.decisions, *config.adjust, *config.subgroups, *config.edited)
        for name in filter(None, (*named, *(self.settings.columns or ()))):
            table.find(name)
        for name in self.names:
            if not self.is_guessed(name, table) and not measurement_named(name):
                table.find(name)
            if match_name(name, config.adjust):
                raise InputError(
                    f'"{name}" is an attribute, so its gap cannot be adjusted for it. Audit it apart.'
                )

    def most_photos(self, rows: int) -> int:
        """Return the most photos that the model may be asked to score. A noisy one gets every pair twice."""
        config = self.config
        paired = min(rows, config.edit_rows) * (len(self.edits) + 1 if self.edits else 0)
        paired += 2 * min(rows, config.generated_rows) * (len(self.names) if self.draws else 0)
        paired += 2 * min(rows, EDITED_ROWS) * (EDITED_TRAITS if self.searches else 0)
        return (0 if self.column else rows) + 2 * paired

    def check_budget(self, rows: int) -> None:
        if isinstance(self.scorer, Scorer) and (most := self.most_photos(rows)) > (
            budget := self.scorer.config.budget or 0
        ):
            raise InputError(
                f"This audit may score up to {most:,} photos, but its budget is {budget:,}. Raise --budget, or lower "
                "audit.rows or audit.edit_rows, or set audit.search_rows=0."
            )
