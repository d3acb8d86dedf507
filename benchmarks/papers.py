"""The bundled model on the work of a `kiselev2024` run: the same split and the same kind of crops.

python benchmarks/papers.py MANIFEST RUN

Its frozen embedding takes the place of the paper's trained one, under a linear classifier.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from samehand import Model
from samehand.manifest import read_manifest
from samehand_training.kiselev2024 import Kiselev
from samehand_training.sheets import read_sheets

_CROPS = 640  # on each side: fewer than the recipe's, since each is read as a page of its own


def measure(manifest: Path, run: Path) -> dict[str, float]:
    settings = json.loads((run / "recipe.json").read_bytes())["recipe"]
    recipe, model = Kiselev.model_validate(settings | {"crops": _CROPS}), Model()
    _, classes = recipe.classes(read_sheets(read_manifest(manifest), run / "ink", model.threads))
    sides = []
    for crops, labels in recipe.split_crops(classes):
        files = [cv2.imencode(".png", 255 - crop)[1].tobytes() for crop in crops]
        sides.append((model.scorer.stack(model.embed_all(files)), labels))
    training, (vectors, labels) = sides
    triplets = recipe.draw_triplets(labels, recipe.triplets[1], np.random.default_rng(recipe.seed))
    anchor, positive, negative = triplets.T
    scores, _ = model.head.score(vectors, vectors)
    classifier = LogisticRegression(C=100, max_iter=500).fit(*training)
    return {
        "triplet_accuracy": 100 * (scores[anchor, positive] > scores[anchor, negative]).mean(),
        "fragment_accuracy": 100 * classifier.score(vectors, labels),
    }


if __name__ == "__main__":
    figures = measure(*map(Path, sys.argv[1:]))
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))
