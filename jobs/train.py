"""Run `naim train` through `ray job submit -- python jobs/train.py`. With no table, it trains the demo."""

import sys

from naim_ray.cli import main

if __name__ == "__main__":
    flags = sys.argv[1:]
    only_demo_flags = all(
        flag.split("=")[0] in ("--out", "--set", "--rows") for flag in flags if flag.startswith("--")
    )
    names_table = any("run.table" in flag for flag in flags)
    sys.exit(main(["demo" if only_demo_flags and not names_table else "train", *flags]))
