"""Times a process from outside, and prints tables."""

import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

BODYVEIL = [sys.executable, "-m", "bodyveil"]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    """Of the process itself, without its workers."""
    output: str


def timed(*command: object) -> Run:
    """Status 1 is a photo that failed, which counts like any other."""
    peak_mb = 0.0
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        while process.poll() is None:
            # Not getrusage, where a child's peak starts at its parent's.
            with suppress(OSError, TypeError):
                peak_mb = (
                    int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
                    / 1024
                )
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        complaint = errors.read()
        if process.returncode not in (0, 1) or "Traceback" in complaint or "bodyveil: " in complaint:
            raise RuntimeError(f"{command} failed:\n{complaint}")
        return Run(seconds, peak_mb, output.read())


def heading(*names: str) -> None:
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )
