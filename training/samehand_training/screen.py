"""The small head that tells upright handwriting from turned handwriting and from other marks."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import Conv2dNormActivation
from tqdm import trange

from samehand.arrays import Integers, Pixels
from samehand.manifest import Labelled
from samehand.reading import TALLY
from samehand_training.crops import crop
from samehand_training.decoys import decoy
from samehand_training.encoder import EARLY_WIDTH, Encoder, inked
from samehand_training.loop import DEVICE, Task, fast_precision
from samehand_training.network import as_ink
from samehand_training.sheets import Sheet

_OTHER = TALLY - 1
# Of the classes. Upright leads, so that doubt leaves a page be.
_ODDS = (0.32, 0.09, 0.25, 0.09, 0.25)
_STEP = 32
_QUARTER_CLOCKWISE = np.array([[0, -1], [1, 0]])  # where y runs downwards


class Screen(nn.Module):
    """It looks at early features, since the late ones have learnt to ignore all but the hand."""

    def __init__(self, width: int = 96) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            Conv2dNormActivation(EARLY_WIDTH, width, 3, stride=2),
            Conv2dNormActivation(width, width, 3),
            nn.Conv2d(width, TALLY, 1),
        )

    def forward(self, early: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Logits: (n, 4) of each fragment's turns, and for each cell, that it is handwriting."""
        turns, written = self.layers(early).split([_OTHER, 1], dim=1)
        return (turns * weights).sum(dim=(2, 3)) / (weights.sum(dim=(2, 3)) + 1), written


class ScreenCrops:
    def __init__(
        self,
        sheets: Sequence[Sheet],
        decoys: int,
        shape: tuple[int, int],
        spacing_px: float,
        seed: int,
    ) -> None:
        rng = np.random.default_rng(seed)
        self._sheets, self._shape, self._spacing_px = sheets, shape, spacing_px
        self._decoys = [Sheet(Labelled(Path(), "", ""), decoy(rng)) for _ in range(decoys)]

    def batch(self, size: int, rng: np.random.Generator) -> tuple[Pixels, Integers]:
        classes = rng.choice(TALLY, size, p=_ODDS)
        return np.stack([self._crop(kind, rng) for kind in classes]), classes

    def _crop(self, kind: int, rng: np.random.Generator) -> Pixels:
        sheets = self._decoys if kind == _OTHER else self._sheets
        turns = rng.choice(4, p=[0.7, 0.1, 0.1, 0.1]) if kind == _OTHER else kind
        # Sideways, the measured spacing is too wide. Beside print, it is that of the print.
        scale = rng.uniform(0.5, 1) if turns % 2 else np.exp(rng.normal(0, 0.2))
        pose = scale * np.linalg.matrix_power(_QUARTER_CLOCKWISE, turns)
        return crop(
            sheets[int(rng.integers(len(sheets)))], self._shape, self._spacing_px, pose, rng
        )


@torch.no_grad()
def seen_by(
    encoder: Encoder, crops: ScreenCrops, count: int, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Early features, cell weights and classes. The encoder is fixed, so a crop passes it once."""
    rng, parts = np.random.default_rng(seed), []
    for _ in trange(math.ceil(count / _STEP), desc="screen's crops", mininterval=2):
        pixels, classes = (torch.from_numpy(part).to(DEVICE) for part in crops.batch(_STEP, rng))
        ink = as_ink(pixels)
        with fast_precision():
            parts.append((encoder.strokes(ink).half(), inked(ink, 16), classes))
    early, weights, classes = map(torch.cat, zip(*parts, strict=True))
    return early, weights, classes


def screen_task(screen: Screen, taught: Sequence[Tensor], held_out: Sequence[Tensor]) -> Task:
    def judge(early: Tensor, weights: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        turns, written = screen(early.float(), weights)
        truth = (classes != _OTHER).float()[:, None, None, None].expand_as(written)
        cells = functional.binary_cross_entropy_with_logits(written, truth, weights)
        turning = functional.cross_entropy(turns, classes, ignore_index=_OTHER, reduction="sum")
        is_other = ((written.sigmoid() - 0.5) * weights).sum(dim=(1, 2, 3)) < 0
        right = torch.where(is_other, _OTHER, turns.argmax(dim=1)) == classes
        return cells / weights.mean() + turning / len(classes), right.float().mean()

    def validate() -> dict[str, float]:
        loss, accuracy = judge(*held_out)
        return {"loss": loss.item(), "accuracy": accuracy.item()}

    return Task(
        "screen",
        screen,
        draw=lambda size, rng: (rng.integers(len(taught[0]), size=size),),
        step=lambda rows: judge(*(part[rows] for part in taught)),
        validate=validate,
    )
