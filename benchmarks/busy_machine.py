"""A whole run on an idle machine, and beside a process that keeps one core busy.

Run it with `make benchmark` on an idle machine. It exits 1 if the target is missed.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from against_harness import WORKLOADS, fetch_model, prepare, run_benchlock, shortened

TARGET = 2


def slowdown(name: str, items: int) -> float:
    workload = shortened(WORKLOADS[name], items)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(workload, folder)
        alone = run_benchlock(folder, *workload.arguments)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            try:
                beside = run_benchlock(folder, *workload.arguments)
            finally:
                rival.kill()
    ratio = beside.seconds / alone.seconds
    print(f"{name}: alone {alone}; beside a busy process {beside}: {ratio:.2f}x slower (target {TARGET}x)", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=["mmlu", "gsm8k"])
    parser.add_argument("--items", type=int, default=30)
    arguments = parser.parse_args()
    fetch_model()
    ratios = [slowdown(name, arguments.items) for name in arguments.only]
    sys.exit(0 if max(ratios) <= TARGET else 1)


if __name__ == "__main__":
    main()
