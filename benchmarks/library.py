"""Whole libraries: python -m benchmarks.library speedup|memory|resume PHOTO_FOLDER"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from bodyveil.photos.folders import find_photos
from bodyveil.protection.batch import Batch
from bodyveil.protection.settings import Settings
from bodyveil.protection.workers.choose import InProcess
from bodyveil.protection.workers.job import Answer, Job, run


def library(photos: list[Path], count: int, folder: Path) -> Path:
    """`count` copies, a hundred to a folder, going round `photos` if there are too few."""
    for number, photo in enumerate(islice(cycle(photos), count)):
        target = folder / f"{number // 100:04}" / f"{number:06}{photo.suffix}"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo, target)
    return folder


def protect(source: Path, output: Path, *options: str) -> Iterator[tuple[dict, psutil.Process]]:
    """Runs the command. Yields each result with its process."""
    command = [sys.executable, "-m", "bodyveil", "protect", source, "-o", output, "--json", *options]
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        for line in process.stdout:
            yield json.loads(line), process


def speedup(photos: list[Path], count: int, strength: str, scratch: Path) -> None:
    source, rates = library(photos, count, scratch / "in"), []
    for workers in (1, 2):
        start = time.perf_counter()
        results = protect(source, scratch / f"out{workers}", f"--workers={workers}", f"--strength={strength}")
        statuses = Counter(result["status"] for result, _ in results)
        rates.append(count / (time.perf_counter() - start))
        print(f"{workers} worker(s): {rates[-1]:.3f} photos a second, start-up included; {dict(statuses)}")
    same = all(
        path.read_bytes() == (scratch / "out2" / path.relative_to(scratch / "out1")).read_bytes()
        for path in (scratch / "out1").rglob("*.*")
    )
    print(f"two against one: {rates[1] / rates[0]:.2f} times; the same files: {same}")


def memory(photos: list[Path], count: int, strength: str, scratch: Path) -> None:
    """Resident memory of the command and its two workers, sampled every 0.1 s."""
    source, samples, done = library(photos, count + 2, scratch / "in"), [], 0
    command = [sys.executable, "-m", "bodyveil", "protect", source, "-o", scratch / "out", "--json"]
    lines = scratch / "lines"
    with (
        lines.open("wb") as written,
        lines.open("rb") as read,
        psutil.Popen([*command, "--workers=2", f"--strength={strength}"], stdout=written) as process,
    ):
        while done < count and process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                resident = sum(one.memory_info().rss for one in [process, *process.children()])
                samples.append((done, resident / 1e6))
            time.sleep(0.1)
            done += read.read().count(b"\n")
    early = max(1, count // 10)
    until = {end: [megabytes for photo, megabytes in samples if photo < end] for end in (early, count)}
    figures = {"median of the last 20 s": lambda series: statistics.median(series[-200:]), "peak so far": max}
    for name, figure in figures.items():
        before, after = figure(until[early]), figure(until[count])
        print(f"{name}: {before:.0f} MB after {early}, {after:.0f} after {count}: {after / before - 1:+.1%}")


class Replay(InProcess):
    """Gives one real answer for every copy of a photo: only the writing and recording are repeated."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def start(self, job: Job) -> Callable[[], Answer]:
        return lambda: self._answer


def resume(photos: list[Path], count: int, strength: str, scratch: Path) -> None:
    settings = Settings(strength=strength)
    photo, answer = next((one, done) for one in photos if (done := run(Job(one, settings))).encoded)
    source, output = library([photo], count, scratch / "in"), scratch / "out"
    batch = Batch(find_photos(source), output, settings, False, None, None, lambda: Replay(answer))
    start, start_cpu = time.perf_counter(), time.process_time()
    assert all(result.ok for result in batch)
    wall_ms, cpu_ms = (
        1000 * s / count for s in (time.perf_counter() - start, time.process_time() - start_cpu)
    )
    record_bytes = sum(path.stat().st_size for path in (scratch / "state").rglob("*.jsonl")) / count
    print(f"writing and recording: {wall_ms:.1f} ms a photo ({cpu_ms:.1f} CPU ms), {record_bytes:.0f} bytes")
    start, start_cpu, resumed = time.perf_counter(), sum(os.times()[2:4]), 0
    for result, process in protect(source, output, f"--strength={strength}"):
        resumed += result["resumed"]
        if resumed == max(1, count - 200):
            megabytes = process.memory_info().rss / 1e6
    seconds, cpu_seconds = time.perf_counter() - start, sum(os.times()[2:4]) - start_cpu
    print(f"resumed {resumed} of {count}: {seconds:.2f} s ({cpu_seconds:.2f} CPU s), {megabytes:.0f} MB")


BENCHMARKS = {
    "speedup": (speedup, 40, "light"),
    "memory": (memory, 500, "light"),
    "resume": (resume, 10_000, "light"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int)
    parser.add_argument("--strength")
    arguments = parser.parse_args()
    benchmark, count, strength = BENCHMARKS[arguments.benchmark]
    photos = [source.path for source in find_photos(arguments.folder)]
    with TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = f"{scratch}/state"
        benchmark(photos, arguments.photos or count, arguments.strength or strength, Path(scratch))


if __name__ == "__main__":
    main()
