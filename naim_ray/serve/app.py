"""The Serve application. `naim_ray.serve.app:build` is the import path for `serve deploy` and KubeRay."""

from typing import Any

import ray
from fastapi import FastAPI
from ray import serve

from naim_ray.progress import say
from naim_ray.serve.config import Scaling, ServeConfig
from naim_ray.serve.deployments.coordinator import Coordinator
from naim_ray.serve.deployments.decoder import DecoderReplica
from naim_ray.serve.deployments.predictor import Predictor
from naim_ray.serve.http.batching import BATCHES_PER_REPLICA
from naim_ray.serve.http.gateway import Gateway
from naim_ray.serve.http.routes import create_app
from naim_ray.serve.releases import Rollout
from naim_ray.serve.startup import begin_rollout, with_full_paths

GPU_SHARE = 0.25
# An access log would cost more than a prediction does, and the metrics count every request.
_COMMON: dict[str, Any] = {"logging_config": {"enable_access_log": False}, "max_constructor_retry_count": 3}


@serve.ingress()
class Ingress:
    def __init__(self, config: ServeConfig, rollout: Rollout | None, *handles: Any) -> None:
        self._gateway = Gateway(config, *handles, rollout=rollout)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._gateway)


def sized(config: ServeConfig, cpus: int, has_gpu: bool) -> ServeConfig:
    """Return the settings with each replica's cores and GPU share filled in."""

    def filled(scaling: Scaling, on_cpu: bool) -> Scaling:
        gpus = (GPU_SHARE if has_gpu and not on_cpu else 0) if scaling.gpus is None else scaling.gpus
        return scaling.replace(cpus=scaling.cores(cpus), gpus=gpus)

    return config.replace(
        predictor=filled(config.predictor, config.predictor.provider == "cpu"),
        decoder=filled(config.decoder, config.decoder.device == "cpu"),
    )


def _autoscaled(scaling: Scaling, target: float, most: int) -> dict[str, Any]:
    window = min(max(scaling.upscale_seconds, 1), 10)
    return _COMMON | {
        "ray_actor_options": {"num_cpus": scaling.cpus, "num_gpus": scaling.gpus},
        "max_ongoing_requests": most,
        "max_surge_percent": 100,
        "autoscaling_config": {
            "min_replicas": scaling.min_replicas,
            "max_replicas": scaling.max_replicas,
            "target_ongoing_requests": target,
            "upscale_delay_s": scaling.upscale_seconds,
            "downscale_delay_s": scaling.downscale_seconds,
            "look_back_period_s": 2 * window,
            "metrics_interval_s": window / 2,
        },
    }


def backend(
    config: ServeConfig, rollout: Rollout | None = None
) -> tuple[serve.Application | None, serve.Application | None, serve.Application]:
    """Return the deployments of the predictors, the decoders and the coordinator. Audits need only the last."""
    coordinator = serve.deployment(
        Coordinator, ray_actor_options={"num_cpus": 0}, max_ongoing_requests=64, **_COMMON
    )
    if config.model is None:
        return None, None, coordinator.bind(config, None, None)
    # A predictor keeps one slot for paths and health checks. A decoder keeps two that jobs cannot take.
    predictors = _autoscaled(config.predictor, 1.25, BATCHES_PER_REPLICA + 1)
    decoders = _autoscaled(config.decoder, 1, config.decoder.rows_at_once + 2)
    predictor = serve.deployment(Predictor, **predictors).bind(config, rollout)
    decoder = serve.deployment(
        DecoderReplica, name="Decoder", graceful_shutdown_timeout_s=config.limits.path_seconds, **decoders
    ).bind(config)
    return predictor, decoder, coordinator.bind(config, predictor, decoder, rollout)


def build(args: dict[str, Any]) -> serve.Application:
    """Return the whole application. `args` are the settings of the `serve` section."""
    config = sized(with_full_paths(ServeConfig.parse(args)), 1, "GPU" in ray.cluster_resources())
    rollout = begin_rollout(config)
    if note := rollout and rollout.release.note:
        say(note)
    limits = config.limits
    # A gateway refuses what it cannot queue, in the service's own format, before Serve's limit is reached.
    room = 2 * (limits.queued_rows + limits.queued_paths) + 64
    ingress = serve.deployment(
        Ingress,
        name="Gateway",
        num_replicas=config.gateways,
        ray_actor_options={"num_cpus": 0},
        max_ongoing_requests=room,
        max_queued_requests=room,
        backpressure_config={"status_code": 429, "retry_after_s": 1},
        max_surge_percent=100,
        **_COMMON,
    )
    return ingress.bind(config, rollout, *backend(config, rollout))
