"""Run `naim pretrain`, with the same flags, through `ray job submit -- python jobs/pretrain.py`."""

import sys

from naim_ray.cli import main

if __name__ == "__main__":
    sys.exit(main(["pretrain", *sys.argv[1:]]))
