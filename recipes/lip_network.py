"""The front of the lip encoder, and the plain features that tell faces apart."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, avg_pool2d, normalize

from lipwise.nets.layers import RELU, normed, space_conv
from lipwise.sound.spectrum import cosine_basis
from recipes.fitting import Plan

# The networks see the mouth at half size: so many pixels, from this corner of a halved crop.
HEIGHT, BREADTH, TOP, LEFT = 28, 32, 12, 8
MEAN_REACH = 11  # frames
_MARGIN = 2  # of a halved crop, round the view that encoders are given


def blurring(size: int, deviation: float) -> Tensor:
    """The matrix of a Gaussian blur along one side."""
    places = torch.arange(size).float()
    weights = torch.exp(-(((places[:, None] - places) / deviation).clamp(-6, 6) ** 2) / 2)
    return weights / weights.sum(1, keepdim=True)


class Mouth(nn.Module):
    """(clip, time, VIEW, VIEW) uint8 to (clip, time, HEIGHT, BREADTH)."""

    def forward(self, view: Tensor) -> Tensor:
        top, left = 2 * (TOP - _MARGIN), 2 * (LEFT - _MARGIN)
        return avg_pool2d(view[:, :, top : top + 2 * HEIGHT, left : left + 2 * BREADTH].float(), 2)


class LipFront(nn.Module):
    """Each pixel is divided by the light round it, and the mouth is folded down its middle."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.mean_reach = MEAN_REACH * plan.anonymous
        self.down, self.across = blurring(HEIGHT, 3), blurring(BREADTH, 3).T.contiguous()
        self.convolutions = nn.Sequential(
            normed(space_conv(3, 16, 5, 2), RELU),
            normed(space_conv(16, 32, 3, 2), RELU),
            normed(space_conv(32, 48, 3, 2), RELU),
        )
        self.gather = nn.Sequential(
            nn.Dropout(plan.dropout),
            nn.Linear(48 * 4 * 2, plan.width, bias=False),
            nn.BatchNorm1d(plan.width),
        )

    def forward(self, mouths: Tensor) -> Tensor:
        left, right = (mouths / (self.down @ mouths @ self.across + 4)).chunk(2, 3)
        x = left + right.flip(3)
        x = x - x.mean((2, 3), keepdim=True)
        x = x / ((x * x).mean((2, 3), keepdim=True).sqrt() + 0.01)
        change = (torch.cat([x, x[:, -1:]], 1) - torch.cat([x[:, :1], x], 1)) * 3
        if reach := self.mean_reach:
            mean = avg_pool1d(x.flatten(2).transpose(1, 2), 2 * reach + 1, 1, reach, False, False)
            x = 1.5 * (x - 0.8 * mean.transpose(1, 2).reshape(x.shape))
        x = torch.stack([x, change[:, :-1], change[:, 1:]], 4).flatten(0, 1).permute(0, 3, 1, 2)
        x = self.gather(self.convolutions(x).permute(0, 2, 3, 1).flatten(1))
        return x.reshape(mouths.shape[0], mouths.shape[1], -1)


class Looks(nn.Module):
    """The low cosine terms of the evenly lit mouth. The trained front learns to ignore these."""

    TERMS = 10

    def __init__(self) -> None:
        super().__init__()
        self.down, self.across = blurring(HEIGHT, 6), blurring(BREADTH, 6).T.contiguous()
        self.rows = torch.from_numpy(cosine_basis(HEIGHT, self.TERMS).T.copy())
        # Even terms only, so that a mirrored picture looks the same.
        self.columns = torch.from_numpy(cosine_basis(BREADTH, self.TERMS)[:, ::2].copy())

    def forward(self, mouths: Tensor) -> Tensor:
        even = mouths / (self.down @ mouths @ self.across + 4)
        return normalize((self.rows @ even @ self.columns).flatten(2)[:, :, 1:], dim=2)
