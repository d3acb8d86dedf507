"""Lists of writers that the encoder has not seen, and the classifier and table fitted on them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import torch
from torch import Tensor

from samehand.arrays import Floats, Integers
from samehand.calibration import Trials, codes, isotonic_table
from samehand.comparisons import Comparisons
from samehand.errors import InputError
from samehand.evaluation import Evaluation, evaluate
from samehand.manifest import Labelled
from samehand.table import Table
from samehand_training.pairs import PairClassifier, fit_weights

_FOLDS = 4
_MOST_DIFFERENT = 20_000  # pairs of two hands, of each kind in a list: more only cost time
_PART_SHARE = 0.15  # of the weight goes to each of the two kinds of pair with a part in it


@dataclass(frozen=True)
class Panel:
    rows: Sequence[Labelled]
    wholes: Tensor
    parts: Tensor
    """A few words or lines of each row, which teach what little writing is worth."""

    def trials(self) -> Trials:
        return Trials.of_pairs([r.writer for r in self.rows], [r.document for r in self.rows])

    def folds(self) -> Integers:
        """By name, so that a writer who is in two lists has one fold."""
        return np.array([zlib.crc32(row.writer.encode()) % _FOLDS for row in self.rows])


@dataclass(frozen=True)
class _Pairs:
    """Pairs from all panels, one in each row."""

    terms: Floats
    familiarity: Floats
    same: Floats
    different: Floats
    folds: Integers
    """(n, 2)"""


def fit_classifier(classifier: PairClassifier, panels: Sequence[Panel]) -> Table:
    """Set the classifier's weights, and return the table of its scores."""
    weights, table = _fit(_pairs(classifier, panels), panels, ())
    classifier.weights.copy_(torch.from_numpy(weights))
    return table


def cross_validate(classifier: PairClassifier, panels: Sequence[Panel]) -> list[Evaluation]:
    """Each panel's figures, with every pair judged by a fit that saw neither of its writers."""
    pairs = _pairs(classifier, panels)
    fits = {
        folds: _fit(pairs, panels, folds)
        for folds in combinations_with_replacement(range(_FOLDS), 2)
    }
    evaluations = []
    for panel in panels:
        terms, familiarity = (x.cpu().numpy() for x in classifier.terms(panel.wholes, panel.wholes))
        score, log10_lr = np.zeros((2, *familiarity.shape))
        for (first, second), (weights, table) in fits.items():
            between = np.outer(panel.folds() == first, panel.folds() == second)
            between |= between.T
            score[between] = terms[between] @ weights
            log10_lr[between] = table.look_up(score[between], familiarity[between])
        answered, units = np.ones(score.shape, bool), codes([row.writer for row in panel.rows])
        found = Comparisons(
            panel.rows, (), panel.trials(), score, familiarity, log10_lr, answered, units
        )
        evaluations.append(evaluate(found))
    return evaluations


def _pairs(classifier: PairClassifier, panels: Sequence[Panel]) -> _Pairs:
    rng, blocks = np.random.default_rng(0), []
    for panel in panels:
        trials = panel.trials()
        if not trials.same_count or not trials.different_count:
            raise InputError(f"the list with {panel.rows[0].path} has too little handwriting")
        for left, right in combinations_with_replacement((panel.wholes, panel.parts), 2):
            chosen = rng.random(trials.same.shape) < _MOST_DIFFERENT / trials.same.size
            places = np.nonzero((trials.same > 0) | (chosen & (trials.different > 0)))
            terms, familiarity = (x.cpu().numpy()[places] for x in classifier.terms(left, right))
            some, folds = trials.at(places), panel.folds()[np.transpose(places)]
            share = 1 - 2 * _PART_SHARE if right is panel.wholes else _PART_SHARE
            blocks.append((terms, familiarity, share * some.same, share * some.different, folds))
    return _Pairs(*map(np.concatenate, zip(*blocks, strict=True)))


def _fit(pairs: _Pairs, panels: Sequence[Panel], without: Sequence[int]) -> tuple[Floats, Table]:
    """The weights and the table, from the writers outside the folds `without`."""
    kept = ~np.isin(pairs.folds, without).any(axis=1)
    if not pairs.same[kept].any() or not pairs.different[kept].any():
        raise InputError("there are too few writers to calibrate on")
    rows = [
        row
        for panel in panels
        for row, fold in zip(panel.rows, panel.folds(), strict=True)
        if fold not in without
    ]
    counted = Trials.of_pairs([row.writer for row in rows], [row.document for row in rows])
    trials = Trials(pairs.same, pairs.different, counted.same_count, counted.different_count)
    trials = trials.at(np.nonzero(kept))
    weights = fit_weights(pairs.terms[kept], trials).astype(np.float32)
    return weights, isotonic_table(pairs.terms[kept] @ weights, trials, pairs.familiarity[kept])
