"""samehand's speed beside its rivals, as Markdown: `python benchmarks/speed.py CORPUS`.

It runs on Linux, on the CPU, and wants a machine that is otherwise idle.
"""

import argparse
import os
import platform
import re
import tempfile
from importlib import import_module
from pathlib import Path

import cv2

from samehand import __version__
from samehand.parallel import cores

# Imported when they are run, since only some need torch.
_PARTS = {
    "ratios": "ratios",
    "stages": "stages",
    "start": "startup",
    "features": "features",
    "growth": "growth",
    "training": "training_step",
}


def machine() -> str:
    about = Path("/proc/cpuinfo").read_text()
    facts = dict(re.findall(r"^(model name|cpu family|model)\s*: (.+)", about, re.MULTILINE))
    # A virtual machine gives CPUs of very different speed one name.
    name = ", ".join(f"{key} {value}" for key, value in facts.items()) or platform.machine()
    vnni = "with" if re.search(r"\bavx(512)?_vnni\b", about) else "without"
    return f"{cores()} cores ({name}) {vnni} VNNI"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder of full-size.csv and the other lists")
    parser.add_argument("--only", nargs="+", choices=list(_PARTS), default=list(_PARTS))
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("SAMEHAND_")]:
        del os.environ[name]
    os.environ.update(SAMEHAND_DEVICE="cpu", CUDA_VISIBLE_DEVICES="")
    cv2.setNumThreads(1)  # as the command line and the service do
    print(f"samehand {__version__} and Python {platform.python_version()} on {machine()}.")
    for part in options.only:
        print(f"\n## {part.capitalize()}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            os.environ["SAMEHAND_HOME"] = str(Path(folder, "home"))
            import_module(_PARTS[part]).report(options.corpus.resolve(), Path(folder))


if __name__ == "__main__":
    main()
