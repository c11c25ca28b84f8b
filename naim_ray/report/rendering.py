"""A chart as JSON, SVG or PNG. vl-convert carries Vega and a font within it, and may fetch nothing."""

import re
from typing import TYPE_CHECKING, Any

import vl_convert
from markupsafe import Markup

if TYPE_CHECKING:
    from naim_ray.report.marks import Chart

_PNG_SCALE = 1.5


def spec(chart: "Chart") -> dict[str, Any]:
    """The Vega-Lite spec, with its data. Tests check specs against the schema; here that would only cost time."""
    return chart.to_dict(validate=False)


def svg(chart: "Chart") -> str:
    return vl_convert.vegalite_to_svg(spec(chart), allowed_base_urls=[])


def inline_svg(chart: "Chart") -> Markup:
    """For an HTML page, which gives it its size. Vega has escaped the text."""
    opening, _, rest = svg(chart).partition(">")
    box = opening.partition('viewBox="')[2].partition('"')[0]
    return Markup('<svg viewBox="{}" role="img" aria-label="{}">').format(box, chart.description) + Markup(
        rest
    )


def with_tooltips(drawn: str) -> str:
    """The SVG with each mark's readout as its title, which a browser shows on hovering with no script."""
    return re.sub(
        r'<path aria-label="([^"]*)"([^>]*)/>',
        r'<path\2 pointer-events="all"><title>\1</title></path>',
        drawn,
    )


def png(chart: "Chart") -> bytes:
    return vl_convert.svg_to_png(svg(chart), scale=_PNG_SCALE)
