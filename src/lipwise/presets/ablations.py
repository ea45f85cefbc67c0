"""The thesis's tables, as lists of designs for `lipwise compare`."""

_STAR = "mobilenetv4-star"
_DC = "resnet18-dctcn"
_ECA = f"{_STAR} attention=eca"
_FACTORS = (2, 4, 8, 16)
_TRUNKS_4 = ("resnet18", "ghost", "ghostv2")
_TEMPORALS_4 = ("mstcn", "dctcn", "ghost-mstcn", "ghost-dctcn")
_PARTIAL = ("resnet18-partial", "ghost-g3-partial")
_TRUNKS_5 = ("resnet18b", "mobilenetv2", "mobilenetv4", "inceptionnext", "emo", "starnet")
_UIB = ("3,3,0", "3,5,0", "5,3,0", "5,5,0", "3,3,3", "3,5,3", "5,5,3", "5,3,5", "5,5,5")
_LATE = "dropout=0.1 dropout_from=0.75"


def _varied(base: str, key: str, *values: object) -> list[str]:
    return [f"{base} {key}={value}" for value in values]


_DENSE_SE = [f"{_DC}-ph{n}-dense-se" for n in _FACTORS]
_ONE_PART = [f"{_DC}-ph{n}-{part}" for n in (2, 16) for part in ("trunk", "tcn")]

LISTS: dict[str, list[str]] = {
    "table-3.2": [
        f"{base}{suffix}"
        for base in ("resnet18-mstcn", _DC)
        for suffix in ("", *(f"-ph{n}" for n in _FACTORS))
    ],
    "table-3.5": [_DC, *(f"{_DC}-ph{n}" for n in (*_FACTORS, 32, 64)), *_DENSE_SE, *_ONE_PART],
    "table-3.6": ["waveform-mstcn", *(f"waveform-mstcn-ph{n}" for n in _FACTORS)],
    "table-3.7": [_DC, *_DENSE_SE],
    "table-3.8": [_DC, *(f"{each} hypercomplex_parts=stem,trunk,temporal" for each in _DENSE_SE)],
    "table-3.9": [_DC, *_ONE_PART],
    "table-4.1": [f"{trunk}-{temporal}" for trunk in _TRUNKS_4 for temporal in _TEMPORALS_4],
    "table-4.2": [f"{t}-{b}" for b in ("temporal", "shufflenet", "fasternet") for t in _PARTIAL],
    "table-4.3": [f"{t}-fasternet ratio={r}" for t in _PARTIAL for r in (0.25, 0.5, 0.75)],
    "table-4.4": [
        f"{trunk}-{block} kernel={kernel}"
        for block in ("temporal", "shufflenet")
        for trunk in _PARTIAL
        for kernel in (3, 5, 7, 9)
    ],
    "table-4.5": [
        *(f"{trunk}-mstcn" for trunk in _TRUNKS_4),
        *(f"resnet18-{temporal}" for temporal in _TEMPORALS_4[1:]),
        *_varied("resnet18-partial-fasternet", "ratio", 0.25, 0.5, 0.75),
    ],
    "table-4.6": [
        *_varied("resnet18-partial-shufflenet", "kernel", 3, 5, 7, 9),
        *_varied("resnet18-partial-temporal", "kernel", 3, 5, 7, 9),
    ],
    "table-5.1": [f"{trunk}-plain" for trunk in _TRUNKS_5],
    "table-5.2": [
        f"mobilenetv4-{block}"
        for block in ("plain", "linear", "fusedmb", "inverted", "cib", "convnext", "star")
    ],
    "table-5.3": [f"{trunk}-star" for trunk in _TRUNKS_5],
    "table-5.5": _varied(_STAR, "temporal", "star-i", "star-ii", "star-iii", "star-iv", "star-v"),
    "table-5.6": [
        f"{_STAR} depth={depth} width={width}"
        for depth, width in ((2, 1024), (3, 768), (4, 512), (6, 256), (8, 128))
    ],
    "table-5.7": [
        "mobilenetv4-plain",
        *_varied("mobilenetv4-fusedmb", "kernel", 3, 5),
        *_varied("mobilenetv4-fusedmb temporal=fusedmb", "kernel", 3, 5),
        *_varied("mobilenetv4-cib", "kernel", 3, 5),
        *_varied("mobilenetv4-uib", "kernels", *_UIB),
        "mobilenetv4-convnext",
    ],
    "table-6.2": [_STAR, *_varied(_STAR, "attention", "se", "cbam", "gct", "sse", "sba", "eca")],
    "table-6.4": [_STAR, *_varied(f"{_STAR}-se reduction=4", "location", 1, 2, 3, 4, 5)],
    "table-6.5": [
        _STAR,
        *_varied(f"{_STAR}-se", "reduction", 4, 8, 16),
        *_varied(f"{_STAR}-cbam", "reduction", 1, 2, 4, 8, 16),
        *_varied(_STAR, "attention", "gct-l1", "gct"),
        *_varied(f"{_STAR}-sse", "scale", 1, 2),
        *_varied(f"{_STAR}-sba", "gate", "tanh", "sigmoid", "relu", "softmax", "linear"),
        *_varied(_ECA, "attention_kernel", 3, 5, 7),
    ],
    "table-6.6": _varied(_STAR, "dropout", 0, 0.05, 0.1, 0.2, 0.25),
    "table-6.7": [
        _STAR,
        *(
            f"{_STAR} dropout={rate} {edge}={epoch / 80}"
            for edge, epochs in (("dropout_until", (5, 10, 20)), ("dropout_from", (20, 40, 60)))
            for rate in (0.05, 0.1)
            for epoch in epochs
        ),
    ],
    "table-6.8": [
        f"{base} {dropout}" for base in (_STAR, _ECA) for dropout in ("", "dropout=0.05", _LATE)
    ],
}
