"""The partitioned and Kalman filters, against NumPy recursions and known paths."""

import pickle

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve, lfilter

from adaptive import NLMS, AdaptiveError, KalmanFilter, PartitionedFilter
from scenes.levels import db
from scenes.sources import SAMPLES, noise
from scenes.systems import system
from tests.scenes import in_calls

both = pytest.mark.parametrize("kind", [PartitionedFilter, KalmanFilter])


def recursion(x, d, taps, block, mu=None, change=None):
    """The equations of adaptive/kernels/{partitioned,path_gain,kalman,frequency_domain}.py, on two-sided spectra."""
    count = -(-taps // block)
    weights, inputs = np.zeros((2, count, 2 * block), complex)
    variance, recent, shape = np.zeros(weights.shape), 0, 10 * 0.1 ** (np.arange(count)[:, None] / count) / count
    heard = cross = square = primary = left = presumed = mean_power = explained = 0
    triangle = abs(np.arange(-block, block)) / block
    padded, errors = np.pad(x, (block, 0)), []
    for n, wanted in enumerate(d.reshape(-1, block)):
        frame = padded[n * block : (n + 2) * block]
        inputs = np.vstack([np.fft.fft(frame), inputs[:-1]])
        errors.append(wanted - np.fft.ifft((weights * inputs).sum(0))[block:])
        error, powers = np.fft.fft(np.pad(errors[-1], (block, 0))), abs(inputs) ** 2
        recent += 0.2 * (abs(error) ** 2 - recent)

        energies = [np.vdot(signal, signal).real for signal in (frame[block:], wanted, errors[-1])]
        heard += (energies[0] - heard) / (1 + count / 4)
        primary, left = primary + (energies[1] - primary) / 32, left + (energies[2] - left) / 32
        kept = 1 - min(1 / 256, 2 * heard**2 / (square + heard**2))
        cross, square = kept * cross + heard * energies[1], kept * square + heard**2
        gain = cross / square
        if mu is not None:
            mean_power += (powers.sum(0) - mean_power) / 8
            power = np.maximum(powers.sum(0), mean_power)
            ratio = 2 * count * recent / (gain * power)
            weights += mu * inputs.conj() * error / (power * (1 + ratio) * (1 + ratio / 16))
        else:
            if presumed == 0:
                variance, presumed = variance + gain * shape, gain
            elif gain > 2 * presumed:
                variance, presumed = np.minimum(variance * gain / presumed, np.maximum(variance, gain * shape)), gain
            elif gain < presumed / 2 and left >= primary / 2:
                shrink = 1 / (1 + variance / shape * (1 / gain - 1 / presumed))
                variance, weights, presumed = shrink * variance, shrink * weights, gain
            explained += (np.sum(abs(wanted - errors[-1]) ** 2) - explained) / 32
            coherence = (primary - explained - left) ** 2 / (4 * explained * left) if n else 0
            q = change * block + 0.5 * max(coherence - 0.05, 0)
            own, powers = powers, np.maximum(powers, np.fft.fft(np.fft.ifft(powers.min(0)) * triangle**2).real)
            step = variance / (np.fft.fft(np.fft.ifft((variance * powers).sum(0)) * triangle).real + 0.8 * recent)
            step = step * own / (powers + 1e-300)
            weights += step * inputs.conj() * error
            arriving = 0.92 * abs(weights) ** 2 + 0.08 * mean_power + 1e-3 * presumed / count
            mean_power = (abs(weights) ** 2).mean(0)
            variance = (1 - q) * variance * (1 - 0.5 * step * powers) + q * arriving
        for k in {0, *(1 + (3 * n + turn) % (count - 1) for turn in range(min(3, count - 1)))}:
            weights[k] = np.fft.fft(np.fft.ifft(weights[k])[: min(block, taps - k * block)], 2 * block)
    return np.concatenate(errors), np.fft.ifft(weights)[:, :block].ravel()[:taps]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize(("taps", "block"), [(5, 64), (700, 64), (512, 256)])
@pytest.mark.parametrize(("kind", "setting"), [(PartitionedFilter, {"mu": 0.7}), (KalmanFilter, {"change": 1e-5})])
def test_it_is_the_recursion(kind, setting, taps, block, dtype):
    x, d, _ = system(0, taps, 4096, dtype, noise_level=0.1, pole=0.7)
    adaptive_filter = kind(taps, block=block, **setting)
    result = adaptive_filter.process(x, d)
    error, weights = recursion(x.astype(complex), d.astype(complex), taps, block, **setting)
    tolerance = 2e-4 if np.finfo(dtype).bits == 32 else 1e-9
    assert result.error.dtype == adaptive_filter.weights.dtype == dtype
    np.testing.assert_allclose(result.error, error, atol=tolerance)
    np.testing.assert_allclose(adaptive_filter.weights, weights, atol=tolerance)
    np.testing.assert_allclose(result.estimate + result.error, d, atol=tolerance)


@both
@pytest.mark.parametrize(("x_level", "d_level"), [(1, 1), (1e-6, 1e4), (3e4, 1e-6)])
def test_it_finds_a_coloured_path_at_any_level(kind, x_level, d_level):
    x, d, path = system(1, 1000, 60_000, np.float32, pole=0.9)
    adaptive_filter = kind(1000)
    adaptive_filter.process(x * np.float32(x_level), d * np.float32(d_level))
    assert db(path, path - adaptive_filter.weights * x_level / d_level) > 45


@both
def test_it_finds_a_pure_delay_at_its_last_tap(kind):
    x = noise(np.random.default_rng(2), 40_000)
    adaptive_filter = kind(1000)
    adaptive_filter.process(x, np.pad(x, (999, 0))[: len(x)])
    assert adaptive_filter.weights[-1] == pytest.approx(1, abs=0.01)


@both
def test_calls_can_be_cut_anywhere_and_a_copy_continues(kind):
    x, d, _ = system(3, 900, 6000)
    x[:700] *= 1e-3
    whole, adaptive_filter = kind(900).process(x, d).error, kind(900)
    start = in_calls(adaptive_filter, x[:3001], d[:3001], [0, 1, 2, 127, 128, 500, 701, 1029])
    rest = pickle.loads(pickle.dumps(adaptive_filter)).process(x[3001:], d[3001:]).error
    np.testing.assert_allclose(np.concatenate([start, rest]), whole, atol=1e-9)
    np.testing.assert_array_equal(rest, adaptive_filter.process(x[3001:], d[3001:]).error)


@both
def test_frozen_it_is_the_weights_that_it_shows(kind):
    x, d, path = system(4, 900, 6000)
    given = kind(900, weights=path).process(x, d, adapt=False)
    np.testing.assert_allclose(given.estimate, lfilter(path, 1, x), atol=1e-10)
    adaptive_filter = kind(900)
    adaptive_filter.process(x[:3001], d[:3001])
    weights = adaptive_filter.weights
    frozen = adaptive_filter.process(x[3001:], d[3001:], adapt=False)
    np.testing.assert_allclose(frozen.estimate, lfilter(weights, 1, x)[3001:], atol=1e-10)
    np.testing.assert_allclose(adaptive_filter.weights, weights, atol=1e-12)


@both
def test_channels_and_references_keep_apart(kind):
    rng = np.random.default_rng(5)
    x, paths = noise(rng, (30_000, 3, 2)), noise(rng, (200, 3, 2))
    adaptive_filter = kind(200)
    adaptive_filter.process(x, fftconvolve(x, paths, axes=0)[: len(x)].sum(axis=2))
    assert db(paths, paths - adaptive_filter.weights) > 60


@both
def test_a_real_stream_can_turn_complex(kind):
    x, d, _ = system(6, 300, 3000)
    adaptive_filter = kind(300)
    adaptive_filter.process(x[:1000], d[:1000])
    turned = adaptive_filter.process(x[1000:] + 0j, d[1000:]).error
    np.testing.assert_allclose(turned, kind(300).process(x, d).error[1000:], atol=1e-9)


@both
@pytest.mark.parametrize(("level", "least_db"), [(0, 20), (1e-3, 20), (3e-2, 10)])
def test_the_weights_hold_while_the_reference_fades(kind, level, least_db):
    """The last level is the hardest: as loud as the noise, so the filter goes on learning at 0 dB."""
    rng, (x, _, path) = np.random.default_rng(70), system(7, 256, 200_000)
    x[20_000:190_000] *= level
    echo = fftconvolve(x, path)[: len(x)]
    estimate = kind(256).process(x, echo + 0.03 * noise(rng, len(x))).estimate
    assert db(echo[190_000:190_500], (echo - estimate)[190_000:190_500]) > least_db


@both
@pytest.mark.parametrize("level", [0, 1e-3])
def test_a_reference_that_starts_faint_under_noise_brings_no_burst(kind, level):
    rng, (x, _, path) = np.random.default_rng(80), system(8, 256, 40_000, np.float32)
    x[:20_050] *= level
    d = (fftconvolve(x, path)[: len(x)] + 0.1 * noise(rng, len(x))).astype(np.float32)
    error = kind(256).process(x, d).error
    assert abs(error).max() < 2 * abs(d).max()
    assert db(d[-4000:], error[-4000:]) > 16


@both
def test_silence_and_a_single_tone_leave_it_finite(kind):
    x = np.pad(np.sin(0.3 * np.arange(200_000, dtype=np.float32)), 20_000)
    error = kind(512).process(x, np.roll(x, 3)).error
    assert np.isfinite(error).all()
    assert db(x[200_000:220_000], error[200_000:220_000]) > 40


@both
@pytest.mark.parametrize("taps", [128, 512, 2048])
@pytest.mark.parametrize("hertz", [50, 187, 1000, 2563])
def test_it_is_widrows_hum_canceller_on_a_tone_reference(kind, taps, hertz):
    voice, rate = soundfile.read(SAMPLES / "speech.flac", dtype="float32")
    phase = 2 * np.pi * hertz / rate * np.arange(len(voice))
    x = np.float32(0.5 * np.sin(phase) + 3e-4 * noise(np.random.default_rng(hertz), len(voice)))
    d = np.float32(voice + voice.std() * np.sin(phase + 1))
    error = kind(taps).process(x, d).error
    assert abs(error).max() < 1.5 * abs(d).max()
    assert db(voice[rate:], (error - voice)[rate:]) > (20 if kind is KalmanFilter else 5)


def test_kalman_converges_under_a_wanted_signal_that_defeats_nlms():
    rng, (x, echo, path) = np.random.default_rng(90), system(9, 512, 80_000)
    voice = lfilter([1], [1, -0.9], noise(rng, len(x))) * np.sin(np.arange(len(x)) / 1000) ** 2
    kalman, nlms = KalmanFilter(512), NLMS(512, eps=1e-6)
    for adaptive_filter in (kalman, nlms):
        adaptive_filter.process(x, echo + voice)
    least_squares = 10 * np.log10(len(x) / (512 * voice.var()))  # what a fit to the whole signal would reach
    assert db(path, path - kalman.weights) > least_squares > 10 > db(path, path - nlms.weights)


@both
def test_it_follows_a_path_that_changes(kind):
    (x, before, _), (_, _, path) = system(10, 500, 60_000), system(11, 500, 10)
    adaptive_filter = kind(500)
    adaptive_filter.process(x, np.concatenate([before[:40_000], fftconvolve(x, path)[40_000:60_000]]))
    assert db(path, path - adaptive_filter.weights) > 30


@both
@pytest.mark.parametrize("block", [0, 32, 100, 128.0, 2**20])
def test_a_bad_block_is_refused(kind, block):
    with pytest.raises(AdaptiveError, match="block must be"):
        kind(256, block=block)
