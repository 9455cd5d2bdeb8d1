"""English read aloud by Piper's synthetic voices. The recorded talkers mostly say single words and short lines, and a
network that has heard only those wears down fluent speech."""

import re

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from scenes.mixtures import RECORDED_RATE

REPOSITORY = "rhasspy/piper-voices"
# The seconds that each reads. The last is slow to run.
VOICES = {
    "en/en_US/john/medium/en_US-john-medium": 1200,
    "en/en_US/norman/medium/en_US-norman-medium": 1200,
    "en/en_US/kristin/medium/en_US-kristin-medium": 900,
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium": 900,
    "en/en_GB/cori/high/en_GB-cori-high": 300,
}
TEXTS = ("literature", "wisdom", "people")  # of Debian's fortunes


def voices(share):
    """One long signal for each voice, at unit level. They are kept under `share`."""
    sayings = _sayings(share)
    for name, seconds in VOICES.items():
        path = share / f"{name.rpartition('/')[2]}.wav"
        if not path.exists():
            soundfile.write(path, _read_aloud(name, sayings, seconds), RECORDED_RATE, "FLOAT")
        speech, _ = soundfile.read(path, dtype="float32")
        yield speech / speech.std()


def _sayings(share):
    entries = (entry for name in TEXTS for entry in (share / "games/fortunes" / name).read_text().split("\n%\n"))
    sayings = [re.sub(r"\s+", " ", entry.partition("--")[0]) for entry in entries]
    return iter(np.random.default_rng(0).permutation([saying for saying in sayings if 60 < len(saying) < 300]))


def _read_aloud(name, sayings, seconds):
    voice = PiperVoice.load(*(hf_hub_download(REPOSITORY, f"{name}.{suffix}") for suffix in ("onnx", "onnx.json")))
    assert voice.config.sample_rate == RECORDED_RATE
    sentences = []
    while sum(map(len, sentences)) < seconds * RECORDED_RATE:
        sentences += [sentence.audio_float_array for sentence in voice.synthesize(str(next(sayings)))]
    return np.concatenate(sentences)
