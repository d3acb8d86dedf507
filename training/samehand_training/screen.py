"""The small head that tells upright handwriting from turned handwriting and from other marks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from samehand.arrays import Integers, Pixels
from samehand.manifest import Labelled
from samehand.reading import TALLY
from samehand_training.crops import crop
from samehand_training.decoys import decoy
from samehand_training.encoder import WIDTH, Encoder, inked
from samehand_training.loop import Schedule, Task, fast_precision, fit
from samehand_training.network import as_ink
from samehand_training.sheets import Sheet

_OTHER = TALLY - 1
_ODDS = (
    0.34,
    0.1,
    0.14,
    0.1,
    0.32,
)  # of the classes; upright leads, so that doubt leaves a page be
_QUARTER_CLOCKWISE = np.array([[0, -1], [1, 0]])  # where y runs downwards


def screen_head() -> nn.Module:
    """Late features to logits of the `TALLY` classes, for each cell."""
    return nn.Sequential(
        nn.Conv2d(WIDTH, 128, 1), nn.BatchNorm2d(128), nn.ReLU(), nn.Conv2d(128, TALLY, 1)
    )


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


def fit_screen(
    head: nn.Module,
    encoder: Encoder,
    crops: ScreenCrops,
    held_out: ScreenCrops,
    schedule: Schedule,
    run: Path,
    seed: int,
) -> None:
    """The encoder stays as it is: its features already tell these classes apart."""

    def step(pixels: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        ink = as_ink(pixels)
        with torch.no_grad(), fast_precision():
            _, late = encoder(ink)
        logits, weights = head(late.float()), inked(ink, 16)[:, 0]
        targets = classes[:, None, None].expand_as(weights)
        loss = functional.cross_entropy(logits, targets, reduction="none")
        votes = (logits.softmax(dim=1) * weights[:, None]).sum(dim=(2, 3))
        return (loss * weights).sum() / weights.sum(), (votes.argmax(1) == classes).float().mean()

    def validate() -> dict[str, float]:
        device = next(head.parameters()).device
        batch = held_out.batch(8 * schedule.batch, np.random.default_rng(seed))
        loss, accuracy = step(*(torch.from_numpy(part).to(device) for part in batch))
        return {"loss": loss.item(), "accuracy": accuracy.item()}

    fit(Task("screen", head, crops.batch, step, validate), schedule, run, seed)
