"""How texts and tags become a vocabulary, and what stays out of it."""

import pickle

import numpy as np
import pandas as pd
import pytest

from naim_ray import NAIMRegressor, load
from naim_ray.additive.config import AdditiveConfig
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.schema import infer_schema
from naim_ray.data.tables.table import Table
from naim_ray.data.word_breaking import words_of
from naim_ray.data.words import Vocabulary
from naim_ray.datasets.dataset import prepare
from naim_ray.datasets.splitting import split_dataset

PARTS = ["frame", "wheel", "saddle", "chain", "bell", "basket", "lamp", "pedal", "brake", "gear", "rack"]
GENRES = ["Action", "Comedy", "Drama", "Film Noir", "Horror", "Sci-Fi", "War", "Western"]


def descriptions(count, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(PARTS, 6)) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Great👍🏽👍 ★ ❤️", ["great", "👍", "👍", "★", "❤"]),
        ('<a href="x.html">caf&#233;</a><script>var a</script>&amp;bar<!-- c -->', ["café", "bar"]),
        ("&lt;b&gt;bold&lt;/b&gt; 3 < 4", ["bold", "3", "4"]),
        ("كِتَاب كتـاب שָׁלוֹם", ["كتاب", "كتاب", "שלום"]),
        ("İSTANBUL istanbul KIZ kız", ["istanbul", "istanbul", "kiz", "kiz"]),
        ("北京大学生活", ["北京", "大学", "生活"]),
        ("ห้องใหม่สวย", ["ห้อง", "ใหม่", "สวย"]),
        ("नया घर", ["नया", "घर"]),
        (
            "Fahr\u00adrad sea_view isn’t 3.5 end.Next \ud83d",
            ["fahrrad", "sea", "view", "isn't", "3.5", "end", "next"],
        ),
        ("größe".encode(), ["grösse"]),
    ],
)
def test_words_are_found_in_any_script_and_spelling(text, words):
    assert list(filter(None, words_of(text))) == words


def test_a_stored_vocabulary_keeps_its_way_of_parting_words():
    stored = {"texts": 9, "words": {"br": 2, "isn": 2, "😍": 2}, "pieces": {}}
    vocabulary = Vocabulary.parse(stored)
    assert vocabulary.model_dump() == stored
    unpickled = Vocabulary.__new__(Vocabulary)
    unpickled.__setstate__(vocabulary.__getstate__() | {"__dict__": stored})
    for each in (vocabulary, unpickled):
        assert each.encode(["<br>isn't 😍"]).indices.tolist() == [1, 2]


def test_a_negated_word_has_its_own_effect_and_the_parts_still_add_up():
    rng = np.random.default_rng(0)
    negated, praised = rng.integers(0, 2, (2, 500))
    verdicts = np.char.add(np.where(negated, "nicht ", ""), np.where(praised, "gut", "schlecht"))
    frame = pd.DataFrame({"review": np.char.add(np.char.add(descriptions(500), ". "), verdicts)})
    truth = (negated != praised).astype(float)
    model = NAIMRegressor(text="review").fit(frame[:400], truth[:400] + rng.normal(0, 0.1, 400))
    assert np.std(model.predict(frame[400:]) - truth[400:]) < 0.1
    parts = model.parts(frame[400:], "review")
    assert {"nicht gut", "nicht schlecht"} <= set(parts["part"])
    np.testing.assert_allclose(
        parts.groupby("row")["effect"].sum(), model.effects(frame[400:])["review"], atol=1e-5
    )


@pytest.mark.parametrize(
    ("groups", "copied", "is_held"),
    [
        ([0, 1, 2, 3, 4, 4], False, True),
        ([0, 1, 2, 3, 3, 3], False, False),
        ([0, 1, 2, 3, 4, 5], True, False),
        ([0, 1, 2, 3, 4, 4], True, True),
    ],
)
def test_a_word_needs_five_groups(groups, copied, is_held):
    marked = ["Bell", "bell!", "BELL", " bell", "bell.", "bell"] if copied else descriptions(6, seed=1)
    texts = [f"call zyxq: {text}" for text in marked] + descriptions(100)
    vocabulary = Vocabulary.of(texts, np.r_[groups, 10 + np.arange(100)])
    found = ["zyxq" in vocabulary.words, "call zyxq" in vocabulary.words, "zyx" in vocabulary.pieces]
    assert found == [is_held] * 3


def test_a_stock_text_of_many_rows_is_learned_and_a_few_copies_are_not():
    texts = ["red bike", "blue car"] * 20 + ["ring zyxq"] * 19
    assert {word for word in Vocabulary.of(texts).words if " " not in word} == {"red", "blue", "bike", "car"}


@pytest.fixture
def sellers():
    """Three sellers of ten adverts each sign with one phone number and one address."""
    frame = pd.DataFrame({"advert": descriptions(300), "seller": np.arange(300) // 10})
    frame.loc[:29, "advert"] += " 07700900461 quixby@example.org"
    return frame.assign(
        price=frame["advert"].str.count("lamp") + np.random.default_rng(0).normal(0, 0.1, 300)
    )


def test_contact_details_of_a_few_groups_are_in_no_vocabulary(sellers):
    X, y = sellers[["advert"]], sellers["price"]
    table = Table.of(sellers, DataConfig(target="price", text=("advert",), group="seller", folds=3))
    split = split_dataset(prepare(table, AdditiveConfig())[0], "unused")
    schemas = [
        NAIMRegressor(text="advert").fit(X, y, groups=sellers["seller"]).model_.schema,
        NAIMRegressor(text="advert", data={"group": "seller"})
        .fit(sellers.drop(columns="price"), y)
        .model_.schema,
        *(each.dataset.schema for each in (split, *split.tests())),
    ]
    for schema in schemas:
        assert "lamp" in schema.block("advert").vocabulary.words
        assert not [part for part in (b"0770", b"0461", b"quix", b"exam") if part in pickle.dumps(schema)]


def test_a_text_with_no_common_word_is_told(sellers):
    with pytest.warns(UserWarning) as warned:
        NAIMRegressor(text="advert").fit(sellers[["advert"]], sellers["price"], groups=sellers["seller"] % 4)
    assert any('no word of "advert"' in str(each.message) for each in warned)


def genre_lists(count):
    rng = np.random.default_rng(0)
    return [sorted(rng.choice(GENRES, rng.integers(1, 5), replace=False).tolist()) for _ in range(count)]


def test_each_tag_has_its_own_effect_also_in_a_new_combination(tmp_path):
    lists, worth = genre_lists(500), dict(zip(GENRES, np.linspace(-1, 2, 8), strict=True))
    y = [sum(map(worth.get, each)) for each in lists] + np.random.default_rng(1).normal(0, 0.1, 500)
    with pytest.warns(UserWarning, match='"genres" is read as tags'):
        NAIMRegressor().fit(pd.DataFrame({"genres": map("|".join, lists)}), y).save(tmp_path / "model")
    new = pd.DataFrame({"genres": ["|".join(GENRES), "western | FILM NOIR", ["Western", "Film Noir"]]})
    expected = [sum(worth.values()), *[worth["Western"] + worth["Film Noir"]] * 2]
    np.testing.assert_allclose(load(tmp_path / "model").predict(new), expected, atol=0.1)


@pytest.mark.parametrize("spell", ["; ".join, ",".join, str])
def test_tags_are_recognised_unless_the_column_is_declared_categorical(spell):
    frame = pd.DataFrame({"genres": map(spell, genre_lists(300))})
    assert set(infer_schema(frame).block("genres").vocabulary.words) == {each.lower() for each in GENRES}
    assert not infer_schema(Table.of(frame, DataConfig(categorical=("genres",)))).blocks


def test_a_place_with_its_region_is_a_category():
    places = [f"{town}ton, {region}" for town in PARTS for region in "ABCDEF"]
    assert len(infer_schema(pd.DataFrame({"place": places * 4})).columns[0].levels) == 66


@pytest.mark.parametrize(
    ("name", "cells", "settings", "kind"),
    [
        ("zipcode", [98101, 10001], {}, "categorical"),
        ("HomePostalCode", [2100.0, 8000.0], {}, "categorical"),
        ("area", ["02134", "98101"], {}, "categorical"),
        ("zip", [98101, 10001], {"numeric": ["zip"]}, "numeric"),
        ("zip_population", [98101, 10001], {}, "numeric"),
        ("month", ["01", "11"], {}, "numeric"),
    ],
)
def test_postal_codes_are_categories_and_the_user_is_told(name, cells, settings, kind):
    table = Table.of(pd.DataFrame({name: cells * 20}), DataConfig.parse(settings))
    assert infer_schema(table).columns[0].kind == kind
    assert any("postal codes" in warning for warning in table.warnings) == (kind == "categorical")
