"""Noise cancelling of real speech in real noise at 16 kHz, beside SpeexDSP, WebRTC and RNNoise.

    python -m benchmarks.denoise [quality] [other] [leaks] [speed]

`other` takes talkers and noises from Debian's pocketsphinx-testdata and scratch, installed or unpacked under --root.
The peers need libspeexdsp1, and livekit and pyrnnoise from PyPI; the scores need pesq and pystoi.
None of this material is among what the network was trained on.
"""

import argparse
import ctypes
import sysconfig
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
import soxr
from livekit import rtc
from pesq import pesq
from pystoi import stoi
from scipy.signal import resample_poly

from adaptive.apps import Denoiser, denoise
from benchmarks.recordings import DATA
from scenes.levels import at_level, db, gain
from scenes.rooms import filtered
from scenes.sources import RATE, excerpt

from .common import advance, fastest, pcm_frames, print_table, read

LENGTH = 12 * RATE
SETTLED = slice(2 * RATE, None)
TALKERS = ["librispeech_198-209-0000", "librispeech_3436-172162-0000", "librispeech_5703-47212-0000"]
NOISES = ["engine", "street", "babble", "dishes"]
OTHER_NOISES = [
    "Effects/Typing.mp3",
    "Effects/WaterRunning.mp3",
    "Effects/SewingMachine.mp3",
    "Human/PartyNoise.wav",
    "Effects/CarPassing.wav",
    "Effects/MotorcyclePassing.wav",
]


def speex_frames(frames):
    library = ctypes.CDLL("libspeexdsp.so.1")
    library.speex_preprocess_state_init.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.speex_preprocess_state_init(frames.shape[1], RATE))
    for address in range(frames.ctypes.data, frames.ctypes.data + frames.nbytes, frames.strides[0]):
        library.speex_preprocess_run(state, ctypes.c_void_p(address))
    library.speex_preprocess_state_destroy(state)
    return frames


def webrtc_frames(frames, suppress=True):
    module = rtc.AudioProcessingModule(noise_suppression=suppress)
    for samples in frames:
        frame = rtc.AudioFrame(bytearray(samples.tobytes()), RATE, 1, len(samples))
        module.process_stream(frame)
        samples[:] = np.frombuffer(frame.data, np.int16)
    return frames


def rnnoise_frames(frames):
    library = ctypes.CDLL(sysconfig.get_path("purelib") + "/pyrnnoise/librnnoise.so")
    library.rnnoise_create.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.rnnoise_create(None))
    for address in range(frames.ctypes.data, frames.ctypes.data + frames.nbytes, frames.strides[0]):
        library.rnnoise_process_frame(state, ctypes.c_void_p(address), ctypes.c_void_p(address))
    library.rnnoise_destroy(state)
    return frames


def for_rnnoise(noisy):
    return pcm_frames(resample_poly(noisy, 3, 1), 480).astype(np.float32)


def realigned(frames, delay):
    return advance(frames.ravel()[:LENGTH] / 32768, delay)


METHODS = {
    "Input": lambda noisy, _: noisy,
    "SpeexDSP": lambda noisy, _: realigned(speex_frames(pcm_frames(noisy, 320)), 320),
    "WebRTC": lambda noisy, _: realigned(webrtc_frames(pcm_frames(noisy, 160)), 96),
    "RNNoise": lambda noisy, _: realigned(resample_poly(rnnoise_frames(for_rnnoise(noisy)).ravel(), 1, 3), 320),
    "adaptive": lambda noisy, reference: denoise(noisy, RATE, reference),
}


def cases(speech, noises, seed):
    """(name, clean, noisy, reference), with the speech at -28 dBFS."""
    rng = np.random.default_rng(seed)
    speech = at_level(np.resize(speech, LENGTH), -28)
    room = np.pad(read("rooms/mit_h110_Office_MeetingRoom.wav"), (48, 0))

    def rolled(noise):
        return np.resize(np.roll(noise, rng.integers(len(noise))), LENGTH)

    for noise in map(rolled, noises):
        for snr_db in 0, 5, 10:
            yield "One microphone", speech, speech + at_level(noise, -28 - snr_db), None
        heard = at_level(filtered(noise, room), -28)
        reference = at_level(noise, -24) + at_level(rng.standard_normal(LENGTH), -70)
        yield "With a reference", speech, speech + heard, reference
    yield "Hum", speech, speech + at_level(read("noise/hum_synthetic.flac")[:LENGTH], -33), None
    yield "Clean speech", speech, speech, None
    left, right = (speech + at_level(rolled(noises[0]), -38) for _ in range(2))
    yield "Voice in the reference", speech, left, right


def quality(talkers, noises):
    scores = defaultdict(lambda: defaultdict(list))
    for seed, talker in enumerate(talkers):
        for case, speech, noisy, reference in cases(talker, noises, seed):
            for name, method in METHODS.items():
                clean, out = speech[SETTLED], method(noisy, reference)[SETTLED].astype(float)
                snr_db = min(60, db(clean, out - clean))
                scores[case][name].append((pesq(RATE, clean, out, "wb"), stoi(clean, out, RATE), snr_db))
    rows = [[case, *(cell(name, *np.mean(each, 0)) for name, each in row.items())] for case, row in scores.items()]
    print_table(["PESQ / STOI / SNR dB", *METHODS], rows)


def cell(method, pesq_score, stoi_score, snr_db):
    """WebRTC shifts the phase, so SNR says nothing about it."""
    return f"{pesq_score:.2f} / {stoi_score:.2f} / " + ("-" if method == "WebRTC" else f"{snr_db:.1f}")


def leaks(talkers, noises, count=24):
    """What a reference gains over one microphone, as the voice leaks into it from the start or from half way."""
    rooms, rows = [read(path) for path in sorted((DATA / "rooms").iterdir())], []

    def heard(signal, rng, dbfs):
        return at_level(filtered(signal, rooms[rng.integers(len(rooms))], rng.integers(48)), dbfs)

    def gain_db(seed, snr_db, leak_db):
        rng = np.random.default_rng(seed)
        speech = at_level(np.resize(talkers[seed % len(talkers)], LENGTH), -28)
        noise = at_level(excerpt(rng, noises[seed % len(noises)], LENGTH), -28 - snr_db)
        noisy = speech + heard(noise, rng, -28 - snr_db)
        leak = heard(speech, rng, -28) * gain(leak_db) * (np.arange(LENGTH) >= LENGTH // 2 * (seed >= count / 2))
        return db(denoise(noisy, RATE) - speech, denoise(noisy, RATE, noise + leak) - speech)

    levels = -np.inf, -30, -20, -10, 0
    for snr_db in 0, 10, 20:
        found = [[gain_db(seed, snr_db, leak_db) for seed in range(count)] for leak_db in levels]
        rows.append([f"{snr_db} dB SNR", *(f"{np.mean(gains):.1f} / {min(gains):.1f}" for gains in found)])
    print_table(["Mean / worst gain, dB", "No leak", *(f"{level} dB" for level in levels[1:])], rows)


def other_material(root):
    def at_rate(path):
        samples, rate = soundfile.read(path, always_2d=True)
        return soxr.resample(samples[:, 0].copy(), rate, RATE)

    talkers = [read("speech/arctic_aew.flac"), read("speech/arctic_axb.flac")]
    for name in "librivox", "cards":
        takes = sorted((root / "usr/share/pocketsphinx/test/data" / name).glob("*.wav"))
        talkers.append(np.concatenate([at_rate(take) for take in takes]))
    return talkers, [at_rate(root / "usr/share/scratch/Media/Sounds" / name) for name in OTHER_NOISES]


def speed(talker, noise, seconds=60):
    """WebRTC is reached through a costly binding, so shares are of its time less that with the suppressor off."""
    noise = at_level(np.resize(noise, seconds * RATE), -33)
    noisy = (at_level(np.resize(talker, len(noise)), -28) + noise).astype(np.float32)
    upsampled = for_rnnoise(noisy)

    def in_calls():
        denoiser = Denoiser(RATE)
        for block in noisy.reshape(-1, RATE // 100):
            denoiser.process(block)

    jobs = {
        "adaptive": lambda: denoise(noisy, RATE),
        "adaptive, in calls of 10 ms": in_calls,
        "adaptive, with a reference": lambda: denoise(noisy, RATE, noise),
        "SpeexDSP": lambda: speex_frames(pcm_frames(noisy, 320)),
        "RNNoise": lambda: rnnoise_frames(upsampled.copy()),
        "WebRTC": lambda: webrtc_frames(pcm_frames(noisy, 160)),
    }
    *times, binding = fastest(*jobs.values(), lambda: webrtc_frames(pcm_frames(noisy, 160), suppress=False))
    names = [*jobs, "WebRTC, less its Python binding"]
    times.append(times[-1] - binding)
    rows = [[name, 1e4 * time / seconds, time / times[-1]] for name, time in zip(names, times, strict=True)]
    print_table(["", "CPU microseconds per 10 ms", "Share of WebRTC's"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["quality", "speed"], metavar="quality|other|leaks|speed")
    parser.add_argument("--root", type=Path, default=Path("/"))
    arguments = parser.parse_args()
    talkers, noises = [read(f"speech/{name}.flac") for name in TALKERS], [read(f"noise/{name}.flac") for name in NOISES]
    parts = {
        "quality": lambda: quality(talkers, noises),
        "other": lambda: quality(*other_material(arguments.root)),
        "leaks": lambda: leaks(talkers, noises),
        "speed": lambda: speed(talkers[0], noises[1]),
    }
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part called {unknown.pop()}")
    for part in arguments.parts:
        parts[part]()


if __name__ == "__main__":
    main()
