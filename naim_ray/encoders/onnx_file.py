"""Imports the user's own ONNX file as an encoder, by wrapping its graph in the interface of `encoder.onnx`."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from naim_ray.encoders import folder
from naim_ray.encoders.config import DEFAULTS, IMAGENET_MEAN, IMAGENET_STD, EncoderConfig
from naim_ray.encoders.importing import publish_encoder
from naim_ray.encoders.runtime import open_session
from naim_ray.errors import InputError, nearest
from naim_ray.io import storage
from naim_ray.io.storage import PathLike

_PREFIX = "given/"
"""This goes before each name in the user's graph, so that none clashes with those of the added nodes."""
_INPUT_TYPES = (TensorProto.UINT8, TensorProto.FLOAT, TensorProto.FLOAT16)
_FEATURE_TYPES = (*_INPUT_TYPES, TensorProto.INT8, TensorProto.DOUBLE, TensorProto.BFLOAT16)
_PLAIN_COLOUR, _CLEAR_RATIO = (200, 120, 40), 4
_ROUNDING = 1e-4
"""A code that moves by more than this share of the largest between two batches depends on its batch."""


@dataclass(frozen=True)
class OnnxFile:
    model: ModelProto
    input: str
    input_type: int
    channels_first: bool
    size: int
    output: str

    def checksum(self) -> str:
        """Return a hash of the graph and its weights, even if those lie in a second file."""
        return hashlib.sha256(self.model.SerializeToString(deterministic=True)).hexdigest()


def _load(path: PathLike) -> ModelProto:
    try:
        if storage.is_remote(path):
            model = onnx.load_model_from_string(storage.read_bytes(path))
        else:
            model = onnx.load(storage.absolute(path), format="protobuf")
        onnx.checker.check_model(model)
    except Exception as error:  # protobuf, the checker and the file system share no error type
        reason = str(error).partition(os.linesep)[0]
        raise InputError(f"{path} is no whole ONNX model of up to 2 GB: {reason}") from None
    return model


def _is_colour_batch(shape: list[int]) -> bool:
    return shape[0] <= 1 and (shape[1] in (0, 3) or shape[3] == 3)


def _default_output(path: PathLike, outputs: Sequence[ValueInfoProto]) -> str:
    """Return the first output that may be features: neither labels nor, if there is a choice, a single score."""
    usable = [each for each in outputs if each.type.tensor_type.elem_type in _FEATURE_TYPES]
    if not usable:
        found = "; ".join(helper.printable_value_info(each) for each in outputs)
        raise InputError(
            f"{path} has no output of features, only: {found or 'none'}. Export the layer before its labels, "
            "or name an output with encoder.output to use it all the same."
        )

    def is_a_score(output: ValueInfoProto) -> bool:
        return all(dim.dim_value == 1 for dim in output.type.tensor_type.shape.dim[1:])

    return str(min(usable, key=is_a_score).name)


def read_onnx(path: PathLike, settings: EncoderConfig = DEFAULTS) -> OnnxFile:
    """Load an ONNX file, and refuse it unless it takes a batch of square colour pictures."""
    graph = (model := _load(path)).graph
    weights = {each.name for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in weights]
    tensor = inputs[0].type.tensor_type if len(inputs) == 1 else None
    shape = [max(dim.dim_value, 0) for dim in tensor.shape.dim] if tensor else []  # 0 where it is free
    if not tensor or tensor.elem_type not in _INPUT_TYPES or len(shape) != 4 or not _is_colour_batch(shape):
        found = "; ".join(helper.printable_value_info(each) for each in inputs)
        raise InputError(
            f"{path} must have one input of floats or uint8, [n, 3, side, side] or [n, side, side, 3], "
            f"with n free or 1. It has: {found or 'none'}."
        )
    channels_first = shape[3] != 3
    sides = {*(shape[2:] if channels_first else shape[1:3]), settings.resolution or 0} - {0}
    if not sides:
        raise InputError(f"{path} takes pictures of any size. Choose one with encoder.resolution.")
    if len(sides) > 1:
        asked = f", and encoder.resolution is {settings.resolution}" if settings.resolution else ""
        raise InputError(f"Pictures are square and of one size, but {path} takes {shape[1:]}{asked}.")
    if tensor.elem_type == TensorProto.UINT8 and (settings.mean or settings.std):
        raise InputError(f"{path} takes uint8 pictures as they are. Leave out encoder.mean and encoder.std.")
    outputs = [each.name for each in graph.output]
    if (output := settings.output or _default_output(path, graph.output)) not in outputs:
        raise InputError(f'{path} has no output "{output}". {nearest(output, outputs)}')
    return OnnxFile(model, inputs[0].name, tensor.elem_type, channels_first, sides.pop(), output)


def _input_nodes(given: OnnxFile, settings: EncoderConfig) -> list[NodeProto]:
    """Return the nodes that turn the uint8 input "pictures" into the file's input."""
    nodes, last = [], "pictures"
    if given.input_type != TensorProto.UINT8:
        for name, values in (("mean", settings.mean or IMAGENET_MEAN), ("std", settings.std or IMAGENET_STD)):
            value = numpy_helper.from_array(255 * np.array(values, np.float32))
            nodes.append(helper.make_node("Constant", [], [name], value=value))
        nodes += [
            helper.make_node("Cast", ["pictures"], ["floats"], to=TensorProto.FLOAT),
            helper.make_node("Sub", ["floats", "mean"], ["centred"]),
            helper.make_node("Div", ["centred", "std"], ["scaled"]),
            helper.make_node("Cast", ["scaled"], [last := "typed"], to=given.input_type),
        ]
    order = [0, 3, 1, 2] if given.channels_first else [0, 1, 2, 3]
    return [*nodes, helper.make_node("Transpose", [last], [_PREFIX + given.input], perm=order)]


def _output_nodes(given: OnnxFile, rank: int, axis: int) -> list[NodeProto]:
    """Return the nodes that turn the file's output into "codes", by averaging over any tokens or positions.

    The output has `rank` axes, and its features lie along `axis`.
    """
    cast = helper.make_node(
        "Cast", [_PREFIX + given.output], ["codes" if rank == 2 else "found"], to=TensorProto.FLOAT
    )
    if rank == 2:
        return [cast]
    order = [0, axis, *(other for other in range(1, rank) if other != axis)]
    return [
        cast,
        helper.make_node("Transpose", ["found"], ["features"], perm=order),
        helper.make_node("GlobalAveragePool", ["features"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["codes"]),
    ]


def _write(
    given: OnnxFile, settings: EncoderConfig, file: str, rank: int, axis: int, batch: int | str
) -> None:
    model = onnx.compose.add_prefix(given.model, _PREFIX, rename_functions=False)
    graph = helper.make_graph(
        [*_input_nodes(given, settings), *model.graph.node, *_output_nodes(given, rank, axis)],
        "encoder",
        [helper.make_tensor_value_info("pictures", TensorProto.UINT8, [batch, given.size, given.size, 3])],
        [helper.make_tensor_value_info("codes", TensorProto.FLOAT, None)],
        model.graph.initializer,
    )
    model.graph.CopyFrom(graph)
    model.ir_version = max(model.ir_version, 4)  # before it, weights had to be listed as inputs
    onnx.save(model, file)


def _trial_run(file: str, size: int) -> tuple[np.ndarray, bool]:
    """Return the output for one picture, and whether it stays the same within a batch."""
    pictures = np.random.default_rng(0).integers(0, 256, (3, size, size, 3), np.uint8)
    pictures[0] //= 4  # darker than the others, so that statistics of the batch show
    session = open_session(file, threads=1, quiet=True)
    alone = session.run(None, {"pictures": pictures[:1]})[0]
    try:
        together = session.run(None, {"pictures": pictures})[0]
    except Exception:  # the batch size is fixed, at the input or within
        return alone, False
    same_shape = together.shape == (len(pictures), *alone.shape[1:])
    return alone, same_shape and np.abs(together[:1] - alone).max() <= _ROUNDING * np.abs(alone).max()


def _feature_axis(file: str, size: int, shape: tuple[int, ...], usual: int) -> int:
    """Return the axis of the output that holds its features, which is the first after the batch, or the last."""
    last = len(shape) - 1
    if last == 1:
        return 1
    if last == 3 and (shape[1] == shape[2]) != (shape[2] == shape[3]):  # a square picture has a square map
        return 3 if shape[1] == shape[2] else 1
    # A picture of one colour looks alike at every place, so its output varies mostly from feature to feature.
    plain = np.full((1, size, size, 3), _PLAIN_COLOUR, np.uint8)
    found = open_session(file, threads=1, quiet=True).run(None, {"pictures": plain})[0]
    spread = {
        axis: np.moveaxis(found, axis, 0).reshape(shape[axis], -1).mean(axis=1).var() for axis in (1, last)
    }
    other = 1 if usual == last else last
    return other if spread[other] > _CLEAR_RATIO * spread[usual] else usual


def import_onnx(path: PathLike, out: PathLike, settings: EncoderConfig = DEFAULTS) -> None:
    """Write an autoencoder folder that has this encoder and no decoder."""
    folder.check_free(out)
    given = read_onnx(path, settings)
    with tempfile.TemporaryDirectory() as staged:
        _write(given, settings, file := os.path.join(staged, folder.ONNX_FILE), rank=2, axis=1, batch="n")
        try:
            found, takes_batches = _trial_run(file, given.size)
        except Exception as error:  # ONNX Runtime's errors share no type
            raise InputError(f"{path} cannot be run on a picture of {given.size} px: {error}") from None
        if found.ndim not in (2, 3, 4) or len(found) != 1 or not found.size or not np.isfinite(found).all():
            raise InputError(
                f'The output "{given.output}" of {path} must be finite numbers shaped [n, d], [n, tokens, d] '
                f"or as a feature map, but for one picture it is {list(found.shape)}. Set encoder.output."
            )
        usual = 1 if found.ndim == 4 and given.channels_first else found.ndim - 1
        axis = _feature_axis(file, given.size, found.shape, usual)
        layout = [] if axis == usual else [axis]  # stored models' ids leave out the usual axis
        _write(given, settings, file, found.ndim, axis, "n" if takes_batches else 1)
        colours = settings.mean or IMAGENET_MEAN, settings.std or IMAGENET_STD
        publish_encoder(
            staged,
            out,
            settings,
            name=storage.name(path),
            size=given.size,
            code_size=found.shape[axis],
            network_id=storage.fingerprint(given.checksum(), given.size, given.output, colours, *layout),
        )
