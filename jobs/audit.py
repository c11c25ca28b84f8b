"""Run `naim audit`, with the same flags, through `ray job submit -- python jobs/audit.py`."""

import sys

from naim_ray.cli import main

if __name__ == "__main__":
    sys.exit(main(["audit", *sys.argv[1:]]))
