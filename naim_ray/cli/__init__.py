"""The `naim` command: parse the flags, run one command, and turn its outcome into an exit status."""

import errno
import gc
import importlib
import io
import signal
import sys
from collections.abc import Sequence
from types import FrameType, ModuleType

from naim_ray.cli.flags import build_parser
from naim_ray.errors import InputError
from naim_ray.progress import begin_command, say

WRONG_INPUT, INTERRUPTED = 2, 130


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt


def _imported(module: str) -> ModuleType:
    """Import a command's module with garbage collection off, which would take a tenth of a small job's time."""
    name = f"naim_ray.cli.{module}"
    if name not in sys.modules:
        gc.disable()
        try:
            importlib.import_module(name)
            gc.freeze()
        finally:
            gc.enable()
    return sys.modules[name]


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # escape characters that the encoding lacks, as stderr does
        sys.stdout.reconfigure(errors="backslashreplace")
    args = build_parser().parse_args(argv)
    from naim_ray.config import load_config  # after the flags, so that --help waits for nothing

    begin_command()
    module, function = args.handler.split(":")
    flags = {key: value for key, value in vars(args).items() if "." in key}
    on_terminate = signal.signal(signal.SIGTERM, _interrupt)
    try:
        config = load_config(args.config, args.set, flags, args.defaults)
        return getattr(_imported(module), function)(args, config) or 0
    except InputError as error:
        say(f"naim: {error}")
        return WRONG_INPUT
    except KeyboardInterrupt:
        say("naim: interrupted. Run the same command again to resume.")
        return INTERRUPTED
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            say(f"naim: the disk is full ({error}). Free some space, and run the same command to resume.")
            return 1
        if error.errno in (errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EISDIR, errno.EEXIST):
            say(f"naim: {error}")
            return WRONG_INPUT
        raise
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
