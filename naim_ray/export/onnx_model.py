"""The whole model as one ONNX graph: the encoder, any eraser, and every term. All but the encoder is in doubles."""

import json
import os
from functools import cache, reduce

import numpy as np
import onnx

from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.lookup import MISSING, VOID, Axis, LookupTable
from naim_ray.additive.text_pairs import TextPair
from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.data.tables.columns import UNSEEN, Column
from naim_ray.encoders.folder import ONNX_FILE, ONNX_WEIGHTS, open_folder
from naim_ray.encoders.graph import Graph
from naim_ray.errors import InputError
from naim_ray.export.feeds import MISSING_LEVEL, OFFSET, OUTPUTS, ROW_COUNT, features_of, rows_of

_NO_LEVEL = -2
_MOST_BYTES = 2_000_000_000  # the most that protobuf can serialise
Place = tuple[str, str | None]
"""The graph's form of `lookup.Place`: each row's cell [n], and any fraction [n, 1] towards the next knot."""


def _encoder_graph(folder: str) -> onnx.ModelProto:
    weights = os.path.join(folder, ONNX_WEIGHTS)
    if os.path.exists(weights) and os.path.getsize(weights) > _MOST_BYTES:
        raise InputError(
            "The encoder's weights are over 2 GB, which one ONNX file cannot hold. Export the table of terms, or "
            "fit with encoder.precision=int8."
        )
    return onnx.load(os.path.join(folder, ONNX_FILE))


class _Exporter:
    def __init__(self, model: Model) -> None:
        self.model, self.additive, self.g = model, model.additive, Graph()
        self.columns = [self._column(column) for column in model.schema.columns]
        self.texts: dict[str, tuple[str, str]] = {}
        self.scores: dict[str, list[str]] = {}
        self._place = cache(self._locate)

    def _column(self, column: Column) -> str:
        """Add a column's input. Return its numbers, or its levels' indices, with `UNSEEN` or `_NO_LEVEL` for none."""
        g = self.g
        if not column.is_discrete:
            unit = "days since 1970-01-01" if column.kind == "date" else column.unit or "a number"
            return g.input(column.name, np.float64, ["n"], f"{unit}; NaN if missing")
        levels = {MISSING_LEVEL: _NO_LEVEL} | {level: index for index, level in enumerate(column.levels)}
        given = g.input(column.name, str, ["n"], "a level, as the model spells it; empty if missing")
        return g(
            "LabelEncoder",
            given,
            domain="ai.onnx.ml",
            keys_strings=list(levels),
            values_int64s=list(levels.values()),
            default_int64=int(UNSEEN),
        )

    def _locate(self, block: str | None, source: int, points: bytes, is_discrete: bool) -> Place:
        g, axis = self.g, Axis(source, np.frombuffer(points, np.int64 if is_discrete else np.float64))
        values = self.columns[source] if block is None else self.scores[block][source]
        if is_discrete:  # a negative index counts from the end
            return g("Gather", np.r_[axis.points, axis.size + MISSING, axis.size + VOID], values), None
        knots, missing = axis.points, g("IsNaN", values)
        known = g("Min", g("Max", g("Where", missing, knots[0], values), knots[0]), knots[-1])
        passed = g("ReduceSum", g.integer(g("GreaterOrEqual", g.column(known), knots)), [1], keepdims=0)
        cell = g("Sub", passed, 1)
        fraction = g(
            "Div", g("Sub", known, g("Gather", knots, cell)), g("Gather", np.r_[np.diff(knots), 1], cell)
        )
        return g("Where", missing, len(knots), cell), g.column(fraction)

    def _look_up(self, table: LookupTable) -> str:
        g, flat = self.g, self.g.constant(table.values.reshape(-1, self.additive.outputs))
        places = [
            self._place(
                a.block,
                a.source,
                a.points.astype(np.int64 if a.is_discrete else np.float64).tobytes(),
                a.is_discrete,
            )
            for a in table.axes
        ]

        def at(index: str | int, depth: int) -> str:
            if depth == len(places):
                return g("Gather", flat, index)
            cell, fraction = places[depth]
            index = g("Add", g("Mul", index, table.values.shape[depth]), cell)
            low = at(index, depth + 1)
            if fraction is None:
                return low
            return g("Add", low, g("Mul", fraction, g("Sub", at(g("Add", index, 1), depth + 1), low)))

        return at(0, 0)

    def _affine(self, inputs: str, layer: np.ndarray) -> str:
        return self.g(
            "Add", self.g("MatMul", inputs, layer[:, :-1].T.astype(float)), layer[:, -1].astype(float)
        )

    def _dense(self, name: str, term: BlockTerm, codes: str, missing: str) -> str:
        """Return a dense block's effect [n, k]. `codes` [n, d] must be finite, even in the `missing` [n, 1] rows."""
        g, hidden = self.g, codes
        if len(term.directions):
            scores = g("Where", missing, np.nan, self._affine(codes, term.directions))
            self.scores[name] = [g("Gather", scores, at, axis=1) for at in range(len(term.directions))]
        for depth, layer in enumerate(term.layers[:-1]):
            step = g("Max", self._affine(hidden, layer), 0.0)
            hidden = g("Add", step, hidden) if depth else step
        return g("Where", missing, 0.0, self._affine(hidden, term.layers[-1]))

    def _photo_codes(self, count: str) -> dict[str, tuple[str, str]]:
        """Return each photo column's codes and its mask of missing rows. All photos are encoded in one batch."""
        g, model, size = self.g, self.model, self.model.image_info.size
        encoder = _encoder_graph(open_folder(model.autoencoder_folder())[0])
        columns = [(block, f"{block.column}/count") for block in model.photos]
        pictures = [
            g.input(b.column, np.uint8, [m, size, size, 3], "the usable photos, prepared") for b, m in columns
        ]
        # Add a blank picture, since no encoder takes an empty batch.
        blank = g("Cast", np.zeros((1, size, size, 3), int), to=onnx.TensorProto.UINT8)
        codes = g.double(g.call(encoder, g("Concat", *pictures, blank, axis=0)))
        start = g.constant([0])
        found = {}
        for block, length in columns:
            owners = g.input(rows_of(block.column), np.int64, [length], "each picture's row, from 0")
            stop = g("Add", start, g("Shape", owners))
            belongs = g.double(g("Equal", g.column(g("Range", 0, count, 1)), owners))
            counts = g("ReduceSum", belongs, [1])
            mean = g("Div", g("MatMul", belongs, g("Slice", codes, start, stop, [0])), g("Max", counts, 1.0))
            if eraser := model.eraser:
                erased = g("MatMul", g("MatMul", g("Sub", mean, eraser.mean), eraser.read), eraser.write)
                mean = g("Sub", mean, erased)
            found[block.name], start = (mean, g("Less", counts, 0.5)), stop
        return found

    def _weighted(self, weights: str, values: str) -> str:
        """Return the sums [n, k] of each row's `weights` [n, m, k] times its features' `values` [n, m]."""
        return self.g("ReduceSum", self.g("Mul", weights, self.g("Unsqueeze", values, [2])), [1], keepdims=0)

    def _text_pair(self, pair: TextPair) -> str:
        g, (features, values), level = self.g, self.texts[pair.block], self.columns[pair.source]
        keys = g("Add", g.column(g("Mul", level, self.additive.blocks[pair.block].width)), features)
        places = g(
            "LabelEncoder",
            keys,
            domain="ai.onnx.ml",
            keys_int64s=pair.keys.tolist(),
            values_int64s=list(range(len(pair.keys))),
            default_int64=-1,
        )
        weights = g("Gather", np.r_[pair.weights, np.zeros((1, self.additive.outputs))], places)
        return g("Sub", self._weighted(weights, values), g("Gather", pair.means, g("Max", level, -1)))

    def _blocks(self) -> tuple[dict[str, list[str]], str]:
        """Return the parts of each block's term by its name, and the number of rows."""
        g, schema, parts = self.g, self.model.schema, {}
        for block in (block for block in schema.blocks if not block.is_photo):
            term = self.additive.blocks[block.name]
            if block.kind == "text":
                shape, names = ["n", f"{block.column}/length"], features_of(block.column)
                features = g.input(
                    names[0], np.int64, shape, "the indices of the text's TF-IDF features, padded with 0"
                )
                values = g.input(names[1], np.float64, shape, "their values, padded with 0")
                self.texts[block.name], layer = (features, values), term.layers[0]
                parts[block.name] = [
                    g("Add", self._weighted(g("Gather", layer[:, :-1].T, features), values), layer[:, -1])
                ]
            else:
                codes = g.double(g.input(block.column, np.float32, ["n", term.width], "NaN if missing"))
                missing = g("IsNaN", g("Slice", codes, [0], [1], [1]))
                parts[block.name] = [self._dense(block.name, term, g("Where", missing, 0.0, codes), missing)]
        if g.proto.input:
            count = g("Gather", g("Shape", g.proto.input[0].name), 0)
        else:
            count = g.input(ROW_COUNT, np.int64, [], "the number of rows")
        for name, (codes, missing) in self._photo_codes(count).items() if self.model.photos else ():
            parts[name] = [self._dense(name, self.additive.blocks[name], codes, missing)]
        return parts, count

    def _response(self, eta: str) -> str:
        response, factor = self.additive.family.response_in_onnx(self.g, eta), self.additive.mean_factor
        return response if factor == 1 else self.g("Mul", response, float(factor))

    def build(self) -> onnx.ModelProto:
        g, additive, schema, k = self.g, self.additive, self.model.schema, self.additive.outputs
        parts, count = self._blocks()
        for table in additive.tables:
            parts.setdefault(table.name, []).append(self._look_up(table))
        parts |= {pair.name: [self._text_pair(pair)] for pair in additive.text_pairs}
        terms = [reduce(lambda a, b: g("Add", a, b), parts[name]) for name in additive.term_names]
        shape = g("Concat", g("Unsqueeze", count, [0]), [1, 1], axis=0)
        none = g("Expand", np.zeros((1, 0, k)), shape)
        effects = g("Concat", none, *(g.column(each) for each in terms), axis=1)
        eta = reduce(
            lambda a, b: g("Add", a, b), terms, g("Squeeze", g("Expand", additive.intercept, shape), [1])
        )
        if schema.offset or schema.exposure:
            offset = g.input(OFFSET, np.float64, ["n"], "the offset, plus the exposure's logarithm")
            eta = g("Add", eta, g.column(offset))
        width = additive.family.of_rivals.outputs
        g.output(
            OUTPUTS[0],
            self._response(eta),
            ["n", width],
            "on the target's scale; a classifier's probabilities",
        )
        g.output(OUTPUTS[1], eta, ["n", k], "the intercept, plus the effects, plus any offset")
        g.output(OUTPUTS[2], effects, ["n", len(terms), k], 'in the order of the metadata "terms"')
        return g.model()


def to_onnx(model: Model) -> bytes:
    names = [*(c.name for c in model.schema.columns), *(b.column for b in model.schema.blocks)]
    if clash := [name for name in names if name.startswith("/")]:
        raise InputError(
            f'The column "{clash[0]}" begins with a slash, as the graph\'s own values do. Rename it and train again.'
        )
    proto = _Exporter(model).build()
    metadata = {
        "model": store.id_of(model),
        "terms": model.additive.term_names,
        "schema": model.schema.model_dump(mode="json"),
    }
    if model.photos:
        metadata["pictures"] = {"size": model.image_info.size, "crop": model.image_info.crop}
    onnx.helper.set_model_props(proto, {name: json.dumps(value) for name, value in metadata.items()})
    return bytes(proto.SerializeToString())
