"""The time of `naim demo` here and in another checkout, one after the other on an idle machine.

python -m benchmarks.demo OTHER_CHECKOUT
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.report import print_table


def seconds(checkout: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        own = {"PYTHONPATH": str(checkout.resolve()), "NAIM_CACHE": os.path.join(folder, "cache")}
        started = time.perf_counter()
        command = [sys.executable, "-m", "naim_ray.cli", "demo", "--out", "demo"]
        subprocess.run(command, cwd=folder, env=os.environ | own, check=True, stdout=sys.stderr)
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path)
    here, other = seconds(Path(__file__).parents[1]), seconds(parser.parse_args().other)
    print_table(
        ["Here", "Other checkout", "Ratio"], [[f"{here:.0f} s", f"{other:.0f} s", f"{here / other:.2f}"]]
    )


if __name__ == "__main__":
    main()
