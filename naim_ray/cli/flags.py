"""The commands and their flags. A flag whose `dest` is `section.key` sets that setting."""

import argparse
from collections.abc import Callable
from typing import Any

from naim_ray.cli import serve_flags
from naim_ray.progress import say

Parser = argparse.ArgumentParser
Add = Callable[..., Parser]
"""`add(name, "module:function", summary)` makes a command, whose function takes the flags and the config."""


def _within(low: int, high: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low:,} to {high:,}")
        return int(text)

    whole_number.__name__ = "whole number"
    return whole_number


class _Once(argparse.Action):
    """A flag with one value. Given again, the later value wins, and the user is told."""

    def __call__(
        self, parser: Parser, namespace: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        given = vars(namespace).setdefault("given", {})
        if self.dest in given and given[self.dest] != value:
            value = self.again(parser, flag, given[self.dest], value)
        given[self.dest] = value
        setattr(namespace, self.dest, value)

    def again(self, parser: Parser, flag: str | None, earlier: Any, value: Any) -> Any:
        say(f'{flag} is given twice: "{value}" is used, and "{earlier}" is not.')
        return value


class _Joined(_Once):
    """A list, which repeating the flag extends."""

    def again(self, parser: Parser, flag: str | None, earlier: Any, value: Any) -> Any:
        return f"{earlier},{value}"


def _setting(parser: Parser, flag: str, key: str, metavar: str, summary: str) -> None:
    action = _Joined if "," in metavar else _Once
    parser.add_argument(flag, dest=key, metavar=metavar, help=summary, action=action)


def _table(parser: Parser, summary: str = "CSV, xlsx, Parquet, or a folder of Parquet parts") -> None:
    _setting(parser, "--table", "run.table", "TABLE", summary)


def _out(parser: Parser, summary: str = "the folder to write to", metavar: str = "DIR") -> None:
    _setting(parser, "--out", "run.out", metavar, summary)


def _model(parser: Parser) -> Parser:
    parser.add_argument("model", metavar="MODEL", help="a model's folder, or the run folder that holds it")
    return parser


def _columns(parser: Parser, several: bool = False) -> None:
    summary = "the columns of photos: paths, bytes or lists of them" if several else "the column of photos"
    _setting(parser, "--image", "data.image", "A,B" if several else "COL", summary)
    _setting(parser, "--group", "data.group", "COL", "rows that share this value are not independent")


def _phrases(parser: Parser) -> None:
    _setting(parser, "--phrases", "traits.phrases", "FILE", "your own phrases for traits, one on each line")


def _subgroups(parser: Parser) -> None:
    _setting(parser, "--by", "evaluation.by", "A,B", "also give every score for these columns' subgroups")


def _data_flags(parser: Parser) -> Parser:
    _table(parser)
    _setting(parser, "--target", "data.target", "COL", "the column to predict")
    _columns(parser, several=True)
    _setting(parser, "--text", "data.text", "A,B", "columns of free text, whose words the model reads")
    _setting(
        parser, "--codes", "data.codes", "A,B", "columns of your own codes: a list of numbers in each cell"
    )
    _setting(parser, "--features", "data.features", "A,B", "the columns to use (default: all usable ones)")
    families = "gaussian, binary, multiclass, poisson, gamma, tweedie or quantile (default: by the target)"
    _setting(parser, "--family", "additive.family", "NAME", families)
    log = "model the target's logarithm"
    parser.add_argument(
        "--log-target", dest="additive.log_target", action="store_const", const=True, help=log
    )
    _setting(parser, "--weight", "data.weight", "COL", "the column of sample weights")
    _setting(parser, "--offset", "data.offset", "COL", "a column to add on the link scale")
    _setting(parser, "--exposure", "data.exposure", "COL", "a column whose logarithm is added")
    _setting(parser, "--time", "data.time", "COL", "split by this column: the newest rows are the test")
    _setting(parser, "--split", "data.split", "COL", "a column that says train, validation or test")
    _setting(parser, "--folds", "data.folds", "K", "test on every row, by cross-validation over the groups")
    encoders = "a folder, dinov2-small, siglip-base, hf:OWNER/NAME or FILE.onnx (default: pretrain one)"
    _setting(parser, "--autoencoder", "run.autoencoder", "DIR_OR_NAME", encoders)
    _phrases(parser)
    _subgroups(parser)
    alone = "fit the model on the photos' traits alone, so that every term is readable"
    parser.add_argument("--traits-alone", dest="traits.alone", action="store_const", const=True, help=alone)
    return parser


def _training_commands(add: Add) -> None:
    demo = add("demo", "demo:demo", "Run the whole pipeline on generated data with known effects.")
    _out(demo, "the folder to write to (default: runs/demo)")
    demo.add_argument("--rows", type=_within(200, 10**6), default=6000, help="generated rows (default: 6000)")
    demo.set_defaults(defaults={"run.out": "runs/demo", "autoencoder.preset": "demo"})

    synth = add("synth", "demo:synth", "Generate the paper's squares or colours.")
    synth.add_argument("kind", choices=["squares", "colors"])
    synth.add_argument("--effect", choices=["linear", "quartic", "sine"], default="linear")
    synth.add_argument("--rows", type=_within(1, 10**7), default=10_000, metavar="N")
    synth.add_argument("--size", type=_within(4, 1024), default=32, metavar="PX")
    synth.add_argument("--seed", type=_within(0, 2**63), default=0, metavar="S")
    _out(synth)

    check = _data_flags(
        add("check", "train:check", "Say what training would make of a table and its images.")
    )
    _out(check, "also write check.json, and every unusable image, to this folder")

    pretrain = add("pretrain", "pretrain:pretrain", "Train or fine-tune a diffusion autoencoder.")
    pretrain.add_argument("--images", required=True, metavar="DIR_OR_TABLE", help="pictures, or their table")
    _setting(pretrain, "--image", "data.image", "COL", "the table's image column (default: the only one)")
    _setting(pretrain, "--preset", "autoencoder.preset", "NAME", "default: one that fits the hardware")
    start = "fine-tune this autoencoder, or train a decoder for this pretrained encoder"
    _setting(pretrain, "--autoencoder", "run.autoencoder", "DIR_OR_NAME", start)
    _out(pretrain)

    diffae = add("import-diffae", "pretrain:import_checkpoint", "Import a checkpoint of Preechakul et al.")
    diffae.add_argument("file", metavar="FILE")
    _out(diffae, "the folder to write to (default: the file's name without its ending)")

    _out(_data_flags(add("train", "train:train", "Fit a model and write its report.")))
    tune = _data_flags(add("tune", "train:tune", "Search settings, then fit with the best."))
    _setting(tune, "--trials", "tune.trials", "N", "how many settings to try (default: 12)")
    _out(tune)


def _focus_flags(parser: Parser) -> None:
    _setting(
        parser, "--image", "data.image", "COL", "which of the model's photo columns (default: the first)"
    )
    _setting(parser, "--class", "report.output", "NAME", "the class to show, for a multiclass model")


def _path_flags(parser: Parser) -> None:
    parser.add_argument("--steps", type=_within(2, 200), default=10, metavar="K", help="frames (default: 10)")
    noise = "keep the real images' details (default), or decode every frame from one fresh noise"
    parser.add_argument("--noise", choices=["inverted", "fresh"], default="inverted", help=noise)
    parser.add_argument("--seed", type=_within(0, 2**63 - 1), default=0, help="the seed of fresh noise")
    _focus_flags(parser)
    _out(parser)


def _reading_commands(add: Add) -> None:
    predict = _model(add("predict", "predict:predict", "Write each row's prediction and effects."))
    _table(predict)
    predict.add_argument("--keep", action="append", default=[], metavar="A,B", help="columns to copy along")
    predict.add_argument("--traits", action="store_true", help="split each photo's effect into its traits")
    predict.add_argument(
        "--interval",
        type=float,
        metavar="LEVEL",
        help="add low and high, which hold this share of outcomes, such as 0.8",
    )
    _out(predict, "a .csv, .csv.gz or .parquet file", "FILE")

    evaluate = _model(add("evaluate", "explain:evaluate", "Measure a model on rows with known outcomes."))
    _table(evaluate)
    _subgroups(evaluate)
    _setting(
        evaluate,
        "--threshold",
        "evaluation.threshold",
        "P",
        "the probability that counts as yes (default: 0.5)",
    )
    evaluate.add_argument("--against", metavar="MODEL", help="compare with this model on the same rows")
    _out(evaluate)

    explain = _model(add("explain", "explain:explain", "Write a model's effects and their report."))
    _table(explain, "rows to break down, and images for the filmstrips")
    _setting(explain, "--rows", "report.rows", "N,M", "give these rows a page each, numbered as in the file")
    explain.add_argument(
        "--directions", metavar="FILE", help="add each attribute's filmstrip and global shift"
    )
    explain.add_argument("--photo", metavar="FILE", help="explain this one photo instead")
    _focus_flags(explain)
    _out(explain)

    traits = _model(add("traits", "traits:traits", "Find, value and name what matters in a model's photos."))
    _table(traits, "rows with outcomes, best those that the model was trained on")
    _phrases(traits)
    traits.add_argument(
        "--rename", action="append", default=[], metavar="OLD=NEW", help="only rename a trait"
    )
    _out(traits)

    interpolate = _model(add("interpolate", "paths:interpolate", "Show the effect between two images."))
    interpolate.add_argument("first", metavar="A")
    interpolate.add_argument("second", metavar="B")
    _path_flags(interpolate)

    manipulate = _model(
        add("manipulate", "paths:manipulate", "Show the effect of one attribute on an image.")
    )
    manipulate.add_argument("picture", metavar="IMAGE")
    manipulate.add_argument("--directions", required=True, metavar="FILE")
    manipulate.add_argument("--attribute", required=True, metavar="NAME")
    _method_flags(manipulate)
    _path_flags(manipulate)


def _changing_commands(add: Add) -> None:
    edit = _model(add("edit", "edit:edit", "Change one term by hand, into a new model."))
    action = edit.add_mutually_exclusive_group(required=True)
    for name, summary in {
        "flatten": "make it constant, at its mean; its pairs stay",
        "shift": "add --amount to it",
        "smooth": "smooth it, over the share --amount of its length (default: 0.1)",
        "straighten": "make it a straight line",
        "remove": "set it to 0; a whole column, photo or text goes with its pairs",
    }.items():
        action.add_argument(f"--{name}", metavar="TERM", help=summary)
    edit.add_argument(
        "--from", dest="low", metavar="X", help="change it only from this number, date or ordered level"
    )
    edit.add_argument("--to", dest="high", metavar="X", help="change it only up to this one")
    edit.add_argument(
        "--level",
        dest="levels",
        action="append",
        default=[],
        metavar="NAME",
        help="change only this level, or (missing); may be repeated",
    )
    edit.add_argument("--amount", metavar="X", help="on the link scale, or a per cent, such as --amount=-5%%")
    _setting(edit, "--class", "report.output", "NAME", "the class to shift, for a multiclass model")
    edit.add_argument("--reason", required=True, metavar="TEXT", help="why; it is stored with the model")
    _table(edit, "the training table or new rows, on which to measure the change in loss")
    _out(edit)

    export = _model(add("export", "edit:export", "Write the whole model as ONNX, and its terms as a table."))
    _out(export, "a folder for both, or one .onnx, .csv or .parquet file", "DIR_OR_FILE")

    share = _model(add("share", "share:share", "Write a model and a report that hold no training data."))
    _table(share, "for an older model with text: its training table, in which to count each word's groups")
    _setting(share, "--group", "data.group", "COL", "that table's column of groups (default: the model's)")
    _out(share)


def _method_flags(parser: Parser) -> None:
    _setting(parser, "--method", "audit.method", "NAME", "calibrated (default) or paper")
    _setting(parser, "--strength", "audit.strength", "X", "the paper's α; for a path, the units to move")


def _words(parser: Parser, required: bool = False) -> None:
    summary = "attributes as name: [phrase if present, phrase if absent]"
    parser.add_argument("--words", required=required, metavar="FILE.yaml", help=summary)
    parser.add_argument("--checks", metavar="FILE", help="the answers that the page of `naim label` saved")


def _audit_commands(add: Add) -> None:
    directions = _model(add("directions", "audit:directions", "Learn attributes' directions from labels."))
    _table(directions, "images with a column for each attribute")
    _setting(directions, "--attributes", "audit.attributes", "A,B", "the binary or numeric columns to learn")
    _words(directions)
    _columns(directions)
    _out(directions, "the file to write", "FILE")

    label = _model(add("label", "audit:label", "Make a page on which a person checks a sample of photos."))
    _table(label, "the photos to sample from")
    _words(label, required=True)
    label.add_argument(
        "--count", type=int, default=200, metavar="N", help="the photos to check (default: 200)"
    )
    _columns(label)
    _out(label, "the page to write", "FILE.html")

    audit = _model(add("audit", "audit:audit", "Measure what a model does with visual attributes."))
    _table(audit)
    audit.add_argument("--directions", metavar="FILE", help="from `naim directions`")
    _setting(audit, "--edits", "audit.edits", "A,B", "mirror, blur, brightness, grey, compression, crop")
    _setting(
        audit, "--overlay", "audit.overlays", "A.png,B.png", "transparent pictures to lay over the photos"
    )
    _setting(audit, "--edited", "audit.edited", "A,B", "columns of the photos as you edited them")
    _setting(audit, "--hold", "audit.hold_traits", "A,B", "the model's traits to hold still, or all")
    _setting(audit, "--attributes", "audit.attributes", "A,B", "the attributes to test (default: all)")
    _setting(audit, "--threshold", "audit.threshold", "X", "the largest tolerable effect, on the link scale")
    _setting(audit, "--subgroups", "audit.subgroups", "A,B", "also report the effect by these columns")
    _setting(audit, "--outcome", "audit.outcome", "COL", "take the gap in this column, not the target")
    _method_flags(audit)
    _columns(audit)
    _out(audit)

    remedy = _model(add("remedy", "audit:remedy", "Refit a model with attributes removed from its code."))
    _table(remedy, "the table that the model was trained on")
    _setting(remedy, "--attributes", "audit.attributes", "A,B", "the attributes to remove")
    _setting(
        remedy,
        "--image",
        "data.image",
        "COL",
        "the photo column that the labels describe (default: the first)",
    )
    remedy.add_argument(
        "--labels", metavar="TABLE", help="labelled images (default: the table's own columns)"
    )
    _out(remedy)


def build_parser() -> Parser:
    parser = Parser(prog="naim", description="Readable effects of a table's columns and its photos.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, handler: str, summary: str, **options: Any) -> Parser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False, **options)
        command.register("action", None, _Once)
        command.set_defaults(handler=handler, defaults={})
        settings = command.add_argument_group("settings")
        settings.add_argument("--config", metavar="FILE.yaml", help="a file of settings")
        settings.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE")
        return command

    _training_commands(add)
    _reading_commands(add)
    _changing_commands(add)
    _audit_commands(add)
    serve_flags.add_commands(add)
    cache = add("cache", "cache:cache", "Show this machine's cache of photos' codes.")
    cache.add_argument("--clear", action="store_true", help="delete the cached codes")
    return parser
