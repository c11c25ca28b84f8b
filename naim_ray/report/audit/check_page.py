"""The page on which a person checks a sample of photos, with one key for each. It is one file and needs no server."""

import base64
import hashlib
from dataclasses import dataclass

import jinja2
from markupsafe import Markup

from naim_ray.analysis.audit.phrases import KIND, VERSION, Phrases, SampledPhoto
from naim_ray.io import storage

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("naim_ray.report.audit"), autoescape=True)


@dataclass(frozen=True, repr=False)
class CheckPage:
    """The photos to check. The page shows no scores, because they would sway the answers."""

    phrases: Phrases
    photos: list[SampledPhoto]
    pictures: list[bytes]
    """The photos, as JPEG files."""

    def html(self) -> str:
        script = Markup(_TEMPLATES.get_template("checks.js").render())
        photos = [each.model_dump() for each in self.photos]
        content = {
            "id": storage.fingerprint(self.phrases, photos),
            "attributes": list(self.phrases.items()),
            "record": {"format": f"naim-ray/{KIND}", "format_version": VERSION, "photos": photos},
            "pictures": [base64.b64encode(each).decode() for each in self.pictures],
        }
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        return _TEMPLATES.get_template("checks.html").render(content=content, script=script, digest=digest)

    def save(self, path: storage.PathLike) -> None:
        """Write the page, to be opened in a browser."""
        storage.write_bytes(path, self.html().encode())

    def __repr__(self) -> str:
        return f"<{len(self.photos):,} photos to check: save() the page, and open it in a browser>"
