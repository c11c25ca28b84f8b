"""Markdown tables for the benchmarks' output."""

import argparse
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def print_chosen(
    about: str, measures: Iterable[Callable[[argparse.Namespace], Iterator[list]]], **more: int
) -> None:
    """Print the table of the measure that the command line names. It yields its header first.

    `more` holds further flags that take a number, with their defaults.
    """
    by_name = {each.__name__: each for each in measures}
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=by_name)
    for folder in ("data", "more", "work"):
        parser.add_argument(folder, type=Path, nargs="?")
    parser.add_argument("--sets", nargs="+")
    for flag, default in {"draws": None, "seed": 0, **more}.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    args = parser.parse_args()
    if args.work:
        args.work.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        rows = by_name[args.measure](args)
        print_table(next(rows), rows)
