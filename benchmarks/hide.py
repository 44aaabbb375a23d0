"""`hide` on COCO photos, judged by the real MediaPipe: python -m benchmarks.hide COCO_FOLDER"""

import argparse
import json
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import bodyveil
from benchmarks.support.real_mediapipe import RealMediaPipe
from bodyveil.attacks.keypoints.search import noise_like
from bodyveil.estimators.mediapipe.pose import VARIANTS
from bodyveil.measures.kept import kept
from bodyveil.measures.rates import Rate
from bodyveil.photos.channels import CHANNELS, upload, views
from bodyveil.photos.frames import Box, Pixels, size_of
from bodyveil.photos.photo import read_photo

PROMISED_ALWAYS = ("saved", "upload")


def photo_sets(folder: Path) -> dict[str, list[Path]]:
    """Settings were tuned only on `tuning`, every second photo outside `solo`. No other set holds those."""
    labels = json.loads((folder / "person_keypoints.json").read_text())
    heights = {image["id"]: image["height"] for image in labels["images"]}
    large = Counter(
        person["image_id"]
        for person in labels["annotations"]
        if person["bbox"][3] > 0.4 * heights[person["image_id"]] and person["num_keypoints"] >= 5
    )
    solo = (folder / "solo.txt").read_text().split()
    others = [image for image in labels["images"] if image["file_name"] not in solo]
    names = {
        "solo": solo,
        "groups": [image["file_name"] for image in others[1::2] if large[image["id"]] in (2, 3)],
        "rest": [image["file_name"] for image in others[1::2] if large[image["id"]] not in (2, 3)],
        "tuning": [image["file_name"] for image in others[::2]],
    }
    return {key: [folder / "images" / name for name in group] for key, group in names.items()}


def defeats(
    original: Pixels, copies: dict[str, Pixels], real: RealMediaPipe, random: np.random.Generator
) -> dict:
    """For each copy and channel, whether lite, full and heavy are all defeated.

    A channel in which none of them finds anyone in the original is left out.
    """
    person = real.find(original)
    uploads = {name: upload(pixels) for name, pixels in {"original": original, **copies}.items()}
    outcomes = {}
    for view in views(size_of(original), CHANNELS, [person.box] if person else [], random):
        before = {}
        shown = {
            name: view.of(pixels, uploads[name]) for name, pixels in {"original": original, **copies}.items()
        }

        def defeated(name: str, variant: str, shown: dict = shown, before: dict = before) -> bool:
            if (after := real.find(shown[name], variant)) is None:
                return True
            if variant not in before:
                before[variant] = real.find(shown["original"], variant)
            return (
                before[variant] is None
                or kept(before[variant], after, Box(0, 0, *size_of(shown[name]))).defeated
            )

        before["lite"] = real.find(shown["original"], "lite")
        if before["lite"] is not None:
            outcomes |= {
                (name, view.channel): all(defeated(name, variant) for variant in VARIANTS) for name in copies
            }
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", default="solo", choices=["solo", "groups", "rest", "tuning"])
    parser.add_argument("--strength", default="standard")
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    results, seconds, flags, false_claims = [], [], defaultdict(list), []
    with RealMediaPipe() as real:
        for index, path in enumerate(photo_sets(arguments.folder)[arguments.set][: arguments.limit]):
            start = time.perf_counter()
            result = bodyveil.protect(path, strength=arguments.strength)
            seconds.append(time.perf_counter() - start)
            results.append(result)
            original, random = read_photo(path).pixels, np.random.default_rng([2027, index])
            # A photo that did not pass is not written, so the observer has the original.
            saved = read_photo(result.encoded).pixels if result.ok else original
            copies = {"hide": saved, "noise": noise_like(original, saved, random), "no change": original}
            for (name, channel), defeated in defeats(original, copies, real, random).items():
                flags[name, channel].append(defeated)
                if result.ok and name == "hide" and channel in PROMISED_ALWAYS and not defeated:
                    false_claims.append(f"{path.name} {channel}")
    looks = [result.look for result in results if result.ok]
    print(
        f"protected: {Rate.of(result.ok for result in results)}; {dict(Counter(r.status for r in results))}"
    )
    for (name, channel), outcomes in sorted(flags.items()):
        print(f"defeated, {name}, {channel}: {Rate.of(outcomes)}")
    print(f"false claims: {false_claims or 'none'}")
    for figure in ("ssim", "psnr_db", "max_change_levels"):
        spread = np.percentile([getattr(one, figure) for one in looks], [10, 50, 90]).round(3)
        print(f"{figure}, percentiles 10, 50, 90: {spread}")
    print(f"seconds a photo: median {np.median(seconds):.2f}, mean {np.mean(seconds):.2f}")


if __name__ == "__main__":
    main()
