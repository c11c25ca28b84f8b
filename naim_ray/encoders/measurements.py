"""The plain properties of a picture that begin its code, such as its brightness and its share of green.

Stored encoders list their measurements by key. So the definition and the `spread` behind a key never change.
"""

from typing import NamedTuple


class Measurement(NamedTuple):
    name: str
    """The name of a trait that is this measurement."""
    low: str
    high: str
    """The words for either end, which complete "Compared with that photo, this one has …"."""
    spread: float
    """A typical standard deviation within one collection of photos."""
    needs_subject: bool = False
    """Whether the name is true only of photos that show a subject against a plain background."""


def _share(colour: str, spread: float) -> Measurement:
    return Measurement(f"the share of {colour}", f"less {colour}", f"more {colour}", spread)


def _of_subject(name: str, low: str, high: str, spread: float) -> Measurement:
    return Measurement(f"the subject's {name}", low, high, spread, needs_subject=True)


MEASUREMENTS = {
    "brightness": Measurement("brightness", "darker tones", "brighter tones", 0.1),
    "contrast": Measurement("contrast", "less contrast", "more contrast", 0.05),
    "saturation": Measurement("colourfulness", "more muted colours", "more vivid colours", 0.07),
    "warmth": Measurement("colour temperature", "cooler, bluer colours", "warmer, yellower colours", 0.07),
    "magenta_cast": Measurement("red against green", "less red, greener colours", "redder colours", 0.05),
    "variety": Measurement("variety of colours", "fewer different colours", "more different colours", 0.04),
    "sharpness": Measurement("sharpness", "more blur", "sharper detail", 0.2),
    "clutter": Measurement("clutter", "larger plain areas", "more edges and detail", 0.1),
    "upright_lines": Measurement("direction of lines", "more horizontal lines", "more vertical lines", 0.15),
    "symmetry": Measurement("symmetry", "less symmetry", "more symmetry", 0.2),
    "red": _share("red", 0.07),
    "orange": _share("orange", 0.07),
    "yellow": _share("yellow", 0.05),
    "green": _share("green", 0.1),
    "blue": _share("blue", 0.1),
    "purple": _share("purple", 0.07),
    "pink": _share("pink", 0.1),
    "brown": _share("brown or beige", 0.15),
    "black": _share("black", 0.12),
    "grey": _share("grey", 0.15),
    "white": _share("white", 0.15),
    "light_right": Measurement(
        "light from left to right", "more light on the left", "more light on the right", 0.1
    ),
    "light_top": Measurement(
        "light from bottom to top", "more light at the bottom", "more light at the top", 0.1
    ),
    "background": Measurement(
        "the background's brightness", "a darker background", "a lighter background", 0.15
    ),
    "plain_background": Measurement(
        "the background's plainness", "a more varied background", "a plainer background", 0.2
    ),
    "subject_size": _of_subject("size", "a smaller subject", "a larger subject", 0.1),
    "subject_brightness": _of_subject("brightness", "a darker subject", "a lighter subject", 0.15),
    "subject_right": _of_subject(
        "position, left to right", "the subject further left", "the subject further right", 0.08
    ),
    "subject_top": _of_subject(
        "position, bottom to top", "the subject lower down", "the subject higher up", 0.08
    ),
}
PLAIN_BACKGROUND = "plain_background"
