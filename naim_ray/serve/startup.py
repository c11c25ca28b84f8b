"""Preparing the state folder that serves a user's model. This module imports no Ray."""

import contextlib
from collections.abc import Iterator

from naim_ray.data.images.locate import is_within
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.lease import exclusive
from naim_ray.io.ownership.destination import Destination
from naim_ray.serve.config import ServeConfig
from naim_ray.serve.releases import Release, Releases, Rollout


def with_full_paths(config: ServeConfig) -> ServeConfig:
    """Return the settings with absolute paths, since replicas have working folders of their own."""
    if config.model is None:
        raise InputError("Name the model to serve: naim serve MODEL, or the setting serve.model.")
    roots = tuple(map(storage.absolute, config.roots))
    for root in roots:
        if not storage.is_remote(root) and not storage.is_folder(root):
            raise InputError(f"Setting serve.roots: {root} is no folder.")
    schedules = [each.replace(table=storage.absolute(each.table)) for each in config.schedules]
    for schedule in schedules:
        if not is_within(schedule.table, roots):
            raise InputError(
                f'Schedule "{schedule.name}": {schedule.table} is under none of serve.roots. Add one.'
            )
    return config.replace(
        model=storage.absolute(config.model),
        directions=config.directions and storage.absolute(config.directions),
        examples=storage.absolute(config.examples) if isinstance(config.examples, str) else config.examples,
        state=storage.absolute(config.state or f"runs/service-{config.port}"),
        roots=roots,
        schedules=schedules,
    )


@contextlib.contextmanager
def _installing(config: ServeConfig) -> Iterator[tuple[Releases, Release]]:
    """Check the model, its directions and the schedules, and copy them into the state folder."""
    releases = Releases(str(config.state))
    Destination(releases.state, ["locks/releases/.lock", "locks/runner/.lock"]).check()
    releases.history()  # someone else's releases.json is refused before anything is written
    with exclusive(releases.lock):
        given = str(config.model), config.directions, config.schedules
        yield releases, releases.install(*given, examples=config.examples or False)


def install(config: ServeConfig) -> Release:
    """Make the model the served release."""
    with _installing(config) as (releases, release):
        releases.activate(release)
    return release


def begin_rollout(config: ServeConfig) -> Rollout:
    """Make the model ready for new replicas. Running replicas, of this cluster or another, keep their release."""
    with _installing(config) as (releases, release):
        return releases.begin(release)
