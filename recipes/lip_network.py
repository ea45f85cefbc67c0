"""The front of the lip encoder, and the plain features that tell faces apart."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from lipwise.nets.layers import RELU, normed, space_conv
from lipwise.nets.roughening import BREADTH, HEIGHT, blurring
from lipwise.nets.stems import EvenedStem, changes, evened, halved_mouths, less_local_mean
from lipwise.sound.spectrum import cosine_basis
from recipes.fitting import Plan


class Mouth(nn.Module):
    """(clip, time, VIEW, VIEW) uint8 to (clip, time, HEIGHT, BREADTH)."""

    def forward(self, view: Tensor) -> Tensor:
        return halved_mouths(view)


class LipFront(nn.Module):
    """Each pixel is divided by the light round it, and the mouth is folded down its middle."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.mean_reach = EvenedStem.MEAN_REACH * plan.anonymous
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
        x = evened(mouths)
        before, ahead = changes(x, None)
        x = less_local_mean(x, self.mean_reach, None) if self.mean_reach else x
        x = torch.stack([x, before, ahead], 4).flatten(0, 1).permute(0, 3, 1, 2)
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
