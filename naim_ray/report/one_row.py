"""One row's prediction as a waterfall beside its photo, in a report or on a page of its own."""

import re
from functools import cached_property

import numpy as np
import pandas as pd
from markupsafe import Markup

from naim_ray.additive.inputs import present
from naim_ray.analysis.evaluation.quality import LEVEL
from naim_ray.bundle.traits import REST
from naim_ray.data.tables.text import tidy
from naim_ray.report import block_sections, page, photo_words
from naim_ray.report.charts import bars
from naim_ray.report.marks import Chart, captioned
from naim_ray.report.numbers import input_values, number, per_cent
from naim_ray.report.page import Page, Section
from naim_ray.report.row_sections import ReportRows, row_positions
from naim_ray.report.scales import Scale
from naim_ray.report.waterfalls import Steps, waterfall

_PHOTO_SIZE, _MOST_PHOTOS, _MOST_CLASSES = 320, 6, 12
_NO_CAUSE = (
    "The steps describe this model's prediction. They do not say what would happen if an input were changed, and "
    "inputs that go together can share their credit."
)


class OneRow(page.Displayed):
    """One prediction, term by term. A multiclass model shows the class that is asked for, or else the predicted one."""

    def __init__(
        self, shown: ReportRows, position: int, output: int | None, photos: bool, label: str | None = None
    ) -> None:
        self.model, self.number = shown.model, int(shown.table.frame.index[position])
        self.photos, self.label = photos, label or f"Row {self.number}"
        self.dataset = shown.dataset.take(np.arange(len(shown.rows)) == position)
        row = self.dataset.rows
        self.eta = self.model.linear_predictor(row.x, row.codes, row.offset)
        self.scale = Scale.of(self.model, int(self.eta[0].argmax()) if output is None else output)

    def _value(self, column: str) -> str:
        cell = self.dataset.table.frame[self.dataset.table.find(column)].iloc[0]
        value = "missing" if pd.isna(cell) else tidy(cell) or "missing"
        return number(float(value), 4) if re.fullmatch(r"-?\d*\.\d{4,}", value) else value

    def steps(self, most: int | None = 10) -> Steps:
        model, row, offset = self.model, self.dataset.rows, None
        columns = {column.name for column in model.schema.columns}
        absent = {name for name, codes in row.codes.items() if not present(codes)[0]}
        values = dict.fromkeys(absent, "missing")
        values |= {name: self._value(name) for name in model.additive.term_names if name in columns}
        names = [f"{name} = {values[name]}" if name in values else name for name in model.additive.term_names]
        if row.offset is not None:
            sources = [
                f"{name} = {self._value(name)}"
                for name in (model.schema.exposure, model.schema.offset)
                if name
            ]
            offset = ", ".join(sources) or "offset", float(row.offset[0])
        return Steps.of(names, model.effects(row.x, row.codes)[0], self.scale, offset, most)

    def _of_class(self, output: int) -> str:
        model = self.model
        probability = per_cent(100 * model.additive.response(self.eta)[0, output])
        return f"{model.target} = {model.listed_classes[output]}, with a probability of {probability}"

    @cached_property
    def prediction(self) -> str:
        """The prediction in words. For a multiclass model, it is that of the class which the steps show."""
        model, scale = self.model, self.scale
        if model.outputs:
            return self._of_class(scale.output)
        level = scale.level_words(float(scale.level(self.eta[0] - model.additive.intercept)))
        return (
            f"{scale.outcome} with a probability of {level}" if scale.classes else f"{model.target} {level}"
        )

    def _range(self) -> str:
        calibration = self.model.additive.calibration
        if calibration is None or calibration.highest_level < LEVEL:
            return ""
        row = self.dataset.rows
        ends = self.model.additive.interval(row.x, self.eta, LEVEL, row.codes)[0]
        low, high = map(self.scale.level_words, ends)
        return f" Its {100 * LEVEL:.0f} % prediction interval runs from {low} to {high}."

    @property
    def table(self) -> pd.DataFrame:
        """Each step's `effect` on the link scale, and the `prediction` after it. A probability is in per cent."""
        steps = self.steps(None)
        columns = {"effect": steps.effects[self.scale.output], "prediction": steps.levels(self.scale)[1:]}
        return pd.DataFrame(columns, pd.Index(steps.names, name="step"))

    def plot(self, link: bool = False) -> Chart:
        """Return the waterfall as a chart, on the link scale if `link` is true."""
        return captioned(
            waterfall(self.steps(), self.scale.views()[-1 if link else 0]), self.label, self._lead()
        )

    def _lead(self) -> str:
        likeliest = int(self.model.additive.response(self.eta)[0].argmax())
        if self.model.listed_classes and (not self.model.outputs or likeliest != self.scale.output):
            return f"These steps lead to {self.prediction}. The model itself predicts {self._of_class(likeliest)}."
        return f"The model predicts {self.prediction}.{self._range()}"

    def _beyond_the_curves(self) -> list[str]:
        """Name each of the row's values that lies beyond the end of its curve, and so counts as that end."""
        sentences = []
        for table in self.model.additive.column_tables:
            axis, value = table.axes[0], self.dataset.rows.x[0, table.axes[0].source]
            if not axis.is_discrete and (value < axis.points[0] or value > axis.points[-1]):
                end = np.clip(value, axis.points[0], axis.points[-1])
                given, counted = input_values([value, end], self.model.schema.columns[axis.source].kind)
                if given != counted and not np.isclose(value, end, rtol=1e-6, atol=0):
                    sentences.append(
                        f'"{table.name}" is {given}, but counts as {counted}: too few training rows lie further out.'
                    )
        return sentences

    def __repr__(self) -> str:
        steps = self.steps()
        lines = (f"  {name}: {size}" for name, size in zip(steps.names, steps.sizes(self.scale), strict=True))
        return "\n".join([self._lead(), f"From a typical row's {self._typical()}:", *lines])

    def _typical(self) -> str:
        return self.scale.level_words(float(self.scale.level(np.zeros(self.scale.outputs))))

    def _waterfall(self, title: str) -> Markup:
        steps = self.steps()
        return page.switched(page.figure(waterfall(steps, view), title) for view in self.scale.views())

    def _photos(self) -> list[Markup]:
        figures = []
        for name, column in self.dataset.photos.items():
            if len(usable := np.flatnonzero(present(self.dataset.photo_codes(name)))[:_MOST_PHOTOS]):
                files = column.images.take(usable).jpegs(_PHOTO_SIZE, self.model.image_info.crop)
                figures += [(each, self.model.schema.block(name).column) for each in files]
        jpegs, captions = zip(*figures, strict=True) if figures else ((), ())
        return [page.gallery(jpegs, f"{self.label}, as the model sees it", captions)] if figures else []

    def figures(self) -> list[Markup]:
        """Return the waterfall, and any photos."""
        return [self._waterfall(f"{self.label}: {self.prediction}"), *(self._photos() if self.photos else [])]

    def _classes(self) -> list[Section]:
        probability = 100 * self.model.additive.response(self.eta)[0]
        order = np.sort(np.argsort(-probability, kind="stable")[:_MOST_CLASSES])
        if not self.model.listed_classes:
            return []
        names, notes = (
            [self.model.listed_classes[at] for at in order],
            list(map(per_cent, probability[order])),
        )
        chart = bars(names, probability[order], "% probability", notes=notes)
        return [Section(f"Each {self.model.target}", [page.grid([page.figure(chart)])])]

    def _traits(self) -> list[Section]:
        figures, model = [], self.model
        for block in (block for block in model.photos if model.trait_names(block.name)):
            own = model.trait_parts(block.name, np.asarray(self.dataset.rows.codes[block.name]))[0]
            by_name = dict(zip([*model.trait_names(block.name), REST], own, strict=True))
            parts = photo_words.labelled_parts(by_name, photo_words.part_words(model, block.name))
            if not parts:
                continue  # the row has no photo in this column
            names, change = list(parts), self.scale.change(np.transpose(list(parts.values())))
            chart = bars(
                names, change, self.scale.views()[-1].title, notes=list(map(self.scale.change_words, change))
            )
            guide = (
                "A trait's part depends on how much more or less of it this photo shows than an average one."
            )
            figures.append(page.figure(chart, block.column, guide))
        return [Section("The photo, trait by trait", [page.grid(figures)])] if figures else []

    def _table(self) -> Markup:
        steps, views = self.steps(None), self.scale.views()
        header = ["Input", "Its step", "Prediction so far", *("On the link scale" for _ in views[1:])]
        totals = map(self.scale.level_words, steps.levels(self.scale)[1:])
        columns = [steps.names, steps.sizes(self.scale), totals, *(steps.sizes(view) for view in views[1:])]
        return page.table(header, zip(*columns, strict=True))

    def page(self) -> Page:
        model, row, familiar = self.model, self.dataset.rows, self.model.familiar
        novelties = [*familiar.in_columns(row.x), *familiar.in_blocks(familiar.distances(row.codes))]
        start = f"The chart starts from a typical row, whose every input has its average effect: {self._typical()}."
        main = [
            page.lead(self._lead()),
            page.text(start),
            *map(page.text, self._beyond_the_curves()),
            page.grid(self.figures()),
        ]
        sections = [
            *page.warnings_section([each.sentence for each in novelties]),
            Section("The prediction", main),
            *self._classes(),
            *self._traits(),
            *block_sections.parts(
                ReportRows(model, self.dataset, self.scale.output), (self.number,), self.photos
            ),
            Section("Every step", [self._table(), page.note(_NO_CAUSE)]),
        ]
        return Page(
            f"{self.label}: what makes its {self.scale.outcome if model.outputs else model.target}",
            f"Neural Additive Image Model {model.id}",
            sections,
        )


def single_rows(shown: ReportRows, numbers: tuple[int, ...], output: int | None, photos: bool) -> Section:
    positions = row_positions(shown.table, numbers)
    figures = [OneRow(shown, int(position), output, photos).figures() for position in positions]
    has_photos = max(map(len, figures)) > 1
    grids = list(map(page.grid, figures)) if has_photos else [page.grid(each[0] for each in figures)]
    return Section(
        "Single rows",
        [
            page.text("Each chart goes from a typical row to one row's prediction, largest steps first."),
            *grids,
        ],
    )
