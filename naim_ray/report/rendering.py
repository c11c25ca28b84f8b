"""Rendering a chart as JSON, SVG or PNG. vl-convert includes Vega and a font, and is not allowed to fetch anything."""

import re
import sys
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import psutil
import vl_convert
from markupsafe import Markup

from naim_ray.progress import say

if TYPE_CHECKING:
    from naim_ray.report.marks import Chart

_PNG_SCALE = 1.5
_ADDRESS_SPACE = 72 << 30
"""vl-convert's JavaScript engine reserves 64 GiB of address space as it starts, and aborts the process if it cannot."""
_NOT_DRAWN = "Charts cannot be drawn under this process's limit on address space (ulimit -v)."
_TEXT_WIDTH, _LINE_LENGTH, _LINE_HEIGHT = 360, 58, 15


@cache
def can_draw() -> bool:
    """Return whether vl-convert can start in this process, and say once if it cannot."""
    if sys.platform != "linux":
        return True
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0]
    if limit == psutil.RLIM_INFINITY or limit - process.memory_info().vms > _ADDRESS_SPACE:
        return True
    say(f"{_NOT_DRAWN} Their values are listed instead. To draw them, run `naim explain` without that limit.")
    return False


def _readouts(part: Any) -> Iterator[str]:
    """Yield the texts that pointing at a chart would show, from any part of its spec."""
    if isinstance(part, dict) and "readout" in part:
        yield part["readout"]
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _readouts(each)


def _as_text(chart: "Chart") -> str:
    """Return an SVG picture that lists the chart's values."""
    texts = [f"{chart.description}.", *_readouts(spec(chart)), _NOT_DRAWN]
    lines = [line for text in texts for line in textwrap.wrap(text, _LINE_LENGTH)]
    shown = (
        Markup('<text y="{}">{}</text>').format(at * _LINE_HEIGHT, each) for at, each in enumerate(lines, 1)
    )
    frame = Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}">'
        '<rect width="{0}" height="{1}" fill="white"/><g font-family="Arial, sans-serif" font-size="12">{2}</g></svg>'
    )
    return str(frame.format(_TEXT_WIDTH, (len(lines) + 1) * _LINE_HEIGHT, Markup("").join(shown)))


def spec(chart: "Chart") -> dict[str, Any]:
    """Return the Vega-Lite spec with its data. It is not validated here, which is slow, but in the tests."""
    return chart.to_dict(validate=False)


def svg(chart: "Chart") -> str:
    return vl_convert.vegalite_to_svg(spec(chart), allowed_base_urls=[]) if can_draw() else _as_text(chart)


def inline_svg(chart: "Chart") -> Markup:
    """Return the chart as SVG for an HTML page, which sets its size. Vega has escaped the text."""
    opening, _, rest = svg(chart).partition(">")
    box = opening.partition('viewBox="')[2].partition('"')[0]
    start = Markup('<svg viewBox="{}" role="img" aria-label="{}">').format(box, chart.description)
    return start + Markup(rest)


def with_tooltips(drawn: str) -> str:
    """Give each mark of an SVG its readout as a title, which a browser shows on hovering without any script."""
    return re.sub(
        r'<path aria-label="([^"]*)"([^>]*)/>',
        r'<path\2 pointer-events="all"><title>\1</title></path>',
        drawn,
    )


def png(chart: "Chart") -> bytes:
    return vl_convert.svg_to_png(svg(chart), scale=_PNG_SCALE)
