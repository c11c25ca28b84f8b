"""Run `naim estimate`, with the same flags, through `ray job submit -- python jobs/estimate.py`."""

import sys

from naim_ray.cli import main

if __name__ == "__main__":
    sys.exit(main(["estimate", *sys.argv[1:]]))
