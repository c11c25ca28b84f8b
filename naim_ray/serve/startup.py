"""Preparing the state folder that serves a user's model. This module imports no Ray."""

import contextlib
from collections.abc import Iterator

from naim_ray.data.images.locate import is_within
from naim_ray.encoders.folder import HUB
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.lease import exclusive
from naim_ray.io.ownership.destination import Destination
from naim_ray.scorers.function import SPEC
from naim_ray.serve.config import ServeConfig, System
from naim_ray.serve.releases import NO_MODEL, Release, Releases, Rollout


def _located(name: str, system: System) -> System:
    spec = system.spec
    if spec and not spec.lower().startswith(("http://", "https://", HUB)):
        spec = storage.absolute(spec)
        if not storage.exists(path := found[1] if (found := SPEC.fullmatch(spec)) else spec):
            raise InputError(f'System "{name}": there is nothing at {path}.')
    named = {"autoencoder": system.autoencoder, "directions": system.directions}
    paths = {key: storage.absolute(path) for key, path in named.items() if path and storage.exists(path)}
    traits = system.traits.replace(phrases=system.traits.phrases and storage.absolute(system.traits.phrases))
    return system.replace(spec=spec, traits=traits, **paths)


def with_full_paths(config: ServeConfig) -> ServeConfig:
    """Return the settings with absolute paths, since replicas have working folders of their own."""
    if config.model is None and not (config.systems or config.schedules):
        raise InputError(
            "Name the model to serve: naim serve MODEL, or the setting serve.model. "
            "A service for audits alone needs serve.systems or serve.schedules."
        )
    roots = tuple(map(storage.absolute, config.roots))
    for root in roots:
        if not storage.is_remote(root) and not storage.is_folder(root):
            raise InputError(f"Setting serve.roots: {root} is no folder.")
    schedules = [each.replace(table=storage.absolute(each.table)) for each in config.schedules]
    for schedule in schedules:
        if config.model is None and schedule.is_of_served_model:
            raise InputError(f'Schedule "{schedule.name}" needs a served model, a system or audit.scores.')
        if not is_within(schedule.table, roots):
            raise InputError(
                f'Schedule "{schedule.name}": {schedule.table} is under none of serve.roots. Add one.'
            )
    return config.replace(
        model=config.model and storage.absolute(config.model),
        systems={name: _located(name, each) for name, each in config.systems.items()},
        directions=config.directions and storage.absolute(config.directions),
        examples=storage.absolute(config.examples) if isinstance(config.examples, str) else config.examples,
        state=storage.absolute(config.state or f"runs/service-{config.port}"),
        roots=roots,
        schedules=schedules,
    )


def _checked_state(config: ServeConfig) -> Releases:
    releases = Releases(str(config.state))
    Destination(releases.state, ["locks/releases/.lock", "locks/runner/.lock"]).check()
    releases.history()  # someone else's releases.json is refused before anything is written
    return releases


@contextlib.contextmanager
def _installing(config: ServeConfig) -> Iterator[tuple[Releases, Release]]:
    """Check the model, its directions and the schedules, and copy them into the state folder."""
    releases = _checked_state(config)
    with exclusive(releases.lock):
        given = str(config.model), config.directions, config.schedules
        yield releases, releases.install(*given, examples=config.examples or False)


def install(config: ServeConfig) -> Release:
    """Make the model the served release."""
    if config.model is None:
        _checked_state(config)
        return NO_MODEL
    with _installing(config) as (releases, release):
        releases.activate(release)
    return release


def begin_rollout(config: ServeConfig) -> Rollout | None:
    """Make the model ready for new replicas. Running replicas, of this cluster or another, keep their release."""
    if config.model is None:
        _checked_state(config)
        return None
    with _installing(config) as (releases, release):
        return releases.begin(release)
