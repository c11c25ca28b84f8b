"""The explorer and the API reference, which load nothing from anywhere else."""

import asyncio
import subprocess
import sys
from functools import cache
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

STATIC = Path(__file__).parents[1] / "explorer"
_REPORT_SCRIPT = Path(__file__).parents[2] / "report" / "templates" / "report.js"
_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@cache
def _vega() -> bytes:
    """Return Vega, Vega-Lite and vega-embed as one script, from the copies that draw the reports.

    Bundling holds the interpreter's lock for seconds, which would stall every prediction, so a subprocess does it.
    """
    return subprocess.run([sys.executable, "-P", "-c", _BUNDLE], capture_output=True, check=True).stdout


def add_pages(app: FastAPI) -> None:
    bundling = asyncio.Lock()

    @app.get("/", include_in_schema=False)
    async def explorer() -> FileResponse:
        return FileResponse(STATIC / "explorer.html")

    @app.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(STATIC / "reference.html")

    @app.get("/static/report.js", include_in_schema=False)
    async def report_script() -> FileResponse:
        """Serve the reports' script, which shows a chart's values and searches tables."""
        return FileResponse(_REPORT_SCRIPT)

    @app.get("/static/vega.js", include_in_schema=False)
    async def vega() -> Response:
        async with bundling:
            script = await asyncio.to_thread(_vega)
        return Response(script, media_type="text/javascript", headers={"cache-control": "max-age=3600"})

    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount("/static", StaticFiles(directory=STATIC))
