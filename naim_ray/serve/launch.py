"""`naim serve`: the replicas on Ray Serve, and one gateway that listens in this process.

Serve's own HTTP proxy is left out here. It costs more time than a small model does, and it buffers
a body before the service can refuse it.
"""

import contextlib
import gc
import logging
import os
import re
import socket

from naim_ray.distributed.config import RayConfig
from naim_ray.distributed.session import cluster_address, ray_session
from naim_ray.errors import InputError
from naim_ray.io.ownership.destination import Destination
from naim_ray.progress import say
from naim_ray.serve.config import TOKEN_VARIABLE, ServeConfig
from naim_ray.serve.http.guards import is_loopback
from naim_ray.serve.problems import logger
from naim_ray.serve.releases import Release
from naim_ray.serve.startup import install, with_full_paths


def _served(release: Release) -> str:
    return f"model {release.model}" if release.model else "audits"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _listen(config: ServeConfig) -> socket.socket:
    """Return the bound socket. It is bound first, so that a port in use is refused before Ray starts."""
    if not is_loopback(config.host) and not os.environ.get(TOKEN_VARIABLE, "").strip():
        raise InputError(
            f"Listening on {config.host} needs a token. Put a long random one in {TOKEN_VARIABLE}."
        )
    listener = socket.socket(socket.AF_INET6 if ":" in config.host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((config.host, config.port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"Cannot listen on {config.host}:{config.port}: {error.strerror}. Try --port."
        ) from None
    return listener


def run_service(config: ServeConfig, ray_config: RayConfig) -> None:
    config = with_full_paths(config)
    if config.examples is None:  # only this machine can reach loopback, so no stranger sees them
        config = config.replace(examples=is_loopback(config.host))
    log = Destination(str(config.state), ["ray.log"])
    log.check()
    with _listen(config) as listener:
        release = install(config)
        say(f"Starting the service for {_served(release)}.")
        if release.note:
            say(release.note)
        private = not cluster_address(ray_config)
        cores = (ray_config.cpus or _cores()) if private else 1
        with (
            contextlib.suppress(KeyboardInterrupt),
            ray_session(_with_room(config, ray_config, cores), log.path("ray.log")),
        ):
            _serve(config, listener, cores, private)


def _with_room(config: ServeConfig, ray_config: RayConfig, cores: int) -> RayConfig:
    """Return Ray's settings with logical CPUs for every replica and for jobs, since idle replicas keep theirs."""
    if config.model is None:
        return ray_config
    scalings = (config.predictor, config.decoder)
    replicas = sum(each.max_replicas * each.cores(cores) for each in scalings)
    return ray_config.replace(cpus=replicas + max(1, cores // 2))


def _serve(config: ServeConfig, listener: socket.socket, cores: int, private: bool) -> None:
    import ray
    import uvicorn
    from ray import serve

    from naim_ray.serve.app import backend, sized
    from naim_ray.serve.http.connections import TimedConnection
    from naim_ray.serve.http.gateway import Gateway
    from naim_ray.serve.http.routes import create_app

    gpus = ray.cluster_resources().get("GPU", 0)
    config, name = sized(config, cores, gpus > 0), f"naim-{config.port}"
    needed = sum((each.gpus or 0) * max(each.min_replicas, 1) for each in (config.predictor, config.decoder))
    if private and config.model and needed > gpus:
        raise InputError(
            f"The replicas need {needed:g} GPUs, and this machine has {gpus:g}. Lower their gpus."
        )
    logger.setLevel(logging.WARNING)
    serve.start(proxy_location="Disabled")
    try:
        try:
            coordinator = serve.run(backend(config)[2], name=name, route_prefix=None)
        except RuntimeError:
            messages = [each.message for each in serve.status().applications[name].deployments.values()]
            if refused := re.search(r"InputError: (.*)", "\n".join(messages)):
                raise InputError(refused[1]) from None
            raise
        predictor, decoder = (
            serve.get_deployment_handle(each, name) if config.model else None
            for each in ("Predictor", "Decoder")
        )
        gateway = Gateway(config, predictor, decoder, coordinator)
        provider = predictor.provider.remote(gateway.release).result() if predictor else None
        options = uvicorn.Config(
            create_app(gateway),
            http=TimedConnection,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
        )
        gc.freeze()  # a full collection of the imports' objects would stall every request
        listener.listen(options.backlog)
        encoder = f", with its encoder on {provider}" if provider else ""
        host = f"[{config.host}]" if ":" in config.host else config.host
        say(f"Serving {_served(gateway.release)} at http://{host}:{config.port}{encoder}. Ctrl-C stops it.")
        uvicorn.Server(options).run([listener])
    finally:
        if not private:
            serve.delete(name)
        logger.setLevel(logging.CRITICAL)  # the handles go on reporting to a Ray that has stopped
