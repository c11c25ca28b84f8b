"""Settings for a run's Ray cluster and workers."""

from pydantic import Field

from naim_ray.settings import Settings


class RayConfig(Settings):
    address: str | None = Field(None, description="A cluster to use. Default: the job's, else a private one.")
    cpus: int | None = Field(None, ge=1, description="The private cluster's CPUs. Default: the machine's.")
    gpus: int | None = Field(None, ge=0, description="The private cluster's GPUs. Default: the machine's.")
    workers: int | None = Field(
        None, ge=1, description="Pretraining workers. Default: one for each usable GPU."
    )
    gpus_per_worker: int | None = Field(
        None, ge=0, le=1, description="Each worker's GPUs. Default: 1 if GPUs work."
    )
    cpus_per_worker: float | None = Field(
        None, gt=0, description="Each worker's CPUs. Default: an even share of a node."
    )
    fit_workers: int | None = Field(
        None,
        ge=1,
        description="Workers for the additive model. Default: one on a cluster, else the command itself.",
    )
    wait_seconds: float = Field(900, ge=0, description="How long to wait for the nodes that workers need.")
    tensorboard: str | None = Field(
        None, description="A folder for the losses, as TensorBoard's event files."
    )
    mlflow: str | None = Field(
        None, description="An MLflow tracking URI for the losses. It needs the `mlflow` extra."
    )
    max_failures: int = Field(3, ge=0, description="How often to restart after a lost worker or node.")
