"""A feature through the page, in Chromium, against a server that has just started."""

import subprocess
from pathlib import Path

from benchmarks.speed.calls import Feature
from benchmarks.speed.timing import BODYVEIL

# Timed inside the page, since Playwright looks only now and then.
TIMERS = """() => {
    const status = document.getElementById("status");
    const sleep = () => new Promise((resolve) => setTimeout(resolve, 10));
    const until = async (test) => { while (!test()) await sleep(); };
    const working = () => !status.hidden && status.classList.contains("working");
    const loaded = (id) => new Promise((done) => document.getElementById(id).addEventListener("load", done));
    const secondsSince = (start) => (performance.now() - start) / 1000;

    window.checked = new Promise((resolve) => document.addEventListener("change", async () => {
        const start = performance.now();
        await loaded("picture");
        await until(() => !working());
        resolve(secondsSince(start));
    }, {capture: true, once: true}));
    window.protect = async () => {
        const start = performance.now();
        document.getElementById("protect").click();
        await until(working);
        await until(() => !working());
        const link = status.querySelector("a");
        if (link) await (await fetch(link.href)).arrayBuffer();
        return secondsSince(start);
    };
}"""


def cold_and_warm(browser, feature: Feature, photo: Path) -> list[float]:
    """For `check`, from choosing the file to its picture. Else from the click to the downloaded bytes."""
    command = [*BODYVEIL, "serve", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            with browser.new_page() as page:
                page.goto(address)
                page.wait_for_selector("#choose")
                return [_once(page, feature, photo) for _ in range(2)]
        finally:
            server.kill()


def _once(page, feature: Feature, photo: Path) -> float:
    page.evaluate(TIMERS)
    page.set_input_files("#files", photo)
    seconds = page.evaluate("checked")
    if feature.command == "check":
        return seconds
    for name, value in feature.options.items():
        if name == "decoy_bmi":
            page.evaluate("document.getElementById('more').open = true")
            page.fill(f"[name={name}]", str(value))
        else:
            page.locator(f"label:has([name={name}][value={value}])").click()
    return page.evaluate("protect()")
