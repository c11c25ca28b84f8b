"""What a command prints to a log: a few lines of progress, then its findings and where its results are."""

import re

import pytest

from naim_ray.cli import main


@pytest.fixture
def printed(capsys):
    """Run a command, and return its progress and its summary as lists of lines."""

    def run(*flags):
        main([str(flag) for flag in flags])
        summary, progress = (each.splitlines() for each in capsys.readouterr())
        assert len(set(progress)) == len(progress) and not re.search(r"\b0 of |per cent", "\n".join(progress))
        return [line for line in progress if line.endswith("...")], summary

    return run


def test_training_names_each_activity_once_and_ends_with_its_findings(printed, marked, tmp_path):
    marked.frame[:300].assign(y=marked.y).to_csv(table := tmp_path / "t.csv", index=False)
    flags = ("--table", table, "--target", "y", "--image", "photo", "--autoencoder", marked.encoder)
    progress, summary = printed(
        "train", *flags, "--set", "traits.vocabulary=false", "--out", tmp_path / "run"
    )
    assert progress == ["Checking images...", "Encoding images...", "Fitting..."]
    assert summary[-2:] == [f"Model: {tmp_path}/run/model", f"Report: {tmp_path}/run/report.html"]
    assert len(summary) <= 20 and "RMSE" in summary[0] and any("leading terms" in line for line in summary)


def test_an_audit_ends_with_each_finding_and_the_verdict(printed, marked, tmp_path):
    flags = ("--edits", "grey", "--threshold", 100, "--set", "audit.edit_rows=40", "--out", tmp_path)
    progress, (finding, *rest) = printed("audit", marked.model, "--table", marked.table, *flags)
    assert progress == ["Auditing..."] and finding.startswith("Turning the photos grey changes the average")
    assert rest == [
        "Passed on the model's effect, which lies within the threshold for grey.",
        f"Report: {tmp_path}/report.html",
    ]


def test_prediction_says_how_many_rows_it_wrote_and_where(printed, marked, tmp_path):
    marked.frame[:30].to_csv(table := tmp_path / "t.csv", index=False)
    progress, summary = printed("predict", marked.model, "--table", table, "--out", tmp_path / "p.csv")
    assert progress == ["Encoding images..."]
    assert summary == [
        "Made 30 predictions of y, each with its terms' effects.",
        f"Predictions: {tmp_path}/p.csv",
    ]
