"""Fuzzes the file readers: python -m tests.fuzz [READER...] [--seconds 60] [--seed N] [--keep FOLDER]

A damaged file must be read and used, or refused with one line, within the limits below. The first file of
each kind of fault is kept. After a crash or a hang, the file at fault is the one named `current`. Linux only.
"""

import argparse
import faulthandler
import resource
import secrets
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from random import Random

import hypothesis
import psutil

from bodyveil.errors import BodyveilError
from bodyveil.estimators.graphs import limits
from tests.fuzz.mutations import RANDOMS, scratched
from tests.fuzz.readers import READERS

SLOW_CPU_S, HUNG_S, MORE_MEMORY_BYTES = 3, 120, 2**31
_ROUND = 20


def fault_in(reader, path):
    """How the file ended, and the fault if that is one."""
    start = time.process_time()
    try:
        reader.use(path)
        ending, fault = "used", None
    except BodyveilError as error:
        causes = "".join(traceback.format_exception(error))
        out_of_memory = any(sign in causes for sign in ("MemoryError", "allocate memory", "bad_alloc"))
        ending, fault = (
            "refused",
            "out of memory" if out_of_memory else "several lines" * ("\n" in str(error)),
        )
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = next((frame for frame in frames[::-1] if "/bodyveil/" in frame.filename), frames[-1])
        ending, fault = "failed", f"{type(error).__name__} at {Path(ours.filename).name}:{ours.lineno}"
    return ending, fault or "slow" * (time.process_time() - start > SLOW_CPU_S)


def fuzz(name, folder, seed, seconds, files):
    reader, endings, faults = READERS[name], Counter(), set()
    path = folder / f"current{reader.suffix}"
    path.write_bytes(reader.file(Random(seed), damaged=False))
    reader.use(path)  # an undamaged file must work, and what it imports is not timed

    def one_file(random):
        only_bytes = random.random() < 0.25
        try:
            data = reader.file(random, damaged=not only_bytes)
        except Exception:  # the format cannot hold this change
            data, only_bytes = reader.file(random, damaged=False), True
        path.write_bytes(scratched(random, data) if only_bytes else data)
        faulthandler.dump_traceback_later(HUNG_S, exit=True)
        ending, fault = fault_in(reader, path)
        endings[ending] += 1
        if fault and fault not in faults:
            faults.add(fault)
            print(f"{name}: {fault}: {shutil.copy(path, folder / f'{name}-{len(faults)}{reader.suffix}')}")

    settings = hypothesis.settings(
        max_examples=_ROUND, deadline=None, database=None, suppress_health_check=list(hypothesis.HealthCheck)
    )
    end, rounds = time.process_time() + seconds, Random(seed)
    while endings.total() < files if files else time.process_time() < end:
        hypothesis.seed(rounds.random())(settings(hypothesis.given(RANDOMS)(one_file)))()
    print(f"{name}: {endings.total()} files, {dict(endings)}, {len(faults)} kinds of fault", flush=True)
    path.unlink()
    return len(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", metavar="READER", help=f"of {', '.join(READERS)}; default: all")
    parser.add_argument("--seconds", type=float, default=60, help="of CPU, for each reader")
    parser.add_argument("--files", type=int, help="for each reader, in place of --seconds")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--keep", type=Path, help="folder for the files at fault")
    options = parser.parse_args()
    if unknown := set(options.readers) - set(READERS):
        parser.error(f"unknown reader {min(unknown)}")
    folder = options.keep or Path(tempfile.mkdtemp(prefix="bodyveil-fuzz-"))
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Seed {options.seed}, files in {folder}", flush=True)

    faulthandler.enable()
    warnings.simplefilter("ignore")
    # Far below the real limits, so that a file which is slow or large must have got around them.
    limits.MOST_VALUES, limits.MOST_MULTIPLICATIONS = 2**24, 10**9
    most = psutil.Process().memory_info().data + MORE_MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    names = options.readers or READERS
    sys.exit(sum(fuzz(name, folder, options.seed, options.seconds, options.files) for name in names) > 0)


if __name__ == "__main__":
    main()
