"""An HTTP endpoint as a scorer. It is sent what naim-ray's own `POST /v1/predict` takes."""

import base64
import io
import json
import os
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, ClassVar, Self

import httpx
import pandas as pd
from PIL import Image

from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.scorers.base import Score, Scorer, Unavailable
from naim_ray.scorers.config import ScorerConfig
from naim_ray.scorers.secrets import without_secrets

_REFUSALS = (
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.NOT_FOUND,
    HTTPStatus.METHOD_NOT_ALLOWED,
)
_LATER = (408, 429, 502, 503, 504)
_SAVING: dict[str, dict[str, int]] = {"png": {"compress_level": 1}, "jpeg": {"quality": 95, "subsampling": 0}}


def _within(answer: Any, names: tuple[str, ...]) -> Any:
    """Return an object's field of one of these names, or anything else as it is."""
    if not isinstance(answer, dict):
        return answer
    for name in set(names) & answer.keys():
        return answer[name]
    raise ValueError(f"the answer has an object without the field {' or '.join(names)}")


class Endpoint(Scorer):
    defaults: ClassVar[dict[str, Any]] = {"budget": 20_000, "batch": 8, "rate": 10}

    def __init__(self, url: str, config: ScorerConfig) -> None:
        super().__init__(config)
        self.description = f"the endpoint {without_secrets(url.partition('?')[0])}"
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            raise InputError(f"The address of {self.description} is no valid URL.") from None
        self.checksum = storage.fingerprint(
            str(self._url.copy_with(userinfo=b"")), config.field, config.format
        )
        # It is read here, because a cluster's workers do not have the caller's environment.
        self._token = os.environ.get(config.token_variable, "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise InputError(
                f"The token in {config.token_variable} has characters that a header cannot hold."
            )

    @classmethod
    def open(cls, subject: object, config: ScorerConfig, output: str | None) -> Self | None:
        is_url = isinstance(subject, str) and subject.lower().startswith(("http://", "https://"))
        return cls(str(subject), config) if is_url else None

    def columns(self, names: Sequence[str]) -> Sequence[str]:
        """Outcomes and protected attributes must not leave this machine unasked, so the default is none."""
        return self.config.columns or ()

    def may_have_changed(self, since: float) -> bool:
        return True

    def _encoded(self, image: Image.Image) -> str:
        image.save(file := io.BytesIO(), self.config.format, **_SAVING[self.config.format])
        return base64.b64encode(file.getvalue()).decode()

    def _post(self, client: httpx.Client, body: dict[str, Any]) -> httpx.Response:
        try:
            response = client.post(self._url, json=body)
        except httpx.TransportError as error:
            raise Unavailable(type(error).__name__) from None
        if (status := response.status_code) in _REFUSALS or response.is_redirect:
            raise InputError(
                f"The answer of {self.description} has the status {status}. Check the URL, and the token in "
                f"{self.config.token_variable}. A redirect is not followed."
            )
        if status in _LATER:
            pause = response.headers.get("retry-after", "")
            raise Unavailable(f"status {status}", float(pause) if pause.isdecimal() else 0)
        if not response.is_success:  # the body is not shown, as it may repeat the request
            raise ValueError(f"status {status}")
        return response

    def load(self) -> Score:
        name, config = self.config.token_header, self.config
        token = f"Bearer {self._token}" if name.lower() == "authorization" else self._token
        client = httpx.Client(headers={name: token} if self._token else {}, timeout=config.timeout)

        def score(images: list[Image.Image], rows: pd.DataFrame) -> list[Any]:
            cells = json.loads(rows.to_json(orient="records", date_format="iso", double_precision=15))
            sent = [
                row | {config.field: self._encoded(image)}
                for row, image in zip(cells or [{}] * len(images), images, strict=True)
            ]
            answers = _within(self._post(client, {"rows": sent}).json(), ("scores", "predictions"))
            return [_within(each, ("score", "prediction")) for each in answers]

        return score
