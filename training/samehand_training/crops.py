"""Random crops of writing for the embedder to learn from."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from samehand.arrays import Floats, Integers, Pixels
from samehand_training.pens import repen, soil
from samehand_training.sheets import Sheet, by_writer

# (mirrored, slant, odds). Each counts as a writer of its own: few writers become many.
_MANNERS = (
    (False, 0.0, 0.34),
    (False, 0.5, 0.16),
    (False, -0.5, 0.14),
    (True, 0.0, 0.16),
    (True, 0.5, 0.1),
    (True, -0.5, 0.1),
)


class WriterCrops:
    """Crops labelled by writer, each with a pen, scale and tilt of its own."""

    def __init__(
        self,
        sheets: Sequence[Sheet],
        shape: tuple[int, int],
        spacing_px: float,
        source_weights: Mapping[str, float],
    ) -> None:
        self._writers = list(by_writer(sheets).values())
        weights = np.array([source_weights.get(own[0].label.source, 1) for own in self._writers])
        self._odds = np.outer(weights / weights.sum(), [odds for *_, odds in _MANNERS]).ravel()
        self._shape, self._spacing_px = shape, spacing_px
        self.classes = len(self._odds)

    def batch(self, size: int, rng: np.random.Generator) -> tuple[Pixels, Integers]:
        """Return (size, height, width) crops and their classes."""
        classes = rng.choice(self.classes, size, p=self._odds)
        crops = []
        for writer, manner in zip(*np.divmod(classes, len(_MANNERS)), strict=True):
            own = self._writers[writer]
            mirrored, slant, _ = _MANNERS[manner]
            pose = np.array([[-1 if mirrored else 1, -slant], [0, 1]])
            crops.append(
                crop(own[rng.integers(len(own))], self._shape, self._spacing_px, pose, rng)
            )
        return np.stack(crops), classes


def crop(
    sheet: Sheet, shape: tuple[int, int], spacing_px: float, pose: Floats, rng: np.random.Generator
) -> Pixels:
    """One crop, turned or sheared by the 2 x 2 matrix `pose`."""
    height, width = 2 * shape[0], 2 * shape[1]  # a pen is redrawn at twice the size
    linear = pose @ jitter(rng) * (2 * spacing_px / sheet.strokes.spacing_px)
    shift = np.array([width, height]) / 2 - linear @ sheet.spot(rng)
    ink = cv2.warpAffine(sheet.strokes.pixels, np.c_[linear, shift], (width, height))
    ink = ink.astype(np.float32) / 255
    if rng.random() < 0.25:  # like a line cut from its page
        ink[: rng.integers(height // 4)] = ink[height - rng.integers(height // 4) :] = 0
    ink = soil(repen(ink, 2 * spacing_px, rng), 2 * spacing_px, rng)
    small = cv2.resize(ink, shape[::-1], interpolation=cv2.INTER_AREA)
    if rng.random() < 0.3:
        small = cv2.GaussianBlur(small, (3, 3), rng.uniform(0.3, 0.7))
    return cv2.convertScaleAbs(small, alpha=255)


def jitter(rng: np.random.Generator) -> Floats:
    """How one hand varies between days and photographs, and the error in measuring its scale."""
    scale, aspect = np.exp(rng.normal(0, [0.12, 0.05]))
    tilt, slant = rng.normal(0, [0.035, 0.05])
    turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
    matrix: Floats = scale * turn @ np.array([[aspect, slant], [0, 1 / aspect]])
    return matrix
