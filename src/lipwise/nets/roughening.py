"""Random changes that make a few faces and voices pass for many. Like dropout, they are layers."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from lipwise.sound.spectrum import cosine_basis

HEIGHT, BREADTH = 28, 32  # of a mouth, in the pixels of a crop at half size
BELOW = 2  # of those, by which its middle lies below the crop's

_Y, _X = torch.meshgrid(
    torch.arange(HEIGHT) + 0.5 - HEIGHT / 2 + BELOW,
    torch.arange(BREADTH) + 0.5 - BREADTH / 2,
    indexing="ij",
)
_KNOTS = 4  # bands at which the warping of frequency bends
_RESPONSE = (5, 4, 3, 2, 1.5, 1)  # the sizes of the cosines in a microphone's response


def blurring(size: int, deviation: float) -> Tensor:
    """The matrix of a Gaussian blur along one side."""
    places = torch.arange(size).float()
    weights = torch.exp(-(((places[:, None] - places) / deviation).clamp(-6, 6) ** 2) / 2)
    return weights / weights.sum(1, keepdim=True)


def other_faces(halved: Tensor, amount: float) -> Tensor:
    """Square crops (clips, time, side, side) to the mouths of other people in other rooms."""
    x = _reshaped(halved, amount)
    roughness = _between(x, 0.2, 1.3) * amount
    x = _relit(_reposed(x, roughness, amount), roughness, amount)
    grain = torch.randn_like(x[0]) * _between(x, 0, 2) * roughness
    return (x + grain).clamp(0, 255)


def other_voices(mel: Tensor, amount: float) -> Tensor:
    """Log-mel frames (clips, 1, bands, time), with another throat, microphone and lost bands."""
    bands = torch.arange(mel.shape[2], device=mel.device)[:, None]
    knots = _within(mel, 1.5) + 0.4 * torch.randn(len(mel), 1, _KNOTS, 1, device=mel.device)
    shifts = interpolate(knots, (len(bands), 1), mode="bilinear", align_corners=True)
    sources = (bands + amount * shifts * (bands / 10).clamp(max=1)).clamp(0, len(bands) - 1)
    mel = (1 - (sources - bands.T).abs()).clamp(min=0) @ mel
    curves = torch.from_numpy(cosine_basis(len(bands), len(_RESPONSE) + 1)[:, 1:] * _RESPONSE)
    sizes = torch.randn(len(mel), 1, len(_RESPONSE), 1, device=mel.device)
    mel = mel + amount * (curves.to(mel) @ sizes * _between(mel, 0, 0.8) + _within(mel, 1))
    for _ in range(2):
        lost = (bands - _between(mel, 0, len(bands))).abs() < _between(mel, 0, 3.5) * amount
        mel = torch.where(lost, mel.mean(3, keepdim=True), mel)
    return mel


def _between(x: Tensor, low: float, high: float) -> Tensor:
    """A number for each clip."""
    return low + torch.rand(len(x), 1, 1, 1, device=x.device) * (high - low)


def _within(x: Tensor, most: float) -> Tensor:
    return _between(x, -most, most)


def _smooth_noise(x: Tensor, cells: int) -> Tensor:
    coarse = torch.randn(len(x), 1, cells, cells, device=x.device)
    return interpolate(coarse, (HEIGHT, BREADTH), mode="bicubic", align_corners=True)


def _reshaped(x: Tensor, amount: float) -> Tensor:
    """Larger or smaller movements, on a face that is partly another clip's."""
    mean = x.mean(1, keepdim=True)
    other = amount * _between(x, -0.2, 0.5).clamp(min=0)
    face = mean.lerp(mean[torch.randperm(len(x))], other)
    return torch.addcmul(face, x - mean, _within(x, 0.3 * amount).exp())


def _reposed(x: Tensor, roughness: Tensor, amount: float) -> Tensor:
    """Other proportions, yaw, pitch, roll, size and framing, and a shaking camera."""

    def within(most: float) -> Tensor:
        return _within(x, most * amount)

    across, down = _X.to(x.device), _Y.to(x.device)
    depth = -(across**2 / 35 + down**2 / 100) * roughness  # of a rounded face, which a turn shifts
    across = across * within(0.1).exp() + _within(x, 0.35) * depth
    across = across + 0.6 * amount * _smooth_noise(x, 5)
    down = down * within(0.1).exp() + _within(x, 0.25) * depth + 0.6 * amount * _smooth_noise(x, 5)
    points = torch.complex(across, down) * torch.complex(within(0.15), within(0.1)).exp()
    jolts = torch.randn(len(x), x.shape[1] + 2, 1, 1, dtype=torch.complex64, device=x.device)
    shake = (jolts[:, 2:] + jolts[:, 1:-1] + jolts[:, :-2] / 2) * roughness * _between(x, 0, 0.75)
    places = (points + torch.complex(within(2), within(2)) + shake) * (2 / x.shape[3])
    grid = torch.view_as_real(places.flatten(0, 1))
    cut = grid_sample(x.flatten(0, 1)[:, None], grid, padding_mode="border", align_corners=False)
    return cut.reshape(*x.shape[:2], HEIGHT, BREADTH)


def _relit(x: Tensor, roughness: Tensor, amount: float) -> Tensor:
    """Light from one side, blotches, another exposure and gamma, and blur or sharpening."""
    angle = _within(x, torch.pi)
    along = _X.to(x.device) * angle.cos() + 0.6 * _Y.to(x.device) * angle.sin()
    side = torch.tanh((along + _within(x, 6)) / _between(x, 4, 20))
    blotches = (_smooth_noise(x, 6) * _between(x, 0, 0.15 * amount)).exp()
    light = (1 + _between(x, 0, 0.6) * roughness.clamp(max=1.5) * side) * blotches
    gamma = _within(x, 0.5 * amount).exp()
    x = ((x.clamp(min=1) / 128).log() * gamma).exp() * (128 * light * _between(x, 0.5, 1.2))
    blurred = blurring(HEIGHT, 1).to(x) @ x @ blurring(BREADTH, 1).T.to(x)
    sharpness = 1 + 0.6 * min(amount, 1) - _between(x, 0, 1.5) * roughness.clamp(max=1.1)
    return blurred.lerp(x, sharpness)
