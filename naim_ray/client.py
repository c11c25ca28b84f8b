"""A client for the service. It imports neither Ray nor torch."""

import base64
import os
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self
from urllib.parse import quote

import httpx

from naim_ray.serve import messages
from naim_ray.serve.jobs import messages as job_messages

if TYPE_CHECKING:
    from naim_ray.analysis.traits.one_photo import PhotoRecord
    from naim_ray.bundle.traits import TraitFindings

Image = bytes | os.PathLike[str]
"""An image file's bytes, or its `Path`."""

# A result is the service's JSON as a plain dictionary. The message named beside it defines its keys.
Json = dict[str, Any]
ServedModel = Annotated[Json, messages.ModelAnswer]
Predictions = Annotated[Json, messages.Predictions]
Contrast = Annotated[Json, messages.ContrastAnswer]
ImagePath = Annotated[Json, messages.PathAnswer]
"""The client decodes its `frames` into the bytes of PNG files."""
Rolled = Annotated[Json, messages.Rolled]
Tables = Annotated[Json, job_messages.Tables]
Job = Annotated[Json, job_messages.Job]
AuditEntry = Annotated[Json, job_messages.AuditSummary]
ScheduleStatus = Annotated[Json, job_messages.ScheduleStatus]


class ServiceError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(f"{status} {code}: {message}")
        self.status, self.code, self.message = status, code, message


def _to_json(value: Any) -> Any:
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        return [_to_json(each) for each in value]
    if isinstance(value, bytes | os.PathLike):
        return base64.b64encode(value if isinstance(value, bytes) else Path(value).read_bytes()).decode()
    if str(value) in ("nan", "NaT", "<NA>") and not isinstance(value, str):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value.item() if hasattr(value, "item") else value  # a NumPy scalar


def _item(collection: str, item_id: str) -> str:
    return f"/v1/{collection}/{quote(item_id, safe='')}"


class Client:
    """A connection to the service. A call that is safe to repeat is retried after a 429, 503 or lost connection."""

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
        except (ValueError, KeyError, TypeError):  # the answer came from a proxy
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
        body = {key: _to_json(each) for key, each in body.items()}
        path = self._send("POST", f"/v1/{name}", json=body).json()
        return path | {"frames": path["frames"] and [base64.b64decode(frame) for frame in path["frames"]]}

    def model(self) -> ServedModel:
        return self._send("GET", "/v1/model").json()

    def predict(
        self, rows: Iterable[Mapping[str, Any]], traits: bool = False, interval: float | None = None
    ) -> Predictions:
        """Predict `rows`, each of which maps the columns to values, and an image column to an `Image`.

        With `interval`, a level such as 0.8, each prediction has `low` and `high`.
        """
        body: Json = {"rows": [{name: _to_json(value) for name, value in row.items()} for row in rows]}
        # Unused options are left out, because an older service refuses a field that it does not know.
        if traits:
            body["traits"] = True
        if interval is not None:
            body["interval"] = float(interval)
        return self._send("POST", "/v1/predict", json=body).json()

    def contrast(self, column: str, a: Any, b: Any, output: str | None = None) -> Contrast:
        """Return the change in the prediction as a column goes from `a` to `b`, with its interval."""
        body = {"column": column, "a": _to_json(a), "b": _to_json(b), "output": output}
        return self._send("POST", "/v1/contrast", json=body).json()

    def traits(self) -> "TraitFindings":
        return self._send("GET", "/v1/traits").json()

    def explain(self, image: Image, **options: Any) -> "PhotoRecord":
        """Explain one photo's effect. With `pictures=True` the answer also holds JPEG files, in base64."""
        body = {"image": _to_json(image), "pictures": False, **options}
        return self._send("POST", "/v1/explain", json=body).json()

    def compare(self, images: Iterable[Image], row: Mapping[str, Any] | None = None, **options: Any) -> Json:
        """Compare the first photo with each other one. The answer's `against` has each `difference` and its reasons."""
        cells = row and {name: _to_json(value) for name, value in row.items()}
        body = {"images": list(map(_to_json, images)), "row": cells, **options}
        return self._send("POST", "/v1/compare", json=body).json()

    def interpolate(self, a: Image, b: Image, **options: Any) -> ImagePath:
        return self._path("interpolate", {"a": a, "b": b, **options})

    def manipulate(self, image: Image, attribute: str, **options: Any) -> ImagePath:
        return self._path("manipulate", {"image": image, "attribute": attribute, **options})

    def tables(self) -> Tables:
        return self._send("GET", "/v1/tables").json()

    def submit(self, kind: str, table: str | os.PathLike[str], key: str | None = None, **options: Any) -> Job:
        """Start a job on `table`, a path as the service sees it. Repeating a `key` starts no second job."""
        body = {"kind": kind, "table": os.fspath(table), **options}
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        return self._send("POST", "/v1/jobs", json=body, headers=headers).json()

    def job(self, job_id: str) -> Job:
        return self._send("GET", _item("jobs", job_id)).json()

    def jobs(self, state: str | None = None) -> Iterator[Job]:
        """List the jobs, newest first."""
        return self._pages("jobs", state=state)

    def wait(self, job_id: str, timeout: float = float("inf")) -> Job:
        """Return the job once it is done, failed or cancelled."""
        deadline = time.monotonic() + timeout
        while (job := self.job(job_id))["state"] not in ("done", "failed", "cancelled"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Job {job_id} is still {job['state']} after {timeout:g} seconds.")
            time.sleep(0.5)
        return job

    def cancel(self, job_id: str) -> Job:
        """Stop an unfinished job. A finished one keeps its state and its results."""
        return self._send("POST", f"{_item('jobs', job_id)}/cancel").json()

    def delete(self, job_id: str) -> None:
        """Cancel an unfinished job, or delete a finished one with its outputs."""
        self._send("DELETE", _item("jobs", job_id), repeatable=False)

    def download(self, job_id: str, name: str) -> bytes:
        return self._send("GET", f"{_item('jobs', job_id)}/files/{quote(name)}").content

    def audit(self, audit_id: str) -> AuditEntry:
        """Return one audit, with its whole `record`."""
        return self._send("GET", _item("audits", audit_id)).json()

    def audits(self, schedule: str | None = None) -> Iterator[AuditEntry]:
        """List the audits, starting with the one that finished last."""
        return self._pages("audits", schedule=schedule)

    def systems(self) -> list[Json]:
        """List the other people's models that `submit("audit", table, system=NAME)` may name."""
        return self._send("GET", "/v1/systems").json()["systems"]

    def schedules(self) -> list[ScheduleStatus]:
        return self._send("GET", "/v1/schedules").json()["schedules"]

    def roll(
        self,
        model: str | os.PathLike[str],
        directions: str | None = None,
        examples: str | os.PathLike[str] | None = None,
    ) -> Rolled:
        """Serve another model. `examples` names the folder of its examples, if that is not beside the model."""
        body = {"model": os.fspath(model), "directions": directions}
        if examples:
            body["examples"] = os.fspath(examples)
        return self._send("PUT", "/v1/model", json=body).json()

    def rollback(self) -> Rolled:
        return self._send("POST", "/v1/model/rollback", repeatable=False).json()
