"""From the encoder's maps to one vector for a sample, which holds two views of the hand.

The trained view, a mean of late features, is the better on a line or a paragraph. The local view,
VLAD over early features, changes less between the pens and years of old letters.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from samehand.reading import TALLY
from samehand_training.encoder import EARLY_WIDTH, TRAINED_WIDTH, WIDTH, inked
from samehand_training.screen import Screen

LOCAL_WIDTH = 64
_SHARPNESS = 30  # of a cell's choice of centre: a hard choice would flip under int8's rounding
_SMALL = 1 / 64  # keeps the two plain numbers from swaying the cosine of whole embeddings


class Pool(nn.Module):
    """Each fragment's tally, and its sums for both views over the cells that hold handwriting."""

    mean: Tensor
    whitening: Tensor
    centres: Tensor

    def __init__(self, centres: int) -> None:
        super().__init__()
        self.screen = Screen()
        self.project = nn.Linear(WIDTH, TRAINED_WIDTH, bias=False)
        self.register_buffer("mean", torch.zeros(EARLY_WIDTH))
        self.register_buffer("whitening", torch.eye(EARLY_WIDTH, LOCAL_WIDTH))
        self.register_buffer("centres", torch.zeros(centres, LOCAL_WIDTH))

    def forward(self, ink: Tensor, early: Tensor, late: Tensor) -> Tensor:
        weights = inked(ink, 16)
        turns, written = self.screen(early, weights)
        written = written.sigmoid()
        hand, other = ((weights * share).sum(dim=(2, 3)) for share in (written, 1 - written))
        tally = torch.cat([hand * turns.softmax(dim=1), other], dim=1)
        trained = self.project((late * (weights * written)).sum(dim=(2, 3)))

        weights = inked(ink, 8) * functional.interpolate(written, scale_factor=2)
        cells = self.whiten(descriptors(early))
        shares = (cells @ (_SHARPNESS * self.centres.T)).softmax(dim=2)
        shares = shares.transpose(1, 2) * weights.flatten(2)
        local = shares @ cells - shares.sum(dim=2, keepdim=True) * self.centres
        return torch.cat([tally, trained, local.flatten(1)], dim=1)

    def whiten(self, cells: Tensor) -> Tensor:
        return functional.normalize((cells - self.mean) @ self.whitening, dim=-1)


def descriptors(early: Tensor) -> Tensor:
    """(n, channels, h, w) -> (n, h * w, channels), of length one."""
    return functional.normalize(soft_root(early.flatten(2).transpose(1, 2), 0.1), dim=2)


def soft_root(values: Tensor, knee: float) -> Tensor:
    """A signed square root that is straight below `knee`, where a true one magnifies rounding."""
    return values * (values.abs() + knee).rsqrt()


class Damp(nn.Module):
    """Centres vectors, and quietens some directions in which they vary."""

    mean: Tensor
    directions: Tensor
    cuts: Tensor

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("directions", torch.zeros(count, width))
        self.register_buffer("cuts", torch.zeros(count))

    def forward(self, vectors: Tensor) -> Tensor:
        centred = vectors - self.mean
        along = functional.linear(centred, self.directions)
        return functional.normalize(centred - (along * self.cuts) @ self.directions)


class Views(NamedTuple):
    trained: Tensor
    local: Tensor
    amount: Tensor
    """The logarithm of how many cells hold handwriting."""
    familiarity: Tensor
    """At most 1. Lower outside the directions that training pages span, or if the screen doubts."""

    @classmethod
    def of(cls, embeddings: Tensor) -> "Views":
        trained, local = embeddings[:, :TRAINED_WIDTH], embeddings[:, TRAINED_WIDTH:-2]
        return cls(trained, local, embeddings[:, -2] / _SMALL, embeddings[:, -1] / _SMALL)


class Embed(nn.Module):
    """Each sample's summed features to its `Views`, joined in one vector."""

    usual: Tensor
    unusual: Tensor

    def __init__(self, centres: int, damped: int, nuisances: int) -> None:
        super().__init__()
        self.trained, self.local = (
            nn.Sequential(Damp(width, damped), Damp(width, nuisances))
            for width in (TRAINED_WIDTH, centres * LOCAL_WIDTH)
        )
        self.register_buffer("unusual", torch.zeros(TRAINED_WIDTH, TRAINED_WIDTH))
        self.register_buffer("usual", torch.zeros(TRAINED_WIDTH))

    def forward(self, totals: Tensor) -> Tensor:
        trained, local = raw_views(totals)
        strangeness = ((trained - self.usual) @ self.unusual).norm(dim=1, keepdim=True)
        # The screen is unsure which way up an unseen script goes, which is a second sign of one.
        doubt = 1 - totals[:, :1] / (totals[:, :TALLY].sum(dim=1, keepdim=True) + 1e-6)
        numbers = torch.cat([_cells(totals).log(), 1 - strangeness - doubt / 2], dim=1)
        return torch.cat([self.trained(trained), self.local(local), numbers * _SMALL], dim=1)


def raw_views(totals: Tensor) -> tuple[Tensor, Tensor]:
    """Both views before damping, of length one."""
    trained, local = totals[:, TALLY : TALLY + TRAINED_WIDTH], totals[:, TALLY + TRAINED_WIDTH :]
    # Each centre counts alike, so that a stroke which one page repeats does not outweigh the rest.
    by_centre = functional.normalize(local).unflatten(1, (-1, LOCAL_WIDTH))
    evened = by_centre / (by_centre.norm(dim=2, keepdim=True) + 0.005)
    rooted = soft_root(functional.normalize(evened.flatten(1)), 0.002)
    return functional.normalize(trained), functional.normalize(rooted)


def _cells(totals: Tensor) -> Tensor:
    return totals[:, : TALLY - 1].sum(dim=1, keepdim=True) + 1
