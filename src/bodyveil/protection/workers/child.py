"""A worker process: pickled jobs come in on standard input, and answers leave on standard output."""

import os
import pickle
import sys
from queue import SimpleQueue
from threading import Thread
from typing import IO

from bodyveil.protection.workers.collector import collect_seldom
from bodyveil.protection.workers.job import Job, load_on_one_thread, run


def main() -> None:
    collect_seldom()
    # The pipes move aside, so that nothing that a library prints or reads can touch them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: SimpleQueue[Job | None] = SimpleQueue()
    listener = Thread(target=_listen, args=[requests, jobs], daemon=True)
    if sys.platform == "win32":
        load_on_one_thread()  # there, loading a DLL can wait forever for a thread that is reading a pipe
    listener.start()
    load_on_one_thread()
    try:
        while True:
            job = jobs.get()
            pickle.dump(job and run(job), answers)
            answers.flush()
    except BrokenPipeError:
        os._exit(0)


def _listen(requests: IO[bytes], jobs: SimpleQueue[Job | None]) -> None:
    """The pipe closes however the parent ends, and then so does this process, even in mid-photo."""
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
