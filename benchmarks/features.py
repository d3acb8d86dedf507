"""Each feature, and each kind of file, through Python, the command line and REST."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from servers import Server, serving
from specimens import Specimens, megapixels
from timing import Cost, command, print_table, timed, typical
from uploads import Upload

from samehand import Hands, Model, Store

_AUTHORS, _BATCH = 5, 12
_INTERFACES = ("Python", "command line", "REST")

_Files = Sequence[Path]


@dataclass(frozen=True)
class _Feature:
    name: str
    files: int
    python: Callable[[_Files], object]
    arguments: Callable[[_Files], Sequence[str | Path]]
    rest: Callable[[_Files], Callable[[], object]] | None = None
    """Encodes the request, and gives the call that sends it."""

    def milliseconds(self, files: Callable[[int], _Files]) -> list[str]:
        """Through each interface."""

        def measured(run: Callable[[_Files], Cost]) -> str:
            return f"{1000 * typical(lambda: run(files(self.files))).seconds:,.0f}"

        rest = self.rest
        return [
            measured(lambda given: timed(partial(self.python, given))),
            measured(lambda given: command(*self.arguments(given))),
            measured(lambda given: timed(rest(given))) if rest else "",
        ]


def report(corpus: Path, folder: Path) -> None:
    specimens, model = Specimens(corpus, folder), Model(device="cpu")
    known = specimens.stored(model)
    with Store() as store, serving() as server:
        hands = Hands(store, model)
        for number, page in enumerate(specimens.pages[-_AUTHORS:]):
            Upload(server, f"/v1/authors/hand{number}/samples", samples=page).send()
        embed = _Feature(
            "embed",
            1,
            lambda f: model.embed(f[0]),
            lambda f: ("verify", f[0], known),
            lambda f: Upload(server, "/v1/embed", document=f[0]).send,
        )
        features = [embed, *_features(model, hands, server, folder)]
        print_table(
            "Milliseconds for new copies of ordinary pages; medians. Python has the model loaded,"
            " and a command loads it. The command line embeds by `verify` against a stored"
            " embedding, and scores by `scan` of one file.",
            ("feature", *_INTERFACES),
            ([one.name, *one.milliseconds(specimens.copies)] for one in features),
        )

        def row(name: str, file: Path) -> list[str]:
            return [name, f"{file.stat().st_size / 1e6:.2f}", *embed.milliseconds(lambda _: [file])]

        print_table(
            "Milliseconds to embed a file. The large images are the ordinary page, enlarged.",
            ("file", "MB", *_INTERFACES),
            (row(*kind) for kind in _kinds(specimens)),
        )


def _features(model: Model, hands: Hands, server: Server, folder: Path) -> Iterator[_Feature]:
    upload = partial(Upload, server)
    yield _Feature(
        "verify two pages",
        2,
        lambda f: model.verify(f[0], f[1]),
        lambda f: ("verify", *f),
        lambda f: upload("/v1/verify", a=f[0], b=f[1]).send,
    )
    yield _Feature(
        "score a page for an enrolled author",
        1,
        lambda f: model.score(f[0], hands.known("hand0")),
        lambda f: ("scan", f[0], "--author", "hand0"),
        lambda f: upload("/v1/score", document=f[0], author="hand0").send,
    )
    yield _Feature(
        "evidence for a page, against another",
        2,
        lambda f: model.evidence(f[0], f[1:]),
        lambda f: ("evidence", f[0], "--known", f[1], "--out", folder / "evidence.json"),
        lambda f: upload("/v1/evidence", document=f[0], known=f[1]).send,
    )
    yield _Feature(
        f"identify among {_AUTHORS} authors",
        1,
        lambda f: model.identify(f[0], hands.everyone()),
        lambda f: ("identify", f[0]),
        lambda f: upload("/v1/identify", document=f[0]).send,
    )
    # After identify, which each new author would slow.
    yield _Feature(
        "enrol an author with a page",
        1,
        lambda f: hands.enrol(uuid.uuid4().hex, f),
        lambda f: ("authors", "add", uuid.uuid4().hex, *f),
        lambda f: upload(f"/v1/authors/{uuid.uuid4().hex}/samples", samples=f).send,
    )
    yield _Feature(
        f"scan {_BATCH} pages (REST: a job, to its results)",
        _BATCH,
        lambda f: list(model.scan(f, hands.known("hand0"), cache=folder / "cache")),
        lambda f: ("scan", *f, "--author", "hand0"),
        lambda f: upload("/v1/scans", documents=f, author="hand0").finish_job,
    )
    yield _Feature(
        f"compare {_BATCH} pages",
        _BATCH,
        lambda f: list(model.compare(f)),
        lambda f: ("compare", *f),
    )
    yield _Feature(
        f"group {_BATCH} pages",
        _BATCH,
        lambda f: model.group(f, cache=folder / "cache"),
        lambda f: ("group", *f),
    )


def _kinds(specimens: Specimens) -> Iterator[tuple[str, Path]]:
    yield "a line, PNG", specimens.line
    page = specimens.pages[0]
    yield f"an ordinary page, JPEG, {megapixels(page):.1f} megapixels", page
    yield "JPEG, 34 megapixels", specimens.enlarged("scan.jpg", 34, quality=90)
    yield "TIFF, uncompressed, 34 megapixels", specimens.enlarged("scan.tif", 34)
    yield (
        "JPEG 2000 at 20 to 1, 12 megapixels",
        specimens.enlarged("scan.jp2", 12, irreversible=True, mct=1, quality_layers=[20]),
    )
    yield "PDF of 200 ordinary pages", specimens.pdf(200)
