"""Checkpoints with the reference code's names. No real one was to hand.

`Reference` computes each network with plain functions, and makes up each tensor as it needs it.
"""

import os

import numpy as np
import pytest
import torch
from torch.nn import functional

import lipwise
from lipwise.errors import DataError, ModelError

KERNELS = (3, 5, 7)


class Reference:
    def __init__(self, activation, n=0):
        self.state, self.activation, self.n = {}, activation, n
        self.generator = torch.Generator().manual_seed(0)

    def new(self, key, *shape, spread=0.1, mean=0):
        self.state[key] = mean + spread * torch.randn(shape, generator=self.generator)
        return self.state[key]

    def weight(self, name, outputs, inputs, *kernel):
        spread, n = (inputs * np.prod(kernel)) ** -0.5, self.n
        if not n or name.startswith(("frontend3D", "tcn.tcn_output")):
            return self.new(f"{name}.weight", outputs, inputs, *kernel, spread=spread)
        rule = self.new(f"{name}.A", n, n, n, spread=n**-0.5)
        shape = (n, outputs // n, inputs // n, *kernel)
        factor = self.new(f"{name}.{'F' if kernel else 'S'}", *shape, spread=spread)
        pairs = zip(rule.view(n, n, n, *[1] * len(kernel)), factor, strict=True)
        return sum(torch.kron(*pair) for pair in pairs)

    def conv(self, name, x, outputs, k=1, stride=1, dilation=1, groups=1, bias=False, pad=None):
        kernel = k if isinstance(k, tuple) else (k,) * (x.ndim - 2)
        weight = self.weight(name, outputs, x.shape[1] // groups, *kernel)
        bias = self.new(f"{name}.bias", outputs) if bias else None
        pad = pad or [side // 2 * dilation for side in kernel]
        return getattr(functional, f"conv{x.ndim - 2}d")(
            x, weight, bias, stride, pad, dilation, groups
        )

    def norm(self, name, x):
        self.state[f"{name}.num_batches_tracked"] = torch.tensor(7)
        means = {"running_mean": 0, "running_var": 1, "weight": 1, "bias": 0}
        values = (self.new(f"{name}.{key}", x.shape[1], mean=mean) for key, mean in means.items())
        return functional.batch_norm(x, *values)

    def act(self, name, x, kind=None):
        if (kind or self.activation) == "prelu":
            return functional.prelu(x, self.new(f"{name}.weight", x.shape[1], mean=0.25))
        return getattr(functional, self.activation)(x)

    def unit(self, prefix, names, x, *shape, **options):
        """A convolution, a norm and, if it is named, an activation."""
        conv, norm, *act = (f"{prefix}{name}" for name in names.split())
        x = self.norm(norm, self.conv(conv, x, *shape, **options))
        return self.act(*act, x) if act else x

    def stem(self, crops, width):
        x = (torch.from_numpy(crops[:, 4:92, 4:92])[None, None] / 255 - 0.421) / 0.165
        x = self.unit("frontend3D.", "0 1 2", x, width, (5, 7, 7), (1, 2, 2))
        return functional.max_pool3d(x, (1, 3, 3), (1, 2, 2), (0, 1, 1))[0].transpose(0, 1)

    def resnet(self, x):
        for index, width in enumerate((64, 64, 128, 128, 256, 256, 512, 512)):
            at, stride = f"trunk.layer{index // 2 + 1}.{index % 2}.", width // x.shape[1]
            y = self.unit(
                at, "conv2 bn2", self.unit(at, "conv1 bn1 relu1", x, width, 3, stride), width, 3
            )
            skip = self.unit(f"{at}downsample.", "0 1", x, width, 1, 2) if stride == 2 else x
            x = self.act(f"{at}relu2", y + skip)
        return x

    def lips(self, crops):
        return self.resnet(self.stem(crops, 64)).mean((2, 3)).T[None]

    def voice(self, sound):
        x = torch.from_numpy((sound - sound.mean()) / sound.std())[None, None]
        return functional.avg_pool1d(
            self.resnet(self.unit("trunk.", "conv1 bn1 relu", x, 64, 80, 4, pad=38)), 20
        )

    def shufflenet(self, crops):
        x = self.stem(crops, 24)
        for index, half in enumerate([24] * 4 + [48] * 8 + [96] * 4):
            one, two, first = (
                f"trunk.0.{index}.banch1.",
                f"trunk.0.{index}.banch2.",
                index in (0, 4, 12),
            )
            kept, y = (x, x) if first else x.chunk(2, 1)
            if first:
                kept = self.unit(one, "0 1", x, x.shape[1], 3, 2, groups=x.shape[1])
                kept = self.unit(one, "2 3", kept, half).relu()
            y = self.unit(
                two, "3 4", self.unit(two, "0 1", y, half).relu(), half, 3, 1 + first, groups=half
            )
            x = torch.stack([kept, self.unit(two, "5 6", y, half).relu()], 2).flatten(1, 2)
        return self.unit("trunk.1.", "0 1", x, 1024).relu().mean((2, 3)).T[None]

    def multiscale(self, x, separable=False):
        def branch(at, y, k, dilation):
            if not separable:
                return self.unit(
                    at, "conv batchnorm non_lin", y, 32, k, dilation=dilation, bias=True
                )
            y = self.unit(f"{at}conv.", "0 1 3", y, y.shape[1], k, 1, dilation, y.shape[1])
            return self.unit(f"{at}conv.", "4 5 6", y, 32)

        for block in range(4):
            at, y = f"tcn.mb_ms_tcn.network.{block}.", x
            for s in range(2):
                y = torch.cat(
                    [branch(f"{at}cbcr{s}_{j}.", y, k, 2**block) for j, k in enumerate(KERNELS)], 1
                )
            x = self.act(f"{at}relu_final", y + self.conv(f"{at}downsample", x, 96, bias=True))
        return x

    def separable(self, x):
        return self.multiscale(x, True)

    def single(self, x):
        for block in range(4):
            at, y = f"tcn.tcn_trunk.network.{block}.", x
            for k in (1, 2):
                y = self.unit(
                    at, f"conv{k} batchnorm{k} relu{k}", y, 256, 3, 1, 2**block, bias=True
                )
            self.state[f"{at}net.0.weight"] = self.state[f"{at}conv1.weight"]
            x = self.act(
                f"{at}relu", y + (x if block else self.conv(f"{at}downsample", x, 256, bias=True))
            )
        return x

    def dense(self, x):
        def excited(at, x):
            hidden = x.shape[1] // 16 // (self.n or 1) * (self.n or 1)
            y = functional.silu(x.mean(2) @ self.weight(f"{at}.fc.0", hidden, x.shape[1]).T)
            return x * (y @ self.weight(f"{at}.fc.2", x.shape[1], hidden).T).sigmoid()[:, :, None]

        for block in range(4):
            at = f"tcn.tcn_trunk.features.transition{block}."
            x = self.act(
                f"{at}prelu", self.unit(at, "conv norm", x, 512), None if block else "prelu"
            )
            for layer, dilation in enumerate((1, 2, 5), 1):
                at, y = f"tcn.tcn_trunk.features.denseblock{block + 1}.denselayer{layer}.", x
                for s in range(2):
                    ys = [y if s else excited(f"{at}cbcr0_se_{j}", y) for j in range(3)]
                    y = torch.cat(
                        [
                            self.unit(
                                f"{at}cbcr{s}_{j}.net.",
                                "0 1 3",
                                ys[j],
                                128,
                                k,
                                1,
                                dilation,
                                bias=True,
                            )
                            for j, k in enumerate(KERNELS)
                        ],
                        1,
                    )
                x = torch.cat(
                    [x, self.act(at, y + self.conv(f"{at}downsample", x, 384, bias=True))], 1
                )
        return self.norm("tcn.tcn_trunk.features.norm5", x)

    def chances(self, x):
        weight = self.weight("tcn.tcn_output", 5, x.shape[1])
        weight /= (x.mean(2) @ weight.T).std()  # so that no answer is certain
        return (x.mean(2) @ weight.T + self.new("tcn.tcn_output.bias", 5)).softmax(1)[0]


def written(reference, folder):
    saved = {"model_state_dict": reference.state, "epoch_idx": 3, "best_prec": 0.5}
    torch.save(saved, folder / "lrw.pth.tar")
    (folder / "words.txt").write_text("\ufeffA\r\nB \r\n\r\nC\r\nD\r\nE\r\n", newline="")
    return folder / "lrw.pth.tar", folder / "m.lipwise"


@pytest.mark.parametrize(
    ("front", "temporal", "activation", "n", "boundary"),
    [
        ("lips", "dense", "silu", 0, True),
        ("lips", "dense", "silu", 16, False),
        ("lips", "multiscale", "prelu", 0, False),
        ("shufflenet", "separable", "relu", 0, False),
        ("shufflenet", "single", "prelu", 0, False),
        ("voice", "multiscale", "silu", 0, False),
    ],
)
def test_imported_model_answers_as_the_reference(
    front, temporal, activation, n, boundary, tmp_path
):
    rng, reference = np.random.default_rng(0), Reference(activation, n)
    data = rng.integers(0, 255, (29, 96, 96), np.uint8)
    data = rng.normal(0, 0.1, 18_560).astype("f4") if front == "voice" else data
    features = getattr(reference, front)(data)
    if boundary:
        inside = (torch.arange(29) >= 8) & (torch.arange(29) < 20)
        features = torch.cat([features, inside[None, None]], 1)
    due = reference.chances(getattr(reference, temporal)(features))
    model = lipwise.import_checkpoint(*written(reference, tmp_path), labels=tmp_path / "words.txt")
    np.savez(tmp_path / "clip.npz", data=data)
    (word,) = model.read(tmp_path / "clip.npz", 8 / 25, 20 / 25, closed=True).words
    chances = {each.text: each.score for each in word.candidates}
    np.testing.assert_allclose([chances[label] for label in "ABCDE"], due, atol=1e-3)


def test_import_calibrates_and_refuses(cli, pair, clip, tmp_path):
    reference = Reference("prelu")
    reference.chances(reference.single(reference.shufflenet(np.zeros((2, 96, 96), "u1"))))
    checkpoint, out = written(reference, tmp_path)
    (labels := tmp_path / "words.txt").write_text("A\nB\nC\nNO\nYES")
    done = cli("import", checkpoint, "--labels", labels, "--val", pair, "--out", out, "--json")
    assert done.json[0]["validation"]["examples"] == 6
    assert "non-commercial" in done.json[0]["licence"]
    assert cli("read", clip, "--model", out, "--closed", without=["torch"]).code == 0

    with pytest.raises(DataError, match="has 2 words, for 5 classes"):
        lipwise.import_checkpoint(checkpoint, out, labels=pair)
    del reference.state["trunk.0.3.banch2.4.running_var"]
    with pytest.raises(ModelError, match=r"banch2\.4\.running_var is missing"):
        lipwise.import_checkpoint(*written(reference, tmp_path), labels=labels)

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"model_state_dict": Trap()}, checkpoint)
    with pytest.raises(ModelError, match="more than tensors"):
        lipwise.import_checkpoint(checkpoint, out, labels=labels)
    assert not (tmp_path / "sprung").exists()
