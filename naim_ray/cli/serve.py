"""`naim serve`, `naim roll` and `naim rollback`."""

import os
from argparse import Namespace
from collections.abc import Callable

import httpx

from naim_ray.client import Client, Rolled, ServiceError
from naim_ray.config import Config
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.progress import say
from naim_ray.serve.config import TOKEN_VARIABLE


def serve(args: Namespace, config: Config) -> None:
    from naim_ray.serve.launch import run_service

    settings = config.serve if config.report.photos else config.serve.replace(report_photos=False)
    run_service(settings, config.ray)


def roll(args: Namespace, config: Config) -> None:
    directions, examples = (path and storage.absolute(path) for path in (args.directions, args.examples))
    _switch(args, config, lambda client: client.roll(storage.absolute(args.model), directions, examples))


def rollback(args: Namespace, config: Config) -> None:
    _switch(args, config, Client.rollback)


def _switch(args: Namespace, config: Config, request: Callable[[Client], Rolled]) -> None:
    url = args.url or f"http://127.0.0.1:{config.serve.port}"
    try:
        with Client(url, os.environ.get(TOKEN_VARIABLE)) as client:
            rolled = request(client)
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise InputError(f"No service answers at {url} ({error}). Name it with --url.") from None
    except ServiceError as error:
        raise InputError(f"The service refused: {error.message}") from None
    without = "" if rolled["directions"] else ", without attribute directions"
    say(f"Serving model {rolled['model']} in place of {rolled['previous']}{without}.")
    if warning := rolled.get("directions_note"):
        say(warning)
