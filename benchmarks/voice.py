"""`VoiceProcessor` in a voice agent's pipeline, beside `EchoCanceller` followed by `Denoiser`.

python -m benchmarks.voice
"""

import time
from typing import NamedTuple

import numpy as np
import soxr

from adaptive.apps import VoiceProcessor, cancel_echo, denoise
from benchmarks.common import print_table
from scenes.levels import at_level, db, gain
from scenes.rooms import through_room
from scenes.sources import RATE, fan, talker

FRAME, FAR_RATE, TURN = RATE // 50, 24000, 7 * RATE
CALLS = 12


class AgentCall(NamedTuple):
    answers: np.ndarray  # [turns, samples]
    user: np.ndarray
    mic: np.ndarray
    alone = slice(0, 3 * TURN)
    talk = slice(3 * TURN + RATE, 4 * TURN - RATE)


def agent_call(seed):
    """Four answers of 4 s, each of which starts to sound 40 to 200 ms late. The user talks through the last."""
    rng, answers = np.random.default_rng(seed), talker(2 * seed, 16).reshape(4, -1)
    played, user = np.zeros((2, 4 * TURN))
    for number, answer in enumerate(answers):
        played[number * TURN + rng.integers(RATE // 25, RATE // 5) :][: len(answer)] = answer
    user[AgentCall.talk] = talker(2 * seed + 1, 5, dbfs=-28)
    echo = at_level(through_room(played, seed, delay=0.02), -28)
    return AgentCall(answers, user, echo + user + gain(-55) * fan(seed, len(user)))


def pcm(signal):
    return np.clip(np.rint(signal * 32768), -32768, 32767).astype("<i2").tobytes()


def converse(scene):
    """The output, and whether each frame was taken for speech, both aligned with the microphone."""
    call, out, flagged = VoiceProcessor(RATE, far_rate=FAR_RATE), [], []
    mic = pcm(scene.mic)
    for start in range(0, len(scene.mic), FRAME):
        if start % TURN == 0:
            call.play(pcm(soxr.resample(scene.answers[start // TURN], RATE, FAR_RATE)))
        out.append(call.process(mic[2 * start : 2 * (start + FRAME)]))
        flagged.append(call.speech_probability > 0.5)
    samples = np.frombuffer(b"".join(out), "<i2") / 32768
    return _advanced(samples, call.latency), _advanced(flagged, call.latency // FRAME)


def _advanced(values, count):
    return np.pad(values[count:], (0, count))


def flagged_shares(scene, flagged):
    """Of the user's frames within 10 dB of their mean power, and of the frames before the user's turn."""
    powers = np.mean(scene.user.reshape(-1, FRAME) ** 2, axis=1)
    return flagged[powers > 0.1 * powers[powers > 0].mean()].mean(), flagged[: scene.alone.stop // FRAME].mean()


def _quality(scene, out):
    background = 10 * np.log10(np.mean(out[2 * RATE : scene.alone.stop].reshape(-1, RATE) ** 2, axis=1) + 1e-12)
    user = scene.user[scene.talk]
    return [db(scene.mic[scene.alone], out[scene.alone]), db(user, out[scene.talk] - user), np.ptp(background)]


def main():
    VoiceProcessor(RATE, far_rate=FAR_RATE)  # loads the kernels
    ours, series, spent = [], [], 0.0
    for scene in map(agent_call, range(CALLS)):
        started = time.process_time()
        out, flagged = converse(scene)
        spent += time.process_time() - started
        ours.append([*_quality(scene, out), *100 * np.array(flagged_shares(scene, flagged))])
        far = np.pad(scene.answers, ((0, 0), (0, TURN - scene.answers.shape[1]))).ravel()
        series.append(_quality(scene, denoise(cancel_echo(scene.mic, far, RATE), RATE)))
    names = "Echo removed, dB", "Barge-in, SDR dB", "Background's swing, dB", "Speech flagged, %", "Echo flagged, %"
    ours, series = ([f"{value:.1f}" for value in np.mean(rows, axis=0)] for rows in (ours, series))
    print_table(["", "VoiceProcessor", "In series"], list(zip(names, ours, [*series, "", ""], strict=True)))
    print(f"One core carries {CALLS * 4 * TURN / RATE / spent:.0f} calls.")


if __name__ == "__main__":
    main()
