"""The flags of `naim serve`, `naim roll` and `naim rollback`."""

import argparse
from collections.abc import Callable


def add_commands(add: Callable[..., argparse.ArgumentParser]) -> None:
    serve = add("serve", "serve:serve", "Serve a model over HTTP, with its explorer, jobs and schedules.")
    serve.add_argument("serve.model", nargs="?", metavar="MODEL", help="a model's folder, or its run folder")
    for flag, metavar, summary in (
        (
            "directions",
            "FILE",
            "attribute directions, for manipulation and audits (default: the run folder's)",
        ),
        (
            "examples",
            "DIR",
            "show these training photos to every caller (default: the run's, on loopback only)",
        ),
        ("port", "P", "default: 8000"),
        ("host", "ADDRESS", "default: 127.0.0.1; any other needs a token in NAIM_TOKEN"),
        ("state", "DIR", "where models, jobs and audits are kept (default: runs/service-<port>)"),
    ):
        serve.add_argument(f"--{flag}", dest=f"serve.{flag}", metavar=metavar, help=summary)
    roots = "a folder that jobs may read and write, and new models may come from; give it once for each"
    serve.add_argument("--root", dest="serve.roots", action="append", metavar="DIR", help=roots)

    roll = add("roll", "serve:roll", "Have a running service check a new model and switch to it.")
    roll.add_argument("model", metavar="MODEL", help="a model's folder, under the service's roots")
    roll.add_argument(
        "--directions", metavar="FILE", help="default: the run folder's, else those served, if they fit"
    )
    roll.add_argument("--examples", metavar="DIR", help="default: the run's, if the service shows examples")
    rollback = add("rollback", "serve:rollback", "Have a running service go back to its previous model.")
    for command in (roll, rollback):
        command.add_argument("--url", help="the service (default: http://127.0.0.1:8000, or serve.port)")
