import io
import os
from contextlib import ExitStack
from threading import Thread

import numpy as np
import pytest
import skimage.data
from PIL import Image

from benchmarks.support.chromium import MISSING, chromium, find_chromium
from bodyveil.web.album import Album, Limits
from bodyveil.web.server import listening
from bodyveil.web.work import work


def jpeg_of(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=92)
    return file.getvalue()


@pytest.fixture(scope="session")
def portrait(astronaut):
    """Quick to hide, and shows too little of the body for a decoy."""
    return jpeg_of(np.pad(astronaut[::2, ::2], [(40, 0), (160, 40), (0, 0)], "edge"))


@pytest.fixture(scope="session")
def pair(astronaut):
    return jpeg_of(
        np.hstack([astronaut[::2, ::2], np.pad(astronaut[::3, ::-3], [(85, 0), (20, 20), (0, 0)])])
    )


@pytest.fixture(scope="session")
def whole_body():
    return jpeg_of(skimage.data.camera())


@pytest.fixture(scope="session")
def wall():
    return jpeg_of(skimage.data.brick()[:128, :128])


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a server with profiles of its own, and gives its addresses and its album."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    with ExitStack() as stack:

        def start(profile=None, working=True, **limits):
            album = Album(Limits(**limits))
            if working:
                worker = Thread(target=work, args=[album, "cpu"])
                worker.start()
                stack.callback(worker.join)
                stack.callback(album.close)
            return stack.enter_context(listening(album, profile=profile, device="cpu")), album

        yield start


@pytest.fixture(scope="module")
def browser():
    if not find_chromium() and not os.environ.get("CI"):
        pytest.skip(MISSING)
    with chromium() as browser:
        yield browser
