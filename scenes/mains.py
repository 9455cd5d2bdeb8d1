"""Mains hum whose truth is known, and what it is found in: EEG-like noise and music."""

import numpy as np

from .levels import at_level


def coloured(rng, length, channels, rate, gain):
    """Unit-variance Gaussian noise with the amplitude spectrum gain(hertz)."""
    spectrum = np.fft.rfft(rng.standard_normal((channels, length))) * gain(np.fft.rfftfreq(length, 1 / rate))
    noise = np.fft.irfft(spectrum, length).T
    return noise / noise.std(axis=0)


def eeg_like(rng, length, channels, rate):
    """20 uV rms of 1/f power with an alpha bump, correlated between neighbouring channels."""
    index = np.arange(channels)
    mixing = np.linalg.cholesky(0.8 ** abs(index[:, None] - index))

    def gain(f):
        return (f > 0.5) / np.sqrt(f + 1e-9) * (1 + 2 * np.exp(-0.5 * (f - 10) ** 2))

    return 20 * coloured(rng, length, channels, rate, gain) @ mixing.T


def grid_frequency(rng, length, rate, hertz, wander):
    """[length, 1]: a slow random walk that strays `wander` Hz at most."""
    walk = coloured(rng, length, 1, rate, lambda f: (f > 0) / np.hypot(1, f / 0.016) / (1 + (f / 0.3) ** 2))
    return hertz + wander * walk / abs(walk).max()


def hum_at(rng, frequency, channels, rate, rms=20, levels=(1, 0.2, 0.1), drift=0, steps=0):
    """Harmonics of these relative levels. Each channel's size drifts by the share `drift`, and has `steps` steps."""
    length = len(frequency)
    phase = 2 * np.pi * np.cumsum(frequency, axis=0) / rate
    size = rms * np.sqrt(2) * rng.lognormal(-0.25, 0.5, channels)
    size = size * (1 + drift * coloured(rng, length, channels, rate, lambda f: (f > 0) / (1 + (f / 0.1) ** 2)))
    for start in rng.integers(length // 10, length, steps):
        size[start:] *= rng.lognormal(0, 0.5, channels)
    return sum(level * size * np.cos(h * (phase + rng.normal(0, 0.4, channels))) for h, level in enumerate(levels, 1))


def hum(rng, shape, rate, hertz, wander=0.1, **options):
    return hum_at(rng, grid_frequency(rng, shape[0], rate, hertz, wander), shape[1], rate, **options)


def with_artefacts(rng, x, rate):
    """Offsets of tens of mV, 150 uV blinks and 500 uV electrode pops: all must be kept."""
    t, channels = np.arange(len(x)) / rate, x.shape[1]
    x = x + rng.uniform(-5e4, 5e4, channels)
    for at in rng.uniform(0, t[-1], 20):
        x += np.outer(np.exp(-0.5 * ((t - at) / 0.08) ** 2), np.linspace(150, 15, channels))
    for at in rng.uniform(0, t[-1], channels):
        x[:, rng.integers(channels)] += 500 * (t > at) * np.exp(-abs(t - at) / 0.3)
    return x


def buzz_under(rng, music, rate, hertz, decibels):
    """Twenty harmonics of a wandering grid, so many dB above the music."""
    lines = hum(rng, (len(music), 1), rate, hertz, 0.02, levels=1 / np.arange(1, 21))[:, 0]
    return lines * music.std() / lines.std() * 10 ** (decibels / 20)


def chords(rng, seconds, rate, roots, every=1.6, decay=1.0):
    """Major chords on these MIDI notes in turn, strummed on six strings. A `decay` of zero holds them like an organ."""
    out, t = np.zeros((seconds + 5) * rate), np.arange(round((4 if decay else every) * rate)) / rate
    envelope, detuning = np.minimum(1, 100 * np.minimum(t, t[::-1])), rng.normal(0, 0.02, 6)
    for number, start in enumerate(np.arange(0.2, seconds, every)):
        for string, step in enumerate((0, 4, 7, 12, 16, 24)):
            hertz = 440 * 2 ** ((roots[number % len(roots)] + step + detuning[string] - 69) / 12)
            turn, at = np.exp((2j * np.pi * hertz - 0.3 * decay) * t), round((start + 0.02 * string) * rate)
            partial = envelope * np.exp(-0.6 * decay * t)
            for k in range(1, 1 + min(8, int(rate / 2 / hertz))):
                partial = partial * turn
                out[at : at + len(t)] += (partial * np.exp(2j * np.pi * rng.random())).real / k
    return at_level(out[: seconds * rate], -22) + at_level(rng.standard_normal(seconds * rate), -75)


# name: the arguments of `chords`. G, B and D lie on harmonics of 49 Hz, and B flat and F on those of 58.3.
MUSIC = {
    "guitar in G": {"roots": [43]},
    "guitar in E": {"roots": [40, 45, 47]},
    "bass in G": {"roots": [31, 31, 36, 38], "every": 0.9, "decay": 2},
    "organ in B flat": {"roots": [34, 39, 41], "every": 2.5, "decay": 0},
}


def flickering_hum(rng, shape, rate, hertz, rms, sources=1, depth=0.2, corner=1.0):
    """One line from a few sources. Each has its own pattern over the channels, and flickers up to `corner` Hz."""
    length, spread = shape[0], (sources, shape[1])
    carrier = np.exp(2j * np.pi * np.cumsum(grid_frequency(rng, length, rate, hertz, 0.02), axis=0) / rate)
    flicker = coloured(rng, length, sources, rate, lambda f: (f > 0) / (1 + (f / corner) ** 2))
    patterns = rng.lognormal(0, 0.5, spread) * np.exp(1j * rng.normal(0, 0.4, spread))
    added = ((carrier * (1 + depth * flicker)) @ patterns).real
    return added * rms / added.std()
