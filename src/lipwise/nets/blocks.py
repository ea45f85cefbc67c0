"""Temporal blocks: one frame with a skip path and attention, and a table of bodies for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from torch import Tensor, nn

from lipwise.errors import UsageError
from lipwise.nets.attention import ATTENTIONS, squeeze_excite
from lipwise.nets.layers import (
    GELU,
    RELU,
    RELU6,
    SWISH,
    Activation,
    Branches,
    Chain,
    Ghost,
    Mask,
    Product,
    Shuffle,
    Split,
    Timed,
    activation_of,
    chain,
    divided,
    normed,
    run,
    time_conv,
)
from lipwise.presets.settings import Architecture, named


@dataclass(frozen=True)
class Site:
    """Where a block stands, and the layers that suit that place."""

    spec: Architecture
    inputs: int
    dilation: int

    @property
    def outputs(self) -> int:
        return self.spec.width

    @property
    def activation(self) -> Activation:
        return activation_of(self.spec.activation)

    def kernel(self, own: int) -> int:
        return self.spec.kernel or own

    def wide(self, own: int) -> int:
        return self.inputs * (self.spec.expansion or own)

    def conv(self, inputs: int, outputs: int, kernel: int, bias: bool = False) -> nn.Conv2d:
        return time_conv(inputs, outputs, kernel, self.dilation, bias=bias, causal=self.spec.causal)

    def depthwise(self, width: int, kernel: int) -> nn.Conv2d:
        return time_conv(width, width, kernel, self.dilation, width, causal=self.spec.causal)

    def dropout(self) -> nn.Module:
        return nn.Dropout(self.spec.dropout)


@dataclass(frozen=True)
class Body:
    """The stages of a block. Attention can come before them, after `expand`, `mix` or all."""

    wide: int  # channels out of `expand`, and out of `mix`
    before: nn.Module = field(default_factory=Chain)
    expand: nn.Module = field(default_factory=Chain)
    mix: nn.Module = field(default_factory=Chain)
    project: nn.Module = field(default_factory=Chain)
    after: nn.Module = field(default_factory=Chain)
    finish: nn.Module = field(default_factory=Chain)  # follows the addition
    resized: bool = False  # the skip path has a layer even where the widths agree
    drops: bool = False  # it has dropout inside, and needs none after


class Block(Timed):
    def __init__(self, site: Site, build: Callable[[Site], Body]) -> None:
        super().__init__()
        body, spec = build(site), site.spec
        self.before, self.expand, self.mix = body.before, body.expand, body.mix
        self.project, self.after = body.project, body.after
        resized = body.resized or site.inputs != site.outputs
        self.resize = time_conv(site.inputs, site.outputs, bias=True) if resized else Chain()
        self.finish = chain(body.finish, Chain() if body.drops else site.dropout())
        # The thesis's five locations, in its order.
        widths = (site.inputs, body.wide, body.wide, site.outputs, site.outputs)
        attentions: list[nn.Module] = [Chain() for _ in widths]
        if spec.attention:
            kind = named("attention", spec.attention, ATTENTIONS)
            attentions[spec.location - 1] = kind(widths[spec.location - 1], spec)
        self.first, self.expanded, self.mixed, self.skip, self.last = attentions

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        y = x
        for stage in (self.first, self.before, self.expand, self.expanded, self.mix, self.mixed):
            y = run(stage, y, mask)
        for stage in (self.project, self.after, self.last):
            y = run(stage, y, mask)
        return self.finish(y + run(self.skip, self.resize(x), mask))


# A branch of the multi-scale and densely connected networks: from inputs, outputs and a kernel.
Branch = Callable[[Site, int, int, int], nn.Module]


def full_branch(site: Site, inputs: int, outputs: int, kernel: int) -> nn.Module:
    return normed(site.conv(inputs, outputs, kernel, bias=True), site.activation)


def ghost_branch(site: Site, inputs: int, outputs: int, kernel: int) -> nn.Module:
    half = divided("a Ghost branch's width", outputs, 2)
    cheap = time_conv(half, half, 3, groups=half, causal=site.spec.causal)
    return Ghost(normed(site.conv(inputs, half, kernel), RELU), normed(cheap, RELU))


def _separable_branch(site: Site, inputs: int, outputs: int, kernel: int) -> nn.Module:
    layers = (site.depthwise(inputs, kernel), time_conv(inputs, outputs))
    return chain(*(normed(layer, site.activation) for layer in layers))


def scales(site: Site, branch: Branch, inputs: int, outputs: int) -> Branches:
    """A branch for each kernel size."""
    kernels = site.spec.kernels or (3, 5, 7)
    each = divided("the multi-scale width", outputs, len(kernels))
    return Branches(branch(site, inputs, each, kernel) for kernel in kernels)


def _twice(site: Site, layer: Callable[[int], nn.Module], *, resized: bool) -> Body:
    first, second = (chain(layer(inputs), site.dropout()) for inputs in (site.inputs, site.outputs))
    finish = site.activation(site.outputs)
    return Body(site.outputs, expand=first, mix=second, finish=finish, resized=resized, drops=True)


def _single(site: Site) -> Body:
    """Bai et al., 2018, as Ma et al. (2021) use it."""
    layer = partial(full_branch, site, outputs=site.outputs, kernel=site.kernel(3))
    return _twice(site, layer, resized=False)


def _multiscale(site: Site, branch: Branch) -> Body:
    """Martinez et al., 2020."""
    return _twice(site, partial(scales, site, branch, outputs=site.outputs), resized=True)


def _plain(site: Site) -> Body:
    convs = (site.conv(n, site.outputs, site.kernel(3)) for n in (site.inputs, site.outputs))
    first, second = (normed(conv, RELU) for conv in convs)
    return Body(site.outputs, expand=first, mix=second, finish=nn.ReLU())


def _partial(site: Site, work: Callable[[int], nn.Module]) -> Chain:
    """Only the first channels are worked on."""
    if not (share := int(site.outputs * site.spec.ratio)):
        raise UsageError(f"a ratio of {site.spec.ratio:g} leaves no channel; raise it")
    entry = Chain() if site.inputs == site.outputs else time_conv(site.inputs, site.outputs)
    rest = site.outputs - share
    return chain(entry, Split((share, rest), work(share), nn.Identity()) if rest else work(share))


def _partial_temporal(site: Site) -> Body:
    def work(width: int) -> Chain:
        convs = (site.conv(width, width, site.kernel(7), bias=True) for _ in range(2))
        return chain(*(normed(conv, RELU) for conv in convs))

    return Body(site.outputs, expand=_partial(site, work))


def _partial_shufflenet(site: Site) -> Body:
    def work(width: int) -> Chain:
        first, last = (normed(time_conv(width, width), RELU) for _ in range(2))
        return chain(first, normed(site.depthwise(width, site.kernel(5))), last)

    divided("the width", site.outputs, 2)
    return Body(site.outputs, expand=_partial(site, work), finish=Shuffle(site.outputs))


def _partial_fasternet(site: Site) -> Body:
    wide = site.outputs * (site.spec.expansion or 2)
    return Body(
        wide,
        before=_partial(site, lambda width: site.conv(width, width, site.kernel(3))),
        expand=normed(time_conv(site.outputs, wide), RELU),
        project=time_conv(wide, site.outputs),
    )


def _linear(site: Site) -> Body:
    return Body(
        site.outputs,
        before=normed(site.depthwise(site.inputs, site.kernel(3))),
        expand=normed(time_conv(site.inputs, site.outputs), RELU),
        mix=normed(site.depthwise(site.outputs, site.kernel(3)), RELU),
    )


def _bottleneck(
    site: Site,
    kernels: tuple[int, ...],
    expansion: int,
    inner: Activation,
    outer: Activation | None = None,
) -> Body:
    """The universal inverted bottleneck (Qin et al., 2024). A kernel of 0 leaves its layer out."""
    if len(kernels) != 3:
        raise UsageError(f"this block takes three kernels, such as 5,3,5, not {len(kernels)}")
    wide = site.wide(expansion)
    places = zip((site.inputs, wide, site.outputs), kernels, (outer, inner, outer), strict=True)
    before, mix, after = (
        normed(site.depthwise(width, kernel), activation) if kernel else Chain()
        for width, kernel, activation in places
    )
    expand = normed(time_conv(site.inputs, wide), inner)
    return Body(wide, before, expand, mix, normed(time_conv(wide, site.outputs), outer), after)


def _fused(site: Site, *, excite: bool) -> Body:
    """Fused MBConv (Tan and Le, 2021)."""
    wide = site.wide(2)
    return Body(
        wide,
        expand=normed(site.conv(site.inputs, wide, site.kernel(5)), SWISH),
        mix=squeeze_excite(wide, site.spec, 4) if excite else Chain(),
        project=normed(time_conv(wide, site.outputs)),
    )


def _dense(inputs: int, outputs: int) -> nn.Conv2d:
    return time_conv(inputs, outputs, bias=True)


def _star(site: Site, wide: int, expand: nn.Module, mix: nn.Module, narrow: bool = False) -> Body:
    """The frame of Ma et al. (2024). A `narrow` middle ends as wide as it began."""
    before, after = (site.depthwise(n, site.kernel(7)) for n in (site.inputs, site.outputs))
    fits = narrow and wide == site.outputs
    project = nn.BatchNorm2d(wide) if fits else normed(_dense(wide, site.outputs))
    return Body(wide, normed(before), expand, mix, project, after)


def _perceptron(site: Site, expansion: int) -> Chain:
    wide = site.wide(expansion)
    return Chain(_dense(site.inputs, wide), nn.ReLU6(), _dense(wide, site.inputs))


def _star_i(site: Site) -> Body:
    wide = site.wide(4)
    product = Product(Chain(_dense(site.inputs, wide), nn.ReLU6()), _dense(site.inputs, wide))
    return _star(site, wide, product, Chain())


def _star_ii(site: Site) -> Body:
    """An approximation, as is Star-IV: the thesis fixes only their size."""
    product = Product(_perceptron(site, 3), _perceptron(site, 3))
    return _star(site, site.inputs, Chain(), product, narrow=True)


def _star_iii(site: Site) -> Body:
    wide = site.wide(4)
    gated = Product(Chain(_dense(wide, wide), nn.ReLU6()))
    return _star(site, wide, _dense(site.inputs, wide), gated)


def _star_iv(site: Site) -> Body:
    return _star(site, site.inputs, Chain(), Product(_perceptron(site, 6)), narrow=True)


def star_v(site: Site) -> Body:
    """Panagos, 2025: one wide layer that gates itself."""
    return _star(site, site.wide(6), _dense(site.inputs, site.wide(6)), Product(nn.ReLU6()))


BODIES: dict[str, Callable[[Site], Body]] = {
    "plain": _plain,
    "tcn": _single,
    "ms-tcn": partial(_multiscale, branch=full_branch),
    "ds-ms-tcn": partial(_multiscale, branch=_separable_branch),
    "ghost-ms-tcn": partial(_multiscale, branch=ghost_branch),
    "partial-temporal": _partial_temporal,
    "partial-shufflenet": _partial_shufflenet,
    "partial-fasternet": _partial_fasternet,
    "linear": _linear,
    "inverted-residual": lambda site: _bottleneck(site, (0, site.kernel(3), 0), 2, RELU6),
    "fusedmb": partial(_fused, excite=False),
    "fusedmb-se": partial(_fused, excite=True),
    "cib": lambda site: _bottleneck(site, (site.kernel(5),) * 3, 2, SWISH, SWISH),
    "uib": lambda site: _bottleneck(site, site.spec.kernels or (5, 3, 5), 2, RELU),
    "convnext": lambda site: _bottleneck(site, (site.kernel(7), 0, 0), 4, GELU),
    "star-i": _star_i,
    "star-ii": _star_ii,
    "star-iii": _star_iii,
    "star-iv": _star_iv,
    "star-v": star_v,
}
