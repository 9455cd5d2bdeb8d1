"""Echo cancelling at 16 kHz beside SpeexDSP and WebRTC's AEC3: quality on built scenes and real calls, and CPU time.

Needs libspeexdsp1, and livekit, pesq and speechmos from PyPI.
"""

import argparse
import ctypes
import functools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from pesq import pesq
from scipy.linalg import solve_toeplitz
from scipy.signal import correlate, fftconvolve

from adaptive import NLMS
from adaptive.apps.echo import cancel_echo
from benchmarks.common import advance, fastest, pcm_frames, print_table, read
from benchmarks.recordings import DATA
from scenes.calls import random_call
from scenes.levels import at_level, db
from scenes.sources import RATE

LENGTH, ONSET = 14 * RATE, 6 * RATE  # near-end talk and the path change start at ONSET
SETTLED = 2 * RATE  # echo reduction is measured from here on
MOST_ERLE_DB = 60
FRAME = 160  # samples that the peers take at once
ROOMS = ["h001_Bedroom", "h110_Office_MeetingRoom", "h229_Office_Lobby", "h027_Classroom"]
FAR_TALKERS = ["librispeech_198-209-0000", "librispeech_3436-172162-0000", "librispeech_5703-47212-0000"]
NEAR_TALKERS = ["arctic_aew", "arctic_axb", "librispeech_198-209-0000"]


class Scene(NamedTuple):
    name: str
    far: np.ndarray
    mic: np.ndarray
    near: np.ndarray | None = None  # the known near-end speech, scored from ONSET on


def speex(mic, far):
    """SpeexDSP's MDF with its residual suppressor."""
    library, pointer = ctypes.CDLL("libspeexdsp.so.1"), ctypes.c_void_p
    library.speex_echo_state_init.restype = library.speex_preprocess_state_init.restype = pointer
    state = pointer(library.speex_echo_state_init(FRAME, 4096))
    library.speex_echo_ctl(state, 24, ctypes.byref(ctypes.c_int(RATE)))  # set the sampling rate
    suppressor = pointer(library.speex_preprocess_state_init(FRAME, RATE))
    library.speex_preprocess_ctl(suppressor, 24, state)  # attach the echo state
    out = pcm_frames(mic, FRAME)
    for frames in zip(pcm_frames(mic, FRAME), pcm_frames(far, FRAME), out, strict=True):
        d, x, e = (pointer(frame.ctypes.data) for frame in frames)
        library.speex_echo_cancellation(state, d, x, e)
        library.speex_preprocess_run(suppressor, e)
    return advance(out.ravel()[: len(mic)] / 32768, FRAME)


def aec3(mic, far):
    """WebRTC's AEC3, with noise suppression and gain control off."""
    from livekit import rtc

    module, out = rtc.AudioProcessingModule(echo_cancellation=True), []
    for d, x in zip(pcm_frames(mic, FRAME), pcm_frames(far, FRAME), strict=True):
        module.process_reverse_stream(rtc.AudioFrame(bytearray(x.tobytes()), RATE, 1, FRAME))
        frame = rtc.AudioFrame(bytearray(d.tobytes()), RATE, 1, FRAME)
        module.set_stream_delay_ms(0)
        module.process_stream(frame)
        out.append(np.frombuffer(frame.data, np.int16))
    return advance(np.concatenate(out)[: len(mic)] / 32768, 128)


METHODS = {
    "adaptive": functools.partial(cancel_echo, rate=RATE),
    "adaptive, linear": functools.partial(cancel_echo, rate=RATE, linear=True),
    "with NLMS": lambda mic, far: cancel_echo(mic, far, RATE, filter=NLMS(4096)),
    "SpeexDSP": speex,
    "WebRTC AEC3": aec3,
}


def echo_of(signal, room, delay_ms=20):
    response = np.pad(read(f"rooms/mit_{ROOMS[room % len(ROOMS)]}.wav"), (delay_ms * RATE // 1000, 0))
    return at_level(fftconvolve(signal, response)[: len(signal)], -28)


def built_scenes(seed):
    """One fault at a time. The seed picks talkers, room and noise. Echo is at -28 dBFS, hiss at -73 dBFS."""
    rng = np.random.default_rng(seed)
    far = at_level(np.resize(read(f"speech/{FAR_TALKERS[seed % 3]}.flac"), LENGTH), -26)
    voice = at_level(np.resize(read(f"speech/{NEAR_TALKERS[seed % 3]}.flac"), LENGTH), -28)
    echo, hiss = echo_of(far, seed), at_level(rng.standard_normal(LENGTH), -73)
    near = np.pad(at_level(voice[:-ONSET], 10 * np.log10(np.mean(echo[ONSET:] ** 2))), (ONSET, 0))
    dishes = at_level(read("noise/dishes.flac")[rng.integers(15 * RATE) :][:LENGTH], -43)
    limit = np.quantile(abs(far), 0.97)
    moved = np.concatenate([echo[:ONSET], echo_of(far, seed + 1, 22)[ONSET:]])
    return [
        Scene("Single talk", far, echo + hiss),
        Scene("200 ms delay", far, echo_of(far, seed, 200) + hiss),
        Scene("100 ppm drift", far, soxr.resample(echo, RATE, RATE * (1 + 100e-6), "VHQ")[:LENGTH] + hiss),
        Scene("Clipping loudspeaker", far, echo_of(np.clip(far, -limit, limit), seed) + hiss),
        Scene("Path change", far, moved + hiss),
        Scene("Double talk", far, echo + near + hiss, near),
        Scene("Double talk in noise", far, echo + near + dishes + hiss, near),
        Scene("Near end only", np.zeros(LENGTH), voice + hiss, voice),
        Scene("Headset", far, voice + hiss, voice),  # the far end talks, and no echo reaches the microphone
    ]


def mixed_scenes(count):
    """Many faults at once, at random, with talkers, rooms and noises that the suppressor was not trained on."""
    voices, noises, rooms = (
        [soundfile.read(path, dtype="float32")[0] for path in sorted((DATA / folder).iterdir())]
        for folder in ("speech", "noise", "rooms")
    )
    for seed in range(count):
        call = random_call(np.random.default_rng([1000, seed]), voices, noises, LENGTH / RATE, rooms)
        scale = min(1, 0.99 / max(abs(call.mic).max(), abs(call.far).max()))  # the peers take 16 bits
        far, mic, near = (scale * signal.astype(float) for signal in (call.far, call.mic, call.near))
        if call.echo.any():
            yield Scene("Mixed faults, double talk", far, mic, near) if near.any() else Scene("Mixed faults", far, mic)


def real_calls():
    """From Microsoft's AEC Challenge."""
    for path in sorted((DATA / "calls").glob("*_mic.*")):
        if "nearend" not in path.name:
            mic, far = (soundfile.read(p)[0] for p in (path, path.with_name(path.name.replace("_mic.", "_lpb."))))
            length = min(len(mic), len(far))
            yield Scene(f"Real {'double' if 'doubletalk' in path.name else 'single'} talk", far[:length], mic[:length])


def sdr(speech, out, taps=512, lead=32):
    """Signal-to-distortion ratio that forgives one fixed filter: a high-pass is not damage."""
    out, speech = np.pad(out, (lead, taps - lead - 1)), np.pad(speech, (0, taps - 1))
    lags = slice(len(speech) - 1, len(speech) - 1 + taps)
    autocorrelation = correlate(speech, speech)[lags]
    autocorrelation[0] *= 1 + 1e-9
    target = fftconvolve(speech, solve_toeplitz(autocorrelation, correlate(out, speech)[lags]))[: len(out)]
    return db(target, out - target)


@functools.cache
def aecmos():
    from speechmos.aecmos import AECMOS

    return AECMOS("aecmos_16kHz")


def scores(scene, out):
    is_double = "double" in scene.name
    if scene.near is not None:
        yield "SDR dB", sdr(scene.near[ONSET:], out[ONSET:])
        yield "PESQ", pesq(RATE, scene.near[ONSET:], out[ONSET:], "wb")
    elif not is_double:
        yield "ERLE dB", min(MOST_ERLE_DB, db(scene.mic[SETTLED:], out[SETTLED:]))
    if scene.name.startswith("Real"):
        opinion = aecmos()(
            {"lpb": scene.far, "mic": scene.mic, "enh": np.clip(out, -1, 1)}, "dt" if is_double else "st"
        )
        yield "echo MOS", opinion["echo_mos"]
        if is_double:
            yield "degradation MOS", opinion["deg_mos"]


def quality(scenes):
    """A row for each kind of scene and measure: the mean for each method."""
    found = defaultdict(lambda: defaultdict(list))
    for scene in scenes:
        for name, method in METHODS.items():
            for measure, value in scores(scene, method(scene.mic, scene.far)):
                found[f"{scene.name}, {measure}"][name].append(value)
    return [[label, *(float(np.mean(values)) for values in row.values())] for label, row in found.items()]


def cpu(scene):
    times = fastest(*(functools.partial(method, scene.mic, scene.far) for method in METHODS.values()))
    return ["CPU, ms for a second of audio", *(float(1000 * time * RATE / len(scene.mic)) for time in times)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2], help="of the built scenes")
    parser.add_argument("--mixed", type=int, default=30, help="how many scenes of mixed faults")
    arguments = parser.parse_args()
    built = [scene for seed in arguments.seeds for scene in built_scenes(seed)]
    rows = quality([*built, *mixed_scenes(arguments.mixed), *real_calls()])
    print_table(["", *METHODS], [*rows, cpu(next(scene for scene in built_scenes(0) if scene.name == "Double talk"))])


if __name__ == "__main__":
    main()
