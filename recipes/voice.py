"""The voice encoder: taught by the phones of about two hours of English."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lipwise.frames import SAMPLE_RATE
from lipwise.media.audio import samples
from lipwise.recognizers.templates import Tuning
from lipwise.results import OnProgress
from lipwise.sound.extractor import Extractor
from lipwise.streams.senses import LOG_MEL
from recipes.encoder import Beside, Joined, exported, trained
from recipes.fitting import Plan
from recipes.speech import SILENCE, Utterance
from recipes.voice_batches import Clip, VoiceBatches
from recipes.voice_network import BANDS, STRIDE, Cepstra, Timbre, VoiceFront

_PLAN = Plan(steps=3000, width=128, decay=0.1, dropout=0.05, dilations=(1, 1, 1), kept_blocks=2)
PLANS = [replace(_PLAN, agreement=agreement) for agreement in (0, 0.3)]
_PLAIN_SHARE = 0.35  # of the cosine between two frames, that MFCCs decide
CREDIT = (
    "Trained on GRID (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0), AN4 (Carnegie Mellon "
    "University) and LibriSpeech (Panayotov, Chen, Povey and Khudanpur, 2015; CC BY 4.0), with "
    "noise recorded by stephan (public domain) and gezortenplotz (CC BY)."
)
TUNINGS = {
    "text": Tuning(
        slope=0.9, pace=0, crowding=0.6, spread=0.6, tightness=0.44, leniency=0.8, steepness=14
    ),
    "speaker": Tuning(
        slope=1, pace=0, crowding=0, spread=0.42, tightness=0.42, leniency=0.82, steepness=10
    ),
}


def build(
    utterances: Sequence[Utterance], data: Path, plans: Sequence[Plan], report: OnProgress
) -> dict[str, tuple[bytes, dict[str, Any]]]:
    clips = [
        Clip(
            u.record.speaker or "", _mel([u.sound]), u.states, "librispeech" in u.record.path.parts
        )
        for u in utterances
    ]
    noises = [_mel(samples(path, SAMPLE_RATE)) for path in sorted((data / "noise").glob("*.opus"))]
    networks = trained(VoiceFront, plans, VoiceBatches(clips, noises), report)
    plain = (
        (torch.from_numpy(clip.mel), np.flatnonzero(clip.states[::STRIDE] != SILENCE))
        for clip in clips[:: len(clips) // 150 + 1]
    )
    example = np.zeros((1, 116, BANDS), np.float32)
    # One frame more for the slope, and one for the windows of the analysis.
    reach = VoiceFront.REACH + STRIDE * (2 + max(network.reach for network in networks))
    words = Beside(Joined(networks, plain), Cepstra(), _PLAIN_SHARE)
    return {
        "text": exported(words, example, reach=reach, stride=STRIDE),
        "speaker": exported(Timbre(), example, reach=Timbre.REACH + STRIDE, stride=STRIDE),
    }


def _mel(chunks: Iterable[np.ndarray]) -> np.ndarray:
    mel = Extractor(LOG_MEL).whole(chunks)
    return mel - mel.max()
