"""Run `naim predict`, with the same flags, through `ray job submit -- python jobs/predict.py`."""

import sys

from naim_ray.cli import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
