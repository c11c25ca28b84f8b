"""Signed links that open one report or file for a short time, since a browser's tab cannot send the token."""

import hmac
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field

from naim_ray.serve.problems import HttpError
from naim_ray.settings import Settings

SECONDS = 300
_FILES = r"^/v1/(audits/[0-9A-Za-z-]+/report|jobs/[0-9A-Za-z-]+/files/[0-9A-Za-z_./-]+)$"


class LinkRequest(Settings):
    path: str = Field(
        pattern=_FILES,
        max_length=1000,
        description="`/v1/audits/{id}/report` or `/v1/jobs/{id}/files/{name}`.",
    )


class Link(BaseModel):
    url: str = Field(description="The path with its signature. Whoever has it can GET that one file.")
    expires: datetime | None = Field(description="`null` if the service has no token, and so signs nothing.")


def _signature(token: str, path: str, expires: str) -> str:
    return hmac.new(token.encode(), f"GET {path!a} {expires!a}".encode(), "sha256").hexdigest()


def signed(path: str, token: str | None, seconds: int = SECONDS) -> Link:
    """Return a signed link. It needs no stored state, so any gateway accepts it, and a new token invalidates it."""
    if not token:
        return Link(url=path, expires=None)
    expires = int(time.time()) + seconds
    url = f"{path}?expires={expires}&signature={_signature(token, path, str(expires))}"
    return Link(url=url, expires=datetime.fromtimestamp(expires, UTC))


def admits(path: str, query: bytes, token: str) -> bool:
    """Return whether the query carries this path's signature. An expired signature is refused."""
    given = dict(parse_qsl(query.decode("latin-1")))
    expires, signature = given.get("expires", ""), given.get("signature", "")
    if not hmac.compare_digest(signature.encode(), _signature(token, path, expires).encode()):
        return False
    if int(expires) < time.time():
        raise HttpError(401, "This link has expired. Open the file again from the explorer.")
    return True
