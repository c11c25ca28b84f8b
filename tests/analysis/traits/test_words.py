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
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.analysis.traits.naming import Names
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.phrases import VECTORS, read_phrases, vectors_of, vocabulary
from naim_ray.analysis.traits.words import read_words
from naim_ray.encoders.folder import PRETRAINED
from naim_ray.encoders.phrase_codes import phrase_codes

pytestmark = pytest.mark.long
PHRASES = [f"thing {number}" for number in range(400)]


@pytest.fixture
def names():
    """The code shows pools, and maps, for which there is no phrase. Maps suit "a watermark" a little better."""
    rng = np.random.default_rng(0)
    codes, similarity = rng.normal(size=(600, 12)).astype(np.float32), rng.normal(size=(600, len(PHRASES)))
    codes[:, 2] = np.arange(600) % 2
    columns = {
        "a pool": 2.5 * codes[:, 0],
        "a swimming pool": 2.4 * codes[:, 0] + 0.5 * similarity[:, 0],
        "a blue sofa": 0.8 * codes[:, 0],
        "a dry yard": -2 * codes[:, 0] + similarity[:, 1],
        "a watermark": 0.6 * codes[:, 1] - 2,
        "a garage": 3 * codes[:, 2],
        "a house": 0 * codes[:, 3],
        "a faint smell": 4 * similarity[:, 2],
    }
    similarity[:, : len(columns)] = np.transpose(list(columns.values())) + rng.normal(
        0, 0.1, (600, len(columns))
    )
    similarity[:, 6] = np.sort(similarity[:, np.arange(len(PHRASES)) != 6], axis=1)[:, -29:].mean(axis=1) + 2
    phrases = [*columns, *PHRASES[len(columns) :]]
    photos = {"image": DistinctPhotos("image", None, np.arange(600), codes, np.arange(600))}
    offered = dict.fromkeys(phrases, False)
    words = read_words(photos, lambda _, at: 0.02 * similarity[at], phrases, set(phrases), offered, 400)
    return Names(photos["image"], [], words["image"])


def test_a_name_must_fit_its_top_photos_and_set_them_apart_from_the_others(names):
    found = {each.description.text: each for each in names.candidates()}
    assert {"a pool", "a garage"} < set(found) and not {"a watermark", "a house", "a faint smell"} & set(
        found
    )
    assert found["a pool"].weights[0] == pytest.approx(1, abs=0.1)


def test_each_phrase_without_a_worth_has_its_own_reason(names):
    problems = {each.text: each.problem for each in names.descriptions}
    assert problems["a pool"] is None and "Hardly any" in problems["a watermark"]
    assert "about equally well" in problems["a house"] and "encoder hardly sees" in problems["a faint smell"]


def test_both_ends_are_named_and_a_synonym_must_show_in_the_top_photos(names):
    named = names.named(next(each for each in names.candidates() if each.description.text == "a pool"))
    assert (named.ends, named.synonyms) == (("a dry yard", "a pool"), ["a swimming pool"])


def test_two_kinds_of_photo_are_named_for_the_kind_that_a_phrase_fits(names):
    no_garage = Candidate("image", np.eye(13)[12] - np.eye(13)[2], two_valued=True)
    garage = names.named(names.described(no_garage))
    assert (garage.name, garage.trait.weights[2]) == ("a garage", 1)
    assert names.described(Candidate("image", np.eye(13)[1], two_valued=True)).description is None


def test_the_stored_vectors_are_those_of_the_vocabulary_and_the_default_model():
    with np.load(VECTORS) as stored:
        assert (
            list(stored["phrases"]) == vocabulary() and stored["source"] == PRETRAINED[TraitsConfig().model]
        )
        np.testing.assert_allclose(np.linalg.norm(stored["vectors"].astype(float), axis=1), 1, atol=1e-2)


def test_the_vocabulary_names_no_protected_trait():
    protected = r"""\b(wom[ae]n|m[ae]n|girls?|boys?|(fe)?male|asian|african|caucasian|latin[oa]|(black|white|old|young)
    \s(person|people)|skin\s(tone|colou?r)|muslim|christian|jewish|hindu|hijab|turban|church|mosque|disabled|wheelchair
    |pregnant|obese|overweight|elderly|ill|sick|cancer|gay)\b"""
    assert len(vocabulary()) > 900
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


def test_without_the_hub_only_measurements_name_traits_and_the_run_says_why(marked, tmp_path, monkeypatch):
    (tmp_path / "p.txt").write_text("a red square")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("NAIM_CACHE", str(tmp_path / "cache"))
    fit = """import sys, pandas, naim_ray
frame = pandas.read_csv(sys.argv[1])
model = naim_ray.NAIMRegressor("photo", autoencoder=sys.argv[2], traits={"phrases": sys.argv[3]})
print(*model.fit(frame.drop(columns="y"), frame["y"]).traits_["name"], *model.asked_["reason"], sep=";")"""
    command = [sys.executable, "-c", fit, marked.table, marked.encoder, tmp_path / "p.txt"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (
        done.stdout.startswith("more different colours;cooler, bluer colours;SigLIP")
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
    kitchen, giraffe = estimator.asked_.itertuples()
    assert first["effect"] > 0 and kitchen.low > 0 and "seem to show it" in giraffe.reason
    source, some = PRETRAINED[TraitsConfig().model], vocabulary()[::100]
    np.testing.assert_allclose(vectors_of(source, some), phrase_codes(source, some), atol=1e-3)
