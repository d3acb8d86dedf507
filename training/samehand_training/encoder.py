"""The network that looks at a fragment of writing, and how it learns to tell writers apart."""

from typing import Self

import torch
from pytorch_metric_learning.losses import CosFaceLoss
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import update_bn

from samehand_training.backbone import load_resnet18
from samehand_training.loop import fast_precision

EARLY_WIDTH, WIDTH, TRAINED_WIDTH = 128, 768, 256
_INT8_LEVELS = 64  # on each side of zero, in the reduced range that export uses
_DARK_ON_LIGHT = -3  # as the pretrained filters expect


class Encoder(nn.Module):
    """ResNet18 up to `layer3`. Early features describe strokes, and late ones the hand."""

    def __init__(self, pretrained: str | None) -> None:
        super().__init__()
        net = load_resnet18(pretrained)
        self.stem = nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool, net.layer1)
        self.early = net.layer2
        self.late = net.layer3
        self.widen = nn.Sequential(nn.Conv2d(256, WIDTH, 1), nn.BatchNorm2d(WIDTH), nn.ReLU())
        self.to(memory_format=torch.channels_last)

    def forward(self, ink: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 1, h, w) from 0 to 1 -> (n, 128, h / 8, w / 8) and (n, WIDTH, h / 16, w / 16)."""
        early = self.strokes(ink)
        return early, self.widen(self.late(early))

    def strokes(self, ink: Tensor) -> Tensor:
        """The early features alone."""
        early: Tensor = self.early(self.stem(ink * _DARK_ON_LIGHT))
        return early

    def freeze_stem(self, ink: Tensor) -> None:
        """Keep the first filters as they are, scaled to this ink. It saves a third of the time."""
        update_bn((ink * _DARK_ON_LIGHT).split(32), self.stem)
        self.stem.requires_grad_(False).eval()

    def round_weights(self) -> None:
        """To the int8 graph's levels, so that only its activations differ from the float one."""
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                step = layer.weight.data.abs().amax(dim=(1, 2, 3), keepdim=True) / _INT8_LEVELS
                layer.weight.data = (layer.weight.data / step.clamp(min=1e-30)).round() * step

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.stem.train(mode and next(self.stem.parameters()).requires_grad)
        return self


def inked(ink: Tensor, stride: int) -> Tensor:
    """How far each cell counts: fully once a stroke of any width crosses it, and paper never."""
    return (functional.avg_pool2d(ink, stride) * 12).clamp(max=1)


class WriterLearner(nn.Module):
    """The encoder under a CosFace head, which only training needs."""

    def __init__(self, encoder: Encoder, classes: int, margin: float, scale: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.project = nn.Sequential(
            nn.BatchNorm1d(WIDTH), nn.Linear(WIDTH, TRAINED_WIDTH, bias=False)
        )
        self.loss = CosFaceLoss(classes, TRAINED_WIDTH, margin=margin, scale=scale)
        nn.init.normal_(self.loss.W, std=0.02)

    def embed(self, crops: Tensor) -> Tensor:
        ink = crops[:, None].float() / 255
        with fast_precision():
            _, late = self.encoder(ink)
        weights = inked(ink, 16)
        mean = (late.float() * weights).sum((2, 3)) / (weights.sum((2, 3)) + 1e-3)
        embedding: Tensor = self.project(mean)
        return embedding

    def linear_part(self) -> Tensor:
        """The projection as one matrix, without its offset: the pooling centres by itself."""
        norm, linear = self.project
        assert isinstance(norm, nn.BatchNorm1d)
        assert isinstance(linear, nn.Linear)
        assert norm.running_var is not None
        return (linear.weight * norm.weight / (norm.running_var + norm.eps).sqrt()).detach()

    def forward(self, crops: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = self.embed(crops)
        with torch.no_grad():
            accuracy = (self.loss.get_logits(embeddings).argmax(1) == classes).float().mean()
        return self.loss(embeddings, classes), accuracy

    def validate(self, crops: Tensor, classes: Tensor) -> dict[str, float]:
        """How often a crop's nearest neighbour has its writer, among writers not trained on."""
        embeddings = functional.normalize(torch.cat([self.embed(part) for part in crops.split(64)]))
        nearest = (embeddings @ embeddings.T).fill_diagonal_(-1).argmax(1)
        return {"accuracy": (classes[nearest] == classes).float().mean().item()}
