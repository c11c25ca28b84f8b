"""The one Prometheus registry. Gateways report to it, so its counts hold for all replicas together."""

import time
from collections import Counter as Tally
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from naim_ray.serve.config import ServeConfig
from naim_ray.serve.jobs.audit_store import AuditStore
from naim_ray.serve.jobs.messages import Finding, State, Verdict
from naim_ray.serve.jobs.schedules import Scheduler, due_times
from naim_ray.serve.jobs.store import JobStore, now
from naim_ray.serve.monitoring.drift import Drift, Sample
from naim_ray.serve.problems import HttpError
from naim_ray.serve.releases import Releases

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_SILENT_SECONDS = 10


@dataclass
class Report:
    """What one gateway saw since its last report. Its size is bounded, in case the coordinator is down."""

    requests: Tally[tuple[str, str, int]] = field(default_factory=Tally)
    latencies: deque[tuple[str, float]] = field(default_factory=lambda: deque(maxlen=100_000))
    batches: Tally[int] = field(default_factory=Tally)
    rows: Tally[str] = field(default_factory=Tally)
    samples: deque[tuple[str, Sample]] = field(default_factory=lambda: deque(maxlen=256))

    def absorb(self, other: "Report") -> None:
        self.requests += other.requests
        self.batches += other.batches
        self.rows += other.rows
        self.latencies += other.latencies


def _gauge(name: str, about: str, labels: list[str], values: Mapping[Any, float | None]) -> Metric:
    """Return a gauge. A key of `values` is a tuple of label values, or the value of the only label."""
    family = GaugeMetricFamily(f"naim_{name}", about, labels=labels)
    for key, value in values.items():
        if value is not None:
            family.add_metric([key] if isinstance(key, str) else key, value)
    return family


class Metrics(Collector):
    def __init__(
        self,
        config: ServeConfig,
        jobs: JobStore,
        audits: AuditStore,
        scheduler: Scheduler,
        replicas: Callable[[], dict[str, int]],
    ) -> None:
        self._config, self._jobs, self._audits, self._scheduler = config, jobs, audits, scheduler
        self._replicas, self._releases, self._drift = replicas, Releases(str(config.state)), Drift()
        self._queues: dict[str, tuple[float, dict[str, int]]] = {}
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "naim_requests", "HTTP requests.", ["method", "route", "status"], registry=registry
        )
        self._latency = Histogram(
            "naim_request_seconds",
            "Latency of successful requests.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._batch = Histogram(
            "naim_batch_rows",
            "Rows in a predictor's batch.",
            buckets=[2**n for n in range(9)],
            registry=registry,
        )
        self._rows = Counter("naim_predictions", "Rows predicted over HTTP.", ["model"], registry=registry)
        registry.register(self)

    def add(self, gateway: str, report: Report, queues: dict[str, int]) -> None:
        fresh = time.monotonic() - _SILENT_SECONDS
        self._queues = {name: each for name, each in self._queues.items() if each[0] > fresh}
        self._queues[gateway] = (time.monotonic(), queues)
        for labels, count in report.requests.items():
            self._requests.labels(*labels).inc(count)
        for route, seconds in report.latencies:
            self._latency.labels(route).observe(seconds)
        for size in report.batches.elements():
            self._batch.observe(size)
        for model_id, count in report.rows.items():
            self._rows.labels(model_id).inc(count)
        for model_id, sample in report.samples:
            self._drift.add(model_id, sample)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        waiting: Tally[str] = Tally()
        for _, queues in list(self._queues.values()):
            waiting.update(queues)
        yield _gauge("queue", "Rows and paths in the gateways.", ["kind"], waiting)
        yield _gauge("replicas", "Running replicas.", ["deployment"], self._replicas())
        try:
            stored = [*self._served(), *self._job_counts(), *self._audit_results(now())]
        except Exception as error:  # the counts above matter most while storage is down
            HttpError.of(error)
            stored = []
        yield from stored
        yield _gauge("state_readable", "Whether the state folder can be read.", [], {(): float(bool(stored))})

    def _served(self) -> Iterator[Metric]:
        if self._config.model is None:
            return
        model = self._releases.model(self._releases.history()[-1])
        distances, far = self._drift.measure(model)
        yield _gauge("model_info", "The served model.", ["model"], {model.id: 1})
        about = "Total variation distance of recent rows from the training rows."
        yield _gauge("input_drift", about, ["column"], distances)
        yield _gauge("unfamiliar_images_ratio", "Recent images far from the training codes.", [], {(): far})

    def _job_counts(self) -> Iterator[Metric]:
        counts = Tally(job.state for job in self._jobs.all())
        yield _gauge("jobs", "Stored jobs.", ["state"], {state: counts[state] for state in get_args(State)})

    def _audit_results(self, moment: datetime) -> Iterator[Metric]:
        newest = self._audits.newest()
        findings: dict[tuple[str, ...], Finding] = {}
        ratios: dict[tuple[str, ...], Finding] = {}
        whole: dict[tuple[str, ...], float] = {}
        ages, overdue = {}, {}
        for schedule in self._config.schedules:
            if marks := self._scheduler.marks(schedule):
                last = newest.get(schedule.name)
                since = last.finished if last else marks[0]
                due = next(due_times(schedule, since), moment)
                ages[schedule.name] = (moment - since).total_seconds()
                overdue[schedule.name] = max(0, (moment - due).total_seconds())
                for name, each in (last.attributes | last.edits if last else {}).items():
                    findings[schedule.name, name] = each
                ratios |= {
                    (schedule.name, name): each for name, each in (last.impact_ratios if last else {}).items()
                }
                if last and last.verdict:
                    whole |= {
                        (schedule.name, each): float(last.verdict == each) for each in get_args(Verdict)
                    }
        labels = ["schedule", "attribute"]
        for name, part, about in (
            ("audit_effect", "effect", "The last audit's effect, on the link scale."),
            ("audit_effect_low", "low", "The lower end of its interval."),
            ("audit_effect_high", "high", "The upper end of its interval."),
        ):
            yield _gauge(name, about, labels, {key: getattr(each, part) for key, each in findings.items()})
        gaps = {key: each.gap.effect for key, each in findings.items() if each.gap}
        yield _gauge(
            "audit_gap", "The last audit's gap, in outcomes or in another model's scores.", labels, gaps
        )
        about = "The lowest impact ratio of a group in the last audit."
        yield _gauge("audit_impact_ratio", about, labels, {key: each.effect for key, each in ratios.items()})
        yield _gauge(
            "audit_outcome", "1 for the last audit's verdict as a whole.", ["schedule", "verdict"], whole
        )
        findings |= {(schedule, f"{name} (impact ratio)"): each for (schedule, name), each in ratios.items()}
        verdicts = {
            (*key, verdict): float(each.verdict == verdict)
            for key, each in findings.items()
            for verdict in get_args(Verdict)
        }
        yield _gauge("audit_verdict", "1 for the last audit's verdict.", [*labels, "verdict"], verdicts)
        about = "Time since the last finished audit, or else since the schedule began."
        yield _gauge("audit_last_success_age_seconds", about, ["schedule"], ages)
        about = "Time since an unfinished audit came due."
        yield _gauge("audit_overdue_seconds", about, ["schedule"], overdue)
