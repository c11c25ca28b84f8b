"""The audit itself: every attribute's findings, from stored parts and in bounded memory."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions, is_exploratory
from naim_ray.analysis.audit.gap import Gap
from naim_ray.analysis.audit.held_traits import holding_traits, trait_moves
from naim_ray.analysis.audit.pixel_edits import Edit, edits_of
from naim_ray.analysis.audit.record import AttributeFinding, Findings, Judgement, ShiftChecks, ShiftEffect
from naim_ray.analysis.audit.row_parts import AuditRows, Layout, Part, stream
from naim_ray.analysis.audit.shifts import Shift
from naim_ray.analysis.audit.tally import BINS, Counter, Tally, link_of, merge, response_of
from naim_ray.analysis.audit.verdicts import (
    DirectionNoise,
    Means,
    Response,
    by_mean,
    has_left_the_data,
    untested,
)
from naim_ray.analysis.evaluation.intervals import Estimate, Level, judge
from naim_ray.bundle.model import Model
from naim_ray.data.tables.text import find_name, match_name
from naim_ray.errors import InputError
from naim_ray.io.arrays import read_arrays
from naim_ray.io.parts import Runner, in_process, run_parts
from naim_ray.progress import Progress, silent
from naim_ray.randomness import stream as random_stream
from naim_ray.report.numbers import span
from naim_ray.report.units import in_users_units

SAMPLE = 1000
"""Rows for what is too costly to do on all: histogram edges, and the share that leaves the data."""
_RESAMPLED_ROWS = 256
"""Rows on which every replicate and placebo of a direction is tried."""
Sample = tuple[AuditRows, np.ndarray]


def draw_sample(parts: list[Part], seed: int) -> Sample:
    """A uniform sample, in random order, drawn in one pass."""
    rng, kept, luck = random_stream(seed, "audit sample"), None, np.zeros(0)
    for rows, codes in (each for part in parts for each in stream(part)):
        if kept:
            rows, codes = AuditRows.join([kept[0], rows]), np.vstack([kept[1], codes])
        luck = np.concatenate([luck, rng.random(len(codes) - len(luck)) + (rows.weight[len(luck) :] == 0)])
        best = np.argsort(luck)[:SAMPLE]
        kept, luck = (rows.take(best), codes[best]), luck[best]
    if kept is None or not kept[0].weight.any():
        raise InputError("No row has a usable image and a weight above zero, so there is nothing to audit.")
    return kept


def _more_checks(finding: AttributeFinding) -> int | None:
    """If the estimate stays as it is. Only a part of its variance falls as one over the checks."""
    gap, threshold = finding["gap"], finding["threshold"]
    judged: Estimate | None = finding
    checked, share = finding["direction"].get("checked"), finding.get("from_directions")
    if finding["judged"] == "gap":
        judged, checked, share = gap, gap and gap.get("checked"), gap and gap.get("from_checks")
    if finding["verdict"] != "inconclusive" or finding["decided_by"] != "mean":
        return None
    if not (judged and checked and share and threshold):
        return None
    if judged["effect"] is None or judged["low"] is None:
        return None
    allowed = ((abs(judged["effect"]) - threshold) / (judged["effect"] - judged["low"])) ** 2 - (1 - share)
    needed = checked * share / allowed if allowed > 0 else math.inf
    return math.ceil(needed - checked) if needed <= finding["direction"]["rows"] else None


@dataclass(frozen=True)
class AuditPlan:
    model: Model
    directions: Directions
    config: AuditConfig

    def __post_init__(self) -> None:
        """Refuse settings that name what is not there."""
        self.directions.check_model(self.model)
        if self.model.outputs and self.config.output is None:
            raise InputError(f"Set audit.output to the class to audit: {', '.join(self.model.outputs[:20])}.")
        self.model.output_index(self.config.output)
        if self.config.attributes == () or not (self.names or self.edits):
            raise InputError(
                "There is nothing to audit. Name --directions, --edits or --edited, and leave audit.attributes out "
                "to test every attribute."
            )
        tested = [*self.names, *(each.name for each in self.edits)]
        if twice := [each.name for each in self.edits if match_name(each.name, self.names)]:
            raise InputError(f'An edit and an attribute are both named "{twice[0]}". Audit them apart.')
        for name in self.config.thresholds:
            if (
                find_name(
                    name, dict.fromkeys([*self.directions.names, *tested]), "The audit", "attribute or edit"
                )
                not in tested
            ):
                raise InputError(
                    f'Setting audit.thresholds names "{name}", which audit.attributes leaves out.'
                )
        if self.config.hold_traits:
            _ = self._held

    @cached_property
    def edits(self) -> list[Edit]:
        return edits_of(self.config, self.model.data.max_pixels)

    @property
    def level(self) -> Level:
        return Level(self.config.confidence, len(self.names) + len(self.edits))

    def threshold_of(self, name: str) -> float | None:
        """An edit has no gap, so where gaps are judged it needs a threshold of its own."""
        config = self.config
        if own := [value for given, value in config.thresholds.items() if match_name(given, [name])]:
            return own[0]
        return config.threshold if name in self.names or config.judge == "effect" else None

    @property
    def output(self) -> int:
        return self.model.output_index(self.config.output)

    @property
    def names(self) -> list[str]:
        known, chosen = self.directions.names, self.config.attributes
        return (
            known if chosen is None else list(dict.fromkeys(known[self.directions.index(n)] for n in chosen))
        )

    @cached_property
    def _held(self) -> tuple[Directions, dict[str, list[str]]]:
        """The directions as the audit follows them, and the traits that each holds still."""
        return holding_traits(self.directions.fitted_to(self.model), self.model, self.config, self.names)

    @property
    def followed(self) -> Directions:
        return self._held[0]

    @property
    def shifts(self) -> dict[str, Shift]:
        """Of the tested attributes that have a direction."""
        config, learned = self.config, self.directions.attributes
        usable = [
            n for n in self.names if config.method == "paper" or learned[self.directions.index(n)].detected
        ]
        return {name: self.followed.shift(name, config.method, config.strength) for name in usable}

    def _counter(self, sample: Sample, layout: Layout) -> Counter:
        rows, codes = sample
        predict, shifts = link_of(self.model, rows, self.output), list(self.shifts.values())
        edges = np.zeros((len(shifts), BINS + 1))
        for index, shift in enumerate(shifts):
            links = np.concatenate([predict(shift.at(codes, dose)) for dose in shift.doses[[0, -1]]])
            edges[index] = np.linspace(
                *span(np.quantile(response_of(self.model, links), [0.002, 0.998])), BINS + 1
            )
        gap = Gap(self.model, self.directions, layout, self.output) if layout.outcome else None
        return Counter(
            self.model, shifts, self.output, edges, len(layout.subgroups), self.config.most_affected, gap
        )

    def _from_sample(
        self, name: str, sample: Sample, layout: Layout
    ) -> tuple[list[DirectionNoise], ShiftChecks]:
        """Return what the direction's uncertainty does to the mean change and to its size, and the shift's checks."""
        (rows, codes), directions, method = sample, self.followed, self.config.method
        few, few_codes = rows.take(slice(_RESAMPLED_ROWS)), codes[:_RESAMPLED_ROWS]
        predict, draws = link_of(self.model, few, self.output), len(directions.arrays[method])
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
        assert self.model.reference is not None
        far = self.model.reference.far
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
            "traits": trait_moves(self.model, low, high, shift.units, self.output),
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
        change, size = (
            Means(tally[figure][index], tally["weight"], noise)
            for figure, noise in zip(("effect", "size"), noises, strict=True)
        )
        threshold = self.threshold_of(name) if self.config.judge == "effect" else None
        response = Response(change, size, layout.subgroups, tally["rows"], self.level, threshold)
        whole, judgement = response.mean, response.judgement()
        if has_left_the_data(checks, self.config.method):
            response, judgement = replace(response, threshold=None), untested("left_the_data", threshold)
        top = zip(tally["top_row"][index].tolist(), tally["top_effect"][index].tolist(), strict=True)
        return {
            **whole,
            "in_users_units": in_users_units(self.model, whole["effect"], self.output),
            "typical": response.typical(),
            **checks,
            "from_directions": float(noises[0].variance[0]) / (whole["standard_error"] or np.inf) ** 2,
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
            learned = self.directions.attributes[self.directions.index(name)]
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
            found[name]["more_checks"] = _more_checks(found[name])
        return {"rows": int(tally["rows"][0]), "attributes": found}

    def in_memory(self, rows: AuditRows, codes: np.ndarray, layout: Layout) -> Findings:
        """The findings for rows that are at hand, all with an image."""
        some = random_stream(self.config.seed, "audit sample").permutation(len(codes))[:SAMPLE]
        sample = rows.take(some), codes[some]
        counter = self._counter(sample, layout)
        return self._findings(
            counter, merge([counter.count(rows, codes)], self.config.most_affected), sample, layout
        )

    def over_parts(
        self,
        parts: list[Part],
        sample: Sample,
        layout: Layout,
        folder: str,
        runner: Runner = in_process,
        progress: Progress = silent,
    ) -> Findings:
        """The findings for stored parts. Their tallies are kept in `folder`, which is named after all inputs."""
        counter = self._counter(sample, layout)
        paths = run_parts(counter, parts, folder, ".safetensors", runner, progress)
        return self._findings(
            counter, merge(map(read_arrays, paths), self.config.most_affected), sample, layout
        )
