"""The library's verbs. The command line and the service call these and add no logic."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from samehand.arrays import Floats, Pixels
from samehand.bundle import Bundle, Kind, Precision
from samehand.cache import Cache
from samehand.embedder import Embedder, Sample
from samehand.embedding import Embedding
from samehand.errors import InputError, ModelKindError, NoHandwritingError
from samehand.identification import choose
from samehand.pages import Document, read_pages
from samehand.parallel import cores, on_threads
from samehand.results import Answer, DocumentScore, Identification, Pair, RankedPage
from samehand.runtime import Describer, Device, Engine, Head
from samehand.scoring import Scorer, strength
from samehand.sources import Source, as_document, documents
from samehand.verdict import PAIR_PRIOR, SCAN_PRIOR, check_prior

_log = logging.getLogger(__name__)

_VERBS: dict[Kind, tuple[str, ...]] = {
    "pair": ("verify", "compare", "score", "scan", "identify"),
    "author": ("score", "scan"),
    "writers": ("identify",),
}


class Model:
    """A loaded bundle, by default the one in the package. Several threads may share it.

    >>> Model().verify("letter.jpg", "will.tif").verdict
    'same'

    A sample is a path, the bytes of a file, a `Document` or an `Embedding`.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str] | None = None,
        *,
        device: Device = "auto",
        precision: Precision | None = None,
        threads: int | None = None,
        progress: bool = False,
        engine: Engine | None = None,
    ) -> None:
        """`engine` replaces the local network, as the service does to batch across requests."""
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}")
        self.bundle = Bundle.open(bundle)
        self.id, self.kind = self.bundle.description.id, self.bundle.description.kind
        self.threads, self._progress = threads or cores(), progress
        self.engine = engine or Describer(self.bundle, device, precision)
        self.head = Head(self.bundle)
        self.embedder = Embedder(self.bundle.description, self.engine, self.head, self.threads)
        self.scorer = Scorer(self.head, self.bundle.table())

    def embed(self, sample: Sample) -> Embedding:
        return self.embedder.embed(sample)

    def prepare(self, source: Source) -> Pixels:
        """A sample's fragments, as the bundle's ONNX graph takes them."""
        document = as_document(source)
        readings = map(self.embedder.read, read_pages(document))
        pixels = [found.fragments.pixels for found in readings if not isinstance(found, str)]
        if not pixels:
            raise NoHandwritingError(f"{document.label}: has no handwriting")
        return np.concatenate(pixels)

    def embed_all(self, samples: Sequence[Sample]) -> list[Embedding]:
        embeddings = on_threads(self.embed, samples, min(self.threads, len(samples) or 1))
        return list(self._counted(embeddings, len(samples)))

    def verify(self, a: Sample, b: Sample, *, prior: float = PAIR_PRIOR) -> Answer:
        """Did one hand write both? All pages of a file count as one sample."""
        self.check("verify", prior)
        *_, evidence = next(self.scorer.pairs(self.embed_all([a, b]), prior))
        return Answer(model=self.id, **evidence.fields())

    def compare(self, sources: Iterable[Source], *, prior: float = PAIR_PRIOR) -> Iterator[Pair]:
        """Each pair of files once. Those of a file that cannot be read have the verdict `error`."""
        self.check("compare", prior)
        files = list(documents(sources))
        if len(files) < 2:
            raise InputError(f"comparing needs at least two files, but has {len(files)}")
        embeddings = []
        for file, embedding in self._embed_leniently(files, None):
            if embedding.reason and not embedding.pages[0].failed:
                _log.warning("%s: %s", file.label, embedding.reason)
            embeddings.append(embedding.as_one_sample())
        return (
            Pair(a=files[first].label, b=files[second].label, **evidence.fields())
            for first, second, evidence in self.scorer.pairs(embeddings, prior)
        )

    def score(
        self, document: Sample, known: Sequence[Sample] = (), *, prior: float = SCAN_PRIOR
    ) -> DocumentScore:
        """Is the hand of the `known` samples in this document, and where?"""
        self.check("score", prior)
        self._check_known(known)
        known = _unfolded(known)
        embedding, *others = self.embed_all([document, *known])
        return self.scorer.document(embedding, self._profile(known, others), prior)

    def scan(
        self,
        sources: Iterable[Source],
        known: Sequence[Sample] = (),
        *,
        prior: float = SCAN_PRIOR,
        cache: str | os.PathLike[str] | None = None,
    ) -> list[RankedPage]:
        """Every page, the likeliest first. `cache` is a folder that keeps their embeddings."""
        self.check("scan", prior)
        self._check_known(known)
        files, known = list(documents(sources)), _unfolded(known)
        profile = self._profile(known, self.embed_all(known))
        kept = Cache(Path(cache), f"{self.id}-{self.engine.precision}") if cache else None
        rows = []
        for file, embedding in self._embed_leniently(files, kept):
            for page in embedding.pages:
                scored = self.scorer.page(page, profile, prior)
                region = max(scored.regions, key=strength).box if scored.regions else None
                rows.append(
                    RankedPage(
                        rank=0, item=file.label, page=page.page, region=region, **scored.fields()
                    )
                )
        rows.sort(key=strength, reverse=True)
        return [replace(row, rank=rank) for rank, row in enumerate(rows, 1)]

    def identify(
        self,
        document: Sample,
        authors: Mapping[str, Sequence[Sample]] | None = None,
        *,
        prior: float = PAIR_PRIOR,
    ) -> Identification:
        """Which of the `authors` wrote it? `prior` is the chance that one of them did.

        A `writers` model chooses among its own writers, and takes it that one of them did.
        """
        self.check("identify", prior)
        if self.kind == "writers" and authors:
            raise ModelKindError("this model chooses among its own writers and takes no authors")
        if self.kind == "pair" and not authors:
            raise ModelKindError("there are no authors to choose among; use a `writers` model")
        embedding = self.embed(document)
        if embedding.vector is None:
            return Identification(
                author=None,
                none_of_them=None,
                reason=embedding.reason,
                candidates=[],
                model=self.id,
            )
        vector = embedding.vector[None]
        if authors:
            samples = map(_unfolded, authors.values())
            profiles = (self._profile(own, self.embed_all(own)) for own in samples)
            scores = np.concatenate([self.scorer.against(vector, own) for own in profiles], axis=1)
            names = list(authors)
        else:
            scores = np.concatenate(self.head.score(vector))
            names, prior = self.bundle.description.hands, 1
        evidence = self.scorer.decide(scores[0], scores[1], PAIR_PRIOR)
        return choose(dict(zip(names, evidence, strict=True)), prior, self.id)

    def check(self, verb: str, prior: float) -> None:
        """Refuse a question that cannot be answered, before any work is done for it."""
        check_prior(prior)
        if verb not in _VERBS[self.kind]:
            raise ModelKindError(
                f"a model of kind {self.kind!r} cannot {verb}; "
                f"it can {' and '.join(_VERBS[self.kind])}"
            )

    def _check_known(self, known: Sequence[Sample]) -> None:
        if self.kind == "author" and known:
            raise ModelKindError(
                "this model was trained for one author and takes no known samples", "known"
            )
        if self.kind == "pair" and not known:
            raise InputError("give at least one known sample of the hand to look for", "known")

    def _profile(self, known: Sequence[Sample], embeddings: Sequence[Embedding]) -> Floats | None:
        """The vectors of the known pages; None for a model that has its own hand."""
        if self.kind == "author":
            return None
        unusable = [
            f"{'embedding' if isinstance(sample, Embedding) else as_document(sample).label}: "
            f"{embedding.reason}"
            for sample, embedding in zip(known, embeddings, strict=True)
            if embedding.vector is None
        ]
        if len(unusable) == len(known):
            causes = "; ".join(["no known sample has handwriting", *unusable[:3]])
            raise NoHandwritingError(causes, "known")
        for problem in unusable:
            _log.warning("%s, so it is left out of the known samples", problem)
        # A page that is given twice must not count twice.
        pages = (page.vector for embedding in embeddings for page in embedding.pages)
        unique = {vector.tobytes(): vector for vector in pages if vector is not None}
        return np.stack(list(unique.values()), dtype=np.float32)

    def _embed_leniently(
        self, files: Sequence[Document], cache: Cache | None
    ) -> Iterator[tuple[Document, Embedding]]:
        def embed(file: Document) -> Embedding:
            def fresh() -> Embedding:
                return self.embedder.embed(file, keep_going=True)

            return cache.get(file, fresh) if cache else fresh()

        embeddings = self._counted(on_threads(embed, files, self.threads), len(files))
        for file, embedding in zip(files, embeddings, strict=True):
            for page in embedding.pages:
                if page.failed:
                    _log.warning("%s", page.reason)
            yield file, embedding

    def _counted(self, embeddings: Iterator[Embedding], total: int) -> Iterator[Embedding]:
        if not self._progress:
            return embeddings
        return iter(tqdm(embeddings, "reading", total, unit="file", delay=2, mininterval=1))


def _unfolded(samples: Sequence[Sample]) -> list[Sample]:
    """With each folder replaced by its files."""
    if isinstance(samples, str | bytes | os.PathLike):
        raise InputError("known samples must be given as a list")
    return [
        s for one in samples for s in ([one] if isinstance(one, Embedding) else documents([one]))
    ]
