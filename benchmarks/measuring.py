"""Wall time and peak memory of a whole process, and the data to measure on."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchlock_compiler.sources.mirror import Mirror

SAMPLES = Path(__file__).parents[1] / "tests" / "samples.yaml"


def sample_folder() -> Path:
    root = Mirror.read(SAMPLES).root
    if not root.is_dir():
        sys.exit(f"the sample data is missing: see `root` in {SAMPLES}")
    return root.resolve()


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_bytes / 2**20:,.0f} MiB"


def measure(command: list[str], folder: Path, expected_status: int = 0, **environment: str) -> Measurement:
    environment = {**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1", **environment}
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if os.waitstatus_to_exitcode(status) != expected_status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()[-3000:]}")
    return Measurement(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
