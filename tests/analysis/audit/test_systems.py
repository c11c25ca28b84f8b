"""A system that is not one of our models is audited through the protocol alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image

from benchmarks import planted
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.gap import Gap
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.record import read_audit
from naim_ray.analysis.audit.registry import SYSTEMS
from naim_ray.analysis.audit.system import AuditedSystem, Scores, SystemFacts
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.stats.intervals import Level
from naim_ray.workflows.audit import audit, write_audit_folder
from naim_ray.workflows.executor import Executor


@dataclass
class Function(AuditedSystem):
    """Scores each photo with a plain function of its pixels."""

    function: Callable[[np.ndarray], float]
    id = "stand-in"
    facts = SystemFacts("a Python function", target="appeal")

    @classmethod
    def open(cls, subject, config):
        return cls(subject) if callable(subject) else None

    def score(self, table, rows, photos, work, runner):
        return Scores(np.array([self.function(each) for each in photos.images.load(16)], float))


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setattr("naim_ray.analysis.audit.registry.SYSTEMS", [*SYSTEMS, Function])


@pytest.fixture
def photos():
    pixels = np.random.default_rng(0).integers(20, 180, (60, 16, 16, 3), np.uint8)
    return pd.DataFrame({"photo": list(map(Image.fromarray, pixels)), "shop": ["a", "b"] * 30})


def audited(function, photos, tmp_path):
    config = AuditConfig(edits=("brightness", "mirror"), threshold=0.1, subgroups=("shop",))
    table = Table.of(photos)
    table.config = table.config.replace(image="photo")
    return audit(AuditPlan(function, Directions.none(), config), table, Executor(str(tmp_path / "work")))


def test_a_function_that_prefers_bright_photos_fails_and_its_page_says_so(photos, tmp_path):
    write_audit_folder(audited(lambda pixels: pixels.mean() / 100, photos, tmp_path), str(tmp_path))
    record = read_audit(tmp_path)
    brightness, mirror = record["edits"].values()
    assert (record["model"], record["verdict"], mirror["verdict"]) == ("stand-in", "fail", "pass")
    assert brightness["effect"] == pytest.approx(0.3 * np.mean(list(photos["photo"])) / 100, rel=0.05)
    assert [each["verdict"] for each in brightness["subgroups"]] == ["fail", "fail"]

    report = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
    verdict = report.select_one("p.verdict")
    assert "Failed on the model's effect, which lies beyond the threshold for brightness." in verdict.text
    assert verdict.find_next_sibling().text.startswith(
        "On 60 rows, this audit tested how predictions of appeal respond to the photo edits brightness and mirror."
        "Making the photos 1.3 times as bright changes the average prediction by +0.29"
    )
    assert "a Python function" in report.text and len(report("img")) == 12


def test_a_function_that_ignores_the_photo_passes(photos, tmp_path):
    assert audited(lambda pixels: 1.0, photos, tmp_path).verdict == "pass"


def test_a_gap_in_outcomes_needs_no_model():
    people = planted.simulate(np.random.default_rng(0), 2000, 1, [1, 0, 0])
    rows = replace(people.audit_rows(), outcome=people.y - 0.5 * people.x[:, 0])
    gap = Gap(Function(np.mean), planted.directions_of(people), replace(planted.layout(3), outcome="appeal"))
    found = gap.estimates(gap.sums(rows, people.codes), Level(0.95, 3))
    assert [each["effect"] for each in found.values()] == pytest.approx([1, 0, 0], abs=0.05)


def test_directions_need_a_system_with_codes_and_an_unknown_kind_is_refused():
    directions = planted.directions_of(planted.simulate(np.random.default_rng(0), 200, 1, [1, 0, 0]))
    with pytest.raises(InputError, match="Directions cannot audit a Python function"):
        AuditPlan(np.mean, directions, AuditConfig())
    with pytest.raises(InputError, match="A str cannot be audited"):
        AuditPlan("box.py", Directions.none(), AuditConfig(edits=("grey",)))
