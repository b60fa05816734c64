"""Whisper: pieces of speech to text."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

from voicedask.arrays import FloatArray
from voicedask.errors import InputError, require
from voicedask.readers.pretrained import (
    LOADING,
    MODEL_RATE,
    batch_size,
    load_processor,
    load_weights,
    model_folder,
    model_identity,
)

VERSION = 1
LONGEST_PIECE_S = 30  # Whisper's window
NO_SPEECH = 0.6  # a piece is dropped where Whisper's own probability that nobody speaks is above this
TOKENS_PER_SECOND = 14  # more than anyone says; it cuts short a decoder that has begun to repeat itself


def transcribe(pieces: Iterable[FloatArray], name: str, language: str) -> str:
    """Return the words in `pieces`, each at most 30 s at 16 kHz, according to the Whisper model `name`."""
    torch = require("torch", "transcribe")
    texts, pieces = [], iter(pieces)
    with LOADING:
        model, processor = _whisper(name, model_identity(name))
    prompt = _prompt(model.generation_config, name, language)
    no_speech = model.generation_config.no_timestamps_token_id - 1
    while batch := list(islice(pieces, batch_size(model))):
        spectra = processor.feature_extractor(batch, sampling_rate=MODEL_RATE, return_tensors="pt").input_features
        with torch.inference_mode():
            encoded = model.get_encoder()(spectra.to(model.device))
            start = torch.full((len(batch), 1), model.config.decoder_start_token_id, device=model.device)
            first = model(encoder_outputs=encoded, decoder_input_ids=start, use_cache=False).logits[:, 0].softmax(-1)
            limits = [10 + TOKENS_PER_SECOND * len(piece) // MODEL_RATE for piece in batch]
            tokens = model.generate(encoder_outputs=encoded, max_new_tokens=max(limits), do_sample=False, **prompt)
        for row, limit, silent in zip(tokens, limits, first[:, no_speech] > NO_SPEECH, strict=True):
            if not silent:
                texts.append(processor.tokenizer.decode(row[:limit], skip_special_tokens=True).strip())
    return " ".join(texts)


@lru_cache(maxsize=1)
def _whisper(name: str, identity: str) -> tuple[Any, Any]:
    transformers = require("transformers", "transcribe")
    folder = model_folder(name, "--whisper", "transcribe")
    if transformers.PreTrainedConfig.get_config_dict(folder)[0].get("model_type") != "whisper":
        raise InputError(f"--whisper {name} is not a Whisper model. Give one such as openai/whisper-small.")
    model = load_weights(transformers.WhisperForConditionalGeneration, folder)
    return model, load_processor(transformers.WhisperProcessor, folder)


def _prompt(generation: Any, name: str, language: str) -> dict[str, str]:
    known = [token.strip("<|>") for token in generation.lang_to_id] if generation.is_multilingual else ["en"]
    if language not in known:
        raise InputError(f"{name} does not know the language {language!r}. Give --language one of: {', '.join(known)}.")
    return {"language": language, "task": "transcribe"} if generation.is_multilingual else {}
