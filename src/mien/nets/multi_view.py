"""Attention over the views at each pixel, in front of a reader. It is here only to open the files of mien 0.5."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.nets.reader import ReaderNet, ReaderShape

WIDTH = 8


class MultiViewNet(ReaderNet):
    """(B, V, S, S) uint8 views that are aligned on the face, the centre first, to (B, K) logits. V may vary."""

    def __init__(self, shape: ReaderShape, classes: int, *, pretrained: bool = False) -> None:
        super().__init__(shape, classes, pretrained=pretrained)
        self.look = nn.Conv2d(6, WIDTH, 3, padding=1)
        self.own, self.shared = nn.Conv2d(WIDTH, WIDTH, 1), nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.score = nn.Conv2d(WIDTH, 3, 1)
        self.attention = nn.Softmax(dim=1)

    def picture(self, views: Tensor) -> Tensor:
        views, count = views.float(), views.shape[1]
        # A first guess at what most views agree on. An occluder moves between views, so it is the minority.
        misfit, typical = _misfit(views, views.mean(dim=1, keepdim=True))
        guess = (views * (-3 * misfit).softmax(dim=1)).sum(dim=1, keepdim=True)
        misfit, typical = _misfit(views, guess)
        # An occluder pulls all the views that it covers one way, and noise does not.
        leaning = (views - guess) / typical
        pull = functional.avg_pool2d(leaning.mean(dim=1, keepdim=True), 5, 1, 2)
        is_centre = (torch.arange(count, device=views.device) == 0)[:, None, None].expand_as(views).float()
        cues = [misfit, typical.log().expand_as(views) / 2, ((views - views[:, :1]).abs() / 4).log1p() / 2, is_centre]
        cues += [pull.abs().expand_as(views) * 2, leaning * pull]
        # The network works at half the resolution. For each view it gives a bias, and how much misfit and pull count.
        small = torch.stack([functional.avg_pool2d(cue, 2) for cue in cues], dim=4).flatten(0, 1).permute(0, 3, 1, 2)
        seen = self.look(small).relu()
        context = self.shared(seen.unflatten(0, (-1, count)).mean(dim=1))
        hidden = (self.own(seen).unflatten(0, (-1, count)) + context[:, None]).relu()
        bias, strictness, wariness = (
            functional.interpolate(each, scale_factor=2, mode="bilinear")
            for each in self.score(hidden.flatten(0, 1)).float().unflatten(0, (-1, count)).unbind(dim=2)
        )
        return (views * self.attention(3 * bias - strictness * misfit - 3 * wariness * leaning * pull)).sum(dim=1)


def _misfit(views: Tensor, guess: Tensor) -> tuple[Tensor, Tensor]:
    """How far each view lies from the guess, in multiples of how far they typically do; and the latter."""
    distances = (views - guess).abs()
    typical = functional.avg_pool2d(distances.mean(dim=1, keepdim=True), 3, 1, 1, count_include_pad=False) + 1
    return distances / typical, typical
