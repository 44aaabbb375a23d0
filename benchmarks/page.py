"""What the page adds to a photo, and how it answers meanwhile: python -m benchmarks.page PHOTO

The photo is enlarged to a phone's size. Each round first calls the library directly, then goes through
the page in Chromium, with the library's own calls timed where the page makes them.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path
from threading import Thread
from unittest.mock import patch

import numpy as np
from PIL import Image

import bodyveil
from benchmarks.support.chromium import chromium
from bodyveil.photos.frames import scaled_size
from bodyveil.web import work
from bodyveil.web.album import Album, Limits
from bodyveil.web.server import listening

# Timed inside the page, since Playwright looks only now and then.
TIMERS = """() => {
    const byId = (id) => document.getElementById(id);
    const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    const loaded = (id) => new Promise((resolve) => byId(id).addEventListener("load", resolve));
    const secondsTo = async (event, start) => (await event, (performance.now() - start) / 1000);
    const secondsToGet = (url) => secondsTo(fetch(url).then((got) => got.arrayBuffer()), performance.now());
    const until = async (test) => { while (!test()) await sleep(5); };

    window.looked = new Promise((resolve) => document.addEventListener(
        "change", () => resolve(secondsTo(loaded("picture"), performance.now())), {capture: true, once: true}
    ));
    window.protect = async () => {
        const [answers, delays] = [[], []];
        let done = false;
        const shown = secondsTo(loaded("after"), performance.now()).finally(() => (done = true));
        byId("protect").click();
        while (!done) {
            if (byId("status").classList.contains("failed")) throw new Error(byId("status").innerText);
            const start = performance.now();
            delays.push((await secondsTo(sleep(250), start)) - 0.25);
            answers.push(await secondsToGet("photos?after=-1"));
        }
        const download = await secondsToGet(document.querySelector("#status a").href);
        return {seconds: (await shown) + download, answers, delays};
    };
    window.cancel = async () => {
        byId("protect").click();
        await until(() => byId("progress").hasAttribute("value"));
        document.querySelector("#status button").click();
        return secondsTo(until(() => !byId("status").classList.contains("working")), performance.now());
    };
}"""


def timed(function, spent):
    def call(*arguments, **options):
        wall, cpu = time.perf_counter(), time.thread_time()
        try:
            return function(*arguments, **options)
        finally:
            spent.update(wall=time.perf_counter() - wall, cpu=time.thread_time() - cpu)

    return call


def directly(path, strength):
    bodyveil.check(path)
    bodyveil.protect(path, strength=strength)


def through_the_page(browser, path, strength):
    library, album = Counter(), Album(Limits())
    calls = {name: timed(getattr(work, name), library) for name in ("read_photo", "check", "protect")}
    worker = Thread(target=work.work, args=[album, "auto"])
    with patch.multiple(work, **calls), listening(album) as addresses, browser.new_page() as page:
        worker.start()
        page.goto(addresses.page)
        page.wait_for_selector("#choose")
        page.evaluate(TIMERS)
        cpu = time.process_time()
        page.set_input_files("#files", path)
        looked = page.evaluate("looked")
        page.get_by_role("radio", name=strength).check()
        protected = page.evaluate("protect()")
        figures = {
            "library, under the page, s": library["wall"],
            "library, under the page, CPU s": library["cpu"],
            "added by the page, s": looked + protected["seconds"] - library["wall"],
            "added by the server, CPU s": time.process_time() - cpu - library["cpu"],
            "answer while working, median s": np.median(protected["answers"]),
            "answer while working, longest s": max(protected["answers"]),
            "script's delay while working, longest s": max(protected["delays"]),
            "cancelling, s": page.evaluate("cancel()"),
        }
    worker.join()
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--megapixels", type=float, default=12)
    parser.add_argument("--strength", default="light")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser, Image.open(options.photo) as image:
        path = Path(folder) / "photo.jpg"
        size = scaled_size(image.size, (options.megapixels * 1e6 / (image.width * image.height)) ** 0.5)
        # Enlarging leaves no grain, and the file would be a quarter of a real one's size.
        grain = np.random.default_rng(0).integers(-4, 5, (*size[::-1], 1), np.int16)
        pixels = np.asarray(image.convert("RGB").resize(size, Image.Resampling.BICUBIC)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=92)
        print(f"{size[0]} x {size[1]}, {path.stat().st_size / 1e6:.1f} MB, {options.strength}")
        directly(path, options.strength)  # loads the models
        rounds = []
        for _ in range(options.rounds):
            direct = Counter()
            timed(directly, direct)(path, options.strength)
            alone = {"library alone, s": direct["wall"], "library alone, CPU s": direct["cpu"]}
            rounds.append(alone | through_the_page(browser, path, options.strength))
    print("CPU seconds hold only with OMP_NUM_THREADS=1. Median of the rounds (least to most):")
    for name in rounds[0]:
        values = [figures[name] for figures in rounds]
        print(f"{name:42} {np.median(values):7.3f}  ({min(values):.3f} to {max(values):.3f})")


if __name__ == "__main__":
    main()
