"""The same writing with another pen, so that the pen does not give the writer away.

Nearly every training writer has one sheet. Images here are floats from 0 (paper) to 1 (ink).
"""

import cv2
import numpy as np

from samehand.arrays import Floats


def repen(ink: Floats, spacing_px: float, rng: np.random.Generator) -> Floats:
    """Redraw strokes with another width, nib, pressure and sharpness."""
    unit = spacing_px / 16
    draw = rng.random()
    if draw < 0.15:
        return ink
    if draw < 0.5:  # another nib along the middle of each stroke
        ink = cv2.filter2D(_ridges(ink, unit), -1, _nib(unit, rng), borderType=cv2.BORDER_CONSTANT)
        ink = np.minimum(ink, 1)
    elif draw < 0.6:  # the same pen, with shading on one diagonal
        ink = cv2.dilate(ink, (_nib(0.7 * unit, rng) > 0.4).astype(np.uint8))
    # Blurring and cutting low floods the loops. Cutting high loses hairlines, as faded ink does.
    blurred = cv2.GaussianBlur(ink, (0, 0), rng.uniform(0.5, 1.5) * unit)
    pressure = rng.uniform(0.25, 0.55) + rng.uniform(0, 0.12) * _field(ink, 14 * unit, rng)
    if rng.random() < 0.3:
        roughness = rng.uniform(0, 0.25) * _field(ink, 2.5 * unit, rng)  # of the paper
        blurred = blurred * (1 + roughness)
    steepness = rng.uniform(2.5, 8)
    redrawn = np.clip((blurred - np.maximum(pressure, 0.5 / steepness)) * steepness + 0.5, 0, 1)
    return redrawn if redrawn.sum() > 0.5 * ink.sum() else ink


def soil(ink: Floats, spacing_px: float, rng: np.random.Generator) -> Floats:
    """Add what cleaning leaves behind on a real page: specks, scraps of ruling, show-through."""
    height, width = ink.shape
    dirt = np.zeros_like(ink)
    if rng.random() < 0.15:
        for _ in range(rng.integers(1, 12)):
            centre = (int(rng.integers(width)), int(rng.integers(height)))
            cv2.circle(dirt, centre, round(rng.uniform(0.05, 0.2) * spacing_px), 1, -1)
    if rng.random() < 0.12:
        left, right = rng.integers(height) + rng.integers(-3, 4, 2)
        rule = cv2.line(np.zeros_like(ink), (0, left), (width, right), 1, int(rng.integers(1, 3)))
        dirt += rule * (_field(ink, spacing_px, rng) > rng.uniform(-1, 0.7))
    if rng.random() < 0.1:
        verso = np.roll(ink[:, ::-1], rng.integers(height), axis=0)
        dirt += verso * (_field(ink, 0.6 * spacing_px, rng) > rng.uniform(0.5, 1.2))
    return np.maximum(ink, np.minimum(dirt, 1))


def _ridges(ink: Floats, unit: float) -> Floats:
    depth = cv2.distanceTransform((ink > 0.35).astype(np.uint8), cv2.DIST_L2, 3)
    depth = cv2.GaussianBlur(depth, (0, 0), 0.8 * unit)
    near = cv2.dilate(depth, np.ones((3, 3), np.uint8))
    return ((depth > 0.84 * near) & (depth > 0.3)).astype(np.float32)


def _nib(unit: float, rng: np.random.Generator) -> Floats:
    """An ellipse at any angle: round like a ballpoint, or long like a quill's edge."""
    short = rng.uniform(0.5, 1.4) * unit
    long = short * rng.choice([1, rng.uniform(1, 2.2)])
    angle = rng.uniform(0, np.pi)
    reach = int(long + 1)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    nib: Floats = np.exp(-0.9 * ((along / long) ** 2 + (across / short) ** 2)).astype(np.float32)
    return nib


def _field(like: Floats, grain_px: float, rng: np.random.Generator) -> Floats:
    """Smooth noise of about unit spread."""
    height, width = like.shape
    coarse = (int(height / grain_px) + 2, int(width / grain_px) + 2)
    return cv2.resize(rng.standard_normal(coarse, np.float32), (width, height))
