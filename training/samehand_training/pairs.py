"""The pair classifier: both views' cosines, weighed by the amount of writing."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor, nn

from samehand.arrays import Floats
from samehand.calibration import Trials
from samehand_training.pooling import Views

_HALF_TRUSTED_CELLS = 600  # about three lines of writing
_PAGE_TRUST = 0.75  # calibration sees no more than a page, so more is weighed as one
_KNOTS = 4
_RIDGE = 1e-7  # keeps the weights finite where a small list separates perfectly


class PairClassifier(nn.Module):
    """Its score is about the natural logarithm of the likelihood ratio, and is symmetric.

    There is a bias and a weight for each cosine at a few amounts of writing, from none to a page.
    A pair takes a blend of the two nearest.
    """

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(_KNOTS * 3), requires_grad=False)

    def forward(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        terms, familiarity = self.terms(left, right)
        return (terms * self.weights).sum(dim=2), familiarity

    def terms(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """What the weights multiply, as (m, k, weights), and the (m, k) familiarity."""
        a, b = Views.of(left), Views.of(right)
        place = (_trust(a)[:, None] * _trust(b) / _PAGE_TRUST).clamp(max=1) * (_KNOTS - 1)
        shares = [(1 - (place - knot).abs()).clamp(min=0) for knot in range(_KNOTS)]
        trained, local = a.trained @ b.trained.T, a.local @ b.local.T
        terms = [term for share in shares for term in (share, share * trained, share * local)]
        return torch.stack(terms, dim=2), (a.familiarity[:, None] + b.familiarity) / 2


def fit_weights(terms: Floats, trials: Trials) -> Floats:
    """Logistic regression, in which a greater likeness never lowers the score."""
    terms = terms.astype(np.float64)
    weight = trials.same + trials.different

    def cost(weights: Floats) -> tuple[float, Floats]:
        scores = terms @ weights
        loss = weight @ np.logaddexp(0, scores) - trials.same @ scores + _RIDGE * weights @ weights
        return loss, (weight * expit(scores) - trials.same) @ terms + 2 * _RIDGE * weights

    bounds = [(None, None), (0, None), (0, None)] * _KNOTS
    fitted: Floats = minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-11).x
    return fitted


def _trust(side: Views) -> Tensor:
    return torch.sigmoid(side.amount - float(np.log(_HALF_TRUSTED_CELLS))).sqrt()
