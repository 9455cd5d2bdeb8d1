"""Each algorithm as the textbooks state it, in plain NumPy. Each returns the errors and the final weights."""

import numpy as np
from scipy.signal import lfilter


def delay_lines(x, taps):
    """Row n is x[n], x[n - 1], ... for each reference in turn."""
    columns = np.pad(x.reshape(len(x), -1), ((taps - 1, 0), (0, 0))).astype(np.promote_types(x.dtype, float))
    return np.lib.stride_tricks.sliding_window_view(columns, taps, axis=0)[..., ::-1].reshape(len(x), -1)


def sign(value):
    return value / np.where(value == 0, 1, abs(value))


def recurse(lines, d, change, leakage=0.0):
    w, errors = np.zeros_like(lines[0]), np.zeros(len(d), lines.dtype)
    for n, u in enumerate(lines):
        errors[n] = d[n] - w @ u
        w = (1 - leakage) * w + change(n, errors[n], u, w)
    return errors, w


def lms(x, d, taps, mu, leakage=0.0, of_error=lambda e: e, of_input=lambda u: u):
    return recurse(delay_lines(x, taps), d, lambda n, e, u, w: mu * of_error(e) * of_input(u).conj(), leakage)


def nlms(x, d, taps, mu, eps, leakage=0.0, rule=lambda n, e: e, lines=None):
    lines = delay_lines(x, taps) if lines is None else lines
    return recurse(lines, d, lambda n, e, u, w: mu * rule(n, e) * u.conj() / (np.vdot(u, u).real + eps), leakage)


def sign_error(*signals, **settings):
    return lms(*signals, **settings, of_error=sign)


def sign_data(*signals, **settings):
    return lms(*signals, **settings, of_input=sign)


def sign_sign(*signals, **settings):
    return lms(*signals, **settings, of_error=sign, of_input=sign)


def lmf(*signals, **settings):
    return lms(*signals, **settings, of_error=lambda e: e * abs(e) ** 2)


class Scale:
    """A running mean of |e| in which no sample counts for more than three times the mean."""

    mean = 0.0

    def limit(self, e):
        self.mean = self.mean or abs(e)
        limit = 3 * self.mean
        self.mean += (min(abs(e), limit) - self.mean) / 64
        return limit


def robust(*signals, **settings):
    scale = Scale()
    return nlms(*signals, **settings, rule=lambda n, e: sign(e) * min(abs(e), scale.limit(e)))


def variable_step(x, d, taps, **settings):
    scale, primary = Scale(), lfilter([1 / 64], [1, -63 / 64], abs(d).astype(float))

    def rule(n, e):
        scale.limit(e)
        return e * np.clip(4 * scale.mean / primary[n], 0.05, 1)

    return nlms(x, d, taps, **settings, rule=rule)


def momentum(x, d, taps, mu, momentum):
    velocities = [0]

    def change(n, e, u, w):
        velocities.append(momentum * velocities[-1] + mu * e * u.conj())
        return velocities[-1]

    return recurse(delay_lines(x, taps), d, change)


def block(x, d, taps, mu, block):
    lines = delay_lines(x, taps)

    def change(n, e, u, w):
        rows = slice(n + 1 - block, n + 1)
        return 0 if (n + 1) % block else mu * (d[rows] - lines[rows] @ w) @ lines[rows].conj()

    return recurse(lines, d, change)


def proportionate(x, d, taps, mu, eps, proportion):
    def change(n, e, u, w):
        k = 1 - proportion + proportion * abs(w) / abs(w).mean() if w.any() else 1
        return mu * e * k * u.conj() / (np.sum(k * abs(u) ** 2) + eps)

    return recurse(delay_lines(x, taps), d, change)


def affine(x, d, taps, mu, eps, order):
    lines = delay_lines(x, taps)

    def change(n, e, u, w):
        rows = slice(max(0, n + 1 - order), n + 1)
        gram = lines[rows] @ lines[rows].conj().T
        return mu * lines[rows].conj().T @ np.linalg.solve(gram + eps * np.eye(len(gram)), d[rows] - lines[rows] @ w)

    return recurse(lines, d, change)


def rls(x, d, taps, forgetting, eps):
    """Solves the weighted normal equations anew at every sample."""
    lines = delay_lines(x, taps)
    correlation = eps * np.eye(lines.shape[1], dtype=lines.dtype)

    def change(n, e, u, w):
        correlation[:] = forgetting * correlation + np.outer(u.conj(), u)
        return np.linalg.solve(correlation, u.conj()) * e

    return recurse(lines, d, change)


def filtered_x(x, d, taps, mu, eps, secondary_path, model):
    lines, filtered = delay_lines(x, taps), delay_lines(lfilter(model, 1, x, axis=0), taps)
    w, drives, errors = np.zeros_like(lines[0]), np.zeros(len(secondary_path), lines.dtype), []
    for u, v, primary in zip(lines, filtered, d, strict=True):
        drives = np.r_[w @ u, drives[:-1]]
        errors.append(primary - drives @ secondary_path)
        w = w + mu * errors[-1] * v.conj() / (np.vdot(v, v).real + eps)
    return np.array(errors), w


def volterra(x, d, taps, quadratic_taps, **settings):
    lines, (i, j) = delay_lines(x, taps).reshape(len(x), -1, taps), np.triu_indices(min(taps, quadratic_taps))
    expanded = np.concatenate([lines, lines[..., i] * lines[..., j]], axis=2)
    return nlms(x, d, taps, **settings, lines=expanded.reshape(len(x), -1))


def iir(x, d, taps, poles, forgetting, eps):
    """Gauss-Newton on the output error. A step is halved until the poles are inside the circle."""
    x = delay_lines(x, 1)
    w, inputs, outputs = np.zeros((3, x.shape[1], taps + poles), x.dtype)
    correlation, errors = eps * np.eye(w.size, dtype=x.dtype), []

    def through_poles(line, sample):
        return np.column_stack([sample - (w[:, taps:] * line[:, :poles]).sum(axis=1), line[:, :-1]])

    for u, primary in zip(x, d, strict=True):
        inputs = through_poles(inputs, u)
        y = (w[:, :taps] * inputs[:, :taps]).sum(axis=1)
        gradient = np.column_stack([inputs[:, :taps], -outputs[:, :poles]]).ravel()
        outputs = through_poles(outputs, y)
        errors.append(primary - y.sum())
        correlation = forgetting * correlation + np.outer(gradient.conj(), gradient)
        step = np.linalg.solve(correlation, gradient.conj() * errors[-1]).reshape(w.shape)
        trials = (w + step / 2**halvings for halvings in range(11))
        w = next((new for new in trials if all(abs(np.roots([1, *a])).max() < 0.9999 for a in new[:, taps:])), w)
    return np.array(errors), w.ravel()


def fixed(x, d, taps, mu, normalised=False, post_shift=0):
    """In Python's integers, as CMSIS-DSP documents its Q15 filters. The energy must not overflow."""

    def saturate(value):
        return np.clip(value, -32768, 32767)

    def wrap(value, bits=16):
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)

    w, errors = np.zeros(taps, int), []
    for u, primary in zip(delay_lines(x, taps).astype(int), d.tolist(), strict=True):
        errors.append(wrap(primary - int(saturate(wrap(int(w @ u) >> 15 - post_shift, 32)))))
        gain = errors[-1] * round(mu * 32768) >> 15
        if normalised:
            energy = int((u * u >> 15).sum()) + 5
            scaled = energy << 15 - energy.bit_length()
            inverse = 2**20 * (2 * (scaled >> 8) + 1) // ((scaled >> 8) * ((scaled >> 8) + 1))
            for _ in range(2):
                inverse = wrap(inverse * (32767 - (scaled * inverse >> 15)) >> 14)
            gain = saturate(gain * inverse >> energy.bit_length() - 1)
        w = saturate(w + (gain * u >> 15))
    return np.array(errors), w


def multichannel_filtered_x(x, d, taps, mu, eps, secondary_path, model):
    lines = delay_lines(x, taps)
    filtered = np.array([[delay_lines(lfilter(path, 1, x, axis=0), taps) for path in row] for row in model.T])
    w, drives, errors = np.zeros((model.shape[2], lines.shape[1])), np.zeros(secondary_path.shape[::2]), []
    for n, u in enumerate(lines):
        drives, v = np.vstack([w @ u, drives[:-1]]), filtered[:, :, n]
        errors.append(d[n] - np.einsum("lmk,lk->m", secondary_path, drives))
        w = w + mu * np.einsum("m,kmi->ki", errors[-1], v) / (np.sum(v * v) + eps)
    return np.array(errors), w
