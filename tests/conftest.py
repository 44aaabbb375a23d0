import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import skimage.data

from benchmarks.support import real_mediapipe as real

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keeps keys, profiles and batch records out of the user's own folders."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(home / "config"))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """Public datasets kept beside the checkout. Tests that need them are skipped where they are absent."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def astronaut():
    pixels = skimage.data.astronaut()
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def real_mediapipe():
    if not os.environ.get("CI") and not real.installed():
        pytest.skip("needs the real mediapipe, which ./test installs")
    with real.RealMediaPipe() as judge:
        yield judge


@pytest.fixture(scope="session")
def run_bodyveil():
    """Runs the command in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "bodyveil", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run
