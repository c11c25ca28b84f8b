import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from naim_ray.cli.flags import build_parser
from naim_ray.config import load_config
from naim_ray.io import manifest
from scripts import api_page
from scripts.settings_page import page
from tests.support.ray import ray_head

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(path, language=r"\w*"):
    return re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.DOTALL | re.MULTILINE)


def commands(path):
    lines = (line for block in blocks(path) for line in block.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"(\.venv/bin/)?naim ", line)]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_every_command_has_real_flags_and_settings_and_every_link_leads_somewhere(path):
    for flags in commands(path):
        args = build_parser().parse_args(flags)
        load_config(None, args.set, {key: value for key, value in vars(args).items() if "." in key})
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", path.read_text()):
        assert (target := path.parent / (name or path.name)).exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    linked = {index.parent / name for name in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(index.parent.rglob("*.md")) - {index} <= linked


def test_the_yaml_in_the_readme_and_the_guides_holds_real_settings(tmp_path):
    for name in ("README.md", "docs/how-to/tune.md", "docs/how-to/serve.md"):
        texts = blocks(ROOT / name, "yaml")
        assert texts
        for text in texts:
            (tmp_path / "c.yaml").write_text(text)
            load_config(str(tmp_path / "c.yaml"))


def test_the_configuration_page_is_current_and_its_example_loads(tmp_path):
    assert (ROOT / "docs/reference/configuration.md").read_text() == page(), "run scripts/settings_page.py"
    (tmp_path / "c.yaml").write_text(blocks(ROOT / "docs/reference/configuration.md", "yaml")[0])
    assert load_config(str(tmp_path / "c.yaml")).tune.space["dropout"].high == 0.3


def test_the_api_reference_is_current():
    assert (ROOT / "docs/reference/api.md").read_text() == api_page.page(), "run scripts/api_page.py"


def test_the_architecture_page_names_every_part_of_the_package():
    named = set(re.findall(r"`(\w+)(?:\.py|/)`", (ROOT / "docs/architecture.md").read_text()))
    assert {path.stem for path in (ROOT / "naim_ray").glob("[a-z]*") if path.name != "py.typed"} <= named


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_manuals_commands_run_in_order(tiny, tmp_path):
    """Run the guides on generated squares, with a tiny encoder in a folder named `dinov2-small`."""
    rows = pd.read_csv(tiny.table)
    rows = rows.assign(photo=[str(tiny.folder / name) for name in rows["image"]], host=rows["owner"])
    rows = rows.assign(
        price=100 + 20 * rows["y"], bedrooms=(rows["x1"] * 4).round(), room_type=rows["x3"] > 0.5
    )
    rows[["price", "photo", "host", "bedrooms", "room_type"]].to_csv(tmp_path / "listings.csv", index=False)
    ads = rows.assign(
        front=rows["photo"], back=list(rows["photo"]), title="room for " + rows["host"].astype(str)
    )
    ads[["price", "front", "back", "title"]].to_csv(tmp_path / "ads.csv", index=False)
    rows.assign(smiling=rows["right"], glasses=rows["low"])[["photo", "smiling", "glasses"]].to_csv(
        tmp_path / "labels.csv"
    )
    for name, photo in zip(("a.jpg", "b.jpg", "c.jpg"), rows["photo"], strict=False):
        Image.open(photo).save(tmp_path / name)
    (tmp_path / "phrases.txt").write_text("a square on the right")
    manifest.copy_sealed(tiny.autoencoder, tmp_path / "dinov2-small")
    with ray_head() as cluster:
        for flags in (
            each
            for name in ("train", "read", "tune", "edit", "evaluate", "traits", "estimate", "audit")
            for each in commands(ROOT / f"docs/how-to/{name}.md")
        ):
            environment = (
                cluster.driver_environment if flags[0] in ("train", "tune", "traits", "remedy") else None
            )
            done = subprocess.run(
                ["naim", *flags], cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert done.returncode == (3 if flags[0] == "audit" else 0), done.stderr
    for name in ("python", "estimate"):
        program = blocks(ROOT / f"docs/how-to/{name}.md", "python")[0]
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_the_guide_to_auditing_any_model_runs(tiny, tmp_path):
    rows, guide = pd.read_csv(tiny.table), ROOT / "docs/how-to/audit-any-model.md"
    rows = rows.assign(photo=[str(tiny.folder / name) for name in rows["image"]], role=rows["x3"] > 0.5)
    rows = rows.assign(
        gender=rows["right"], age_band=rows["low"], score=rows["x1"], hired=rows["x2"] < rows["x1"]
    )
    rows.to_csv(tmp_path / "applicants.csv", index=False)
    (tmp_path / "box.py").write_text(blocks(guide, "python")[0])
    manifest.copy_sealed(tiny.autoencoder, tmp_path / "dinov2-small")
    for flags in commands(guide):
        done = subprocess.run(["naim", *flags], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode in (0, 3, 4), done.stderr
    assert (tmp_path / "runs/called/audit.json").exists() and (tmp_path / "for-vendor/scores.csv").exists()
    subprocess.run([sys.executable, "-c", "\n".join(blocks(guide, "python"))], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_the_tutorial_runs(tiny, tmp_path):
    """Run the tutorial on generated squares, whose columns are named like the houses'."""
    rows, folder = pd.read_csv(tiny.table), tmp_path / "houses"
    shutil.copytree(tiny.images, folder / "images")
    sizes = {"sqft": 3000 * rows["x1"], "bed": (6 * rows["x2"]).round(), "bath": (4 * rows["x3"]).round()}
    rows = rows.assign(**sizes, price=1e6 + 1e5 * rows["y"], city=rows["low"], house=rows.index // 3)
    rows.to_csv(folder / "table.csv", index=False)
    manifest.copy_sealed(tiny.autoencoder, tmp_path / "dinov2-small")
    program = "\n".join(blocks(ROOT / "docs/tutorial.md", "python"))
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "houses.onnx").exists()
