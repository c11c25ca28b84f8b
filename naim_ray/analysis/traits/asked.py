"""The worth of each of the user's phrases, whether or not the search would choose it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from naim_ray.additive.inputs import Codes
from naim_ray.analysis.traits.candidates import Candidate, scores_of
from naim_ray.analysis.traits.naming import Names
from naim_ray.analysis.traits.partialling import PartiallingOut
from naim_ray.analysis.traits.worth import Valued, value

_UNREAD = "SigLIP (traits.model), which reads phrases, was not at hand."
_IN_THE_COLUMNS = (
    "The columns already say nearly all about it, so photos with the same columns do not differ in it."
)


@dataclass(frozen=True)
class Answer:
    """A phrase's candidate and worth, or else the reason why it has none."""

    phrase: str
    candidate: Candidate | None = None
    valued: Valued | None = None
    reason: str | None = None


def answers(
    phrases: Sequence[str],
    names: Mapping[str, Names],
    controls: PartiallingOut,
    codes: Codes,
) -> list[Answer]:
    """Estimate each phrase's worth alone, at the same columns. Of several photo columns, use the clearest."""

    def answer(phrase: str, own: Names) -> Answer:
        if (description := own.description_of(phrase)) is None or description.problem:
            return Answer(phrase, reason=description.problem if description else _UNREAD)
        scores = scores_of([candidate := own.candidate(description)], codes)
        if not controls.is_identified(scores, controls.residualise(scores))[0]:
            return Answer(phrase, reason=_IN_THE_COLUMNS)
        return Answer(
            phrase, candidate, value(controls, codes, np.zeros(len(scores), int), [candidate], [])[0]
        )

    return [
        max(
            (answer(phrase, own) for own in names.values()),
            key=lambda e: e.valued.clarity if e.valued else -1,
        )
        for phrase in phrases
    ]
