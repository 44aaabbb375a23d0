"""Every speed figure: python -m benchmarks.speed COCO_FOLDER [--only PART...]. Linux only.

The peers are not dependencies. Without them, their part is left out:

    pip install --no-deps --target PEERS foolbox eagerpy GitPython gitdb smmap torchattacks \
        adversarial-robustness-toolbox scikit-learn joblib threadpoolctl narwhals cloudpickle six
    PYTHONPATH=PEERS python -m benchmarks.speed COCO_FOLDER
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import features, folder, networks, peers, sizes, studies

PARTS = {
    "networks": networks.run,
    "folder": folder.run,
    "sizes": sizes.run,
    "features": features.run,
    "studies": studies.run,
    "peers": peers.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("coco", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        os.environ.update(XDG_STATE_HOME=f"{scratch}/state", XDG_CONFIG_HOME=f"{scratch}/config")
        for name in arguments.only:
            print(f"\n## {name}\n", flush=True)
            PARTS[name](arguments.coco, Path(scratch))


if __name__ == "__main__":
    main()
