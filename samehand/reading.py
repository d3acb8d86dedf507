"""Ink to the features of its handwriting, turned upright and with print left out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
_UPRIGHT_SHARE = 0.75  # must agree afterwards: an unseen script looks upside down either way up
_PRINT_SHARE = 0.25  # more than this distorts the scale of the writing, so the page is read again
_SURE = 0.8  # of a fragment's ink: print is seldom misread by so much
_LEAST_SHARE = 0.04  # of the fragments must be sure: fewer are more often a stamp or an ornament
_SURVEY_FRAGMENTS = 320  # covers a page of small print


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


def read_any_way_up(
    strokes: Strokes, on_its_side: Callable[[], Strokes | None], how: Sampling, describe: Describe
) -> Reading | None:
    """`on_its_side` finds the ink again after a quarter turn: sideways, its scale is far off."""
    reading = read(strokes, how, describe)
    if reading:
        sideways = _votes(reading.features)[1::2].sum() > _TURN_SHARE
    else:  # strokes lie closer along a line than across the lines
        sideways = (stroke_spacing(strokes.pixels.T) or np.inf) < strokes.spacing_px
    if sideways and (turned := on_its_side()):
        again = read(turned, how, describe)
        if again and _votes(again.features)[0] > _UPRIGHT_SHARE:
            return replace(again, turns=again.turns + 1)
    return reading


def read(strokes: Strokes, sampling: Sampling, describe: Describe) -> Reading | None:
    """For ink that is upright or upside down. Return None if none of it is handwriting."""

    def look(ink: Strokes, how: Sampling = sampling) -> tuple[Fragments, Floats]:
        fragments = cut(ink, how)
        return fragments, describe(fragments.pixels)

    fragments, features = look(strokes)
    if (_handwritten(features) > 0.5).mean() < 1 - _PRINT_SHARE:
        # Print is denser than handwriting and may have drawn every fragment: survey all the page.
        middle = sampling.scales_px[len(sampling.scales_px) // 2]
        everywhere = sampling.model_copy(update={"scales_px": (middle,), "most": _SURVEY_FRAGMENTS})
        fragments, features = look(strokes, everywhere)
        shares = _handwritten(features)
        rest = _measured(_within(strokes.pixels, fragments.boxes[shares > 0.5]))
        if rest is None or (shares > _SURE).mean() < _LEAST_SHARE:
            return None
        strokes = rest
        fragments, features = look(strokes)

    turns = 0
    if _votes(features)[2] > _TURN_SHARE:
        turned = Strokes(np.ascontiguousarray(np.rot90(strokes.pixels, 2)), strokes.spacing_px)
        again = look(turned)
        if _votes(again[1])[0] > _UPRIGHT_SHARE:
            strokes, turns, (fragments, features) = turned, 2, again

    written = _handwritten(features) > 0.5
    if written.mean() < 0.5:
        return None
    kept = Fragments(fragments.pixels[written], fragments.boxes[written])
    return Reading(kept, features[written], strokes, turns)


def _votes(features: Floats) -> Floats:
    """The shares of the handwriting that need 0, 1, 2 and 3 quarter turns."""
    votes: Floats = features[:, : TALLY - 1].sum(axis=0)
    return votes / (float(votes.sum()) + 1e-6)


def _handwritten(features: Floats) -> Floats:
    """The share of each fragment's ink that is handwriting."""
    shares: Floats = features[:, : TALLY - 1].sum(axis=1) / (features[:, :TALLY].sum(axis=1) + 1e-6)
    return shares


def _measured(ink: Pixels) -> Strokes | None:
    spacing_px = stroke_spacing(ink)
    return Strokes(np.ascontiguousarray(ink), spacing_px) if spacing_px else None


def _within(ink: Pixels, boxes: Floats) -> Pixels:
    kept = np.zeros_like(ink)
    for left, top, right, bottom in boxes.round().astype(int):
        kept[top:bottom, left:right] = ink[top:bottom, left:right]
    return kept
