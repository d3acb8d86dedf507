"""Whether a command's time and memory grow faster than its input."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from specimens import Specimens
from timing import command, print_table, typical

from samehand import Model

_TIMES = 10


def report(corpus: Path, folder: Path) -> None:
    specimens = Specimens(corpus, folder)
    known = specimens.stored(Model(device="cpu"))

    def page(size: int) -> Sequence[str | Path]:
        return "verify", specimens.enlarged(f"{size}.jpg", size, quality=90), known

    def pdf(size: int) -> Sequence[str | Path]:
        return "verify", specimens.pdf(size), known

    def scan(size: int) -> Sequence[str | Path]:
        return "scan", specimens.copies(size)[0].parent, "--known", known, "--no-cache"

    def compare(size: int) -> Sequence[str | Path]:
        return "compare", specimens.copies(size)[0].parent

    cases = [
        ("`verify`: megapixels of a page", page, 6),
        ("`verify`: pages of a PDF", pdf, 15),
        ("`scan`: files", scan, 20),
        ("`compare`: files", compare, 20),
    ]
    print_table(
        f"The whole command, at a usual size and at {_TIMES} times it. `verify` and `scan` have a"
        " stored embedding as the other side. Memory is the peak of the largest process.",
        ("input", "size", "seconds", "growth", "MB", "growth"),
        (list(_row(*case)) for case in cases),
    )


def _row(name: str, arguments: Callable[[int], Sequence[str | Path]], size: int) -> Iterator[str]:
    small, large = (typical(partial(command, *arguments(n))) for n in (size, _TIMES * size))
    assert small.peak_mb
    assert large.peak_mb
    yield name
    yield f"{size} to {_TIMES * size}"
    yield f"{small.seconds:.1f} to {large.seconds:.1f}"
    yield f"{large.seconds / small.seconds:.1f} x"
    yield f"{small.peak_mb:.0f} to {large.peak_mb:.0f}"
    yield f"{large.peak_mb / small.peak_mb:.1f} x"
