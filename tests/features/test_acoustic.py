import numpy as np
import pandas as pd
import parselmouth
import pytest
import soundfile
from parselmouth.praat import call
from scipy.signal import find_peaks

from tests.features.heard import measured
from tests.readers.sounds import RATE, cycles, frames_of, quiet, save, voice, vowel
from voicedask.features.acoustic import acoustic
from voicedask.features.family import Undefined
from voicedask.features.timing import count_syllables


def syllables(count, f0=120):
    """`count` swells of a vowel, five a second."""
    return vowel(f0, count / 5) * (0.65 - 0.35 * np.cos(10 * np.pi * np.arange(count * RATE // 5) / RATE))


def numbers(measures):
    return {name: np.nan if isinstance(value, Undefined) else value for name, value in measures.items()}


def local(x):
    return np.abs(np.diff(x)).mean() / x.mean()


@pytest.mark.parametrize("f0", [90, 140])
def test_known_jitter_and_shimmer_are_recovered(tmp_path, f0):
    periods, even = cycles(f0, 3, jitter=0.01)
    assert measured(acoustic, save(tmp_path / "a.wav", voice(periods, even)))["jitter"] == pytest.approx(
        local(periods), rel=0.1
    )
    regular, amplitudes = cycles(f0, 3, shimmer=0.05)
    found = measured(acoustic, save(tmp_path / "b.wav", voice(regular, amplitudes)))
    assert found["shimmer"] == pytest.approx(local(amplitudes), rel=0.1)
    assert found["jitter"] < 0.002


def test_pitch_percentiles_are_in_semitones(tmp_path):
    sound = np.concatenate([vowel(110 * 2 ** (semitones / 12), 0.5) for semitones in (0, 2, 5)])
    found = measured(acoustic, save(tmp_path / "a.wav", sound))
    assert [found[f"pitch_{name}_st"] for name in ("low", "median", "high", "range")] == pytest.approx(
        [24, 26, 29, 5], abs=0.1
    )


def test_summaries_match_praats_own(shared_data):
    ratios = []
    for path in sorted((shared_data / "read_speech" / "audio").glob("*/*.flac"))[::12]:
        found, quality, sound = measured(acoustic, path), frames_of(path).quality, parselmouth.Sound(str(path))
        pitch = sound.to_pitch_ac(0.01, quality["pitch_floor"], pitch_ceiling=quality["pitch_ceiling"])
        pulses = call([sound, pitch], "To PointProcess (cc)")
        ratios.append(
            [
                found["speech_mean:F0"] / call(pitch, "Get mean", 0, 0, "Hertz"),
                found["jitter"] / call(pulses, "Get jitter (local)", 0, 0, 1e-4, 0.02, 1.3),
                found["shimmer"] / call([sound, pulses], "Get shimmer (local)", 0, 0, 1e-4, 0.02, 1.3, 1.6),
            ]
        )
    errors = np.abs(np.array(ratios) - 1)
    assert (np.median(errors, axis=0) < [0.005, 0.04, 0.04]).all()
    assert (errors.max(axis=0) < [0.035, 0.12, 0.12]).all()


@pytest.mark.parametrize("noise", [1e-5, 5e-3])
def test_pauses_and_rates(tmp_path, noise):
    silence = np.zeros(RATE // 10)
    parts = [*[silence] * 8, syllables(10), *[silence] * 6, syllables(5), *[silence] * 14, syllables(10), silence]
    sound = np.concatenate(parts)
    found = measured(acoustic, save(tmp_path / "a.wav", sound + quiet(len(sound) / RATE, noise)))
    expected = {
        "speaking_s": 5,
        "pauses_per_min": 2 * 60 / 7,
        "pause_mean_s": 1.0,
        "pause_sd_s": 0.4,
        "articulation_rate": 5,
        "speaking_rate": 25 / 7,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_syllables_are_the_prominent_peaks(seed):
    rng = np.random.default_rng(seed)
    intensity, nucleus = rng.standard_normal(2000).cumsum(), rng.random(2000) < 0.7
    assert count_syllables(intensity, nucleus) == nucleus[find_peaks(intensity, prominence=2)[0]].sum() > 50


def test_the_interviewer_is_neither_speech_nor_a_pause(tmp_path):
    def interview(name, question):
        sound = np.concatenate([syllables(5), quiet(0.5), question, quiet(0.5), syllables(5)])
        return numbers(measured(acoustic, save(tmp_path / name, sound), turns=[(0, 1.2), (2.8, 4)]))

    found = interview("a.wav", 3 * vowel(230))
    assert found == pytest.approx(interview("b.wav", quiet(1)), rel=1e-3, abs=0.1, nan_ok=True)
    assert (found["speech_mean:F0"], found["pauses_per_min"]) == (pytest.approx(120, abs=1), 0)


def test_the_container_does_not_change_the_features(shared_data, tmp_path):
    for path in sorted((shared_data / "read_speech" / "audio").glob("*/*.flac"))[::64]:
        x, original = soundfile.read(path)[0], measured(acoustic, path)
        assert measured(acoustic, save(tmp_path / "float.wav", x, subtype="FLOAT")) == original
        assert measured(acoustic, save(tmp_path / "stereo.wav", np.column_stack([x, x]), subtype="PCM_24")) == original
        original, resampled = numbers(original), numbers(measured(acoustic, save(tmp_path / "cd.wav", x, 44100)))
        for name, value in original.items():
            scale = original[name.replace("speech_mean", "speech_sd")]  # a mean may be near zero
            assert resampled[name] == pytest.approx(value, abs=0.05 * np.nan_to_num(scale), nan_ok=True), name


@pytest.mark.parametrize("sound", [np.zeros(RATE), quiet(1, 0.1), vowel()[:160]])
def test_no_speech_gives_every_feature_as_undefined(tmp_path, sound):
    found = measured(acoustic, save(tmp_path / "a.wav", sound))
    assert set(found.values()) == {Undefined("no voiced speech of 0.1 s or more")}
    assert list(found) == list(measured(acoustic, save(tmp_path / "b.wav", vowel())))


def test_voiced_frames_alone_give_no_timing(tmp_path):
    found = measured(acoustic, save(tmp_path / "a.wav", syllables(5)), frames="voiced")
    assert isinstance(found["speaking_rate"], Undefined)
    assert found["speech_mean:F0"] == pytest.approx(120, abs=1)


def test_frame_files_give_what_their_channels_allow(command, shared_data, tmp_path):
    assert command("features", shared_data / "covarep_files", "--families", "acoustic", "--out", tmp_path) == 0
    table = pd.read_csv(tmp_path / "features" / "features.csv").dropna(subset="speaking_s")
    assert len(table) == 5
    assert table["speech_mean:F0"].between(80, 320).all()
    assert "speech_sd:MCEP_3" in table and "articulation_rate" not in table
