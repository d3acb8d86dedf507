"""Ink to the features of its handwriting, turned upright and with print left out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from samehand.arrays import Floats, Pixels
from samehand.fragments import Fragments, Sampling, cut
from samehand.ink import Strokes
from samehand.strokes import stroke_spacing

Describe: TypeAlias = Callable[[Pixels], Floats]
"""(n, height, width) fragments to (n, features). Features add up over fragments.

The first `TALLY` of them say how much ink is handwriting that needs 0, 1, 2 or 3 quarter turns
anticlockwise to stand upright, and how much is not handwriting.
"""
TALLY = 5

_TURN_SHARE = 0.6  # of the handwriting must agree: lower turns more lone words the wrong way
_PRINT_SHARE = 0.25  # more than this distorts the scale of the writing, so the page is read again
_LEAST_SHARE = 0.1  # less handwriting than this is more often a misread stamp or ornament
_ROUNDS = 3


@dataclass(frozen=True)
class Reading:
    fragments: Fragments
    features: Floats
    strokes: Strokes
    """The ink that the fragments were cut from."""
    turns: int
    """Quarter turns anticlockwise, from the page to `strokes`."""

    def on_page(self, boxes: Floats) -> Floats:
        """Boxes on `strokes`, as shares of the width and height of the page as it was scanned."""
        shares: Floats = boxes / (self.strokes.pixels.shape[::-1] * 2)
        for _ in range(self.turns):
            left, top, right, bottom = shares.T
            shares = np.c_[1 - bottom, left, 1 - top, right]
        return shares


def read(strokes: Strokes, sampling: Sampling, describe: Describe) -> Reading | None:
    """Return None if none of the ink is handwriting."""
    turns, turned = 0, False
    for left in reversed(range(_ROUNDS)):
        fragments = cut(strokes, sampling)
        features = describe(fragments.pixels)
        by_turn, other = features[:, : TALLY - 1], features[:, TALLY - 1]
        written = by_turn.sum(axis=1) > other
        if not written.any():
            return None
        votes = by_turn[written].sum(axis=0)
        again = None
        if left and not turned and votes[1:].max() > _TURN_SHARE * votes.sum():
            if again := _measured(np.rot90(strokes.pixels, int(votes.argmax()))):
                turns, turned = int(votes.argmax()), True
        elif left and written.mean() < 1 - _PRINT_SHARE:
            again = _measured(_erased(strokes.pixels, fragments.boxes, written))
        if again is None:
            break
        strokes = again
    if written.mean() < _LEAST_SHARE:
        return None
    kept = Fragments(fragments.pixels[written], fragments.boxes[written])
    return Reading(kept, features[written], strokes, turns)


def _measured(ink: Pixels) -> Strokes | None:
    spacing_px = stroke_spacing(ink)
    return Strokes(np.ascontiguousarray(ink), spacing_px) if spacing_px else None


def _erased(ink: Pixels, boxes: Floats, written: Floats) -> Pixels:
    rest = ink.copy()
    for index in np.argsort(written, kind="stable"):  # handwriting last, where boxes overlap
        left, top, right, bottom = boxes[index].round().astype(int)
        rest[top:bottom, left:right] = ink[top:bottom, left:right] * written[index]
    return rest
