"""Decoding sound, acoustic features, and `features`."""

from dataclasses import replace

import av
import needs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from voices import RATE, say, spaced, write

import lipwise
from lipwise.media.arrays import stored_sound
from lipwise.media.audio import samples
from lipwise.sound.analysis import KINDS, NORMALISATIONS, PRESETS, Analysis
from lipwise.sound.extractor import Extractor

SPEECH, TIMES = spaced([say("sail"), say("moon")], gap=0.6)


def decoded(path, rate=RATE):
    return np.concatenate(list(samples(path, rate)))


def chirp(rate, seconds=1.0):
    time = np.arange(int(rate * seconds)) / rate
    return 0.3 * np.sin(2 * np.pi * (200 + 900 * time) * time)


def kaldi_features(sound, rate, kind):
    kaldi = needs.peer("kaldi_native_fbank")
    options = kaldi.MfccOptions() if kind == "mfcc" else kaldi.FbankOptions()
    options.frame_opts.dither, options.frame_opts.samp_freq = 0, rate
    computer = (kaldi.OnlineMfcc if kind == "mfcc" else kaldi.OnlineFbank)(options)
    computer.accept_waveform(rate, (sound * 32768).tolist())
    computer.input_finished()
    return np.array([computer.get_frame(k) for k in range(computer.num_frames_ready)])


@pytest.mark.parametrize(
    ("name", "codec", "rate", "gains"),
    [
        ("a.wav", "pcm_s16le", 8000, [1]),
        ("a.wav", "pcm_u8", 11025, [1, 1]),
        ("a.wav", "pcm_s24le", 96000, [1] * 6),
        ("a.wav", "pcm_s16le", 48000, [1] * 8),
        ("dead channel.flac", "flac", 44100, [0, 1]),
        ("reversed wires.wav", "pcm_s16le", 22050, [1, -1]),
        ("a.mp3", "libmp3lame", 44100, [1, 1]),
        ("a.m4a", "aac", 32000, [1]),
        ("a.opus", "libopus", 48000, [1]),
    ],
)
def test_any_format_rate_and_channels_give_the_same_sound(tmp_path, name, codec, rate, gains):
    sound = decoded(write(tmp_path / name, np.outer(chirp(rate), gains), rate, codec))
    assert abs(len(sound) - RATE) < 0.04 * RATE
    assert np.corrcoef(sound[800:15000], chirp(RATE)[800:15000])[0, 1] > 0.98


@pytest.mark.parametrize("fault", ["offset", "nan", "inf", "1e30", "nan channel"])
def test_faults_in_the_samples_are_mended(tmp_path, fault):
    channels = np.outer(chirp(48000), [1, -1])
    if fault == "offset":
        channels += 0.4
    elif fault == "nan channel":
        channels[:, 1] = np.nan
    else:
        channels[7::1001] = float(fault)
    sound = decoded(write(tmp_path / "a.wav", channels, 48000))
    assert np.corrcoef(sound[800:15000], chirp(RATE)[800:15000])[0, 1] > 0.9999


@pytest.mark.parametrize(
    ("kind", "scale", "middle"), [("u1", 128, 128), ("i2", 32768, 0), ("f2", 1, 0)]
)
def test_arrays_of_any_type_give_the_same_sound(tmp_path, kind, scale, middle):
    np.savez(tmp_path / "a.npz", data=(chirp(RATE) * scale + middle).astype(kind))
    sound = np.concatenate(list(stored_sound(tmp_path / "a.npz")))
    np.testing.assert_allclose(sound, chirp(RATE), atol=0.01)


def test_a_long_silence_that_packs_small_is_no_gap(tmp_path):
    path = write(tmp_path / "a.wv", np.zeros(1000 * 900), 1000, "wavpack")
    assert sum(map(len, samples(path, 1000))) == 1000 * 900


def test_an_empty_track_is_passed_over(tmp_path):
    frame = av.AudioFrame.from_ndarray(chirp(RATE).astype("f4")[None], "flt", "mono")
    frame.sample_rate = RATE
    with av.open(str(tmp_path / "a.ts"), "w") as target:
        _, track = (target.add_stream("mp2", RATE, layout="mono") for _ in range(2))
        target.mux([*track.encode(frame), *track.encode()])
    assert decoded(tmp_path / "a.ts").std() == pytest.approx(chirp(RATE).std(), rel=0.1)


def test_sound_that_starts_late_keeps_its_place_beside_the_picture(tmp_path, clip):
    sound = decoded(write(tmp_path / "late.mkv", chirp(RATE), video=clip, delay=0.5))
    assert np.flatnonzero(sound)[0] == pytest.approx(RATE / 2, abs=40)


def test_other_programs_files(data):
    wavs = data / "formats" / "wav" / "scipy"
    for name in ("44100Hz-le-1ch-4bytes-rf64", "8000Hz-le-2ch-1byteu"):
        assert len(decoded(wavs / f"test-{name}.wav")) == 1600
    (sphere,) = (data / "formats" / "sphere").rglob("*.sph")
    assert len(decoded(sphere)) == RATE
    peaks = [
        np.abs(decoded(data / "as-saved" / name)).argmax()
        for name in (
            "voice-only.m4a",
            "clock-starts-at-600s.ts",
            "browser-no-duration.webm",
            "original.mpg",
        )
    ]
    assert np.ptp(peaks) < 0.02 * RATE


@pytest.mark.parametrize("kind", ["logmel", "mfcc"])
@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100])
def test_the_kaldi_preset_equals_kaldi(tmp_path, kind, rate):
    sound = (SPEECH + np.random.default_rng(0).normal(0.01, 0.003, len(SPEECH))).astype(np.float32)
    path = write(tmp_path / "a.wav", sound, rate)
    (result,) = lipwise.features(path, tmp_path, kind=kind, preset="kaldi", pictures=False)
    np.testing.assert_allclose(np.load(result.array), kaldi_features(sound, rate, kind), atol=1e-3)


@pytest.mark.parametrize("kind", ["logmel", "mfcc"])
def test_the_kaldi_preset_equals_kaldi_on_real_speech(data, kind):
    for name, rate in (("digits/theo/7_3.flac", 8000), ("an4/test/an406-fcaw-b.opus", 16000)):
        sound = decoded(data / name, rate)
        ours = Extractor(replace(PRESETS["kaldi"], kind=kind), rate).whole([sound])
        np.testing.assert_allclose(ours, kaldi_features(sound, rate, kind), atol=1e-3)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.builds(
        Analysis,
        kind=st.sampled_from(KINDS),
        centred=st.booleans(),
        pitch=st.booleans(),
        deltas=st.integers(0, 2),
        normalise=st.sampled_from(NORMALISATIONS),
    ),
    st.lists(st.integers(0, len(SPEECH)), max_size=12),
    st.sampled_from([0, 1, 399, 400, 401, len(SPEECH), len(SPEECH), len(SPEECH)]),
)
def test_chunks_give_what_the_whole_gives(analysis, cuts, length):
    sound = SPEECH[:length]
    whole = Extractor(analysis).whole([sound])
    assert len(whole) == (-(-length // 160) if analysis.centred else max((length - 240) // 160, 0))
    assert np.isfinite(whole).all()
    chunked = Extractor(analysis).whole(np.split(sound, sorted(cuts)))
    np.testing.assert_allclose(chunked, whole, atol=1e-3)


def test_plp_is_the_cepstrum_of_an_all_pole_fit():
    ours = Extractor(Analysis("plp")).whole([SPEECH])
    bands = np.exp(Extractor(Analysis("logmel")).whole([SPEECH]).astype(float))
    mels = np.linspace(*(1127 * np.log1p(np.array([20, 8000]) / 700)), 42)[1:-1]
    f2 = (700 * np.expm1(mels / 1127)) ** 2
    heard = np.cbrt(bands * (f2 / (f2 + 1.6e5)) ** 2 * (f2 + 1.44e6) / (f2 + 9.61e6))
    for frame in (10, 70, 90, 180):
        lags = np.fft.irfft(np.pad(heard[frame], 1, "edge"))[:13]
        predictor = np.linalg.solve(lags[np.abs(np.subtract.outer(range(12), range(12)))], lags[1:])
        cepstrum = np.fft.irfft(-2 * np.log(np.abs(np.fft.rfft([1, *-predictor], 4096))))[:13]
        cepstrum[0] = np.log(lags[0] - predictor @ lags[1:])
        wanted = cepstrum * (1 + 11 * np.sin(np.pi * np.arange(13) / 22))
        np.testing.assert_allclose(ours[frame], wanted, atol=1e-3)


@pytest.mark.parametrize("hertz", [62, 110, 233, 480])
def test_pitch_is_found_even_without_its_fundamental(hertz):
    time = np.arange(RATE // 2) / RATE
    tone = sum(np.sin(2 * np.pi * hertz * k * time + k) / k for k in range(2, 8)) / 10
    noise = np.random.default_rng(0).normal(0, 0.1, RATE // 2)
    pitch, periodicity = Extractor(Analysis(pitch=True)).whole([tone, noise, 0 * noise])[:, -2:].T
    np.testing.assert_allclose(pitch[5:45], hertz, rtol=0.01)
    assert periodicity[5:45].min() > 0.9
    assert not pitch[55:].any()


def test_deltas_and_normalisation():
    static = Extractor(Analysis()).whole([SPEECH])
    both = Extractor(Analysis(deltas=2)).whole([SPEECH])
    np.testing.assert_allclose(both[:, :13], static, atol=1e-4)
    for order in (0, 13):
        fitted = np.polyfit(range(5), both[78:83, order : order + 13], 1)[0]
        np.testing.assert_allclose(both[80, order + 13 : order + 26], fitted, atol=1e-3)
    whole = Extractor(Analysis(normalise="recording")).whole([SPEECH])
    np.testing.assert_allclose(whole, (static - static.mean(0)) / static.std(0), atol=1e-3)
    sliding, near = Extractor(Analysis(normalise="sliding")).whole([SPEECH]), static[:171]
    np.testing.assert_allclose(sliding[20], (static[20] - near.mean(0)) / near.std(0), atol=1e-3)


def test_features_writes_arrays_pictures_and_speech_times(cli, tmp_path):
    click = SPEECH.copy()
    click[3000:3040] += 0.2
    write(tmp_path / "in" / "words.wav", click)
    write(tmp_path / "in" / "quiet.wav", np.zeros(RATE))
    (tmp_path / "in" / "broken.wav").write_text("not sound")
    options = ("--kind", "plp", "--pitch", "--deltas", 1, "--json")
    done = cli("features", tmp_path / "in", "--out", tmp_path / "out", *options, without=["torch"])
    broken, quiet, words = done.json
    assert (done.code, quiet["speech"]) == (1, [])
    assert "broken.wav" in broken["error"]
    np.testing.assert_allclose(words["speech"], TIMES, atol=0.08)
    assert np.load(words["array"]).shape == (words["frames"], 30) == (-(-len(SPEECH) // 160), 30)
    assert len(Image.open(words["picture"]).getcolors()) > 50


def test_features_of_a_span_of_lips_and_of_both(tmp_path, clip):
    talking = write(tmp_path / "both.mkv", SPEECH[: RATE * 3 // 2], video=clip)
    (tmp_path / "span.csv").write_text("path,start,end\nboth.mkv,0.4,1.2\n")
    lips, voice, both = (
        lipwise.features(tmp_path / "span.csv", tmp_path / use, use=use, kind="encoder")[0]
        for use in ("lips", "voice", "both")
    )
    assert [(r.frames, r.rate) for r in (lips, voice, both)] == [(20, 25), (40, 50), (40, 50)]
    joined = np.hstack([np.load(lips.array).repeat(2, 0), np.load(voice.array)])
    np.testing.assert_allclose(np.load(both.array), joined, atol=1e-5)
    assert lipwise.features(talking, tmp_path / "default")[0].rate == 25


@pytest.mark.parametrize(
    "options",
    [{"kind": "chroma"}, {"preset": "htk"}, {"use": "lips", "pitch": True}, {"coefficients": 99}],
)
def test_settings_that_cannot_work_are_usage_errors(tmp_path, options):
    with pytest.raises(lipwise.errors.UsageError):
        lipwise.features(write(tmp_path / "a.wav", SPEECH), tmp_path, **options)
