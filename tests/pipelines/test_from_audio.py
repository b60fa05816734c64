"""Whole studies that start from real recordings, with sex as the label that speech should predict."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import soundfile

from tests.readers.sounds import RATE, quiet, save

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "read_speech"


def result(out, pipeline):
    return json.loads((out / pipeline / "result.json").read_text())


def test_a_manifest_and_its_folder_give_the_same_study(command, folder, tmp_path):
    options = ["--labels", folder / "speakers.csv", "--id", "speaker_id", "--target", "sex", "--positive", "F"]
    options += ["--families", "acoustic", "--permutations", 99, "--resamples", 100, "--repeats", 2]
    assert command("permutation", folder / "utterances.csv", *options, "--out", tmp_path / "a") == 0
    assert command("permutation", folder / "audio", *options, "--out", tmp_path / "b") == 0
    listed, found = (result(tmp_path / name, "permutation") for name in "ab")
    assert (listed["participants"], found["participants"]) == (48, 48)
    assert listed["auc_mean"] == found["auc_mean"] > 0.9


def write_interview(archive, answers, questions):
    """Write NNN_P.zip as DAIC-WOZ has it, with another speaker's sentences as the interviewer's."""
    number, parts, lines = archive.stem[:3], [], ["start_time\tstop_time\tspeaker\tvalue"]
    for pair in zip(questions, answers, strict=False):
        for speaker, path in zip(("Ellie", "Participant"), pair, strict=True):
            start, samples = sum(map(len, parts)) / RATE, soundfile.read(path)[0]
            lines.append(f"{start:.3f}\t{start + len(samples) / RATE:.3f}\t{speaker}\tsome words")
            parts += [samples, quiet(0.3)]
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.write(save(archive.parents[1] / "scratch.wav", np.concatenate(parts)), f"{number}_AUDIO.wav")
        zipped.writestr(f"{number}_TRANSCRIPT.csv", "\n".join(lines))


def test_a_model_trained_on_interviews_predicts_other_peoples_m4a(command, folder, tmp_path):
    people = pd.read_csv(folder / "speakers.csv", dtype=str).sort_values(["sex", "speaker_id"])
    clips = {person: sorted((folder / "audio" / person).iterdir()) for person in people["speaker_id"]}
    train, test = people.iloc[::2], people.iloc[1::2]
    (tmp_path / "daic").mkdir()
    for number, person in enumerate(train["speaker_id"], 500):
        write_interview(tmp_path / "daic" / f"{number}_P.zip", clips[person], clips[train["speaker_id"].iloc[0]])
    train.assign(speaker_id=range(500, 524)).to_csv(tmp_path / "train.csv", index=False)
    for path in (path for person in test["speaker_id"] for path in clips[person]):
        save(tmp_path / "phones" / path.parent.name / f"{path.stem}.m4a", soundfile.read(path)[0], 44100)
    test.to_csv(tmp_path / "test.csv", index=False)

    target = ["--target", "sex", "--positive", "F", "--resamples", 100]
    options = ["--feature-set", "audio", "--families", "acoustic", "--labels", tmp_path / "train.csv", *target]
    assert command("bootstrap", tmp_path / "daic", *options, "--out", tmp_path / "a") == 0
    options = ["--model", tmp_path / "a" / "bootstrap" / "model", "--labels", tmp_path / "test.csv", *target]
    assert command("predict", tmp_path / "phones", *options, "--out", tmp_path / "b") == 0
    predicted = result(tmp_path / "b", "predict")
    assert predicted["participants"] == 24
    assert predicted["auc_pooled"] > 0.9
