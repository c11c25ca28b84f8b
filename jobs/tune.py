"""Run `naim tune`, with the same flags, through `ray job submit -- python jobs/tune.py`."""

import sys

from naim_ray.cli import main

if __name__ == "__main__":
    sys.exit(main(["tune", *sys.argv[1:]]))
