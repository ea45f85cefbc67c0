"""The presets: each is a base with some settings changed. Tables are Panagos's (2025)."""

from collections.abc import Mapping
from typing import NamedTuple

from lipwise.presets.settings import RECIPES, Architecture, Design


class Row(NamedTuple):
    design: Design
    summary: str


_LEAN = Design(
    "",
    Architecture(
        *("folded", "lean", "star-v", 128, (1, 2, 4, 1)),
        dropout=0.1,
        kernel=5,
        expansion=2,
        voice="logmel",
    ),
    RECIPES["lean"],
)
_CHAPTER_3 = Design(
    "",
    Architecture("a", "resnet18", "dc-tcn", 512, (1, 2, 5), "swish", dropout=0.2, features=512),
    RECIPES["chapter3"],
)
_CHAPTER_4 = _CHAPTER_3.changed({"recipe": "chapter4"})
_CHAPTER_5 = Design(
    "", Architecture("b", "mobilenetv4-s", "star-v", features=512), RECIPES["chapter5"]
)

_SENTENCES = _LEAN.changed({"epochs": 120, "mixup": 0, "voice": "spectral", "roughness": 0.7})
_DOUBLING = {"dilations": (1, 2, 4, 8)}
_MS = {"temporal": "ms-tcn", "width": 768, **_DOUBLING}
_FAST = {"rate": 3e-3}
_VOICE = {**_MS, **_FAST, "use": "voice"}
_SHUFFLE = {"stem": "a24", "trunk": "shufflenetv2", "features": 1024, "activation": "prelu"}
_SINGLE = {"temporal": "tcn", "width": 256, **_DOUBLING}
_DENSE_SE = {"hypercomplex_parts": ("trunk", "temporal")}
_TRUNKS_4 = {"resnet18": "resnet18", "ghost": "ghost-g1", "ghostv2": "ghost-v2"}
_TEMPORALS_4: dict[str, dict[str, object]] = {
    "mstcn": _MS,
    "dctcn": {},
    "ghost-mstcn": {**_MS, "temporal": "ghost-ms-tcn"},
    "ghost-dctcn": {"temporal": "ghost-dc-tcn"},
}
_PARTIAL_KERNELS = {
    "resnet18": {"temporal": 7, "shufflenet": 5, "fasternet": 3},
    "ghost-g3": {"temporal": 5, "shufflenet": 3, "fasternet": 3},
}
_TRUNKS_5 = {
    "resnet18b": "resnet18",
    "mobilenetv2": "mobilenetv2",
    "mobilenetv4": "mobilenetv4-s",
    "inceptionnext": "inceptionnext-a",
    "emo": "emo-1m",
    "starnet": "starnet-050",
}
_BLOCKS_5 = {
    "linear": "linear",
    "inverted": "inverted-residual",
    "fusedmb": "fusedmb-se",
    "cib": "cib",
    "uib": "uib",
    "convnext": "convnext",
}

ROWS: dict[str, Row] = {}


def _add(
    name: str, summary: str, base: Design, *changes: Mapping[str, object], **more: object
) -> None:
    """The first row of a name stands."""
    design = base.changed({key: value for each in (*changes, more) for key, value in each.items()})
    ROWS.setdefault(name, Row(Design(name, design.architecture, design.recipe), summary))


_add("lean", "the default: trains in minutes on two cores", _LEAN)
_add("sentences-lips", "the default for sentences", _SENTENCES, mixup=0.2, roughness=0)
_add("sentences-voice", "the same, by voice", _SENTENCES, use="voice", babble=(15, 25))
_add(
    "sentences-both",
    "the same, by both",
    _SENTENCES,
    use="both",
    mixup=0.2,
    babble=(-15, -10, -5, 0, 5, 10, 20),
)
_add(
    *("sentences-faces", "for the lips of people whom it never saw", _SENTENCES),
    stem="evened",
    roughness=1,
    warp=0,
    dilations=(1, 2, 4, 8, 1),
)
_add("mobilenetv4-star-eca", "the thesis's final model", _CHAPTER_5, attention="eca", dropout=0.05)
_add("resnet18-dctcn", "the usual choice (Ma et al., 2021)", _CHAPTER_3)
_add("resnet18-mstcn", "baseline (Martinez et al., 2020)", _CHAPTER_3, _MS, _FAST)
for cell in ("gru", "lstm"):
    _add(f"resnet18-b{cell}", "recurrent baseline", _CHAPTER_3, temporal=f"b{cell}", width=1024)
_add("shufflenet-mstcn", "table 4.1", _CHAPTER_3, _SHUFFLE, _MS)
_add(
    *("shufflenet-ds-mstcn", "table 6.3", _CHAPTER_3, _SHUFFLE, _MS),
    temporal="ds-ms-tcn",
    activation="relu",
)
_add("shufflenet-tcn", "table 3.3", _CHAPTER_3, _SHUFFLE, _SINGLE)
_add("shufflenet05-tcn", "table 3.3", _CHAPTER_3, _SHUFFLE, _SINGLE, trunk="shufflenetv2-0.5")
_add("waveform-mstcn", "for the voice: table 3.6", _CHAPTER_3, _VOICE)
_add("resnet18-waveform-mstcn", "lips and voice together", _CHAPTER_3, _VOICE, use="both")

for n in (2, 4, 8, 16):
    _add(f"resnet18-mstcn-ph{n}", "table 3.2", _CHAPTER_3, _MS, _FAST, hypercomplex=n)
    _add(f"resnet18-dctcn-ph{n}", "table 3.5", _CHAPTER_3, hypercomplex=n)
    _add(f"resnet18-dctcn-ph{n}-dense-se", "table 3.7", _CHAPTER_3, _DENSE_SE, hypercomplex=n)
    _add(f"waveform-mstcn-ph{n}", "for the voice: table 3.6", _CHAPTER_3, _VOICE, hypercomplex=n)
for n in (32, 64):
    _add(f"resnet18-dctcn-ph{n}", "table 3.5, with dense SE", _CHAPTER_3, _DENSE_SE, hypercomplex=n)
for n in (2, 16):
    for part, parts in (("trunk", "trunk"), ("tcn", "temporal,attention")):
        _add(
            *(f"resnet18-dctcn-ph{n}-{part}", "table 3.9", _CHAPTER_3),
            hypercomplex=n,
            hypercomplex_parts=parts,
        )

for short, trunk in _TRUNKS_4.items():
    for temporal, changes in _TEMPORALS_4.items():
        _add(f"{short}-{temporal}", "table 4.1", _CHAPTER_4, changes, trunk=trunk)
for trunk, kernels in _PARTIAL_KERNELS.items():
    for block, kernel in kernels.items():
        _add(
            *(f"{trunk}-partial-{block}", "table 4.2", _CHAPTER_4, _DOUBLING),
            trunk=trunk,
            temporal=f"partial-{block}",
            kernel=kernel,
        )

for short, trunk in _TRUNKS_5.items():
    _add(f"{short}-plain", "table 5.1", _CHAPTER_5, trunk=trunk, temporal="plain")
for short, block in _BLOCKS_5.items():
    _add(f"mobilenetv4-{short}", "tables 5.2 and 5.7", _CHAPTER_5, temporal=block)
for short, trunk in _TRUNKS_5.items():
    _add(f"{short}-star", "tables 5.3 and 5.4", _CHAPTER_5, trunk=trunk)
for attention in ("se", "cbam", "gct", "sse", "sba"):
    _add(f"mobilenetv4-star-{attention}", "table 6.2", _CHAPTER_5, attention=attention)
