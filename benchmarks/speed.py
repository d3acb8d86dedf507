"""Milliseconds of one core for each page of a list: from file to ink, and from ink to embedding.

python benchmarks/speed.py MANIFEST
"""

import json
import resource
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from samehand import Model
from samehand.ink import find_strokes
from samehand.manifest import read_manifest
from samehand.pages import read_pages


def measure(manifest: Path) -> dict[str, float]:
    """Medians over the pages, of the best of three runs each."""
    cv2.setNumThreads(1)
    model, times = Model(device="cpu", threads=1), []
    for row in read_manifest(manifest):
        runs = []
        for _ in range(3):
            started = time.perf_counter()
            list(map(find_strokes, read_pages(row.as_document())))
            inked = time.perf_counter()
            model.embed(row.as_document())
            runs.append((inked - started, time.perf_counter() - inked))
        times.append(np.min(runs, axis=0))
    ink, whole = 1000 * np.transpose(times)
    return {
        "ink_ms": np.median(ink),
        "model_ms": np.median(whole - ink),
        "total_ms": np.median(whole),
        "peak_memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


if __name__ == "__main__":
    print(json.dumps({name: round(value) for name, value in measure(Path(sys.argv[1])).items()}))
