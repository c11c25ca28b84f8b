"""A small client for the service. It needs httpx alone."""

import base64
import os
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NotRequired, Self, TypedDict
from urllib.parse import quote

import httpx

from naim_ray.additive.records import Effects

if TYPE_CHECKING:
    from naim_ray.analysis.audit.record import AuditRecord
    from naim_ray.analysis.traits.one_photo import PhotoRecord
    from naim_ray.bundle.traits import TraitFindings

Image = bytes | os.PathLike[str]
"""An image file's bytes, or its `Path`."""


class Prediction(TypedDict):
    prediction: float | str
    intercept: float | dict[str, float]
    effects: dict[str, Any]
    low: NotRequired[float]
    high: NotRequired[float]
    probabilities: NotRequired[dict[str, float]]
    offset: NotRequired[float]
    traits: NotRequired[dict[str, Any]]
    warnings: NotRequired[list[str]]


class Predictions(TypedDict):
    model: str
    predictions: list[Prediction]


class ImagePath(TypedDict):
    model: str
    axis: str
    t: list[float]
    effect: list[float]
    reencoded_effect: list[float] | None
    far_from_training: list[bool]
    frame_kind: str
    shown: float | None
    frames: list[bytes] | None
    """PNG files."""


class Job(TypedDict):
    id: str
    kind: str
    state: Literal["queued", "running", "cancelling", "done", "failed", "cancelled"]
    model: str
    progress: dict[str, Any]
    result: dict[str, Any] | None
    files: list[str]
    error: str | None


class Rolled(TypedDict):
    model: str
    previous: str
    directions: bool
    directions_note: str | None


class ServedModel(TypedDict):
    model: str
    provider: str | None
    target: str
    family: str
    link: str
    classes: list[str]
    columns: list[dict[str, Any]]
    ranges: dict[str, list[float] | list[str]]
    image: dict[str, Any] | None
    blocks: list[dict[str, str]]
    attributes: list[str]
    directions: str | None
    directions_note: str | None
    traits: list[str]
    trait_slopes: dict[str, list[float]]
    effects: Effects
    effect_units: list[str]
    scale: dict[str, Any]
    highest_interval: float | None
    limits: dict[str, float]


class AuditEntry(TypedDict):
    id: str
    model: str
    schedule: str | None
    table: str
    finished: str
    verdict: Literal["pass", "fail", "inconclusive"] | None
    attributes: dict[str, dict[str, Any]]
    edits: dict[str, dict[str, Any]]
    scale: dict[str, Any] | None
    record: NotRequired["AuditRecord"]
    """Only from `audit`."""


class ScheduledRun(TypedDict):
    id: str
    due: str
    state: Literal["queued", "running", "cancelling", "done", "failed", "cancelled", "deleted"]
    finished: str | None
    verdict: Literal["pass", "fail", "inconclusive"] | None
    error: str | None


class ScheduleStatus(TypedDict):
    name: str
    cron: str
    timezone: str
    table: str
    next_due: str | None
    last_run: ScheduledRun | None
    error: str | None


class Tables(TypedDict):
    roots: list[str]
    tables: list[str]
    complete: bool


class ServiceError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(f"{status} {code}: {message}")
        self.status, self.code, self.message = status, code, message


def _value(value: Any) -> Any:
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        return [_value(each) for each in value]
    if isinstance(value, bytes | os.PathLike):
        return base64.b64encode(value if isinstance(value, bytes) else Path(value).read_bytes()).decode()
    if str(value) in ("nan", "NaT", "<NA>") and not isinstance(value, str):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value.item() if hasattr(value, "item") else value  # a NumPy scalar


class Client:
    """Calls that are safe to repeat are tried `retries` more times after a 429, 503 or lost connection."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        token: str | None = None,
        retries: int = 1,
        timeout: float = 630,
    ) -> None:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http, self._retries = httpx.Client(base_url=url, headers=headers, timeout=timeout), retries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def _send(self, method: str, path: str, repeatable: bool = True, **options: Any) -> httpx.Response:
        for left in range(self._retries if repeatable else 0, -1, -1):
            try:
                response = self._http.request(method, path, **options)
            except httpx.TransportError:
                if not left:
                    raise
                time.sleep(1)
                continue
            if response.status_code not in (429, 502, 503) or not left:
                break
            wait = response.headers.get("Retry-After", "")
            time.sleep(int(wait) if wait.isdigit() else 1)
        if response.is_success:
            return response
        try:
            error = response.json()["error"]
            raise ServiceError(response.status_code, error["code"], error["message"])
        except (ValueError, KeyError, TypeError):  # from a proxy in between
            raise ServiceError(response.status_code, "http", response.text[:200]) from None

    def _pages(self, name: str, **filters: str | None) -> Iterator[Any]:
        query = {key: value for key, value in filters.items() if value}
        while True:
            page = self._send("GET", f"/v1/{name}", params=query).json()
            yield from page[name]
            if not page["next"]:
                return
            query["cursor"] = page["next"]

    def _path(self, name: str, body: dict[str, Any]) -> ImagePath:
        path = self._send(
            "POST", f"/v1/{name}", json={key: _value(each) for key, each in body.items()}
        ).json()
        return path | {"frames": path["frames"] and [base64.b64decode(frame) for frame in path["frames"]]}

    def model(self) -> ServedModel:
        return self._send("GET", "/v1/model").json()

    def predict(
        self, rows: Iterable[Mapping[str, Any]], traits: bool = False, interval: float | None = None
    ) -> Predictions:
        """Each row maps columns to values, and the image column to an `Image`.

        With `interval`, a level such as 0.8, each prediction has `low` and `high`.
        """
        body: dict[str, Any] = {
            "rows": [{name: _value(value) for name, value in row.items()} for row in rows]
        }
        # An older service refuses a field that it does not know.
        body |= {"traits": True} if traits else {}
        body |= {} if interval is None else {"interval": float(interval)}
        return self._send("POST", "/v1/predict", json=body).json()

    def traits(self) -> "TraitFindings":
        return self._send("GET", "/v1/traits").json()

    def explain(self, image: Image, **options: Any) -> "PhotoRecord":
        """With `pictures=True` the answer also holds JPEG files, in base64."""
        return self._send(
            "POST", "/v1/explain", json={"image": _value(image), "pictures": False, **options}
        ).json()

    def interpolate(self, a: Image, b: Image, **options: Any) -> ImagePath:
        return self._path("interpolate", {"a": a, "b": b, **options})

    def manipulate(self, image: Image, attribute: str, **options: Any) -> ImagePath:
        return self._path("manipulate", {"image": image, "attribute": attribute, **options})

    def tables(self) -> Tables:
        return self._send("GET", "/v1/tables").json()

    def submit(self, kind: str, table: str | os.PathLike[str], key: str | None = None, **options: Any) -> Job:
        """`table` is a path as the service sees it. Submitting again with the same `key` starts nothing."""
        body = {"kind": kind, "table": os.fspath(table), **options}
        return self._send(
            "POST", "/v1/jobs", json=body, headers={"Idempotency-Key": key or uuid.uuid4().hex}
        ).json()

    def job(self, job_id: str) -> Job:
        return self._send("GET", f"/v1/jobs/{quote(job_id, safe='')}").json()

    def jobs(self, state: str | None = None) -> Iterator[Job]:
        """Newest first."""
        return self._pages("jobs", state=state)

    def wait(self, job_id: str, timeout: float = float("inf")) -> Job:
        """The job once it is done, failed or cancelled."""
        deadline = time.monotonic() + timeout
        while (job := self.job(job_id))["state"] not in ("done", "failed", "cancelled"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Job {job_id} is still {job['state']} after {timeout:g} seconds.")
            time.sleep(0.5)
        return job

    def cancel(self, job_id: str) -> Job:
        """Stop an unfinished job. A finished one keeps its state and its results."""
        return self._send("POST", f"/v1/jobs/{quote(job_id, safe='')}/cancel").json()

    def delete(self, job_id: str) -> None:
        """Cancel an unfinished job; delete a finished one with its outputs."""
        self._send("DELETE", f"/v1/jobs/{quote(job_id, safe='')}", repeatable=False)

    def download(self, job_id: str, name: str) -> bytes:
        return self._send("GET", f"/v1/jobs/{quote(job_id, safe='')}/files/{quote(name)}").content

    def audit(self, audit_id: str) -> AuditEntry:
        return self._send("GET", f"/v1/audits/{quote(audit_id, safe='')}").json()

    def audits(self, schedule: str | None = None) -> Iterator[AuditEntry]:
        """Newest first."""
        return self._pages("audits", schedule=schedule)

    def schedules(self) -> list[ScheduleStatus]:
        return self._send("GET", "/v1/schedules").json()["schedules"]

    def roll(
        self,
        model: str | os.PathLike[str],
        directions: str | None = None,
        examples: str | os.PathLike[str] | None = None,
    ) -> Rolled:
        """`examples` names the folder of the model's examples, where it does not lie beside the model."""
        body = {"model": os.fspath(model), "directions": directions}
        body |= {"examples": os.fspath(examples)} if examples else {}
        return self._send("PUT", "/v1/model", json=body).json()

    def rollback(self) -> Rolled:
        return self._send("POST", "/v1/model/rollback", repeatable=False).json()
