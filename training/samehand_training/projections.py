"""The parts of the pooling that are fitted in closed form, once the encoder is trained."""

import torch
from sklearn.cluster import MiniBatchKMeans
from torch import Tensor, nn

from samehand_training.pooling import LOCAL_WIDTH, Damp, Embed, Pool, raw_views

# Of the training pages' variance. Less measures mostly noise, and more takes in ordinary hands.
_UNUSUAL_SHARE = 0.12


def fit_codebook(pool: Pool, cells: Tensor, seed: int) -> None:
    """From the (n, channels) descriptors of inked cells."""
    pool.mean.copy_(cells.mean(dim=0))
    variances, axes = torch.linalg.eigh(cells.T.cov())
    pool.whitening.copy_((axes / variances.clamp(min=1e-8).sqrt())[:, -LOCAL_WIDTH:])
    means = MiniBatchKMeans(len(pool.centres), batch_size=4096, n_init=1, random_state=seed)
    centres = means.fit(pool.whiten(cells).cpu().numpy()).cluster_centers_
    pool.centres.copy_(torch.from_numpy(centres))


def fit_embed(embed: Embed, originals: Tensor, rewritten: Tensor) -> None:
    """From the summed features of pages, and of other lines of each with another pen."""
    views = zip(raw_views(originals), raw_views(rewritten), strict=True)
    for (loud, nuisance), (first, second) in zip((embed.trained, embed.local), views, strict=True):
        assert isinstance(loud, Damp)
        assert isinstance(nuisance, Damp)
        both = torch.cat([first, second])
        loud.mean.copy_(both.mean(dim=0))
        _level(loud, both - loud.mean)
        _level(nuisance, loud(first) - loud(second))


def fit_familiarity(embed: Embed, originals: Tensor) -> None:
    """Redrawn pages are left out: their made-up pens would make strange writing look usual."""
    trained, _ = raw_views(originals)
    variances, axes = torch.linalg.eigh(trained.T.cov())
    embed.usual.copy_(trained.mean(dim=0))
    embed.unusual.copy_(axes * (variances.cumsum(dim=0) < _UNUSUAL_SHARE * variances.sum()))


def round_to_half(module: nn.Module) -> None:
    """Export then stores these weights in half the space, and they still equal torch's."""
    for weights in (*module.parameters(), *module.buffers()):
        if weights.is_floating_point():
            weights.data = weights.data.half().float()


def _level(damp: Damp, rows: Tensor) -> None:
    """Bring the loudest directions of `rows` down to the level of the next."""
    _, spreads, directions = torch.linalg.svd(rows, full_matrices=False)
    count = min(len(damp.cuts), len(spreads) // 2)  # the last ones of a short list are noise
    damp.directions[:count] = directions[:count]
    damp.cuts[:count] = 1 - spreads[count] / spreads[:count]
