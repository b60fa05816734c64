"""The egemaps and embedding families, against direct calls of their libraries."""

import numpy as np
import pandas as pd
import pytest
import soundfile

from tests.features.heard import measured
from tests.readers.sounds import RATE, quiet, save, vowel
from voicedask.errors import InputError
from voicedask.features import egemaps, embedding
from voicedask.features.family import Undefined
from voicedask.readers.pretrained import model_folder, model_identity

OWN = np.concatenate([vowel(110, 0.8), quiet(0.2), vowel(130, 1.0)])
INTERVIEW = np.concatenate([vowel(220), OWN[:RATE], vowel(240), OWN[RATE:]])
TURNS = [(1, 2), (3, 4)]


def values(measures):
    return np.array(list(measures.values()))


@pytest.fixture(scope="module")
def smile():
    import opensmile

    return opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)


def test_egemaps_equals_opensmile_on_the_participants_turns(tmp_path, smile):
    found = measured(egemaps.egemaps, save(tmp_path / "a.wav", INTERVIEW, subtype="FLOAT"), TURNS)
    assert found == smile.process_signal(OWN, RATE).iloc[0].to_dict()
    assert len(found) == 88


def test_egemaps_averages_its_windows(tmp_path, smile, monkeypatch):
    monkeypatch.setattr(egemaps, "WINDOW_S", 1)
    found = measured(egemaps.egemaps, save(tmp_path / "a.wav", np.concatenate([OWN, quiet(1)])[:-1], subtype="FLOAT"))
    first, second = (smile.process_signal(half, RATE).to_numpy()[0] for half in np.split(OWN, 2))
    np.testing.assert_allclose(values(found), (first + second) / 2, rtol=1e-5, atol=1e-6)


def test_egemaps_of_silence_is_undefined(tmp_path):
    found = measured(egemaps.egemaps, save(tmp_path / "a.wav", quiet(1)))
    assert len(found) == 88 and all(isinstance(value, Undefined) for value in found.values())


def test_a_corpus_remembers_the_participants_channel(command, tmp_path, smile):
    save(tmp_path / "calls" / "1" / "a.wav", np.column_stack([vowel(220, 2), OWN]), subtype="FLOAT")
    assert command("ingest", tmp_path / "calls", "--channel", 2, "--out", tmp_path / "a") == 0
    assert command("features", tmp_path / "a" / "corpus.zarr", "--families", "egemaps", "--out", tmp_path / "b") == 0
    found = pd.read_csv(tmp_path / "b" / "features" / "features.csv")[smile.feature_names]
    np.testing.assert_allclose(found, smile.process_signal(OWN, RATE), rtol=1e-5)


def test_frame_files_have_no_audio(command, shared_data, tmp_path, capsys):
    assert command("features", shared_data / "covarep_files", "--families", "egemaps", "--out", tmp_path) == 2
    assert "needs audio" in " ".join(capsys.readouterr().err.split())


def small_model(folder, kind="Wav2Vec2", seed=0, **config):
    """Save a randomly initialised model of four layers, and return it with its feature extractor."""
    import torch
    import transformers

    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 16}
    model = getattr(transformers, f"{kind}Model")(
        getattr(transformers, f"{kind}Config")(conv_dim=[8] * 7, **sizes, **config)
    ).eval()
    extractor = transformers.Wav2Vec2FeatureExtractor()
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return model, extractor


def pooled(model, extractor, samples, layer):
    inputs = extractor(samples, sampling_rate=RATE, return_tensors="pt").input_values
    return model(inputs, output_hidden_states=True).hidden_states[layer][0].mean(0).detach().numpy()


@pytest.mark.parametrize(
    ("kind", "config", "batch"),
    [("Wav2Vec2", {}, 1), ("Hubert", {"do_stable_layer_norm": True}, 16), ("WavLM", {}, 16)],
)
def test_embedding_is_the_middle_layer_averaged_over_windows(tmp_path, monkeypatch, kind, config, batch):
    monkeypatch.setattr(embedding, "WINDOW_S", 1)
    monkeypatch.setattr(embedding, "batch_size", lambda _: batch)
    model = small_model(tmp_path / "model", kind, **config)
    path = save(tmp_path / "a.wav", INTERVIEW, subtype="FLOAT")
    found = measured(embedding.embedding, path, TURNS, embedding_model=tmp_path / "model")
    expected = np.mean([pooled(*model, half, 2) for half in np.split(OWN, 2)], axis=0)
    np.testing.assert_allclose(values(found), expected, atol=1e-5)


def test_embedding_of_silence_and_of_a_wrong_model(tmp_path):
    small_model(folder := tmp_path / "model")
    path = save(tmp_path / "a.wav", quiet(1))
    found = measured(embedding.embedding, path, embedding_model=folder)
    assert len(found) == 16 and all(isinstance(value, Undefined) for value in found.values())
    with pytest.raises(InputError, match="has 4 layers"):
        measured(embedding.embedding, path, embedding_model=folder, embedding_layer=5)
    config = folder / "config.json"
    config.write_text(config.read_text().replace('"num_hidden_layers": 4', '"num_hidden_layers": 12'))
    with pytest.raises(InputError, match="lacks the weights"):
        measured(embedding.embedding, path, embedding_model=folder)
    config.write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="is not a wav2vec"):
        measured(embedding.embedding, path, embedding_model=folder)


def test_a_folder_is_known_by_its_content(tmp_path):
    for name, seed in {"a": 0, "b": 0, "c": 1}.items():
        small_model(tmp_path / name, seed=seed)
    a, b, c = (model_identity(str(tmp_path / name)) for name in "abc")
    assert a == b != c


@pytest.mark.slow
def test_the_default_model_equals_transformers(shared_data):
    from transformers import AutoFeatureExtractor, AutoModel

    folder = model_folder("facebook/wav2vec2-base-960h", "--embedding-model", "embedding", download=True)
    path = shared_data / "read_speech" / "audio" / "0306" / "003060002.flac"
    model, extractor = AutoModel.from_pretrained(folder).eval(), AutoFeatureExtractor.from_pretrained(folder)
    expected = pooled(model, extractor, soundfile.read(path)[0], 6)
    np.testing.assert_allclose(values(measured(embedding.embedding, path)), expected, atol=1e-4)
