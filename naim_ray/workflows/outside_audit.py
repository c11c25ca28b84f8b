"""Audit somebody else's model on a table of photos, by a column of its scores or by calling it."""

from dataclasses import replace

import numpy as np

from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.outside import attributes as reading
from naim_ray.analysis.audit.outside.attributes import RowAttribute
from naim_ray.analysis.audit.outside.gaps import Adjustment, ScoreGaps
from naim_ray.analysis.audit.outside.generated import generated_pairs
from naim_ray.analysis.audit.outside.groups import AND, MOST_CELLS, GroupFigures, groupings
from naim_ray.analysis.audit.outside.model import OutsideModel, cells_for
from naim_ray.analysis.audit.outside.outcomes import Judged, Truth, read_decisions
from naim_ray.analysis.audit.outside.record import Grouping, OutsideRecord
from naim_ray.analysis.audit.pixel_edits import NOISE_ROWS, EditAudit, Examples, Pairs, some_rows
from naim_ray.analysis.audit.record import EditFinding, Judgement
from naim_ray.analysis.audit.system import SystemFacts
from naim_ray.analysis.audit.table_rows import group_hashes, read_rows
from naim_ray.analysis.audit.verdicts import untested
from naim_ray.analysis.paths.routes import LEAST_SHOWN
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.data.blocks import LONE_IMAGE
from naim_ray.data.images.scan import scan
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import match_name
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.measured_photos import measure_photos
from naim_ray.encoders.measurements import MEASUREMENTS
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.progress import say
from naim_ray.report.audit.amounts import add_users_units
from naim_ray.report.audit.outside_report import Illustrations, OutsideAudit
from naim_ray.scorers.base import Scorer
from naim_ray.scorers.calls import Calls
from naim_ray.scorers.handover import Handover
from naim_ray.stats.intervals import Level, overall
from naim_ray.workflows.audit import common_record, rows_with_photos
from naim_ray.workflows.directions import DirectionsPlan, find_directions
from naim_ray.workflows.discovery import TraitDiscovery
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.outside_plan import OutsidePlan
from naim_ray.workflows.traits import FEWEST_PHOTOS

_REPEATED_BY_HAND = 2 * NOISE_ROWS
"""A handover holds this many of each edit's pairs twice, to show a model's noise."""


def _system(plan: OutsidePlan, table: Table, executor: Executor) -> OutsideModel:
    scorer, column = plan.scorer, plan.column and table.find(plan.column)
    if isinstance(scorer, Scorer):
        description, checksum, name = scorer.description, scorer.checksum, scorer.score_name
        ask: Calls | Handover | None = Calls(
            scorer, executor.work, executor.encode, executor.progress("Scoring, parts")
        )
    elif scorer:
        description, checksum, name, ask = (
            f"the model that filled in {scorer.table}",
            scorer.checksum,
            "the score",
            scorer,
        )
    else:
        checksum = storage.fingerprint(table.cells(str(column)).keys().tolist())
        description, name, ask = f'the model behind the column "{column}"', str(column), None
    facts = SystemFacts(description, name, most_failed=plan.settings.most_failed)
    cells = cells_for(table, ask.columns(table.names)) if ask else None
    return OutsideModel(" ".join(filter(None, [plan.settings.version, checksum])), facts, ask, cells)


class _Audit:
    """The stages of one audit. Making it reads the cells and checks the photos, and calls nothing."""

    def __init__(self, plan: OutsidePlan, table: Table, executor: Executor) -> None:
        self.plan, self.executor, config = plan, executor, plan.config
        plan.check_columns(table)
        if config.rows:
            table = table.take(
                some_rows(np.zeros(len(table)), np.ones(len(table), bool), config.rows, config.seed)
            )
        plan.check_budget(len(table))
        self.system, self.given_rows = _system(plan, table, executor), len(table)
        table, [photos] = rows_with_photos(self.system, table, executor)
        self._read_cells(table)  # a bad cell is refused before any photo is read
        seen = scan(
            photos.images, executor.work, executor.run, executor.progress("Checking images, parts"), "whole"
        )
        photos.rows_to_keep(seen.problems)
        if not (usable := seen.digests != 0).all():
            table, photos, seen = table.take(usable), photos.take(usable), seen.take(usable)
            self._read_cells(table)
        rows, layout = read_rows(self.system, Directions.none(), table, config)
        rows = replace(rows, group=group_hashes(table, layout.group, seen, photos.owners))
        self.table, self.photos, self.rows, self.digests = table, photos, rows, seen.digests
        self.edits = EditAudit(
            self.system, config, table, photos, rows, layout, executor.work, executor.encode, executor.roots
        )
        self.directions = self._directions()
        executor.warn(table.warnings)

    def _read_cells(self, table: Table) -> None:
        plan, config = self.plan, self.plan.config
        self.decisions = read_decisions(table, config.decisions) if config.decisions else None
        self.column = (
            table.cells(config.scores).numbers() if config.scores else self.decisions if plan.column else None
        )
        if self.column is not None and np.isnan(self.column).all():
            raise InputError(f'{table.label}: "{plan.column}" is empty in every row.')
        self.truth = Truth.of(table, config.output)
        self.adjustment = Adjustment.of(table, config.adjust) if config.adjust else None
        labelled = (name for name in plan.names if table.has(name) and not plan.is_guessed(name, table))
        self.labelled = {name: reading.from_labels(table, name) for name in labelled}

    def _directions(self) -> Directions | None:
        plan = self.plan
        if plan.directions:
            if plan.directions.encoder_id != read_info(plan.encoder.folder(self.executor)).encoder_id:
                raise InputError(
                    "These directions belong to another encoder. Name theirs with --autoencoder."
                )
            return plan.directions
        drawn = [name for name, each in self.labelled.items() if plan.draws and len(each.levels) <= 2]
        if not drawn and not plan.words:
            return None
        config = plan.config.replace(attributes=drawn)
        wanted = DirectionsPlan(plan.encoder, self.table, config, plan.traits, plan.words, plan.checks)
        return find_directions(wanted, self.executor)

    def pairs(self) -> list[tuple[Pairs, float | None]]:
        """Return the pairs of each edit, and those of each generated change with the share of it that they show."""
        plan, executor, directions = self.plan, self.executor, self.directions
        found: list[tuple[Pairs, float | None]] = [(self.edits.pairs(edit), None) for edit in plan.edits]
        for each in directions.attributes if directions and plan.draws else ():
            if not each.detected:
                self.table.warnings.append(
                    f"The decoder cannot change {each.name}, which its encoder does not see."
                )
            elif directions and match_name(each.name, plan.names):
                rows, folder = (
                    self.edits.sample(count=plan.config.generated_rows),
                    plan.encoder.folder(executor),
                )
                stages = executor.work, executor.encode, executor.progress("Drawing changed photos, parts")
                found.append(generated_pairs(self.photos, rows, folder, directions, each.name, *stages))
        return found

    def hand_over(self, handover: Handover) -> int:
        questions = []
        for pairs, _ in self.pairs():
            cells = self.system.cells_of(self.table.take(pairs.rows))
            few = np.arange(len(cells)) < _REPEATED_BY_HAND
            for photos in (pairs.before, pairs.after):
                questions += [(photos.images, cells, 0), (photos.images.take(few), cells[few], 1)]
        return handover.write(questions)

    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores [n] of the photos as they are, and a mask of the rows that should have one."""
        wanted = np.ones(len(self.table), bool)
        if self.column is not None:
            return self.column, wanted
        if isinstance(self.plan.scorer, Handover):
            wanted = np.logical_or.reduce(
                [~wanted, *(self.edits.pairs(each).rows for each in self.plan.edits)]
            )
        scores, table = np.full(len(wanted), np.nan), self.table.take(wanted)
        if wanted.any():
            found = self.system.score(
                table, self.rows, self.photos.take(wanted), self.executor.work, self.executor.run
            )
            scores[wanted] = found.values
        return scores, wanted

    def attributes(self, scores: np.ndarray, known: np.ndarray) -> list[RowAttribute]:
        """Return the attributes of the rows in the mask `known`."""
        executor, found, photos = self.executor, [], self.photos.take(known)
        for name in self.plan.names:
            if name in self.labelled:
                found.append(self.labelled[name].take(known))
            elif self.directions and self.plan.is_guessed(name, self.table):
                folder, progress = (
                    self.plan.encoder.folder(executor),
                    executor.progress("Encoding images, parts"),
                )
                stored = PhotoCodes({LONE_IMAGE: photos}, folder, executor.work, executor.encode, progress)
                rows = self.digests[known], scores[known], self.rows.blocks[known]
                codes = np.nan_to_num(stored.of_photos(LONE_IMAGE))
                found.append(
                    reading.from_directions(name, self.directions, self.table.take(known), codes, *rows)
                )
            else:
                values = measure_photos(
                    photos.images, executor.work, executor.run, executor.progress("Measuring, parts")
                )
                at = list(MEASUREMENTS).index(str(reading.measurement_named(name)))
                found.append(reading.from_measurement(name, values[:, at]))
        return found

    def groups(
        self, attributes: list[RowAttribute], judged: Judged, known: np.ndarray
    ) -> dict[str, Grouping]:
        config, table = self.plan.config, self.table
        columns = {each.name: each.groups for each in attributes if each.groups}
        for name in (name for name in map(table.find, config.subgroups) if name not in columns):
            members, labels = reading.known_groups(table, name)
            columns[name] = members[known], labels
        every = [(names, each) for names, each in groupings(columns) if each[1]]
        if crowded := [AND.join(names) for names, each in every if len(each[1]) > MOST_CELLS]:
            table.warnings.append(
                f"These have over {MOST_CELLS} intersections, and are left out: {'; '.join(crowded)}."
            )
        group, weight = np.unique(self.rows.group[known], return_inverse=True)[1], self.rows.weight[known]
        figures = GroupFigures(judged, group, weight, config.confidence, len(every), config.least_ratio)
        return {AND.join(names): figures(names, each) for names, each in every if len(each[1]) <= MOST_CELLS}

    def discover(self, record: OutsideRecord, judged: Judged, known: np.ndarray) -> list[Illustrations]:
        """Add the traits that go with the scores and with the errors to the record, and return their pictures."""
        plan, warnings = self.plan, self.table.warnings
        sample = self.edits.sample(known, plan.config.search_rows)
        if len(np.unique(self.rows.group[sample])) < FEWEST_PHOTOS:
            warnings.append(
                f"No traits were sought, as that needs scored photos from {FEWEST_PHOTOS} groups."
            )
            return []
        outcomes = np.full((2, len(known)), np.nan)
        outcomes[0, known] = judged.scores
        if not np.ptp(judged.scores) and not record["outcome"]:
            return []
        try:
            folder = plan.encoder.folder(self.executor)
        except InputError as error:
            warnings.append(f"No traits were sought, because the encoder is not at hand. {error}")
            return []
        search = TraitDiscovery(self.edits, sample, self.digests, folder, plan.traits, self.executor)
        record["searched"] = int(sample.sum())
        record["responds_to"], shown = search(outcomes[0], isinstance(plan.scorer, Scorer))
        pictures = [shown]
        if record["outcome"]:
            outcomes[1, known] = judged.errors()
            if np.count_nonzero(~np.isnan(outcomes[1, sample])) >= FEWEST_PHOTOS:
                record["errs_on"], shown = search(outcomes[1], False)
                pictures.append(shown)
        warnings.extend(search.notes)
        return pictures

    def edited(self, pairs: Pairs, shown: float | None, level: Level) -> tuple[EditFinding, Examples]:
        finding, examples = self.edits(pairs, level, threshold := self.plan.config.threshold_of(pairs.name))
        if shown is not None:
            finding["shown"] = shown
            if shown < LEAST_SHOWN and finding["verdict"] == "pass":
                finding |= {**untested("not_shown", threshold)}
        return finding, examples


def _settle(record: OutsideRecord, plan: OutsidePlan) -> None:
    """Give the record its verdict. A policy that could judge nothing, or too many failed rows, is no pass."""
    config, most = plan.config, plan.settings.most_failed
    impacts = [each["impact"] for each in record["groups"].values() if "impact" in each]
    of_scores: list[Judgement] = [*record["attributes"].values(), *impacts]
    if has_failed := record["scores"]["failed"] > most * record["scores"]["rows"]:
        for each in (each for each in (*of_scores, *record["edits"].values()) if each["verdict"]):
            each.update(untested("failed", 1))
    has_failed |= any(
        each["failed"] > most * (each["failed"] + each["rows"]) for each in record["edits"].values()
    )
    is_idle = config.threshold is not None and not record["attributes"] and not record["edits"]
    is_idle |= config.least_ratio is not None and not impacts
    verdicts = [each["verdict"] for each in (*of_scores, *record["edits"].values())]
    record["verdict"] = overall([*verdicts, "inconclusive" if has_failed or is_idle else None])


def hand_over(plan: OutsidePlan, table: Table, executor: Executor) -> int:
    """Write the photos of an audit that someone else is to score, and return their number."""
    assert isinstance(plan.scorer, Handover)
    return _Audit(plan, table, executor).hand_over(plan.scorer)


def audit_outside(plan: OutsidePlan, table: Table, executor: Executor) -> OutsideAudit:
    """Measure the gaps in a model's scores, its rates in groups, its response to edits, and the traits it follows."""
    audit, config = _Audit(plan, table, executor), plan.config
    system, table, rows, all_pairs = audit.system, audit.table, audit.rows, audit.pairs()
    if isinstance(plan.scorer, Scorer):
        most, budget = plan.most_photos(len(table)), plan.scorer.config.budget
        say(f"The model will score at most {most:,} photos, of a budget of {budget:,}.")
    scores, wanted = audit.scores()
    known, level = ~np.isnan(scores), Level(config.confidence, max(len(plan.names) + len(all_pairs), 1))
    record: OutsideRecord = {
        **common_record(system, config, table, audit.digests, len(table), audit.given_rows - len(table)),
        "directions": audit.directions.id if audit.directions else None,
        "scores": {"rows": int(wanted.sum()), "failed": int((wanted & ~known).sum())},
        "calls": None,
        "outcome": None,
        "attributes": {},
        "groups": {},
        "responds_to": [],
        "searched": 0,
    }
    examples = {}
    for pairs, shown in all_pairs:
        record["edits"][pairs.name], examples[pairs.name] = audit.edited(pairs, shown, level)
    pictures: list[Illustrations] = []
    if known.any():
        decisions = None if audit.decisions is None else audit.decisions[known]
        judged = Judged.of(scores[known], decisions, audit.truth and audit.truth.take(known), config)
        if audit.truth:
            record["outcome"], record["errs_on"] = judged.outcome(), []
        attributes, adjustment = (
            audit.attributes(scores, known),
            audit.adjustment and audit.adjustment.take(known),
        )
        gap = ScoreGaps(
            judged.scores, system.facts.target, rows.weight[known], rows.blocks[known], adjustment, level
        )
        record["attributes"] = {each.name: gap(each, config.threshold_of(each.name)) for each in attributes}
        record["groups"] = audit.groups(attributes, judged, known)
        pictures = audit.discover(record, judged, known) if plan.searches else []
    record["calls"] = system.ask.counts if system.ask else None
    _settle(record, plan)
    add_users_units(system.facts, record["edits"].values())
    executor.warn(table.warnings)
    return OutsideAudit(system.facts, record, examples, pictures, list(table.warnings))
