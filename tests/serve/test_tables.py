import threading

import pandas as pd
import pytest

from naim_ray.serve.jobs import tables
from naim_ray.serve.jobs.tables import TableFinder


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_tables_are_offered_nearest_first_and_none_from_outside_the_roots(tmp_path):
    root, second, outside = (tmp_path / name for name in ("root", "second", "outside"))
    touch(root, "b.CSV", "a/c.jsonl.gz", "parts/0.parquet", "parts/1.parquet", "hive/day=1/0.parquet")
    touch(root, "a.png", "run.json", ".hidden/t.csv", "_writing.csv", "state/jobs/predictions.csv")
    touch(tmp_path, "second/d.xlsx", "outside/secret.csv")
    (root / "link.csv").symlink_to(outside / "secret.csv")
    (root / "linked").symlink_to(outside)
    (root / "loop").symlink_to(root)
    found = TableFinder((str(root), str(second)), str(root / "state")).tables()
    parts = ["parts", "parts/0.parquet", "parts/1.parquet", "hive", "hive/day=1/0.parquet"]
    assert (found.tables, found.complete) == (["b.CSV", f"{second}/d.xlsx", "a/c.jsonl.gz", *parts], True)


@pytest.mark.parametrize("limit", ["MOST_TABLES", "MOST_FOLDERS", "MOST_NAMES"])
def test_a_search_stops_at_each_limit_and_says_so(tmp_path, monkeypatch, limit):
    touch(tmp_path, *(f"{'in/' * depth}t.csv" for depth in range(6)))
    monkeypatch.setattr(tables, limit, 3)
    found = TableFinder((str(tmp_path),), "/state").tables()
    assert found.tables[0] == "t.csv" and len(found.tables) <= 3 and not found.complete


def test_a_slow_folder_gives_what_was_found_and_is_not_read_twice_at_once(tmp_path, monkeypatch):
    touch(tmp_path, "t.csv", "slow/u.csv")
    entries, over, asked = tables._entries, threading.Event(), []

    def slowly(folder):
        if folder.endswith("slow"):
            asked.append(folder)
            over.wait(30)
        return entries(folder)

    monkeypatch.setattr(tables, "_entries", slowly)
    monkeypatch.setattr(tables, "SECONDS", 0.3)
    finder = TableFinder((str(tmp_path),), "/state")
    answers = [finder.tables(), finder.tables()]
    over.set()
    assert [(each.tables, each.complete) for each in answers] == [(["t.csv"], False)] * 2 and len(asked) == 1


def test_a_runs_own_files_are_not_offered_and_a_table_without_the_models_columns_is_marked(tmp_path):
    run = ["report.html", "metrics.json", "rows.parquet", "unusable_images.csv", "work/ray/tune/progress.csv"]
    touch(tmp_path / "run", *run, "work/codes-0123456789abcdef.parquet/part-000000.parquet")
    (tmp_path / "run" / "mine.csv").write_text("Größe;Photo 1\n1;a.png", encoding="utf-16")
    pd.DataFrame({"Größe": [1]}).to_parquet(tmp_path / "other.parquet")
    found = TableFinder((str(tmp_path),), "/state").tables(["Größe", "photo 1"])
    assert (found.tables, found.unsuited) == (["other.parquet", "run/mine.csv"], ["other.parquet"])
