"""The HTTP routes."""

import asyncio
import contextlib
import mimetypes
import uuid
from collections.abc import AsyncIterator, Iterator
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import FastAPI, Header, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from naim_ray.io import storage
from naim_ray.serve import messages as m
from naim_ray.serve.chart_messages import ChartAnswer, ChartRequest
from naim_ray.serve.deployments import predictions
from naim_ray.serve.http.gateway import Gateway
from naim_ray.serve.http.guards import MODEL_HEADER, Guard, refusal
from naim_ray.serve.http.links import Link, LinkRequest, signed
from naim_ray.serve.http.pages import add_pages
from naim_ray.serve.jobs.audit_store import REPORT, AuditStore
from naim_ray.serve.jobs.messages import (
    Audit,
    Audits,
    Job,
    JobRequest,
    Jobs,
    Schedules,
    State,
    Systems,
    Tables,
)
from naim_ray.serve.jobs.records import CURSOR_PATTERN
from naim_ray.serve.jobs.store import JobStore
from naim_ray.serve.problems import CODES, HttpError, to_json
from naim_ray.serve.trait_messages import Compared, CompareRequest, ExplainRequest, Explanation, TraitList

Id = Annotated[str, Path(description="The `id` of a job or audit.")]
Limit = Annotated[int, Query(ge=1, le=200, description="The most entries on a page.")]
Cursor = Annotated[str | None, Query(pattern=CURSOR_PATTERN, description="The `next` of the page before.")]
_ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": m.ErrorAnswer, "description": code} for status, code in CODES.items()
}
_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {"*/*": {}}, "description": "The file."}}
# A report holds users' text, so it gets an origin of its own, away from the explorer's token.
_SANDBOX = "sandbox allow-scripts; default-src 'unsafe-inline'; img-src data:"


def _json(body: bytes, model: str) -> Response:
    return Response(body, media_type="application/json", headers={MODEL_HEADER.decode(): model})


def _answer(found: dict[str, Any]) -> Response:
    return _json(to_json(found), found["model"])


async def _invalid(request: Request, error: Exception) -> Response:
    """Refuse an invalid request. Pydantic's own answer would repeat the input, including its images."""
    assert isinstance(error, RequestValidationError)
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return refusal(HttpError(400, f"The body is not JSON: {first['ctx']['error']}."))
    place = [str(part) for part in first["loc"]]
    problem = str(first["ctx"]["error"]) if first["type"] == "value_error" else f"{first['msg']}."
    if place[1:2] == ["rows"] and len(place) > 4:
        place = place[:4]
        problem = "a cell must be a number, a text, true, false, null, or a list of photos or numbers."
    return refusal(HttpError(422, f"{'.'.join(place)[:200]}: {problem[:500]}"))


async def _unrouted(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = refusal(HttpError(error.status_code, f"{error.detail}. The routes are listed at /docs."))
    response.headers.update(error.headers or {})
    return response


async def _refused(request: Request, error: Exception) -> Response:
    return refusal(HttpError.of(error))


def _chart(request: ChartRequest, described: bytes) -> bytes:
    from naim_ray.serve.http import charts  # a service that only predicts never loads Altair

    return charts.answer(request, described)


async def _download(path: str) -> Response:
    def chunks() -> Iterator[bytes]:
        with storage.open_input(path) as file:
            while chunk := file.read(1 << 20):
                yield chunk

    try:
        details = await asyncio.to_thread(storage.info, path)
    except (ValueError, OSError):  # a name that no file can have
        details = None
    if details is None or not details.is_file:
        raise HttpError(404, "There is no such file.")
    headers = {
        "content-security-policy": _SANDBOX,
        "content-length": str(details.size),
        # Neither a proxy's cache nor another site's log may keep a signed link.
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
    }
    media_type = mimetypes.guess_type(path)[0] or "application/octet-stream"
    return StreamingResponse(chunks(), 200, headers, media_type)


def _model_routes(app: FastAPI, gateway: Gateway) -> None:
    @app.post("/v1/predict", response_model=m.Predictions)
    async def predict(request: m.PredictRequest) -> Response:
        """Predict each row, and give the effects that add up to its prediction."""
        answer = await gateway.predict(predictions.Query(request.rows, request.traits, request.interval))
        return _json(answer.body, answer.model)

    @app.post("/v1/contrast", response_model=m.ContrastAnswer)
    async def contrast(request: m.ContrastRequest) -> Response:
        """Give the change in the prediction as one column goes from one value to another, with its interval."""
        return _answer(await gateway.contrast(request))

    @app.post("/v1/explain", response_model=Explanation)
    async def explain(request: ExplainRequest) -> Response:
        """Explain one photo: its effect and rank, its traits' parts, its map, and similar photos."""
        return _answer(await gateway.explain(request))

    @app.post("/v1/compare", response_model=Compared)
    async def compare(request: CompareRequest) -> Response:
        """Compare photos of one row: each difference from the first, with its interval and its named reasons."""
        return _answer(await gateway.compare(request))

    @app.get("/v1/traits", response_model=TraitList)
    async def traits(
        pictures: Annotated[bool, Query(description="Send the example photos too.")] = False,
    ) -> Response:
        """List the visual traits and their effects. The list is empty for a model that holds no traits."""
        return _answer(await gateway.traits(pictures))

    @app.post("/v1/interpolate", response_model=m.PathAnswer)
    async def interpolate(request: m.InterpolateRequest) -> Response:
        """Give the frames and effects on the straight line between two images' codes."""
        options = request.model_copy(update={"a": "", "b": ""})  # the images travel only once
        return _answer(await gateway.path({"a": request.a, "b": request.b}, options))

    @app.post("/v1/manipulate", response_model=m.PathAnswer)
    async def manipulate(request: m.ManipulateRequest) -> Response:
        """Give the frames and effects as one image moves along an attribute."""
        return _answer(await gateway.path({"image": request.image}, request.model_copy(update={"image": ""})))

    @app.get("/v1/model", response_model=m.ModelAnswer)
    async def model() -> Response:
        """Describe the served model's schema and effects, and the service's limits."""
        name = gateway.release.model
        return _json(await gateway.describe(), name)

    @app.post("/v1/charts", response_model=ChartAnswer)
    async def chart(request: ChartRequest) -> Response:
        """Give the Vega-Lite spec of a term, a prediction's waterfall, a path or a series of audits."""
        name = gateway.release.model
        described = b"" if request.kind == "trend" else await gateway.describe()
        return _json(await asyncio.to_thread(_chart, request, described), name)

    @app.put("/v1/model")
    async def roll(request: m.RollRequest) -> m.Rolled:
        """Check a new model, load it on every predictor, then switch to it. A refusal changes nothing."""
        return await gateway.roll(request.model, request.directions, request.examples)

    @app.post("/v1/model/rollback")
    async def rollback() -> m.Rolled:
        """Go back to the model that was served before."""
        return await gateway.rollback()


def _job_routes(app: FastAPI, gateway: Gateway) -> None:
    jobs = JobStore(str(gateway.config.state))

    @app.post(
        "/v1/jobs", status_code=202, responses={200: {"model": Job, "description": "This key's earlier job."}}
    )
    async def submit(
        request: JobRequest,
        response: Response,
        idempotency_key: Annotated[
            str, Header(max_length=200, description="Repeating a key adds no job.")
        ] = "",
    ) -> Job:
        """Predict, interpolate, shift or audit over a whole table."""
        job, new = await gateway.ask("submit", request, gateway.release, idempotency_key or uuid.uuid4().hex)
        response.status_code, response.headers["location"] = 202 if new else 200, f"/v1/jobs/{job.id}"
        return job

    @app.get("/v1/jobs")
    async def list_jobs(limit: Limit = 50, cursor: Cursor = None, state: State | None = None) -> Jobs:
        """List the jobs, newest first."""
        return await gateway.ask("jobs", limit, cursor, state)

    @app.get("/v1/tables")
    async def tables() -> Tables:
        """List the tables under the roots that a job could read, those in the shallowest folders first."""
        return await gateway.ask("tables", gateway.release)

    @app.get("/v1/jobs/{id}")
    async def job(id: Id) -> Job:
        """Give one job, with its progress and result."""
        return await gateway.ask("job", id)

    @app.post("/v1/jobs/{id}/cancel")
    async def cancel_job(id: Id) -> Job:
        """Stop an unfinished job. A finished one keeps its state and its results."""
        return await gateway.ask("cancel_job", id)

    @app.delete(
        "/v1/jobs/{id}", status_code=202, response_model=Job, responses={204: {"description": "Deleted."}}
    )
    async def delete_job(id: Id) -> Job | Response:
        """Cancel an unfinished job. Delete a finished one, with its outputs and stored codes."""
        return await gateway.ask("delete_job", id, repeatable=False) or Response(status_code=204)

    @app.get("/v1/jobs/{id}/files/{name:path}", response_class=Response, responses=_FILE)
    async def job_file(id: Id, name: str) -> Response:
        """Download one of a finished job's `files`, or `frames/<row>.png`."""
        found, parts = await gateway.ask("job", id), name.split("/")
        if parts[0] not in found.files or ".." in parts or "\\" in name:
            raise HttpError(
                404, f"Job {id} has no such file. It has: {', '.join(found.files) or 'none yet'}."
            )
        return await _download(jobs.folder(id, "out", name))


def _audit_routes(app: FastAPI, gateway: Gateway) -> None:
    audits = AuditStore(str(gateway.config.state))

    @app.get("/v1/systems")
    async def systems() -> Systems:
        """List the other people's models that an audit may name as its `system`."""
        return await gateway.ask("systems")

    @app.get("/v1/schedules")
    async def schedules() -> Schedules:
        """List the schedules, each with its next due time and how its last run went."""
        return await gateway.ask("schedules")

    @app.get("/v1/audits")
    async def list_audits(limit: Limit = 50, cursor: Cursor = None, schedule: str | None = None) -> Audits:
        """List the finished audits, starting with the one that finished last."""
        return await gateway.ask("audits", limit, cursor, schedule)

    @app.get("/v1/audits/{id}")
    async def audit(id: Id) -> Audit:
        """Give one audit, with its whole record."""
        return await gateway.ask("audit", id)

    @app.get("/v1/audits/{id}/report", response_class=Response, responses=_FILE)
    async def audit_report(id: Id) -> Response:
        """Download the audit's report, as one HTML file."""
        await gateway.ask("audit", id)
        return await _download(audits.folder(id, REPORT))

    @app.delete("/v1/audits/{id}", status_code=204)
    async def delete_audit(id: Id) -> None:
        """Delete an audit from the history."""
        await gateway.ask("delete_audit", id, repeatable=False)


def create_app(gateway: Gateway) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        heartbeat = asyncio.create_task(gateway.heartbeat())
        yield
        heartbeat.cancel()

    app = FastAPI(
        title="naim-ray",
        version=version("naim-ray"),
        description="If the service has a token, send it in the header `Authorization: Bearer TOKEN`.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=_ERRORS,
        lifespan=lifespan,
        exception_handlers={RequestValidationError: _invalid, HTTPException: _unrouted, HttpError: _refused},
    )
    for add_routes in (_model_routes, _job_routes, _audit_routes):
        add_routes(app, gateway)

    @app.post("/v1/links")
    async def link(request: LinkRequest) -> Link:
        """Sign a link that opens one report or one job's file without the token, for five minutes."""
        return signed(request.path, gateway.token)

    @app.get("/healthz")
    async def health() -> m.Health:
        """Answer with status 200 while a predictor answers, or else the coordinator of a service for audits."""
        return m.Health(**await gateway.health())

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """Give the metrics for Prometheus. Every gateway gives the whole service's figures."""
        await gateway.report()
        return Response(await gateway.ask("metrics"), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    add_pages(app)
    app.add_middleware(Guard, gateway=gateway, paths={getattr(route, "path", "") for route in app.routes})
    return app
