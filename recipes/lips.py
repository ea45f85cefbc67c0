"""The lip encoder: taught by the phones that the sound of each GRID clip holds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from lipwise.frames import CROP, VIEW
from lipwise.nets.stems import EvenedStem
from lipwise.recognizers.templates import Tuning
from lipwise.results import OnProgress
from lipwise.streams.encoder import network_view
from lipwise.streams.lips import LipOptions
from recipes.encoder import Joined, exported, trained
from recipes.fitting import Plan
from recipes.lip_batches import Clip, LipBatches
from recipes.lip_network import LipFront, Looks, Mouth
from recipes.speech import SILENCE, Utterance

# Longer training fits the few faces that there are, and reads new ones worse.
_PLAN = Plan(steps=1000, width=96, decay=0.25, dropout=0.1, dilations=(1, 1), kept_blocks=2)
PLANS = [replace(_PLAN, agreement=a, anonymous=b) for a in (0, 0.3) for b in (False, True)]
CREDIT = "Trained on GRID (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0)."
TUNINGS = {
    "text": Tuning(
        slope=1.5, pace=0.25, crowding=0, spread=1.0, tightness=0.37, leniency=0.82, steepness=6
    ),
    "speaker": Tuning(
        slope=1, pace=0, crowding=0, spread=0.5, tightness=0.2, leniency=0.75, steepness=6
    ),
}


def build(
    utterances: Sequence[Utterance], data: Path, plans: Sequence[Plan], report: OnProgress
) -> dict[str, tuple[bytes, dict[str, Any]]]:
    clips, plain = [], []
    for index, utterance in enumerate(u for u in utterances if u.record.path.suffix == ".mp4"):
        signal = LipOptions().signal(utterance.record.path)
        crops, weights = signal.read(0, len(signal))
        if weights.min() < 1:
            continue
        halved = crops.reshape(-1, CROP // 2, 2, CROP // 2, 2).mean((2, 4), dtype=np.float32)
        clips.append(
            Clip(utterance.record.speaker or "", halved.round().astype(np.uint8), utterance.states)
        )
        if index % 12 == 0 or utterance.record.speaker != clips[0].speaker:
            spoken = np.flatnonzero(utterance.states[::4][: len(crops)] != SILENCE)
            plain.append((Mouth()(torch.from_numpy(network_view(crops)))[0], spoken))
    networks = trained(LipFront, plans, LipBatches(clips), report)
    example = np.zeros((1, 29, VIEW, VIEW), np.uint8)
    # One frame more for the differences, and one for the slope.
    reach = 2 + max(network.reach + EvenedStem.MEAN_REACH for network in networks)
    words = nn.Sequential(Mouth(), Joined(networks, plain))
    return {
        "text": exported(words, example, reach=reach, stride=1),
        "speaker": exported(nn.Sequential(Mouth(), Looks()), example, reach=0, stride=1),
    }
