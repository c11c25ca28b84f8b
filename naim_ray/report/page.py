"""One self-contained HTML page, put together from sections. Whatever is not `Markup` is escaped."""

import base64
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import jinja2
import numpy as np
from markupsafe import Markup

from naim_ray.data.images.decoding import to_png
from naim_ray.io import storage
from naim_ray.report import rendering

if TYPE_CHECKING:
    from naim_ray.report.marks import Chart

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("naim_ray.report"), autoescape=True)
_ON_LINK = Markup('<div class="on-link">')


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Markup]


def text(words: str) -> Markup:
    return Markup("<p>{}</p>").format(words)


def note(words: str) -> Markup:
    return Markup('<p class="note">{}</p>').format(words)


def noted(value: str, small: str) -> Markup:
    """Return a table's cell with a second, smaller line."""
    return Markup("{}<small>{}</small>").format(value, small)


def verdict(kind: str | None, words: str, tag: str = "span") -> Markup:
    """Mark words as a pass, a fail or an inconclusive result, by a sign as well as a colour."""
    sign = {"pass": "✔ ", "fail": "✘ ", "inconclusive": "? "}.get(kind or "", "")
    return Markup('<{0} class="verdict {1}">{2}{3}</{0}>').format(tag, kind or "", sign, words)


def switched(views: Iterable[Markup]) -> Markup:
    """Show the first view, in the user's units. The page's switch swaps it for any second, on the link scale."""
    first, *second = views
    if not second:
        return first
    return Markup('<div class="in-units">{}</div>{}{}</div>').format(first, _ON_LINK, second[0])


def folded(summary: str, content: Markup, first: str = "") -> Markup:
    return Markup("<details><summary>{}</summary>{}<div>{}</div></details>").format(summary, first, content)


def searchable(summary: str, tables: Markup) -> Markup:
    """Fold tables away, under a box that searches their first column."""
    box = Markup('<input type="search" placeholder="Search" aria-label="Search: {}">').format(summary)
    return folded(summary, tables, box)


def lead(words: str) -> Markup:
    return Markup('<p class="lead">{}</p>').format(words)


def lead_list(words: str, items: Iterable[str]) -> Markup:
    return Markup('<div class="lead">{}{}</div>').format(words, bullets(items))


def heading(words: str) -> Markup:
    return Markup("<h3>{}</h3>").format(words)


def bullets(items: Iterable[str]) -> Markup:
    return Markup("<ul>{}</ul>").format(Markup("").join(Markup("<li>{}</li>").format(item) for item in items))


def warnings_section(warnings: Sequence[str]) -> list[Section]:
    """Return a list that holds the section of warnings, or an empty one if there are none."""
    box = Markup('<div class="warnings">{}</div>').format(bullets(warnings))
    return [Section("Warnings", [box])] if warnings else []


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    def row(cells: Sequence[object], tag: str) -> Markup:
        return Markup("<tr>{}</tr>").format(
            Markup("").join(Markup(f"<{tag}>{{}}</{tag}>").format(c) for c in cells)
        )

    return Markup("<table><thead>{}</thead><tbody>{}</tbody></table>").format(
        row(header, "th"), Markup("").join(row(r, "td") for r in rows)
    )


def facts(entries: Mapping[str, str]) -> Markup:
    rows = (Markup('<tr><th scope="row">{}</th><td>{}</td></tr>').format(*each) for each in entries.items())
    return Markup('<table class="facts">{}</table>').format(Markup("").join(rows))


def figure(content: "Markup | Chart", title: str = "", caption: str = "") -> Markup:
    drawn = content if isinstance(content, Markup) else rendering.inline_svg(content)
    return Markup("<figure><b>{}</b>{}<figcaption>{}</figcaption></figure>").format(title, drawn, caption)


def grid(figures: Iterable[Markup]) -> Markup:
    return Markup('<div class="grid">{}</div>').format(Markup("").join(figures))


def png_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def image(png: bytes, description: str) -> Markup:
    return Markup('<img src="{}" alt="{}">').format(png_uri(png), description)


def wide_image(png: bytes, description: str) -> Markup:
    """Show an image that scrolls sideways on a narrow screen, where shrinking would make its text unreadable."""
    return Markup('<div class="wide">{}</div>').format(image(png, description))


def strip(pictures: np.ndarray, captions: Sequence[str]) -> Markup:
    """Show small pictures in a row, each above its caption."""
    cells = (
        figure(image(to_png(each), caption), "", caption)
        for each, caption in zip(pictures, captions, strict=True)
    )
    return Markup('<div class="strip">{}</div>').format(Markup("").join(cells))


def _photos(jpegs: Sequence[bytes], title: str, captions: Sequence[str]) -> Markup:
    return Markup("").join(
        Markup(
            '<figure><img src="data:image/jpeg;base64,{}" alt="{}"><figcaption>{}</figcaption></figure>'
        ).format(base64.b64encode(jpeg).decode(), f"{number} of {len(jpegs)}. {title}", caption)
        for number, (jpeg, caption) in enumerate(zip(jpegs, captions or [""] * len(jpegs), strict=True), 1)
    )


def gallery(jpegs: Sequence[bytes], title: str, captions: Sequence[str] = ()) -> Markup:
    """Show photos side by side, as large as the page allows."""
    return Markup('<div class="gallery"><p>{}</p><div>{}</div></div>').format(
        title, _photos(jpegs, title, captions)
    )


def pairs(left: Sequence[bytes], right: Sequence[bytes], title: str, captions: tuple[str, str]) -> Markup:
    """Show each photo in `left` beside its partner in `right`."""
    cells = Markup("").join(
        Markup("<div>{}</div>").format(_photos(both, f"Pair {number}.", captions))
        for number, both in enumerate(zip(left, right, strict=True), 1)
    )
    return Markup('<div class="gallery pairs"><p>{}</p><div>{}</div></div>').format(title, cells)


@dataclass(frozen=True)
class Page:
    """A report. A notebook shows it, and `save` writes it as one HTML file that loads nothing."""

    title: str
    subtitle: str
    sections: Sequence[Section]
    findings: Sequence[str] = ()
    """A few sentences with which the page opens."""
    if_photos: str = ""
    """What to tell the reader at the top, if the page shows any photo."""

    def html(self) -> str:
        blocks = [block for section in self.sections for block in section.blocks]
        script = Markup(_TEMPLATES.get_template("report.js").render())
        return _TEMPLATES.get_template("report.html").render(
            **vars(self),
            script=script,
            digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            has_switch=any(_ON_LINK in block for block in blocks),
            has_photos=any("<img" in block for block in blocks),
        )

    def save(self, path: storage.PathLike) -> None:
        storage.write_bytes(path, self.html().encode(errors="replace"))

    def __repr__(self) -> str:
        return f"<Page: {self.title}>"

    def _repr_html_(self) -> str:
        frame = (
            '<iframe sandbox="allow-scripts" title="{}" style="width: 100%; height: 720px; border: '
            '0" srcdoc="{}"></iframe>'
        )
        # Without a base of its own, a link to a section would load the notebook into the frame.
        framed = self.html().replace("<head>", '<head><base href="about:srcdoc">', 1)
        return str(Markup(frame).format(self.title, framed))


class Displayed(ABC):
    """A result that a notebook shows as its page."""

    @abstractmethod
    def page(self) -> Page: ...

    def save(self, path: storage.PathLike) -> None:
        """Write its page, as one HTML file that loads nothing."""
        self.page().save(path)

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()


def write_page(path: str, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    Page(title, subtitle, sections).save(path)
