"""The pair classifier: both views' cosines, weighed by the amount and the kind of writing."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor, nn

from samehand.arrays import Floats
from samehand.calibration import Trials
from samehand_training.pooling import Views

_HALF_TRUSTED_CELLS = 150  # about a line of writing
_RIDGE = 1e-6  # keeps the weights finite where a small list separates perfectly
_CORNERS = 4


class PairClassifier(nn.Module):
    """Its score is about the natural logarithm of the likelihood ratio, and is symmetric.

    There is a bias and a weight for each cosine at four corners: little or much writing, of an
    unfamiliar or a familiar kind. A pair takes a blend of them, so nothing is extrapolated.
    """

    familiar: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(_CORNERS * 3), requires_grad=False)
        self.register_buffer("familiar", torch.tensor([0.0, 1.0]))

    def forward(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        terms, familiarity = self.terms(left, right)
        return (terms * self.weights).sum(dim=2), familiarity

    def terms(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """What the weights multiply, as (m, k, weights), and the (m, k) familiarity."""
        a, b = Views.of(left), Views.of(right)
        much = _trust(a)[:, None] * _trust(b)
        known = (self._known(a)[:, None] + self._known(b)) / 2
        corners = [x * y for x in (1 - much, much) for y in (1 - known, known)]
        trained, local = a.trained @ b.trained.T, a.local @ b.local.T
        terms = [term for corner in corners for term in (corner, corner * trained, corner * local)]
        # One familiar side is enough: what the two share is then no unseen script.
        return torch.stack(terms, dim=2), torch.maximum(a.familiarity[:, None], b.familiarity)

    def _known(self, side: Views) -> Tensor:
        low, high = self.familiar[0], self.familiar[1]
        return ((side.familiarity - low) / (high - low + 1e-6)).clamp(0, 1)


def fit_weights(terms: Floats, trials: Trials) -> Floats:
    """Logistic regression, in which a greater likeness never lowers the score."""
    terms = terms.astype(np.float64)
    weight = trials.same + trials.different

    def cost(weights: Floats) -> tuple[float, Floats]:
        scores = terms @ weights
        loss = weight @ np.logaddexp(0, scores) - trials.same @ scores + _RIDGE * weights @ weights
        return loss, (weight * expit(scores) - trials.same) @ terms + 2 * _RIDGE * weights

    bounds = [(None, None), (0, None), (0, None)] * _CORNERS
    fitted: Floats = minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return fitted


def _trust(side: Views) -> Tensor:
    return torch.sigmoid(side.amount - float(np.log(_HALF_TRUSTED_CELLS))).sqrt()
