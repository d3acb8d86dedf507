"""Pages in invented hands, drawn by program: the examples, and the data of the quick tests.

python examples/synthetic.py
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from scipy.interpolate import CubicSpline

from samehand.arrays import Floats

# The path of the pen through each letter, in tenths of the height of an "o", with y upwards.
_BOWL = "7,9 3,9 0,4 2,0 6,3"
_LETTERS = {
    "a": f"{_BOWL} 8,9 7,3 9,0",
    "b": "2,7 5,18 3,22 1,14 1,2 4,0 7,5 6,9 9,8",
    "c": "6,9 3,9 0,4 2,0 6,1",
    "d": f"{_BOWL} 9,21 8,4 10,0",
    "e": "1,4 5,7 4,10 1,7 1,2 4,0",
    "f": "2,7 5,18 3,22 1,10 1,-9 4,-8 2,1 6,2",
    "g": f"{_BOWL} 8,9 7,-6 4,-11 2,-8 8,0",
    "h": "2,7 5,18 3,22 1,12 1,0 3,7 7,9 7,2 9,0",
    "i": "2,10 1,3 3,0",
    "l": "2,7 5,18 3,22 1,14 1,3 4,0",
    "m": "1,9 2,7 2,0 4,8 7,9 7,0 9,8 12,9 12,2 14,0",
    "n": "1,9 2,7 2,0 4,8 7,9 7,2 9,0",
    "o": "5,10 1,7 1,1 4,0 7,5 5,10 5,7 9,8",
    "p": "2,10 1,-10 2,5 6,10 8,5 4,0 9,1",
    "r": "1,10 2,8 6,9 5,3 7,0",
    "s": "4,11 4,7 6,3 4,0 1,1 6,1",
    "t": "3,17 2,3 4,0 4,5 0,10 7,11",
    "u": "1,10 1,2 3,0 6,4 7,10 7,2 9,0",
    "w": "1,10 1,2 3,0 6,9 6,2 9,0 11,9 13,8",
    "y": "1,10 1,2 3,0 6,4 8,10 7,-6 4,-11 2,-8 8,0",
}
_TEXT = (
    "this page is synthetic and no person wrote it a program drew these lines with an imaginary "
    "pen so that you may try the software before you send it any real letters from your own "
    "collection"
)
_SIZE = 16  # pixels in the height of an "o"


@dataclass(frozen=True)
class Hand:
    letters: dict[str, Floats]
    slant: float
    joins: float
    """How often the pen stays on the paper between letters."""
    pen_px: int

    @classmethod
    def invent(cls, seed: int) -> "Hand":
        rng = np.random.default_rng([seed, 1])
        breadth, reach = rng.uniform(0.8, 1.6), rng.uniform(0.6, 1.3)
        letters = {}
        for letter, path in _LETTERS.items():
            points = np.array([point.split(",") for point in path.split()], float) / 10
            body = points[:, 1].clip(0, 1)
            points = np.c_[points[:, 0] * breadth, body + (points[:, 1] - body) * reach]
            letters[letter] = points + rng.normal(0, 0.12, points.shape)
        running = seed % 2  # odd hands lean forward and join their letters, and even ones print
        slant, joins = rng.uniform(-0.4, 0.1) + 0.7 * running, rng.uniform(0, 0.4) + 0.8 * running
        return cls(letters, slant, joins, int(rng.integers(4, 7)))


def page(hand: int, text: int = 0, lines: int = 8, width: int = 1000) -> Image.Image:
    """A page in the hand of that number. Another `text` gives other words in the same hand."""
    style, rng = Hand.invent(hand), np.random.default_rng([hand, text, 2])
    pitch, fine = int(3.6 * _SIZE), 2  # drawn twice as large, for smooth strokes
    ink = np.zeros((fine * (lines + 1) * pitch, fine * width), np.uint8)
    for line in range(1, lines + 1):
        x = 2.0 * _SIZE
        while True:
            strokes = _word(style, rng.choice(_TEXT.split()), rng)
            end = x + _SIZE * max(stroke[:, 0].max() for stroke in strokes)
            if end > width - _SIZE:
                break
            origin = (x, (line + 0.15) * pitch + rng.normal(0, 1.5))
            for stroke in strokes:
                path = fine * (stroke * (_SIZE, -_SIZE) + origin) * 16
                cv2.polylines(
                    ink, [path.astype(np.int32)], False, 255, style.pen_px - 1, cv2.LINE_AA, 4
                )
            x = end + rng.uniform(0.8, 1.6) * _SIZE
    cover = cv2.resize(ink, None, None, 1 / fine, 1 / fine, cv2.INTER_AREA)
    return Image.fromarray((240 - 0.8 * cover).astype(np.uint8))


def _word(hand: Hand, word: str, rng: np.random.Generator) -> list[Floats]:
    runs: list[list[Floats]] = []
    x = 0.0
    for letter in word:
        points = hand.letters[letter] * rng.normal(1, 0.07, 2) + (x, rng.normal(0, 0.04))
        points += rng.normal(0, 0.045, points.shape)
        if not runs or rng.random() > hand.joins:
            runs.append([])
        runs[-1].append(points)
        x = points[:, 0].max() + 0.25
    strokes = []
    for run in map(np.concatenate, runs):
        along = np.r_[0, np.sqrt(np.linalg.norm(np.diff(run, axis=0), axis=1)).cumsum()]
        curve = CubicSpline(along, run, bc_type="natural")(np.linspace(0, along[-1], 8 * len(run)))
        strokes.append(curve @ np.array([[1, 0], [hand.slant, 1]]))
    return strokes


if __name__ == "__main__":
    note = PngInfo()
    note.add_text("Description", "Synthetic: drawn by examples/synthetic.py, not by a person.")
    for name, hand, text in (("a1", 1, 1), ("a2", 1, 2), ("b1", 2, 1)):
        file = Path(__file__).with_name(f"synthetic-{name}.png")
        page(hand, text).quantize(8).save(file, pnginfo=note, optimize=True)
