"""The commands and their flags. A flag whose `dest` is `section.key` sets that setting."""

import argparse
from collections.abc import Callable
from typing import Any

from naim_ray.additive.families import FAMILIES
from naim_ray.progress import say

Parser = argparse.ArgumentParser
Add = Callable[..., Parser]
"""`add(name, "module:function", summary)` makes a command. Its function takes the flags and the config."""


def _within(low: int, high: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low:,} to {high:,}")
        return int(text)

    whole_number.__name__ = "whole number"
    return whole_number


class _Once(argparse.Action):
    """A flag with one value. If it is given again, the later value wins and the user is warned."""

    def __call__(self, parser: Parser, args: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        given = vars(args).setdefault("given", {})
        if self.dest in given and given[self.dest] != value:
            value = self.again(flag, given[self.dest], value)
        given[self.dest] = value
        setattr(args, self.dest, value)

    def again(self, flag: str | None, earlier: Any, value: Any) -> Any:
        say(f'{flag} is given twice: "{value}" is used, and "{earlier}" is not.')
        return value


class _Joined(_Once):
    """A flag with a list as its value. Repeating the flag extends the list."""

    def again(self, flag: str | None, earlier: Any, value: Any) -> Any:
        return f"{earlier},{value}"


def _setting(parser: Parser, flag: str, key: str, metavar: str, summary: str) -> None:
    action = _Joined if "," in metavar else _Once
    parser.add_argument(flag, dest=key, metavar=metavar, help=summary, action=action)


def _switch(parser: Parser, flag: str, key: str, summary: str) -> None:
    parser.add_argument(flag, dest=key, action="store_const", const=True, help=summary)


def _option(parser: Parser, flag: str, metavar: str, summary: str, **options: Any) -> None:
    """Add a flag that is no setting."""
    parser.add_argument(flag, metavar=metavar, help=summary, **options)


def _table(parser: Parser, summary: str = "CSV, xlsx, Parquet, or a folder of Parquet parts") -> None:
    _setting(parser, "--table", "run.table", "TABLE", summary)


def _out(parser: Parser, summary: str = "the folder to write to", metavar: str = "DIR") -> None:
    _setting(parser, "--out", "run.out", metavar, summary)


def _model(parser: Parser) -> Parser:
    parser.add_argument("model", metavar="MODEL", help="a model's folder, or the run folder that holds it")
    return parser


def _model_or_encoder(parser: Parser, without: str) -> Parser:
    parser.add_argument(
        "model", metavar="MODEL", nargs="?", help=f"a model's folder or run folder; {without}"
    )
    encoder = "without MODEL: the encoder that reads the photos (default: dinov2-small)"
    _setting(parser, "--autoencoder", "run.autoencoder", "DIR_OR_NAME", encoder)
    return parser


def _columns(parser: Parser, several: bool = False) -> None:
    summary = "the columns of photos: paths, bytes or lists of them" if several else "the column of photos"
    _setting(parser, "--image", "data.image", "A,B" if several else "COL", summary)
    _setting(parser, "--group", "data.group", "COL", "a column that groups related rows, such as an owner")


def _phrases(parser: Parser) -> None:
    _setting(parser, "--phrases", "traits.phrases", "FILE", "your own phrases for traits, one on each line")


def _subgroups(parser: Parser) -> None:
    _setting(parser, "--by", "evaluation.by", "A,B", "also give every score for these columns' subgroups")


def _input_flags(parser: Parser) -> Parser:
    _table(parser)
    _setting(parser, "--target", "data.target", "COL", "the column to predict")
    _columns(parser, several=True)
    _setting(parser, "--text", "data.text", "A,B", "columns of free text, whose words the model reads")
    _setting(parser, "--codes", "data.codes", "A,B", "columns of your own embeddings, as lists of numbers")
    _setting(parser, "--tags", "data.tags", "A,B", "columns whose cells list labels, such as Drama|Comedy")
    _setting(
        parser, "--location", "data.location", "LAT,LON", "the columns of latitude and longitude, as one term"
    )
    _setting(parser, "--features", "data.features", "A,B", "the columns to use (default: all usable ones)")
    families = f"one of {', '.join(FAMILIES)} (default: chosen from the target)"
    _setting(parser, "--family", "additive.family", "NAME", families)
    _setting(
        parser,
        "--order",
        "data.order",
        "LOW,HIGH",
        "the classes of an ordinal target, unless they are numbers",
    )
    _switch(parser, "--log-target", "additive.log_target", "model the target's logarithm")
    _setting(parser, "--weight", "data.weight", "COL", "the column of sample weights")
    _setting(parser, "--offset", "data.offset", "COL", "a column to add to the linear predictor")
    _setting(parser, "--exposure", "data.exposure", "COL", "a column of exposures, such as years insured")
    return parser


def _data_flags(parser: Parser) -> Parser:
    _setting(
        _input_flags(parser),
        "--time",
        "data.time",
        "COL",
        "split by this column: the newest rows are the test",
    )
    _setting(parser, "--split", "data.split", "COL", "a column that says train, validation or test")
    _setting(parser, "--folds", "data.folds", "K", "test on every row, by cross-validation over the groups")
    encoders = "a folder, dinov2-small, siglip-base, hf:OWNER/NAME or FILE.onnx (default: pretrain one)"
    _setting(parser, "--autoencoder", "run.autoencoder", "DIR_OR_NAME", encoders)
    _phrases(parser)
    _subgroups(parser)
    _switch(parser, "--traits-alone", "traits.alone", "read photos only through their traits")
    return parser


def _training_commands(add: Add) -> None:
    demo = add("demo", "demo:demo", "Run the whole pipeline on generated data with known effects.")
    _out(demo, "the folder to write to (default: runs/demo)")
    demo.add_argument("--rows", type=_within(200, 10**6), default=6000, help="generated rows (default: 6000)")
    demo.set_defaults(defaults={"run.out": "runs/demo", "autoencoder.preset": "demo"})

    synth = add("synth", "demo:synth", "Generate a table of images with a known effect.")
    synth.add_argument(
        "kind", choices=["squares", "colors", "scenes"], help="the NAIM paper's images, or the demo's scenes"
    )
    shapes = ["linear", "quartic", "sine"]
    synth.add_argument("--effect", choices=shapes, default="linear", help="the shape of the image's effect")
    _option(synth, "--rows", "N", "how many rows (default: 10000)", type=_within(1, 10**7), default=10_000)
    _option(synth, "--size", "PX", "the side of an image (default: 32)", type=_within(4, 1024), default=32)
    _option(synth, "--seed", "S", "the random seed (default: 0)", type=_within(0, 2**63), default=0)
    _out(synth)

    check = _data_flags(add("check", "train:check", "Check a table and its images before training."))
    _out(check, "also write check.json, and every unusable image, to this folder")

    pretrain = add("pretrain", "pretrain:pretrain", "Train or fine-tune a diffusion autoencoder.")
    pretrain.add_argument("--images", required=True, metavar="DIR_OR_TABLE", help="a folder or a table")
    _setting(pretrain, "--image", "data.image", "COL", "the table's image column (default: the only one)")
    _setting(pretrain, "--preset", "autoencoder.preset", "NAME", "the design (default: by the hardware)")
    start = "fine-tune this autoencoder, or train a decoder for this pretrained encoder"
    _setting(pretrain, "--autoencoder", "run.autoencoder", "DIR_OR_NAME", start)
    _out(pretrain)

    diffae = add("import-diffae", "pretrain:import_checkpoint", "Import a checkpoint of Preechakul et al.")
    _option(diffae, "file", "FILE", "the checkpoint of their diffusion autoencoder")
    _out(diffae, "the folder to write to (default: the file's name without its ending)")

    _out(_data_flags(add("train", "train:train", "Fit a model and write its report.")))
    tune = _data_flags(add("tune", "train:tune", "Search settings, then fit with the best."))
    _setting(tune, "--trials", "tune.trials", "N", "how many settings to try (default: 12)")
    _out(tune)


def _focus_flags(parser: Parser) -> None:
    _setting(parser, "--image", "data.image", "COL", "one of the model's photo columns (default: the first)")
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
    _option(predict, "--interval", "LEVEL", "add prediction intervals at this level, such as 0.8", type=float)
    _out(predict, "a .csv, .csv.gz or .parquet file", "FILE")

    evaluate = _model(add("evaluate", "explain:evaluate", "Measure a model on rows with known outcomes."))
    _table(evaluate)
    _subgroups(evaluate)
    cut_off = "the probability that counts as yes (default: 0.5)"
    _setting(evaluate, "--threshold", "evaluation.threshold", "P", cut_off)
    evaluate.add_argument("--against", metavar="MODEL", help="compare with this model on the same rows")
    _out(evaluate)

    explain = _model(add("explain", "explain:explain", "Write a model's effects and their report."))
    _table(explain, "rows to break down, and images for the filmstrips")
    _setting(explain, "--rows", "report.rows", "N,M", "give these rows a page each, numbered as in the file")
    _option(explain, "--directions", "FILE", "also show the effect of these attributes, with filmstrips")
    explain.add_argument("--photo", metavar="FILE", help="explain this one photo instead")
    explain.add_argument(
        "--against",
        dest="rivals",
        metavar="FILE",
        nargs="+",
        action="extend",
        help="compare --photo with these photos",
    )
    _focus_flags(explain)
    _out(explain)

    traits = _model(add("traits", "traits:traits", "Find and name the visual traits that a model uses."))
    _table(traits, "rows with outcomes, best those that the model was trained on")
    _phrases(traits)
    _option(traits, "--rename", "OLD=NEW", "only rename a trait", action="append", default=[])
    _out(traits)

    interpolate = _model(add("interpolate", "paths:interpolate", "Show the effect between two images."))
    _option(interpolate, "first", "A", "the image to start from")
    _option(interpolate, "second", "B", "the image to end at")
    _path_flags(interpolate)

    manipulate = _model(add("manipulate", "paths:manipulate", "Show an attribute's effect on one image."))
    _option(manipulate, "picture", "IMAGE", "the image to change")
    _option(manipulate, "--directions", "FILE", "the file from `naim directions`", required=True)
    _option(manipulate, "--attribute", "NAME", "the attribute to change", required=True)
    _method_flags(manipulate)
    _path_flags(manipulate)


def _estimating_commands(add: Add) -> None:
    estimate = add(
        "estimate", "estimate:estimate", "Estimate effects with standard errors, for a paper's table."
    )
    effects = "the columns, traits or measurements whose effects you want"
    _setting(estimate, "--effects", "estimate.effects", "A,B", effects)
    _setting(estimate, "--fixed", "estimate.fixed", "A,B", "columns with a fixed effect for each level")
    _setting(estimate, "--linear", "estimate.linear", "A,B", "controls that enter as in a plain regression")
    _input_flags(estimate)
    _setting(estimate, "--folds", "data.folds", "K", "the folds of the cross-fitting (default: 5)")
    encoder = "the encoder that reads the photos (default: dinov2-small)"
    _setting(estimate, "--autoencoder", "run.autoencoder", "DIR_OR_NAME", encoder)
    _option(estimate, "--model", "MODEL", "a model whose traits are named in --effects")
    _out(estimate)

    contrast = _model(
        add("contrast", "estimate:contrast", "Say what a change in one column does to a prediction.")
    )
    _option(contrast, "--column", "COL", "the column that changes", required=True)
    _option(contrast, "--from", "A", "the number, date or level to start from", dest="start", required=True)
    _option(contrast, "--to", "B", "the one to end at", dest="end", required=True)
    _setting(contrast, "--class", "report.output", "NAME", "the class to follow, for a multiclass model")

    encode = add(
        "encode", "estimate:encode", "Write the photos' codes, measurements and trait scores by row."
    )
    _model_or_encoder(encode, "with one, its traits are scored too")
    _table(encode)
    _columns(encode, several=True)
    keys = "columns to copy along (default: ids, the group and the photos' paths)"
    encode.add_argument("--keep", action="append", default=[], metavar="A,B", help=keys)
    _out(encode, "the file to write", "FILE.parquet")


def _changing_commands(add: Add) -> None:
    edit = _model(add("edit", "edit:edit", "Change one term by hand, into a new model."))
    action = edit.add_mutually_exclusive_group(required=True)
    for name, summary in {
        "flatten": "make this term constant at its mean; its pairs stay",
        "shift": "add --amount to this term",
        "smooth": "smooth this term, over the share --amount of its length (default: 0.1)",
        "straighten": "make this term a straight line",
        "remove": "set this term to 0; removing a whole column, photo or text removes its pairs too",
    }.items():
        action.add_argument(f"--{name}", metavar="TERM", help=summary)
    _option(edit, "--from", "X", "change the term only from this number, date or ordered level", dest="low")
    _option(edit, "--to", "X", "change the term only up to this value", dest="high")
    levels = "change only this level, or (missing); may be repeated"
    _option(edit, "--level", "NAME", levels, dest="levels", action="append", default=[])
    edit.add_argument("--amount", metavar="X", help="on the link scale, or a per cent, such as --amount=-5%%")
    _setting(edit, "--class", "report.output", "NAME", "the class to shift, for a multiclass model")
    edit.add_argument("--reason", required=True, metavar="TEXT", help="the reason, kept in the model")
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


def _outside_flags(parser: Any) -> None:
    _setting(
        parser, "--scorer", "scorer.spec", "SPEC", "call FILE.py:function, FILE.onnx, hf:OWNER/NAME or a URL"
    )
    _setting(parser, "--budget", "scorer.budget", "N", "the most photos that it may be asked to score")
    _option(
        parser, "--handover", "DIR", "write the edited photos here, and read their scores in a second run"
    )
    _setting(parser, "--scores", "audit.scores", "COL", "the column of its scores")
    _setting(parser, "--target", "data.target", "COL", "the column of true outcomes")
    _setting(parser, "--decisions", "audit.decisions", "COL", "the column that says which rows it selected")
    _setting(parser, "--cut-off", "audit.cut_off", "X", "the score from which a row counts as selected")
    _setting(
        parser, "--least-ratio", "audit.least_ratio", "X", "the lowest tolerable impact ratio, such as 0.8"
    )
    _setting(
        parser, "--adjust", "audit.adjust", "A,B", "also give the gaps between rows that are alike in these"
    )
    _words(parser)
    _phrases(parser)


def _audit_commands(add: Add) -> None:
    without = "leave it out for an audit of somebody else's model"
    directions = add("directions", "audit:directions", "Learn attributes' directions from labels.")
    _model_or_encoder(directions, without)
    _table(directions, "images with a column for each attribute")
    _setting(directions, "--attributes", "audit.attributes", "A,B", "the binary or numeric columns to learn")
    _words(directions)
    _columns(directions)
    _out(directions, "the file to write", "FILE")

    label = add("label", "audit:label", "Make a page on which a person checks a sample of photos.")
    _model_or_encoder(label, without)
    _table(label, "the photos to sample from")
    _words(label, required=True)
    _option(label, "--count", "N", "the number of photos to check (default: 200)", type=int, default=200)
    _columns(label)
    _out(label, "the page to write", "FILE.html")

    audit = add(
        "audit", "audit:audit", "Test how a model, ours or anybody's, responds to attributes and edits."
    )
    _model_or_encoder(audit, without)
    _table(audit)
    audit.add_argument("--directions", metavar="FILE", help="the attributes to test, from `naim directions`")
    _setting(audit, "--edits", "audit.edits", "A,B", "mirror, blur, brightness, grey, compression, crop")
    _setting(audit, "--overlay", "audit.overlays", "A.png,B.png", "transparent pictures to lay over photos")
    _setting(audit, "--edited", "audit.edited", "A,B", "columns of the photos as you edited them")
    _setting(audit, "--hold", "audit.hold_traits", "A,B", "the model's traits to hold still, or all")
    _setting(audit, "--attributes", "audit.attributes", "A,B", "the attributes to test (default: all)")
    _setting(
        audit,
        "--threshold",
        "audit.threshold",
        "X",
        "the largest tolerable effect, on the link scale or in the scores' units",
    )
    _setting(audit, "--class", "audit.output", "NAME", "the class to audit, if the model has several")
    _setting(audit, "--subgroups", "audit.subgroups", "A,B", "also report the effect by these columns")
    _setting(audit, "--outcome", "audit.outcome", "COL", "measure gaps in this column, not the target")
    _method_flags(audit)
    _columns(audit)
    _outside_flags(audit.add_argument_group("somebody else's model"))
    _out(audit)

    remedy = _model(add("remedy", "audit:remedy", "Refit a model so that it ignores some attributes."))
    _table(remedy, "the table that the model was trained on")
    _setting(remedy, "--attributes", "audit.attributes", "A,B", "the attributes to remove")
    _setting(remedy, "--image", "data.image", "COL", "the labelled photo column (default: the first)")
    _option(remedy, "--labels", "TABLE", "other labelled images (default: labels are columns of --table)")
    _out(remedy)


def _service_commands(add: Add) -> None:
    serve = add("serve", "serve:serve", "Serve a model over HTTP, with its explorer, jobs and schedules.")
    _option(
        serve,
        "serve.model",
        "MODEL",
        "a model's folder or run folder; leave it out to run only audits",
        nargs="?",
    )
    for name, metavar, summary in (
        ("directions", "FILE", "attribute directions, for filmstrips and audits (default: the run folder's)"),
        (
            "examples",
            "DIR",
            "show these training photos to all callers (default: the run's, on loopback only)",
        ),
        ("port", "P", "the port to listen on (default: 8000)"),
        ("host", "ADDRESS", "default: 127.0.0.1; any other needs a token in NAIM_TOKEN"),
        ("state", "DIR", "where models, jobs and audits are kept (default: runs/service-<port>)"),
    ):
        _setting(serve, f"--{name}", f"serve.{name}", metavar, summary)
    roots = "a folder that jobs may read and write, and that new models may come from; may be repeated"
    _option(serve, "--root", "DIR", roots, dest="serve.roots", action="append")

    roll = add("roll", "serve:roll", "Have a running service check a new model and switch to it.")
    _option(roll, "model", "MODEL", "a model's folder, under the service's roots")
    _option(roll, "--directions", "FILE", "default: the run folder's, or else those served, if they fit")
    _option(roll, "--examples", "DIR", "default: the run's, if the service shows examples")
    rollback = add("rollback", "serve:rollback", "Have a running service go back to its previous model.")
    for command in (roll, rollback):
        command.add_argument("--url", help="the service (default: http://127.0.0.1:8000, or serve.port)")


def build_parser() -> Parser:
    parser = Parser(prog="naim", description="Readable effects of a table's columns and its photos.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, handler: str, summary: str, **options: Any) -> Parser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False, **options)
        command.register("action", None, _Once)
        command.set_defaults(handler=handler, defaults={})
        settings = command.add_argument_group("settings")
        settings.add_argument("--config", metavar="FILE.yaml", help="a file of settings")
        one = "one setting; may be repeated"
        settings.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE", help=one)
        return command

    _training_commands(add)
    _reading_commands(add)
    _estimating_commands(add)
    _changing_commands(add)
    _audit_commands(add)
    _service_commands(add)
    cache = add("cache", "cache:cache", "Show this machine's cache of photos' codes.")
    cache.add_argument("--clear", action="store_true", help="delete the cached codes")
    return parser
