"""An audit's plan, and the measurement of its attributes: from rows in memory, or from stored parts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from naim_ray.analysis.audit.config import OUTSIDE_ONLY, AuditConfig
from naim_ray.analysis.audit.directions import Directions, is_exploratory
from naim_ray.analysis.audit.fitted_model import FittedModel
from naim_ray.analysis.audit.gap import Gap
from naim_ray.analysis.audit.held_traits import holding_traits, trait_moves
from naim_ray.analysis.audit.pixel_edits import Edit, edits_of
from naim_ray.analysis.audit.record import AttributeFinding, Findings, Judgement, ShiftChecks, ShiftEffect
from naim_ray.analysis.audit.row_parts import AuditRows, Layout, Part, Sample, read_part, refuse_no_rows
from naim_ray.analysis.audit.settling import more_checks
from naim_ray.analysis.audit.shifts import Shift
from naim_ray.analysis.audit.tally import BINS, Counter, Tally, merge
from naim_ray.analysis.audit.verdicts import (
    DirectionNoise,
    Means,
    Response,
    by_mean,
    has_left_the_data,
    untested,
)
from naim_ray.bundle.model import Model
from naim_ray.data.tables.text import find_name, match_name
from naim_ray.errors import InputError
from naim_ray.io.arrays import read_arrays
from naim_ray.io.parts import Runner, in_process, run_parts
from naim_ray.progress import Progress, silent
from naim_ray.randomness import stream
from naim_ray.stats.intervals import Level, judge

SAMPLE_ROWS = 1000
"""The size of the sample for what is too costly to do on all rows, such as finding codes far from the data."""
_RESAMPLED_ROWS = 256
"""The number of rows on which every bootstrap replicate and placebo of a direction is tried."""


def draw_sample(parts: list[Part], seed: int) -> Sample:
    """Draw a uniform sample in one pass, by keeping the rows with the smallest random keys."""
    rng, kept, keys = stream(seed, "audit sample"), None, np.zeros(0)
    for rows, codes in (each for part in parts for each in read_part(part)):
        keys = np.r_[keys, np.where(rows.weight == 0, 1, 0) + rng.random(len(codes))]  # weight 0 comes last
        if kept:
            rows, codes = AuditRows.join([kept[0], rows]), np.vstack([kept[1], codes])
        best = np.argsort(keys)[:SAMPLE_ROWS]
        kept, keys = (rows.take(best), codes[best]), keys[best]
    refuse_no_rows(kept[0].weight if kept else np.zeros(0))
    assert kept is not None
    return kept


@dataclass(frozen=True)
class AuditPlan:
    """What to audit, and how. Making a plan checks its settings, before any photo is read."""

    model: Model
    directions: Directions
    config: AuditConfig

    def __post_init__(self) -> None:
        self.config.refuse(OUTSIDE_ONLY, "is for somebody else's model. Leave it out, or leave out MODEL")
        if self.directions.attributes:
            self.directions.check_model(self.model)
        tested = [*self.names, *(each.name for each in self.edits)]
        if self.config.attributes == () or not tested:
            raise InputError(
                "There is nothing to audit. Name --directions, --edits or --edited, and leave audit.attributes out "
                "to test every attribute."
            )
        if twice := [each.name for each in self.edits if match_name(each.name, self.names)]:
            raise InputError(f'An edit and an attribute are both named "{twice[0]}". Audit them apart.')
        known = dict.fromkeys([*self.directions.names, *tested])
        for name in self.config.thresholds:
            if find_name(name, known, "The audit", "attribute or edit") not in tested:
                raise InputError(f'Setting audit.thresholds names "{name}", but audit.attributes omits it.')
        if self.config.hold_traits:
            _ = self._held  # refuses a trait that is unknown or cannot be held

    @cached_property
    def system(self) -> FittedModel:
        return FittedModel.of(self.model, self.config.output)

    @cached_property
    def edits(self) -> list[Edit]:
        return edits_of(self.config, self.system.facts.max_pixels)

    @property
    def level(self) -> Level:
        return Level(self.config.confidence, len(self.names) + len(self.edits))

    def threshold_of(self, name: str) -> float | None:
        """Return an attribute's or edit's threshold. Where gaps are judged, an edit needs one of its own."""
        return self.config.threshold_of(name, name in self.names or self.config.judge == "effect")

    @property
    def names(self) -> list[str]:
        """The attributes to test."""
        if self.config.attributes is None:
            return self.directions.names
        return list(dict.fromkeys(self.directions.attribute(name).name for name in self.config.attributes))

    @cached_property
    def _held(self) -> tuple[Directions, dict[str, list[str]]]:
        model = self.model
        return holding_traits(self.directions.fitted_to(model), model, self.config, self.names)

    @property
    def followed(self) -> Directions:
        """The directions as the audit follows them: corrected for training photos, and with traits held still."""
        return self._held[0]

    @property
    def shifts(self) -> dict[str, Shift]:
        """The shift of each tested attribute that has a direction."""
        method, strength = self.config.method, self.config.strength
        usable = [n for n in self.names if method == "paper" or self.directions.attribute(n).detected]
        return {name: self.followed.shift(name, method, strength) for name in usable}

    def _counter(self, sample: Sample, layout: Layout) -> Counter:
        (rows, codes), system, shifts = sample, self.system, list(self.shifts.values())
        predict, edges = system.scorer(rows), np.zeros((len(shifts), BINS + 1))
        for index, shift in enumerate(shifts):
            scores = np.concatenate([predict(shift.at(codes, dose)) for dose in shift.doses[[0, -1]]])
            low, high = map(float, np.quantile(system.response(scores), [0.002, 0.998]))
            margin = (high - low) * 0.05 if high > low else max(abs(low) * 0.1, 1e-3)
            edges[index] = np.linspace(low - margin, high + margin, BINS + 1)
        gap = Gap(system, self.directions, layout) if layout.outcome else None
        return Counter(system, shifts, edges, len(layout.subgroups), self.config.most_affected, gap)

    def _from_sample(
        self, name: str, sample: Sample, layout: Layout
    ) -> tuple[list[DirectionNoise], ShiftChecks]:
        """Return what the direction's uncertainty does to the mean change and to its size, and the shift's checks."""
        (rows, codes), directions, method = sample, self.followed, self.config.method
        few, few_codes = rows.take(slice(_RESAMPLED_ROWS)), codes[:_RESAMPLED_ROWS]
        predict, draws = self.system.scorer(few), len(directions.arrays[method])
        shift, *_ = shifts = [directions.shift(name, method, self.config.strength, n) for n in range(draws)]
        responses = [
            each.response({dose: predict(each.at(few_codes, dose)) for dose in each.stops})
            for each in shifts[: 1 + directions.replicates]
        ]
        inside = [(few.subgroups == each).any(axis=1) for each in range(len(layout.subgroups))]
        weights = np.column_stack([few.weight, *(few.weight * each for each in inside)])
        changes, sizes = np.stack(responses, axis=1)
        noises = [DirectionNoise.of(changes, weights, False), DirectionNoise.of(sizes, weights, True)]
        placebo = [
            float(np.average(each.effect(predict, few_codes), weights=few.weight))
            for each in shifts[1 + directions.replicates :]
        ]
        low, high = (shift.at(codes, dose) for dose in shift.ends)
        moved = (self.directions.probes(high) - self.directions.probes(low)).mean(axis=0) / shift.units
        model = self.model
        assert model.reference is not None
        far = model.reference.far
        shifted = [each for each, dose in zip((low, high), shift.ends, strict=True) if dose or shift.probe]
        return noises, {
            "placebo": {
                "mean": float(np.mean(placebo)),
                "low": min(placebo),
                "high": max(placebo),
                "shuffles": len(placebo),
            },
            "moved": {
                a.name: float(m) for a, m in zip(self.directions.attributes, moved, strict=True) if a.detected
            },
            "traits": trait_moves(model, low, high, shift.units, self.system.facts.output),
            "held_traits": self._held[1].get(name, []),
            "left_the_data": {
                "shifted": float(np.mean([far(each) for each in shifted or [codes]])),
                "unshifted": float(far(codes).mean()),
            },
        }

    def _finding(
        self, name: str, counter: Counter, tally: Tally, sample: Sample, layout: Layout
    ) -> tuple[ShiftEffect, Judgement]:
        index = list(self.shifts).index(name)
        shift, weight = counter.shifts[index], tally["weight"][0].sum()
        noises, checks = self._from_sample(name, sample, layout)
        change = Means(tally["effect"][index], tally["weight"], noises[0])
        size = Means(tally["size"][index], tally["weight"], noises[1])
        threshold = self.threshold_of(name) if self.config.judge == "effect" else None
        response = Response(change, size, layout.subgroups, tally["rows"], self.level, threshold)
        mean, judgement = response.mean, response.judgement()
        if has_left_the_data(checks, self.config.method):
            response, judgement = replace(response, threshold=None), untested("left_the_data", threshold)
        top = zip(tally["top_row"][index].tolist(), tally["top_effect"][index].tolist(), strict=True)
        return {
            **mean,
            "typical": response.typical(),
            **checks,
            "from_directions": float(noises[0].variance[0]) / (mean["standard_error"] or np.inf) ** 2,
            "distributions": {
                "names": [shift.names[0], "as they are", shift.names[1]],
                "means": (tally["means"][index] / weight).tolist(),
                "edges": counter.edges[index].tolist(),
                "shares": (tally["histograms"][index] / weight).tolist(),
            },
            "dose_response": {
                "axis": shift.axis,
                "dose": shift.doses.tolist(),
                "change": (tally["doses"][index] / weight).tolist(),
            },
            "subgroups": response.by_subgroup(),
            "most_affected": [{"row": row, "effect": effect} for row, effect in top],
        }, judgement

    def _findings(self, counter: Counter, tally: Tally, sample: Sample, layout: Layout) -> Findings:
        config, level = self.config, self.level
        gaps = counter.gap.estimates(tally, level) if counter.gap else {}
        found: dict[str, AttributeFinding] = {}
        for name in self.names:
            finding: ShiftEffect = {**level.interval(np.nan, np.inf, 0)}
            learned = self.directions.attribute(name)
            threshold, exploratory = self.threshold_of(name), is_exploratory(learned)
            judgement = unknown = by_mean(judge(None, threshold))
            if name in self.shifts:
                finding, judgement = self._finding(name, counter, tally, sample, layout)
            if config.judge == "gap":
                judgement = by_mean(judge(gaps.get(name), threshold))
            if exploratory or (config.judge == "effect" and not learned.detected):
                judgement = unknown
                for subgroup in finding.get("subgroups", []):
                    subgroup["verdict"] = None
            found[name] = {
                **finding,
                "threshold": threshold,
                **judgement,
                "judged": config.judge,
                "gap": gaps.get(name),
                "direction": learned.model_dump(mode="json"),
                "exploratory": exploratory,
                "more_checks": None,
            }
            found[name]["more_checks"] = more_checks(found[name])
        return {"rows": int(tally["rows"][0]), "attributes": found}

    def in_memory(self, rows: AuditRows, codes: np.ndarray, layout: Layout) -> Findings:
        """Return the attributes' findings for rows in memory, which all have codes [n, d]."""
        some = stream(self.config.seed, "audit sample").permutation(len(codes))[:SAMPLE_ROWS]
        sample = rows.take(some), codes[some]
        counter = self._counter(sample, layout)
        tally = merge([counter.count(rows, codes)], self.config.most_affected)
        return self._findings(counter, tally, sample, layout)

    def over_parts(
        self,
        parts: list[Part],
        sample: Sample,
        layout: Layout,
        folder: str,
        runner: Runner = in_process,
        progress: Progress = silent,
    ) -> Findings:
        """Return the attributes' findings for stored parts. `folder` keeps their tallies, so that a rerun resumes."""
        counter = self._counter(sample, layout)
        paths = run_parts(counter, parts, folder, ".safetensors", runner, progress)
        tally = merge(map(read_arrays, paths), self.config.most_affected)
        return self._findings(counter, tally, sample, layout)
