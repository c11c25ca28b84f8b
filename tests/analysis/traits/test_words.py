"""Phrases as candidates and as names. A table of planted similarities stands in for SigLIP, except at the end."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from naim_ray import InputError, NAIMRegressor
from naim_ray.analysis.traits.candidates import Candidate
from naim_ray.analysis.traits.naming import name_traits
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.phrases import read_phrases, vocabulary
from naim_ray.analysis.traits.words import Words

pytestmark = pytest.mark.long
PHRASES = ["a pool", "a watermark", *(f"thing {number}" for number in range(200))]


@pytest.fixture
def words():
    """The code shows pools, and maps, for which there is no phrase. Maps suit "a watermark" a little better."""
    rng = np.random.default_rng(0)
    codes, similarity = rng.normal(size=(600, 12)).astype(np.float32), rng.normal(size=(600, len(PHRASES)))
    similarity[:, 0] = 2.5 * codes[:, 0] + 0.3 * similarity[:, 0]
    similarity[:, 1] = 0.6 * codes[:, 1] + 0.1 * similarity[:, 1] - 2
    photos = {"image": DistinctPhotos("image", None, np.arange(600), codes)}
    offered = dict.fromkeys(PHRASES, False)
    return photos, Words(photos, lambda _, places: similarity[places], PHRASES, PHRASES, offered, 400)


def test_a_phrase_that_only_ranks_the_photos_is_no_candidate(words):
    [found] = words[1].candidates("image")
    assert found.phrase == "a pool" and found.weights[0] == pytest.approx(1, abs=0.1)


def test_a_trait_is_named_only_by_a_phrase_that_fits_its_top_photos(words):
    no_pool, maps = Candidate("image", -np.eye(13)[0]), Candidate("image", np.eye(13)[1])
    pool, unnamed = name_traits([no_pool, maps], *words)
    assert (pool.name, pool.trait.weights[0]) == ("a pool", 1)
    assert unnamed.name is None


def test_a_trait_that_half_of_the_photos_have_is_named():
    rng = np.random.default_rng(0)
    codes, similarity = rng.normal(size=(600, 12)).astype(np.float32), rng.normal(size=(600, len(PHRASES)))
    codes[:, 0] = np.arange(600) % 2
    similarity[:, 0] = 2.2 * codes[:, 0] + 0.1 * similarity[:, 0]
    photos = {"image": DistinctPhotos("image", None, np.arange(600), codes)}
    words = Words(photos, lambda _, at: similarity[at], PHRASES, PHRASES, dict.fromkeys(PHRASES, False), 400)
    assert words.names(Candidate("image", np.eye(13)[0], two_valued=True)) == ["a pool"]


def test_the_vocabulary_names_no_protected_trait():
    protected = r"""\b(wom[ae]n|m[ae]n|girls?|boys?|(fe)?male|asian|african|caucasian|latin[oa]|(black|white|old|young)
    \s(person|people)|skin\s(tone|colou?r)|muslim|christian|jewish|hindu|hijab|turban|church|mosque|disabled|wheelchair
    |pregnant|obese|overweight|elderly|ill|sick|cancer|gay)\b"""
    assert len(vocabulary()) > 400
    assert [
        phrase for phrase in vocabulary() if re.search(protected, phrase, re.VERBOSE | re.IGNORECASE)
    ] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_phrases_are_read_as_editors_and_spreadsheets_save_them(tmp_path, encoding):
    typed = '# mine\r\n a  café terrace \r\n\r\n"a big, old tree"\r\nA café terrace\r\n'
    (tmp_path / "p.txt").write_bytes(typed.encode(encoding))
    assert read_phrases(str(tmp_path / "p.txt")) == ["a café terrace", "a big, old tree"]


def test_a_phrase_may_hold_the_joiners_that_scripts_and_emoji_need(tmp_path):
    (tmp_path / "p.txt").write_text(phrase := "a cook \U0001f9d1\u200d\U0001f373", encoding="utf-8")
    assert read_phrases(str(tmp_path / "p.txt")) == [phrase]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "0 phrases"), ("a\nRest", "line 2"), ("a" * 201, "at most 200"), ("a\x1b[1mb", "plain text")],
)
def test_bad_phrases_are_refused(tmp_path, text, message):
    (tmp_path / "p.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_phrases(str(tmp_path / "p.txt"))


def test_without_the_hub_traits_are_unnamed_and_the_run_says_why(marked, tmp_path, monkeypatch):
    (tmp_path / "p.txt").write_text("a red square")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("NAIM_CACHE", str(tmp_path / "cache"))
    fit = """import sys, pandas, naim_ray
frame = pandas.read_csv(sys.argv[1])
model = naim_ray.NAIMRegressor("photo", autoencoder=sys.argv[2], traits={"phrases": sys.argv[3]})
print(*model.fit(frame.drop(columns="y"), frame["y"]).traits_["name"], sep=",")"""
    command = [sys.executable, "-c", fit, marked.table, marked.encoder, tmp_path / "p.txt"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (
        done.stdout.startswith("unnamed 1,unnamed 2")
        and "SigLIP (traits.model) is not at hand" in done.stderr
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_siglip_names_what_was_planted_on_real_photos(shared, tmp_path):
    rooms = pd.read_csv(shared / "data/rooms/table.csv")[:120]
    files = [
        str(Path(shared, "data/rooms", name))
        for room in ("kitchen", "frontal")
        for name in rooms[f"{room}_photo"]
    ]
    frame, is_kitchen = pd.DataFrame({"photo": files, "x": np.arange(240) % 7}), np.arange(240) < 120
    (tmp_path / "p.txt").write_text("a fitted kitchen with cupboards\na giraffe")
    estimator = NAIMRegressor("photo", traits={"phrases": str(tmp_path / "p.txt"), "vocabulary": False})
    estimator.fit(frame, is_kitchen + np.random.default_rng(0).normal(0, 0.3, 240))
    notes = " ".join(estimator.model_.traits.findings["notes"])
    if "not at hand" in notes:
        pytest.skip(notes)
    first = estimator.traits_.iloc[0]
    assert (first["name"], first["named_by"], first["confirmed"]) == (
        "a fitted kitchen with cupboards",
        "model",
        True,
    )
    assert first["effect"] > 0 and "a giraffe" in notes
