"""The bundled model: one encoder under two poolings, and a classifier that knows their worth."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator
from torch import Tensor
from tqdm import tqdm

from samehand.errors import InputError
from samehand.fragments import Sampling, cut, regions
from samehand.ink import Strokes
from samehand.manifest import Labelled
from samehand.reading import read
from samehand_training.crops import WriterCrops, crop
from samehand_training.encoder import Encoder, WriterLearner, inked
from samehand_training.loop import DEVICE, Schedule, Task, fit
from samehand_training.network import Network, as_ink
from samehand_training.pairs import PairClassifier
from samehand_training.panels import Panel, cross_validate, fit_classifier
from samehand_training.pooling import Embed, Pool, descriptors
from samehand_training.projections import fit_codebook, fit_embed, fit_familiarity, round_to_half
from samehand_training.recipe import Job, Recipe, Settings, Trained
from samehand_training.screen import ScreenCrops, screen_task, seen_by
from samehand_training.sheets import Sheet, by_writer, split_writers
from samehand_training.variants import band, rewritten

_log = logging.getLogger(__name__)
_CODEBOOK_CROPS = 2  # for each sheet
_VALIDATION_CROPS = 8  # for each writer


class EmbedderSettings(Settings):
    pretrained: str
    train_stem: bool
    spacing_px: PositiveFloat
    margin: NonNegativeFloat
    scale: PositiveFloat
    source_weights: dict[str, PositiveFloat]
    schedule: Schedule


class ScreenSettings(Settings):
    crops: PositiveInt
    decoys: PositiveInt
    schedule: Schedule


class PoolingSettings(Settings):
    centres: PositiveInt
    damped: PositiveInt
    nuisances: PositiveInt
    fragments: PositiveInt


class Default(Recipe):
    held_out: float = Field(gt=0, le=0.5)
    embedder: EmbedderSettings
    screen: ScreenSettings
    pooling: PoolingSettings

    @field_validator("sampling")
    @classmethod
    def _fits_the_cells(cls, sampling: Sampling) -> Sampling:
        if sampling.height % 16 or sampling.width % 16:
            raise ValueError("height and width must be multiples of 16")
        return sampling

    def build(self, hands: int = 0) -> Network:
        return Network(*self._parts(""))

    def train(self, job: Job) -> Trained:
        kept, held_out = split_writers(job.sheets, self.held_out)
        encoder, pool, embed, classifier = self._parts(self.embedder.pretrained)
        network = Network(encoder, pool, embed, classifier).to(DEVICE)
        self._learn_writers(encoder, pool, kept, held_out, job)
        self._learn_screen(encoder, pool, kept, held_out, job)
        network.eval()
        rng = np.random.default_rng(self.seed)
        with torch.no_grad():
            fit_codebook(pool, self._cells(encoder, kept, rng), self.seed)
            round_to_half(pool)
            few = self.sampling.model_copy(update={"most": self.pooling.fragments})
            halves = [
                [_total(network, half, few) for half in _halves(sheet, rng)]
                for sheet in tqdm(kept, "pooling", unit="page", mininterval=2)
            ]
            originals, redrawn = map(torch.stack, zip(*halves, strict=True))
            fit_embed(embed, originals, redrawn)
            fit_familiarity(embed, originals)
            round_to_half(embed)
            # Real second documents teach better than the stand-ins that held-out writers get.
            lists = [[(s.label, s.strokes) for s in sheets] for sheets in job.calibration]
            lists = lists or [list(_as_documents(held_out, rng))]
            panels = [self._panel(network, samples, rng) for samples in lists]
            table = fit_classifier(classifier, panels)
            figures: dict[str, Any] = {}
            if job.calibration:  # the held-out writers alone may be too few to split again
                try:
                    figures["cross_validated"] = [*map(asdict, cross_validate(classifier, panels))]
                except InputError:
                    _log.warning("the calibration lists are too small to cross-validate")
        return Trained(network, table, {"held_out_writers": len(by_writer(held_out))} | figures)

    def _parts(self, pretrained: str) -> tuple[Encoder, Pool, Embed, PairClassifier]:
        sizes = self.pooling
        embed = Embed(sizes.centres, sizes.damped, sizes.nuisances)
        return Encoder(pretrained), Pool(sizes.centres), embed, PairClassifier()

    def _learn_writers(
        self, encoder: Encoder, pool: Pool, kept: list[Sheet], held_out: list[Sheet], job: Job
    ) -> None:
        settings, shape = self.embedder, self.sampling.shape
        crops = WriterCrops(kept, shape, settings.spacing_px, settings.source_weights)
        learner = WriterLearner(encoder, crops.classes, settings.margin, settings.scale).to(DEVICE)
        if not settings.train_stem:
            pixels, _ = crops.batch(256, np.random.default_rng(self.seed))
            encoder.freeze_stem(as_ink(torch.from_numpy(pixels).to(DEVICE)))
        rng, writers = np.random.default_rng(self.seed), by_writer(held_out).values()
        checks = [
            crop(own[index % len(own)], shape, settings.spacing_px, np.eye(2), rng)
            for own in writers
            for index in range(_VALIDATION_CROPS)
        ]
        classes = torch.arange(len(writers), device=DEVICE).repeat_interleave(_VALIDATION_CROPS)

        def validate() -> dict[str, float]:
            return learner.validate(torch.from_numpy(np.stack(checks)).to(DEVICE), classes)

        task = Task("embedder", learner, crops.batch, learner, validate)
        fit(task, settings.schedule, job.folder, self.seed)
        encoder.round_weights()
        pool.project.weight.data = learner.linear_part()

    def _learn_screen(
        self, encoder: Encoder, pool: Pool, kept: list[Sheet], held_out: list[Sheet], job: Job
    ) -> None:
        settings, scale = self.screen, (self.sampling.shape, self.embedder.spacing_px)
        sides = []
        for sheets, share, seed in ((kept, 1, self.seed), (held_out, 1 / 16, self.seed + 1)):
            crops = ScreenCrops(sheets, math.ceil(share * settings.decoys), *scale, seed)
            sides.append(seen_by(encoder, crops, math.ceil(share * settings.crops), seed))
        fit(screen_task(pool.screen, *sides), settings.schedule, job.folder, self.seed)

    def _cells(self, encoder: Encoder, sheets: list[Sheet], rng: np.random.Generator) -> Tensor:
        """The early descriptors of inked cells, from all over the training pages."""
        crops = [
            crop(sheet, self.sampling.shape, self.embedder.spacing_px, np.eye(2), rng)
            for sheet in sheets * _CODEBOOK_CROPS
        ]
        steps = as_ink(torch.from_numpy(np.stack(crops)).to(DEVICE)).split(32)
        return torch.cat([descriptors(encoder(x)[0])[inked(x, 8).flatten(1) == 1] for x in steps])

    def _panel(
        self, network: Network, samples: list[tuple[Labelled, Strokes]], rng: np.random.Generator
    ) -> Panel:
        rows, totals = [], []
        for label, strokes in tqdm(samples, "calibration", unit="page", mininterval=2):
            reading = read(strokes, self.sampling, network.describe)
            if reading is None:
                _log.warning("%s: has no handwriting and is left out", label.path)
                continue
            rows.append(label)
            features = torch.from_numpy(reading.features).to(DEVICE)
            parts = regions(reading.fragments.boxes, round(self.sampling.region ** rng.random()))
            totals.append(
                [features.sum(dim=0), features[parts[rng.integers(len(parts))]].sum(dim=0)]
            )
        if not rows:
            raise InputError(f"the list with {samples[0][0].path} has no handwriting")
        wholes, some = (network.embed(torch.stack(side)) for side in zip(*totals, strict=True))
        return Panel(rows, wholes, some)


RECIPE = Default


def _total(network: Network, strokes: Strokes, sampling: Sampling) -> Tensor:
    return torch.from_numpy(network.describe(cut(strokes, sampling).pixels).sum(axis=0)).to(DEVICE)


def _halves(sheet: Sheet, rng: np.random.Generator) -> tuple[Strokes, Strokes]:
    return band(sheet.strokes, 0, 0.5), rewritten(band(sheet.strokes, 0.5, 1), rng)


def _as_documents(
    sheets: Sequence[Sheet], rng: np.random.Generator
) -> Iterator[tuple[Labelled, Strokes]]:
    """Each writer's documents. One who has a single one gets a stand-in for a second."""
    for own in by_writer(sheets).values():
        if len({sheet.label.document for sheet in own}) > 1:
            yield from ((sheet.label, sheet.strokes) for sheet in own)
            continue
        for sheet in own:
            for name, half in zip(("as written", "rewritten"), _halves(sheet, rng), strict=True):
                yield replace(sheet.label, document=name), half
