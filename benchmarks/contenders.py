"""Ways to rank pages against a known one, each loaded and warmed in a process of its own.

So none disturbs another's threads or memory, and each sees only the cores that it is given.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import rivals
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]
from timing import Cost, timed

from samehand import Model
from samehand.arrays import Floats
from samehand.parallel import cores

Work = Callable[[Sequence[Path]], object]
Contender = Callable[[Sequence[Path]], Work]
"""Given some pages, of which the last is the known one, it does all that is not timed."""

_loaded: list[Work] = []


def floor(pages: Sequence[Path]) -> Work:
    return lambda files: [rivals.decode(file).shape for file in files]


def sift_with_vlad(pages: Sequence[Path]) -> Work:
    return _ranking(rivals.SiftVlad(pages), pages[-1])


def paper(pages: Sequence[Path]) -> Work:
    return _ranking(rivals.Crops(), pages[-1])


def scan(pages: Sequence[Path]) -> Work:
    model = Model(device="cpu")
    known = [model.embed(pages[-1])]

    def work(files: Sequence[Path]) -> None:
        with tempfile.TemporaryDirectory() as cache:
            rows = model.scan(files, known, cache=cache)
            if unread := [row.reason for row in rows if row.score is None]:
                raise RuntimeError(f"a page has no score, so the time means nothing: {unread[0]}")

    return work


@contextmanager
def loaded(
    contender: Contender, pages: Sequence[Path], which_cores: slice = slice(None)
) -> Iterator[Callable[[Sequence[Path]], Cost]]:
    allowed = os.sched_getaffinity(0)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        # The process inherits this, before its libraries count the cores.
        os.sched_setaffinity(0, sorted(allowed)[which_cores])
        try:
            loading = process.submit(_load, contender, pages)
        finally:
            os.sched_setaffinity(0, allowed)
        loading.result()
        yield lambda files: process.submit(_run, files).result()


def _load(contender: Contender, pages: Sequence[Path]) -> None:
    cv2.setNumThreads(1)  # pages run side by side instead
    _loaded.append(contender(pages))
    _run(pages[-2:])


def _run(files: Sequence[Path]) -> Cost:
    return timed(partial(_loaded[0], files))


def _ranking(describe: Callable[[Path], Floats], page: Path) -> Work:
    threadpool_limits(1)
    known = describe(page)

    def work(files: Sequence[Path]) -> list[float]:
        with ThreadPoolExecutor(cores()) as pool:
            return sorted(float(vector @ known) for vector in pool.map(describe, files))

    return work
