"""Parts of a sheet, and copies with another pen: stand-ins for a writer's other documents."""

import cv2
import numpy as np

from samehand.ink import Strokes
from samehand.strokes import stroke_spacing
from samehand_training.crops import jitter
from samehand_training.pens import repen, soil

_PEN_SPACING_PX = 16


def band(strokes: Strokes, start: float, end: float) -> Strokes:
    """The rows between two shares of the writing, counted from the top."""
    ink = strokes.pixels
    crossings = cv2.absdiff(ink, np.roll(ink, 1, axis=1)).sum(axis=1).cumsum()
    top, bottom = np.searchsorted(crossings, np.array([start, end]) * crossings[-1])
    margin = int(strokes.spacing_px)
    return _remeasured(ink[max(top - margin, 0) : bottom + margin], strokes.spacing_px)


def rewritten(strokes: Strokes, rng: np.random.Generator) -> Strokes:
    """The same writing with another pen, slant and tilt, and its scale measured afresh."""
    linear = jitter(rng) * (_PEN_SPACING_PX / strokes.spacing_px)
    size = np.array(strokes.pixels.shape[::-1])
    new_size = np.ceil(np.abs(linear) @ size).astype(int)
    warp = np.c_[linear, (new_size - linear @ size) / 2]
    ink = cv2.warpAffine(strokes.pixels, warp, new_size.tolist()).astype(np.float32) / 255
    ink = soil(repen(ink, _PEN_SPACING_PX, rng), _PEN_SPACING_PX, rng)
    return _remeasured(cv2.convertScaleAbs(ink, alpha=255), _PEN_SPACING_PX)


def _remeasured(ink: np.ndarray, guess_px: float) -> Strokes:
    return Strokes(ink, stroke_spacing(ink) or guess_px)
